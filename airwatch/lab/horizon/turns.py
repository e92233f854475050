"""What a camera would have seen had it been turned by known angles."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from msgspec.structs import replace

from airwatch.core.arrays import Array, Floats
from airwatch.core.camera import Camera
from airwatch.core.geometry import euler_from_rotation, rotation_from_euler
from airwatch.core.observations.camera import Horizon


class Turned(NamedTuple):
    image: Array
    camera: Camera
    old_from_new: Floats

    def attitude(self, unturned: Horizon) -> tuple[float, float]:
        """The roll and pitch that this view has, if the unturned one had those."""
        rotation = rotation_from_euler(unturned.roll_rad, unturned.pitch_rad, 0) @ self.old_from_new
        return euler_from_rotation(rotation)[:2]

    def columns_in_view(self, unturned: Horizon, camera: Camera) -> range:
        """The columns of the unturned picture whose piece of the horizon this view holds."""
        x = np.arange(camera.width) + 0.5
        rays = camera.directions_body(np.column_stack([x, unturned.slope * x + unturned.intercept]))
        pixels = self.camera.pixels(rays @ self.old_from_new)
        inside = np.flatnonzero(
            ((pixels > 0) & (pixels < (self.camera.width, self.camera.height))).all(axis=1)
        )
        return range(inside[0], inside[-1] + 1) if len(inside) else range(0)


def turn(
    image: Array, camera: Camera, roll_rad: float, pitch_rad: float, window: Camera | None = None
) -> Turned:
    """Cropped to `window`, or to the largest central one that holds only real pixels."""
    window = window or largest_window(camera, [(roll_rad, pitch_rad)])
    old_from_new = rotation_from_euler(roll_rad, pitch_rad, 0)
    corners, sources = _corners(camera, window, old_from_new)
    to_source = cv2.getPerspectiveTransform(
        corners.astype(np.float32) - 0.5, sources.astype(np.float32) - 0.5
    )
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    seen = cv2.warpPerspective(
        image, to_source, (window.width, window.height), flags=flags, borderMode=cv2.BORDER_REPLICATE
    )
    return Turned(seen, window, old_from_new)


def largest_window(camera: Camera, turns: Sequence[Sequence[float]]) -> Camera:
    """That holds only real pixels at each of these rolls and pitches."""
    for percent in range(100, 0, -1):
        width, height = camera.width * percent // 100, camera.height * percent // 100
        window = replace(camera, width=width, height=height, cx=width / 2, cy=height / 2)
        if all(fits(camera, window, roll_rad, pitch_rad) for roll_rad, pitch_rad in turns):
            break
    return window


def fits(camera: Camera, window: Camera, roll_rad: float, pitch_rad: float) -> bool:
    _, sources = _corners(camera, window, rotation_from_euler(roll_rad, pitch_rad, 0))
    return bool(((sources >= 0) & (sources <= (camera.width, camera.height))).all())


def _corners(camera: Camera, window: Camera, old_from_new: Floats) -> tuple[Array, Floats]:
    """The window's own, and where they lie in the unturned picture."""
    corners = np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * (window.width, window.height)
    return corners, camera.pixels(window.directions_body(corners) @ old_from_new.T)
