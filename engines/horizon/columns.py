"""The infinite-horizon method: sample columns for the place where the sky ends.

A rough line comes first. The columns stand across that line, so that a bank changes nothing, and
they choose their edges together, as one path, so that a cloud or an aircraft captures none of them.
A first path follows the plain edge of the land, and a second looks just above it for far land in haze.
Lengths are in pixels of the shrunken picture. Levels are 0 above the rough line and 1 below it.
"""

import math

import cv2
import numpy as np

from airwatch.core.arrays import Array, Floats, Floats32, kernel
from airwatch.engines.horizon.sky import Skyline, ramp, shrink, working_copy

_CELL_PX = 3  # of the rough search
_BANKS_RAD = np.radians(np.arange(-72.0, 73.0, 3.0))
_COLUMN_PX = 2
_BLUISH = np.array([[0.4, 0.4, 0.2]], np.float32)  # land is darkest in blue, and cloud most like sky

_PLAIN_CLIMB_COST = 0.04
_FULL_STEP = 0.32  # a larger one earns little more, so the first good edge beats a harder one below it
_UNSEEN_STEP = 0.2  # what a column earns outside the picture
_HAZE_PX = 16
_FAR_CLIMB_COST = 1.9
_FAINT_RISE = 0.03


def find_skyline(image: Array, sky_logits: Floats32 | None = None) -> Skyline:
    """In a grey or BGR picture whose sky is within 72 degrees of the top.

    Far land in haze and the warm glow of low sky are the same slope of grey. Only `sky_logits` can
    tell which it is, and without them the plain edge stands.
    """
    small = working_copy(image)
    if small.ndim == 3:
        small = np.asarray(cv2.transform(small, _BLUISH), np.float32)
    height, width = small.shape
    small = small - small[height // 2, width // 2]  # large counts would use up the precision of the sums
    cells = shrink(small, width // _CELL_PX, height // _CELL_PX)
    bank_rad, offset, sky, ground = _rough_line(cells, _BANKS_RAD)
    if sky == ground:
        return Skyline(np.ones((height // 2, width // 2), bool), np.empty((0, 2)), 0.0)
    return _follow((small - sky) * (1 / (ground - sky)), bank_rad, offset * _CELL_PX, sky_logits)


def _follow(levels: Floats32, bank_rad: float, offset_px: float, sky_logits: Floats32 | None) -> Skyline:
    """The skyline near a rough line that runs `offset_px` below the centre."""
    height, width = levels.shape
    cos, sin = math.cos(bank_rad), math.sin(bank_rad)
    count = int((width * cos + height * abs(sin)) / _COLUMN_PX)
    depth = int(width * abs(sin) + height * cos) + 6
    # From (row, column) to the picture. Each column is stored as a row, to be read in order.
    axes = np.array([[-sin, _COLUMN_PX * cos], [cos, _COLUMN_PX * sin]])
    origin = np.array([width - 1, height - 1]) / 2 - axes @ ((depth - 1) / 2, (count - 1) / 2)
    to_picture = np.column_stack([axes, origin])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    turned = cv2.warpAffine(levels, to_picture, (depth, count), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    columns = np.asarray(cv2.blur(turned, (1, 3)), np.float32)

    scores, spans = np.empty_like(columns), np.empty((count, 2), np.int64)
    plain, far = np.empty((2, count), np.int64)
    rows, steps = np.zeros((2, count))
    _score_plain_edge(columns, to_picture, width, height, (depth - 1) / 2 + offset_px, spans, scores)
    _best_path(scores, _PLAIN_CLIMB_COST, np.zeros(depth), plain)
    scores.fill(-100)
    _score_far_edge(columns, spans, plain, scores)
    _best_path(scores, _FAR_CLIMB_COST, np.zeros(depth), far)

    def fractions(rows: Array) -> Floats:
        return np.asarray(
            (np.column_stack([rows, np.arange(count)]) @ axes.T + origin + 0.5) / (width, height)
        )

    if sky_logits is None or not _is_land(sky_logits, fractions((plain + far) / 2), plain - far):
        far = plain
    _measure(columns, spans, plain, far, rows, steps)

    above = (np.arange(depth) < rows[:, None] - 0.5).view(np.uint8)
    to_mask, size = (to_picture - [[0, 0, 0.5]]) / 2, (width // 2, height // 2)
    sky = cv2.warpAffine(above, to_mask, size, flags=cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
    seen = np.flatnonzero(steps > 0)
    if not len(seen):
        return Skyline(sky.view(bool), np.empty((0, 2)), 0.0)
    ranked = np.sort(steps[seen])
    seen = seen[steps[seen] > 0.25 * ranked[len(seen) * 3 // 4]]
    return Skyline(sky.view(bool), fractions(rows)[seen], _certainty(levels, sky, float(ranked.mean())))


def _is_land(sky_logits: Floats32, middles: Floats, thicknesses: Array) -> bool:
    """Whether the band between the two paths is land, on the whole."""
    x, y = (np.clip(middles, 0, 0.999) * sky_logits.shape[::-1]).astype(int).T
    return bool(np.maximum(thicknesses - 1, 0) @ (sky_logits[y, x] - 0.5) < 0)


def _certainty(levels: Floats32, sky: Array, step: float) -> float:
    """Ground shows as a step that stands far above whatever varies within the sky."""
    open_sky = cv2.resize(
        cv2.erode(sky, np.ones((3, 3))), levels.shape[::-1], interpolation=cv2.INTER_NEAREST
    )
    smooth = cv2.GaussianBlur(levels, (3, 3), 0.7)
    unrest = cv2.mean(cv2.absdiff(smooth[2:], smooth[:-2]), open_sky[1:-1])[0]
    return ramp(step / (unrest + 1e-3), 2.5, 5.0) if open_sky.any() else 0.0


@kernel
def _rough_line(cells: Floats32, banks_rad: Floats) -> tuple[float, float, float, float]:
    """Its bank, its offset, and the values above and below it.

    The best line has a large step across it, splits the picture well, and has no such step above it.
    """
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
                place = np.uint32(start + y * cos)
                sums[place] += cells[y, x]
                counts[place] += 1.0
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
            score = (steps[i] - 0.5 * rival) * (0.3 + explained)
            if score > best:
                best, answer = score, (bank_rad, i - bins / 2, sky, ground)
    return answer


@kernel
def _score_plain_edge(
    columns: Floats32,
    to_picture: Floats,
    width: int,
    height: int,
    line: float,
    spans: Array,
    scores: Floats32,
) -> None:
    """A step, with only sky above it. `spans` gets each column's first and last row in the picture."""
    count, depth = columns.shape
    for c in range(count):
        first, last = depth, -1
        sky_above = ground_just_above = 0.0
        x0 = to_picture[0, 1] * c + to_picture[0, 2]
        y0 = to_picture[1, 1] * c + to_picture[1, 2]
        for r in range(depth):
            x, y = x0 + to_picture[0, 0] * r, y0 + to_picture[1, 0] * r
            step = _UNSEEN_STEP
            if 3 <= r < depth - 3 and 0 <= x <= width - 1 and 0 <= y <= height - 1:
                first, last = min(first, r), r
                rise = max(columns[c, r + 1] - max(columns[c, r - 1], -0.5), 0.0)
                step = min(rise, _FULL_STEP + 0.2 * rise)
                # Below the line, looking like sky earns nothing: so does water.
                sky_above += 0.1 * min(max(0.5 - columns[c, r - 1], -0.1), 0.4 if r < line else 0.0)
                ground_just_above = max(ground_just_above * 0.97, min(columns[c, r - 2], 1.5) - 0.3)
            scores[c, r] = step + sky_above - 2 * ground_just_above
        spans[c, 0], spans[c, 1] = first, last


@kernel
def _score_far_edge(columns: Floats32, spans: Array, plain: Array, scores: Floats32) -> None:
    """Haze hides far land in a slope of grey. Its edge is a rise that is large against those just above."""
    for c in range(len(plain)):
        row = plain[c]
        if not spans[c, 0] < row < spans[c, 1]:
            scores[c, row] = 0.0
            continue
        top = max(row - _HAZE_PX, spans[c, 0])
        unrest = abs(columns[c, top - 2] - columns[c, top - 3])
        for r in range(top, row + 2):
            unrest += 0.25 * (abs(columns[c, r - 2] - columns[c, r - 3]) - unrest)
            rise = max(columns[c, r] - columns[c, r - 1], 0.0)
            clarity = math.log(_FAINT_RISE + rise) - 1.6 * math.log(_FAINT_RISE + unrest)
            scores[c, r] = clarity - 0.5 * max(columns[c, r - 2], 0.0)
        doubt = 0.3 * (columns[c, row + 1] - columns[c, row - 1])  # a hard plain edge speaks of clear air
        for r in range(row - 2, top - 1, -1):
            doubt += 3.4 * max(columns[c, r] - columns[c, r + 1], 0.0)  # with sky under it, it is a cloud
            scores[c, r] -= doubt


@kernel
def _best_path(scores: Floats32, climb_cost: float, reach: Floats, rows: Array) -> None:
    """The row in each column that earns the most in all, less a cost for each row between neighbours."""
    count, depth = scores.shape
    for c in range(count):
        carried = -1e9
        for r in range(depth):
            carried = max(carried - climb_cost, reach[r])
            reach[r] = carried
        for r in range(depth - 1, -1, -1):
            carried = max(carried - climb_cost, reach[r])
            reach[r] = carried + scores[c, r]
            scores[c, r] = reach[r]
    row, cost = 0, 0.0
    for c in range(count - 1, -1, -1):
        best, neighbour = -1e9, row
        for r in range(depth):
            score = scores[c, r] - cost * abs(r - neighbour)
            if score > best:
                best, row = score, r
        rows[c], cost = row, climb_cost


@kernel
def _measure(columns: Floats32, spans: Array, plain: Array, far: Array, rows: Floats, steps: Floats) -> None:
    """Each column's far edge to a fraction of a row, and the step at its plain edge if that is in view."""
    for c in range(len(rows)):
        rows[c] = row = far[c]
        if spans[c, 0] < row and spans[c, 0] < plain[c] < spans[c, 1]:
            weight = moment = 1e-9
            for r in range(row - 1, row + 2):
                rise = max(columns[c, r] - columns[c, r - 1], 0.0)
                weight += rise
                moment += rise * (r - row)
            rows[c] = row - 0.5 + moment / weight
            steps[c] = columns[c, plain[c] + 1] - columns[c, plain[c] - 1]
