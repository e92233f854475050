from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta
from msgspec.structs import fields, force_setattr

from airwatch.core.settings.base import Degrees, SensorSettings, Table
from airwatch.core.settings.reading import read_toml

Pixels = Annotated[int, Meta(ge=0, le=4096)]
_MountSigma = Annotated[float, Meta(gt=0, le=10)]


class MountFile(Table, kw_only=True, frozen=True):
    """A file from `airwatch calibrate mount`. It holds only what was measured."""

    format: Literal[1]
    roll_deg: Degrees | None = None
    pitch_deg: Degrees | None = None
    yaw_deg: Degrees | None = None
    mount_sigma_deg: _MountSigma | None = None
    latency_s: Annotated[float, Meta(ge=0, le=2)] | None = None


class CameraSettings(SensorSettings, kw_only=True, frozen=True):
    """Capture, lens and mounting of any camera."""

    hfov_deg: Annotated[float, Meta(ge=0.5, lt=170)] | None = None
    calibration: Path | None = None
    roll_deg: Degrees = 0.0
    pitch_deg: Degrees = 0.0
    yaw_deg: Degrees = 0.0
    mount_sigma_deg: _MountSigma = 0.5
    mount: Path | None = None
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
        if self.mount:
            self._take_mount(self.mount)

    def _take_mount(self, path: Path) -> None:
        """Its values take the place of its name, so that a recording holds them whatever becomes of the file."""
        mount = read_toml(path, MountFile)
        for field in fields(self):
            if (value := getattr(mount, field.name, None)) is None:
                continue
            if getattr(self, field.name) not in (field.default, value):
                raise ValueError(f"{path} also gives `{field.name}`; remove it from one of the two")
            force_setattr(self, field.name, value)
        force_setattr(self, "mount", None)
