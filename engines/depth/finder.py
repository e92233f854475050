"""The network that says which islands are drones, and trims their boxes."""

from typing import NamedTuple

import numpy as np

from airwatch.core.arrays import Floats, Floats32
from airwatch.core.settings.depth import Locate
from airwatch.engines.backends import Model
from airwatch.engines.depth.crops import INPUT_SIZE, describe
from airwatch.engines.depth.image import RangeImage
from airwatch.engines.depth.islands import CROWDING, RANGE, Islands, find_islands
from airwatch.engines.depth.locate import locate
from airwatch.engines.depth.priors import doubts, edge_doubt

BATCH = 16
MAX_VERIFIED = 4 * BATCH  # islands in each sample
OUTPUTS = 5  # a logit, and how far to move each edge

_CLEAR = 0.005  # the crowding below which an island is in clear air, as a drone is
_SAME_DRONE_M = 0.45


class Drone(NamedTuple):
    edges: Floats  # left, top, right and bottom, in cells
    score: float
    position_m: Floats  # forward, right and down from the sensor
    width_m: float


class Found(NamedTuple):
    drones: list[Drone]  # best first
    unverified: int
    seeds_skipped: int
    complete: bool  # none of those two kinds lies within the image's `useful_m`


def edge_units(table: Floats32) -> Floats32:
    """The cells that an output of 1 moves each edge by."""
    width, height = table[:, 2] - table[:, 0], table[:, 3] - table[:, 1]
    return np.tile(np.column_stack([width, height + 0.25 * width]), 2)


def find_drones(image: RangeImage, model: Model, min_score: float, method: Locate = "island") -> Found:
    islands = _near_and_clear_first(find_islands(image), image.useful_m)
    table = islands.table[:MAX_VERIFIED]
    batch, output = np.zeros((BATCH, INPUT_SIZE), np.float32), np.zeros((MAX_VERIFIED, OUTPUTS))
    for start in range(0, len(table), BATCH):
        describe(image, islands, slice(start, start + BATCH), batch)
        output[start : start + BATCH] = model.run(batch)[0]
    odds = output[: len(table), 0] - doubts(image, table)
    height, width = image.metres.shape
    edges = table[:, :4] + output[: len(table), 1:] * edge_units(table)
    edges[:, :2] = np.clip(edges[:, :2], 0, (width - 1, height - 1))
    edges[:, 2:] = np.clip(edges[:, 2:], edges[:, :2] + 1, (width, height))
    drones: list[Drone] = []
    for row in np.argsort(-odds, kind="stable")[: np.count_nonzero(_chance(odds) >= min_score)]:
        members = islands.members(row)
        score = float(_chance(odds[row] - edge_doubt(image, members, table[row, RANGE])))
        if score < min_score or not score:
            continue
        left, top, right, bottom = edges[row]
        width_m = float((right - left) * image.across_rad[int(top + bottom) // 2] * table[row, RANGE])
        position_m = locate(image, edges[row], members, method)
        drone = Drone(edges[row], score, position_m, width_m)
        if not any(_is_same_drone(image, drone, other) for other in drones):
            drones.append(drone)
    drones.sort(key=lambda drone: -drone.score)
    rest = islands.table[MAX_VERIFIED:]
    unverified_m, skipped_m = rest[rest[:, CROWDING] < _CLEAR, RANGE], islands.skipped_m
    complete = bool((unverified_m > image.useful_m).all() and (skipped_m > image.useful_m).all())
    return Found(drones, len(unverified_m), len(skipped_m), complete)


def _near_and_clear_first(islands: Islands, useful_m: float) -> Islands:
    """The last batch goes first to the islands that the claim of an empty volume rests on."""
    table = islands.table
    first = (table[:, CROWDING] < _CLEAR) & (table[:, RANGE] <= useful_m)
    first[: MAX_VERIFIED - BATCH] = True
    order = np.argsort(~first, kind="stable")
    return islands._replace(table=table[order], seeds=islands.seeds[order])


def _chance(log_odds: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(log_odds / 2)


def _is_same_drone(image: RangeImage, drone: Drone, better: Drone) -> bool:
    """Two parts of one drone, or its two copies at the seam of a scan."""
    range_m = np.linalg.norm(better.position_m)
    apart_m = drone.position_m - better.position_m
    along_m = apart_m @ better.position_m / range_m
    near_m = max(_SAME_DRONE_M, 0.6 * better.width_m)
    beside = apart_m @ apart_m - along_m**2 < near_m**2
    return bool(beside and abs(along_m) < 1.5 * near_m + 6 * image.sigma_m(better.position_m))
