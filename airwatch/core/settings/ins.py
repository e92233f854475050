from typing import Annotated

from msgspec import Meta

from airwatch.core.settings.base import Degrees, SensorSettings

_Altitude = Annotated[float, Meta(ge=-1000, le=30_000)]


class InsSettings(SensorSettings, kw_only=True, frozen=True, tag="ins"):
    baud: Annotated[int, Meta(ge=1200, le=4_000_000)] = 115_200
    lat_deg: Annotated[float, Meta(ge=-90, le=90)] | None = None
    lon_deg: Annotated[float, Meta(ge=-180, le=180)] | None = None
    alt_ellipsoid_m: _Altitude | None = None
    alt_msl_m: _Altitude | None = None
    roll_deg: Degrees | None = None
    pitch_deg: Degrees | None = None
    yaw_deg: Degrees | None = None

    def __post_init__(self) -> None:
        position = [value is not None for value in (self.lat_deg, self.lon_deg, self.alt_ellipsoid_m)]
        attitude = [value is not None for value in (self.roll_deg, self.pitch_deg, self.yaw_deg)]
        if self.source != "fixed":
            if any(position + attitude) or self.alt_msl_m is not None:
                raise ValueError('a position or attitude can be given only with source = "fixed"')
        elif any(position) != all(position) or not any(position + attitude):
            raise ValueError("a fixed position needs all of `lat_deg`, `lon_deg` and `alt_ellipsoid_m`")
        elif any(attitude) != all(attitude):
            raise ValueError("a fixed attitude needs all of `roll_deg`, `pitch_deg` and `yaw_deg`")
