"""What the network sees of a place. Training and flight share this code.

A probe is a row of x, y (in pixel indices) and scale (image pixels in one of the crop's). It gives a near
view and one four times as wide, both measured from the near view's mean colour in units of its contrast.
"""

import numpy as np

from airwatch.core.arrays import Array, Floats, Floats32, kernel
from airwatch.engines.imaging.hotspots import Hotspots
from airwatch.engines.visible.contrast import ColourPyramid

CROP_PX = 32
CROP_SHAPE = (6, CROP_PX, CROP_PX)
FITTED_PX = 21.0  # how wide an object is in a crop that was cut to fit it
MIN_SCALE = 0.5
REACH_PX = 10.0  # of a crop: the network finds what lies this near its centre

_WIDE = 4.0
_FLAT_GREYS = 4.0  # keeps noise and compression from being stretched into contrast


def probes_at(spots: Hotspots) -> Floats:
    scales = np.maximum(np.exp2(spots.level - 1.5), MIN_SCALE)
    inset_px = (np.exp2(spots.level) - 1) / 2  # from a coarse pixel's first fine one to its centre
    return np.column_stack([spots.x + inset_px, spots.y + inset_px, scales]).astype(np.float64)


def fitting_scale(width_px: float) -> float:
    return max(width_px / FITTED_PX, MIN_SCALE)


def cut_crops(pyramid: ColourPyramid, probes: Floats, out: Floats32) -> None:
    """Fill the first rows of `out` with values between -1 and 1."""
    room = np.empty((2, CROP_PX), np.uint32), np.empty(CROP_PX, np.float32)
    _cut(pyramid, np.ascontiguousarray(probes), *room, out.reshape(len(out), CROP_SHAPE[0], CROP_PX**2))


@kernel
def _cut(pyramid: ColourPyramid, probes: Floats, columns: Array, shares: Floats32, out: Floats32) -> None:
    middle, area = (CROP_PX - 1) / 2, CROP_PX**2
    for n in range(len(probes)):
        for view in range(2):
            scale, level = probes[n, 2] * (_WIDE if view else 1.0), 0
            while scale > 1.45 * (1 << level) and level < len(pyramid) - 1:
                level += 1
            image, shrink = pyramid[level], 1 / (1 << level)
            last_row, last_column = image.shape[0] - 1, image.shape[1] - 1
            for column in range(CROP_PX):
                x = min(
                    max((probes[n, 0] + 0.5 + (column - middle) * scale) * shrink - 0.5, 0.0), last_column
                )
                columns[0, column], columns[1, column] = int(x), min(int(x) + 1, last_column)
                shares[column] = x - int(x)
            for row in range(CROP_PX):
                y = min(max((probes[n, 1] + 0.5 + (row - middle) * scale) * shrink - 0.5, 0.0), last_row)
                upper, lower, down = (
                    np.uint32(y),
                    np.uint32(min(int(y) + 1, last_row)),
                    np.float32(y - int(y)),
                )
                for column in range(CROP_PX):
                    left, right, across = columns[0, column], columns[1, column], shares[column]
                    for k in range(3):
                        a, b = np.float32(image[upper, left, k]), np.float32(image[lower, left, k])
                        a += across * (np.float32(image[upper, right, k]) - a)
                        b += across * (np.float32(image[lower, right, k]) - b)
                        out[n, 3 * view + k, row * CROP_PX + column] = a + down * (b - a)
        spread = np.float32(0)
        for k in range(3):
            near, wide, mean = out[n, k], out[n, k + 3], np.float32(0)
            for i in range(len(near)):
                mean += near[i]
            mean /= np.float32(area)
            for i in range(len(near)):
                near[i] -= mean
                spread += abs(near[i])
            for i in range(len(wide)):
                wide[i] -= mean
        unit = np.float32(_FLAT_GREYS + spread / area)
        for k in range(6):
            plane = out[n, k]
            for i in range(len(plane)):
                plane[i] /= unit + abs(plane[i])
