"""What the verifier sees of a hot point. Training and flight share this code.

A crop is measured from the point's own background in units of its own contrast. That is a gain
and an offset for each point, so raw counts and 8-bit video look alike, and hot ground elsewhere
in the picture costs the sky nothing.
"""

import numpy as np

from airwatch.core.arrays import Floats32, kernel
from airwatch.engines.thermal.hotspots import Hotspots, Pyramid

CROP_PX = 32
CROP_SHAPE = (3, CROP_PX, CROP_PX)  # the object itself, and views two and eight times as wide

_VIEW_STEPS = (0, 1, 3)
_FINER_STEPS = 2  # an object's outline shows two levels below the one where it is a point


def crop_scale(spots: Hotspots) -> Floats32:
    """Image pixels in one pixel of each point's first view."""
    return np.exp2(np.maximum(spots.level - _FINER_STEPS, 0), dtype=np.float32)


def cut_crops(pyramid: Pyramid, spots: Hotspots, out: Floats32) -> None:
    """Fill the first rows of `out` with values between -1 and 1."""
    _cut(pyramid, spots.x, spots.y, spots.level, spots.contrast, out)


@kernel
def _cut(
    pyramid: Pyramid, x: Floats32, y: Floats32, level: Floats32, contrast: Floats32, out: Floats32
) -> None:
    for n in range(len(x)):
        own = int(level[n])
        image = pyramid[own]
        row, column = int(y[n] / (1 << own) + 0.5), int(x[n] / (1 << own) + 0.5)
        unit, low, background = contrast[n], np.float32(np.inf), np.float32(np.inf)
        for k in range(4):  # the second coldest of four corners, which a warm edge beside it does not move
            corner_row = min(max(row + (k & 1) * 6 - 3, 0), image.shape[0] - 1)
            value = image[corner_row, min(max(column + (k >> 1) * 6 - 3, 0), image.shape[1] - 1)]
            low, background = min(low, value), min(background, max(low, value))
        for view in range(len(_VIEW_STEPS)):
            depth = max(own - _FINER_STEPS, 0) + _VIEW_STEPS[view]
            image = pyramid[depth]
            left = int(x[n] / (1 << depth) + 0.5) - CROP_PX // 2
            top = int(y[n] / (1 << depth) + 0.5) - CROP_PX // 2
            for row in range(CROP_PX):
                line, cut = image[min(max(top + row, 0), image.shape[0] - 1)], out[n, view, row]
                for column in range(CROP_PX):
                    cut[column] = line[min(max(left + column, 0), len(line) - 1)] - background
                for column in range(CROP_PX):
                    cut[column] /= unit + abs(cut[column])
