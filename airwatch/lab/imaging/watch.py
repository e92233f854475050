"""Frames that exist only in memory, through the engine and the fusion that fly."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from pathlib import Path

from airwatch.core.clock import SECOND
from airwatch.core.messages import OwnshipState, Track
from airwatch.core.observations.base import PoseObservation
from airwatch.core.observations.camera import CameraObservation
from airwatch.core.samples import Sample
from airwatch.core.settings.detector import DetectorSettings
from airwatch.core.settings.thermal import ThermalSettings
from airwatch.daemon.config import Config
from airwatch.daemon.sensors import KINDS
from airwatch.drivers.camera import CameraFile
from airwatch.fusion.picture import Picture
from airwatch.lab.offline import NOMINAL_HFOV_DEG, source_of


def file_settings(
    path: Path, model: Path | None, kind: type[DetectorSettings] = ThermalSettings
) -> DetectorSettings:
    return kind(source=source_of(path), hfov_deg=NOMINAL_HFOV_DEG, model=model)


def file_samples(settings: DetectorSettings) -> Iterator[Sample]:
    return CameraFile(Path(settings.source), settings).samples()


def watch(
    settings: DetectorSettings, samples: Iterable[Sample], pose: Callable[[float], OwnshipState] | None = None
) -> Iterator[tuple[CameraObservation, list[Track]]]:
    """What was seen in each frame, and the confirmed tracks after it. `pose` gives the INS's reading at a time."""
    config = Config()
    picture = Picture(
        {"camera": settings.kind} | ({"ins": "ins"} if pose else {}), config.tracking, config.alerts
    )
    with closing(KINDS[settings.kind].make_engine(settings, config.inference)) as engine:
        for sample in samples:
            if pose:
                own = pose(sample.t_ns / SECOND)
                picture.add("ins", PoseObservation(t_ns=own.t_ns, pose=own))
            seen = engine.observe(sample, picture.cue(sample.t_ns))
            assert isinstance(seen, CameraObservation)
            picture.add("camera", seen)
            yield seen, picture.snapshot(sample.t_ns, [])[0].tracks
