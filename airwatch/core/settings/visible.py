from pathlib import Path
from typing import Literal

from msgspec.structs import force_setattr

from airwatch.core.passwords import hide_password
from airwatch.core.settings.detector import DetectorSettings


class VisibleSettings(DetectorSettings, kw_only=True, frozen=True, tag="visible"):
    encoding: Literal["auto", "mjpeg", "yuyv"] = "auto"
    leader_model: Path | None = None

    def __post_init__(self) -> None:
        if "://" in self.source:
            force_setattr(self, "source", hide_password(self.source.strip()))
        super().__post_init__()
