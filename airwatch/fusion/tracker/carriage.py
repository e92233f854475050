"""How own-ship carries a sensor from one scan to the next.

Only velocity and attitude are used, so a jump in the GNSS position moves no track. The working axes are
north-east-down while the attitude is whole; after that they are held as steady as what is left allows.
"""

import math
from typing import NamedTuple

import numpy as np

from airwatch.core.arrays import Floats
from airwatch.core.clock import SECOND
from airwatch.core.geometry import (
    euler_from_rotation,
    ned_from_body,
    rotation_from_euler,
    rotation_from_vector,
)
from airwatch.core.messages import OwnshipState
from airwatch.fusion.poses import UNSEEN_TURN_RADPS

_UNSTATED_TILT_SIGMA_RAD, _UNSTATED_YAW_SIGMA_RAD = math.radians(0.5), math.radians(2.0)
_GYRO_SPAN_S = 0.3  # over longer steps, two readings of the gyro do not tell the turn between them
_FASTEST_YAW_RADPS = 3.5
_SMALLEST_JOLT_RAD = 0.005
_HARDEST_MPS2 = 30.0


class Carriage(NamedTuple):
    """Own-ship at one scan, and what happened since the one before."""

    t_ns: int
    axes_from_body: Floats = np.eye(3)
    velocity_mps: Floats = np.zeros(3)  # the last that was known
    rate_radps: Floats | None = None
    in_world: bool = False  # the axes are north-east-down
    has_velocity: bool = False
    steadied: bool = False  # own turning is taken out, by the attitude or by the gyro
    tilt_variance: float = 0.0
    yaw_variance: float = 0.0
    dt_s: float = 0.0
    gained_mps: Floats = np.zeros(3)  # real acceleration
    corrected_mps: Floats = np.zeros(3)  # a change in what is believed, not in the motion
    new_from_old: Floats | None = None  # the axes jumped: a heading reset, or an attitude regained
    doubt_rad: float = 0.0  # how well that jump is known
    jolt_rad: float = 0.0  # a smaller step in the heading, which may or may not have been a real turn
    yaw_radps: float = 0.0  # over the last step, where there is no gyro

    @property
    def moved_m(self) -> Floats:
        return (self.velocity_mps - self.gained_mps / 2) * self.dt_s

    def after(self, t_ns: int, own: OwnshipState | None) -> "Carriage":
        dt_s = max(t_ns - self.t_ns, 0) / SECOND
        rate = None if own is None or own.rate_body_radps is None else np.array(own.rate_body_radps)
        carried, slack_radps = self.axes_from_body, _FASTEST_YAW_RADPS
        if gyro := rate is not None and self.rate_radps is not None and dt_s <= _GYRO_SPAN_S:
            assert rate is not None and self.rate_radps is not None
            carried = carried @ rotation_from_vector((rate + self.rate_radps) * (dt_s / 2))
            slack_radps = 0.3 + math.dist(rate, self.rate_radps)
        axes = ned_from_body(own)
        if own is None or axes is None:
            if own is not None and own.roll_rad is not None and own.pitch_rad is not None:
                carried = rotation_from_euler(own.roll_rad, own.pitch_rad, euler_from_rotation(carried)[2])
            return Carriage(t_ns, carried, self.velocity_mps, rate, steadied=gyro, dt_s=dt_s)

        jump: Floats | None = axes @ carried.T
        jolt_rad = yaw_radps = 0.0
        if self.in_world and jump is not None:
            yaw_rad = math.atan2(jump[1, 0] - jump[0, 1], jump[0, 0] + jump[1, 1])
            jump = rotation_from_euler(0, 0, yaw_rad) if abs(yaw_rad) > 0.015 + slack_radps * dt_s else None
            if jump is None and 0 < dt_s <= _GYRO_SPAN_S:
                jolt_rad, yaw_radps = abs(yaw_rad - (0 if gyro else self.yaw_radps * dt_s)), yaw_rad / dt_s
        before = self.velocity_mps if jump is None else jump @ self.velocity_mps
        velocity = before if own.velocity_ned_mps is None else np.array(own.velocity_ned_mps, float)
        change, none = velocity - before, np.zeros(3)
        real = self.has_velocity and jump is None and math.hypot(*change) < 1.0 + _HARDEST_MPS2 * dt_s
        return Carriage(
            t_ns,
            axes,
            velocity,
            rate,
            in_world=True,
            has_velocity=own.velocity_ned_mps is not None,
            steadied=True,
            tilt_variance=_stated(own.tilt_sigma_rad, _UNSTATED_TILT_SIGMA_RAD) ** 2,
            yaw_variance=_stated(own.yaw_sigma_rad, _UNSTATED_YAW_SIGMA_RAD) ** 2,
            dt_s=dt_s,
            gained_mps=change if real else none,
            corrected_mps=none if real else change,
            new_from_old=jump,
            jolt_rad=jolt_rad if jolt_rad > _SMALLEST_JOLT_RAD else 0.0,
            yaw_radps=yaw_radps,
            doubt_rad=0.003 + (0.05 if gyro else UNSEEN_TURN_RADPS) * dt_s,
        )


def _stated(sigma: float | None, otherwise: float) -> float:
    return otherwise if sigma is None else sigma
