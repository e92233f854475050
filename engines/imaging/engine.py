"""What any camera's engine does around its detector: frozen pictures, time spent blind, and what was searched."""

from abc import abstractmethod
from collections import Counter

import numpy as np
from msgspec.structs import replace

from airwatch.core.arrays import Array
from airwatch.core.camera import Camera, Lens
from airwatch.core.clock import MS, SECOND
from airwatch.core.observations.base import Cue
from airwatch.core.observations.camera import CameraObservation, Horizon, View
from airwatch.core.samples import Sample
from airwatch.core.settings.detector import DetectorSettings
from airwatch.core.settings.inference import InferenceSettings
from airwatch.engines.backends import load_model
from airwatch.engines.base import Engine
from airwatch.engines.horizon.finder import SkyFinder
from airwatch.engines.imaging.detector import Detector, Findings

_MAX_RANGE_M = 5000.0
_REPEAT_NS = 150 * MS  # a 9 Hz core sends each picture several times; a shutter freeze lasts far longer

_MIN_SEARCHED_SHARE = 0.05
_COUNTERS = ("blind_spells", "repeated_frames", "crowded_frames", "trails_dropped", "blemishes")


class CameraEngine[T: Detector](Engine):
    def __init__(self, settings: DetectorSettings, inference: InferenceSettings) -> None:
        self._settings, self._lens = settings, Lens(settings)
        self._model = load_model(settings.kind, settings.model, inference)
        self._sky = SkyFinder(settings, inference)
        self.backend = self._model.backend
        self._counters = Counter[str](dict.fromkeys(_COUNTERS, 0))
        self._detector: T | None = None
        self._image: Array | None = None
        self._last: CameraObservation | None = None
        self._last_ns = 0
        self._blind_ns = 0

    def observe(self, sample: Sample, cue: Cue) -> CameraObservation:
        image, previous, last = sample.data, self._image, self._last
        if previous is not None and (previous.shape, previous.dtype) != (image.shape, image.dtype):
            previous = self._detector = None
        self._image = image
        if last is None or previous is None or not self._repeats(image, previous):
            seen = self._look(sample, previous, cue)
        elif last.state == "blind":
            seen = replace(last, t_ns=sample.t_ns)
        elif sample.t_ns - last.t_ns <= _REPEAT_NS:
            seen = last  # with the time at which it was really captured: it is no new evidence
            self._counters["repeated_frames"] += 1
        else:
            seen, self._last_ns = blind(sample, "the picture is frozen"), last.t_ns
        if seen.state == "blind":
            self._counters["blind_spells"] += last is None or last.state != "blind"
            self._blind_ns += 0 if last is None else max(sample.t_ns - self._last_ns, 0)
        self._last, self._last_ns = seen, sample.t_ns
        return replace(
            seen, frame=sample.seq, counters={**self._counters, "blind_s": self._blind_ns / SECOND}
        )

    def close(self) -> None:
        self._model.close()
        self._sky.close()

    def _repeats(self, image: Array, previous: Array) -> bool:
        # A few rows nearly always settle it.
        return np.array_equal(image[::32], previous[::32]) and np.array_equal(image, previous)

    @abstractmethod
    def _look(self, sample: Sample, previous: Array | None, cue: Cue) -> CameraObservation:
        """At a picture that differs from the previous one."""

    @staticmethod
    def _seen(
        sample: Sample,
        camera: Camera,
        found: Findings,
        horizon: Horizon | None,
        pixel_m: float,
        doubt: str | None = None,
    ) -> CameraObservation:
        """A light aircraft is seen out to where a pixel spans `pixel_m`. A `doubt` degrades the view."""
        view = View(
            camera=camera,
            searched=[row.tobytes().decode() for row in found.searched + np.uint8(ord("0"))],
            range_m=min(pixel_m * camera.fx, _MAX_RANGE_M),
        )
        reason = doubt or _shortfall(found)
        return CameraObservation(
            t_ns=sample.t_ns,
            frame=sample.seq,
            state="degraded" if reason else "ok",
            reason=reason,
            view=view,
            detections=found.detections,
            horizon=horizon,
        )


def blind(sample: Sample, reason: str) -> CameraObservation:
    return CameraObservation(t_ns=sample.t_ns, frame=sample.seq, state="blind", reason=reason)


def _shortfall(found: Findings) -> str | None:
    if found.searched.mean() < _MIN_SEARCHED_SHARE:
        return "almost no sky is in view"
    return "the sky has more points than can be examined" if found.crowded else None
