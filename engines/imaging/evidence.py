"""Evidence over frames: each hot point is followed across the sky, and the verdicts on it are pooled.

Nothing here counts against an object for holding still in the sky, since an aircraft on a collision
course does. Only what holds still on the *sensor* while the camera turns is put down as a blemish.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from airwatch.core.arrays import Floats32
from airwatch.engines.imaging.candidates import Candidate
from airwatch.engines.imaging.motion import Motion
from airwatch.engines.imaging.naming import Namer

MAX_TRAILS = 64

_LOGIT_RANGE = (-4.0, 7.0)
_NEWCOMER_DOUBT = 2.5  # in a video, what no earlier frame showed is mostly noise
_MEMORY = 0.25  # the weight of the newest verdict
_MISSED_LOGIT = -2.0
_MAX_MISSES = 6
_MAX_GAP_S = 2.0  # longer than a shutter freeze
_GATE_PX = 3.0
_NEWCOMER_GATE_PX = 8.0  # its speed is not known yet
# Two sure sightings this close are one object, whatever the camera did.
_SURE_LOGIT, _SURE_GATE_PX = 2.0, 25.0
_MOVING_BONUS = 3.0
_MOVING_PX_PER_S = (4.0, 12.0)  # from no bonus to all of it
_MOVING_HITS = 6
_TRAVEL_MEMORY_S = 1.1
_PINNED_PX = 0.5
_TURNED_PX = 6.0


@dataclass(eq=False)
class Trail:
    """One object over frames. `candidate` is its newest sighting, which is this frame's unless it has `misses`."""

    candidate: Candidate
    x: float
    y: float
    evidence: float
    pin_px: tuple[float, float]
    velocity: complex = 0j  # x + iy against the sky, in pixels a second
    drift: complex = 0j  # the same, averaged for longer and only while the sky's motion is known
    travel: complex = 0j  # the same again, averaged over a second or more
    jitter_px: float = 0.0  # how far each sighting strays from that
    age_s: float = 0.0
    logit: float = 0.0  # the judge's, from all of this
    hits: int = 1
    misses: int = 0
    namer: Namer = field(default_factory=Namer)
    turned_px: float = 0.0  # how far the camera has turned while this stayed on its pin
    strayed: bool = False  # from its first pin, as no fault of the sensor does
    readings: list[tuple[int, int, float]] = field(default_factory=list)  # its last pixels and their values

    @property
    def on_sensor(self) -> bool:
        return self.turned_px > _TURNED_PX

    def see(self, candidate: Candidate, dt_s: float, sky_known: bool, turned_px: float) -> None:
        self.hits += 1
        gap_s = dt_s * (self.misses + 1)
        error = complex(candidate.x - self.x, candidate.y - self.y) / gap_s
        step = (self.velocity + error) * sky_known
        self.drift += 0.1 * (step - self.drift)
        self.age_s += gap_s
        weight = min(gap_s / min(self.age_s, _TRAVEL_MEMORY_S), 1)
        self.jitter_px += max(weight, 0.1) * (abs(step - self.travel) * dt_s - self.jitter_px)
        self.travel += weight * (step - self.travel)
        self.velocity += max(1 / (self.hits - 1), 0.35) * error
        self.candidate, self.x, self.y, self.misses = candidate, candidate.x, candidate.y, 0
        self.evidence += max(1 / self.hits, _MEMORY) * (_clipped(candidate.logit) - self.evidence)
        if math.dist(candidate.peak_px, self.pin_px) <= _PINNED_PX:
            self.turned_px += turned_px
        else:
            self.pin_px, self.turned_px, self.strayed = candidate.peak_px, 0.0, True

    def miss(self) -> None:
        self.misses += 1
        self.evidence += _MEMORY * (min(_MISSED_LOGIT, self.evidence) - self.evidence)


def with_drift(trail: Trail) -> float:
    """Its pooled verdicts, and more if it crosses the sky."""
    slow, fast = _MOVING_PX_PER_S
    moving = min(max((abs(trail.drift) - slow) / (fast - slow), 0), 1) * (trail.hits >= _MOVING_HITS)
    return trail.evidence + _MOVING_BONUS * moving


class Evidence:
    """Call `predict` and then `update` for each frame. The `judge` gives the log odds of one trail among all."""

    def __init__(self, judge: Callable[[Trail, Sequence[Trail]], float]) -> None:
        self._judge = judge
        self._trails: list[Trail] = []
        self._turned_px: dict[Trail, float] = {}
        self._dt_s, self._sky_known = math.inf, False
        self.trails_dropped = 0

    @property
    def trails(self) -> list[Trail]:
        """Best first."""
        return self._trails

    def predict(self, motion: Motion, dt_s: float) -> Floats32:
        """Carry the trails into the new frame. Returns circles (x, y, radius) that deserve a second look."""
        self._dt_s, self._sky_known = max(dt_s, 1e-3), motion.known
        if dt_s > _MAX_GAP_S:
            self._trails = []
        if self._trails:
            carried = motion.carry(np.array([(trail.x, trail.y) for trail in self._trails])).tolist()
            self._turned_px = {}
            for trail, (x, y) in zip(self._trails, carried, strict=True):
                moved_px = math.hypot(x - trail.x, y - trail.y)
                self._turned_px[trail] = moved_px * (moved_px > motion.turning_px_per_s * self._dt_s)
                trail.x, trail.y = x + trail.velocity.real * dt_s, y + trail.velocity.imag * dt_s
            self._trails = [trail for trail in self._trails if math.isfinite(trail.x + trail.y)]
        circles = [(t.x, t.y, _gate_px(t)) for t in self._trails if t.evidence > _MISSED_LOGIT - 1]
        return np.array(circles, np.float32).reshape(-1, 3)

    def update(self, candidates: list[Candidate]) -> list[Trail]:
        """The trails seen in this frame, best first."""
        free, waiting = set(range(len(candidates))), set(range(len(self._trails)))
        for _, n, k in self._pairs(candidates):
            if n in waiting and k in free:
                waiting.remove(n)
                free.remove(k)
                trail = self._trails[n]
                trail.see(candidates[k], self._dt_s, self._sky_known, self._turned_px[trail])
        for n in waiting:
            self._trails[n].miss()
        doubt = _NEWCOMER_DOUBT * (self._dt_s <= _MAX_GAP_S)
        born = [
            Trail(c, c.x, c.y, _clipped(c.logit - doubt), c.peak_px)
            for c in map(candidates.__getitem__, sorted(free))
        ]
        trails = [trail for trail in self._trails if trail.misses <= _MAX_MISSES] + born
        for trail in trails:
            trail.logit = self._judge(trail, trails)
        trails.sort(key=lambda trail: -trail.logit)
        self.trails_dropped += max(len(trails) - MAX_TRAILS, 0)
        self._trails = trails[:MAX_TRAILS]
        return [trail for trail in self._trails if not trail.misses]

    def _pairs(self, candidates: list[Candidate]) -> list[tuple[float, int, int]]:
        """Cost, trail and candidate for each pair that could be one object, cheapest first."""
        if not (candidates and self._trails):
            return []
        found = np.array([(complex(c.x, c.y), complex(*c.peak_px), c.logit) for c in candidates]).T
        known = np.array(
            [(complex(t.x, t.y), complex(*t.pin_px), t.evidence, _gate_px(t)) for t in self._trails]
        )
        place, pin, evidence, gate_px = known.T[:, :, None]
        logit, evidence = found[2].real, evidence.real
        cost = np.abs(found[0] - place) / gate_px.real
        cost[np.abs(found[1] - pin) <= _PINNED_PX] = 0
        sure = np.minimum(logit, evidence) > _SURE_LOGIT
        allowed = (cost <= 1) | (sure & (np.abs(found[0] - place) <= _SURE_GATE_PX))
        cost -= 0.15 * (np.clip(logit, *_LOGIT_RANGE) + evidence)  # the likelier objects choose first
        return sorted(zip(cost[allowed].tolist(), *(i.tolist() for i in np.nonzero(allowed)), strict=True))


def _gate_px(trail: Trail) -> float:
    base_px = _NEWCOMER_GATE_PX if trail.hits == 1 and not trail.misses else _GATE_PX
    return base_px + 0.4 * trail.misses + 0.3 * max(trail.candidate.w - 12, 0)


def _clipped(logit: float) -> float:
    return min(max(logit, _LOGIT_RANGE[0]), _LOGIT_RANGE[1])
