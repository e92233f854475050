"""Own pose at any recent time."""

from bisect import bisect_right
from operator import attrgetter
from typing import Any

import numpy as np
from msgspec.structs import replace

from airwatch.core.arrays import Floats
from airwatch.core.clock import MS, SECOND
from airwatch.core.geodesy import offset_geodetic
from airwatch.core.geometry import (
    as_vector,
    euler_from_rotation,
    rotation_from_euler,
    rotation_from_vector,
    vector_from_rotation,
)
from airwatch.core.messages import OwnshipState

MAX_STATES = 2048  # 10 s at 200 Hz
# Past these, a pose is a guess, and a pose is never assumed.
_ATTITUDE_LIFE_NS = 500 * MS
_POSITION_LIFE_NS = 2 * SECOND
_UNSEEN_TURN_RADPS = 0.25  # what a multirotor does 5% of the time
_UNSEEN_ANGULAR_ACCELERATION_RADPS2 = 1.0

_NO_ATTITUDE: dict[str, Any] = dict.fromkeys(
    ("roll_rad", "pitch_rad", "yaw_rad", "tilt_sigma_rad", "yaw_sigma_rad", "rate_body_radps")
)


class PoseHistory:
    """The recent states of one source."""

    def __init__(self) -> None:
        self._states: list[OwnshipState] = []

    def add(self, state: OwnshipState) -> None:
        self._states.insert(self._after(state.t_ns), state)
        if len(self._states) > MAX_STATES:
            del self._states[: MAX_STATES // 8]

    def newest(self) -> OwnshipState | None:
        return self._states[-1] if self._states else None

    def at(self, t_ns: int) -> OwnshipState | None:
        """Interpolated between the states around `t_ns`, or carried a short way past the nearest one."""
        index = self._after(t_ns)
        around = self._states[max(index - 1, 0) : index + 1]
        if not around:
            return None
        nearest = min(around, key=lambda state: abs(state.t_ns - t_ns))
        if abs(t_ns - nearest.t_ns) > _POSITION_LIFE_NS:
            return None
        return replace(
            nearest, t_ns=t_ns, **_attitude_at(t_ns, nearest, around), **_position_at(t_ns, nearest)
        )

    def _after(self, t_ns: int) -> int:
        return bisect_right(self._states, t_ns, key=attrgetter("t_ns"))


class OwnshipHistory:
    """Own pose from all its sources: the most complete one, and of those the first configured."""

    def __init__(self, sources: list[str]) -> None:
        self._histories = {name: PoseHistory() for name in sources}

    def add(self, sensor: str, state: OwnshipState) -> None:
        self._histories[sensor].add(state)

    def at(self, t_ns: int) -> OwnshipState | None:
        return _best([history.at(t_ns) for history in self._histories.values()])

    def newest(self, t_ns: int) -> OwnshipState | None:
        """The last measurement itself, if it is still fresh at `t_ns`."""
        states = [history.newest() for history in self._histories.values()]
        return _best([state for state in states if state and t_ns - state.t_ns <= _ATTITUDE_LIFE_NS])


def _best(states: list[OwnshipState | None]) -> OwnshipState | None:
    def completeness(state: OwnshipState) -> int:
        return 3 * (state.lat_deg is not None) + (state.yaw_rad is not None) + (state.roll_rad is not None)

    return max((state for state in states if state and completeness(state)), key=completeness, default=None)


def _rotation(state: OwnshipState) -> Floats | None:
    if state.roll_rad is None or state.pitch_rad is None:
        return None
    return rotation_from_euler(state.roll_rad, state.pitch_rad, state.yaw_rad or 0.0)


def _attitude_at(t_ns: int, nearest: OwnshipState, around: list[OwnshipState]) -> dict[str, Any]:
    rotation, ahead_s = _rotation(nearest), (t_ns - nearest.t_ns) / SECOND
    if rotation is None or abs(t_ns - nearest.t_ns) > _ATTITUDE_LIFE_NS:
        return _NO_ATTITUDE
    other = around[0] if nearest is around[-1] else around[-1]
    span_ns, other_rotation = other.t_ns - nearest.t_ns, _rotation(other)
    alike = (other.yaw_rad is None) == (nearest.yaw_rad is None)
    drift_rad = 0.5 * _UNSEEN_ANGULAR_ACCELERATION_RADPS2 * ahead_s**2
    if other_rotation is not None and alike and 0 < abs(span_ns) <= 2 * _ATTITUDE_LIFE_NS:
        rate_radps = vector_from_rotation(rotation.T @ other_rotation) * (SECOND / span_ns)  # a slerp
    elif nearest.rate_body_radps is not None:
        rate_radps = np.array(nearest.rate_body_radps)
    else:
        rate_radps, drift_rad = np.zeros(3), _UNSEEN_TURN_RADPS * abs(ahead_s)
    roll, pitch, yaw = euler_from_rotation(rotation @ rotation_from_vector(rate_radps * ahead_s))
    tilt_sigma, yaw_sigma = (
        s if s is None else s + drift_rad for s in (nearest.tilt_sigma_rad, nearest.yaw_sigma_rad)
    )
    return {
        "roll_rad": roll,
        "pitch_rad": pitch,
        "yaw_rad": None if nearest.yaw_rad is None else yaw,
        "tilt_sigma_rad": tilt_sigma,
        "yaw_sigma_rad": yaw_sigma,
    }


def _position_at(t_ns: int, state: OwnshipState) -> dict[str, Any]:
    if state.lat_deg is None or state.lon_deg is None or state.velocity_ned_mps is None:
        return {}
    north_m, east_m, down_m = as_vector(np.multiply(state.velocity_ned_mps, (t_ns - state.t_ns) / SECOND))
    lat_deg, lon_deg = offset_geodetic(state.lat_deg, state.lon_deg, north_m, east_m)
    heights = {name: getattr(state, name) for name in ("alt_ellipsoid_m", "alt_msl_m", "alt_pressure_m")}
    return {"lat_deg": lat_deg, "lon_deg": lon_deg} | {
        k: v - down_m for k, v in heights.items() if v is not None
    }
