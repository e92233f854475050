"""Pictures that say nothing about the sky: frozen, blank, covered, or a grabber's snow."""

import cv2
import numpy as np

from airwatch.core.arrays import Array, Floats
from airwatch.core.camera import Camera
from airwatch.engines.imaging.blindness import NO_GROUND, NO_SCENE, expects_ground, only_static, pixel_noise
from airwatch.engines.imaging.hotspots import Pyramid

_BLANK_GREYS = 2.5  # a camera's gain control never leaves a picture this flat
_SCENE_SIGMA = 1.5  # in raw counts even a clear sky is warmer low down, by many times the noise
_EDGE_SIGMA, _SURE_EDGE_SIGMA = 2.0, 4.0


def no_picture(image: Array, previous: Array | None) -> str | None:
    """Why this frame is not worth searching, if it is not."""
    low, high = cv2.minMaxLoc(image)[:2]
    if high - low <= (_BLANK_GREYS if image.dtype == np.uint8 else 0):
        return "the picture is blank"
    return only_static(image, previous)


def no_scene(image: Array, pyramid: Pyramid, camera: Camera, attitude: Floats | None) -> str | None:
    """Why a frame in which nothing was found should not be taken for empty sky, if it should not."""
    noise, spread = pixel_noise(pyramid[0]), float(np.ptp(pyramid[4]))
    if spread <= (_BLANK_GREYS if image.dtype == np.uint8 and noise < 1 else 0) or (
        image.dtype != np.uint8 and spread < _SCENE_SIGMA * noise
    ):
        return NO_SCENE
    if expects_ground(camera, attitude) and _sharpest_edge(pyramid) < _EDGE_SIGMA * noise:
        return NO_GROUND
    return None


def maybe_covered(image: Array, pyramid: Pyramid) -> str | None:
    """Gain control stretches the noise of a clear sky and of a lens cap alike, so 8 bits cannot tell them apart."""
    if image.dtype == np.uint8 and _sharpest_edge(pyramid) < _SURE_EDGE_SIGMA * pixel_noise(pyramid[0]):
        return "the picture shows only noise: a clear sky, or a covered lens"
    return None


def _sharpest_edge(pyramid: Pyramid) -> float:
    return cv2.norm(cv2.Laplacian(pyramid[3], -1)[1:-1, 1:-1], cv2.NORM_INF)
