from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta
from msgspec.structs import fields, force_setattr

from airwatch.core.passwords import hide_password
from airwatch.core.settings.camera import CameraSettings, Pixels

_THERMAL_KEYS = ("device", "bit_depth", "control", "ffc_delay_s")


class VisibleSettings(CameraSettings, kw_only=True, frozen=True, tag="visible"):
    model: Path | None = None
    horizon: Literal["line", "convnet"] = "line"
    horizon_model: Path | None = None
    min_score: Annotated[float, Meta(ge=0.02, le=0.99)] = 0.5
    ignore: Annotated[tuple[tuple[Pixels, Pixels, Pixels, Pixels], ...], Meta(max_length=256)] = ()
    encoding: Literal["auto", "mjpeg", "yuyv"] = "auto"

    def __post_init__(self) -> None:
        if "://" in self.source:
            force_setattr(self, "source", hide_password(self.source.strip()))
        for field in fields(CameraSettings):
            if field.name in _THERMAL_KEYS and getattr(self, field.name) != field.default:
                raise ValueError(f"`{field.name}` is for thermal cameras; remove it")
        super().__post_init__()
