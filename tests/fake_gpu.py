"""Stand-ins for `tensorrt` and `pycuda.driver` that keep the real rules and compute with ONNX Runtime.

Copies and inference take effect only when the stream is synchronised, host buffers must be page-locked,
and every call and every release must come from a thread that has pushed the context.
"""

import enum
import threading
import weakref
from types import SimpleNamespace

import numpy as np
import onnxruntime


class Gpu:
    def __init__(self):
        self.memory, self.pinned, self.streams = {}, [], {}
        self.threads, self.faults = [], []
        self.builds, self.flags = 0, []
        self.failing = set()
        self.model = "Orin"
        self.distort = lambda answer: answer

    def require_context(self, what):
        if threading.get_ident() not in self.threads:
            self.faults.append(f"{what} without the context")

    def own(self, thing):
        self.require_context(f"making {type(thing).__name__}")
        weakref.finalize(thing, self.require_context, f"freeing {type(thing).__name__}")
        return thing


def pycuda_driver(gpu):
    class Context:
        def push(self):
            gpu.threads.append(threading.get_ident())

        @staticmethod
        def pop():
            gpu.threads.remove(threading.get_ident())

    class Device:
        def __init__(self, number):
            if "device" in gpu.failing:
                raise RuntimeError("cuInit failed: no CUDA-capable device is detected")

        def name(self):
            return gpu.model

        def compute_capability(self):
            return 8, 7

        def retain_primary_context(self):
            return Context()

    class Stream:
        def __init__(self):
            self.handle = id(gpu.own(self))
            gpu.streams[self.handle] = []

        def synchronize(self):
            gpu.require_context("synchronising")
            while gpu.streams[self.handle]:
                gpu.streams[self.handle].pop(0)()

    class DeviceAllocation:
        def __init__(self, size):
            gpu.memory[id(gpu.own(self))] = np.zeros(size, np.uint8)

        def __int__(self):
            return id(self)

    def pagelocked_empty(shape, dtype):
        array = gpu.own(np.full(shape, np.nan, dtype))
        gpu.pinned.append(id(array))
        return array

    def copy(dest, src, host, stream):
        assert id(host) in gpu.pinned
        gpu.streams[stream.handle].append(lambda: np.copyto(dest, src))

    def as_bytes(array):
        return array.reshape(-1).view(np.uint8)

    return SimpleNamespace(
        init=lambda: None,
        Device=Device,
        Stream=Stream,
        mem_alloc=DeviceAllocation,
        pagelocked_empty=pagelocked_empty,
        memcpy_htod_async=lambda dest, src, stream: copy(gpu.memory[int(dest)], as_bytes(src), src, stream),
        memcpy_dtoh_async=lambda dest, src, stream: copy(as_bytes(dest), gpu.memory[int(src)], dest, stream),
    )


def tensorrt(gpu, version):
    """Names and parameters here are compared with NVIDIA's own bindings by test_tensorrt_bindings.py."""
    BuilderFlag = enum.Enum("BuilderFlag", ["TF32"] + ["FP16"] * version.startswith("10."))
    MemoryPoolType = enum.Enum("MemoryPoolType", ["WORKSPACE"])
    TensorIOMode = enum.Enum("TensorIOMode", ["INPUT", "OUTPUT"])
    DataType = enum.Enum("DataType", ["FLOAT"])
    stamp = f"{version} {gpu.model}".encode().ljust(32)

    class Logger:
        ERROR = 1

        def __init__(self, min_severity):
            pass

    class IBuilderConfig:
        def set_memory_pool_limit(self, pool, pool_size):
            assert pool is MemoryPoolType.WORKSPACE

        def set_flag(self, flag):
            gpu.flags.append(flag.name)

    class Builder:
        def __init__(self, logger):
            gpu.own(self)

        def create_network(self, flags):
            return SimpleNamespace()

        def create_builder_config(self):
            return IBuilderConfig()

        def build_serialized_network(self, network, config):
            gpu.builds += 1
            return None if "build" in gpu.failing else memoryview(stamp + network.onnx + b"end")

    class ParserError:
        def desc(self):
            return "no importer for Foo"

    class OnnxParser:
        num_errors = 1

        def __init__(self, network, logger):
            self._network = network

        def parse_from_file(self, model):
            with open(model, "rb") as file:  # noqa: PTH123
                self._network.onnx = file.read()
            return isinstance(model, str) and "parse" not in gpu.failing

        def get_error(self, index):
            return ParserError()

    class IExecutionContext:
        def __init__(self, engine):
            self._engine, self._addresses = engine, {}

        def set_tensor_address(self, name, memory):
            self._addresses[name] = memory
            return type(memory) is int

        def execute_async_v3(self, stream_handle):
            gpu.require_context("executing")
            if "execute" in gpu.failing or set(self._addresses) != set(self._engine._shapes):
                return False
            session, (source,) = self._engine._session, self._engine._session.get_inputs()
            tensors = {
                name: gpu.memory[address].view(np.float32) for name, address in self._addresses.items()
            }

            def compute():
                results = session.run(None, {source.name: tensors[source.name].reshape(source.shape)})
                for output, result in zip(session.get_outputs(), results, strict=True):
                    tensors[output.name][:] = (
                        np.nan if "overflow" in gpu.failing else gpu.distort(result.ravel())
                    )

            gpu.streams[stream_handle].append(compute)
            return True

    class ICudaEngine:
        def __init__(self, onnx):
            self._session = onnxruntime.InferenceSession(onnx)
            # Outputs first: nothing promises that the input is tensor 0.
            self._shapes = {t.name: t.shape for t in self._session.get_outputs() + self._session.get_inputs()}

        @property
        def num_io_tensors(self):
            return len(self._shapes)

        def get_tensor_name(self, index):
            return list(self._shapes)[index]

        def get_tensor_shape(self, name):
            return self._shapes[name]

        def get_tensor_dtype(self, name):
            return DataType.FLOAT

        def get_tensor_mode(self, name):
            return TensorIOMode.INPUT if name == self._session.get_inputs()[0].name else TensorIOMode.OUTPUT

        def create_execution_context(self):
            return gpu.own(IExecutionContext(self))

    class Runtime:
        def __init__(self, logger):
            gpu.own(self)

        def deserialize_cuda_engine(self, serialized_engine):
            whole = serialized_engine.startswith(stamp) and serialized_engine.endswith(b"end")
            return gpu.own(ICudaEngine(serialized_engine[len(stamp) : -3])) if whole else None

    classes = {name: value for name, value in locals().items() if isinstance(value, type)}
    return SimpleNamespace(__version__=version, nptype=lambda trt_type: np.float32, **classes)
