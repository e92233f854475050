"""Calm or strong, from one view of a plume."""

import math

import numpy as np

from airwatch.core.arrays import Floats
from airwatch.core.observations.smoke import Wind
from airwatch.engines.smoke.shape import Shape

_STRONG_ELONGATION = 10.0  # the paper's limit
_MAX_ELONGATION = 50.0  # no plume on the ground is longer for its width
_CLIMB = 0.15  # of smoke in a strong wind, over the distance that it travels
_MIN_SINE = 0.05
_TAPERED = 1.15
_ROUND = 3.0


def judge_wind(shape: Shape, ends_ned: Floats | None) -> Wind:
    """`ends_ned` are the directions to its origin and its tip, where the camera's attitude is known."""
    if ends_ned is None:
        sideways, upwards = np.abs(shape.tip - shape.origin)[0], (shape.origin - shape.tip)[1]
        if shape.elongation < _STRONG_ELONGATION:
            return "calm"
        return "unknown" if upwards > sideways else "strong"

    origin, step = ends_ned[0], ends_ned[1] - ends_ned[0]
    sine, cosine = max(origin[2], _MIN_SINE), math.hypot(origin[0], origin[1])
    bearing_rad = math.atan2(origin[1], origin[0])
    right = np.array([-math.sin(bearing_rad), math.cos(bearing_rad), 0])
    sideways, upwards = abs(step @ right), step @ np.cross(right, origin)
    # Smoke that blows along the line of sight looks short, but as thick as it is.
    shortening = min(sine + _CLIMB * cosine, 1) if upwards > 0 else sine
    stretch = (sideways**2 + (upwards / shortening) ** 2) / max(sideways**2 + upwards**2, 1e-18)
    elongation = shape.elongation * stretch
    if elongation < _STRONG_ELONGATION:
        return "calm"
    if upwards > 0.6 * sideways and cosine > sine:  # it blows away from us, or it rises in still air
        return "calm" if elongation > _MAX_ELONGATION else "unknown"
    if shape.taper < _TAPERED and stretch < 2 and 1 / _ROUND < shape.elongation * sine**2 < _ROUND:
        return "unknown"  # a round pool of smoke looks just so at a low angle
    return "strong"
