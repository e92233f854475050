"""Real footage, altered to ask what it cannot answer as it stands."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from airwatch.core.arrays import Array, Floats
from airwatch.lab.labels import Label, warp_labels

_ROLL_DEG = 30.0
_PAN_SHARE = 0.12  # of the picture's width and height, each way
_SHAKE_PX = 1.5
_ERASED_MARGIN_PX = 3


class Shaker:
    """The moves of a camera that pans, rolls and shakes."""

    def __init__(self, rng: Generator) -> None:
        self._rng = rng
        self._periods_s, self._phases = rng.uniform(3, 7, 3), rng.uniform(0, math.tau, 3)

    def warp(self, t_s: float, width: int, height: int) -> Floats:
        roll, *pan = np.sin(math.tau * t_s / self._periods_s + self._phases)
        warp = np.asarray(cv2.getRotationMatrix2D((width / 2, height / 2), _ROLL_DEG * roll, 1), float)
        warp[:, 2] += _PAN_SHARE * np.multiply(pan, (width, height)) + self._rng.normal(0, _SHAKE_PX, 2)
        return warp

    def shake(self, t_s: float, image: Array, labels: list[Label]) -> tuple[Array, list[Label]]:
        """Labels whose centre leaves the picture are dropped."""
        height, width = image.shape[:2]
        warp = self.warp(t_s, width, height)
        moved = cv2.warpAffine(image, warp, (width, height), borderMode=cv2.BORDER_REPLICATE)
        return moved, [
            label
            for label in warp_labels(labels, warp)
            if 0 <= label.box[0] + label.box[2] / 2 < width and 0 <= label.box[1] + label.box[3] / 2 < height
        ]


def erase(image: Array, labels: list[Label]) -> Array:
    """The picture with each labelled object painted over from the edge of its box."""
    hole, grown = np.zeros(image.shape[:2], np.uint8), _ERASED_MARGIN_PX
    for (x, y, w, h), _ in labels:
        cv2.rectangle(hole, (int(x) - grown, int(y) - grown), (int(x + w) + grown, int(y + h) + grown), 1, -1)
    x, y, w, h = cv2.boundingRect(hole)
    around = np.s_[max(y - 4, 0) : y + h + 4, max(x - 4, 0) : x + w + 4]
    painted = image.copy()
    if w:
        painted[around] = cv2.inpaint(image[around], hole[around], 2, cv2.INPAINT_NS)
    return painted
