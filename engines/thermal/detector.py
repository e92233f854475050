"""From one camera's frames to detections: propose, verify, pool over time, measure."""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np

from airwatch.core.arrays import Array, Floats, Floats32
from airwatch.core.camera import Camera
from airwatch.core.clock import SECOND
from airwatch.core.geometry import as_vector
from airwatch.core.messages import Detection
from airwatch.core.observations.base import Expected
from airwatch.core.settings.thermal import ThermalSettings
from airwatch.engines.backends import Model
from airwatch.engines.imaging.evidence import Evidence, Trail
from airwatch.engines.imaging.hotspots import NOWHERE, Hotspots, Pyramid, find_hotspots
from airwatch.engines.imaging.motion import MotionMeter
from airwatch.engines.imaging.outline import Outline, measure_outline, spills_light
from airwatch.engines.imaging.search_area import SearchArea
from airwatch.engines.imaging.sun import Sun, find_sun
from airwatch.engines.thermal.verifier import BATCH, Candidate, verify

# In log odds.
_EVEN_LOGIT = 3.4  # the pooled verdict that scores 0.5: training sees far more aircraft than a flight does
_GROUND_DOUBT = 3.0
_CUED_ALLOWANCE = 2.0
# Training dwells on hard cases, so the network undervalues a point that stands far out of an empty sky.
_SALIENCE_WEIGHT, _USUAL_SALIENCE, _SALIENCE_RANGE = 2.5, 8.0, (-1.0, 5.0)
# Compression smooths a sky, and so flatters faint points. In raw counts a large salience is real contrast.
_RAW_SALIENCE, _RAW_BONUS = (10.0, 22.0), 4.0

_CUED_HITS = 5  # noise does not come back to one place, so a cue alone finds nothing
_CUE_SIGMAS = 2.5
_MAX_CUE_RAD = math.radians(2)  # a vaguer prediction is no reason to believe more
_STRIKING_SALIENCE = 7.0
_STUCK_FRAMES = 3


class Findings(NamedTuple):
    detections: list[Detection]
    searched: Array
    crowded: bool  # a striking point in the sky went unexamined


class Detector:
    """For the frames of one camera, in order."""

    def __init__(
        self, camera: Camera, settings: ThermalSettings, model: Model, counters: Counter[str]
    ) -> None:
        self.camera, self._model, self._counters = camera, model, counters
        self._threshold = math.log(settings.min_score / (1 - settings.min_score))
        self._area = SearchArea(camera, settings.ignore)
        self._motion, self._evidence = MotionMeter(), Evidence()
        self._last_ns: int | None = None

    def detect(
        self,
        t_ns: int,
        image: Array,
        pyramid: Pyramid,
        sky_mask: Array,
        attitude: Floats | None,
        expected: tuple[Expected, ...],
    ) -> Findings:
        dt_s = math.inf if self._last_ns is None else (t_ns - self._last_ns) / SECOND
        self._last_ns = t_ns
        self._area.set_sky(sky_mask)
        cues = self._cue_circles(attitude, expected)
        followed = self._evidence.predict(self._motion.measure(pyramid, self.camera, attitude), dt_s)
        spots = find_hotspots(pyramid, BATCH + 1, self._area.priority, np.concatenate([followed, cues]))
        crowded = len(spots.x) > BATCH and self._is_striking(spots, BATCH)
        spots = Hotspots(*(column[:BATCH] for column in spots))
        sun = find_sun(image, pyramid[0], spots, self.camera.fx)
        candidates = [
            self._in_context(c, sun, image.dtype != np.uint8) for c in verify(pyramid, spots, self._model)
        ]
        trails = self._evidence.update([candidate for candidate in candidates if candidate])
        self._counters["crowded_frames"] += crowded
        self._counters["trails_dropped"] = self._evidence.trails_dropped
        return Findings(
            self._report(t_ns / SECOND, trails, pyramid[0], cues.tolist()), self._area.searched(sun), crowded
        )

    def _is_striking(self, spots: Hotspots, n: int) -> bool:
        return bool(spots.salience[n] * self._area.priority_at(spots.x[n], spots.y[n]) > _STRIKING_SALIENCE)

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

    def _in_context(self, candidate: Candidate, sun: Sun | None, raw: bool) -> Candidate | None:
        """None for the sun itself. Anything beside it, in its glare, still counts."""
        if sun and math.hypot(candidate.x - sun.x, candidate.y - sun.y) < sun.glare_px / 2:
            return None
        # A large aircraft can pass for ground in the mask, so sky just above it will do.
        heights = (candidate.y, candidate.y - candidate.h / 2)
        on_ground = all(self._area.priority_at(candidate.x, y) < 1 for y in heights)
        least, most = _SALIENCE_RANGE
        striking = min(max(_SALIENCE_WEIGHT * math.log(candidate.salience / _USUAL_SALIENCE), least), most)
        striking += raw * float(np.interp(candidate.salience, _RAW_SALIENCE, (0, _RAW_BONUS)))
        return candidate._replace(logit=candidate.logit + striking - _EVEN_LOGIT - _GROUND_DOUBT * on_ground)

    def _report(
        self, t_s: float, trails: list[Trail], image: Floats32, cues: list[list[float]]
    ) -> list[Detection]:
        detections, outlines = [], list[Outline]()
        for trail in trails:
            if trail.logit < self._threshold - _CUED_ALLOWANCE:
                break
            if trail.on_sensor or _is_stuck(trail, image):
                self._counters["blemishes"] += 1
                continue
            near = [cue for cue in cues if math.dist(cue[:2], (trail.x, trail.y)) <= cue[2]]
            faint = trail.logit < self._threshold
            if not faint or (near and trail.hits >= _CUED_HITS):
                if any(outline.holds(*trail.candidate.peak_px) for outline in outlines):
                    continue  # a part of something larger
                outlines.append(measure_outline(image, trail.candidate.peak_px, trail.candidate[:4]))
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
            label=trail.namer.name(t_s, trail.candidate.class_shares, outline),
            score=1 / (1 + math.exp(-trail.logit)),
            direction_body=as_vector(camera.directions_body((outline.x + 0.5, outline.y + 0.5))[0]),
            sigma_rad=sigma_px / min(camera.fx, camera.fy),
            size_rad=outline.length_px / camera.fx,
            cued=cued,
        )


def _is_stuck(trail: Trail, image: Floats32) -> bool:
    """One pixel that reads the same frame after frame and warms no neighbour, even while the camera is still."""
    x, y = trail.candidate.peak_px
    column, row = min(max(round(x), 0), image.shape[1] - 1), min(max(round(y), 0), image.shape[0] - 1)
    readings = trail.readings = [
        *trail.readings[1 - _STUCK_FRAMES :],
        (column, row, float(image[row, column])),
    ]
    return readings.count(readings[0]) == _STUCK_FRAMES and not spills_light(image, column, row)
