"""The smoke network: MobileNetV4-Conv-Small (Qin et al., 2024) under a light decoder. Needs the `train` extra."""

from pathlib import Path

import onnx
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn
from torch.nn import functional

from airwatch.core.errors import InputError
from airwatch.core.files import check_readable

# Inverted bottlenecks: the sizes of the two depthwise kernels, the channels inside and out, and the stride.
_SIXTEENTH = [(5, 5, 192, 96, 2), *[(0, 3, 192, 96, 1)] * 4, (3, 0, 384, 96, 1)]
_THIRTY_SECOND = [(3, 3, 576, 128, 2), (5, 5, 512, 128, 1), (0, 5, 512, 128, 1), (0, 5, 384, 128, 1)]
_THIRTY_SECOND += [(0, 3, 512, 128, 1)] * 2
_BACKBONE_PACE = 0.3  # of the decoder's: what was learnt from photographs should outlast the renderings


class _Layer(nn.Module):  # type: ignore[misc]
    """A convolution with its batch norm folded in, as in the saved graph, so that either can be loaded.

    What is learnt is a change to the loaded weights, in units of their size. Weight decay then
    draws the layer back to them, not to zero.
    """

    def __init__(
        self, inputs: int, outputs: int, size: int, stride: int = 1, *, groups: int = 1, relu: bool = True
    ) -> None:
        super().__init__()
        self._stride, self._groups, self._relu = stride, groups, relu
        shape = (outputs, inputs // groups, size, size)
        self.weight_change = nn.Parameter(torch.zeros(shape))
        self.bias_change = nn.Parameter(torch.zeros(outputs))
        self.load(nn.init.kaiming_normal_(torch.empty(shape)) * 0.7, torch.zeros(outputs), 1.0)

    def load(self, weight: torch.Tensor, bias: torch.Tensor, pace: float) -> None:
        if weight.shape != self.weight_change.shape:
            raise KeyError(weight.shape)
        self._pace, unit = pace, 10 * pace * weight.square().mean((1, 2, 3), keepdim=True).sqrt()
        for name, tensor in {"weight": weight, "bias": bias, "_unit": unit}.items():
            self.register_buffer(name, tensor, persistent=False)

    def settle(self) -> None:
        """Take in what was learnt."""
        self.weight, self.bias = (nn.Parameter(tensor.detach().contiguous()) for tensor in self._learnt())
        self._pace = 0.0

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        weight, bias = self._learnt() if self._pace else (self.weight, self.bias)
        # The gradient of a strided depthwise convolution takes 20 times as long as that of a whole one.
        skip = self._stride if self.training and self._groups > 1 and x.is_cpu else 1
        x = functional.conv2d(x, weight, bias, self._stride // skip, weight.shape[-1] // 2, 1, self._groups)
        if skip > 1:
            x = x[..., ::skip, ::skip].contiguous(memory_format=torch.channels_last)
        return x.relu_() if self._relu else x

    def _learnt(self) -> tuple[torch.Tensor, torch.Tensor]:
        return self.weight_change * self._unit + self.weight, self.bias + self._pace * self.bias_change


class _Bottleneck(nn.Sequential):  # type: ignore[misc]
    def __init__(self, inputs: int, first: int, second: int, inside: int, outputs: int, stride: int) -> None:
        super().__init__()
        self._shortcut = stride == 1
        if first:
            self.dw_start = _Layer(inputs, inputs, first, groups=inputs, relu=False)
        self.pw_exp = _Layer(inputs, inside, 1)
        if second:
            self.dw_mid = _Layer(inside, inside, second, stride, groups=inside)
        self.pw_proj = _Layer(inside, outputs, 1, relu=False)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x + super().forward(x) if self._shortcut else super().forward(x)


def _stage(inputs: int, blocks: list[tuple[int, int, int, int, int]]) -> nn.Module:
    return nn.Sequential(*(_Bottleneck(block[3] if i else inputs, *block) for i, block in enumerate(blocks)))


class SmokeNetwork(nn.Module):  # type: ignore[misc]
    """From tiles to the planes that `engines.smoke.tiles` lists."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = _Layer(3, 32, 3, 2)
        self.blocks = nn.ModuleList(
            [
                nn.Sequential(_Layer(32, 32, 3, 2), _Layer(32, 32, 1)),
                nn.Sequential(_Layer(32, 96, 3, 2), _Layer(96, 64, 1)),
                _stage(64, _SIXTEENTH),
                _stage(96, _THIRTY_SECOND),
            ]
        )
        self.context = _Layer(128, 96, 1)
        self.sides = nn.ModuleList(
            _Layer(inputs, outputs, 1, relu=False)
            for inputs, outputs in ((128, 96), (96, 64), (64, 32), (32, 16))
        )
        self.merges = nn.ModuleList(
            _Layer(inputs, outputs, 3) for inputs, outputs in ((96, 64), (64, 32), (32, 16), (16, 16))
        )
        self.head = _Layer(16, 3, 1, relu=False)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x, features = self.stem(x), []
        for block in self.blocks:
            x = block(x)
            features.append(x)
        x = functional.adaptive_avg_pool2d(self.context(x), 1)
        for level, (side, merge) in enumerate(zip(self.sides, self.merges, strict=True)):
            above = functional.interpolate(x, scale_factor=2.0) if level else x
            x = merge((side(features.pop()) + above).relu_())
        return self.head(x)

    def layers(self) -> dict[str, _Layer]:
        return {name: module for name, module in self.named_modules() if isinstance(module, _Layer)}

    def settled(self) -> "SmokeNetwork":
        for layer in self.layers().values():
            layer.settle()
        return self


def from_backbone(path: Path) -> SmokeNetwork:
    """With a new decoder, over the weights that timm publishes."""
    check_readable(path)
    network = SmokeNetwork()
    try:
        stored = load_file(path)
        for name, layer in network.layers().items():
            if name.startswith(("stem", "blocks")):
                conv = "conv_stem" if name == "stem" else f"{name}.conv"
                norm = "bn1" if name == "stem" else f"{name}.bn" + "1" * name[-1].isdigit()
                gain = stored[f"{norm}.weight"] / (stored[f"{norm}.running_var"] + 1e-5).sqrt()
                bias = stored[f"{norm}.bias"] - gain * stored[f"{norm}.running_mean"]
                layer.load(stored[f"{conv}.weight"] * gain[:, None, None, None], bias, _BACKBONE_PACE)
    except (KeyError, SafetensorError):
        raise InputError(
            f"{path} is not timm's mobilenetv4_conv_small; give its model.safetensors."
        ) from None
    # The backbone's last two stages give values ten times those of the first two.
    for layer, gain in zip([network.context, *network.sides], (0.05, 0.06, 0.06, 0.5, 0.5), strict=True):
        layer.load(layer.weight * gain, layer.bias, 1.0)
    network.head.load(network.head.weight * 0.5, torch.tensor([-2.5, 0.0, -2.5]), 1.0)
    return network


def from_model(path: Path) -> SmokeNetwork:
    """To train further."""
    network = SmokeNetwork()
    stored = {t.name: torch.tensor(onnx.numpy_helper.to_array(t)) for t in onnx.load(path).graph.initializer}
    for name, layer in network.layers().items():
        pace = _BACKBONE_PACE if name.startswith(("stem", "blocks")) else 0.5
        layer.load(stored[f"{name}.weight"], stored[f"{name}.bias"], pace)
    return network
