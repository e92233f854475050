from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from airwatch.core.settings.base import Degrees, SensorSettings
from airwatch.core.settings.links import DEFAULT_BAUD, Baud, SystemId, is_network, parse_endpoint

_Altitude = Annotated[float, Meta(ge=-1000, le=30_000)]


class InsSettings(SensorSettings, kw_only=True, frozen=True, tag="ins"):
    protocol: Literal["sbg", "mavlink"] | None = None
    baud: Baud = DEFAULT_BAUD
    system_id: SystemId | None = None
    yaw_sigma_deg: Annotated[float, Meta(gt=0, le=45)] | None = None
    lat_deg: Annotated[float, Meta(ge=-90, le=90)] | None = None
    lon_deg: Annotated[float, Meta(ge=-180, le=180)] | None = None
    alt_ellipsoid_m: _Altitude | None = None
    alt_msl_m: _Altitude | None = None
    roll_deg: Degrees | None = None
    pitch_deg: Degrees | None = None
    yaw_deg: Degrees | None = None

    @property
    def path(self) -> Path | None:
        return None if is_network(self.source) else super().path

    @property
    def is_mavlink(self) -> bool:
        implied = is_network(self.source) or self.source.lower().endswith(".tlog")
        return self.protocol == "mavlink" if self.protocol else implied

    def __post_init__(self) -> None:
        if self.is_mavlink and self.path is None and parse_endpoint(self.source).scheme == "serial":
            raise ValueError("an autopilot is read from a serial port, a network address or a .tlog file")
        if self.system_id is not None and not self.is_mavlink:
            raise ValueError('`system_id` can be given only with protocol = "mavlink"')
        if self.yaw_sigma_deg is not None and not (self.is_mavlink or self.source == "fixed"):
            raise ValueError("`yaw_sigma_deg` can be given only for MAVLink or a fixed pose")
        position = [value is not None for value in (self.lat_deg, self.lon_deg, self.alt_ellipsoid_m)]
        attitude = [value is not None for value in (self.roll_deg, self.pitch_deg, self.yaw_deg)]
        if self.source != "fixed":
            if any(position + attitude) or self.alt_msl_m is not None:
                raise ValueError('a position or attitude can be given only with source = "fixed"')
        elif any(position) != all(position) or not any(position + attitude):
            raise ValueError("a fixed position needs all of `lat_deg`, `lon_deg` and `alt_ellipsoid_m`")
        elif any(attitude) != all(attitude):
            raise ValueError("a fixed attitude needs all of `roll_deg`, `pitch_deg` and `yaw_deg`")
