"""The infinite-horizon method: sample columns for the place where the sky ends.

A rough line comes first. The columns stand across that line, so that a bank changes nothing, and
they choose their edges together, as one path, so that a cloud or an aircraft captures none of them.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from airwatch.core.arrays import Array, Floats, Floats32, kernel
from airwatch.engines.horizon.sky import Skyline, ramp, shrink, uniform_sky

_SIDE_PX = 160  # the longer side of the picture that is worked on; lengths below are in its pixels
_ROUGH = 3  # pixels to a cell of the rough search
_BANKS_RAD = np.radians(np.arange(-72.0, 73.0, 3.0))
_COLUMN_PX = 2
P = np.array([0.5, 0.03, 0.3, 0.97, 0.05, 0.5, 0.5, 0.3, 0.5, 0.1, 1.5, 0.0])
DEBUG = {}


class _Rough(NamedTuple):
    bank_rad: float  # of the line in the picture, clockwise
    offset_px: float  # below the centre
    sky: float  # the levels just above and just below it
    ground: float


def find_skyline(image: Array) -> Skyline:
    """In a grey or BGR picture whose sky is within 72 degrees of the top."""
    scale = _SIDE_PX / max(image.shape[:2])
    height, width = (max(round(side * scale), 8 * _ROUGH) for side in image.shape[:2])
    if image.ndim == 3:
        # Sky and cloud are alike in blue, and land is at its darkest.
        image = cv2.extractChannel(image, 0)
    small = shrink(image, width, height)
    small -= small[height // 2, width // 2]  # 16-bit counts would use up the precision of the sums
    cells = shrink(small, width // _ROUGH, height // _ROUGH)
    bank_rad, offset, sky, ground = _rough_line(cells, _BANKS_RAD, P)
    rough = _Rough(bank_rad, offset * _ROUGH, sky, ground)
    if sky == ground:
        return uniform_sky(True, (height // 2, width // 2))
    return _follow(small, rough)


def _follow(small: Floats32, rough: _Rough) -> Skyline:
    height, width = small.shape
    cos, sin = math.cos(rough.bank_rad), math.sin(rough.bank_rad)
    count = int((width * cos + height * abs(sin)) / _COLUMN_PX)
    depth = int(width * abs(sin) + height * cos) + 4
    # From (row, column) to the picture. Each column is stored as a row, to be read in order.
    axes = np.array([[-sin, _COLUMN_PX * cos], [cos, _COLUMN_PX * sin]])
    origin = np.array([width - 1, height - 1]) / 2 - axes @ ((depth - 1) / 2, (count - 1) / 2)
    to_picture = np.column_stack([axes, origin])
    levels = (small - np.float32(rough.sky)) * np.float32(1 / (rough.ground - rough.sky))
    smooth = cv2.GaussianBlur(levels, (3, 3), 0.7)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    columns = cv2.warpAffine(smooth, to_picture, (depth, count), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    edges = np.zeros((count, 4))
    _trace(
        columns,
        to_picture,
        width,
        height,
        (depth - 1) / 2 + rough.offset_px,
        np.zeros((count, depth), np.float32),
        edges,
        P,
    )
    rows, inside = edges[:, 0], edges[:, 1] > 0
    above = (np.arange(depth) < rows[:, None] - 0.5).view(np.uint8)
    to_mask = (to_picture - [[0, 0, 0.5]]) / 2
    mask = cv2.warpAffine(
        above, to_mask, (width // 2, height // 2), flags=cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE
    ).view(bool)
    points = (np.column_stack([rows, np.arange(count)])[inside] @ axes.T + origin + 0.5) / (width, height)
    DEBUG.update(edges=edges[inside], levels=levels, mask=mask, rough=rough, smooth=smooth)
    # Ground shows as a step that stands far above whatever varies within the sky.
    open_sky = cv2.erode(cv2.resize(mask.view(np.uint8), (width, height)), np.ones((7, 7)))[1:-1]
    unrest = cv2.mean(cv2.absdiff(smooth[2:], smooth[:-2]), open_sky)[0]
    clarity = float(edges[inside, 1].mean()) / (unrest + 1e-3) if inside.any() and open_sky.any() else 0.0
    return Skyline(mask, points, ramp(clarity, 3.5, 6.5))


@kernel
def _rough_line(cells: Floats32, banks_rad: Floats, P: Floats) -> tuple[float, float, float, float]:
    """The line with the best step across it, preferring one that splits the picture and has none above it."""
    height, width = cells.shape
    bins = int(math.hypot(height, width)) + 4
    total = squares = 0.0
    for y in range(height):
        for x in range(width):
            total += cells[y, x]
            squares += cells[y, x] * cells[y, x]
    size = height * width
    scatter = squares - total * total / size + 1e-9
    sums, counts, steps = np.zeros(bins), np.zeros(bins), np.zeros(bins)
    best, answer = 0.0, (0.0, 0.0, 0.0, 0.0)
    for bank_rad in banks_rad:
        cos, sin = math.cos(bank_rad), math.sin(bank_rad)
        for i in range(bins):
            sums[i] = counts[i] = steps[i] = 0.0
        for x in range(width):
            start = bins / 2 - (x - (width - 1) / 2) * sin - (height - 1) / 2 * cos + 0.01
            for y in range(height):
                i = np.uint32(start + y * cos)
                sums[i] += cells[y, x]
                counts[i] += 1.0
        sum_above, count_above, rival = sums[0], counts[0], 0.0
        for i in range(2, bins - 1):
            sum_above += sums[i - 1]
            count_above += counts[i - 1]
            upper, lower = counts[i - 2] + counts[i - 1], counts[i] + counts[i + 1]
            if i >= 6:
                rival = max(rival, steps[i - 4])
            if upper < 8 or lower < 8:
                continue
            sky, ground = (sums[i - 2] + sums[i - 1]) / upper, (sums[i] + sums[i + 1]) / lower
            steps[i] = abs(ground - sky) * math.sqrt(upper + lower)
            excess = sum_above - total * count_above / size
            explained = excess * excess * size / (count_above * (size - count_above) * scatter)
            score = (steps[i] - P[6] * rival) * (P[7] + explained)
            if score > best:
                best, answer = score, (bank_rad, i - bins / 2, sky, ground)
    return answer


@kernel
def _trace(
    columns: Floats32,
    to_picture: Floats,
    width: int,
    height: int,
    line: float,
    best: Floats32,
    edges: Floats,
    P: Floats,
) -> None:
    """Fill `edges` with each column's row, and the step there over 2 and over 8 pixels.

    Levels run from 0 for sky to 1 for ground. A path may leave the picture, and the steps are then 0.
    """
    count, depth = columns.shape
    spans = np.zeros(2 * count)
    for c in range(count):
        first, last = depth, -1
        region = shadow = 0.0
        x0 = to_picture[0, 1] * c + to_picture[0, 2]
        y0 = to_picture[1, 1] * c + to_picture[1, 2]
        for r in range(depth):
            x, y = x0 + to_picture[0, 0] * r, y0 + to_picture[1, 0] * r
            step = 0.0
            if 2 <= r < depth - 2 and 0 <= x <= width - 1 and 0 <= y <= height - 1:
                first, last = min(first, r), r
                upper, lower = max(columns[c, r - 1], -P[8]), min(columns[c, r + 1], P[10])
                step = min(max(lower - upper, 0.0), P[0] + 0.2 * (lower - upper)) - P[11]
                likeness = min(max(P[5] - columns[c, r - 1], -P[9]), 0.4)
                region += P[1] * (likeness if r < line else min(likeness, 0.0))
                shadow = max(shadow * P[3], min(columns[c, r - 2], 1.0) - P[2])
            best[c, r] = step + region - shadow
        spans[2 * c], spans[2 * c + 1] = first, last
    reach = np.zeros(depth)
    for c in range(count):
        carried = -1e9
        for r in range(depth):
            carried = max(carried - P[4], reach[r])
            reach[r] = carried
        for r in range(depth - 1, -1, -1):
            carried = max(carried - P[4], reach[r])
            reach[r] = carried + best[c, r]
            best[c, r] = reach[r]
    row = int(line)
    for c in range(count - 1, -1, -1):
        top, previous = -1e9, row
        for r in range(depth):
            score = best[c, r] - P[4] * abs(r - previous)
            if score > top:
                top, row = score, r
        edges[c, 0] = row
        if spans[2 * c] < row < spans[2 * c + 1]:
            weight = moment = 1e-9
            for r in range(row - 2, row + 2):
                rise = max(columns[c, r + 1] - columns[c, r], 0.0) ** 2
                weight += rise
                moment += rise * (r + 0.5 - row)
            edges[c, 0] = row + moment / weight
            edges[c, 1] = columns[c, row + 1] - columns[c, row - 1]
            edges[c, 2] = columns[c, min(row + 4, depth - 1)] - columns[c, max(row - 4, 0)]
