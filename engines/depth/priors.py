"""What geometry says against an island, in log odds, beside the network's opinion.

The network learns from scenes that are full of drones, and knows real clutter only from a few recordings.
"""

import math

import numpy as np

from airwatch.core.arrays import Array, Floats32
from airwatch.engines.depth.image import NO_MEASUREMENT, OUT_OF_VIEW, RangeImage
from airwatch.engines.depth.islands import CELLS, CLUTTER, RANGE, sizes_m

_RARITY = 2.5  # a third of the islands in training are drones
_ON_LOWEST_BEAM = 1.0  # it may be the top of something on the ground
_FEW_MEASUREMENTS = 6
_SMALLEST_M = 0.2
_NEAR_M = 3.5
_THIN = 0.4  # of the island's greatest thickness
_SHORTEST_STALK_M = 0.22  # a drone's legs and blades are shorter than this, or than half its width
_SCAN_EDGE_ROWS = 4  # a scan's image has this many spare rows
_SCAN_FOOT_ROWS = 20


def doubts(image: RangeImage, table: Floats32) -> Array:
    """For every island: drones are rare, of some size, and seldom close to things that are far away."""
    (spacing_x, spacing_y), range_m = image.spacing, table[:, RANGE]
    width_m, height_m = sizes_m(image, table)
    gap_m = 2 * image.down_rad * range_m  # it may reach almost to the next measurement on each side
    tiny = np.maximum(width_m + spacing_x * gap_m, height_m + spacing_y * gap_m) < _SMALLEST_M
    sparse = np.maximum(np.log(_FEW_MEASUREMENTS * spacing_x * spacing_y / table[:, CELLS]), 0)
    # A mismatch of a pixel or two lifts a patch far off its wall only when the wall is far away.
    lifted = table[:, CLUTTER] * np.clip(2 * (range_m - _NEAR_M), 0, range_m)
    return np.where(tiny, np.inf, _RARITY + sparse + lifted)


def edge_doubt(image: RangeImage, members: tuple[Array, Array], metres: float) -> float:
    """Infinite if something long and thin, like a lamp's pole, joins these cells to the edge of the view."""
    y, x = members
    cell_m = metres * image.down_rad, metres * float(image.across_rad[y[0]])
    for axis, along in enumerate(members):
        thickness = np.bincount(along - along.min())
        for end, step in ((int(along.argmin()), -1), (int(along.argmax()), 1)):
            if not _at_edge(image, [int(y[end]), int(x[end])], axis, step):
                continue
            length = int(np.argmax(thickness[::-step] > _THIN * thickness.max()))
            head_m = (np.ptp(x[abs(along - along[end]) >= length]) + 1) * cell_m[1]
            if (length - image.spacing[1 - axis]) * cell_m[axis] > max(_SHORTEST_STALK_M, head_m / 2):
                return math.inf
    below = image.metres[y.max() + 1 + image.spacing[1] :, x.min() : x.max() + 1]
    on_lowest_beam = y.max() > len(image.metres) - _SCAN_FOOT_ROWS and (below == NO_MEASUREMENT).all()
    return _ON_LOWEST_BEAM if image.period and on_lowest_beam else 0.0


def _at_edge(image: RangeImage, cell: list[int], axis: int, step: int) -> bool:
    cell[axis] += step * (1 + _SCAN_EDGE_ROWS if image.period else 1)
    if not 0 <= cell[axis] < image.metres.shape[axis]:
        return not (image.period and axis)  # a scan has no sides
    return bool(image.metres[cell[0], cell[1]] == OUT_OF_VIEW)
