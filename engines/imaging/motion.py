"""How the sky moved across the picture since the last frame: by the INS where there is one, else from the image."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from airwatch.core.arrays import Array, Floats
from airwatch.core.camera import Camera
from airwatch.core.clock import SECOND
from airwatch.core.geometry import ned_from_body, rotation_from_vector
from airwatch.core.messages import OwnshipState
from airwatch.engines.imaging.hotspots import Pyramid

_WORKING_WIDTH_PX = 160
_GRID = (np.mgrid[:6, :5].reshape(2, -1).T + 0.5) / (6, 5)
_MIN_AGREEING = 6
# Drifting cloud and passing ground also move the picture, but slowly. Only more than this proves a turn.
_PROVEN_BY_IMAGE_WIDTHS_PER_S = 0.15
_PROVEN_BY_INS_PX_PER_S = 10.0
_RIGID_SHARE, _RIGID_ZOOM = 0.7, 0.003


class Motion(NamedTuple):
    carry: Callable[[Floats], Floats]  # rows of (x, y) in the last frame, to where that sky is now
    known: bool
    turning_px_per_s: float  # sky that moves faster than this shows that the camera itself turned


UNKNOWN = Motion(lambda points_px: points_px, False, np.inf)


def attitude_at(own: OwnshipState | None, t_ns: int) -> Floats | None:
    """`ned_from_body`, carried from its measurement to the time of capture."""
    rotation = ned_from_body(own)
    if own is None or rotation is None or own.rate_body_radps is None:
        return rotation
    return rotation @ rotation_from_vector(np.multiply(own.rate_body_radps, (t_ns - own.t_ns) / SECOND))


class MotionMeter:
    def __init__(self) -> None:
        self._attitude: Floats | None = None
        self._small: Array | None = None

    def measure(self, pyramid: Pyramid, camera: Camera, attitude: Floats | None) -> Motion:
        before, self._attitude = self._attitude, attitude
        if attitude is None:
            return self._from_image(pyramid)
        self._small = None
        if before is None:
            return UNKNOWN
        turn = before.T @ attitude

        def carry(points_px: Floats) -> Floats:
            return camera.pixels(camera.directions_body(points_px + 0.5) @ turn) - 0.5

        return Motion(carry, True, _PROVEN_BY_INS_PX_PER_S)

    def _from_image(self, pyramid: Pyramid) -> Motion:
        level = next((n for n, image in enumerate(pyramid) if image.shape[1] <= _WORKING_WIDTH_PX), 0)
        # Local detail on a soft scale, so that a change of gain is no motion and hot ground hides no cloud.
        grey = (
            pyramid[level]
            if pyramid[level].ndim == 2
            else cv2.cvtColor(pyramid[level], cv2.COLOR_BGR2GRAY).astype(np.float32)
        )
        detail = grey - cv2.blur(grey, (9, 9))
        size = np.abs(detail)
        small = cv2.convertScaleAbs(detail / (size + (2 * cv2.mean(size)[0] + 1e-3)), None, 127, 128)
        before, self._small = self._small, small
        if before is None:
            return UNKNOWN
        starts = (_GRID * small.shape[::-1]).astype(np.float32)
        stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.03)
        ends, found, _ = cv2.calcOpticalFlowPyrLK(
            before, small, starts, starts.copy(), winSize=(16, 16), maxLevel=1, criteria=stop
        )
        followed = found.ravel() == 1
        if followed.sum() < _MIN_AGREEING:
            return UNKNOWN
        warp, agreeing = cv2.estimateAffinePartial2D(
            starts[followed], ends[followed], ransacReprojThreshold=0.4, maxIters=40, refineIters=2
        )
        if warp is None or agreeing.sum() < _MIN_AGREEING:
            return UNKNOWN
        linear, shift_px = warp[:, :2].T, warp[:, 2] * 2**level
        # Ground that streams past or looms is no turn, and says nothing of what holds still in the sky.
        rigid = agreeing.mean() >= _RIGID_SHARE and abs(np.hypot(*warp[0, :2]) - 1) < _RIGID_ZOOM
        turning_px_per_s = _PROVEN_BY_IMAGE_WIDTHS_PER_S * pyramid[0].shape[1] if rigid else np.inf
        return Motion(lambda points_px: points_px @ linear + shift_px, True, turning_px_per_s)
