"""A pan and tilt platform, whose base looks along the nose."""

import math
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from airwatch.core.settings.base import SensorSettings
from airwatch.core.settings.links import DEFAULT_BAUD, Baud, SystemId, is_network, parse_endpoint

_Pan = Annotated[float, Meta(ge=-180, le=180)]
_Tilt = Annotated[float, Meta(ge=-90, le=90)]
_Pulse = Annotated[float, Meta(ge=400, le=2600)]
_Channel = Annotated[int, Meta(ge=0, le=23)]


class GimbalSettings(SensorSettings, kw_only=True, frozen=True, tag="gimbal"):
    protocol: Literal["maestro", "mavlink"]
    # No default: a wrong travel drives a camera into the airframe, and makes every bearing of a servo wrong.
    pan_deg: tuple[_Pan, _Pan]
    tilt_deg: tuple[_Tilt, _Tilt]
    park_deg: tuple[_Pan, _Tilt] = (0.0, 0.0)
    max_rate_dps: Annotated[float, Meta(ge=1, le=2000)] = 180.0
    lag_s: Annotated[float, Meta(ge=0.001, le=0.5)] = 0.05
    sigma_deg: Annotated[float, Meta(gt=0, le=10)] = 0.5
    baud: Baud | None = None
    system_id: SystemId | None = None
    channels: tuple[_Channel, _Channel] = (0, 1)
    pan_us: tuple[_Pulse, _Pulse] = (1000.0, 2000.0)  # the pulses at the two ends of the travel
    tilt_us: tuple[_Pulse, _Pulse] = (1000.0, 2000.0)

    @property
    def path(self) -> Path | None:
        return None if is_network(self.source) else super().path

    @property
    def line_baud(self) -> int:
        return self.baud or DEFAULT_BAUD

    @property
    def travel_rad(self) -> list[tuple[float, float]]:
        return [(math.radians(low), math.radians(high)) for low, high in (self.pan_deg, self.tilt_deg)]

    def __post_init__(self) -> None:
        for name, (low, high), park in zip(
            ("pan_deg", "tilt_deg"), (self.pan_deg, self.tilt_deg), self.park_deg, strict=True
        ):
            if not low < high:
                raise ValueError(
                    f"`{name}` must run from lower to higher; to reverse a servo, swap its pulses"
                )
            if not low <= park <= high:
                raise ValueError(f"`park_deg` must lie within `{name}`")
        if self.protocol == "mavlink":
            if self.path is None and parse_endpoint(self.source).scheme == "serial":
                raise ValueError("a MAVLink gimbal is reached by a serial port or a network address")
            return
        if self.path is None:
            raise ValueError("a Maestro's `source` is its serial port")
        if self.system_id is not None:
            raise ValueError('`system_id` can be given only with protocol = "mavlink"')
        if self.channels[0] == self.channels[1]:
            raise ValueError("`channels` must be two different ones: pan, then tilt")
        if min(abs(first - last) for first, last in (self.pan_us, self.tilt_us)) < 50:
            raise ValueError("the two pulses of `pan_us`, and of `tilt_us`, must be 50 or more apart")
