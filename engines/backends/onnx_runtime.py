"""Inference on the CPU."""

from collections.abc import Callable
from contextvars import ContextVar
from pathlib import Path

import onnxruntime

from airwatch.core.arrays import Floats32
from airwatch.core.errors import InputError
from airwatch.core.files import check_readable
from airwatch.engines.backends.checks import checked_finite

# Where a long piece of work can give its core to a more urgent one. Each thread has its own.
before_batch: ContextVar[Callable[[], None]] = ContextVar("before_batch", default=lambda: None)


class OnnxRuntimeModel:
    backend = "onnxruntime"

    def __init__(self, path: Path) -> None:
        check_readable(path)
        options = onnxruntime.SessionOptions()
        # Each engine has a thread of its own; a pool on top would only take cores from other sensors.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 3
        try:
            self._session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        except Exception:  # the runtime's errors share no narrower base
            raise InputError(
                f"{path} is not an ONNX model that can be loaded; check that it is whole."
            ) from None
        self._input_name = self._session.get_inputs()[0].name
        self.input_shape = tuple(self._session.get_inputs()[0].shape)
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map

    def run(self, batch: Floats32) -> list[Floats32]:
        before_batch.get()()
        return checked_finite(list(self._session.run(None, {self._input_name: batch})))

    def close(self) -> None:
        """Nothing is held that the garbage collector does not free."""
