"""One interface over the runtimes that can execute an ONNX model."""

from importlib.util import find_spec
from pathlib import Path
from typing import Protocol

from airwatch.core.arrays import Floats32
from airwatch.core.errors import InputError
from airwatch.core.settings.inference import InferenceSettings
from airwatch.engines.backends.onnx_runtime import OnnxRuntimeModel

MODEL_FORMAT = 1
SHIPPED_MODELS = Path(__file__).parents[1] / "models"


class Model(Protocol):
    """A graph with one float input, of a shape that is fixed when it is loaded."""

    backend: str

    def run(self, batch: Floats32) -> list[Floats32]:
        """The graph's outputs, which the caller may keep."""

    def close(self) -> None: ...


def uses_gpu(settings: InferenceSettings) -> bool:
    """Where TensorRT is installed, `auto` insists on it: a failing GPU must show, not slow the flight down."""
    return settings.backend == "tensorrt" or (settings.backend == "auto" and bool(find_spec("tensorrt")))


def load_model(kind: str, path: Path | None, settings: InferenceSettings) -> Model:
    """The model at `path`, or the shipped one of that kind."""
    path = path or SHIPPED_MODELS / f"{kind}.onnx"
    model = OnnxRuntimeModel(path)
    if model.metadata.get("airwatch_kind") != kind:
        raise InputError(f"{path} is not a {kind} model; make one with `airwatch train {kind}`.")
    if model.metadata.get("airwatch_format") != str(MODEL_FORMAT):
        raise InputError(f"{path} was made by a newer airwatch; upgrade this one.")
    if uses_gpu(settings):
        from airwatch.engines.backends.tensor_rt import TensorRtModel

        return TensorRtModel(path, settings)
    return model
