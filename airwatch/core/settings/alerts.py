from typing import Annotated, Literal

from msgspec import Meta

from airwatch.core.settings.base import Table

Altitude = Annotated[float, Meta(ge=-500, le=20_000)]
VerticalSpeed = Annotated[float, Meta(ge=0, le=30)]


class AlertSettings(Table, kw_only=True, frozen=True):
    well_clear: Literal["astm-f3442", "do-365"] = "astm-f3442"
    floor_msl_m: Altitude | None = None  # without one the ground may be anywhere, so no descent is advised
    ceiling_msl_m: Altitude | None = None
    max_turn_degps: Annotated[float, Meta(ge=1, le=180)] = 10.0
    max_climb_mps: VerticalSpeed = 3.0
    max_descent_mps: VerticalSpeed = 3.0
    escape_speed_mps: Annotated[float, Meta(ge=0, le=100)] = 10.0
    reaction_s: Annotated[float, Meta(ge=0, le=20)] = 2.0

    def __post_init__(self) -> None:
        floor_m, ceiling_m = self.floor_msl_m, self.ceiling_msl_m
        if floor_m is not None and ceiling_m is not None and floor_m >= ceiling_m:
            raise ValueError("`floor_msl_m` must be below `ceiling_msl_m`")
