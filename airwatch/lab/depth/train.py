"""Train the network that verifies islands."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from airwatch.core.arrays import Array, Floats32
from airwatch.engines.depth.crops import INPUT_SIZE, MEASURES, PLANES, SIDE, VIEW_SIZE
from airwatch.engines.depth.finder import BATCH, OUTPUTS
from airwatch.lab.depth.examples import make_examples
from airwatch.lab.networks import conv_block, fit, save_model

_ROUNDS = 1100
_STEPS = 9000
_BATCH = 256


class Verifier(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.towers = nn.ModuleList(
            nn.Sequential(
                conv_block(PLANES, 16, size=4, stride=2),
                conv_block(16, 32, stride=2),
                conv_block(32, 32),
                conv_block(32, 32, stride=2),
                nn.Flatten(),
            )
            for _ in range(2)
        )
        self.measures = nn.Sequential(nn.Linear(MEASURES, 64), nn.ReLU())
        features = 2 * 32 * (SIDE // 8) ** 2 + 64
        self.head = nn.Sequential(
            nn.Dropout(0.1),
            nn.Linear(features, 128),
            nn.ReLU(),
            nn.Linear(128, 64),
            nn.ReLU(),
            nn.Linear(64, OUTPUTS),
        )

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        parts = [
            tower(rows[:, view * VIEW_SIZE : (view + 1) * VIEW_SIZE].reshape(-1, PLANES, SIDE, SIDE))
            for view, tower in enumerate(self.towers)
        ]
        return self.head(torch.cat([*parts, self.measures(4 * rows[:, 2 * VIEW_SIZE :])], 1))


def train(folders: Sequence[Path], out: Path, effort: float = 1.0) -> None:
    examples = make_examples(folders, max(int(_ROUNDS * effort), 1), np.random.default_rng(0))
    save_model(learn(*examples, max(int(_STEPS * effort), 20)), (BATCH, INPUT_SIZE), "depth", out)


def learn(inputs: Array, targets: Floats32, steps: int) -> nn.Module:
    torch.manual_seed(0)
    network, rng = Verifier(), np.random.default_rng(1)
    # Most islands are soon easy. Each is drawn by its last error, and weighted down to match, so that
    # the work goes to the hard ones while a score stays a probability.
    errors = np.ones(len(inputs))

    def batch_loss() -> torch.Tensor:
        pool = rng.integers(len(inputs), size=16 * _BATCH)
        chances = errors[pool] + 0.02
        rows = rng.choice(pool, _BATCH, p=chances / chances.sum())
        weights = torch.from_numpy(chances.mean() / (errors[rows] + 0.02)).float()
        batch, target = torch.from_numpy(inputs[rows]), torch.from_numpy(targets[rows])
        _mirror(batch[::2], target[::2])
        output, present = network(batch / 127).float(), target[:, 0]
        found = functional.binary_cross_entropy_with_logits(output[:, 0], present, reduction="none")
        box = functional.smooth_l1_loss(output[:, 1:], target[:, 1:], reduction="none", beta=0.05).sum(1)
        errors[rows] = (abs(output[:, 0].detach().sigmoid() - present) + 0.03 * present).numpy()
        return (weights * (found + 0.25 * box * present)).mean()

    fit(network, batch_loss, steps)
    return network


def _mirror(batch: torch.Tensor, target: torch.Tensor) -> None:
    batch[:, : 2 * VIEW_SIZE] = batch[:, : 2 * VIEW_SIZE].unflatten(1, (-1, SIDE)).flip(2).flatten(1)
    target[:, [1, 3]] = -target[:, [3, 1]]
