from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from airwatch.core.settings.detector import DetectorSettings


class ThermalSettings(DetectorSettings, kw_only=True, frozen=True, tag="thermal"):
    device: Literal["boson", "lepton", "analog"] = "boson"
    bit_depth: Literal[8, 16] = 16
    control: Path | None = None
    ffc_delay_s: Annotated[float, Meta(ge=0, le=300)] = 60.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.control is not None and self.device != "boson":
            raise ValueError('`control` can be given only with device = "boson"')
