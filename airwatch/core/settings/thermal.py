from pathlib import Path
from typing import Literal

from airwatch.core.settings.base import Fraction
from airwatch.core.settings.camera import CameraSettings


class ThermalSettings(CameraSettings, kw_only=True, frozen=True, tag="thermal"):
    model: Path | None = None
    horizon: Literal["line", "convnet"] = "line"
    horizon_model: Path | None = None
    min_score: Fraction = 0.5
