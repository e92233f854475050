from typing import ClassVar, Literal

from msgspec import Struct

from airwatch.core.messages.alerts import Advice, Alert
from airwatch.core.messages.base import Alerting, Message, SensorState, Vector
from airwatch.core.messages.ownship import OwnshipState

Visual = Literal["seen", "not_seen", "elsewhere"]


class Track(Struct, kw_only=True):
    """One object, at the time of the snapshot."""

    id: int
    """Stays the same for the track's life, and is never used again in this run."""
    sources: list[str]
    """The kinds of sensor that see it now, or saw it last."""
    age_s: float
    """Time since its position or bearing was last measured; with neither, since it was last heard."""
    label: str = "unknown"
    """`airplane`, `helicopter`, `drone`, `bird`, `ground` (a vehicle) or `unknown`. Treat `unknown` as crewed."""
    icao: str | None = None
    """Its 24-bit address, as six hexadecimal digits. Null if the address is not an ICAO one."""
    address: str | None = None
    """The address that it broadcasts, after a `~` if that is not an ICAO one."""
    address_shared: bool = False
    """Another track broadcasts the same address."""
    link: str | None = None
    """How it is heard: `adsb`, `tisb`, `adsr`, or `modes` for replies alone."""
    squawk: str | None = None
    """Its transponder code."""
    emergency: str | None = None
    """The emergency that it declares."""
    visual: Visual | None = None
    """`seen` where it says it is; `not_seen` though it should be plain; `elsewhere` if a stranger is seen near."""
    callsign: str | None = None
    """As broadcast. This is outside text."""
    frame: Literal["ned", "body"] | None = None
    """What the angles refer to: north and level, or, without attitude, the nose and the wings."""
    azimuth_rad: float | None = None
    """Clockwise, from -pi to pi."""
    elevation_rad: float | None = None
    """Up is positive."""
    bearing_sigma_rad: float | None = None
    """Standard deviation of the direction."""
    azimuth_rate_radps: float | None = None
    """Near zero, with a growing image, on a collision course."""
    elevation_rate_radps: float | None = None
    """Up is positive."""
    bearing_rate_sigma_radps: float | None = None
    """Standard deviation of the direction's rate."""
    size_rad: float | None = None
    """Apparent size in a camera."""
    time_to_contact_s: float | None = None
    """From the growth of its image. Null unless it is clearly growing."""
    growth_rate_ps: float | None = None
    """Rate of growth of its image over its size: the inverse of the time to contact, clear or not."""
    growth_rate_sigma_ps: float | None = None
    """Its standard deviation."""
    size_m: float | None = None
    """Size, as a depth sensor measures it."""
    range_at_least_m: float | None = None
    """While `range_m` is null: how near it could be, at three standard deviations, if own manoeuvres have told."""
    range_m: float | None = None
    """Straight-line distance. Null until it is known."""
    range_sigma_m: float | None = None
    """Its standard deviation."""
    position_ned_m: Vector | None = None
    """From own-ship: north, east, down."""
    velocity_ned_mps: Vector | None = None
    """Over the ground."""
    position_covariance_m2: tuple[Vector, Vector, Vector] | None = None
    """Covariance of `position_ned_m`."""
    velocity_covariance_m2ps2: tuple[Vector, Vector, Vector] | None = None
    """Covariance of `velocity_ned_mps`."""
    altitude_datum: Literal["ellipsoid", "pressure", "mixed"] | None = None
    """How its height was compared with ours. `mixed`: not like with like, or not at all; the covariance is wider."""
    on_ground: bool | None = None
    """As broadcast."""
    lat_deg: float | None = None
    """WGS 84 latitude."""
    lon_deg: float | None = None
    """WGS 84 longitude."""
    alt_ellipsoid_m: float | None = None
    """Height above the WGS 84 ellipsoid."""
    alt_pressure_m: float | None = None
    """Pressure altitude against 1013.25 hPa."""


class Coverage(Struct, kw_only=True):
    """What one sensor is watching. Sky outside it is unknown, not empty."""

    sensor: str
    """Its name in the configuration."""
    kind: str
    """Its kind in the configuration."""
    state: SensorState
    """Unless `ok` or `degraded`, it covers nothing."""
    t_ns: int | None = None
    """Capture time of its newest sample in this snapshot."""
    frame: Literal["ned", "body"] | None = None
    """What `corners_rad` refers to."""
    corners_rad: list[tuple[float, float]] | None = None
    """Azimuth and elevation of a camera's corners, clockwise from top left. Null for a radio."""
    searched: list[str] | None = None
    """The image as rows of cells: `1` where sky was searched, `0` for ground, the sun or the airframe."""
    range_m: float | None = None
    """How far a camera is expected to see a light aircraft."""
    sector_rad: tuple[float, float, float, float] | None = None
    """Left, right, lower and upper edge of a depth camera's or LIDAR's view, from its own axis.
    `searched` then spans this, and `range_m` is for a small drone."""
    mount_rad: Vector | None = None
    """Roll, pitch and yaw of that axis, from the nose."""


class Tracks(Message, kw_only=True):
    """The whole picture, after each frame or scan, and at least ten times a second."""

    topic: ClassVar[str] = "tracks"

    alerting: Alerting
    """Whether conflicts can be judged. Unless `full`, an empty list does not mean an empty sky."""
    alerting_reasons: list[str]
    """Why it is not `full`."""
    alerts: list[Alert]
    """Every current alert, most urgent first."""
    advice: Advice | None
    """Null unless there is something to avoid."""
    tracks: list[Track]
    """Confirmed tracks."""
    coverage: list[Coverage]
    """One entry for each sensor of traffic."""
    ownship: OwnshipState | None
    """Own pose at `t_ns`."""
