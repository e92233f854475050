"""Fitting a PyTorch network and saving it as a versioned ONNX model. Needs the `train` extra."""

import io
import math
import warnings
from collections.abc import Callable
from pathlib import Path

import onnx
import torch
from torch import nn

from airwatch.core.files import write_atomically
from airwatch.engines.backends import MODEL_FORMAT
from airwatch.lab.progress import progress

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def schedule(steps: int, batch: int, effort: float) -> tuple[int, int]:
    """Steps and batch size, from those at an effort of 1. Above that the batch grows, which costs a GPU little."""
    return max(int(steps * min(effort, math.sqrt(effort))), 10), int(batch * max(effort, 1))


def conv_block(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, size, stride, (size - 1) // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def fit(
    network: nn.Module, batch_loss: Callable[[], torch.Tensor], steps: int, peak_rate: float = 4e-3
) -> None:
    """AdamW on a one-cycle schedule. `batch_loss` draws a batch and returns its loss."""
    network.to(memory_format=torch.channels_last).train()
    optimiser = torch.optim.AdamW(network.parameters(), peak_rate, weight_decay=0.05, fused=True)
    rates = torch.optim.lr_scheduler.OneCycleLR(optimiser, peak_rate, total_steps=steps, pct_start=0.15)
    # bfloat16 is twice as fast where the processor has it, and far slower where it does not.
    halved = next(network.parameters()).is_cpu and torch.cpu._is_avx512_bf16_supported()
    for _ in progress(range(steps), "Training"):
        with torch.autocast("cpu", enabled=halved):
            loss = batch_loss()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        rates.step()
    network.eval()


def save_model(network: nn.Module, input_shape: tuple[int, ...], kind: str, path: Path) -> None:
    """Write the graph with its shapes fixed, its kind and its format version."""
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network.cpu().eval(),
            (torch.zeros(input_shape),),
            buffer,
            input_names=["input"],
            opset_version=17,
            dynamo=False,
        )
    model = onnx.load_from_string(buffer.getvalue())
    onnx.helper.set_model_props(model, {"airwatch_kind": kind, "airwatch_format": str(MODEL_FORMAT)})
    write_atomically(path, model.SerializeToString())
