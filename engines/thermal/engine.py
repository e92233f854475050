"""The thermal engine: one frame in, detections and the searched sky out."""

from collections import Counter

import numpy as np
from msgspec.structs import replace

from airwatch.core.arrays import Array
from airwatch.core.camera import Lens
from airwatch.core.clock import MS, SECOND
from airwatch.core.observations.base import Cue
from airwatch.core.observations.camera import CameraObservation, View
from airwatch.core.samples import Sample
from airwatch.core.settings.inference import InferenceSettings
from airwatch.core.settings.thermal import ThermalSettings
from airwatch.engines.backends import load_model
from airwatch.engines.base import Engine
from airwatch.engines.horizon.finder import SkyFinder
from airwatch.engines.imaging.hotspots import build_pyramid, find_hotspots
from airwatch.engines.imaging.motion import attitude_at
from airwatch.engines.thermal.blindness import no_picture, no_scene
from airwatch.engines.thermal.detector import Detector, Findings
from airwatch.engines.thermal.verifier import BATCH, verify

_LIGHT_AIRCRAFT_M = 2.0  # its cross-section seen from ahead, which must fill a pixel
_MAX_RANGE_M = 5000.0
_REPEAT_NS = 150 * MS  # a 9 Hz core sends each picture several times; a shutter freeze lasts far longer
_SURE_SCORE = 0.95
_MIN_SEARCHED_SHARE = 0.05
_COUNTERS = ("blind_spells", "repeated_frames", "crowded_frames", "trails_dropped", "blemishes")


class ThermalEngine(Engine):
    def __init__(self, settings: ThermalSettings, inference: InferenceSettings) -> None:
        self._settings, self._lens = settings, Lens(settings)
        self._model = load_model("thermal", settings.model, inference)
        self._sky = SkyFinder(settings, inference)
        self.backend = self._model.backend
        pyramid = build_pyramid(np.zeros((64, 64), np.uint8))
        verify(pyramid, find_hotspots(pyramid, BATCH), self._model)
        self._counters = Counter[str](dict.fromkeys(_COUNTERS, 0))
        self._detector: Detector | None = None
        self._image: Array | None = None
        self._last: CameraObservation | None = None
        self._last_ns = 0
        self._blind_ns = 0

    def observe(self, sample: Sample, cue: Cue) -> CameraObservation:
        image, previous, last = _as_counts(sample.data), self._image, self._last
        if previous is not None and (previous.shape, previous.dtype) != (image.shape, image.dtype):
            previous = self._detector = None
        self._image = image
        if last is None or previous is None or not np.array_equal(image, previous):
            seen = self._look(sample._replace(data=image), previous, cue)
        elif last.state == "blind":
            seen = replace(last, t_ns=sample.t_ns)
        elif sample.t_ns - last.t_ns <= _REPEAT_NS:
            seen = last  # with the time at which it was really captured: it is no new evidence
            self._counters["repeated_frames"] += 1
        else:
            seen, self._last_ns = _blind(sample, "the picture is frozen"), last.t_ns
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

    def _look(self, sample: Sample, previous: Array | None, cue: Cue) -> CameraObservation:
        image = sample.data
        if reason := no_picture(image, previous):
            return _blind(sample, reason)
        if self._detector is None:
            camera = self._lens.camera(image.shape[1], image.shape[0])
            self._detector = Detector(camera, self._settings, self._model, self._counters)
        camera, pyramid = self._detector.camera, build_pyramid(image)
        attitude, sky = attitude_at(cue.ownship, sample.t_ns), self._sky.find(image, camera, cue)
        found = self._detector.detect(sample.t_ns, image, pyramid, sky.mask, attitude, cue.expected)
        # A sighting disproves a covered lens, but one frame's noise must not outweigh missing ground.
        sighted = any(attitude is None or d.score >= _SURE_SCORE for d in found.detections)
        if not sighted and (reason := no_scene(image, pyramid, camera, attitude)):
            return _blind(sample, reason)
        view = View(
            camera=camera,
            searched=[row.tobytes().decode() for row in found.searched + np.uint8(ord("0"))],
            range_m=min(_LIGHT_AIRCRAFT_M * camera.fx, _MAX_RANGE_M),
        )
        reason = _shortfall(found)
        return CameraObservation(
            t_ns=sample.t_ns,
            frame=sample.seq,
            state="degraded" if reason else "ok",
            reason=reason,
            view=view,
            detections=found.detections,
            horizon=sky.horizon,
        )


def _as_counts(image: Array) -> Array:
    """Floating-point pictures hold temperatures or shares of 1, in steps far smaller than a count."""
    if image.dtype in (np.uint8, np.uint16):
        return image
    finite = np.isfinite(image)
    values = np.where(finite, image, image[finite].min() if finite.any() else 0).astype(np.float64)
    return np.asarray((values - values.min()) * (16383 / (np.ptp(values) or 1)), np.uint16)


def _blind(sample: Sample, reason: str) -> CameraObservation:
    return CameraObservation(t_ns=sample.t_ns, frame=sample.seq, state="blind", reason=reason)


def _shortfall(found: Findings) -> str | None:
    if found.searched.mean() < _MIN_SEARCHED_SHARE:
        return "almost no sky is in view"
    return "the sky has more hot points than can be examined" if found.crowded else None
