"""What both methods start from and end with: a shrunken picture, and the skyline in it."""

from typing import NamedTuple

import cv2
import numpy as np

from airwatch.core.arrays import Array, Floats, Floats32
from airwatch.core.camera import Camera

_SIDE_PX, _MIN_SIDE_PX = 160, 24


class Skyline(NamedTuple):
    mask: Array  # True for sky; it spans the whole picture
    points: Floats  # rows of (x, y) where sky meets ground, as fractions of the picture, from left to right
    certainty: float  # that this is ground against sky, from 0 to 1, however ragged the edge is


def working_copy(image: Array) -> Floats32:
    scale = _SIDE_PX / max(image.shape[:2])
    height, width = (max(round(side * scale), _MIN_SIDE_PX) for side in image.shape[:2])
    return shrink(image, width, height)


def shrink(image: Array, width: int, height: int) -> Floats32:
    """By halves, which average as INTER_AREA does in a fraction of its time."""
    if image.dtype not in (np.uint8, np.uint16) and not (
        image.dtype == np.float32 and cv2.checkRange(image)[0]
    ):
        image = np.nan_to_num(image.astype(np.float32), posinf=0, neginf=0)
    while image.shape[:2] != (height, width):
        size = max(image.shape[1] // 2, width), max(image.shape[0] // 2, height)
        image = cv2.resize(image, size, interpolation=cv2.INTER_LINEAR)
    return np.ascontiguousarray(image, np.float32)


def grey_only(image: Array) -> Array | None:
    """The one plane of a picture without colour, which a video file may have stored as three."""
    if image.ndim == 2:
        return image
    blue, green, red = cv2.split(image)
    return green if cv2.norm(blue, red, cv2.NORM_L1) <= 0.005 * cv2.norm(green, cv2.NORM_L1) else None


def on_plane(pixels: Floats, camera: Camera) -> Floats:
    """Undistorted, at a focal length of 1."""
    rays = camera.directions_body(pixels) @ camera.body_from_camera
    return np.asarray(rays[:, 1:] / rays[:, :1])


def ramp(value: float, zero_at: float, one_at: float) -> float:
    return min(max((value - zero_at) / (one_at - zero_at), 0.0), 1.0)
