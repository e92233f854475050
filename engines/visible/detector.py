"""From a colour camera's frames to detections, and to the leader among them."""

import math
from collections import Counter

import cv2
import numpy as np

from airwatch.core.arrays import Array, Floats, Floats32
from airwatch.core.camera import Camera
from airwatch.core.clock import SECOND
from airwatch.core.observations.base import Cue
from airwatch.core.observations.leader import LeaderCue, LeaderSighting
from airwatch.core.settings.detector import DetectorSettings
from airwatch.engines.backends import Model
from airwatch.engines.imaging.candidates import Candidate
from airwatch.engines.imaging.detector import Detector, Findings
from airwatch.engines.imaging.evidence import Trail
from airwatch.engines.imaging.motion import Motion
from airwatch.engines.imaging.outline import Outline
from airwatch.engines.visible.appearance import cut
from airwatch.engines.visible.blindness import exposed
from airwatch.engines.visible.contrast import SIZE_BONUS, ColourPyramid, contrast_pyramid
from airwatch.engines.visible.crops import fitting_scale, probes_at
from airwatch.engines.visible.gauge import covers, examine
from airwatch.engines.visible.lock import LeaderLock
from airwatch.engines.visible.verifier import BATCH, MAX_CANDIDATES, revisit, verify

SWEEP_PERIOD_NS = SECOND // 2

_SEARCH_PROBES = 8 * BATCH
_FOLLOWED_LOGIT = -2.5
_SPECK_PX = 12

# In log odds.
_EVEN_LOGIT = 5.0  # the pooled verdict that scores 0.5
_LEADER_LOGIT = 6.0
_ISOLATION_WEIGHT, _USUAL_ISOLATION, _ISOLATION_RANGE = 2.0, 4.0, (-2.5, 3.5)
_GROUND_DOUBT_PX, _MAX_GROUND_DOUBT = 60.0, 3.0


class ColourDetector(Detector):
    """While it holds a lock, it sweeps the frame twice a second, and between sweeps looks only at what it knows."""

    def __init__(
        self,
        camera: Camera,
        settings: DetectorSettings,
        model: Model,
        leader_model: Model,
        counters: Counter[str],
    ) -> None:
        super().__init__(camera, settings, model, counters)
        self._leader_model = leader_model
        self._lock: LeaderLock | None = None
        self._swept_ns = self._spirals = 0
        self._swept: Array = np.zeros((1, 1), bool)
        self._corners_px = self._swept_corners_px = np.array(
            [(0, 0), (camera.width, 0), (0, camera.height)], float
        )
        self._crowded = False
        self._leader_px: tuple[float, float] | None = None

    def lock_for(self, cue: LeaderCue | None) -> LeaderLock | None:
        if cue is None or self._lock is None or self._lock.selection != cue.selection:
            self._lock = LeaderLock(cue.selection, self.camera) if cue else None
        return self._lock

    def sweep_due(self, t_ns: int, cue: LeaderCue | None) -> bool:
        """True if the next frame would be too late."""
        lock, period_ns = self.lock_for(cue), t_ns - (self._last_ns or 0)
        return not (lock and lock.holding) or t_ns + 0.9 * period_ns - self._swept_ns > SWEEP_PERIOD_NS

    def look(
        self, t_ns: int, pyramid: ColourPyramid, sky_mask: Array | None, attitude: Floats | None, cue: Cue
    ) -> tuple[Findings, LeaderSighting | None]:
        """With a `sky_mask`, the whole frame is swept."""
        dt_s, motion, followed = self._advance(t_ns, pyramid, attitude)
        cues = self._cue_circles(attitude, cue.expected)
        lock, probes, favoured = self.lock_for(cue.leader), [self._trail_probes()], [followed, cues]
        if lock and cue.leader:
            aim_sigma_rad = (cue.ownship and cue.ownship.tilt_sigma_rad) or 0.0
            lock.predict(t_ns, min(dt_s, 60), motion, cue.leader, attitude, aim_sigma_rad)
            if region := lock.region:
                self._spirals += 1
                probes.append(region.probes(self._spirals, len(probes[0])))
                favoured.append(
                    np.array([[region.centre.real, region.centre.imag, region.radius_px]], np.float32)
                )
        if sky_mask is not None:
            probes.append(
                self._sweep(t_ns, pyramid, sky_mask, np.concatenate(favoured), sum(map(len, probes)))
            )
        steady = sky_mask is None and lock and lock.region and lock.region.tight
        found = (revisit if steady else verify)(pyramid, np.concatenate(probes), self._model)
        candidates = [seen for seen in found if self._in_view(seen)]
        sighting, leader = None, None
        if lock and cue.leader:
            examined = examine(pyramid, candidates, lock.expected, self._leader_model)
            examined = [seen for seen in examined if self._in_view(seen)]
            sighting, leader = lock.update(t_ns, examined, pyramid, cue.leader)
        self._leader_px = leader.peak_px if leader else None
        judged = [self._judged(seen, pyramid) for seen in candidates if not (leader and covers(leader, seen))]
        judged += [leader._replace(logit=_LEADER_LOGIT)] if leader else []  # the lock is evidence enough
        crowded = self._crowded or len(candidates) >= MAX_CANDIDATES
        trails = self._pool(judged, crowded)
        self._counters["rivals_dropped"] = lock.rivals.dropped if lock else 0
        detections = self._report(t_ns / SECOND, trails, pyramid[0], cues.tolist())
        return Findings(
            detections, self._swept if sky_mask is not None else self._still_swept(motion), crowded
        ), sighting

    def _trail_probes(self) -> Floats:
        """The lock looks after the leader's own."""
        leader_px = self._leader_px if self._lock and self._lock.holding else None
        others = [t for t in self._evidence.trails if t.candidate.peak_px != leader_px]
        trails = [t for t in others if t.evidence > _FOLLOWED_LOGIT][: MAX_CANDIDATES - 1]
        return np.array([(t.x, t.y, fitting_scale(t.candidate.width_px)) for t in trails]).reshape(-1, 3)

    def _sweep(
        self, t_ns: int, pyramid: ColourPyramid, sky_mask: Array, favoured: Floats32, spent: int
    ) -> Floats:
        self._area.set_sky(sky_mask)
        count = _SEARCH_PROBES - spent % BATCH
        spots, self._crowded = self._propose(contrast_pyramid(pyramid), count, favoured, SIZE_BONUS)
        cells = self._area.searched(None)
        lit = cv2.resize(exposed(pyramid).astype(np.float32), cells.shape[::-1], interpolation=cv2.INTER_AREA)
        self._swept, self._swept_ns, self._swept_corners_px = cells & (lit > 0.75), t_ns, self._corners_px
        self._counters["sweeps"] += 1
        return probes_at(spots)

    def _still_swept(self, motion: Motion) -> Array:
        """The last sweep's cells, moved with the sky. What has come into view since is not among them."""
        self._swept_corners_px = motion.carry(self._swept_corners_px)
        if not np.isfinite(self._swept_corners_px).all():
            return np.zeros_like(self._swept)
        size = self._swept.shape[::-1]
        cells_per_px = np.divide(size, (self.camera.width, self.camera.height))
        then, now = (
            (corners * cells_per_px - 0.5).astype(np.float32)
            for corners in (self._corners_px, self._swept_corners_px)
        )
        warp = cv2.getAffineTransform(then, now)
        return np.asarray(
            cv2.warpAffine(self._swept.view(np.uint8), warp, size, flags=cv2.INTER_NEAREST), bool
        )

    def _judged(self, seen: Candidate, pyramid: ColourPyramid) -> Candidate:
        """On the ground, the smaller a thing is the more it is doubted."""
        ground_doubt = min(_GROUND_DOUBT_PX / seen.width_px, _MAX_GROUND_DOUBT) * self._on_ground(seen)
        return seen._replace(logit=seen.logit + _isolation(pyramid, seen) - _EVEN_LOGIT - ground_doubt)

    def _in_view(self, seen: Candidate) -> bool:
        inside = -1 < seen.x < self.camera.width and -1 < seen.y < self.camera.height
        return inside and self._area.priority_at(seen.x, seen.y) > 0

    def _is_blemish(self, trail: Trail, image: Array) -> bool:
        """Dust. A gimbal holds a whole aircraft as still."""
        return trail.on_sensor and trail.candidate.width_px < _SPECK_PX

    def _outline(self, trail: Trail, image: Array) -> Outline:
        """Place and size are the network's. Its contrast, summed, shows a bird's wingbeats."""
        seen = trail.candidate
        side = 2 * round(0.6 * max(seen.w, seen.h)) + 7
        left, top = max(round(seen.x) - side // 2, 0), max(round(seen.y) - side // 2, 0)
        patch = image[top : top + side, left : left + side]
        rim = np.concatenate([patch[0], patch[-1]])
        background = np.sort(rim, axis=0)[len(rim) // 2].astype(float)
        contrast = cv2.cvtColor(cv2.absdiff(patch, background), cv2.COLOR_BGR2GRAY)
        noise = max(float(contrast[[0, -1]].mean()), 1.0)
        flux = cv2.sumElems(cv2.subtract(contrast, np.full(1, 2 * noise)))[0]
        return Outline(
            seen.x, seen.y, min(seen.width_px, 1.3 * max(seen.w, seen.h)), flux, float(contrast.max()) / noise
        )


def _isolation(pyramid: ColourPyramid, seen: Candidate) -> float:
    """Log odds for standing alone: lamps, twigs and wisps have edges around them nearly as sharp as their own."""
    scale = max(seen.w / 16, seen.h / 16, 1)
    edges = cv2.Laplacian(
        cv2.cvtColor(cut(pyramid, complex(seen.x, seen.y), scale, (48, 48)), cv2.COLOR_BGR2GRAY),
        cv2.CV_32F,
        ksize=3,
    )
    own = cv2.norm(edges[14:34, 14:34], cv2.NORM_INF)
    edges[10:38, 10:38] = 0
    isolation = (own + 1) / (cv2.norm(edges, cv2.NORM_INF) + 4)
    return min(
        max(_ISOLATION_WEIGHT * math.log(isolation / _USUAL_ISOLATION), _ISOLATION_RANGE[0]),
        _ISOLATION_RANGE[1],
    )
