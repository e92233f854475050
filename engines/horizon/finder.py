"""The sky in one camera's frames: where it is, and the attitude that its edge implies."""

from typing import NamedTuple

from airwatch.core.arrays import Array
from airwatch.core.camera import Camera
from airwatch.core.observations.base import Cue
from airwatch.core.observations.camera import Horizon
from airwatch.core.settings.inference import InferenceSettings
from airwatch.core.settings.thermal import ThermalSettings
from airwatch.engines.horizon.sky import sky_cells


class Sky(NamedTuple):
    mask: Array  # True for sky; it spans the whole image, at a lower resolution of its own
    horizon: Horizon | None


class SkyFinder:
    def __init__(self, settings: ThermalSettings, inference: InferenceSettings) -> None:
        pass

    def find(self, image: Array, camera: Camera, cue: Cue) -> Sky:
        return Sky(sky_cells(image), None)

    def close(self) -> None:
        pass
