"""Where a gimbal points."""

from typing import Literal

from msgspec import Struct

from airwatch.core.messages.base import Vector
from airwatch.core.observations.base import Observation

# What angles are measured from: the airframe, the horizon and own heading, or the horizon and north.
Base = Literal["body", "heading", "ned"]


class GimbalReading(Struct, kw_only=True, frozen=True):
    """A driver's record."""

    euler_rad: Vector  # roll, tilt and pan of the platform
    base: Base = "body"
    measured: bool = True  # otherwise it is what the servos have been told since the last record


class GimbalObservation(Observation, kw_only=True, frozen=True):
    reading: GimbalReading | None = None  # None when blind
    sigma_rad: float = 0.0  # the error that comes of moving, beyond the configured one
