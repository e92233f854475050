"""Where a range sensor has looked, and how far it can see a half-metre drone."""

import math
from typing import NamedTuple

import numpy as np

from airwatch.core.arrays import Array
from airwatch.engines.depth.image import NO_MEASUREMENT, OUT_OF_VIEW
from airwatch.engines.depth.maps import DepthImage
from airwatch.engines.depth.scans import CELL_RAD, COLUMNS, MARGIN, ScanImage

_ROWS, _COLUMNS = 8, 32
_USEFUL_DISPARITY_PX = 8.0
_DRONE_HEIGHT_M = 0.15


class Sector(NamedTuple):
    """The fields of a `Volume` that depend on the sample."""

    range_m: float
    azimuth_rad: tuple[float, float]
    elevation_rad: tuple[float, float]
    searched: tuple[str, ...]


def map_sector(image: DepthImage) -> Sector:
    """Without the airframe, the band that only one eye sees, and the corners that a flat picture lacks."""
    (height, width), lens, stride = image.metres.shape, image.lens, image.stride
    left, right = (math.atan((x - lens.cx) / lens.fx) for x in (0, width * stride))
    high, low = (math.atan((lens.cy - y) / lens.fy) for y in (0, height * stride))
    azimuth = left + (right - left) * (np.arange(_COLUMNS) + 0.5) / _COLUMNS
    elevation = high + (low - high) * (np.arange(_ROWS)[:, None] + 0.5) / _ROWS
    x = ((lens.cx + lens.fx * np.tan(azimuth)) / stride).astype(int)
    y = np.floor((lens.cy - lens.fy * np.tan(elevation) / np.cos(azimuth)) / stride).astype(int)
    searched = (y >= 0) & (y < height) & (image.metres[np.clip(y, 0, height - 1), x] > OUT_OF_VIEW)
    range_m = min(lens.fx * lens.baseline_m / _USEFUL_DISPARITY_PX, image.reach_m)
    return Sector(range_m, (left, right), (low, high), _as_text(searched))


class ScanField:
    """A scan does not say where its silent beams pointed. So only what has ever given an echo counts as seen."""

    def __init__(self) -> None:
        self._low_rad, self._high_rad = math.pi / 2, -math.pi / 2
        self._answered = np.zeros(_COLUMNS, bool)

    def sector(self, image: ScanImage) -> Sector:
        turn = image.metres[:, MARGIN : MARGIN + COLUMNS]
        echoes = (turn > OUT_OF_VIEW) & (turn < NO_MEASUREMENT)
        rows = np.flatnonzero(echoes.any(axis=1))
        self._high_rad = max(self._high_rad, image.top_rad - int(rows[0]) * CELL_RAD)
        self._low_rad = min(self._low_rad, image.top_rad - int(rows[-1] + 1) * CELL_RAD)
        self._answered |= echoes.any(axis=0).reshape(_COLUMNS, -1).any(axis=1)
        elevation = self._high_rad + (self._low_rad - self._high_rad) * (np.arange(_ROWS) + 0.5) / _ROWS
        y = np.clip((image.top_rad - elevation) / CELL_RAD, 0, len(turn) - 1).astype(int)
        open_air = (turn[y] > OUT_OF_VIEW).reshape(_ROWS, _COLUMNS, -1).mean(axis=2) > 0.5
        range_m = _DRONE_HEIGHT_M / (max(image.spacing) * CELL_RAD)  # the thesis's equation 5.10
        band = (self._low_rad, self._high_rad)
        return Sector(range_m, (-math.pi, math.pi), band, _as_text(open_air & self._answered))


def _as_text(cells: Array) -> tuple[str, ...]:
    return tuple(row.tobytes().decode() for row in cells.astype(np.uint8) + ord("0"))
