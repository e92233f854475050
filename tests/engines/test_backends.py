import gc
import sys
from importlib.machinery import ModuleSpec
from types import SimpleNamespace

import numpy as np
import onnx
import pytest

import fake_gpu
from airwatch.core.errors import AirwatchError, InputError
from airwatch.core.settings.inference import InferenceSettings
from airwatch.engines.backends import SHIPPED_MODELS, load_model

MODELS = sorted(SHIPPED_MODELS.glob("*.onnx"))
# What TensorRT's ONNX parser builds with fixed shapes, in both 10 and 11.
BUILDABLE = """
    Abs Add AveragePool BatchNormalization Clip Concat Constant Conv ConvTranspose Div Exp Flatten Gather Gemm
    GlobalAveragePool Identity LeakyRelu Log MatMul Max MaxPool Min Mul Neg Pad ReduceMax ReduceMean ReduceSum
    Relu Reshape Resize Sigmoid Slice Softmax Split Sqrt Squeeze Sub Tanh Transpose Unsqueeze
"""


def shape_of(tensor):
    return [dimension.dim_value for dimension in tensor.type.tensor_type.shape.dim]


def random_batch(kind, seed=0):
    shape = shape_of(onnx.load(SHIPPED_MODELS / f"{kind}.onnx").graph.input[0])
    return np.random.default_rng(seed).uniform(-1, 1, shape).astype(np.float32)


@pytest.fixture(params=["10.3.0", "11.4.0"])
def gpu(request, monkeypatch, tmp_path):
    gpu = fake_gpu.Gpu()
    gpu.version, gpu.settings = request.param, InferenceSettings(cache_dir=tmp_path / "engines")
    driver, tensorrt = fake_gpu.pycuda_driver(gpu), fake_gpu.tensorrt(gpu, request.param)
    tensorrt.__spec__ = ModuleSpec("tensorrt", None)
    for name, module in {
        "tensorrt": tensorrt,
        "pycuda": SimpleNamespace(driver=driver),
        "pycuda.driver": driver,
    }.items():
        monkeypatch.setitem(sys.modules, name, module)
    yield gpu
    gc.collect()
    assert gpu.faults == []
    assert gpu.threads == []  # a context left pushed is fatal at exit


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.stem)
def test_shipped_models_are_graphs_that_tensorrt_can_build(path):
    graph = onnx.load(path).graph
    assert {node.op_type for node in graph.node} <= set(BUILDABLE.split())
    assert [tensor.type.tensor_type.elem_type for tensor in graph.input] == [onnx.TensorProto.FLOAT]
    assert all(size > 0 for tensor in (*graph.input, *graph.output) for size in shape_of(tensor))
    assert path.with_suffix(".md").exists(), "each model has a card"


def test_both_backends_give_the_same_answers(gpu):
    on_cpu = load_model("thermal", None, InferenceSettings(backend="onnxruntime"))
    on_gpu = load_model("thermal", None, gpu.settings)
    answers = [on_gpu.run(random_batch("thermal", seed)) for seed in range(2)]
    on_gpu.close()
    assert (on_cpu.backend, on_gpu.backend) == ("onnxruntime", "tensorrt")
    for seed, answer in enumerate(answers):  # the first must not have been overwritten by the second
        np.testing.assert_allclose(answer[0], on_cpu.run(random_batch("thermal", seed))[0], atol=1e-4)
    assert gpu.flags == (["FP16"] if gpu.version.startswith("10") else [])


def test_an_engine_is_built_once_for_each_gpu_and_again_if_damaged(gpu):
    def builds():
        load_model("thermal", None, gpu.settings).close()
        return gpu.builds

    assert (builds(), builds()) == (1, 1)
    (cached,) = gpu.settings.cache_dir.iterdir()
    cached.write_bytes(cached.read_bytes()[:1000])
    assert (builds(), builds()) == (2, 2)
    gpu.model = "Thor"
    assert builds() == 3


@pytest.mark.parametrize(
    ("step", "words"), [("device", "no CUDA"), ("parse", "no importer"), ("build", "build")]
)
def test_a_gpu_that_cannot_start_is_an_error_and_not_a_fallback(gpu, step, words):
    gpu.failing.add(step)
    with pytest.raises(AirwatchError, match=words):
        load_model("thermal", None, gpu.settings)


@pytest.mark.parametrize(("step", "words"), [("execute", "could not run"), ("overflow", "not finite")])
def test_a_gpu_that_fails_in_flight_raises_instead_of_finding_nothing(gpu, step, words):
    model = load_model("thermal", None, gpu.settings)
    gpu.failing.add(step)
    with pytest.raises(AirwatchError, match=words):
        model.run(random_batch("thermal"))
    gpu.failing.clear()
    assert np.isfinite(model.run(random_batch("thermal"))[0]).all()
    model.close()


def test_the_cpu_backend_too_raises_on_values_that_are_not_finite(tmp_path):
    graph = onnx.load(SHIPPED_MODELS / "thermal.onnx")
    for weights in graph.graph.initializer:  # as training leaves them when it diverges
        if weights.data_type == onnx.TensorProto.FLOAT:
            weights.CopyFrom(onnx.numpy_helper.from_array(np.full(weights.dims, np.nan, "f4"), weights.name))
    onnx.save(graph, tmp_path / "model.onnx")
    model = load_model("thermal", tmp_path / "model.onnx", InferenceSettings(backend="onnxruntime"))
    with pytest.raises(AirwatchError, match="not finite"):
        model.run(random_batch("thermal"))


def test_tensorrt_that_is_configured_but_absent_is_an_error(monkeypatch):
    monkeypatch.setitem(sys.modules, "pycuda", None)
    with pytest.raises(AirwatchError, match="pycuda"):
        load_model("thermal", None, InferenceSettings(backend="tensorrt"))


def test_a_model_of_another_kind_or_format_or_a_broken_one_is_refused(tmp_path):
    model, path = onnx.load(SHIPPED_MODELS / "thermal.onnx"), tmp_path / "model.onnx"
    for kind, version, words in [("smoke", "1", "not a thermal model"), ("thermal", "99", "newer airwatch")]:
        onnx.helper.set_model_props(model, {"airwatch_kind": kind, "airwatch_format": version})
        onnx.save(model, path)
        with pytest.raises(InputError, match=words):
            load_model("thermal", path, InferenceSettings())
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(InputError, match="not an ONNX model"):
        load_model("thermal", path, InferenceSettings())
