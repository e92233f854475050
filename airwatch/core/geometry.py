"""Frames of reference. Body is forward-right-down, local is north-east-down, and `a_from_b` turns b into a."""

import math

import numpy as np
from numpy.typing import ArrayLike

from airwatch.core.arrays import Floats
from airwatch.core.messages.base import Vector
from airwatch.core.messages.ownship import OwnshipState


def rotation_from_euler(roll_rad: float, pitch_rad: float, yaw_rad: float) -> Floats:
    """The matrix `parent_from_child`, for a child turned by yaw, then pitch, then roll."""
    sr, sp, sy = math.sin(roll_rad), math.sin(pitch_rad), math.sin(yaw_rad)
    cr, cp, cy = math.cos(roll_rad), math.cos(pitch_rad), math.cos(yaw_rad)
    return np.array(
        [
            [cp * cy, sr * sp * cy - cr * sy, cr * sp * cy + sr * sy],
            [cp * sy, sr * sp * sy + cr * cy, cr * sp * sy - sr * cy],
            [-sp, sr * cp, cr * cp],
        ]
    )


def euler_from_rotation(rotation: Floats) -> Vector:
    """Roll, pitch and yaw. Pointing straight up or down, where the two are one, roll is folded into yaw."""
    (xx, xy, _), (yx, yy, _), (zx, zy, zz) = rotation.tolist()
    level = math.hypot(xx, yx)
    pitch_rad = math.atan2(-zx, level)
    if level < 1e-8:
        return 0.0, pitch_rad, math.atan2(-xy, yy)
    return math.atan2(zy, zz), pitch_rad, math.atan2(yx, xx)


def rotation_from_quaternion(w: float, x: float, y: float, z: float) -> Floats:
    s = 2 / (w * w + x * x + y * y + z * z)
    return np.array(
        [
            [1 - s * (y * y + z * z), s * (x * y - z * w), s * (x * z + y * w)],
            [s * (x * y + z * w), 1 - s * (x * x + z * z), s * (y * z - x * w)],
            [s * (x * z - y * w), s * (y * z + x * w), 1 - s * (x * x + y * y)],
        ]
    )


def rotation_from_vector(turn_rad: ArrayLike) -> Floats:
    """A turn about the vector, by its length."""
    x, y, z = np.asarray(turn_rad).tolist()
    angle = math.hypot(x, y, z)
    scale = math.sin(angle / 2) / angle if angle else 0.5
    return rotation_from_quaternion(math.cos(angle / 2), x * scale, y * scale, z * scale)


def vector_from_rotation(rotation: Floats) -> Floats:
    """The inverse of `rotation_from_vector`, for turns of less than half a circle."""
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = rotation.tolist()
    axis = (zy - yz, xz - zx, yx - xy)
    length = math.hypot(*axis)
    return np.multiply(axis, math.atan2(length, xx + yy + zz - 1) / length if length else 0.0)


def ned_from_body(state: OwnshipState | None) -> Floats | None:
    """Own attitude, or None unless roll, pitch and heading are all known."""
    if state is None or state.roll_rad is None or state.pitch_rad is None or state.yaw_rad is None:
        return None
    return rotation_from_euler(state.roll_rad, state.pitch_rad, state.yaw_rad)


def direction_from_angles(azimuth_rad: float, elevation_rad: float) -> Floats:
    level = math.cos(elevation_rad)
    return np.array([level * math.cos(azimuth_rad), level * math.sin(azimuth_rad), -math.sin(elevation_rad)])


def angles_from_direction(direction: ArrayLike) -> tuple[float, float]:
    """Azimuth, clockwise from the first axis, and elevation, up."""
    x, y, z = np.asarray(direction).tolist()
    return math.atan2(y, x), math.atan2(-z, math.hypot(x, y))


def wrap_rad(angle_rad: float) -> float:
    return math.remainder(angle_rad, math.tau)


def as_vector(values: ArrayLike) -> Vector:
    """Plain floats, as messages need them."""
    x, y, z = np.asarray(values, float).tolist()
    return x, y, z
