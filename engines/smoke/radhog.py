"""Grabe and Nuske's detector (IROS 2016): radial histograms of gradients, a random forest, and a filter."""

import math
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from airwatch.core.arrays import Array, Floats32, kernel
from airwatch.core.messages.base import Box
from airwatch.engines.backends import SHIPPED_MODELS
from airwatch.engines.smoke.forest import read_forest
from airwatch.engines.smoke.regions import Findings, Region

PATCH_PX, GRID_PX = 32, 10
SEGMENTS = BINS = 8

_WEIGHT_SIGMA_PX = 10.0
_KERNEL_CELLS = 3
_MAX_REGIONS = 64
_BLACK, _WHITE = 5, 250


class RadHogDetector:
    backend: str | None = None

    def __init__(self, model: Path | None, min_score: float) -> None:
        self._forest, self._min_score = read_forest(model or SHIPPED_MODELS / "smoke-radhog.npz"), min_score

    def find(self, image: Array, expected: Sequence[Box] = ()) -> Findings:
        grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
        likelihood = self._forest.likelihood(descriptors(grey)) * informative(grey)
        heat = heat_map(likelihood, self._forest.threshold, self._min_score)
        count, labels, stats, _ = cv2.connectedComponentsWithStats((heat > 0).astype(np.uint8))
        regions = []
        for label in 1 + np.argsort(-stats[1:, cv2.CC_STAT_AREA])[:_MAX_REGIONS]:
            rows, columns = np.nonzero(labels == label)
            centres_px = np.column_stack([columns, rows]) * float(GRID_PX) + PATCH_PX / 2
            regions.append(Region(float(heat[rows, columns].max()), centres_px, np.full(2, float(GRID_PX))))
        # The grid stops half a patch short of the picture's edges.
        whole = cv2.copyMakeBorder(heat, 1, 1, 1, 1, cv2.BORDER_CONSTANT).astype(np.float32)
        return Findings(sorted(regions, key=lambda r: -r.score), whole, count - 1 - len(regions))

    def close(self) -> None:
        """Nothing is held."""


def heat_map(likelihood: Floats32, first_threshold: float, second_threshold: float) -> Floats32:
    scores = np.where(likelihood >= first_threshold, likelihood, np.float32(0))
    mean = cv2.blur(scores, (_KERNEL_CELLS, _KERNEL_CELLS), borderType=cv2.BORDER_CONSTANT)
    return np.asarray(np.where(mean >= second_threshold, mean, 0), np.float32)


def on_grid(plane: Array) -> Array:
    """The value at the centre of each patch."""
    half = PATCH_PX // 2
    return plane[half : len(plane) - half + 1 : GRID_PX, half : plane.shape[1] - half + 1 : GRID_PX]


def informative(grey: Array) -> Array:
    """False for a patch that is all black or all white."""
    mean = on_grid(cv2.blur(grey, (PATCH_PX, PATCH_PX)))
    return np.asarray((mean > _BLACK) & (mean < _WHITE))


def descriptors(grey: Array) -> Array:
    """64 bytes for each patch of the grid: for each segment of its circle, the gradient in each direction."""
    y, x = np.mgrid[:PATCH_PX, :PATCH_PX] - (PATCH_PX - 1) / 2
    segments = (np.arctan2(y, x) % math.tau / math.tau * SEGMENTS).astype(np.uint8)
    weights = np.exp(-(x * x + y * y) / (2 * _WEIGHT_SIGMA_PX**2)) * (np.hypot(x, y) <= PATCH_PX / 2)
    weights *= SEGMENTS / weights.sum()
    found = np.empty((*on_grid(grey).shape, SEGMENTS * BINS), np.uint8)
    dx, dy = cv2.spatialGradient(grey)
    magnitudes, bins = np.empty(grey.shape, np.float32), np.empty(grey.shape, np.uint8)
    _polar(dx, dy, magnitudes, bins)
    _histograms(magnitudes, bins, segments * np.uint8(BINS), weights.astype(np.float32), found)
    return found


@kernel
def _polar(dx: Array, dy: Array, magnitudes: Floats32, bins: Array) -> None:
    for row in range(dx.shape[0]):
        for column in range(dx.shape[1]):
            x, y = np.float32(dx[row, column]), np.float32(dy[row, column])
            magnitudes[row, column] = math.sqrt(x * x + y * y)
            quadrant_odd = (x < 0) != (y < 0)
            bins[row, column] = 4 * (y < 0) + 2 * quadrant_odd + ((abs(y) > abs(x)) != quadrant_odd)


@kernel
def _histograms(magnitudes: Floats32, bins: Array, offsets: Array, weights: Floats32, found: Array) -> None:
    sums = np.empty(found.shape[2], np.float32)
    for row in range(found.shape[0]):
        for column in range(found.shape[1]):
            for i in range(len(sums)):
                sums[i] = 0
            for y in range(PATCH_PX):
                for x in range(PATCH_PX):
                    v, u = np.uintp(row * GRID_PX + y), np.uintp(column * GRID_PX + x)
                    sums[np.uintp(offsets[y, x] + bins[v, u])] += weights[y, x] * magnitudes[v, u]
            # Not normalised: smoke is known by how gentle its gradients are. The root fits them into a byte.
            for i in range(len(sums)):
                found[row, column, i] = min(int(20 * math.sqrt(sums[i])), 255)
