from typing import Literal

from msgspec.structs import fields, force_setattr

from airwatch.core.passwords import hide_password
from airwatch.core.settings.camera import CameraSettings
from airwatch.core.settings.detector import DetectorSettings

_THERMAL_KEYS = ("device", "bit_depth", "control", "ffc_delay_s")


class VisibleSettings(DetectorSettings, kw_only=True, frozen=True, tag="visible"):
    encoding: Literal["auto", "mjpeg", "yuyv"] = "auto"

    def __post_init__(self) -> None:
        if "://" in self.source:
            force_setattr(self, "source", hide_password(self.source.strip()))
        for field in fields(CameraSettings):
            if field.name in _THERMAL_KEYS and getattr(self, field.name) != field.default:
                raise ValueError(f"`{field.name}` is for thermal cameras; remove it")
        super().__post_init__()
