"""Compiling every kernel and building every TensorRT engine ahead of time, so that no start has to."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any, get_args, get_type_hints

import msgspec
import numpy as np

from airwatch.core.arrays import Array
from airwatch.core.clock import MS
from airwatch.core.observations.base import Cue
from airwatch.core.samples import Sample
from airwatch.core.settings.base import SensorSettings
from airwatch.core.settings.camera import CameraSettings
from airwatch.core.settings.depth import DepthSettings
from airwatch.core.settings.leader import LeaderSettings
from airwatch.daemon.config import Config
from airwatch.daemon.sensors import KINDS
from airwatch.drivers.depth import DepthConverter
from airwatch.drivers.lidar import as_scan
from airwatch.engines.backends import load_model
from airwatch.engines.backends.onnx_runtime import OnnxRuntimeModel
from airwatch.fusion.director import Director
from airwatch.fusion.picture import Picture
from airwatch.lab.doctor.models import model_paths

# Whatever some kind of sensor cannot do without.
_EXAMPLES = {"source": "ring:none", "hfov_deg": 40, "intrinsics": [100, 100, 80, 60]}
_EXAMPLES |= {"pan_deg": [-90, 90], "tilt_deg": [-45, 45]}


def build_caches(config: Config) -> Iterator[str]:
    """For every kind of sensor, configured or not. It opens no device. Gives each step's name as it begins."""
    for path in model_paths(config):
        yield f"model {path.name}"
        load_model(
            OnnxRuntimeModel(path).metadata.get("airwatch_kind", "known"), path, config.inference
        ).close()
    examples = {kind: _example(kind) for kind in KINDS}
    methods = [
        (f"{kind} by {other.method}", other) for kind, s in examples.items() for other in _other_methods(s)
    ]
    for name, sensor in (*examples.items(), *methods, *config.sensors.items()):
        yield f"sensor {name}"
        with closing(KINDS[sensor.kind].make_engine(sensor, config.inference)) as engine:
            for seq, data in enumerate(_samples(sensor) if sensor.source == _EXAMPLES["source"] else ()):
                engine.observe(Sample(seq * 600 * MS, data, seq), Cue())
    yield "fusion"
    director = Director(examples, LeaderSettings(width_m=1, camera="visible"))
    Picture({kind: kind for kind in examples}, config.tracking, config.alerts, director)


def _example(kind: str) -> SensorSettings:
    settings = KINDS[kind].settings
    table = {key: value for key, value in _EXAMPLES.items() if key in settings.__struct_fields__}
    return msgspec.convert(
        table | ({"protocol": "maestro", "source": "none"} if kind == "gimbal" else {}), settings
    )


def _other_methods(sensor: Any) -> list[Any]:
    """Each method of an engine has kernels of its own."""
    choices = get_args(get_type_hints(type(sensor)).get("method"))
    return [msgspec.structs.replace(sensor, method=method) for method in choices if method != sensor.method]


def _samples(sensor: SensorSettings) -> Iterator[Array]:
    """numba compiles for each type that it meets, and a driver's kernels wait for their first sample."""
    random = np.random.default_rng(0)
    if isinstance(sensor, CameraSettings):
        for dtype in (np.uint8, np.uint16) if sensor.kind == "thermal" else (np.uint8,):
            for _ in range(3):
                image = random.normal(60, 2, (240, 320) if sensor.kind == "thermal" else (240, 320, 3))
                image[150:] += 80
                image[60:63, 100:104] += 100
                yield image.astype(dtype)
    elif isinstance(sensor, DepthSettings):
        yield DepthConverter(sensor).convert(random.uniform(5, 6, (120, 160)))
    elif sensor.kind == "lidar":
        yield as_scan(random.uniform(5, 6, (100, 4)), "an example", timed=True)
