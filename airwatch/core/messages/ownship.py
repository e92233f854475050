from typing import ClassVar

from msgspec import Struct

from airwatch.core.messages.base import Message, Vector


class OwnshipState(Struct, kw_only=True, frozen=True):
    """Own pose. Whatever the source does not know is null."""

    t_ns: int = 0
    """When it was measured."""
    roll_rad: float | None = None
    """Right wing down is positive. Yaw, pitch and roll, in that order, turn north-east-down into the body."""
    pitch_rad: float | None = None
    """Nose up is positive."""
    yaw_rad: float | None = None
    """From true north, clockwise."""
    tilt_sigma_rad: float | None = None
    """Standard deviation of roll and of pitch."""
    tilt_from_horizon: bool = False
    """A camera's horizon gave or corrected roll and pitch, because no INS knew them better."""
    yaw_sigma_rad: float | None = None
    """Standard deviation of yaw."""
    rate_body_radps: Vector | None = None
    """Turn rate about forward, right and down."""
    lat_deg: float | None = None
    """WGS 84 latitude."""
    lon_deg: float | None = None
    """WGS 84 longitude."""
    alt_ellipsoid_m: float | None = None
    """Height above the WGS 84 ellipsoid."""
    alt_msl_m: float | None = None
    """Height above mean sea level."""
    alt_pressure_m: float | None = None
    """Pressure altitude against 1013.25 hPa."""
    position_sigma_m: Vector | None = None
    """Standard deviation north, east and down."""
    velocity_ned_mps: Vector | None = None
    """Velocity over the ground."""
    velocity_sigma_mps: float | None = None
    """Standard deviation on each axis."""


class Ownship(Message, kw_only=True):
    """Own pose, ten times a second."""

    topic: ClassVar[str] = "ownship"

    state: OwnshipState | None
    """Null while there is no fresh pose."""
