"""Train the colour detector's network from a labelled folder."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from airwatch.core.arrays import Array, Floats32
from airwatch.drivers.images import read_picture, to_colour
from airwatch.engines.thermal.verifier import CLASSES
from airwatch.engines.visible.crops import CROP_SHAPE
from airwatch.lab.labels import read_clips
from airwatch.lab.networks import conv_block, fit, save_model
from airwatch.lab.thermal.examples import CROP_UNIT
from airwatch.lab.thermal.train import _loss as common_loss
from airwatch.lab.visible.examples import make_examples

BATCH = 8
_BATCH, _REDRAW_STEPS, _EASY_WEIGHT = 256, 200, 0.06


class Verifier(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.shape = nn.Sequential(
            nn.Conv2d(3, 32, 4, 2, 1),
            nn.ReLU(inplace=True),
            conv_block(32, 32, stride=2),
            conv_block(32, 48),
            conv_block(48, 64, stride=2),
            conv_block(64, 64),
            nn.Flatten(),
            nn.Linear(64 * 16, 128),
            nn.ReLU(),
        )
        self.context = nn.Sequential(
            conv_block(CROP_SHAPE[0], 32, size=4, stride=4),
            conv_block(32, 48, stride=2),
            conv_block(48, 48),
            nn.Flatten(),
            nn.Linear(48 * 16, 64),
            nn.ReLU(),
        )
        self.find = nn.Sequential(nn.Linear(128 + 64, 96), nn.ReLU(), nn.Linear(96, 5))
        self.name = nn.Linear(128, len(CLASSES) + 2)

    def forward(self, crops: torch.Tensor) -> torch.Tensor:
        shape = self.shape(crops[:, :3])
        return torch.cat([self.find(torch.cat([shape, self.context(crops)], 1)), self.name(shape)], 1)


def fit_verifier(crop_bytes: Array, target_rows: Floats32, steps: int) -> Verifier:
    torch.manual_seed(0)
    crops, targets, network = torch.from_numpy(crop_bytes), torch.from_numpy(target_rows), Verifier()
    errors = torch.full((len(crops),), 0.5)

    def draw() -> Iterator[torch.Tensor]:
        while True:
            weights = _EASY_WEIGHT + errors.clamp(max=0.5) + 0.1 * targets[:, 0] + 0.1 * targets[:, 6].isfinite() * (targets[:,5]==2)
            yield from torch.multinomial(weights, _REDRAW_STEPS * _BATCH, replacement=True).split(_BATCH)

    def batch_loss() -> torch.Tensor:
        rows = next(batches)
        batch, target = crops.index_select(0, rows), targets[rows]
        if rows[0] % 2:
            batch, target[:, 1] = batch.flip(2), -target[:, 1]
        output = network(batch.permute(0, 3, 1, 2).float().mul_(1 / CROP_UNIT)).float()
        errors[rows] = (output[:, 0].detach().sigmoid() - target[:, 0]).abs()
        known, error = target[:, 6].isfinite(), output[:, 9] - target[:, 6].nan_to_num()
        log_sigma = output[:, 10] - 2
        doubt = log_sigma + functional.huber_loss(error.detach() * (-log_sigma).exp(), 0 * error.detach(), reduction="none", delta=3)
        return common_loss(output[:, :9], target) + ((1.5 * error.abs() + 0.05 * doubt) * known).mean()

    batches = draw()
    fit(network, batch_loss, steps)
    return network
