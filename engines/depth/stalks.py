"""A lamp or a sign whose pole leaves the picture is an island too. Its stalk gives it away."""

import numpy as np

from airwatch.core.arrays import Array
from airwatch.engines.depth.image import OUT_OF_VIEW, RangeImage

_THIN = 0.4  # of the island's greatest thickness
_SHORTEST_M = 0.22  # a drone's legs and blades are shorter than this, or than half its width
_SCAN_EDGE_ROWS = 4  # a scan's image has this many spare rows


def has_stalk(image: RangeImage, members: tuple[Array, Array], metres: float) -> bool:
    """Whether something long and thin joins these cells to the edge of what the sensor sees."""
    y, x = members
    cell_m = metres * image.down_rad, metres * float(image.across_rad[y[0]])
    for axis, along in enumerate(members):
        thickness = np.bincount(along - along.min())
        for end, step in ((int(along.argmin()), -1), (int(along.argmax()), 1)):
            if not _at_edge(image, [int(y[end]), int(x[end])], axis, step):
                continue
            length = int(np.argmax(thickness[::-step] > _THIN * thickness.max()))
            head_m = (np.ptp(x[abs(along - along[end]) >= length]) + 1) * cell_m[1]
            if length * cell_m[axis] > max(_SHORTEST_M, head_m / 2):
                return True
    return False


def _at_edge(image: RangeImage, cell: list[int], axis: int, step: int) -> bool:
    cell[axis] += step * (1 + _SCAN_EDGE_ROWS if image.period else 1)
    if not 0 <= cell[axis] < image.metres.shape[axis]:
        return not (image.period and axis)  # a scan has no sides
    return bool(image.metres[cell[0], cell[1]] == OUT_OF_VIEW)
