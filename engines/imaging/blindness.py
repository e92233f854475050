"""What gives away a covered lens, or a lost signal, on any camera."""

import cv2
import numpy as np

from airwatch.core.arrays import Array, Floats
from airwatch.core.camera import Camera

NO_SCENE = "the picture shows no scene; the lens may be covered"
NO_GROUND = "ground should be in view and is not; the lens may be covered, or in cloud"

_GROUND_DOWN = 0.03  # the sine of a depression that is surely below the horizon
_SNOW_GREYS, _SNOW_LIKENESS = 25.0, 0.05


def expects_ground(camera: Camera, attitude: Floats | None) -> bool:
    if attitude is None:
        return False
    corners = [(x * camera.width, y * camera.height) for x in (0.1, 0.9) for y in (0.1, 0.9)]
    return bool((camera.directions_body(corners) @ attitude[2]).max() > _GROUND_DOWN)


def only_static(image: Array, previous: Array | None) -> str | None:
    """Strong noise with nothing in common from frame to frame. A sensor's own noise has a fixed pattern."""
    if image.dtype != np.uint8 or previous is None or pixel_noise(image) < _SNOW_GREYS:
        return None
    likeness = cv2.matchTemplate(image, previous, cv2.TM_CCOEFF_NORMED).item()
    return "the picture is only static" if likeness < _SNOW_LIKENESS else None


def pixel_noise(image: Array) -> float:
    """The standard deviation of a pixel, from differences between neighbours on a few rows."""
    rows = image[:: max(len(image) // 8, 1)].astype(np.float32)
    return float(np.abs(rows[:, 2:] - rows[:, :-2]).mean()) / 1.13
