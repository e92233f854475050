"""What the smoke network takes and gives."""

import cv2
import numpy as np

from airwatch.core.arrays import Array, Floats32

TILE_PX = 128
CELLS = 32  # along each side of its output, whose planes are the log odds:
SMOKE, SOURCE, WORTH_A_LOOK = range(3)
BATCH = 2
LOOK_SHARE = 0.44  # of a tile that a round plume spans when it is looked at closely

_MEAN, _SPREAD = (123.7, 116.3, 103.5), 57.6  # of red, green and blue in the backbone's photographs


def network_input(tiles: list[Array]) -> Floats32:
    """From 8-bit BGR."""
    return np.asarray(cv2.dnn.blobFromImages(tiles, 1 / _SPREAD, mean=_MEAN, swapRB=True), np.float32)
