"""The stand-in for TensorRT against NVIDIA's real bindings, which `make bindings` fetches.

The bindings import once their libraries are replaced by empty ones. That shows names and
signatures; nothing executes.
"""

import enum
import inspect
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import fake_gpu

DESCRIBE = """
import json, tensorrt_bindings as trt
members = lambda kind: {name: str(getattr(kind, name).__doc__) for name in dir(kind) if name != "__abstractmethods__"}
classes = {name: members(kind) for name, kind in vars(trt).items() if isinstance(kind, type)}
print(json.dumps({"version": trt.__version__, "names": dir(trt), "classes": classes}))
"""


def describe_bindings(major, scratch):
    folder = Path(sys.prefix, f"tensorrt-{major}")
    if not (folder / "tensorrt_bindings").exists():
        pytest.skip("run `make bindings`, on a Python for which NVIDIA has these bindings")
    undefined = subprocess.check_output(["nm", "-Du", folder / "tensorrt_bindings/tensorrt.so"], text=True)
    symbols = [
        name for name in re.findall(r" U (\w+)$", undefined, re.MULTILINE) if not re.match("_?Py", name)
    ]
    source = "".join(f"int {name}() {{ return 0; }}" for name in symbols)
    for library in ("nvinfer", "nvinfer_plugin", "nvonnxparser"):
        command = ["cc", "-shared", "-xc", "-", "-o", scratch / f"lib{library}.so.{major}"]
        subprocess.run(command, input=source, text=True, check=True)
    environment = os.environ | {"LD_LIBRARY_PATH": str(scratch), "PYTHONPATH": str(folder)}
    return json.loads(subprocess.check_output([sys.executable, "-c", DESCRIBE], env=environment))


def accepts(documentation, parameters):
    """Whether one of the overloads starts with these parameters, and has defaults for the rest."""
    for signature in re.findall(r"\w+\((self: .*)\) -> ", documentation):
        real = re.findall(r"(?:^|, )(\w+): ((?:(?!, \w+: ).)*)", signature)
        if [name for name, _ in real[: len(parameters)]] == parameters and all(
            " = " in kind for _, kind in real[len(parameters) :]
        ):
            return True
    return False


@pytest.mark.parametrize("major", [10, 11])
def test_the_stand_in_has_only_real_names_and_signatures(major, tmp_path):
    real = describe_bindings(major, tmp_path)
    fake = vars(fake_gpu.tensorrt(fake_gpu.Gpu(), real["version"]))
    assert set(fake) <= set(real["names"])
    assert ("FP16" in real["classes"]["BuilderFlag"]) == hasattr(fake["BuilderFlag"], "FP16")
    signatures = 0
    for name, kind in fake.items():
        if not isinstance(kind, type):
            continue
        members = kind.__members__ if issubclass(kind, enum.Enum) else vars(kind)
        for member, value in members.items():
            made_by_us = member == "__init__" and name in ("Logger", "Builder", "OnnxParser", "Runtime")
            if member.startswith("_") and not made_by_us:
                continue
            assert member in real["classes"][name], f"{name}.{member}"
            if inspect.isfunction(value):
                parameters = list(inspect.signature(value).parameters)
                assert accepts(real["classes"][name][member], parameters), real["classes"][name][member][:400]
                signatures += 1
    assert signatures >= 20
