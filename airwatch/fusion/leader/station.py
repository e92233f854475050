"""The place in the formation, and the way to it."""

import math

import numpy as np

from airwatch.core.arrays import Floats
from airwatch.core.geometry import as_vector, wrap_rad
from airwatch.core.messages import SetPoint
from airwatch.core.settings.leader import LeaderSettings
from airwatch.fusion.leader.estimator import Estimate

_TOW_BAR = 2.0  # in level distances from the leader
_LONGEST_STEP_S = 0.5
_SMOOTHING_S = 0.3  # acceleration becomes tilt, so its noise would shake the camera
_STEADYING_S, _WANDER_MPS, _WANDER_MPS2 = 1.5, 0.4, 1.0
_LEASH_M = 3.0  # the set point is never further from own-ship, which bounds the speed of joining
_WIDEST_TURN_RAD = math.radians(25)  # round the leader, so that the straight way to it stays clear
_BRAKING_MPS2 = 2.0
_RETREAT_PS = 1.0
_LEVELLING_PS = 1.0
_HEADWAY_S, _MOST_HEADWAY_M = 0.72, 6.3
_YIELDING_MPS = 0.35  # the headway must not shrink during the very braking that it is for
_CLEAR_SIGMAS = 2.0


class Station:
    """The formation turns like a trailer: towards the leader's course, and not at all while that hovers."""

    def __init__(self, settings: LeaderSettings, leader_m: Floats) -> None:
        """It starts out along the line of sight to the leader, so that nothing swings round."""
        self._settings = settings
        self._bar_m = _TOW_BAR * max(math.hypot(settings.behind_m, settings.right_m), settings.stand_off_m)
        self.heading_rad = math.atan2(leader_m[1], leader_m[0]) - math.atan2(
            -settings.right_m, settings.behind_m
        )
        self._rate_radps = self._acceleration_radps2 = 0.0
        self._headway_m = 0.0  # what is lost if the leader brakes hard, before that shows in its range
        self._leader_mps2 = np.zeros(3)
        self._steady_mps: Floats | None = None

    def advance(self, dt_s: float, velocity_mps: Floats, acceleration_mps2: Floats) -> None:
        self.heading_rad = wrap_rad(self.heading_rad + self._rate_radps * min(dt_s, _LONGEST_STEP_S))
        self._leader_mps2 += (acceleration_mps2 - self._leader_mps2) * (1 - math.exp(-dt_s / _SMOOTHING_S))
        headway_m = min(_HEADWAY_S * math.hypot(*velocity_mps[:2]), _MOST_HEADWAY_M)
        self._headway_m = max(headway_m, self._headway_m - _YIELDING_MPS * dt_s)
        steady_mps = velocity_mps if self._steady_mps is None else self._steady_mps
        self._steady_mps = velocity_mps + (steady_mps - velocity_mps) * math.exp(-dt_s / _STEADYING_S)
        sine, cosine = math.sin(self.heading_rad), math.cos(self.heading_rad)
        (north, east, _), (north_gain, east_gain, _) = velocity_mps.tolist(), self._leader_mps2.tolist()
        self._rate_radps = (east * cosine - north * sine) / self._bar_m
        self._acceleration_radps2 = (
            east_gain * cosine - north_gain * sine - (north * cosine + east * sine) * self._rate_radps
        ) / self._bar_m

    @property
    def offset_m(self) -> Floats:
        """From the leader."""
        behind_m, right_m = self._settings.behind_m, self._settings.right_m
        sine, cosine = math.sin(self.heading_rad), math.cos(self.heading_rad)
        return np.array(
            [
                -behind_m * cosine - right_m * sine,
                -behind_m * sine + right_m * cosine,
                self._settings.below_m,
            ]
        )

    def set_point(self, leader: Estimate, floor_m: float = math.inf) -> SetPoint:
        """`floor_m` is how far own-ship may still descend. It has the last word."""
        offset_m, towards = self.offset_m, leader.direction
        sideways_m, level_m = np.array([-offset_m[1], offset_m[0], 0.0]), offset_m * (1, 1, 0)
        velocity = leader.velocity_mps + self._rate_radps * sideways_m
        acceleration = (
            self._leader_mps2 + self._acceleration_radps2 * sideways_m - self._rate_radps**2 * level_m
        )
        # Along the line of sight, small changes of speed are mostly the range's wander.
        change_mps = 0.0 if self._steady_mps is None else (leader.velocity_mps - self._steady_mps) @ towards
        velocity -= towards * _doubtful(float(change_mps), _WANDER_MPS)
        acceleration -= towards * _doubtful(float(self._leader_mps2 @ towards), _WANDER_MPS2)
        doubt_m = _CLEAR_SIGMAS * leader.range_sigma_m
        room_m = leader.range_m - self._settings.stand_off_m - doubt_m
        position_m = leader.position_m + _within_turn(offset_m, -towards)
        position_m *= _LEASH_M / max(math.hypot(*position_m), _LEASH_M)
        # All beyond the plane that touches the stand-off is out of bounds, so the whole way is clear too.
        position_m -= towards * max(
            float(position_m @ towards) - room_m + max(self._headway_m - doubt_m, 0), 0
        )
        # This owes nothing to own velocity: a second loop around the flight controller's would oscillate.
        allowed_mps = min(math.sqrt(2 * _BRAKING_MPS2 * max(room_m, 0)), _RETREAT_PS * room_m)
        velocity -= towards * max((velocity - leader.velocity_mps) @ towards - allowed_mps, 0)
        # When the leader brakes, waiting for the smoothing would cost metres.
        sudden_mps2 = min(float((leader.acceleration_mps2 - self._leader_mps2) @ towards), 0)
        acceleration += towards * (sudden_mps2 - _doubtful(sudden_mps2, _WANDER_MPS2))
        position_m[2] = min(position_m[2], floor_m)
        if velocity[2] > floor_m * _LEVELLING_PS:
            velocity[2], acceleration[2] = floor_m * _LEVELLING_PS, min(acceleration[2], 0)
        yaw_rad = math.atan2(towards[1], towards[0]) if abs(towards[2]) < 0.97 else self.heading_rad
        return SetPoint(
            position_ned_m=as_vector(position_m),
            velocity_ned_mps=as_vector(velocity),
            acceleration_ned_mps2=as_vector(acceleration),
            yaw_rad=yaw_rad,
        )


def _doubtful(value: float, wander: float) -> float:
    """The part not to act on: all of a small value, and none of a large one."""
    return value * math.exp(-((value / wander) ** 2))


def _within_turn(offset_m: Floats, present: Floats) -> Floats:
    """The offset, turned towards the `present` direction until it is within the widest turn of it."""
    length_m, along_m = math.hypot(*offset_m), offset_m @ present
    if along_m >= length_m * math.cos(_WIDEST_TURN_RAD):
        return offset_m
    across = offset_m - along_m * present
    if math.hypot(*across) < 1e-6:  # exactly opposite: any way round will do
        across = np.cross(present, (0, 0, 1) if abs(present[2]) < 0.9 else (1, 0, 0))
    across /= math.hypot(*across)
    return np.asarray(length_m * (math.cos(_WIDEST_TURN_RAD) * present + math.sin(_WIDEST_TURN_RAD) * across))
