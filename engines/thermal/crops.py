"""What the verifier sees of a hot point. Training and flight share this code.

A crop is measured from the point's own background in units of its own contrast. That makes it
independent of the camera's gain and offset, so raw counts and 8-bit video look alike.
"""

import numpy as np

from airwatch.core.arrays import Array, Floats32, kernel
from airwatch.engines.thermal.hotspots import CONTEXT_STEP, Hotspots

CROP_PX = 32
CROP_SHAPE = (2, CROP_PX, CROP_PX)  # the point's own level, and its context


def cut_crops(pyramid: tuple[Floats32, ...], spots: Hotspots, out: Floats32) -> None:
    """Fill the first rows of `out` with values between -1 and 1."""
    _cut(pyramid, spots.x, spots.y, spots.level, spots.contrast, out)


@kernel
def _cut(
    pyramid: tuple[Floats32, ...], x: Floats32, y: Floats32, level: Array, contrast: Floats32, out: Floats32
) -> None:
    half = CROP_PX // 2
    for n in range(len(x)):
        for channel in range(2):
            depth = level[n] + channel * CONTEXT_STEP
            image = pyramid[depth]
            left, top = round(x[n] / 2**depth) - half, round(y[n] / 2**depth) - half
            for row in range(CROP_PX):
                line = image[min(max(top + row, 0), image.shape[0] - 1)]
                for column in range(CROP_PX):
                    out[n, channel, row, column] = line[min(max(left + column, 0), len(line) - 1)]
        background = np.float32(np.median(out[n, 0, half - 6 : half + 7 : 3, half - 6 : half + 7 : 3]))
        values = out[n].reshape(-1)
        for i in range(len(values)):
            above = values[i] - background
            values[i] = above / (contrast[n] + abs(above))
