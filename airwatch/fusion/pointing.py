"""The pointing law: where a gimbal must be sent now, to be on its target once its lag has passed."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from airwatch.core.arrays import Floats
from airwatch.core.clock import MS, SECOND
from airwatch.core.geometry import (
    angles_from_direction,
    direction_from_angles,
    rotation_from_euler,
    rotation_from_vector,
    wrap_rad,
)
from airwatch.core.messages import OwnshipState, Track
from airwatch.core.messages.commands import Point
from airwatch.core.observations.base import Aim
from airwatch.core.settings.gimbal import GimbalSettings

_DELAY_S = {"maestro": 0.02, "mavlink": 0.03}  # half the time between commands, and their way to the motors
_RATE_SPAN_S = 0.02
_STICKY_RAD = math.radians(20)  # it waits at one end of its travel until the other is this much nearer
_CONFIRMING_NS = 10 * SECOND
_CONFIRMED_NS = 1000 * MS  # it stays this long on an aircraft that it has found
_STILL = np.zeros(3)


class Sight(NamedTuple):
    """A line of sight, and how it moves."""

    t_ns: int
    direction: Floats
    rate_ps: Floats = _STILL
    in_world: bool = True  # north-east-down, or else the body's axes


class Pointer:
    """One gimbal's mode, and the aim that follows from it."""

    def __init__(self, settings: GimbalSettings) -> None:
        self._travel_rad, self._lead_s = settings.travel_rad, settings.lag_s + _DELAY_S[settings.protocol]
        self._self_levelling = settings.protocol == "mavlink"
        self._park_deg = settings.park_deg
        self._pan_rad = math.radians(settings.park_deg[0])
        self._rest = self._before = self.order = Point(mode="stabilise")
        self._sight: Sight | None = None
        self._until_ns = 0
        self.at_limit = False

    def obey(self, t_ns: int, order: Point) -> None:
        if order.mode != "confirm":
            self._before = order
        if order.mode in ("stabilise", "park"):
            self._rest = order
        self.order, self._sight, self._until_ns = order, None, t_ns + _CONFIRMING_NS

    def rest(self, t_ns: int) -> None:
        """Go back to the last order that had no target."""
        self.obey(t_ns, self._rest)

    def watch(self, t_ns: int, tracks: Sequence[Track]) -> None:
        """Keep up with the track that it was given."""
        if self.order.mode not in ("track", "confirm"):
            return
        track = next((track for track in tracks if track.id == self.order.track), None)
        self._sight = sight_of(track, t_ns) if track else None
        if track and track.visual == "seen":
            self._until_ns = min(self._until_ns, t_ns + _CONFIRMED_NS)
        if self.order.mode == "confirm" and (self._sight is None or t_ns > self._until_ns):
            self.obey(t_ns, self._before)
            self.watch(t_ns, tracks)
        elif self._sight is None:
            self.rest(t_ns)

    def aim(self, t_ns: int, own: OwnshipState | None, leader: Sight | None) -> Aim:
        sight = leader if self.order.mode == "leader" else self._sight
        (pan, tilt), later = (
            self._angles(t_ns, own, sight, ahead_s) for ahead_s in (self._lead_s, self._lead_s + _RATE_SPAN_S)
        )
        rates = [wrap_rad(later[0] - pan) / _RATE_SPAN_S, (later[1] - tilt) / _RATE_SPAN_S]
        angles, self.at_limit = [self._nearest_pan(pan), tilt], False
        for axis, (low, high) in enumerate(self._travel_rad):
            if not low <= angles[axis] <= high:
                angles[axis], rates[axis], self.at_limit = min(max(angles[axis], low), high), 0.0, True
        self._pan_rad = angles[0]
        return Aim(t_ns, (angles[0], angles[1]), (rates[0], rates[1]))

    def _nearest_pan(self, pan_rad: float) -> float:
        """Of the two ways round, the one that the travel comes closer to, with a liking for staying."""
        low, high = self._travel_rad[0]
        staying = self._pan_rad + wrap_rad(pan_rad - self._pan_rad)
        other = (low + high) / 2 + wrap_rad(pan_rad - (low + high) / 2)
        short_staying, short_other = (max(low - way, way - high, 0) for way in (staying, other))
        return other if short_other + _STICKY_RAD < short_staying else staying

    def _angles(
        self, t_ns: int, own: OwnshipState | None, sight: Sight | None, ahead_s: float
    ) -> tuple[float, float]:
        rest = self._rest
        if sight is None and rest.mode == "park":
            return math.radians(self._park_deg[0]), math.radians(self._park_deg[1])
        # Without an attitude the airframe stands in for the horizon, and without a heading the nose for north.
        level_from_body, has_heading = np.eye(3), False
        if own is not None and own.roll_rad is not None and own.pitch_rad is not None:
            level_from_body = rotation_from_euler(own.roll_rad, own.pitch_rad, own.yaw_rad or 0.0)
            has_heading = own.yaw_rad is not None
            if own.rate_body_radps is not None:
                level_from_body @= rotation_from_vector(np.multiply(own.rate_body_radps, ahead_s))
        heading_rad = math.atan2(level_from_body[1, 0], level_from_body[0, 0])
        if sight is not None and (has_heading or not sight.in_world):
            direction = sight.direction + sight.rate_ps * ((t_ns - sight.t_ns) / SECOND + ahead_s)
            direction = direction if sight.in_world else level_from_body @ direction
        else:
            azimuth_rad = heading_rad + math.radians(
                self._park_deg[0] if rest.pan_deg is None else rest.pan_deg
            )
            if rest.azimuth_deg is not None and has_heading:
                azimuth_rad = math.radians(rest.azimuth_deg)
            tilt_deg = self._park_deg[1] if rest.tilt_deg is None else rest.tilt_deg
            # Straight up or down has no azimuth, and the pan would wander.
            direction = direction_from_angles(azimuth_rad, math.radians(min(max(tilt_deg, -89.999), 89.999)))
        if self._self_levelling:
            azimuth_rad, elevation_rad = angles_from_direction(direction)
            return wrap_rad(azimuth_rad - heading_rad), elevation_rad
        return angles_from_direction(direction @ level_from_body)


def sight_of(track: Track, t_ns: int) -> Sight | None:
    if track.azimuth_rad is None or track.elevation_rad is None:
        return None
    direction = direction_from_angles(track.azimuth_rad, track.elevation_rad)
    later = direction_from_angles(
        track.azimuth_rad + (track.azimuth_rate_radps or 0.0) * _RATE_SPAN_S,
        track.elevation_rad + (track.elevation_rate_radps or 0.0) * _RATE_SPAN_S,
    )
    return Sight(t_ns, direction, (later - direction) / _RATE_SPAN_S, track.frame == "ned")
