from typing import ClassVar, Literal

from msgspec import Struct

from airwatch.core.messages.base import Message, Vector

LeaderState = Literal["none", "searching", "locked", "coasting", "lost"]
GimbalMode = Literal["stabilise", "park", "track", "confirm", "leader"]


class SetPoint(Struct, kw_only=True, frozen=True):
    """What to fly now: on the way to the station, round the leader and clear of the stand-off."""

    position_ned_m: Vector
    """From own-ship: north, east, down."""
    velocity_ned_mps: Vector
    """Over the ground."""
    acceleration_ned_mps2: Vector
    """To feed forward."""
    yaw_rad: float
    """The heading that faces the leader."""


class Leader(Message, kw_only=True):
    """The leader and the formation, with every snapshot. Sent only if `[leader]` is configured."""

    topic: ClassVar[str] = "leader"

    state: LeaderState
    """`none` until one is selected; `coasting` while it is predicted unseen; `lost` until one is selected again."""
    following: bool = False
    """The operator has turned following on."""
    command: Literal["follow", "hold"] = "hold"
    """On `hold`, and when these messages stop, stop following."""
    reason: str | None = None
    """Why it is `hold`."""
    set_point: SetPoint | None = None
    """Null on `hold`."""
    station_ned_m: Vector | None = None
    """The place in the formation, from own-ship, and so the tracking error."""
    track_id: int | None = None
    """The leader among the `tracks`."""
    age_s: float | None = None
    """Time since it was last seen."""
    position_ned_m: Vector | None = None
    """From own-ship: north, east, down."""
    velocity_ned_mps: Vector | None = None
    """Over the ground. Null without own velocity."""
    acceleration_ned_mps2: Vector | None = None
    """Null without own velocity."""
    position_sigma_m: Vector | None = None
    """Standard deviation north, east and down."""
    velocity_sigma_mps: Vector | None = None
    """Standard deviation north, east and down."""
    acceleration_sigma_mps2: Vector | None = None
    """Standard deviation north, east and down."""
    range_m: float | None = None
    """From centre to centre."""
    range_sigma_m: float | None = None
    """Its standard deviation."""
    range_source: Literal["contour", "depth"] | None = None
    """What measured the range last."""
    lat_deg: float | None = None
    """WGS 84 latitude."""
    lon_deg: float | None = None
    """WGS 84 longitude."""
    alt_msl_m: float | None = None
    """Height above mean sea level."""


class Gimbal(Message, kw_only=True):
    """One gimbal, ten times a second."""

    topic: ClassVar[str] = "gimbal"

    sensor: str
    """Its name in the configuration."""
    pointing: GimbalMode
    """What it is told to do."""
    track_id: int | None = None
    """The track that it follows or confirms."""
    at_limit: bool = False
    """What it should point at is beyond its travel."""
    pan_rad: float | None = None
    """From the nose, right positive. Null while its angles are unknown."""
    tilt_rad: float | None = None
    """From the wings' plane, up positive."""
    sigma_rad: float | None = None
    """Standard deviation of each angle."""
