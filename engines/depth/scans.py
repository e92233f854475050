"""A LIDAR scan as a range image, whatever its pattern of beams.

Columns run clockwise from behind, and a margin at each side repeats the other, so nothing is cut in two
at 360 degrees. Each return fills the cells up to its neighbours; what stays empty gave no return.
"""

import math
from dataclasses import dataclass

import numpy as np

from airwatch.core.arrays import Array, Floats, Floats32, kernel
from airwatch.core.geometry import angles_from_direction
from airwatch.engines.depth.image import NO_MEASUREMENT, OUT_OF_VIEW, RangeImage

COLUMNS = 1024
MARGIN = 96  # columns: half the width of a large drone at 1.2 m
CELL_RAD = math.tau / COLUMNS

_ROWS = COLUMNS // 2
_MAX_FILL = (2, 4)  # columns and rows to each side: for beams up to 1.8 and 3.2 degrees apart
_RANGE_SIGMA_M = 0.03
_REACH_M = 40.0
_DRONE_HEIGHT_M = 0.15


@dataclass(frozen=True, kw_only=True)
class ScanImage(RangeImage):
    top_rad: float  # the elevation of the image's upper edge

    def points(self, x: Array, y: Array, metres: Array) -> Floats:
        azimuth, elevation = (x - MARGIN) * CELL_RAD - math.pi, self.top_rad - y * CELL_RAD
        level = metres * np.cos(elevation)
        return np.stack(
            [level * np.cos(azimuth), level * np.sin(azimuth), -metres * np.sin(elevation)], axis=-1
        )

    def cell_of(self, position_m: Floats) -> tuple[float, float]:
        """The inverse of `points`."""
        azimuth, elevation = angles_from_direction(position_m)
        return (azimuth + math.pi) / CELL_RAD + MARGIN, (self.top_rad - elevation) / CELL_RAD

    def sigma_m(self, position_m: Floats) -> float:
        return _RANGE_SIGMA_M


def from_scan(scan: Floats32, airframe_m: float, motion: Array | None = None) -> ScanImage:
    """`motion` is the sensor's own: a rate of turn and a velocity, as two rows in the scan's axes."""
    cells, ranges = np.empty(len(scan), np.int32), np.empty(len(scan), np.float32)
    motion = np.zeros(6, np.float32) if motion is None else np.array(motion, np.float32).ravel()
    _project(scan.reshape(-1), motion, np.float32(airframe_m), cells, ranges)
    first, last = (int(cells.min()) // COLUMNS, int(cells.max()) // COLUMNS) if len(scan) else (0, 0)
    first, last = max(first - _MAX_FILL[1], 0), min(last + _MAX_FILL[1], _ROWS - 1)
    sparse = np.full((last + 1 - first, COLUMNS), NO_MEASUREMENT)
    _scatter(cells, ranges, first * COLUMNS, sparse.reshape(-1))
    sparse = np.concatenate([sparse[:, -MARGIN:], sparse, sparse[:, :MARGIN]], axis=1)
    fill_x = _fill_reach(sparse[::5], 0.5, _MAX_FILL[0])
    rows = _filled(sparse, 1, fill_x)
    fill_y = _fill_reach(rows[:, ::16].T, 0.85, _MAX_FILL[1])
    spacing = (2 * fill_x + 1, 2 * fill_y + 1)
    top_rad = math.pi / 2 - first * CELL_RAD
    elevations = top_rad - (np.arange(len(rows)) + 0.5) * CELL_RAD
    return ScanImage(
        metres=_filled(rows, rows.shape[1], fill_y),
        across_rad=(CELL_RAD * np.maximum(np.cos(elevations), 0.03)).astype(np.float32),
        down_rad=CELL_RAD,
        link_m=(0.15, 0.015, 0.0),
        reach_m=_REACH_M,
        useful_m=_DRONE_HEIGHT_M / (max(spacing) * CELL_RAD),  # the thesis's equation 5.10
        period=COLUMNS,
        spacing=spacing,
        top_rad=top_rad,
    )


def _fill_reach(lines: Floats32, quantile: float, most: int) -> int:
    """Half of the usual gap between returns along these lines."""
    gaps = np.diff(np.flatnonzero(lines < NO_MEASUREMENT))
    counts = np.bincount(gaps[gaps <= 4 * most + 4], minlength=1).cumsum()
    return min(int(np.searchsorted(counts, quantile * counts[-1])) // 2, most) if counts[-1] else 1


def _filled(image: Floats32, step: int, reach: int) -> Floats32:
    """Each empty cell takes the closest return within `reach`, along the axis whose cells are `step` apart."""
    flat = image.reshape(-1)
    out = flat.copy()
    for shift in range(step, step * reach + 1, step):
        _fill_from(flat[shift:], out[:-shift])
        _fill_from(flat[:-shift], out[shift:])
    return out.reshape(image.shape)


@kernel
def _fill_from(source: Floats32, out: Floats32) -> None:
    for i in range(len(out)):
        out[i] = out[i] if out[i] < NO_MEASUREMENT else source[i]


@kernel
def _scatter(cells: Array, ranges: Floats32, first: int, out: Floats32) -> None:
    for i in range(len(cells)):
        cell = cells[i] - first
        out[cell] = min(out[cell], ranges[i])


@kernel
def _atan2(y: np.float32, x: np.float32) -> np.float32:
    """Within 0.1 mrad. Unlike the library's, it runs on whole vectors."""
    f = np.float32
    t = min(abs(x), abs(y)) / max(abs(x), abs(y), f(1e-12))
    s = t * t
    angle = t * (f(0.9992150) + s * (f(-0.3211819) + s * (f(0.1462766) - s * f(0.0389929))))
    angle = f(math.pi / 2) - angle if abs(y) > abs(x) else angle
    angle = f(math.pi) - angle if x < 0 else angle
    return -angle if y < 0 else angle


@kernel
def _project(
    scan: Floats32, motion: Floats32, airframe_m: np.float32, cells: Array, ranges: Floats32
) -> None:
    f = np.float32
    wx, wy, wz, vx, vy, vz = motion[0], motion[1], motion[2], motion[3], motion[4], motion[5]
    for i in range(len(cells)):
        x, y, z, t = scan[4 * i], scan[4 * i + 1], scan[4 * i + 2], scan[4 * i + 3]
        own = x * x + y * y + z * z < airframe_m * airframe_m
        t = f(0) if own else t  # the airframe moves with the sensor
        # To where the sensor was at time 0: the turn to second order, then the travel.
        ax, ay, az = t * (wy * z - wz * y), t * (wz * x - wx * z), t * (wx * y - wy * x)
        half = f(0.5) * t
        x += ax + half * (wy * az - wz * ay) + t * vx
        y += ay + half * (wz * ax - wx * az) + t * vy
        z += az + half * (wx * ay - wy * ax) + t * vz
        level = x * x + y * y
        # Beams that are exactly a cell apart must not fall on the cells' edges, hence the odd fractions.
        column = _atan2(-y, x) * f(1 / CELL_RAD) + f(COLUMNS / 2 + 0.23)
        row = f(_ROWS / 2 + 0.23) - _atan2(z, np.sqrt(level)) * f(1 / CELL_RAD)
        cells[i] = min(max(int(np.int32(row)), 0), _ROWS - 1) * COLUMNS + (np.int32(column) & (COLUMNS - 1))
        range_m = np.sqrt(level + z * z)
        ranges[i] = OUT_OF_VIEW if own else range_m if range_m < NO_MEASUREMENT else NO_MEASUREMENT
