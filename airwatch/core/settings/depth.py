from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from airwatch.core.settings.base import Fraction
from airwatch.core.settings.ranging import DepthSourceSettings, LidarSourceSettings

Airframe = Annotated[float, Meta(ge=0, le=10)]
Locate = Literal["island", "nearest", "quartile-mean", "quartile-median", "margin"]


class DepthSettings(DepthSourceSettings, kw_only=True, frozen=True, tag="depth"):
    model: Path | None = None
    min_score: Fraction = 0.7  # stereo invents islands; a LIDAR does not
    airframe_m: Airframe = 0.4
    locate: Locate = "island"


class LidarSettings(LidarSourceSettings, kw_only=True, frozen=True, tag="lidar"):
    model: Path | None = None
    min_score: Fraction = 0.5
    airframe_m: Airframe = 0.6
    locate: Locate = "island"
