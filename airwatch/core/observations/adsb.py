from msgspec import Struct

from airwatch.core.observations.base import Observation


class ModeSFrame(Struct, kw_only=True, frozen=True, gc=False):
    """One received frame."""

    t_ns: int
    hex: str | None  # None for a line of SBS, which holds no frame
    icao: str  # after a "~" if it is not an ICAO address
    corrected_bits: int = 0
    fields: dict[str, float | int | bool | str | None] = {}  # what it decoded to: `lat_deg`, `callsign`, ...


class Position(Struct, kw_only=True, frozen=True):
    """A position that passed the range and speed checks."""

    t_ns: int
    lat_deg: float
    lon_deg: float
    sigma_m: float  # on each horizontal axis
    containment_m: float | None = None  # the integrity bound that it broadcasts, which is no sigma
    jumps: int = 0  # goes up when the earlier positions are given up for a place that is out of their reach


class Velocity(Struct, kw_only=True, frozen=True):
    """Over the ground, in the north-east-down frame at the aircraft."""

    t_ns: int
    north_mps: float
    east_mps: float
    down_mps: float | None
    sigma_mps: float


class AdsbReport(Struct, kw_only=True, frozen=True):
    """All that is currently known of one emitter, given whenever it is heard.

    Position and velocity carry their own times. One that was reported before is not a new measurement.
    """

    t_ns: int
    address: str  # six hexadecimal digits, after a "~" if it is not an ICAO address
    emitter: int = 0  # tells apart aircraft that share an address
    link: str = "adsb"  # or "tisb", "adsr", or "modes" for replies alone
    callsign: str | None = None
    label: str = "unknown"  # from its category: a track's labels, or "ground" for vehicles and obstacles
    squawk: str | None = None
    emergency: str | None = None
    on_ground: bool | None = None
    position: Position | None = None
    velocity: Velocity | None = None
    alt_pressure_m: float | None = None
    alt_ellipsoid_m: float | None = None
    alt_t_ns: int | None = None


class AdsbObservation(Observation, kw_only=True, frozen=True):
    frames: list[ModeSFrame] = []
    reports: list[AdsbReport] = []
    withdrawn: list[tuple[str, int]] = []  # address and emitter: reported before, but us or out of range
