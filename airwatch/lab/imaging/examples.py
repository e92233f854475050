"""What the makers of training examples share."""

import cv2
import numpy as np

from airwatch.core.arrays import Array, Floats
from airwatch.lab.labels import Label

CROP_UNIT = 127  # crops are stored as signed bytes
_SAME_PLACE = 0.9  # correlation of two clips' thumbnails

Frame = tuple[Array, list[Label]]


def clip_shares(footage: list[list[Frame]]) -> Floats:
    """How often to draw on each clip: less where many were filmed from the same spot."""
    thumbnails = np.array(
        [cv2.resize(frames[0][0], (16, 12), interpolation=cv2.INTER_AREA).ravel() for frames in footage],
        float,
    )
    thumbnails -= thumbnails.mean(axis=1, keepdims=True)
    thumbnails /= np.linalg.norm(thumbnails, axis=1, keepdims=True) + 1e-9
    weights = np.maximum((thumbnails @ thumbnails.T > _SAME_PLACE).sum(axis=1), 1) ** -0.5
    return np.asarray(weights / weights.sum())
