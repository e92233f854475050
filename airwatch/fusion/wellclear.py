"""Well-clear geometry for two aircraft that keep their velocities. It holds no state.

Offsets and velocities are the intruder's less own-ship's: two horizontal axes, then the vertical one.
"""

import math
from typing import NamedTuple

from airwatch.core.geodesy import FOOT_M
from airwatch.core.messages.base import Vector

LOOK_AHEAD_S = 180.0

_STILL_M2PS2 = 1e-18  # equal velocities, but for rounding


class Volume(NamedTuple):
    """A cylinder about own-ship. With `tau_s`, it also reaches out to whatever closes on it that fast."""

    radius_m: float
    half_height_m: float
    tau_s: float = 0.0


class Threshold(NamedTuple):
    volume: Volume
    within_s: float


class Standard(NamedTuple):
    """The tests for alert levels 1, 2 and 3."""

    preventive: Threshold
    corrective: Threshold
    warning: Threshold

    @property
    def well_clear(self) -> Volume:
        return self.corrective.volume


class Approach(NamedTuple):
    """The horizontal closest approach. For a pair that is not closing, it is now."""

    time_s: float
    horizontal_m: float
    vertical_m: float  # signed, along the third axis


def _cylinders(well_clear: Volume, collision: Volume) -> Standard:
    return Standard(Threshold(well_clear, 55), Threshold(well_clear, 25), Threshold(collision, 25))


NEAR_COLLISION = Volume(500 * FOOT_M, 100 * FOOT_M)
_DO_365 = Volume(0.66 * 1852, 450 * FOOT_M, 35)
SMALL_COLLISION = Volume(2, 1)

STANDARDS = {
    "astm-f3442": _cylinders(Volume(2000 * FOOT_M, 250 * FOOT_M), NEAR_COLLISION),
    "do-365": Standard(
        Threshold(_DO_365._replace(half_height_m=700 * FOOT_M), 55),
        Threshold(_DO_365, 55),
        Threshold(_DO_365, 25),
    ),
}
# No standard covers these. They are small enough for formation flight, and neither holds a course for long.
DRONE = Standard(Threshold(Volume(5, 3), 15), Threshold(Volume(5, 3), 8), Threshold(SMALL_COLLISION, 5))
BIRD = Standard(Threshold(Volume(3, 2), 8), Threshold(Volume(3, 2), 5), Threshold(SMALL_COLLISION, 3))


def closest_approach(offset_m: Vector, velocity_mps: Vector) -> Approach:
    (x, y, z), (vx, vy, vz) = offset_m, velocity_mps
    time_s = _time_of_least(x * vx + y * vy, vx * vx + vy * vy)
    return Approach(time_s, math.hypot(x + vx * time_s, y + vy * time_s), z + vz * time_s)


def time_of_least_distance_s(offset_m: Vector, velocity_mps: Vector) -> float:
    (x, y, z), (vx, vy, vz) = offset_m, velocity_mps
    return _time_of_least(x * vx + y * vy + z * vz, vx * vx + vy * vy + vz * vz)


def _time_of_least(offset_dot_velocity: float, speed_squared: float) -> float:
    return max(0.0, -offset_dot_velocity / speed_squared) if speed_squared > _STILL_M2PS2 else 0.0


def conflict_s(volume: Volume, offset_m: Vector, velocity_mps: Vector) -> tuple[float, float] | None:
    """When the intruder enters the volume and when it leaves, within the look-ahead."""
    (x, y, z), (vx, vy, vz) = offset_m, velocity_mps
    radius_m, half_height_m, tau_s = volume
    entry_s, exit_s = 0.0, LOOK_AHEAD_S
    if vz * vz > _STILL_M2PS2:
        level_s, half_s = -z / vz, half_height_m / abs(vz)
        entry_s, exit_s = max(entry_s, level_s - half_s), min(exit_s, level_s + half_s)
    elif abs(z) > half_height_m:
        return None
    # The squared distance, less the squared radius, is a t^2 + 2 b t + c.
    a, b, c = vx * vx + vy * vy, x * vx + y * vy, x * x + y * y - radius_m * radius_m
    if a > _STILL_M2PS2:
        discriminant = b * b - a * c
        if discriminant < 0:
            return None
        # Modified tau is met where that, plus tau (a t + b), is zero.
        lead = a * tau_s / 2
        entry_s = max(entry_s, (-b - lead - math.sqrt(discriminant + lead * lead)) / a)
        exit_s = min(exit_s, (-b + math.sqrt(discriminant)) / a)
    elif c > 0:
        return None
    return (entry_s, exit_s) if entry_s <= exit_s else None


def alert_level(standard: Standard, offset_m: Vector, velocity_mps: Vector) -> int:
    for level in (3, 2, 1):
        volume, within_s = standard[level - 1]
        conflict = conflict_s(volume, offset_m, velocity_mps)
        if conflict and conflict[0] < within_s:
            return level
    return 0
