from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from airwatch.core.settings.base import Degrees, SensorSettings

Pixels = Annotated[int, Meta(ge=0, le=4096)]


class CameraSettings(SensorSettings, kw_only=True, frozen=True):
    """Capture, lens and mounting of any camera."""

    hfov_deg: Annotated[float, Meta(ge=0.5, lt=170)] | None = None
    calibration: Path | None = None
    roll_deg: Degrees = 0.0
    pitch_deg: Degrees = 0.0
    yaw_deg: Degrees = 0.0
    mount_sigma_deg: Annotated[float, Meta(gt=0, le=10)] = 0.5
    gimbal: str | None = None  # the sensor that carries it; the mounting is then on its platform
    size: tuple[Pixels, Pixels] | None = None
    rate_hz: Annotated[float, Meta(ge=0.01, le=1000)] = 30.0
    crop: tuple[Pixels, Pixels, Pixels, Pixels] | None = None
    field: Literal["both", "top", "bottom"] = "both"

    def __post_init__(self) -> None:
        if (self.hfov_deg is None) == (self.calibration is None):
            raise ValueError(
                "give exactly one of `hfov_deg` and `calibration`, so that pixels can become bearings"
            )
