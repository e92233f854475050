"""Proposals: whatever is no larger than a drone and stands apart from its surroundings.

Neighbouring cells of nearly one range form a piece. Small pieces that lie close together form an island,
since thin arms and rotors break a drone up. Islands are ranked by how empty the space around them is.
"""

from typing import NamedTuple

import numpy as np

from airwatch.core.arrays import Array, Floats32, kernel
from airwatch.engines.depth.image import RangeImage

MAX_SEEDS = 3000  # pieces from which an island may grow: the nearest, and of those the largest first
LEFT, TOP, RIGHT, BOTTOM, CELLS, RANGE, PIECES, CROWDING, CLUTTER = range(9)  # the columns of both tables

_LARGEST_M = 1.7
_SMALLEST_M2 = 0.0008
_BLUR_CELLS = 6  # by which a matcher fattens what it sees
_GAP_M = 0.28  # between the pieces of one drone
_SLAB_M = 0.5  # in front and behind
_CLEAR_M = 0.5  # the margin in which crowding is measured
_AROUND_M = 1.6  # and clutter
_MOST_CROWDING = 0.3


class Islands(NamedTuple):
    table: Floats32  # one row each, most promising first
    seeds: Array  # each one's number in `island_of_run`
    runs: Array  # for each cell, the horizontal run that it is part of
    island_of_run: Array
    skipped_m: Floats32  # the ranges of the pieces beyond `MAX_SEEDS`

    def members(self, index: int) -> tuple[Array, Array]:
        """Rows and columns of one island's cells."""
        left, top, right, bottom = map(int, self.table[index, :4])
        y, x = np.nonzero(self.island_of_run[self.runs[top:bottom, left:right]] == self.seeds[index])
        return y + top, x + left


def find_islands(image: RangeImage) -> Islands:
    metres, link = image.metres, np.array(image.link_m, np.float32)
    runs = np.empty(metres.shape, np.int32)
    parent = np.empty(metres.size + 1, np.int32)  # only the pages that are used cost anything
    pieces = np.empty((metres.size + 1, 8), np.float32)
    count = _label(metres, link, np.float32(image.reach_m), runs, parent, pieces)
    parent, pieces, area = parent[:count], pieces[:count], np.empty(count, np.float32)
    _measure(parent, pieces, image.across_rad, image.down_rad, area)
    seeds = np.flatnonzero(area > _SMALLEST_M2)
    if (
        len(seeds) > MAX_SEEDS
    ):  # by area alone, distant leaves would crowd out the thin arms of a drone close by
        seeds = seeds[np.argsort(pieces[seeds, RANGE], kind="stable")]
    seeds, skipped_m = seeds[:MAX_SEEDS], pieces[seeds[MAX_SEEDS:], RANGE]
    seeds = seeds[np.argsort(-area[seeds], kind="stable")]
    owner = np.where(area > 0, np.int32(0), np.int32(-1))  # 0: small, and still free
    table = np.zeros((len(seeds), 9), np.float32)
    _grow(metres, runs, parent, pieces, seeds, image.across_rad, image.down_rad, link, owner, table)
    centre = (table[:, LEFT] + table[:, RIGHT] - metres.shape[1]) / 2
    repeated = abs(centre) > (image.period / 2 + 8 if image.period else np.inf)
    kept = np.flatnonzero((table[:, CELLS] > 1) & (table[:, CROWDING] < _MOST_CROWDING) & ~repeated)
    table, seeds = table[kept], seeds[kept]
    order = np.argsort(-_promise(image, table), kind="stable")
    return Islands(table[order], seeds[order], runs, owner[parent], skipped_m)


def _promise(image: RangeImage, table: Floats32) -> Floats32:
    """The weights are those of a logistic regression on training scenes."""
    width_m, height_m = sizes_m(image, table)
    measurements = table[:, CELLS] / (image.spacing[0] * image.spacing[1])
    shape = (
        6 * np.minimum(width_m, 0.3) + np.minimum(np.log(measurements), 3) - 3.5 * np.maximum(height_m, 0.5)
    )
    company = 17 * np.sqrt(table[:, CROWDING]) + 3.3 * np.sqrt(table[:, CLUTTER])
    return np.asarray(shape - company - 1.3 * np.log(table[:, RANGE]))


def sizes_m(image: RangeImage, table: Floats32) -> tuple[Floats32, Floats32]:
    """Widths and heights."""
    across_rad = image.across_rad[((table[:, TOP] + table[:, BOTTOM]) / 2).astype(int)]
    return (
        (table[:, RIGHT] - table[:, LEFT]) * across_rad * table[:, RANGE],
        (table[:, BOTTOM] - table[:, TOP]) * image.down_rad * table[:, RANGE],
    )


@kernel
def _label(
    metres: Floats32, link: Floats32, reach_m: np.float32, runs: Array, parent: Array, pieces: Floats32
) -> int:
    """Union-find over horizontal runs. Run 0 stands for every cell that is empty or out of reach."""
    height, width = metres.shape
    a, b, c = link[0], link[1], link[2]
    count, parent[0] = 1, 0
    for y in range(height):
        row, above, labels, labels_above = metres[y], metres[y - 1], runs[y], runs[y - 1]
        x = 0
        while x < width:
            z = row[x]
            if not 0 < z < reach_m:
                labels[x] = 0
                x += 1
                continue
            run, root, start, joined, total = count, count, x, 0, np.float32(0)
            count, parent[run] = count + 1, run
            while True:
                labels[x], step = run, a + z * (b + c * z)
                total += z
                other = labels_above[x] if y else 0
                if other != joined and other and abs(above[x] - z) < step:
                    joined = other
                    while parent[other] != other:
                        parent[other] = parent[parent[other]]
                        other = parent[other]
                    parent[max(root, other)] = min(root, other)
                    root = min(root, other)
                x += 1
                if x == width or not (abs(row[x] - z) < step and 0 < row[x] < reach_m):
                    break
                z = row[x]
            pieces[run, LEFT], pieces[run, RIGHT], pieces[run, TOP], pieces[run, BOTTOM] = start, x, y, y + 1
            pieces[run, CELLS], pieces[run, RANGE] = x - start, total
    return count


@kernel
def _measure(parent: Array, pieces: Floats32, across_rad: Floats32, down_rad: float, area: Floats32) -> None:
    """Gather each piece in its first run. `area` is in square metres, and 0 unless that is a small piece."""
    for run in range(1, len(parent)):
        root = parent[run] = parent[parent[run]]  # a parent always comes first, so it is settled
        if root != run:
            pieces[root, LEFT] = min(pieces[root, LEFT], pieces[run, LEFT])
            pieces[root, RIGHT] = max(pieces[root, RIGHT], pieces[run, RIGHT])
            pieces[root, BOTTOM] = pieces[run, BOTTOM]
            pieces[root, CELLS] += pieces[run, CELLS]
            pieces[root, RANGE] += pieces[run, RANGE]
    for run in range(len(parent)):
        area[run] = 0
        if run and parent[run] == run:
            z = pieces[run, RANGE] = pieces[run, RANGE] / pieces[run, CELLS]
            cell_x, cell_y = z * across_rad[int(pieces[run, TOP] + pieces[run, BOTTOM]) // 2], z * down_rad
            width, height = pieces[run, RIGHT] - pieces[run, LEFT], pieces[run, BOTTOM] - pieces[run, TOP]
            if max((width - _BLUR_CELLS) * cell_x, (height - _BLUR_CELLS) * cell_y) < _LARGEST_M:
                area[run] = pieces[run, CELLS] * cell_x * cell_y


@kernel
def _grow(
    metres: Floats32,
    runs: Array,
    parent: Array,
    pieces: Floats32,
    seeds: Array,
    across_rad: Floats32,
    down_rad: float,
    link: Floats32,
    owner: Array,
    table: Floats32,
) -> None:
    height, width = metres.shape
    for index in range(len(seeds)):
        seed = seeds[index]
        if owner[seed]:
            continue
        left, top = int(pieces[seed, LEFT]), int(pieces[seed, TOP])
        right, bottom = int(pieces[seed, RIGHT]), int(pieces[seed, BOTTOM])
        z, cells, count = float(pieces[seed, RANGE]), float(pieces[seed, CELLS]), 1
        per_x, per_y = 1 / (z * across_rad[(top + bottom) // 2]), 1 / (z * down_rad)  # cells a metre
        slab, total = _SLAB_M + 2 * link[2] * z * z, z * cells
        owner[seed] = seed
        row = table[index]
        # Two sweeps gather the pieces within a gap. Two more measure what else is near.
        for sweep in range(4):
            margin, across = (_GAP_M, 28) if sweep < 2 else (_CLEAR_M, 14) if sweep == 2 else (_AROUND_M, 18)
            slab += 1.0 * (sweep == 3)
            x0, x1 = max(left - 1 - int(margin * per_x), 0), min(right + 1 + int(margin * per_x), width)
            y0, y1 = max(top - 1 - int(margin * per_y), 0), min(bottom + 1 + int(margin * per_y), height)
            level = nearer = samples = 0
            for y in range(y0, y1, 1 + (y1 - y0) // across):
                for x in range(x0, x1, 1 + (x1 - x0) // across):
                    samples += 1
                    nearer += 0 < metres[y, x] < z - slab
                    if abs(metres[y, x] - z) >= slab or metres[y, x] == 0:
                        continue
                    piece = parent[runs[y, x]]
                    if sweep < 2 and not owner[piece]:
                        a, b = min(left, int(pieces[piece, LEFT])), max(right, int(pieces[piece, RIGHT]))
                        c, d = min(top, int(pieces[piece, TOP])), max(bottom, int(pieces[piece, BOTTOM]))
                        if max((b - a - _BLUR_CELLS) / per_x, (d - c - _BLUR_CELLS) / per_y) < _LARGEST_M:
                            left, right, top, bottom, count, owner[piece] = a, b, c, d, count + 1, seed
                            cells += pieces[piece, CELLS]
                            total += pieces[piece, CELLS] * pieces[piece, RANGE]
                    level += owner[piece] != seed
            row[CLUTTER if sweep == 3 else CROWDING] = (level + 0.15 * nearer) / samples
            if row[CROWDING] > _MOST_CROWDING:
                break
        row[LEFT], row[TOP], row[RIGHT], row[BOTTOM] = left, top, right, bottom
        row[CELLS], row[RANGE], row[PIECES] = cells, total / cells, count
