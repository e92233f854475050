"""A quadrotor with six degrees of freedom, and the inner and outer loops that fly it."""

import math
from typing import NamedTuple

import numpy as np

from airwatch.core.arrays import Floats
from airwatch.core.geometry import euler_from_rotation, rotation_from_euler, rotation_from_vector, wrap_rad
from airwatch.sim.world import Flight

_GRAVITY_MPS2 = np.array([0.0, 0.0, 9.81])
_MASS_KG, _INERTIA_KGM2 = 1.5, np.array([0.02, 0.02, 0.035])
_DRAG_PS = 0.2
_MOTOR_LAG_S, _MOST_THRUST_N = 0.03, 8.0
# Thrust and the three torques, from the four rotors of an X.
_MIXER = np.array([[1, 1, 1, 1], [-1, 1, 1, -1], [1, -1, 1, -1], [1, 1, -1, -1]]) * [
    [1],
    [0.16],
    [0.16],
    [0.02],
]
_UNMIXER = np.linalg.inv(_MIXER)

_POSITION_PS, _VELOCITY_PS, _INTEGRAL_PS2 = 1.0, 2.5, 0.6
_ATTITUDE_PS, _RATE_PS = np.array([7.0, 7.0, 2.8]), np.array([18.0, 18.0, 8.0])
_STEEPEST = math.tan(math.radians(40))
_FASTEST_YAW_RADPS, _MOST_YAW_TORQUE_NM = 2.0, 0.12


class Target(NamedTuple):
    position_ned_m: Floats
    velocity_ned_mps: Floats = np.zeros(3)
    acceleration_ned_mps2: Floats = np.zeros(3)
    yaw_rad: float = 0.0


def flight_on(target: Target) -> Flight:
    """A quadrotor that is exactly on its target, tilted as it must be."""
    force = target.acceleration_ned_mps2 + _DRAG_PS * target.velocity_ned_mps - _GRAVITY_MPS2
    return Flight(
        target.position_ned_m, target.velocity_ned_mps, (*_tilt_for(force, target.yaw_rad), target.yaw_rad)
    )


def _tilt_for(force_ned: Floats, yaw_rad: float) -> tuple[float, float]:
    north, east, down = force_ned.tolist()
    sine, cosine = math.sin(yaw_rad), math.cos(yaw_rad)
    forward, right = north * cosine + east * sine, east * cosine - north * sine
    return math.atan2(right, math.hypot(forward, down)), math.atan2(-forward, -down)


class Quadrotor:
    def __init__(self, start: Target) -> None:
        self.flight = flight_on(start)
        self._rotation, self._rate_radps = self.flight.ned_from_body, np.zeros(3)
        self._thrusts_n = np.full(4, _MASS_KG * _GRAVITY_MPS2[2] / 4)
        self._trim_mps2 = np.zeros(3)

    def step(self, dt_s: float, target: Target, wind_ned_mps: Floats) -> Flight:
        wanted_n = np.minimum(np.maximum(_UNMIXER @ self._control(dt_s, target), 0), _MOST_THRUST_N)
        self._thrusts_n += (wanted_n - self._thrusts_n) * (1 - math.exp(-dt_s / _MOTOR_LAG_S))
        wrench, (p, q, r), (ix, iy, iz) = _MIXER @ self._thrusts_n, self._rate_radps, _INERTIA_KGM2
        gyroscopic_nm = ((iz - iy) * q * r, (ix - iz) * r * p, (iy - ix) * p * q)
        self._rate_radps = self._rate_radps + (wrench[1:] - gyroscopic_nm) * (dt_s / _INERTIA_KGM2)
        self._rotation = self._rotation @ rotation_from_vector(self._rate_radps * dt_s)
        before = self.flight.velocity_ned_mps
        lift_mps2 = self._rotation[:, 2] * (wrench[0] / _MASS_KG)
        velocity = before + dt_s * (_GRAVITY_MPS2 - lift_mps2 - _DRAG_PS * (before - wind_ned_mps))
        position = self.flight.position_ned_m + (before + velocity) * (dt_s / 2)
        self.flight = Flight(position, velocity, euler_from_rotation(self._rotation))
        return self.flight

    def _control(self, dt_s: float, target: Target) -> Floats:
        """Thrust and torques. The outer loop inverts the dynamics, and knows nothing of the wind."""
        flight = self.flight
        wanted_mps = target.velocity_ned_mps + _POSITION_PS * (target.position_ned_m - flight.position_ned_m)
        error_mps = wanted_mps - flight.velocity_ned_mps
        force = target.acceleration_ned_mps2 + _VELOCITY_PS * error_mps + self._trim_mps2
        force += _DRAG_PS * flight.velocity_ned_mps - _GRAVITY_MPS2
        force[2] = min(max(force[2], -16.0), -4.0)
        if (excess := math.hypot(force[0], force[1]) / (-force[2] * _STEEPEST)) > 1:
            force[:2] /= excess
        else:
            self._trim_mps2 += error_mps * (_INTEGRAL_PS2 * dt_s)
        yaw_rad = flight.euler_rad[2]
        turn = self._rotation.T @ rotation_from_euler(*_tilt_for(force, yaw_rad), yaw_rad)
        error_rad = np.array([turn[2, 1] - turn[1, 2], turn[0, 2] - turn[2, 0], turn[1, 0] - turn[0, 1]]) / 2
        yawing_radps = _ATTITUDE_PS[2] * wrap_rad(target.yaw_rad - yaw_rad)
        yawing_radps = min(max(yawing_radps, -_FASTEST_YAW_RADPS), _FASTEST_YAW_RADPS)
        rate_radps = _ATTITUDE_PS * error_rad + yawing_radps * self._rotation[2]
        roll, pitch, yaw = (_INERTIA_KGM2 * _RATE_PS * (rate_radps - self._rate_radps)).tolist()
        thrust_n = -_MASS_KG * force[2] / max(self._rotation[2, 2], 0.5)
        return np.array([thrust_n, roll, pitch, min(max(yaw, -_MOST_YAW_TORQUE_NM), _MOST_YAW_TORQUE_NM)])
