"""Which parts of a frame are searched: sky, less the sun and the airframe."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from airwatch.core.arrays import Array, Floats32
from airwatch.core.camera import Camera
from airwatch.core.errors import InputError
from airwatch.engines.imaging.sun import Sun

GROUND_PRIORITY = 0.5  # the mask may be wrong, so a striking point on the "ground" is still examined
CELL_PX = 4

# An aircraft at our own height is as often just below the skyline as above it.
_HORIZON_BAND_RAD, _MAX_BAND_SHARE = math.radians(1), 0.03
_SEARCHED_GRID = (20, 16)  # cells across and down
_SEARCHED_SHARE = 0.75


def cell_at(grid: Floats32, x: float, y: float) -> float:
    rows, columns = grid.shape
    return float(grid[min(max(int(y) // CELL_PX, 0), rows - 1), min(max(int(x) // CELL_PX, 0), columns - 1)])


class SearchArea:
    """For frames of one size. Call `set_sky` for each."""

    def __init__(self, camera: Camera, ignore: Sequence[tuple[int, int, int, int]]) -> None:
        width, height = camera.width, camera.height
        reach = math.ceil(min(_HORIZON_BAND_RAD * camera.fy, _MAX_BAND_SHARE * height) / CELL_PX)
        self._band = np.ones((2 * reach + 1, 2 * reach + 1), np.uint8)
        self._size = (math.ceil(width / CELL_PX), math.ceil(height / CELL_PX))
        self._open = np.ones(self._size[::-1], np.float32)
        for x, y, w, h in ignore:
            if x >= width or y >= height:
                raise InputError(
                    f"The `ignore` box {[x, y, w, h]} lies outside the {width}x{height} picture; "
                    "give it as [x, y, width, height], after cropping."
                )
            self._open[
                y // CELL_PX : math.ceil((y + h) / CELL_PX), x // CELL_PX : math.ceil((x + w) / CELL_PX)
            ] = 0
        self._sky: Array = self._open
        self.priority: Floats32 = self._open

    def set_sky(self, mask: Array) -> None:
        self._sky = cv2.resize(mask.astype(np.float32), self._size, interpolation=cv2.INTER_NEAREST)
        near_sky = cv2.dilate(self._sky, self._band)
        self.priority = np.asarray(np.maximum(near_sky, GROUND_PRIORITY) * self._open, np.float32)

    def open_sky(self) -> Floats32:
        """1 where the sky is well clear of the skyline and its clutter."""
        return np.asarray(cv2.erode(self._sky, self._band), np.float32)

    def priority_at(self, x: float, y: float) -> float:
        """1 in and beside the sky, `GROUND_PRIORITY` on the ground and 0 on the airframe."""
        return cell_at(self.priority, x, y)

    def searched(self, sun: Sun | None, skyline_px: int = 0) -> Array:
        """A small grid over the picture, True where a cell was searched nearly whole.

        With `skyline_px`, no part of such a cell is that close to the ground.
        """
        cells = (
            cv2.resize(self._sky * self._open, _SEARCHED_GRID, interpolation=cv2.INTER_AREA)
            >= _SEARCHED_SHARE
        )
        if skyline_px:
            side = 2 * math.ceil(skyline_px / CELL_PX) + 1
            near_ground = cv2.dilate(1 - self._sky, np.ones((side, side), np.uint8))
            cells &= cv2.resize(near_ground, _SEARCHED_GRID, interpolation=cv2.INTER_AREA) == 0
        if sun:
            scale = np.divide(_SEARCHED_GRID, self._size) / CELL_PX
            left, top = np.maximum((np.array(sun[:2]) - sun.glare_px) * scale, 0).astype(int)
            right, bottom = ((np.array(sun[:2]) + sun.glare_px) * scale).astype(int)
            cells[top : bottom + 1, left : right + 1] = False
        return cells
