from typing import Literal

from msgspec import Struct

from airwatch.core.messages.base import Vector
from airwatch.core.messages.ownship import OwnshipState
from airwatch.core.observations.leader import LeaderCue


class Observation(Struct, kw_only=True, frozen=True, tag_field="type", tag=True):
    """An engine's answer to one sample. A `blind` one says nothing about the sky."""

    t_ns: int
    state: Literal["ok", "degraded", "blind"] = "ok"
    reason: str | None = None
    counters: dict[str, float] = {}  # totals and current readings, for the health report


class PoseObservation(Observation, kw_only=True, frozen=True):
    pose: OwnshipState


class Expected(Struct, frozen=True):
    """Where a known aircraft should appear."""

    direction_ned: Vector
    sigma_rad: float


class Aim(Struct, frozen=True):
    """Where to send a gimbal at `t_ns`, with its lag allowed for."""

    t_ns: int
    angles_rad: tuple[float, float]  # pan and tilt
    rates_radps: tuple[float, float]


class Cue(Struct, kw_only=True, frozen=True):
    """What fusion knew at its last step, for engines and drivers."""

    ownship: OwnshipState | None = None  # the newest fresh measurement, with its own `t_ns`
    expected: tuple[Expected, ...] = ()
    alert_active: bool = False
    leader: LeaderCue | None = None  # for the leader's camera alone
    aim: Aim | None = None  # for a gimbal alone
