"""The sky in one camera's frames: where it is, and the attitude that its edge implies."""

from typing import NamedTuple

import numpy as np

from airwatch.core.arrays import Array
from airwatch.core.camera import Camera
from airwatch.core.observations.base import Cue
from airwatch.core.observations.camera import Horizon
from airwatch.core.settings.inference import InferenceSettings
from airwatch.core.settings.thermal import ThermalSettings
from airwatch.engines.horizon.columns import find_skyline
from airwatch.engines.horizon.line import fit_horizon


class Sky(NamedTuple):
    mask: Array  # True for sky; it spans the whole image, at a lower resolution of its own
    horizon: Horizon | None


class SkyFinder:
    def __init__(self, settings: ThermalSettings, inference: InferenceSettings) -> None:
        self.find(np.tri(64, dtype=np.uint8), Camera.from_hfov(64, 64, 24), Cue())

    def find(self, image: Array, camera: Camera, cue: Cue) -> Sky:
        mask, points, certainty = find_skyline(image)
        horizon = fit_horizon(points * (camera.width, camera.height), certainty, camera)
        return Sky(mask if certainty > 0.25 else np.ones_like(mask), horizon)

    def close(self) -> None:
        pass
