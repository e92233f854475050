"""Train the network that reads a leader's width."""

from functools import partial
from itertools import pairwise
from pathlib import Path

import torch
from torch import nn
from torch.nn import functional

from airwatch.core.arrays import Array, Floats32
from airwatch.drivers.images import read_picture, to_colour
from airwatch.engines.visible.gauge import LOG_SIGMA_OFFSET, VIEW_SHAPE
from airwatch.lab.imaging.examples import CROP_UNIT
from airwatch.lab.labels import read_clips
from airwatch.lab.networks import DEVICE, conv_block, fit, save_model, schedule
from airwatch.lab.shards import in_shards
from airwatch.lab.visible.gauge_examples import make_views

_STEPS, _BATCH = 22_000, 96
_WIDTHS = (16, 32, 32, 64, 64, 96, 96)


def train(folder: Path, ground: list[Path], out: Path, effort: float = 1.0) -> None:
    clips, photographs = read_clips(folder), [to_colour(read_picture(path)) for path in ground]
    views, rows = in_shards(partial(make_views, clips, photographs), effort)
    save_model(fit_gauge(views, rows, *schedule(_STEPS, _BATCH, effort)), (1, *VIEW_SHAPE), "leader", out)


def fit_gauge(view_bytes: Array, rows: Floats32, steps: int, batch_size: int) -> nn.Module:
    torch.manual_seed(0)
    views, targets = torch.from_numpy(view_bytes).to(DEVICE), torch.from_numpy(rows).to(DEVICE)
    network = nn.Sequential(
        nn.Conv2d(VIEW_SHAPE[0], _WIDTHS[0], 4, 2, 1),
        nn.ReLU(inplace=True),
        *(conv_block(a, b, stride=2 - n % 2) for n, (a, b) in enumerate(pairwise(_WIDTHS))),
        nn.Flatten(),
        nn.Linear(_WIDTHS[-1] * 16, 128),
        nn.ReLU(),
        nn.Linear(128, 7),
    ).to(DEVICE)

    def batch_loss() -> torch.Tensor:
        chosen = torch.randint(len(views), (batch_size,), device=DEVICE)
        batch, target = views.index_select(0, chosen), targets[chosen]
        if torch.rand(()) < 0.5:  # a pixel's four bytes move as one
            batch, target[:, 1] = batch.view(torch.int32).flip(2).view(torch.int8), -target[:, 1]
        signs = torch.where(torch.rand(batch_size, 1, 1, 1, device=DEVICE) < 0.25, -1.0, 1.0)  # as a negative
        return _loss(network(batch.float().mul_(signs / CROP_UNIT).permute(0, 3, 1, 2)).float(), target)

    fit(network, batch_loss, steps, peak_rate=3e-3)
    return network


def _loss(output: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
    """The last two outputs are the log width, known only for rendered objects, and how far off that tends to be."""
    present, known = target[:, 0], target[:, 5].isfinite()
    found = functional.binary_cross_entropy_with_logits(output[:, 0], present)
    box = functional.smooth_l1_loss(output[:, 1:5], target[:, 1:5], reduction="none", beta=0.05).sum(1)
    error, log_sigma = output[:, 5] - target[:, 5].nan_to_num(), output[:, 6] + LOG_SIGMA_OFFSET
    sigmas = error.detach() / log_sigma.exp()
    surprise = log_sigma + functional.huber_loss(sigmas, torch.zeros_like(sigmas), reduction="none", delta=3)
    return 0.5 * found + (0.3 * box * present + (5 * error.abs() + 0.05 * surprise) * known).mean()
