import re
from typing import Annotated, Literal

from msgspec import Meta

from airwatch.core.settings.base import SensorSettings

IqFormat = Literal["u8", "s16", "f32"]

FEED_PORTS = {"beast": 30005, "avr": 30002, "sbs": 30003}


class AdsbSettings(SensorSettings, kw_only=True, frozen=True, tag="adsb"):
    rate_hz: float = 2_400_000
    format: IqFormat | None = None
    gain_db: Annotated[float, Meta(ge=0, le=60)] = 49.6
    ppm: Annotated[int, Meta(ge=-1000, le=1000)] = 0
    bias_tee: bool = False
    own_address: str = "auto"

    def __post_init__(self) -> None:
        if self.rate_hz not in (2_000_000, 2_400_000):
            raise ValueError("`rate_hz` must be 2_000_000 or 2_400_000")
        if not re.fullmatch("auto|none|[0-9a-f]{6}", self.own_address.lower()):
            raise ValueError('`own_address` must be six hexadecimal digits, "auto" or "none"')

    @property
    def feed(self) -> str | None:
        """The protocol, if `source` is another receiver's server."""
        scheme, separator, _ = self.source.partition("://")
        return scheme if separator and scheme in FEED_PORTS else None
