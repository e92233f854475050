"""From one camera's frames to detections: propose, verify, pool over time, measure."""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from airwatch.core.arrays import Array, Floats, Floats32
from airwatch.core.camera import Camera
from airwatch.core.clock import SECOND
from airwatch.core.geometry import as_vector
from airwatch.core.messages import Detection
from airwatch.core.observations.base import Expected
from airwatch.core.settings.detector import DetectorSettings
from airwatch.engines.backends import Model
from airwatch.engines.imaging.candidates import Candidate
from airwatch.engines.imaging.evidence import Evidence, Trail, with_drift
from airwatch.engines.imaging.hotspots import NOWHERE, Hotspots, Pyramid, find_hotspots
from airwatch.engines.imaging.motion import Motion, MotionMeter
from airwatch.engines.imaging.naming import flutters
from airwatch.engines.imaging.outline import Outline
from airwatch.engines.imaging.search_area import SearchArea, cell_at

_CUED_ALLOWANCE = 2.0  # in log odds

_CUED_HITS = 5  # noise does not come back to one place, so a cue alone finds nothing
_CUE_SIGMAS = 2.5
_MAX_CUE_RAD = math.radians(2)  # a vaguer prediction is no reason to believe more
_STRIKING_SALIENCE = 7.0


class Findings(NamedTuple):
    detections: list[Detection]
    searched: Array
    crowded: bool  # a striking point in the sky went unexamined


def first_of(spots: Hotspots, count: int, priority: Floats32) -> tuple[Hotspots, bool]:
    """The points to examine, and whether a striking one had to be left out."""
    crowded = len(spots.x) > count and bool(
        spots.salience[count] * cell_at(priority, spots.x[count], spots.y[count]) > _STRIKING_SALIENCE
    )
    return Hotspots(*(column[:count] for column in spots)), crowded


class Detector(ABC):
    """For the frames of one camera, in order."""

    _wingbeats = staticmethod(flutters)

    def __init__(
        self, camera: Camera, settings: DetectorSettings, model: Model, counters: Counter[str]
    ) -> None:
        self.camera, self._model, self._counters = camera, model, counters
        self._threshold = math.log(settings.min_score / (1 - settings.min_score))
        self._area = SearchArea(camera, settings.ignore)
        self._motion, self._evidence = MotionMeter(), Evidence(self._judge)
        self._last_ns: int | None = None

    @abstractmethod
    def _outline(self, trail: Trail, image: Array) -> Outline: ...

    @abstractmethod
    def _is_blemish(self, trail: Trail, image: Array) -> bool: ...

    def _judge(self, trail: Trail, trails: Sequence[Trail]) -> float:
        return with_drift(trail)

    def _advance(
        self, t_ns: int, pyramid: Pyramid, attitude: Floats | None
    ) -> tuple[float, Motion, Floats32]:
        """The time and motion since the last frame, and the circles where its trails should now be."""
        dt_s = math.inf if self._last_ns is None else (t_ns - self._last_ns) / SECOND
        self._last_ns, motion = t_ns, self._motion.measure(pyramid, self.camera, attitude)
        return dt_s, motion, self._evidence.predict(motion, dt_s)

    def _propose(
        self, pyramid: Pyramid, count: int, favoured: Floats32, size_bonus: float
    ) -> tuple[Hotspots, bool]:
        priority = self._area.priority
        return first_of(find_hotspots(pyramid, count + 1, priority, favoured, size_bonus), count, priority)

    def _pool(self, candidates: Sequence[Candidate | None], crowded: bool) -> list[Trail]:
        trails = self._evidence.update([candidate for candidate in candidates if candidate])
        self._counters["crowded_frames"] += crowded
        self._counters["trails_dropped"] = self._evidence.trails_dropped
        return trails

    def _cue_circles(self, attitude: Floats | None, expected: tuple[Expected, ...]) -> Floats32:
        if attitude is None or not expected:
            return NOWHERE
        camera = self.camera
        centres_px = camera.pixels(np.array([e.direction_ned for e in expected]) @ attitude) - 0.5
        sigmas_rad = np.array([e.sigma_rad for e in expected])
        radii_px = (
            np.minimum(_CUE_SIGMAS * np.hypot(sigmas_rad, camera.mount_sigma_rad), _MAX_CUE_RAD) * camera.fx
        )
        useful = np.isfinite(centres_px[:, 0]) & (sigmas_rad < _MAX_CUE_RAD)
        return np.column_stack([centres_px, radii_px])[useful].astype(np.float32)

    def _on_ground(self, candidate: Candidate) -> bool:
        # A large aircraft can pass for ground in the mask, so sky just above it will do.
        heights = (candidate.y, candidate.y - candidate.h / 2)
        return all(self._area.priority_at(candidate.x, y) < 1 for y in heights)

    def _report(
        self, t_s: float, trails: list[Trail], image: Array, cues: list[list[float]]
    ) -> list[Detection]:
        detections, outlines = [], list[Outline]()
        for trail in trails:
            if trail.logit < self._threshold - _CUED_ALLOWANCE:
                break
            if self._is_blemish(trail, image):
                self._counters["blemishes"] += 1
                continue
            near = [cue for cue in cues if math.dist(cue[:2], (trail.x, trail.y)) <= cue[2]]
            faint = trail.logit < self._threshold
            if not faint or (near and trail.hits >= _CUED_HITS):
                if any(outline.holds(*trail.candidate.peak_px) for outline in outlines):
                    continue  # a part of something larger
                outlines.append(self._outline(trail, image))
                detections.append(self._detection(t_s, trail, outlines[-1], faint))
                cues = [cue for cue in cues if cue not in near[:1]]  # each prediction explains one sighting
        return detections

    def _detection(self, t_s: float, trail: Trail, outline: Outline, cued: bool) -> Detection:
        (x, y, w, h), camera = trail.candidate[:4], self.camera
        if outline.length_px > 1.3 * max(w, h):  # the verifier saw only a part
            x, y, (h, w) = outline.x, outline.y, outline.region.shape
        sigma_px = math.hypot(0.4, 3 / max(outline.contrast_sigma, 3), 0.06 * outline.length_px)
        return Detection(
            box=(x + 0.5 - w / 2, y + 0.5 - h / 2, w, h),
            label=trail.namer.name(t_s, trail.candidate.class_shares, outline, self._wingbeats),
            score=1 / (1 + math.exp(-trail.logit)),
            direction_body=as_vector(camera.directions_body((outline.x + 0.5, outline.y + 0.5))[0]),
            sigma_rad=sigma_px / min(camera.fx, camera.fy),
            size_rad=outline.length_px / camera.fx,
            cued=cued,
        )
