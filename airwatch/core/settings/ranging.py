"""What the drivers of range sensors need. The engine's own keys are added in `depth.py`."""

from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from airwatch.core.settings.base import Degrees, Positive, SensorSettings

Resolution = Annotated[str, Meta(pattern=r"^(2K|FHD|HD|VGA|[1-3]?\d{2,3}x[1-2]?\d{2,3})$")]


class RangeSensorSettings(SensorSettings, kw_only=True, frozen=True):
    roll_deg: Degrees = 0.0
    pitch_deg: Degrees = 0.0
    yaw_deg: Degrees = 0.0
    rate_hz: Annotated[float, Meta(ge=0.01, le=1000)] = 10.0


class DepthSourceSettings(RangeSensorSettings, kw_only=True, frozen=True):
    intrinsics: tuple[Positive, Positive, Positive, Positive] | None = None
    depth_scale: Positive | None = None
    baseline_m: Annotated[float, Meta(ge=0.01, le=5)] = 0.12
    calibration: Path | None = None
    resolution: Resolution = "HD"
    zed_depth_mode: Literal["PERFORMANCE", "QUALITY", "ULTRA", "NEURAL_LIGHT", "NEURAL", "NEURAL_PLUS"] = (
        "ULTRA"
    )


class LidarSourceSettings(RangeSensorSettings, kw_only=True, frozen=True):
    metadata: Path | None = None
