"""Pictures of smoke whose truth is known."""

import functools
import math

import cv2
import numpy as np

from airwatch.core.camera import Camera
from airwatch.core.geometry import rotation_from_euler
from airwatch.sim.plume import COLOURS, Smoke, draw_plume
from airwatch.sim.textures import fractal

HFOV_DEG = 43


@functools.cache
def _heath(size):
    rng = np.random.default_rng(7)
    shade, tint = (fractal(size[::-1], rng, 48, 2, roughness)[..., None] for roughness in (0.9, 0.6))
    return cv2.convertScaleAbs(np.exp(0.25 * shade) * (55, 95, 80) + tint * (2, 0, 9))


def heath(size=(480, 320)):
    return _heath(size).copy()


def with_plume(colour="orange", range_m=160, depression_deg=15, size=(480, 320), t_s=0.0, **smoke):
    """The camera looks north, straight at the source."""
    image, attitude = heath(size), rotation_from_euler(0, -math.radians(depression_deg), 0)
    camera = Camera.from_hfov(*size, HFOV_DEG)
    plume = Smoke(colour_bgr=COLOURS[colour], **smoke)
    return image, draw_plume(image, plume, camera, attitude, attitude[:, 0] * range_m, t_s)
