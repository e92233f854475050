"""Mode S messages as drivers and the ADS-B engine pass them around."""

from typing import Annotated

from msgspec import Meta, Struct

NAC_P_RADII_M = (
    18_520,
    7408,
    3704,
    1852,
    926,
    555.6,
    185.2,
    92.6,
    30,
    10,
    3,
)  # of 95%, for categories 1 to 11
SIGMAS_IN_95 = 2.448  # a circle of this many sigmas holds 95% of a round two-dimensional Gaussian


class Decoded(Struct, kw_only=True, omit_defaults=True, gc=False):
    """What one message says, on its own. All that it does not say is None."""

    address: str  # six hexadecimal digits, after a "~" if it is not an ICAO address
    df: int | None = None  # None if a feed has decoded it already
    link: str | None = None  # "adsb", "tisb", "adsr" or "modes"; None if its content is not understood
    typecode: int | None = None
    radar_code: int = 0  # in DF11, of the radar that asked
    callsign: str | None = None
    category: str | None = None  # "A1" to "D7"
    squawk: str | None = None
    emergency: str | None = None  # "none" lifts one
    on_ground: bool | None = None
    lat_deg: Annotated[float, Meta(ge=-90, le=90)] | None = None
    lon_deg: Annotated[float, Meta(ge=-180, le=180)] | None = None
    cpr_odd: int | None = None
    cpr_lat: int = 0
    cpr_lon: int = 0
    alt_pressure_m: float | None = None
    alt_ellipsoid_m: float | None = None
    ellipsoid_less_pressure_m: float | None = None
    speed_mps: float | None = None  # over the ground
    track_deg: float | None = None
    down_mps: float | None = None
    airspeed_mps: float | None = None
    heading_deg: float | None = None
    version: int | None = None
    nac_p: int | None = None
    nac_v: int | None = None
    nic_a: int | None = None


class Record(Struct, array_like=True, gc=False):
    """One message of a feed: a frame of 7 or 14 bytes, or the fields of an SBS line."""

    content: bytes | Decoded
    offset_ns: int = 0  # from the time of its sample
    timed: bool = True  # False where a log has no times, so that any gap may lie before it


class Batch(Struct, gc=False):
    """A feed's sample. An empty one says that the feed is connected and the sky is quiet."""

    records: list[Record] = []
    unreadable: int = 0  # lines or runs of bytes that were passed over
