"""Train the colour detector's network from a labelled folder."""

from functools import partial
from pathlib import Path

import torch
from torch.nn import functional

from airwatch.drivers.images import read_picture, to_colour
from airwatch.engines.visible.crops import CROP_SHAPE
from airwatch.engines.visible.verifier import BATCH, LOG_SIGMA_OFFSET
from airwatch.lab.imaging.train import BATCH_CROPS, Verifier, fit_verifier, verifier_loss
from airwatch.lab.labels import read_clips
from airwatch.lab.networks import save_model, schedule
from airwatch.lab.shards import in_shards
from airwatch.lab.visible.examples import make_examples

_STEPS = 12_000


def train(folder: Path, ground: list[Path], out: Path, effort: float = 1.0) -> None:
    clips, photographs = read_clips(folder), [to_colour(read_picture(path)) for path in ground]
    crops, rows = in_shards(partial(make_examples, clips, photographs), effort)
    network = fit_verifier(_network, crops, rows, *schedule(_STEPS, BATCH_CROPS, effort), _loss, mirror=True)
    save_model(network, (BATCH, *CROP_SHAPE), "visible", out)


def _network() -> Verifier:
    return Verifier(3, CROP_SHAPE[0], (32, 32, 48, 64, 64), 128, 96, extra=2)


def _loss(output: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
    """The last two outputs are the log width, known only for rendered objects, and how far off that tends to be."""
    known, error = target[:, 6].isfinite(), output[:, -2] - target[:, 6].nan_to_num()
    log_sigma = output[:, -1] + LOG_SIGMA_OFFSET
    sigmas = error.detach() / log_sigma.exp()
    surprise = log_sigma + functional.huber_loss(sigmas, torch.zeros_like(sigmas), reduction="none", delta=3)
    return verifier_loss(output, target) + ((2 * error.abs() + 0.05 * surprise) * known).mean()
