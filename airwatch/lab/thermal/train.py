"""Train the thermal verifier from a labelled folder."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from airwatch.core.arrays import Array, Floats32
from airwatch.engines.thermal.crops import CROP_SHAPE
from airwatch.engines.thermal.verifier import BATCH, CLASSES
from airwatch.lab.labels import read_clips
from airwatch.lab.networks import conv_block, fit, save_model
from airwatch.lab.thermal.examples import CROP_UNIT, make_examples

_SCENES = 80_000
_STEPS = 24_000
_BATCH = 256
_REDRAW_STEPS = 200
_EASY_WEIGHT = 0.06  # how often a solved example is drawn, against 1 for one that is still wrong


class Verifier(nn.Module):  # type: ignore[misc]
    """One tower reads the object and one its surroundings. Only the first names it, or trees would mean birds."""

    def __init__(self) -> None:
        super().__init__()
        self.shape = nn.Sequential(
            nn.Conv2d(1, 16, 4, 2, 1),
            nn.ReLU(inplace=True),
            conv_block(16, 32, stride=2),
            conv_block(32, 32),
            conv_block(32, 48, stride=2),
            nn.Flatten(),
            nn.Linear(48 * 16, 96),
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
        self.find = nn.Sequential(nn.Linear(96 + 64, 64), nn.ReLU(), nn.Linear(64, 5))
        self.name = nn.Linear(96, len(CLASSES))

    def forward(self, crops: torch.Tensor) -> torch.Tensor:
        """Rows of: logit, centre offset x and y, log width and height, and class logits."""
        shape = self.shape(crops[:, :1])
        return torch.cat([self.find(torch.cat([shape, self.context(crops)], 1)), self.name(shape)], 1)


def train(folder: Path, out: Path, effort: float = 1.0) -> None:
    scenes = max(int(_SCENES * effort), 20)
    examples = make_examples(read_clips(folder), scenes, min(effort, 1), np.random.default_rng(0))
    save_model(fit_verifier(*examples, max(int(_STEPS * effort), 20)), (BATCH, *CROP_SHAPE), "thermal", out)


def fit_verifier(crop_bytes: Array, target_rows: Floats32, steps: int) -> Verifier:
    torch.manual_seed(0)
    crops, targets, network = torch.from_numpy(crop_bytes), torch.from_numpy(target_rows), Verifier()
    errors = torch.full((len(crops),), 0.5)

    def draw() -> Iterator[torch.Tensor]:
        """Mostly what was wrong when last seen. Objects stay in play, since they also teach box and class."""
        while True:
            weights = _EASY_WEIGHT + errors.clamp(max=0.5) + 0.1 * targets[:, 0]
            yield from torch.multinomial(weights, _REDRAW_STEPS * _BATCH, replacement=True).split(_BATCH)

    def batch_loss() -> torch.Tensor:
        rows = next(batches)
        batch = crops.index_select(0, rows).permute(0, 3, 1, 2)
        output, target = network(batch.float().mul_(1 / CROP_UNIT)).float(), targets[rows]
        errors[rows] = (output[:, 0].detach().sigmoid() - target[:, 0]).abs()
        return _loss(output, target)

    batches = draw()
    fit(network, batch_loss, steps)
    return network


def _loss(output: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
    present = target[:, 0]
    found = functional.binary_cross_entropy_with_logits(output[:, 0], present)
    box = functional.smooth_l1_loss(output[:, 1:5], target[:, 1:5], reduction="none", beta=0.2).sum(1)
    kind = functional.cross_entropy(output[:, 5:], target[:, 5].long(), ignore_index=-1, reduction="none")
    return found + ((0.2 * box + 0.25 * kind) * present).mean()
