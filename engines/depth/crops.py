"""What the network sees of an island: a close view, a wide view and a few measures, all relative to its range."""

import numpy as np

from airwatch.core.arrays import Array, Floats32, kernel
from airwatch.engines.depth.image import NO_MEASUREMENT, RangeImage
from airwatch.engines.depth.islands import (
    BOTTOM,
    CELLS,
    CROWDING,
    LEFT,
    PIECES,
    RANGE,
    RIGHT,
    TOP,
    Islands,
    sizes_m,
)

SIDE = 24
# The island, its relief, and the rest: level with it, behind it, and in front (or -1, out of view).
PLANES = 5
VIEW_SIZE = PLANES * SIDE * SIDE
MEASURES = 16
INPUT_SIZE = 2 * VIEW_SIZE + MEASURES  # every value lies from -1 to 1

_WIDE_M = 6.0


def describe(image: RangeImage, islands: Islands, rows: slice | Array, out: Floats32) -> None:
    """One row of `out` for each of these islands."""
    table, seeds = islands.table[rows], islands.seeds[rows]
    z = table[:, RANGE]
    width_m, height_m = sizes_m(image, table)
    cell_x_m, cell_y_m = width_m / (table[:, RIGHT] - table[:, LEFT]), z * image.down_rad
    noise_m = image.link_m[2] * z * z
    centre_x, centre_y = (table[:, LEFT] + table[:, RIGHT]) / 2, (table[:, TOP] + table[:, BOTTOM]) / 2
    close_m = 1.5 * np.maximum(width_m, height_m) + 0.25
    views: list[tuple[Array | float, Array]] = [(close_m, 0.6 + 3 * noise_m), (_WIDE_M, 1.6 + 4 * noise_m)]
    for view, (side_m, slab_m) in enumerate(views):
        steps = side_m / SIDE / cell_x_m, side_m / SIDE / cell_y_m
        windows = np.stack([centre_x, centre_y, *steps, z, slab_m], axis=1, dtype=np.float32)
        _cut(
            image.metres,
            islands.runs,
            islands.island_of_run,
            seeds,
            windows,
            image.period,
            view * VIEW_SIZE,
            out,
        )
    spacing_x, spacing_y = image.spacing
    one = np.ones_like(z)
    logarithms = [
        z / 6,
        width_m / 0.4,
        height_m / 0.3,
        cell_x_m * spacing_x / 0.04,
        cell_y_m * spacing_y / 0.04,
        noise_m / 0.1 + 0.1,
        table[:, CELLS] / (spacing_x * spacing_y * 30),
        table[:, CELLS] * cell_x_m * cell_y_m / (width_m * height_m),
        table[:, PIECES],
        table[:, CROWDING] * 30 + 0.1,
        np.minimum(table[:, TOP] + 1, 30) / 8,
        np.minimum(len(image.metres) - table[:, BOTTOM] + 1, 30) / 8,
        one * spacing_x,
        one * spacing_y,
        one * (8 if image.period else 0.125),
        width_m / height_m,
    ]
    out[: len(table), 2 * VIEW_SIZE :] = np.clip(np.log(logarithms).T / 3.5, -1, 1)


@kernel
def _cut(
    metres: Floats32,
    runs: Array,
    island_of_run: Array,
    seeds: Array,
    windows: Floats32,
    period: int,
    offset: int,
    out: Floats32,
) -> None:
    height, width = metres.shape
    columns = np.empty(3 * SIDE, np.int64)
    for index in range(len(seeds)):
        step_x, step_y, z, slab = windows[index, 2], windows[index, 3], windows[index, 4], windows[index, 5]
        # Up to nine samples a cell, so that a thin pole is not stepped over.
        across, down = min(int(step_x) + 1, 3), min(int(step_y) + 1, 3)
        for i in range(across * SIDE):
            x = int(np.floor(windows[index, 0] + ((i + 0.5) / across - SIDE / 2) * step_x))
            columns[i] = x if 0 <= x < width else x % period if period else -1
        for cell in range(SIDE * SIDE):
            own = relief = level = behind = front = 0.0
            for j in range(cell // SIDE * down, (cell // SIDE + 1) * down):
                y = int(np.floor(windows[index, 1] + ((j + 0.5) / down - SIDE / 2) * step_y))
                for i in range(cell % SIDE * across, (cell % SIDE + 1) * across):
                    x = columns[i]
                    value = metres[y, x] if 0 <= y < height and x >= 0 else NO_MEASUREMENT if period else 0
                    apart = (value - z) / slab
                    if value == NO_MEASUREMENT:
                        continue
                    if value == 0:
                        front -= 1
                    elif apart >= 1:
                        behind += min(0.45 + 0.05 * apart, 1.0)
                    elif island_of_run[runs[y, x]] == seeds[index]:
                        own += 1
                        relief += max(min(3 * apart, 1.0), -1.0)
                    else:
                        level += max(1 - apart * apart, 0.0)
                        behind += 0.5 * max(apart, 0.0)
                        front += min(max(-apart, 0.0), 1.0)
            share, at = 1 / (across * down), offset + cell
            out[index, at] = np.sqrt(own * share)
            out[index, at + SIDE * SIDE] = relief / max(own, 1.0)
            out[index, at + 2 * SIDE * SIDE] = np.sqrt(level * share)
            out[index, at + 3 * SIDE * SIDE] = behind * share
            out[index, at + 4 * SIDE * SIDE] = front * share
