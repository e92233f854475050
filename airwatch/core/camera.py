"""The camera model: pixels to directions and back.

Pixel (0, 0) covers 0 to 1 on both axes, as in boxes. Calibration files follow OpenCV, whose
pixel centres lie on whole numbers.
"""

import math
from typing import Literal

import cv2
import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import ArrayLike

from airwatch.core.arrays import Floats
from airwatch.core.errors import InputError
from airwatch.core.geometry import rotation_from_euler
from airwatch.core.messages.base import Vector
from airwatch.core.settings.base import Positive, Table
from airwatch.core.settings.camera import CameraSettings
from airwatch.core.settings.reading import read_toml

# The default of five rounds leaves a pixel of error in a wide lens's corners. OpenCV 4 has another name for this.
_undistort = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)
_UNDISTORTED = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 50, 1e-6)


class Calibration(Table, kw_only=True, frozen=True):
    """A calibration file."""

    format: Literal[1]
    width: int
    height: int
    fx: Positive
    fy: Positive
    cx: Positive
    cy: Positive
    distortion: tuple[float, float, float, float, float] = (0, 0, 0, 0, 0)  # k1, k2, p1, p2, k3

    def camera(self) -> "Camera":
        return Camera(
            width=self.width,
            height=self.height,
            fx=self.fx,
            fy=self.fy,
            cx=self.cx + 0.5,
            cy=self.cy + 0.5,
            distortion=self.distortion,
        )


class Camera(Struct, kw_only=True, frozen=True):
    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    distortion: tuple[float, ...] = ()
    mount_rad: Vector = (0.0, 0.0, 0.0)  # roll, pitch and yaw from looking along the nose
    mount_sigma_rad: float = 0.0

    @classmethod
    def from_hfov(cls, width: int, height: int, hfov_deg: float, pixel_aspect: float = 1.0) -> "Camera":
        """An ideal lens. `pixel_aspect` is a pixel's height over its width."""
        fx = width / 2 / math.tan(math.radians(hfov_deg) / 2)
        return cls(width=width, height=height, fx=fx, fy=fx / pixel_aspect, cx=width / 2, cy=height / 2)

    @property
    def body_from_camera(self) -> Floats:
        """The camera's own frame is forward-right-down too."""
        return rotation_from_euler(*self.mount_rad)

    def directions_body(self, pixels: ArrayLike) -> Floats:
        """Unit vectors through rows of (x, y)."""
        plane = (np.asarray(pixels, float).reshape(-1, 2) - (self.cx, self.cy)) / (self.fx, self.fy)
        if any(self.distortion) and len(plane):
            terms = np.array(self.distortion)
            plane = _undistort(plane[:, None], np.eye(3), terms, R=None, P=None, criteria=_UNDISTORTED)[:, 0]
        rays = np.concatenate([np.ones((len(plane), 1)), plane], axis=1)
        return np.asarray(rays / np.sqrt((rays * rays).sum(axis=1, keepdims=True)) @ self.body_from_camera.T)

    def pixels(self, directions_body: ArrayLike) -> Floats:
        """Rows of (x, y), which may lie outside the image. NaN for what the lens cannot see."""
        rays = np.asarray(directions_body, float).reshape(-1, 3) @ self.body_from_camera
        plane = rays[:, 1:] / np.where(rays[:, :1] > 1e-9, rays[:, :1], np.nan)
        if any(self.distortion) and len(plane):
            # Far off the axis, the polynomial folds back into the image.
            furthest = self.width * (2 * self.cx < self.width), self.height * (2 * self.cy < self.height)
            edge = np.abs(self.directions_body(furthest) @ self.body_from_camera)[0]
            plane[np.hypot(*plane.T) > 1.2 * math.hypot(*edge[1:]) / edge[0]] = np.nan
            points = np.concatenate([plane, np.ones((len(plane), 1))], axis=1)
            plane = cv2.projectPoints(points, np.zeros(3), np.zeros(3), np.eye(3), np.array(self.distortion))[
                0
            ][:, 0]
        return np.asarray(plane * (self.fx, self.fy) + (self.cx, self.cy))


class Lens:
    """A configured camera whose image size is known only once a frame has arrived."""

    def __init__(self, settings: CameraSettings) -> None:
        self._settings = settings
        self._calibration = read_toml(settings.calibration, Calibration) if settings.calibration else None

    def camera(self, width: int, height: int) -> Camera:
        settings, known = self._settings, self._calibration
        if known is None:
            assert settings.hfov_deg is not None  # the settings insist on one of the two
            lens = Camera.from_hfov(
                width, height, settings.hfov_deg, 2.0 if settings.field != "both" else 1.0
            )
        elif (width, height) == (known.width, known.height):
            lens = known.camera()
        else:
            raise InputError(
                f"{settings.calibration} is for {known.width}x{known.height} images but the camera gives "
                f"{width}x{height}; calibrate at the size in use, after cropping."
            )
        roll, pitch, yaw = map(math.radians, (settings.roll_deg, settings.pitch_deg, settings.yaw_deg))
        return replace(
            lens, mount_rad=(roll, pitch, yaw), mount_sigma_rad=math.radians(settings.mount_sigma_deg)
        )
