"""A colour picture as heat: how far each pixel differs from those around it, be it darker, lighter or of another hue.

The thermal detector's search for hot points then works on colour too.
"""

import cv2
import numpy as np

from airwatch.core.arrays import Array
from airwatch.engines.imaging.hotspots import SEARCHED_LEVELS, Pyramid

# 8-bit BGR. A pixel is the mean of four below it, which takes a sixth of the time of a Gaussian pyramid.
ColourPyramid = tuple[Array, ...]

SIZE_BONUS = 1.4  # ground has countless specks, and few things as large as a near drone

_SURROUND_LEVELS = 2
_INHERITED = 0.6  # of the finer level's heat: dark and light parts of one object cancel at a coarser one


def colour_pyramid(image: Array) -> ColourPyramid:
    levels: list[Array] = [
        np.require(image, requirements=["C", "W"])
    ]  # the layout that kernels are compiled for
    for _ in range(SEARCHED_LEVELS + _SURROUND_LEVELS - 1):
        levels.append(_halved(levels[-1]))
    return tuple(levels)


def contrast_pyramid(pyramid: ColourPyramid) -> Pyramid:
    heats: list[Array] = []
    for image, coarse in zip(pyramid, pyramid[_SURROUND_LEVELS:], strict=False):
        surround = cv2.resize(cv2.GaussianBlur(coarse, (3, 3), 0), image.shape[1::-1])
        heat = cv2.cvtColor(cv2.absdiff(image, surround, surround), cv2.COLOR_BGR2GRAY).astype(np.float32)
        heats.append(cv2.scaleAdd(_halved(heats[-1]), _INHERITED, heat, heat) if heats else heat)
    return tuple(heats)


def _halved(image: Array) -> Array:
    height, width = (max(side // 2, 1) for side in image.shape[:2])
    return cv2.resize(image[: 2 * height, : 2 * width], (width, height))
