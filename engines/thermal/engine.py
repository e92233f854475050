"""The thermal engine: one frame in, detections and the searched sky out."""

import math

import numpy as np

from airwatch.core.arrays import Array
from airwatch.core.camera import Camera, Lens
from airwatch.core.geometry import as_vector
from airwatch.core.messages import Detection
from airwatch.core.observations.base import Cue
from airwatch.core.observations.camera import CameraObservation, View
from airwatch.core.samples import Sample
from airwatch.core.settings.inference import InferenceSettings
from airwatch.core.settings.thermal import ThermalSettings
from airwatch.engines.backends import load_model
from airwatch.engines.base import Engine
from airwatch.engines.horizon.finder import SkyFinder
from airwatch.engines.thermal.verifier import Sighting, find_sightings

_LIGHT_AIRCRAFT_M = 2.0  # its cross-section seen from ahead, which must fill a pixel
_MAX_RANGE_M = 5000.0


class ThermalEngine(Engine):
    def __init__(self, settings: ThermalSettings, inference: InferenceSettings) -> None:
        self._settings, self._lens = settings, Lens(settings)
        self._model = load_model("thermal", settings.model, inference)
        self._sky = SkyFinder(settings, inference)
        self.backend = self._model.backend
        self._previous: Array = np.zeros((64, 64), np.uint8)
        find_sightings(self._previous, self._model, 1.0)

    def observe(self, sample: Sample, cue: Cue) -> CameraObservation:
        image, previous, self._previous = sample.data, self._previous, sample.data
        if image.min() == image.max() or np.array_equal(image, previous):
            return CameraObservation(
                t_ns=sample.t_ns, frame=sample.seq, state="blind", reason="frozen or blank image"
            )
        camera = self._lens.camera(image.shape[1], image.shape[0])
        sky = self._sky.find(image, camera, cue)
        searched = ["".join("01"[cell] for cell in row) for row in sky.mask.tolist()]
        view = View(
            camera=camera, searched=searched, range_m=min(_LIGHT_AIRCRAFT_M * camera.fx, _MAX_RANGE_M)
        )
        detections = [
            _detection(s, camera) for s in find_sightings(image, self._model, self._settings.min_score)
        ]
        return CameraObservation(
            t_ns=sample.t_ns, frame=sample.seq, view=view, detections=detections, horizon=sky.horizon
        )

    def close(self) -> None:
        self._model.close()
        self._sky.close()


def _detection(sighting: Sighting, camera: Camera) -> Detection:
    x, y, w, h = sighting.box
    return Detection(
        box=sighting.box,
        label="unknown",
        score=sighting.score,
        direction_body=as_vector(camera.directions_body((x + w / 2, y + h / 2))[0]),
        sigma_rad=math.hypot(0.7, 0.05 * w) / camera.fx,
        size_rad=w / camera.fx,
    )
