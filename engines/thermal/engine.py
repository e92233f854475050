"""The thermal engine: one frame in, detections and the searched sky out."""

import math

import numpy as np

from airwatch.core.arrays import Array, Floats
from airwatch.core.camera import Camera
from airwatch.core.clock import MS
from airwatch.core.observations.base import Cue
from airwatch.core.observations.camera import CameraObservation
from airwatch.core.samples import Sample
from airwatch.core.settings.inference import InferenceSettings
from airwatch.core.settings.thermal import ThermalSettings
from airwatch.engines.horizon.finder import Sky
from airwatch.engines.imaging.engine import CameraEngine, blind
from airwatch.engines.imaging.hotspots import build_pyramid, find_hotspots
from airwatch.engines.imaging.motion import attitude_at
from airwatch.engines.thermal.blindness import maybe_covered, no_picture, no_scene
from airwatch.engines.thermal.detector import ThermalDetector
from airwatch.engines.thermal.freeze import FreezeWatch
from airwatch.engines.thermal.verifier import BATCH, verify

_LIGHT_AIRCRAFT_M = 2.0  # its cross-section seen from ahead, which must fill a pixel
_SURE_SCORE = 0.95
_SKY_KEPT_NS, _SKY_KEPT_PX = 21 * MS, 4.0  # one frame at 50 Hz or more; half the band along the skyline


class ThermalEngine(CameraEngine[ThermalDetector]):
    def __init__(self, settings: ThermalSettings, inference: InferenceSettings) -> None:
        super().__init__(settings, inference)
        self._freeze = FreezeWatch()
        self._found_sky: tuple[int, Camera, Floats, Array] | None = None
        pyramid = build_pyramid(np.zeros((64, 64), np.uint8))
        verify(pyramid, find_hotspots(pyramid, BATCH, past_edges=True), False, self._model)

    def observe(self, sample: Sample, cue: Cue) -> CameraObservation:
        return super().observe(sample._replace(data=_as_counts(sample.data)), cue)

    def _repeats(self, image: Array, previous: Array) -> bool:
        return super()._repeats(image, previous) or self._freeze.is_frozen(image, previous)

    def _look(self, sample: Sample, previous: Array | None, cue: Cue) -> CameraObservation:
        image = sample.data
        if reason := no_picture(image, previous):
            return blind(sample, reason)
        if self._detector is None:
            camera = self._lens.camera(image.shape[1], image.shape[0])
            self._detector = ThermalDetector(camera, self._settings, self._model, self._counters)
        camera, pyramid = self._detector.camera, build_pyramid(image)
        attitude = attitude_at(cue.ownship, sample.t_ns)
        sky = self._sky_in(sample, camera, attitude, cue)
        found = self._detector.detect(sample.t_ns, image, pyramid, sky.mask, attitude, cue)
        # A sighting disproves a covered lens, but one frame's noise must not outweigh missing ground.
        sighted = any(attitude is None or d.score >= _SURE_SCORE for d in found.detections)
        if not sighted and (reason := no_scene(image, pyramid, camera, attitude)):
            return blind(sample, reason)
        return self._seen(
            sample, camera, found, sky.horizon, _LIGHT_AIRCRAFT_M, maybe_covered(image, pyramid)
        )

    def _sky_in(self, sample: Sample, camera: Camera, attitude: Floats | None, cue: Cue) -> Sky:
        """Finding it is a third of a frame's work, so a fast camera that has hardly turned keeps the last mask."""
        if self._found_sky and attitude is not None:
            t_ns, same, then, mask = self._found_sky
            turned_px = camera.fx * float(np.linalg.norm(attitude - then)) / math.sqrt(2)
            if same is camera and 0 < sample.t_ns - t_ns < _SKY_KEPT_NS and turned_px < _SKY_KEPT_PX:
                return Sky(mask, None)
        sky = self._sky.find(sample.data, camera, cue, sample.t_ns)
        self._found_sky = None if attitude is None else (sample.t_ns, camera, attitude, sky.mask)
        return sky


def _as_counts(image: Array) -> Array:
    """Floating-point pictures hold temperatures or shares of 1, in steps far smaller than a count."""
    if image.dtype in (np.uint8, np.uint16):
        return image
    finite = np.isfinite(image)
    values = np.where(finite, image, image[finite].min() if finite.any() else 0).astype(np.float64)
    return np.asarray((values - values.min()) * (16383 / (np.ptp(values) or 1)), np.uint16)
