"""Colour pictures, and parts of them, that say nothing about the sky: dark, dazzled or covered."""

import cv2
import numpy as np

from airwatch.core.arrays import Array, Floats
from airwatch.core.camera import Camera
from airwatch.engines.imaging.blindness import NO_GROUND, NO_SCENE, expects_ground
from airwatch.engines.visible.contrast import ColourPyramid

_LEVEL = 3
_DARK, _BURNT = 28, 251  # of the brightest of a pixel's colours, and of the dimmest
_BLIND_SHARE = 0.97
_EDGE_GREYS = 4.0
_DIMMEST_SKY, _WARMEST_SKY = 70, 12  # its blue, and its red less its blue


def exposed(pyramid: ColourPyramid) -> Array:
    """A small picture, True where there is neither too little light nor too much to see an aircraft."""
    dark, burnt = _badly_exposed(pyramid)
    return np.asarray((dark | burnt) == 0)


def no_light(pyramid: ColourPyramid) -> str | None:
    """Why this frame is not worth searching, if it is not."""
    dark, burnt = (cv2.countNonZero(mask) / mask.size for mask in _badly_exposed(pyramid))
    if dark + burnt < _BLIND_SHARE:
        first = pyramid[_LEVEL][0, 0].astype(float)
        blank = (
            cv2.inRange(pyramid[_LEVEL], first, first).all() and cv2.inRange(pyramid[0], first, first).all()
        )
        return "the picture is blank" if blank else None
    return (
        "the picture is dark: it is night, or the lens is covered"
        if dark > burnt
        else "the camera is dazzled"
    )


def no_scene(pyramid: ColourPyramid, camera: Camera, attitude: Floats | None) -> str | None:
    """Why a frame in which nothing was found should not be taken for empty sky, if it should not."""
    small = pyramid[_LEVEL]
    if cv2.norm(small, cv2.blur(small, (3, 3)), cv2.NORM_INF) > _EDGE_GREYS:
        return None
    blue, _, red = cv2.mean(small)[:3]
    if blue < _DIMMEST_SKY or red - blue > _WARMEST_SKY:
        return NO_SCENE
    return NO_GROUND if expects_ground(camera, attitude) else None


def _badly_exposed(pyramid: ColourPyramid) -> tuple[Array, Array]:
    small = pyramid[_LEVEL]
    return cv2.inRange(small, np.zeros(3), np.full(3, _DARK, float)), cv2.inRange(
        small, np.full(3, _BURNT, float), np.full(3, 255.0)
    )
