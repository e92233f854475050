"""Hot points: places warmer than everything around them, at every scale.

This is the contrast test of Carrio's thesis, run on an image pyramid so that a two-pixel
speck and a helicopter filling the frame both become one point. It only proposes.
"""

from typing import NamedTuple

import cv2
import numpy as np

from airwatch.core.arrays import Array, Floats32, kernel

SEARCHED_LEVELS = 5
CONTEXT_STEP = 2  # the verifier also sees the level this much coarser
_RING_PX = 3
_CLUTTER_PX = 7
_MIN_CONTRAST_SIGMA = 1.0
_QUANTISATION_COUNTS = 0.15  # compressed video can be perfectly smooth, yet it is not noiseless
_MAX_PEAKS_PER_LEVEL = 8192


class Hotspots(NamedTuple):
    """Parallel arrays, most salient first. Positions are pixel indices of the full image."""

    x: Floats32
    y: Floats32
    level: Array
    contrast: Floats32
    salience: Floats32


def build_pyramid(image: Array) -> tuple[Floats32, ...]:
    levels: list[Array] = [image.astype(np.float32)]
    for _ in range(SEARCHED_LEVELS + CONTEXT_STEP - 1):
        levels.append(cv2.pyrDown(levels[-1], borderType=cv2.BORDER_REPLICATE))
    return tuple(levels)


def find_hotspots(pyramid: tuple[Floats32, ...], limit: int) -> Hotspots:
    peaks = np.concatenate([_level_peaks(pyramid[level], level) for level in range(SEARCHED_LEVELS)])
    x, y, level, contrast, salience = _distinct(
        peaks[np.argsort(-peaks[:, 4], kind="stable")], limit
    ).T.copy()
    return Hotspots(x, y, level.astype(np.int64), contrast, salience)


def _level_peaks(image: Floats32, level: int) -> Floats32:
    smooth = cv2.GaussianBlur(image, (3, 3), 0, borderType=cv2.BORDER_REPLICATE)
    detail = cv2.subtract(smooth, cv2.blur(image, (9, 9), borderType=cv2.BORDER_REPLICATE))
    step = max(1, min(detail.shape) // 32)
    magnitudes = np.abs(detail[::step, ::step]).ravel()
    # The lower quartile, so that ground filling half the frame does not count as noise.
    quartile = len(magnitudes) // 4
    noise = max(float(np.partition(magnitudes, quartile)[quartile]) / 0.32, _QUANTISATION_COUNTS)
    return _peaks(np.pad(detail, _CLUTTER_PX), np.float32(noise), level)


@kernel
def _peaks(detail: Array, noise: np.float32, level: int) -> Floats32:
    """Rows of x, y, level, contrast and salience for the isolated maxima of a padded detail image."""
    pad, r = _CLUTTER_PX, _RING_PX
    width = detail.shape[1] - 2 * pad
    found = np.empty((_MAX_PEAKS_PER_LEVEL, 5), np.float32)
    margin = np.empty(width, np.float32)
    count = 0
    for y in range(pad, detail.shape[0] - pad):
        here, left, right = detail[y, pad:], detail[y, pad - r :], detail[y, pad + r :]
        above, below = detail[y - r, pad:], detail[y + r, pad:]
        for i in range(width):  # branch-free, so that it vectorises
            margin[i] = here[i] - max(left[i], right[i], above[i], below[i], np.float32(0))
        for i in range(width):
            if margin[i] < _MIN_CONTRAST_SIGMA * noise or here[i] < 2.5 * noise:
                continue
            x, peak = i + pad, here[i]
            if detail[y - 1 : y + 2, x - 1 : x + 2].max() > peak or count == len(found):
                continue
            diagonal = max(
                detail[y - 2, x - 2], detail[y - 2, x + 2], detail[y + 2, x - 2], detail[y + 2, x + 2]
            )
            contrast = min(margin[i], peak - diagonal)
            if contrast < _MIN_CONTRAST_SIGMA * noise:
                continue
            clutter = 0.0
            for k in range(-pad, pad, 2):
                clutter += abs(detail[y - pad, x + k]) + abs(detail[y + pad, x - k])
                clutter += abs(detail[y + k, x + pad]) + abs(detail[y - k, x - pad])
            found[count, 0] = (i + _vertex(detail[y, x - 1], peak, detail[y, x + 1])) * 2**level
            found[count, 1] = (y - pad + _vertex(detail[y - 1, x], peak, detail[y + 1, x])) * 2**level
            found[count, 2] = level
            found[count, 3] = peak
            found[count, 4] = contrast / (0.5 * noise + clutter / (4 * pad))
            count += 1
    return found[:count]


@kernel
def _vertex(before: float, peak: float, after: float) -> float:
    """Sub-pixel offset of the parabola through three samples."""
    return 0.5 * (after - before) / max(2 * peak - before - after, 1e-6)


@kernel
def _distinct(ranked: Floats32, limit: int) -> Floats32:
    """The first rows that are not the same spot seen again at a neighbouring level."""
    kept = np.empty((limit, 5), np.float32)
    count = 0
    for peak in ranked:
        for other in kept[:count]:
            reach = 1.5 * 2 ** max(peak[2], other[2])
            if (
                abs(peak[2] - other[2]) <= 2
                and max(abs(peak[0] - other[0]), abs(peak[1] - other[1])) <= reach
            ):
                break
        else:
            kept[count] = peak
            count += 1
            if count == limit:
                break
    return kept[:count]
