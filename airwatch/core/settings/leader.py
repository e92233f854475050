"""Formation behind a leader drone."""

import math
from typing import Annotated, Literal

from msgspec import Meta

from airwatch.core.settings.base import Table

_Offset = Annotated[float, Meta(ge=-100, le=100)]


class LeaderSettings(Table, kw_only=True, frozen=True):
    width_m: Annotated[float, Meta(ge=0.05, le=10)]  # across the rotors' tips, corner to corner
    camera: str | None = None  # may be left out if there is one colour camera
    behind_m: _Offset = 6.0
    right_m: _Offset = 0.0
    below_m: _Offset = 1.0  # so that the leader is seen against the sky
    stand_off_m: Annotated[float, Meta(ge=1, le=100)] = 3.0
    max_descent_m: Annotated[float, Meta(ge=0, le=1000)] = 2.0  # below where following was turned on
    max_speed_mps: Annotated[float, Meta(ge=1, le=100)] = 15.0
    camera_position_m: tuple[_Offset, _Offset, _Offset] = (0.0, 0.0, 0.0)  # forward, right, down
    filter: Literal["imm", "qss"] = "imm"

    def __post_init__(self) -> None:
        if self.stand_off_m < self.width_m:
            raise ValueError("`stand_off_m` is measured between centres, so it must be at least `width_m`")
        if math.hypot(self.behind_m, self.right_m, self.below_m) < 1.25 * self.stand_off_m:
            raise ValueError(
                "`behind_m`, `right_m` and `below_m` must give a place at least a quarter beyond `stand_off_m`"
            )
