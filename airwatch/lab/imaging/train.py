"""The network that verifies proposals, and its fitting. Needs the `train` extra."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

import torch
from torch import nn
from torch.nn import functional

from airwatch.core.arrays import Array, Floats32
from airwatch.engines.imaging.candidates import CLASSES
from airwatch.lab.imaging.examples import CROP_UNIT
from airwatch.lab.networks import DEVICE, conv_block, fit

BATCH_CROPS = 256
_REDRAW_STEPS = 200
_EASY_WEIGHT = 0.06  # how often a solved example is drawn, against 1 for one that is still wrong

Loss = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]


class Verifier(nn.Module):  # type: ignore[misc]
    """One tower reads the object and one its surroundings. Only the first names it, or trees would mean birds."""

    def __init__(
        self,
        near: int,
        channels: int,
        widths: Sequence[int],
        features: int,
        hidden: int,
        extra: int = 0,
        measures: int = 0,
    ) -> None:
        """The first `near` of a crop's `channels` show the object. `extra` outputs follow the classes.

        The top row of the last channel starts with so many `measures`.
        """
        super().__init__()
        self._near, self._measures = near, measures
        self.shape = nn.Sequential(
            nn.Conv2d(near, widths[0], 4, 2, 1),
            nn.ReLU(inplace=True),
            *(conv_block(a, b, stride=2 - n % 2) for n, (a, b) in enumerate(pairwise(widths))),
            nn.Flatten(),
            nn.Linear(widths[-1] * 16, features),
            nn.ReLU(),
        )
        self.context = nn.Sequential(
            conv_block(channels, 32, size=4, stride=4),
            conv_block(32, 48, stride=2),
            conv_block(48, 48),
            nn.Flatten(),
            nn.Linear(48 * 16, 64),
            nn.ReLU(),
        )
        self.gauge = (
            nn.Sequential(nn.Linear(measures, 32), nn.BatchNorm1d(32), nn.ReLU()) if measures else None
        )
        width = features + 64 + 32 * bool(measures)
        self.find = nn.Sequential(nn.Linear(width, hidden), nn.ReLU(), nn.Linear(hidden, 5))
        self.name = nn.Linear(features, len(CLASSES) + extra)

    def forward(self, crops: torch.Tensor) -> torch.Tensor:
        """Rows of: logit, centre offset x and y, log width and height, and class logits."""
        shape = self.shape(crops[:, : self._near])
        parts = [shape, self.context(crops)]
        if self.gauge:
            parts.append(self.gauge(crops[:, -1, 0, : self._measures]))
        return torch.cat([self.find(torch.cat(parts, 1)), self.name(shape)], 1)


def verifier_loss(output: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
    present = target[:, 0]
    found = functional.binary_cross_entropy_with_logits(output[:, 0], present)
    box = functional.smooth_l1_loss(output[:, 1:5], target[:, 1:5], reduction="none", beta=0.2).sum(1)
    kind = functional.cross_entropy(
        output[:, 5 : 5 + len(CLASSES)], target[:, 5].long(), ignore_index=-1, reduction="none"
    )
    return found + ((0.2 * box + 0.25 * kind) * present).mean()


def fit_verifier(
    make_network: Callable[[], Verifier],
    crop_bytes: Array,
    target_rows: Floats32,
    steps: int,
    batch_size: int,
    loss: Loss = verifier_loss,
    mirror: bool = False,
) -> Verifier:
    """Rows of targets start: present, centre offset, log size, and class or -1."""
    torch.manual_seed(0)
    crops, targets = torch.from_numpy(crop_bytes).to(DEVICE), torch.from_numpy(target_rows).to(DEVICE)
    network, errors = make_network(), torch.full_like(targets[:, 0], 0.5)
    network.to(DEVICE)

    def draw() -> Iterator[torch.Tensor]:
        """Mostly what was wrong when last seen. Objects stay in play, since they also teach box and class."""
        while True:
            weights = _EASY_WEIGHT + errors.clamp(max=0.5) + 0.1 * targets[:, 0]
            yield from torch.multinomial(weights, _REDRAW_STEPS * batch_size, replacement=True).split(
                batch_size
            )

    def batch_loss() -> torch.Tensor:
        rows = next(batches)
        batch, target = crops.index_select(0, rows), targets[rows]
        if mirror and torch.rand(()) < 0.5:
            batch, target[:, 1] = batch.flip(2), -target[:, 1]
        output = network(batch.permute(0, 3, 1, 2).float().mul_(1 / CROP_UNIT)).float()
        errors[rows] = (output[:, 0].detach().sigmoid() - target[:, 0]).abs()
        return loss(output, target)

    batches = draw()
    fit(network, batch_loss, steps)
    return network
