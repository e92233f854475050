"""Which parts of a thermal image are sky."""

import cv2
import numpy as np

from airwatch.core.arrays import Array

GRID = (20, 16)  # cells across and down


def sky_cells(image: Array) -> Array:
    """True for cells that are colder than the split between sky and ground, if the image has such a split."""
    cells = cv2.resize(image, GRID, interpolation=cv2.INTER_AREA)
    levels = cv2.normalize(cells, np.empty(0), 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    warm = cv2.threshold(levels, 0, 1, cv2.THRESH_OTSU)[1].astype(bool)
    stepped = np.abs(np.diff(levels.astype(int), axis=0)).max() > 64
    return ~warm if stepped else np.ones_like(warm)
