"""Inference on an NVIDIA GPU: TensorRT 10 or 11, with buffers and a stream from pycuda."""

import hashlib
import os
import queue
import threading
from concurrent.futures import Future
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from airwatch.core.arrays import Floats32
from airwatch.core.errors import AirwatchError
from airwatch.core.files import write_atomically
from airwatch.core.settings.inference import InferenceSettings
from airwatch.engines.backends.checks import checked_finite

_Request = tuple[Floats32, Future[list[Floats32]]]

_WORKSPACE_BYTES = 256 << 20
_FIX = 'check JetPack and pycuda, or set backend = "onnxruntime" under [inference]'


class TensorRtModel:
    """pycuda keeps a stack of contexts for each thread, so one thread of our own makes, uses and frees everything."""

    backend = "tensorrt"

    def __init__(self, path: Path, settings: InferenceSettings) -> None:
        self._requests = queue.SimpleQueue[_Request | None]()
        ready = Future[None]()
        self._thread = threading.Thread(
            target=self._serve, args=(path, settings, ready), name="tensorrt", daemon=True
        )
        self._thread.start()
        ready.result()

    def run(self, batch: Floats32) -> list[Floats32]:
        if not self._thread.is_alive():
            raise AirwatchError("The TensorRT model is closed; load it again.")
        answer = Future[list[Floats32]]()
        self._requests.put((batch, answer))
        return answer.result()

    def close(self) -> None:
        self._requests.put(None)
        self._thread.join(1.0)

    def _serve(self, path: Path, settings: InferenceSettings, ready: Future[None]) -> None:
        with ExitStack() as held:
            try:
                session = _Session(path, settings, held)
            except Exception as error:
                failure = _explained(error)
            else:
                ready.set_result(None)
                return self._answer(session)
        return ready.set_exception(failure)

    def _answer(self, session: "_Session") -> None:
        while request := self._requests.get():
            batch, answer = request
            try:
                answer.set_result(session.run(batch))
            except Exception as error:
                answer.set_exception(_explained(error))


class _Buffer(NamedTuple):
    host: Any  # page-locked, so that copies are asynchronous
    device: Any


class _Session:
    """Everything on the GPU. `held` frees it in reverse order, and pops the context last."""

    def __init__(self, path: Path, settings: InferenceSettings, held: ExitStack) -> None:
        import pycuda.driver as cuda
        import tensorrt as trt

        cuda.init()
        device = cuda.Device(0)
        context = device.retain_primary_context()  # the one that TensorRT's runtime uses
        context.push()
        held.callback(context.pop)
        held.callback(vars(self).clear)
        self._cuda, self._logger = cuda, trt.Logger(trt.Logger.ERROR)
        self._runtime = trt.Runtime(self._logger)
        gpu = f"{device.name()} {device.compute_capability()}"
        self._engine = self._load_engine(trt, path, settings, gpu)
        self._execution = _checked(
            self._engine.create_execution_context(), "could not make an execution context"
        )
        self._stream = cuda.Stream()
        self._inputs: list[_Buffer] = []
        self._outputs: list[_Buffer] = []
        for name in map(self._engine.get_tensor_name, range(self._engine.num_io_tensors)):
            host = cuda.pagelocked_empty(
                tuple(self._engine.get_tensor_shape(name)), trt.nptype(self._engine.get_tensor_dtype(name))
            )
            buffer = _Buffer(host, cuda.mem_alloc(host.nbytes))
            _checked(
                self._execution.set_tensor_address(name, int(buffer.device)), f"refused a buffer for {name}"
            )
            is_input = self._engine.get_tensor_mode(name) == trt.TensorIOMode.INPUT
            (self._inputs if is_input else self._outputs).append(buffer)

    def run(self, batch: Floats32) -> list[Floats32]:
        (source,) = self._inputs
        if batch.shape != source.host.shape:
            raise ValueError(f"the model takes {source.host.shape}, not {batch.shape}")
        source.host[...] = batch
        self._cuda.memcpy_htod_async(source.device, source.host, self._stream)
        _checked(self._execution.execute_async_v3(self._stream.handle), "could not run the model")
        for output in self._outputs:
            self._cuda.memcpy_dtoh_async(output.host, output.device, self._stream)
        self._stream.synchronize()
        return checked_finite([np.array(output.host, np.float32) for output in self._outputs])

    def _load_engine(self, trt: Any, path: Path, settings: InferenceSettings, gpu: str) -> Any:
        """From the cache if it is there and whole. An engine fits only one GPU model and TensorRT version."""
        half = settings.precision == "fp16" and hasattr(
            trt.BuilderFlag, "FP16"
        )  # 11 takes the graph's own types
        key = hashlib.sha256(path.read_bytes() + f"{trt.__version__} {gpu} {half}".encode()).hexdigest()[:24]
        cached = (settings.cache_dir or _default_cache_dir()) / f"{path.stem}-{key}.engine"
        if (
            cached.exists()
            and (engine := self._runtime.deserialize_cuda_engine(cached.read_bytes())) is not None
        ):
            return engine
        cached.parent.mkdir(parents=True, exist_ok=True)
        plan = _build_plan(trt, self._logger, path, half)
        write_atomically(cached, plan)
        return _checked(
            self._runtime.deserialize_cuda_engine(plan), "could not load the engine that it built"
        )


def _build_plan(trt: Any, logger: Any, path: Path, half: bool) -> bytes:
    builder = trt.Builder(logger)
    network = builder.create_network(0)
    parser = trt.OnnxParser(network, logger)
    if not parser.parse_from_file(str(path)):
        errors = "; ".join(parser.get_error(index).desc() for index in range(parser.num_errors))
        _checked(False, f"could not read {path} ({errors})")
    config = builder.create_builder_config()
    config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, _WORKSPACE_BYTES)
    if half:
        config.set_flag(trt.BuilderFlag.FP16)
    return bytes(_checked(builder.build_serialized_network(network, config), f"could not build {path}"))


def _default_cache_dir() -> Path:
    if service_folder := os.environ.get("CACHE_DIRECTORY"):
        return Path(service_folder)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "airwatch")


def _checked[T](result: T | None, failure: str) -> T:
    """TensorRT fails by returning None or False."""
    if result is None or result is False:
        raise AirwatchError(f"TensorRT {failure}; {_FIX}.")
    return result


def _explained(error: Exception) -> AirwatchError:
    # A new error without the traceback, whose frames would keep GPU objects alive past their context.
    known = isinstance(error, AirwatchError)
    return AirwatchError(str(error) if known else f"The GPU backend failed ({error}); {_FIX}.")
