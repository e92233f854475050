"""What is known of the ground at a landing site."""

from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from airwatch.core.settings.base import Table

Datum = Literal["msl", "ellipsoid"]

LOWEST_GROUND_M, HIGHEST_GROUND_M = -600, 9000


class LandingSettings(Table, kw_only=True, frozen=True):
    terrain: Path | None = None
    terrain_datum: Datum | None = None
    ground_msl_m: Annotated[float, Meta(ge=LOWEST_GROUND_M, le=HIGHEST_GROUND_M)] | None = None
    ground_sigma_m: Annotated[float, Meta(ge=0.1, le=500)] = 5.0

    def __post_init__(self) -> None:
        if self.terrain is not None and self.ground_msl_m is not None:
            raise ValueError("give only one of `terrain` and `ground_msl_m`")
        if self.terrain is not None and self.terrain_datum is None:
            raise ValueError('`terrain` needs `terrain_datum`: "msl" or "ellipsoid", as its maker states')
        if self.terrain is None and self.terrain_datum is not None:
            raise ValueError("`terrain_datum` can be given only with `terrain`")
