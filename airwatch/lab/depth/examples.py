"""From labelled range images to what the network learns from."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from numpy.random import Generator

from airwatch.core.arrays import Array, Floats32
from airwatch.core.errors import InputError
from airwatch.engines.depth.crops import INPUT_SIZE, describe
from airwatch.engines.depth.finder import MAX_VERIFIED, OUTPUTS, edge_units
from airwatch.engines.depth.image import RangeImage
from airwatch.engines.depth.islands import CELLS, RANGE, find_islands
from airwatch.lab.depth import variety
from airwatch.lab.depth.backgrounds import depth_scenes, lidar_recordings, read_backdrops, read_scans
from airwatch.lab.depth.variety import Label, Scene
from airwatch.lab.progress import progress

_SALIENT, _OTHERS = 7, 4  # negatives kept from each scene


def scene_makers(folders: Sequence[Path]) -> list[Callable[[Generator], Iterator[Scene]]]:
    """One round of scenes."""
    backdrops = [backdrop for scene in depth_scenes(folders) for backdrop in read_backdrops(scene)]
    scans = [
        scan
        for recording in lidar_recordings(folders)
        for scan in read_scans(recording)
        if len(scan) > 10_000
    ]
    if folders and not backdrops and not scans:
        raise InputError(
            f"{folders[0]} holds no backgrounds; give folders of depth scenes or LIDAR recordings."
        )
    return [
        *[variety.simulated_maps] * 4,
        *[variety.simulated_scans] * 5,
        variety.decoy_maps,
        variety.low_scans,
        *[partial(variety.real_maps, backdrops)] * bool(backdrops),
        *[partial(variety.real_scans, scans)] * 2 * bool(scans),
    ]


def make_examples(folders: Sequence[Path], rounds: int, rng: Generator) -> tuple[Array, Floats32]:
    """The network's inputs, times 127, and for each whether it is a drone and how its edges should move."""
    makers, inputs, targets = scene_makers(folders), [], []
    for _ in progress(range(rounds), "Making scenes"):
        for image, labels in (scene for make in makers for scene in make(rng)):
            islands = find_islands(image)
            target, background = label_islands(image, islands.table[:MAX_VERIFIED], labels)
            negatives = np.flatnonzero(background)
            others = rng.permutation(negatives[_SALIENT:])[:_OTHERS]
            rows = np.concatenate([np.flatnonzero(target[:, 0]), negatives[:_SALIENT], others])
            batch = np.empty((len(rows), INPUT_SIZE), np.float32)
            describe(image, islands, rows, batch)
            inputs.append(np.rint(batch * 127).astype(np.int8))
            targets.append(target[rows])
    return np.concatenate(inputs), np.concatenate(targets)


def label_islands(image: RangeImage, table: Floats32, labels: list[Label]) -> tuple[Floats32, Array]:
    """A drone's largest island is the drone. Its other islands are neither that nor background."""
    target, background = np.zeros((len(table), OUTPUTS), np.float32), np.ones(len(table), bool)
    for edges, metres, span_m, findable in labels:
        error_m = 0.3 + span_m / 2 + min(5 * image.link_m[2] * metres**2, 0.25 * metres)
        slack = 1 + np.array(image.spacing) / 2 + 0.15 * (edges[2] - edges[0])
        overlaps = ((table[:, :2] < edges[2:] + slack) & (table[:, 2:4] > edges[:2] - slack)).all(axis=1)
        centres = (table[:, :2] + table[:, 2:4]) / 2
        centred = ((centres > edges[:2] - slack) & (centres < edges[2:] + slack)).all(axis=1)
        apart_m = abs(table[:, RANGE] - metres)
        background &= ~(overlaps & (apart_m < 2 * error_m))
        if findable and (own := centred & (apart_m < error_m)).any():
            row = int(np.argmax(own * table[:, CELLS]))
            target[row] = 1, *np.clip((edges - table[row, :4]) / edge_units(table)[row], -2, 2)
    return target, background
