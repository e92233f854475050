"""The colour engine: one frame in; detections, the searched sky and the leader out."""

import numpy as np
from msgspec.structs import replace

from airwatch.core.arrays import Array
from airwatch.core.observations.base import Cue
from airwatch.core.observations.camera import CameraObservation
from airwatch.core.observations.leader import LeaderSighting
from airwatch.core.samples import Sample
from airwatch.core.settings.inference import InferenceSettings
from airwatch.core.settings.visible import VisibleSettings
from airwatch.engines.backends import load_model
from airwatch.engines.imaging.blindness import only_static
from airwatch.engines.imaging.engine import CameraEngine, blind
from airwatch.engines.imaging.hotspots import find_hotspots
from airwatch.engines.imaging.motion import attitude_at
from airwatch.engines.visible.blindness import no_light, no_scene
from airwatch.engines.visible.contrast import colour_pyramid, contrast_pyramid
from airwatch.engines.visible.detector import ColourDetector
from airwatch.engines.visible.verifier import verify

_PIXEL_M = 1.2  # a light aircraft then spans eight pixels


class VisibleEngine(CameraEngine[ColourDetector]):
    def __init__(self, settings: VisibleSettings, inference: InferenceSettings) -> None:
        super().__init__(settings, inference)
        self._leader_model = load_model("leader", settings.leader_model, inference)
        pyramid = colour_pyramid(np.zeros((64, 64, 3), np.uint8))
        find_hotspots(contrast_pyramid(pyramid), 1)
        verify(pyramid, np.ones((1, 3)), self._model)
        self._counters.update(sweeps=0, rivals_dropped=0)

    def observe(self, sample: Sample, cue: Cue) -> CameraObservation:
        seen, order = super().observe(sample, cue), cue.leader
        lock = self._detector and self._detector.lock_for(order)
        if order is None:
            return replace(seen, leader=None)
        if seen.state != "blind" and seen.leader and seen.leader.selection == order.selection:
            return seen
        idle = LeaderSighting(selection=order.selection, lock="search")
        return replace(seen, leader=lock.blind(sample.t_ns) if lock else idle)

    def close(self) -> None:
        self._leader_model.close()
        super().close()

    def _look(self, sample: Sample, previous: Array | None, cue: Cue) -> CameraObservation:
        image, t_ns = sample.data, sample.t_ns
        pyramid = colour_pyramid(image)
        if reason := no_light(pyramid) or only_static(image, previous):
            return blind(sample, reason)
        if self._detector is None:
            camera = self._lens.camera(image.shape[1], image.shape[0])
            self._detector = ColourDetector(
                camera, self._settings, self._model, self._leader_model, self._counters
            )
        camera, attitude = self._detector.camera, attitude_at(cue.ownship, t_ns)
        sky = self._sky.find(image, camera, cue) if self._detector.sweep_due(t_ns, cue.leader) else None
        found, sighting = self._detector.look(t_ns, pyramid, sky.mask if sky else None, attitude, cue)
        if not found.detections and (reason := no_scene(pyramid, camera, attitude)):
            return blind(sample, reason)
        return replace(self._seen(sample, camera, found, sky and sky.horizon, _PIXEL_M), leader=sighting)
