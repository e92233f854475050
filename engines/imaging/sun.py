"""The sun, known by its look: a round disc of about half a degree that saturates the sensor."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from airwatch.core.arrays import Array, Floats32
from airwatch.engines.imaging.hotspots import Hotspots

_DIAMETER_RAD = (math.radians(0.35), math.radians(4))  # glare makes it larger than it is
# Gain control saturates aircraft too, so in 8-bit video only a disc that is plainly round will do.
_MIN_DIAMETER_PX, _MIN_8_BIT_DIAMETER_PX = 2.5, 7.5
_ROUNDNESS = 1.025  # its second moment over that of a true disc; a square has 1.047
_WHITE = 245
_MAX_TRIED = 4
_GLARE = 1.5  # how far the search is spoilt, in diameters from the centre


class Sun(NamedTuple):
    x: float
    y: float
    glare_px: float


def find_sun(image: Array, floats: Floats32, spots: Hotspots, focal_px: float) -> Sun | None:
    is_8_bit, (height, width) = image.dtype == np.uint8, image.shape
    rows, columns = np.clip(np.rint([spots.y, spots.x]).T, 0, (height - 1, width - 1)).astype(int).T
    top = _WHITE if is_8_bit else image.max()
    least_px = max(_MIN_8_BIT_DIAMETER_PX if is_8_bit else _MIN_DIAMETER_PX, _DIAMETER_RAD[0] * focal_px)
    for n in np.flatnonzero(floats[rows, columns] >= top)[:_MAX_TRIED]:
        reach = int(min(_DIAMETER_RAD[1] * focal_px, 64)) + 2
        left, above = max(columns[n] - reach, 0), max(rows[n] - reach, 0)
        patch = image[above : rows[n] + reach + 1, left : columns[n] + reach + 1]
        disc = _disc((patch >= top).view(np.uint8), (int(columns[n] - left), int(rows[n] - above)))
        if disc and least_px <= disc[2] <= _DIAMETER_RAD[1] * focal_px:
            return Sun(left + disc[0], above + disc[1], _GLARE * disc[2])
    return None


def _disc(saturated: Array, seed: tuple[int, int]) -> tuple[float, float, float] | None:
    """Centre and diameter of the region that holds the seed, if it is as compact as only a disc is."""
    cv2.floodFill(saturated, None, seed, 2)
    moments = cv2.moments((saturated == 2).view(np.uint8), True)
    area, spread = moments["m00"], moments["mu20"] + moments["mu02"]
    if spread + area / 6 > _ROUNDNESS * area * area / math.tau:
        return None
    return moments["m10"] / area, moments["m01"] / area, 2 * math.sqrt(area / math.pi)
