"""One source's pose at any recent time.

Position is carried from the nearest state by its velocity and never blended with the next, so a GNSS
jump stays a step. Attitude is blended only between states that a real turn could join.
"""

import math
from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec.structs import replace

from airwatch.core.arrays import Floats
from airwatch.core.clock import MS, SECOND
from airwatch.core.geodesy import offset_geodetic
from airwatch.core.geometry import (
    euler_from_rotation,
    rotation_from_euler,
    rotation_from_vector,
    vector_from_rotation,
)
from airwatch.core.messages import OwnshipState

MAX_STATES = 2048  # 10 s at 200 Hz
# Past these, a pose is a guess, and a pose is never assumed.
ATTITUDE_LIFE_NS = 500 * MS
POSITION_LIFE_NS = 2 * SECOND

UNSEEN_TURN_RADPS = 0.25  # what a multirotor does 5% of the time
_UNSEEN_ANGULAR_ACCELERATION_RADPS2 = 1.0
_UNSEEN_ACCELERATION_MPS2 = 2.0
_UNSEEN_SPEED_MPS = 15.0
_STILL = np.zeros(3)

ATTITUDE_FIELDS = ("roll_rad", "pitch_rad", "yaw_rad", "tilt_sigma_rad", "yaw_sigma_rad", "rate_body_radps")
_NO_ATTITUDE: dict[str, Any] = dict.fromkeys(ATTITUDE_FIELDS)


@dataclass(slots=True)
class _Entry:
    state: OwnshipState
    rotation: Floats | None
    rate_radps: Floats | None = None  # since the entry before, where the two can be compared
    reset: bool = False  # that rate is a step in the source's estimate, and no turn


class PoseHistory:
    def __init__(self, counters: Counter[str]) -> None:
        self._counters = counters
        self._times: list[int] = []
        self._entries: list[_Entry] = []

    def add(self, state: OwnshipState) -> None:
        index, rotation = bisect_right(self._times, state.t_ns), None
        if index == 0 and len(self._times) >= MAX_STATES // 2:
            self._counters["poses_too_old"] += 1
            return
        if state.roll_rad is not None and state.pitch_rad is not None:
            rotation = rotation_from_euler(state.roll_rad, state.pitch_rad, state.yaw_rad or 0.0)
        if index and self._times[index - 1] == state.t_ns:  # a later word on the same instant
            index -= 1
            del self._times[index], self._entries[index]
        self._times.insert(index, state.t_ns)
        self._entries.insert(index, entry := _Entry(state, rotation))
        for later in range(max(index, 1), min(index + 2, len(self._entries))):
            _join(self._entries[later - 1], self._entries[later])
        if entry.reset:
            self._counters["attitude_resets"] += 1
        if len(self._times) > MAX_STATES:
            del self._times[: MAX_STATES // 8], self._entries[: MAX_STATES // 8]

    def newest(self) -> OwnshipState | None:
        return self._entries[-1].state if self._entries else None

    def at(self, t_ns: int) -> OwnshipState | None:
        """Interpolated between the states around `t_ns`, or carried a short way past the nearest one."""
        times = self._times
        if not times:
            return None
        after = min(bisect_right(times, t_ns), len(times) - 1)
        nearest = self._entries[after - (after > 0 and t_ns - times[after - 1] <= times[after] - t_ns)]
        state = nearest.state
        ahead_ns = t_ns - state.t_ns
        if abs(ahead_ns) > POSITION_LIFE_NS:
            return None
        if not ahead_ns:
            return state
        changes = _NO_ATTITUDE
        if nearest.rotation is not None and abs(ahead_ns) <= ATTITUDE_LIFE_NS:
            span = self._entries[after]
            rate_radps = None if span.reset else span.rate_radps
            if t_ns > times[-1] and state.rate_body_radps is not None:
                rate_radps = None  # the gyros know the present better than the last two states do
            changes = _attitude_after(state, nearest.rotation, rate_radps, ahead_ns / SECOND)
        return replace(state, t_ns=t_ns, **changes, **_position_after(state, ahead_ns / SECOND))


def _join(earlier: _Entry, later: _Entry) -> None:
    before, after = earlier.state, later.state
    later.rate_radps, later.reset = None, False
    span_s = (after.t_ns - before.t_ns) / SECOND
    alike = (before.yaw_rad is None) == (after.yaw_rad is None)
    if (
        earlier.rotation is None
        or later.rotation is None
        or not alike
        or span_s > 2 * ATTITUDE_LIFE_NS / SECOND
    ):
        return
    later.rate_radps = vector_from_rotation(earlier.rotation.T @ later.rotation) / span_s
    if before.rate_body_radps and after.rate_body_radps and after.yaw_rad is not None:
        expected = [np.add(before.rate_body_radps, after.rate_body_radps) / 2]
    else:
        expected = [_STILL] if earlier.rate_radps is None else [_STILL, earlier.rate_radps]
    surprise_rad = span_s * min(math.hypot(*(later.rate_radps - rate).tolist()) for rate in expected)
    # A degree, and what hard manoeuvring can hide between two states.
    later.reset = surprise_rad > 0.02 + span_s * min(5 * span_s, 0.6)


def _attitude_after(
    state: OwnshipState, rotation: Floats, rate_radps: Floats | None, ahead_s: float
) -> dict[str, Any]:
    drift_rad = 0.5 * _UNSEEN_ANGULAR_ACCELERATION_RADPS2 * ahead_s**2
    if rate_radps is None and state.rate_body_radps is not None:
        rate_radps = np.array(state.rate_body_radps)
    elif rate_radps is None:
        rate_radps, drift_rad = _STILL, UNSEEN_TURN_RADPS * abs(ahead_s)
    roll, pitch, yaw = euler_from_rotation(rotation @ rotation_from_vector(rate_radps * ahead_s))
    return {
        "roll_rad": roll,
        "pitch_rad": pitch,
        "yaw_rad": None if state.yaw_rad is None else yaw,
        "tilt_sigma_rad": None if state.tilt_sigma_rad is None else state.tilt_sigma_rad + drift_rad,
        "yaw_sigma_rad": None if state.yaw_sigma_rad is None else state.yaw_sigma_rad + drift_rad,
    }


def _position_after(state: OwnshipState, ahead_s: float) -> dict[str, Any]:
    changes: dict[str, Any] = {}
    if state.lat_deg is None or state.lon_deg is None:
        return changes
    drift_m = _UNSEEN_SPEED_MPS * abs(ahead_s)
    if state.velocity_ned_mps is not None:
        north, east, down = state.velocity_ned_mps
        drift_m = 0.5 * _UNSEEN_ACCELERATION_MPS2 * ahead_s**2
        changes["lat_deg"], changes["lon_deg"] = offset_geodetic(
            state.lat_deg, state.lon_deg, north * ahead_s, east * ahead_s
        )
        for name in ("alt_ellipsoid_m", "alt_msl_m", "alt_pressure_m"):
            if (height_m := getattr(state, name)) is not None:
                changes[name] = height_m - down * ahead_s
    if state.position_sigma_m is not None:
        changes["position_sigma_m"] = tuple([math.hypot(s, drift_m) for s in state.position_sigma_m])
    return changes
