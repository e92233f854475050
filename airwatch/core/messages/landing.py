from typing import ClassVar, Literal

from msgspec import Struct

from airwatch.core.messages.base import Message, Vector

LandingState = Literal["unavailable", "searching", "confirming", "confirmed"]
Ground = Literal["terrain", "flat", "parallax"]
WindStrength = Literal["calm", "strong"]


class Site(Struct, kw_only=True, frozen=True):
    """Where a plume leaves the ground. That is the grenade, and not a place to touch down."""

    id: int
    """Stays the same over the approach."""
    lat_deg: float
    """WGS 84 latitude."""
    lon_deg: float
    """WGS 84 longitude."""
    alt_msl_m: float | None = None
    """Height above mean sea level. Null if own is unknown."""
    alt_ellipsoid_m: float | None = None
    """Height above the WGS 84 ellipsoid. Null if own is unknown."""
    sigma_m: Vector
    """Standard deviation north, east and down, with the errors of own pose and of the mounting."""
    ellipse_m: tuple[float, float]
    """Standard deviation over the ground, along `ellipse_rad` and across it."""
    ellipse_rad: float = 0.0
    """The direction in which the position is least sure: from true north, clockwise."""
    position_ned_m: Vector | None = None
    """From own-ship: north, east, down. Null without own position."""
    ground: Ground
    """What gave its height: the elevation model, the configured height, or the approach alone."""
    wind: WindStrength | None = None
    """`strong` if the plume lies long and low, `calm` if it rises or pools. Null until its shape tells."""
    wind_from_rad: float | None = None
    """Where the wind on the ground blows from: from true north, clockwise. Null if the plume shows none."""
    wind_sigma_rad: float | None = None
    """Its standard deviation."""
    approach_heading_rad: float | None = None
    """The heading that faces the wind: from true north, clockwise. Null if the plume shows no wind."""
    age_s: float
    """Time since it was last seen."""
    sightings: int
    """Frames in which it was seen."""


class Candidate(Struct, kw_only=True, frozen=True):
    """Something like smoke that has not yet stayed put on the ground. Do not fly by it."""

    id: int
    """It keeps this if it becomes a site."""
    azimuth_rad: float
    """Where it was last seen: from true north, clockwise."""
    elevation_rad: float
    """From the horizontal, up positive."""
    sightings: int
    """Frames in which it was seen."""


class Landing(Message, kw_only=True):
    """Smoke-marked landing sites, five times a second. Sent only if a `smoke` sensor is configured."""

    topic: ClassVar[str] = "landing"

    state: LandingState
    """Only `searching` means that a camera looks and sees no smoke. `unavailable` says nothing about smoke."""
    reason: str | None = None
    """Why it is `unavailable`, or else what holds the search back."""
    sites: list[Site] = []
    """Confirmed sites, the best first. One stays listed out of sight and while `unavailable`: see its `age_s`."""
    candidates: list[Candidate] = []
    """What may yet become a site."""
