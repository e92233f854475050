from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta
from msgspec.structs import force_setattr

from airwatch.core.passwords import hide_password
from airwatch.core.settings.camera import CameraSettings
from airwatch.core.settings.visible import VisibleSettings

Method = Literal["network", "radhog"]


class SmokeSettings(CameraSettings, kw_only=True, frozen=True, tag="smoke"):
    """A colour camera that is searched for signal smoke."""

    encoding: Literal["auto", "mjpeg", "yuyv"] = "auto"
    method: Method = "network"
    model: Path | None = None
    min_score: Annotated[float, Meta(ge=0.02, le=0.99)] = 0.5
    search_hz: Annotated[float, Meta(ge=0.1, le=1000)] = 2.0  # frames in between are passed over

    def __post_init__(self) -> None:
        if "://" in self.source:
            force_setattr(self, "source", hide_password(self.source.strip()))
        super().__post_init__()

    @property
    def capture(self) -> VisibleSettings:
        """The same camera, as its driver knows it."""
        keys = (*CameraSettings.__struct_fields__, "encoding")
        return VisibleSettings(**{key: getattr(self, key) for key in keys})
