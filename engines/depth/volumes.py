"""Where a range sensor has looked."""

import math
from typing import NamedTuple

import numpy as np

from airwatch.core.arrays import Array, Floats32
from airwatch.engines.depth.image import NO_MEASUREMENT, OUT_OF_VIEW
from airwatch.engines.depth.maps import DepthImage
from airwatch.engines.depth.scans import CELL_RAD, COLUMNS, MARGIN, ScanImage

_ROWS, _COLUMNS = 8, 32
_ECHOES_SAMPLED = 4096  # of each scan; to overlook one only claims less


class Sector(NamedTuple):
    """The fields of a `Volume` that say in which directions."""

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
    return Sector((left, right), (low, high), _as_text(searched))


class ScanField:
    """A scan does not say where its silent beams pointed. So only what has ever given an echo counts as seen."""

    def __init__(self, airframe_m: float) -> None:
        self._airframe_m = airframe_m
        self._low_rad, self._high_rad = math.pi / 2, -math.pi / 2
        self._answered = np.zeros(_COLUMNS, bool)

    def sector(self, scan: Floats32, image: ScanImage) -> Sector:
        self._note_echoes(scan)
        half_beam_rad = image.spacing[1] * CELL_RAD / 2
        low, high = sorted((self._low_rad, self._high_rad))
        low, high = max(low - half_beam_rad, -math.pi / 2), min(high + half_beam_rad, math.pi / 2)
        elevation = high + (low - high) * (np.arange(_ROWS) + 0.5) / _ROWS
        y = np.clip((image.top_rad - elevation) / CELL_RAD, 0, len(image.metres) - 1).astype(int)
        turn = image.metres[y, MARGIN : MARGIN + COLUMNS]
        open_air = (turn > OUT_OF_VIEW).reshape(_ROWS, _COLUMNS, -1).mean(axis=2) > 0.5
        return Sector((-math.pi, math.pi), (low, high), _as_text(open_air & self._answered))

    def _note_echoes(self, scan: Floats32) -> None:
        """As they were measured. Corrected for own motion, they lie in directions that no beam has."""
        x, y, z = scan[:: len(scan) // _ECHOES_SAMPLED | 1, :3].T.astype(float)
        level_m = np.sqrt(x * x + y * y)
        range_m = np.sqrt(level_m * level_m + z * z)
        echoes = (range_m > self._airframe_m) & (range_m < NO_MEASUREMENT)
        elevation, azimuth = np.arctan2(z, level_m)[echoes], np.arctan2(-y, x)[echoes]
        self._low_rad = float(elevation.min(initial=self._low_rad))
        self._high_rad = float(elevation.max(initial=self._high_rad))
        self._answered[((azimuth / math.tau + 0.5) * _COLUMNS).astype(int) % _COLUMNS] = True


def _as_text(cells: Array) -> tuple[str, ...]:
    return tuple(row.tobytes().decode() for row in cells.astype(np.uint8) + ord("0"))
