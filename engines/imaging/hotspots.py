"""Hot points: places warmer than everything around them, at every scale.

This is the contrast test of Carrio's thesis, run on an image pyramid so that a two-pixel
speck and a helicopter filling the frame both become one point. It only proposes.
"""

from typing import NamedTuple

import cv2
import numpy as np

from airwatch.core.arrays import Array, Floats32, kernel
from airwatch.engines.imaging.edges import CELL_LEVELS, MARGIN_PX, without_edges

SEARCHED_LEVELS = 6
PYRAMID_LEVELS = 7

_RING_PX = 3
_CLUTTER_PX = 7
_MIN_PEAK_SIGMA = 2.8
_MIN_CONTRAST_SIGMA = 1.0
_QUANTISATION_COUNTS = 0.15  # compressed video can be perfectly smooth, yet it is not noiseless
_FAVOUR = 2.0
_BONUS_LEVELS = 3
_RESERVED = 8
_EDGE_LEVELS = 2  # anything coarser is large enough to stand out beside an edge

Pyramid = tuple[Floats32, ...]

EVERYWHERE = np.ones((1, 1), np.float32)
NOWHERE = np.empty((0, 3), np.float32)


class Hotspots(NamedTuple):
    """Parallel arrays, best first. Positions are pixel indices of the full image."""

    x: Floats32
    y: Floats32
    level: Floats32
    contrast: Floats32
    salience: Floats32  # contrast over the noise and clutter around it


def build_pyramid(image: Array) -> Pyramid:
    levels: list[Array] = [np.ascontiguousarray(image, np.float32)]
    for _ in range(PYRAMID_LEVELS - 1):
        levels.append(cv2.pyrDown(levels[-1], borderType=cv2.BORDER_REPLICATE))
    return tuple(levels)


def find_hotspots(
    pyramid: Pyramid,
    limit: int,
    priority: Floats32 = EVERYWHERE,
    favoured: Floats32 = NOWHERE,
    size_bonus: float = 1.0,
    past_edges: bool = False,
    open_sky: Floats32 | None = None,
) -> Hotspots:
    """The `limit` points that most deserve a closer look.

    `priority` is a grid over the image that scales their claim, and bars them where it is 0.
    Points inside a `favoured` circle (rows of x, y and radius) claim more, and each of the first coarser
    levels `size_bonus` times more. With `past_edges`, a straight edge beside a small point does not hide it.
    The best few small ones in the cells of `open_sky` go first, however much clutter there is elsewhere.
    """
    peaks = np.concatenate([_level_peaks(pyramid, level, past_edges) for level in range(SEARCHED_LEVELS)])
    claims, kept = np.empty(len(peaks), np.float32), np.empty(limit, np.int64)
    _claim(peaks, priority, pyramid[0].shape, favoured, claims)
    claims *= size_bonus ** np.minimum(peaks[:, 2], _BONUS_LEVELS)
    if open_sky is not None:
        inside = np.empty_like(claims)
        _claim(peaks, open_sky, pyramid[0].shape, NOWHERE, inside)
        rows = np.flatnonzero(inside * (peaks[:, 2] < _EDGE_LEVELS))
        claims[rows[np.argsort(-claims[rows])[:_RESERVED]]] *= 1e3
    order = np.argsort(-claims)[: np.count_nonzero(claims)]
    return Hotspots(*peaks[kept[: _distinct(peaks, order, kept)]].T.copy())


def _level_peaks(pyramid: Pyramid, level: int, past_edges: bool) -> Floats32:
    image = pyramid[level]
    pad, (height, width) = MARGIN_PX, image.shape
    padded = np.zeros((height + 2 * pad, width + 2 * pad), np.float32)
    detail = padded[pad:-pad, pad:-pad]
    _band_pass(image, np.empty(width + 8, np.float32), np.empty(width + 8, np.float32), padded)
    step = max(1, min(height, width) // 32)
    magnitudes = np.abs(detail[::step, ::step]).ravel()
    # The lower quartile, so that ground filling half the frame does not count as noise.
    quartile = len(magnitudes) // 4
    noise = max(float(np.partition(magnitudes, quartile)[quartile]) / 0.32, _QUANTISATION_COUNTS)
    if past_edges and level < _EDGE_LEVELS:
        padded = without_edges(padded, pyramid[level + CELL_LEVELS], noise)
    found = np.empty(((height + 1) // 2 * ((width + 1) // 2), 5), np.float32)  # no two peaks touch
    return found[: _peaks(padded, np.float32(noise), level, np.empty(width, np.float32), found)]


@kernel
def _band_pass(image: Floats32, near: Floats32, far: Floats32, padded: Floats32) -> None:
    """A 1-4-1 mean, between the best filters for one pixel and for a blur, less the mean of 9 by 9 pixels."""
    (height, width), four = image.shape, np.float32(4)
    for y in range(height):
        a, b = image[_mirrored(y - 4, height)], image[_mirrored(y + 4, height)]
        c, d = image[_mirrored(y - 3, height)], image[_mirrored(y + 3, height)]
        e, f = image[_mirrored(y - 2, height)], image[_mirrored(y + 2, height)]
        over, line, under = image[_mirrored(y - 1, height)], image[y], image[_mirrored(y + 1, height)]
        for x in range(width):
            near[x + 4] = over[x] + four * line[x] + under[x]
        for x in range(width):
            far[x + 4] = a[x] + b[x] + c[x] + d[x] + e[x] + f[x] + over[x] + line[x] + under[x]
        for k in range(8):
            x = k - 4 if k < 4 else width + k - 4
            near[x + 4], far[x + 4] = near[_mirrored(x, width) + 4], far[_mirrored(x, width) + 4]
        out = padded[y + MARGIN_PX]
        for x in range(width):
            wide = far[x] + far[x + 1] + far[x + 2] + far[x + 3] + far[x + 4]
            wide += far[x + 5] + far[x + 6] + far[x + 7] + far[x + 8]
            narrow = near[x + 3] + four * near[x + 4] + near[x + 5]
            out[x + MARGIN_PX] = narrow / np.float32(36) - wide / np.float32(81)


@kernel
def _mirrored(index: int, size: int) -> int:
    index %= 2 * size
    return min(index, 2 * size - 1 - index)


@kernel
def _peaks(detail: Floats32, noise: np.float32, level: int, margin: Floats32, found: Floats32) -> int:
    """Fill rows of x, y, level, contrast and salience for the isolated maxima of a padded detail image."""
    pad, far, r, count = MARGIN_PX, _CLUTTER_PX, _RING_PX, 0
    least_peak, least = np.float32(_MIN_PEAK_SIGMA) * noise, np.float32(_MIN_CONTRAST_SIGMA) * noise
    for y in range(pad, detail.shape[0] - pad):
        line, above, below, over, under = (
            detail[y],
            detail[y - r],
            detail[y + r],
            detail[y - 1],
            detail[y + 1],
        )
        for i in range(len(margin)):  # branch-free, so that it vectorises
            x = i + pad
            peak = line[x]
            ring = max(max(line[x - r], line[x + r]), max(max(above[x], below[x]), np.float32(0)))
            highest = (peak > max(line[x - 1], over[x])) & (peak >= max(line[x + 1], under[x]))
            margin[i] = peak - ring if highest & (peak >= least_peak) else np.float32(0)
        for i in range(len(margin)):
            if margin[i] < least:
                continue
            x = i + pad
            peak = line[x]
            if peak <= max(over[x - 1], over[x + 1]) or peak < max(under[x - 1], under[x + 1]):
                continue
            upper = max(detail[y - 2, x - 2], detail[y - 2, x + 2])
            contrast = min(margin[i], peak - max(upper, max(detail[y + 2, x - 2], detail[y + 2, x + 2])))
            if contrast < least:
                continue
            clutter = np.float32(0)
            for k in range(-far, far, 2):
                clutter += abs(detail[y - far, x + k]) + abs(detail[y + far, x - k])
                clutter += abs(detail[y + k, x + far]) + abs(detail[y - k, x - far])
            # The top of a parabola through three samples on each axis.
            dx = 0.5 * (line[x + 1] - line[x - 1]) / (2 * peak - line[x - 1] - line[x + 1])
            dy = 0.5 * (under[x] - over[x]) / (2 * peak - over[x] - under[x])
            found[count, 0] = (i + dx) * (1 << level)
            found[count, 1] = (y - pad + dy) * (1 << level)
            found[count, 2] = level
            found[count, 3] = peak
            found[count, 4] = 0.5 * (contrast + margin[i]) / (0.5 * noise + clutter / (4 * far))
            count += 1
    return count


@kernel
def _claim(
    peaks: Floats32, priority: Floats32, shape: tuple[int, ...], favoured: Floats32, claims: Floats32
) -> None:
    rows, columns = priority.shape
    for n in range(len(peaks)):
        x, y = peaks[n, 0], peaks[n, 1]
        row = max(min(int(y * rows / shape[0]), rows - 1), 0)
        column = max(min(int(x * columns / shape[1]), columns - 1), 0)
        claims[n] = peaks[n, 4] * priority[row, column]
        for k in range(len(favoured)):
            if max(abs(x - favoured[k, 0]), abs(y - favoured[k, 1])) <= favoured[k, 2]:
                claims[n] *= _FAVOUR
                break


@kernel
def _distinct(peaks: Floats32, order: Array, kept: Array) -> int:
    """Fill `kept` with the first rows that are not the same spot seen again at a neighbouring level."""
    count = 0
    for n in range(len(order)):
        peak, fresh = peaks[order[n]], True
        for k in range(count):
            other = peaks[kept[k]]
            reach = 1.5 * (1 << int(max(peak[2], other[2])))
            if (
                abs(peak[2] - other[2]) <= 2
                and max(abs(peak[0] - other[0]), abs(peak[1] - other[1])) <= reach
            ):
                fresh = False
        if fresh:
            kept[count] = order[n]
            count += 1
            if count == len(kept):
                break
    return count
