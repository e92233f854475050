"""Hot points take turns: one that was plainly background gives up its place for a few frames.

Twigs and roofs outrank a faint speck in every frame. Without turns, the speck would never be examined.
"""

import numpy as np

from airwatch.core.arrays import Floats, Floats32
from airwatch.engines.imaging.motion import Motion
from airwatch.engines.imaging.search_area import CELL_PX

_REST_FRAMES = 4
_MAX_GAP_S = 0.2
_RESTING_SHARE = 0.1  # of its claim
_CORNERS = np.array([(-0.5, -0.5), (0.5, -0.5), (-0.5, 0.5), (0.5, 0.5)])


class Turns:
    """Call `claims` and then `rest` for each frame."""

    def __init__(self) -> None:
        self._resting: Floats = np.empty((0, 3))  # x, y and frames left

    def claims(self, priority: Floats32, favoured: Floats32, motion: Motion, dt_s: float) -> Floats32:
        """The grid of priorities, lowered around the points that rest. None rests in a `favoured` circle."""
        resting = self._resting[(self._resting[:, 2] > 0) & (dt_s <= _MAX_GAP_S)]
        if len(resting):
            resting = np.column_stack([motion.carry(resting[:, :2]), resting[:, 2] - 1])
        apart_px = np.maximum(*(np.abs(resting[:, None, axis] - favoured[:, axis]) for axis in (0, 1)))
        free = (apart_px > favoured[:, 2] + 1.5 * CELL_PX).all(axis=1)
        self._resting = resting = resting[np.isfinite(resting[:, 0]) & free]
        cells = np.clip(resting[:, None, :2] / CELL_PX + _CORNERS, 0, np.subtract(priority.shape[::-1], 1))
        columns, rows = cells.astype(int).T
        lowered = priority.copy()
        lowered[rows, columns] *= _RESTING_SHARE
        return lowered

    def rest(self, points_px: Floats) -> None:
        self._resting = np.vstack([self._resting, np.insert(points_px, 2, _REST_FRAMES, axis=1)])
