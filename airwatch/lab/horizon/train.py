"""Trains the network that marks the sky. Needs the `train` extra."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from airwatch.core.arrays import Array, Floats32
from airwatch.core.camera import Camera
from airwatch.core.errors import InputError
from airwatch.drivers.images import read_frames
from airwatch.engines.horizon.columns import find_skyline
from airwatch.engines.horizon.line import fit_horizon
from airwatch.engines.horizon.network import INPUT_SHAPE, SIDE_PX, network_input
from airwatch.engines.horizon.sky import grey_only, shrink
from airwatch.lab.horizon.scenes import Marked, Scenes
from airwatch.lab.horizon.stills import holds_stills, read_stills
from airwatch.lab.networks import conv_block, fit, save_model
from airwatch.lab.offline import NOMINAL_HFOV_DEG, image_inputs
from airwatch.lab.progress import progress

_STEPS = 7000
_BATCH = 32
_FRESH_PER_STEP = 8  # making a scene costs about as much as learning from it, so each serves four times
_POOL = 3000
_SOURCE_PX = 320
_MAX_PER_SOURCE = 500


class SkyNetwork(nn.Module):  # type: ignore[misc]
    """A U-Net down to a sixteenth, with one summary of the whole picture. It gives logits at half size."""

    def __init__(self) -> None:
        super().__init__()
        widths = (INPUT_SHAPE[1], 16, 24, 32, 48)
        self.down = nn.ModuleList(
            nn.Sequential(conv_block(a, b, 4, 2), *(conv_block(b, b) for _ in range(extra)))
            for a, b, extra in zip(widths, widths[1:], (0, 0, 1, 2), strict=False)
        )
        self.whole = nn.Sequential(nn.Conv2d(48, 48, 1), nn.ReLU(), nn.Conv2d(48, 48, 1))
        self.narrow = nn.ModuleList(nn.Conv2d(a, b, 1) for a, b in ((48, 32), (32, 24), (24, 16)))
        self.up = nn.ModuleList([conv_block(32, 32), conv_block(24, 24), conv_block(16, 16, 1)])
        self.head = nn.Conv2d(16, 1, 3, padding=1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        skips = []
        for stage in self.down:
            skips.append(x := stage(x))
        x = x + self.whole(functional.adaptive_avg_pool2d(x, 1))
        for narrow, stage, skip in zip(self.narrow, self.up, skips[-2::-1], strict=True):
            x = stage(functional.interpolate(narrow(x), scale_factor=2.0) + skip)
        return self.head(x)


def train(
    folders: list[Path],
    flights: list[str] | None,
    sky: list[Path],
    ground: list[Path],
    out: Path,
    effort: float,
) -> None:
    sources = [
        _distinct(_labelled(folder, flights) if holds_stills(folder) else _self_labelled(folder))
        for folder in folders
    ]
    if not all(sources):
        empty = folders[sources.index([])]
        raise InputError(f"{empty} shows no clear horizon to learn from; leave it out, or add sky masks.")
    sources = 3 * sources  # what has a skyline is drawn more often than what has none
    sources += [_distinct(_uniform(paths, share)) for paths, share in ((sky, 1), (ground, 0)) if paths]
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    scenes, network = Scenes(sources, rng), SkyNetwork()
    pool = torch.zeros((_POOL, INPUT_SHAPE[1] + 1, SIDE_PX, SIDE_PX), dtype=torch.float16)
    made = 0

    def batch_loss() -> torch.Tensor:
        nonlocal made
        for _ in range(_FRESH_PER_STEP if made else 8 * _BATCH):
            image, share = scenes.draw()
            pool[made % _POOL] = torch.from_numpy(np.concatenate([network_input(image), share[None]]))
            made += 1
        batch = pool[rng.integers(min(made, _POOL), size=_BATCH)].float()
        if rng.random() < 0.5:
            batch = batch.flip(3)
        logits = network(batch[:, :-1].contiguous(memory_format=torch.channels_last)).float()
        shares = functional.avg_pool2d(batch[:, -1:], 2)
        near_edge = functional.avg_pool2d(shares, 5, 1, 2, count_include_pad=False)
        weights = 1 + 16 * near_edge * (1 - near_edge)
        return functional.binary_cross_entropy_with_logits(logits, shares, weights)

    fit(network, batch_loss, max(round(_STEPS * effort), 10), peak_rate=6e-3)
    save_model(network, INPUT_SHAPE, "horizon", out)


def _labelled(folder: Path, flights: list[str] | None) -> Iterator[Marked]:
    return (_marked(still.picture(folder), still.sky(folder)) for still in read_stills(folder, flights))


def _self_labelled(folder: Path) -> Iterator[Marked]:
    """Frames in which the line method is sure of the skyline, with its mask."""
    for image in _some_frames([folder]):
        mask, points, certainty = find_skyline(image)
        size = image.shape[1], image.shape[0]
        if certainty == 1 and fit_horizon(points * size, 1, Camera.from_hfov(*size, NOMINAL_HFOV_DEG)):
            yield _marked(image, mask)


def _uniform(paths: list[Path], share: int) -> Iterator[Marked]:
    return (_marked(image, np.full((1, 1), share)) for image in _some_frames(paths))


def _some_frames(paths: list[Path]) -> Iterator[Array]:
    for path in progress(image_inputs(paths), "Reading"):
        for _, image in islice(read_frames(path, 1), 0, 61, 60):
            grey = grey_only(image)
            yield image if grey is None else grey


def _marked(image: Array, sky: Array) -> Marked:
    size = _SOURCE_PX, round(_SOURCE_PX * image.shape[0] / image.shape[1])
    small = shrink(image, *size)
    levels = small / 255 if image.dtype == np.uint8 else (small - small.min()) / (np.ptp(small) or 1)
    return Marked(np.asarray(levels, np.float32), shrink(sky.astype(np.float32), *size))


def _distinct(pictures: Iterator[Marked]) -> list[Marked]:
    """Without near repeats, so that a hundred clips of one view count as one."""
    kept: list[Marked] = []
    thumbnails: list[Floats32] = []
    for picture in pictures:
        thumbnail = shrink(np.atleast_3d(picture.image)[..., 0], 20, 16)
        if len(kept) < _MAX_PER_SOURCE and all(np.abs(thumbnail - t).mean() > 0.025 for t in thumbnails):
            kept.append(picture)
            thumbnails.append(thumbnail)
    return kept
