"""What the smoke network takes and gives."""

import cv2
import numpy as np

from airwatch.core.arrays import Array, Floats32

TILE_PX = 128
CELLS = 32  # along each side of its output, whose planes are the log odds:
SMOKE, SOURCE, WORTH_A_LOOK = range(3)
BATCH = 2
LOOK_SHARE = 0.44  # of a tile that a round plume spans when it is looked at closely

# Of red, green and blue in the backbone's photographs.
MEAN, SPREAD = np.array([123.7, 116.3, 103.5], np.float32)[:, None, None], 57.6


def network_input(tiles: list[Array]) -> Floats32:
    """From 8-bit BGR."""
    batch = np.empty((len(tiles), 3, TILE_PX, TILE_PX), np.float32)
    for planes, tile in zip(batch, tiles, strict=True):  # a third of the time of OpenCV's blobFromImages
        planes[2], planes[1], planes[0] = cv2.split(tile)
        planes -= MEAN
        planes *= 1 / SPREAD
    return batch
