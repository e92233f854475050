from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from airwatch.core.settings.camera import CameraSettings, Pixels


class DetectorSettings(CameraSettings, kw_only=True, frozen=True):
    """Any camera that is searched for aircraft."""

    model: Path | None = None
    horizon: Literal["line", "convnet"] = "line"
    horizon_model: Path | None = None
    min_score: Annotated[float, Meta(ge=0.02, le=0.99)] = 0.5
    ignore: Annotated[tuple[tuple[Pixels, Pixels, Pixels, Pixels], ...], Meta(max_length=256)] = ()
