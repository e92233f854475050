"""From a thermal camera's frames to detections."""

import math

import numpy as np

from airwatch.core.arrays import Array, Floats, Floats32
from airwatch.core.clock import SECOND
from airwatch.core.observations.base import Expected
from airwatch.engines.imaging.candidates import Candidate
from airwatch.engines.imaging.detector import Detector, Findings
from airwatch.engines.imaging.evidence import Trail
from airwatch.engines.imaging.hotspots import Pyramid
from airwatch.engines.imaging.outline import Outline, measure_outline, spills_light
from airwatch.engines.imaging.sun import Sun, find_sun
from airwatch.engines.thermal.verifier import BATCH, verify

# In log odds.
_EVEN_LOGIT = 3.4  # the pooled verdict that scores 0.5: training sees far more aircraft than a flight does
_GROUND_DOUBT = 3.0
_VIDEO_DOUBT = 0.8  # compression holds a grain of noise over many frames
_RIM_DOUBT, _RIM_PX = 3.0, 5  # an edge that leaves the picture makes a corner with it
# Training dwells on hard cases, so the network undervalues a point that stands far out of an empty sky.
_SALIENCE_WEIGHT, _USUAL_SALIENCE, _SALIENCE_RANGE = 2.5, 8.0, (-4.0, 5.0)
# Compression smooths a sky, and so flatters faint points. In raw counts a large salience is real contrast.
_RAW_SALIENCE, _RAW_BONUS = (10.0, 22.0), 4.0

_STUCK_FRAMES = 3
_WEAK_SKYLINE_PX = 8  # this close to the ground, the range falls short of what the view claims


class ThermalDetector(Detector):
    def detect(
        self,
        t_ns: int,
        image: Array,
        pyramid: Pyramid,
        sky_mask: Array,
        attitude: Floats | None,
        expected: tuple[Expected, ...],
    ) -> Findings:
        self._area.set_sky(sky_mask)
        cues, followed = self._cue_circles(attitude, expected), self._advance(t_ns, pyramid, attitude)[2]
        spots, crowded = self._propose(pyramid, BATCH, np.concatenate([followed, cues]), past_edges=True)
        sun = find_sun(image, pyramid[0], spots, self.camera.fx)
        candidates, raw = verify(pyramid, spots, self._model), image.dtype != np.uint8
        trails = self._pool([self._in_context(c, sun, raw) for c in candidates], crowded)
        detections = self._report(t_ns / SECOND, trails, pyramid[0], cues.tolist())
        return Findings(detections, self._area.searched(sun, _WEAK_SKYLINE_PX), crowded)

    def _in_context(self, candidate: Candidate, sun: Sun | None, raw: bool) -> Candidate | None:
        """None for the sun itself. Anything beside it, in its glare, still counts."""
        if sun and math.hypot(candidate.x - sun.x, candidate.y - sun.y) < sun.glare_px / 2:
            return None
        least, most = _SALIENCE_RANGE
        striking = min(max(_SALIENCE_WEIGHT * math.log(candidate.salience / _USUAL_SALIENCE), least), most)
        striking += raw * float(np.interp(candidate.salience, _RAW_SALIENCE, (0, _RAW_BONUS)))
        x, y = candidate.peak_px
        at_rim = min(x, y, self.camera.width - 1 - x, self.camera.height - 1 - y) < _RIM_PX
        doubt = _GROUND_DOUBT * self._on_ground(candidate) + _RIM_DOUBT * at_rim + _VIDEO_DOUBT * (not raw)
        return candidate._replace(logit=candidate.logit + striking - _EVEN_LOGIT - doubt)

    def _outline(self, trail: Trail, image: Array) -> Outline:
        return measure_outline(image, trail.candidate.peak_px, trail.candidate[:4])

    def _is_blemish(self, trail: Trail, image: Array) -> bool:
        return trail.on_sensor or _is_stuck(trail, image)


def _is_stuck(trail: Trail, image: Floats32) -> bool:
    """One pixel that reads the same frame after frame and warms no neighbour, even while the camera is still."""
    x, y = trail.candidate.peak_px
    column, row = min(max(round(x), 0), image.shape[1] - 1), min(max(round(y), 0), image.shape[0] - 1)
    readings = trail.readings = [
        *trail.readings[1 - _STUCK_FRAMES :],
        (column, row, float(image[row, column])),
    ]
    return readings.count(readings[0]) == _STUCK_FRAMES and not spills_light(image, column, row)
