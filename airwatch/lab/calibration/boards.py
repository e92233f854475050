"""Finding a chessboard or a grid of circles, in pictures that may be small, faint, or of either polarity."""

from collections.abc import Iterator
from itertools import product
from typing import Literal, NamedTuple

import cv2
import numpy as np
from scipy.ndimage import map_coordinates

from airwatch.core.arrays import Array, Floats, Floats32

Pattern = Literal["chessboard", "circles", "staggered-circles"]

_LEAST_SIDE_PX, _MOST_SIDE_PX = 480, 1280  # of the copy that is searched
_HALF_DISC = (
    np.array([(x, y) for x in range(-12, 13) for y in range(1, 13) if x * x + y * y < 144], np.float32) / 24
)


class Board(NamedTuple):
    pattern: Pattern
    columns: int  # of inner corners, or of circles
    rows: int

    def points(self) -> Floats32:
        """On the board, in units of its spacing, which the lens does not depend on."""
        y, x = np.indices((self.rows, self.columns)).reshape(2, -1)
        x = 2 * x + y % 2 if self.pattern == "staggered-circles" else x
        return np.column_stack([x, y, 0 * x]).astype(np.float32)

    def find(self, grey: Array) -> Floats32 | None:
        """The same points in the picture, with pixel centres on whole numbers."""
        side = max(grey.shape)
        scale = min(max(side, _LEAST_SIDE_PX), _MOST_SIDE_PX) / side
        width, height = round(grey.shape[1] * scale), round(grey.shape[0] * scale)
        method = cv2.INTER_CUBIC if scale > 1 else cv2.INTER_AREA
        copy = cv2.resize(_without_dead_pixels(grey), (width, height), interpolation=method)
        copy = cv2.GaussianBlur(copy, (0, 0), max(0.8, 0.5 * scale))
        for picture in _renderings(copy):
            for rough in self._search(picture):
                if (points := self._centred(copy, rough.reshape(-1, 2))) is not None:
                    shrink = grey.shape[1] / width, grey.shape[0] / height
                    return np.asarray((points + 0.5) * shrink - 0.5, np.float32)
        return None

    def _centred(self, values: Array, rough: Array) -> Floats | None:
        """A corner and a circle both look the same when turned half round, but for any shading across them.

        Thresholds, which find them, are pulled aside by that shading.
        """
        flat = self.points()[:, None, :2]
        to_picture = cv2.findHomography(flat, rough)[0]
        if to_picture is None:
            return None
        spacing = 2**0.5 if self.pattern == "staggered-circles" else 1.0
        ahead, behind = (
            cv2.perspectiveTransform(flat + sign * spacing * _HALF_DISC, to_picture) for sign in (1, -1)
        )
        offsets = (ahead - behind) / 2
        reach_px = np.linalg.norm(offsets, axis=2).max(axis=1)
        if (
            np.linalg.norm(cv2.perspectiveTransform(flat, to_picture)[:, 0] - rough, axis=1) > reach_px
        ).any():
            return None  # no grid, or one read in the wrong order
        planes, points = (values, *np.gradient(values)[::-1]), rough.astype(float)
        for _ in range(4):
            sides = [(points[:, None] + sign * offsets).T[::-1] for sign in (1, -1)]
            gaps = [
                np.subtract(*(map_coordinates(p, at, order=1, cval=np.nan) for at in sides)).T for p in planes
            ]
            rows = np.dstack([gaps[1], gaps[2], offsets, -gaps[0]])
            rows[np.isnan(rows).any(axis=2)] = 0  # outside the picture
            points += (np.linalg.pinv(rows[..., :4]) @ rows[..., 4:])[:, :2, 0]
        return points if (np.linalg.norm(points - rough, axis=1) < 0.3 * reach_px).all() else None

    def _search(self, picture: Array) -> Iterator[Array]:
        size = self.columns, self.rows
        if self.pattern == "chessboard":
            found, points = cv2.findChessboardCornersSB(picture, size, flags=cv2.CALIB_CB_EXHAUSTIVE)
            yield from [points] if found else []
            return
        blobs = cv2.SimpleBlobDetector.Params()
        blobs.minArea, blobs.maxArea, blobs.minDistBetweenBlobs = 12, picture.size / (size[0] * size[1]), 4
        blobs.minThreshold, blobs.maxThreshold, blobs.thresholdStep, blobs.minConvexity = 30, 230, 12, 0.85
        blobs.minRepeatability = 4  # a speck of noise lasts through fewer thresholds
        staggered = self.pattern == "staggered-circles"
        flags = cv2.CALIB_CB_ASYMMETRIC_GRID if staggered else cv2.CALIB_CB_SYMMETRIC_GRID
        detector = cv2.SimpleBlobDetector.create(blobs)
        # Clustering copes with a steep tilt, but not with stray blobs.
        for way, shown in product((0, cv2.CALIB_CB_CLUSTERING), (picture, 255 - picture)):
            found, points = cv2.findCirclesGrid(shown, size, flags=flags | way, blobDetector=detector)
            yield from [points] if found else []


def _without_dead_pixels(grey: Array) -> Floats32:
    """A pixel far outside the range of its eight neighbours is brought into it."""
    ring = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], np.uint8)
    values = grey.astype(np.float32)
    low, high = cv2.erode(values, ring), cv2.dilate(values, ring)
    return np.asarray(np.clip(values, 1.5 * low - 0.5 * high, 1.5 * high - 0.5 * low), np.float32)


def _renderings(values: Array) -> Iterator[Array]:
    """In 8 bits: by the whole picture's range, and then by local contrast, for a hot hand beside a faint board."""
    low, lower, upper, high = np.percentile(values[::2, ::2], (1, 25, 75, 99))
    yield np.clip((values - low) * (255 / (high - low + 1e-6)), 0, 255).astype(np.uint8)
    values = np.clip(values, lower - 2 * (upper - lower), upper + 2 * (upper - lower))
    reach = (max(values.shape) // 8 | 1,) * 2
    detail = values - cv2.blur(values, reach)
    spread = cv2.blur(np.abs(detail), reach)
    spread += np.percentile(spread[::4, ::4], 80) + 1e-6  # or bare noise would be raised to false circles
    yield np.clip(128 + 110 * detail / spread, 0, 255).astype(np.uint8)
