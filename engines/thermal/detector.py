"""From a thermal camera's frames to detections."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from airwatch.core.arrays import Array, Floats, Floats32
from airwatch.core.camera import Camera
from airwatch.core.clock import SECOND
from airwatch.core.messages import OwnshipState
from airwatch.core.observations.base import Cue
from airwatch.core.settings.detector import DetectorSettings
from airwatch.engines.backends import Model
from airwatch.engines.imaging.candidates import Candidate
from airwatch.engines.imaging.detector import Detector, Findings, first_of
from airwatch.engines.imaging.evidence import Trail
from airwatch.engines.imaging.hotspots import Pyramid, find_hotspots
from airwatch.engines.imaging.outline import Outline, measure_outline, spills_light
from airwatch.engines.imaging.sun import Sun, find_sun
from airwatch.engines.thermal.judge import moving_logit, standing_logit
from airwatch.engines.thermal.turns import Turns
from airwatch.engines.thermal.verifier import BATCH, SIZE_BONUS, verify
from airwatch.engines.thermal.wingbeats import beats_wings

# In the verifier's log odds.
_EVEN_LOGIT = 2.0  # training sees far more aircraft than a flight does
_GROUND_DOUBT = 3.0
_RESTING_LOGIT = -4.5

_FLYING_MPS = 1.0
_STUCK_FRAMES = 3
_WEAK_SKYLINE_PX = 8  # this close to the ground, the range falls short of what the view claims


class ThermalDetector(Detector):
    _wingbeats = staticmethod(beats_wings)

    def __init__(
        self, camera: Camera, settings: DetectorSettings, model: Model, counters: Counter[str]
    ) -> None:
        super().__init__(camera, settings, model, counters)
        self._turns, self._raw = Turns(), False
        self._attitude: Floats | None = None
        self._course_body: Floats | None = None

    def detect(
        self,
        t_ns: int,
        image: Array,
        pyramid: Pyramid,
        sky_mask: Array,
        attitude: Floats | None,
        cue: Cue,
    ) -> Findings:
        self._attitude, self._course_body = attitude, _course_body(cue.ownship, attitude)
        self._area.set_sky(sky_mask)
        cues, self._raw = self._cue_circles(attitude, cue.expected), image.dtype != np.uint8
        dt_s, motion, followed = self._advance(t_ns, pyramid, attitude)
        favoured = np.concatenate([followed, cues])
        priority = self._turns.claims(self._area.priority, favoured, motion, dt_s)
        spots = find_hotspots(pyramid, BATCH + 1, priority, favoured, SIZE_BONUS, True, self._area.open_sky())
        spots, crowded = first_of(spots, BATCH, priority)
        sun = find_sun(image, pyramid[0], spots, self.camera.fx)
        candidates, background_px = verify(pyramid, spots, self._raw, self._model)
        judged = [self._in_context(c, sun) for c in candidates]
        self._turns.rest(
            np.vstack(
                [
                    background_px,
                    *(c.peak_px for c in judged if c and c.logit < _RESTING_LOGIT and self._on_ground(c)),
                ]
            )
        )
        trails = self._pool(judged, crowded)
        detections = self._report(t_ns / SECOND, trails, pyramid[0], cues.tolist())
        return Findings(detections, self._area.searched(sun, _WEAK_SKYLINE_PX), crowded)

    def _in_context(self, candidate: Candidate, sun: Sun | None) -> Candidate | None:
        """None for the sun itself. Anything beside it, in its glare, still counts."""
        if sun and math.hypot(candidate.x - sun.x, candidate.y - sun.y) < sun.glare_px / 2:
            return None
        doubt = _GROUND_DOUBT * self._on_ground(candidate)
        return candidate._replace(logit=candidate.logit - _EVEN_LOGIT - doubt)

    def _judge(self, trail: Trail, trails: Sequence[Trail]) -> float:
        standing = standing_logit(trail, self._raw)
        if trail.misses or self._is_surely_ground(trail.candidate):  # there, traffic moves too
            return standing
        return standing + moving_logit(trail, trails, self.camera, self._course_body)

    def _is_surely_ground(self, candidate: Candidate) -> bool:
        """The mask alone takes some layers of cloud for ground."""
        if self._attitude is None or not self._on_ground(candidate):
            return False
        return bool(self.camera.directions_body(candidate[:2])[0] @ self._attitude[2] > 0)

    def _outline(self, trail: Trail, image: Array) -> Outline:
        return measure_outline(image, trail.candidate.peak_px, trail.candidate[:4])

    def _is_blemish(self, trail: Trail, image: Array) -> bool:
        return trail.on_sensor or _is_stuck(trail, image)


def _course_body(own: OwnshipState | None, attitude: Floats | None) -> Floats | None:
    """The direction of own flight."""
    if own is None or attitude is None or own.velocity_ned_mps is None:
        return None
    speed_mps = math.hypot(*own.velocity_ned_mps)
    return np.array(own.velocity_ned_mps) @ attitude / speed_mps if speed_mps > _FLYING_MPS else None


def _is_stuck(trail: Trail, image: Floats32) -> bool:
    """One pixel that reads the same frame after frame and warms no neighbour, even while the camera is still."""
    x, y = trail.candidate.peak_px
    column, row = min(max(round(x), 0), image.shape[1] - 1), min(max(round(y), 0), image.shape[0] - 1)
    readings = trail.readings = [
        *trail.readings[1 - _STUCK_FRAMES :],
        (column, row, float(image[row, column])),
    ]
    return readings.count(readings[0]) == _STUCK_FRAMES and not spills_light(image, column, row)
