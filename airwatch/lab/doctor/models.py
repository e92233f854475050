"""Every model on the GPU, against the CPU's answer."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import msgspec
import numpy as np

from airwatch.core.errors import AirwatchError, InputError
from airwatch.core.settings.inference import InferenceSettings
from airwatch.daemon.config import Config
from airwatch.engines.backends import SHIPPED_MODELS, load_model, uses_gpu
from airwatch.engines.backends.onnx_runtime import OnnxRuntimeModel
from airwatch.lab.doctor.findings import Finding, explained, fault, ok

# Of an output's largest value. Even in fp32, TensorRT may multiply with ten bits (TF32).
TOLERANCE = 0.02
_CONTRASTS = (1.0, 0.1, 0.0)  # a GPU that ignored its input could match one answer, but not all


def model_paths(config: Config) -> list[Path]:
    """The shipped ones, and those that the configuration names."""
    tables = [*config.sensors.values(), *([config.leader] if config.leader else [])]
    values = [item for table in tables for item in msgspec.structs.asdict(table).items()]
    own = [value for key, value in values if key.endswith("model") and isinstance(value, Path)]
    own = [
        path for path in own if path.suffix.lower() != ".npz"
    ]  # a forest, which its sensor's engine checks
    return list(dict.fromkeys([*sorted(SHIPPED_MODELS.glob("*.onnx")), *own]))


def check_models(config: Config, root: Path) -> Iterator[Finding]:
    settings = config.inference
    if settings.backend == "auto" and not uses_gpu(settings) and (root / "etc/nv_tegra_release").exists():
        fix = 'install it (docs/install.md), or accept the CPU with backend = "onnxruntime" under [inference]'
        yield fault("gpu", "this is a Jetson, but its Python has no TensorRT", fix)
    for path in model_paths(config):
        check = f"models.{path.stem}" if path.parent == SHIPPED_MODELS else f"models.{path}"
        try:
            error = disagreement(path, settings)
        except AirwatchError as problem:
            yield explained(check, problem)
            continue
        if not uses_gpu(settings):
            yield ok(check, "runs on the CPU; no GPU is in use")
        elif error <= TOLERANCE:
            yield ok(check, f"the GPU's answer is within {error:.2%} of the CPU's")
        else:
            fix = 'set precision = "fp32"' if settings.precision == "fp16" else 'set backend = "onnxruntime"'
            yield fault(check, f"the GPU's answer is {error:.0%} off the CPU's", f"{fix} under [inference]")


def disagreement(path: Path, settings: InferenceSettings) -> float:
    """The worst difference on seeded noise, as a share of that output's largest value, or of 1 if that is more."""
    cpu, worst = OnnxRuntimeModel(path), 0.0
    if "airwatch_kind" not in cpu.metadata:
        raise InputError(f"{path} is not an airwatch model; make one with `airwatch train`.")
    noise = np.random.default_rng(0).uniform(-1, 1, cpu.input_shape).astype(np.float32)
    with closing(load_model(cpu.metadata["airwatch_kind"], path, settings)) as model:
        for contrast in _CONTRASTS:
            batch = noise * np.float32(contrast)
            for found, expected in zip(model.run(batch), cpu.run(batch), strict=True):
                if found.shape != expected.shape:
                    raise AirwatchError(
                        'The GPU gave other outputs than the CPU; set backend = "onnxruntime".'
                    )
                worst = max(worst, float(np.abs(found - expected).max() / max(np.abs(expected).max(), 1)))
    return worst
