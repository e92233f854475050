"""Where exactly an object is and how large, measured on the full picture."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from airwatch.core.arrays import Array, Floats32

_BLUR_VARIANCE_PX2 = 0.5  # that of a point, through a lens that suits its pixels
_REACHES, _LARGE_PX = (0.6, 1.0, 1.7, 3.0), 20
_NEIGHBOURS = np.ones((3, 3), np.uint8)


class Outline(NamedTuple):
    """The ellipse with the object's moments. Those grow in step with its size even when it is a few pixels."""

    x: float  # the centroid, in pixel indices
    y: float
    length_px: float  # at least 1
    flux: float  # its warmth above the background, summed over its pixels
    contrast_sigma: float
    region: Array = np.zeros((0, 0), bool)  # True on the object
    corner_px: tuple[int, int] = (0, 0)  # of `region`

    def holds(self, x: float, y: float) -> bool:
        column, row = round(x) - self.corner_px[0], round(y) - self.corner_px[1]
        return (
            0 <= row < len(self.region)
            and 0 <= column < self.region.shape[1]
            and bool(self.region[row, column])
        )


def measure_outline(image: Floats32, peak_px: tuple[float, float], box: tuple[float, ...]) -> Outline:
    """The warm region around a peak, in or near a loose box (centre x and y, width, height)."""
    (peak_x, peak_y), (height, width) = peak_px, image.shape
    column, row = min(max(round(peak_x), 0), width - 1), min(max(round(peak_y), 0), height - 1)
    patch, left, top = _window(image, column, row, box)
    warmth = _above_background(patch)
    magnitudes = np.sort(np.abs(warmth), axis=None)
    noise = max(float(magnitudes[len(magnitudes) // 3]) / 0.43, 0.3)  # the object may fill half of its box
    peak = float(
        warmth[max(row - top - 2, 0) : row - top + 3, max(column - left - 2, 0) : column - left + 3].max()
    )
    if peak <= 0:
        return Outline(peak_x, peak_y, 1, 0, 0)
    least = min(max(2.5 * noise, 0.04 * peak), 0.3 * peak)
    warm = (cv2.GaussianBlur(warmth, (3, 3), 0) >= least).view(np.uint8)
    regions = cv2.connectedComponents(cv2.dilate(warm, _NEIGHBOURS), connectivity=4)[1]
    inside = regions == (regions[row - top, column - left] or regions.flat[np.argmax(warmth == peak)])
    moments = cv2.moments(warmth * inside)
    if (total := moments["m00"]) <= 0:
        return Outline(peak_x, peak_y, 1, 0, 0)
    across, down = moments["mu20"] / total, moments["mu02"] / total
    variance = (across + down) / 2 + math.hypot((across - down) / 2, moments["mu11"] / total)
    length_px = 4 * math.sqrt(max(variance - _BLUR_VARIANCE_PX2, 1 / 16))
    x, y, w, h = cv2.boundingRect(inside.view(np.uint8))
    centroid_px = left + moments["m10"] / total, top + moments["m01"] / total
    return Outline(
        *centroid_px, length_px, total, peak / noise, inside[y : y + h, x : x + w], (left + x, top + y)
    )


def _window(image: Floats32, column: int, row: int, box: tuple[float, ...]) -> tuple[Floats32, int, int]:
    """A patch with the object inside it, and its corner. A large object may need more room than its box."""
    x, y, w, h = box
    windows = []
    for reach in _REACHES if max(w, h) > _LARGE_PX else _REACHES[:1]:
        left, top = max(min(round(x - reach * w), column - 4), 0), max(min(round(y - reach * h), row - 4), 0)
        right, bottom = max(round(x + reach * w), column + 4), max(round(y + reach * h), row + 4)
        patch = image[top : bottom + 1, left : right + 1]
        windows.append((patch, left, top))
        rim = np.concatenate([patch[0], patch[:, -1], patch[-1, ::-1], patch[::-1, 0]])
        if np.abs(rim[2:] - rim[:-2]).max() < 0.2 * (image[row, column] - rim.min()):  # it cuts nothing
            return windows[-1]
    return windows[0]


def _above_background(patch: Floats32) -> Floats32:
    """Less a background that runs from side to side. Of two directions, the one that follows a horizon is taken."""
    misfits = []
    for lines in (patch, patch.T):
        first, last = (lines[:, :1] + lines[:, 1:2]) / 2, (lines[:, -2:-1] + lines[:, -1:]) / 2
        above = (
            lines - first - (last - first) * (np.arange(lines.shape[1], dtype=np.float32) / lines.shape[1])
        )
        misfits.append((cv2.norm(above, cv2.NORM_L1), above))
    return misfits[0][1] if misfits[0][0] <= misfits[1][0] else np.ascontiguousarray(misfits[1][1].T)


def spills_light(image: Array, column: int, row: int) -> bool:
    """Whether a pixel warms its neighbours, as anything does that came through the lens."""
    if not (2 <= row < image.shape[0] - 2 and 2 <= column < image.shape[1] - 2):
        return True
    patch = image[row - 2 : row + 3, column - 2 : column + 3]
    # A median, or a horizon along one side would make the sky seem as warm as the neighbours.
    background = np.median(np.concatenate([patch[0], patch[-1], patch[1:-1, 0], patch[1:-1, -1]]))
    beside = (patch[1, 2] + patch[3, 2] + patch[2, 1] + patch[2, 3]) / 4
    return bool(beside - background > 0.1 * (patch[2, 2] - background))
