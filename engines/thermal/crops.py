"""What the verifier sees of a hot point. Training and flight share this code.

Three views are measured from the point's own background in units of its own contrast. That is a gain
and an offset for each point, so raw counts and 8-bit video look alike, and hot ground elsewhere in
the picture costs the sky nothing. The first is linear, which shows whether the object ends at once or thins
out; the others are compressed, to show faint surroundings beside hot ones. The last view is on the scale of
the whole picture, and its top row holds the measures that no view shows.
"""

import numpy as np

from airwatch.core.arrays import Floats32, kernel
from airwatch.engines.imaging.hotspots import Hotspots, Pyramid

CROP_PX = 32
CROP_SHAPE = (4, CROP_PX, CROP_PX)
NEAR_VIEWS = 2
MEASURES = 6

_VIEW_STEPS = (0, 0, 2, 1)  # the object itself twice, then views four times and twice as wide
_LINEAR_VIEW, _SCENE_VIEW = 0, 3
_PAIRS = ((4, 0), (4, 2), (3, 3), (2, 4), (0, 4), (-2, 4), (-3, 3), (-4, 2))
_FINER_STEPS = 2  # an object's outline shows two levels below the one where it is a point


def crop_scale(spots: Hotspots) -> Floats32:
    """Image pixels in one pixel of each point's first view."""
    return np.exp2(np.maximum(spots.level - _FINER_STEPS, 0), dtype=np.float32)


def cut_crops(pyramid: Pyramid, spots: Hotspots, raw: bool, out: Floats32) -> None:
    """Fill the first rows of `out` with values between -1 and 1. `raw` counts have met no gain control."""
    levels = np.sort(pyramid[4], axis=None)
    coldest, warmest = levels[len(levels) // 50], levels[-1 - len(levels) // 50]
    _cut(pyramid, spots.x, spots.y, spots.level, spots.contrast, coldest, warmest - coldest, out)
    height, width = pyramid[0].shape
    rim_px = np.minimum(np.minimum(spots.x, width - 1 - spots.x), np.minimum(spots.y, height - 1 - spots.y))
    measures = out[: len(spots.x), _SCENE_VIEW, 0, :MEASURES]
    measures[:, 0] = 0.5 if raw else -0.5
    measures[:, 1] = 0.4 * spots.level - 0.8
    measures[:, 2] = 0.5 * np.log(spots.salience / 8)
    measures[:, 3] = 0.3 * np.log(spots.contrast / (warmest - coldest + spots.contrast)) + 1
    measures[:, 4] = (
        0 if raw else 0.4 * np.log(spots.contrast / 10)
    )  # compression leaves grains of a few greys
    measures[:, 5] = np.maximum(1 - rim_px / (10 * crop_scale(spots)), 0)
    np.clip(measures, -1, 1, out=measures)


@kernel
def _cut(
    pyramid: Pyramid,
    x: Floats32,
    y: Floats32,
    level: Floats32,
    contrast: Floats32,
    coldest: np.float32,
    span: np.float32,
    out: Floats32,
) -> None:
    for n in range(len(x)):
        own = int(level[n])
        image = pyramid[own]
        row, column = int(y[n] / (1 << own) + 0.5), int(x[n] / (1 << own) + 0.5)
        last_row, last_column = image.shape[0] - 1, image.shape[1] - 1
        unit, zero = contrast[n], np.float32(np.inf)
        # Opposite points cancel a slope of the sky, and the coldest pair lies along any warm edge.
        for dx, dy in _PAIRS:
            first = image[min(row + dy, last_row), min(max(column + dx, 0), last_column)]
            second = image[min(max(row - dy, 0), last_row), min(max(column - dx, 0), last_column)]
            zero = min(zero, np.float32(0.5) * (first + second))
        for view in range(len(_VIEW_STEPS)):
            if view == _SCENE_VIEW:
                unit, zero = np.float32(0.4) * (span + contrast[n]), coldest + np.float32(0.25) * span
            depth = max(own - _FINER_STEPS, 0) + _VIEW_STEPS[view]
            image, cut = pyramid[depth], out[n, view]
            left = int(x[n] / (1 << depth) + 0.5) - CROP_PX // 2
            top = int(y[n] / (1 << depth) + 0.5) - CROP_PX // 2
            for row in range(CROP_PX):
                line = image[min(max(top + row, 0), image.shape[0] - 1)]
                for column in range(CROP_PX):
                    cut[row, column] = line[min(max(left + column, 0), len(line) - 1)] - zero
            if view == _LINEAR_VIEW:
                peak, reach = unit, 1 + min(own, _FINER_STEPS)
                for row in range(CROP_PX // 2 - reach, CROP_PX // 2 + reach + 1):
                    for column in range(CROP_PX // 2 - reach, CROP_PX // 2 + reach + 1):
                        peak = max(peak, cut[row, column])
                for row in range(CROP_PX):
                    for column in range(CROP_PX):
                        cut[row, column] /= max(peak, abs(cut[row, column]))
            else:
                for row in range(CROP_PX):
                    for column in range(CROP_PX):
                        cut[row, column] /= unit + abs(cut[row, column])
