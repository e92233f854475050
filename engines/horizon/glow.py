"""Roll from the layers of a thermal sky.

Air glows more the lower one looks, so the contours of a clear sky are level, whatever the land under
them does. They also fill an area, where a skyline is one line that a single bush can tilt.
"""

import math
from functools import lru_cache

import cv2
import numpy as np

from airwatch.core.arrays import Array, Floats32
from airwatch.core.camera import Camera
from airwatch.engines.horizon.sky import on_plane

# Lengths are in pixels of the working copy, and heights count up from the skyline.
_PATCH_PX = 7
_STRIDE_PX = 3
_MARGIN_PX = 5
_TOP_PX = 55  # higher up, the glow is too faint against clouds and the lens's own shading
_EDGE_PX = 5  # the skyline's own edge votes too, to this far on either side

_FAINT_SLOPE = 0.003  # of the picture's standard deviation, per pixel
_CLEAN_SIGMA_RAD = 0.1  # of one patch at its best
_STRAY_RAD = 0.4
_FULL_SIGMA_RAD = math.radians(0.05)
_DOUBTED_SHARE = 0.08  # of a lean, so that a slanting band of cloud cannot turn a clean, straight skyline

_CELLS = np.s_[_MARGIN_PX:-_MARGIN_PX:_STRIDE_PX, _MARGIN_PX:-_MARGIN_PX:_STRIDE_PX]


def measure_lean(grey: Floats32, camera: Camera, x: float, y: float, along_rad: float) -> tuple[float, float]:
    """The angle from a line on the undistorted plane to the contours above it, and its sigma."""
    places, per_column, per_row = _grid(camera, *grey.shape)
    turn = complex(math.cos(along_rad), -math.sin(along_rad))
    places, line = places * turn, (complex(x, y) * turn).imag
    heights = (line - places.imag) / abs(per_row[len(places) // 2])
    near = np.flatnonzero((heights > -_EDGE_PX - 2) & (heights < _TOP_PX))
    heights = heights[near]

    mean, deviation = (float(value[0, 0]) for value in cv2.meanStdDev(grey))
    smooth = cv2.GaussianBlur(grey - mean, (5, 5), 0.7)
    scale = 1 / (32 * (deviation or 1))
    right, down = cv2.Scharr(smooth, -1, 1, 0, scale=scale), cv2.Scharr(smooth, -1, 0, 1, scale=scale)
    gx, gy, xx, xy, yy = (
        cv2.blur(plane, (_PATCH_PX, _PATCH_PX))[_CELLS].ravel()[near].astype(float)
        for plane in (right, down, right * right, right * down, down * down)
    )
    # Slopes are averaged with their signs, so that a sensor's stripes cancel and do not pass for layers.
    strengths = gx * gx + gy * gy + 1e-12
    wobbles = np.maximum(xx * gy * gy - 2 * xy * gx * gy + yy * gx * gx, 0) / strengths
    weights = 1 / ((wobbles + _FAINT_SLOPE**2) / strengths + _CLEAN_SIGMA_RAD**2)
    weights *= np.minimum(np.minimum((heights + _EDGE_PX + 2) / 4, (_TOP_PX - heights) / 10), 1)
    contours = (gy * per_column[near] - gx * per_row[near]) * turn
    angles = np.angle(contours * contours) / 2  # either side may be the brighter
    # A circle of equal elevation is a hyperbola in the picture, which matters through a wide lens.
    along, across = places.real[near], places.imag[near]
    angles += np.arctan2((line - across) * along, 1 + along * along + across * line)

    lean_rad = 0.0
    for _ in range(3):
        votes = weights / (1 + ((angles - lean_rad) / _STRAY_RAD) ** 2) ** 2
        votes /= votes.sum() + 1e-9
        lean_rad = float(votes @ angles)
    # In a sky without layers the edge has most of the votes, and a line through it is the better measure.
    sky_share = float(votes[heights > _EDGE_PX].sum())
    return lean_rad, math.hypot(_FULL_SIGMA_RAD / (sky_share + 0.01) ** 3, _DOUBTED_SHARE * lean_rad)


@lru_cache(maxsize=8)
def _grid(camera: Camera, height: int, width: int) -> tuple[Array, Array, Array]:
    """Each patch's place on the plane as x + iy, and how that changes with a column and with a row."""
    rows, columns = (axis[_CELLS] + 0.5 for axis in np.indices((height, width)))
    pixels = np.column_stack([columns.ravel() * camera.width / width, rows.ravel() * camera.height / height])
    places = (on_plane(pixels, camera) @ (1, 1j)).reshape(rows.shape)
    per_row, per_column = np.gradient(places, _STRIDE_PX)
    return places.ravel(), per_column.ravel(), per_row.ravel()
