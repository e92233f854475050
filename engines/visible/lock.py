"""The lock on a leader, as one state machine.

    search --> confirm --> detect <--> track
                 ^  |         ^  \\      /
                 |  v         |   v    v
                 lost <-------+-- coast

`_NEXT` holds every transition. Each frame gives one event: the detector found the leader where it was
predicted, only the image tracker did, neither did, or the state's time ran out.
"""

import cmath
import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from airwatch.core.arrays import Floats
from airwatch.core.camera import Camera
from airwatch.core.clock import SECOND
from airwatch.core.geometry import as_vector
from airwatch.core.observations.leader import LeaderCue, LeaderSighting, Lock
from airwatch.engines.imaging.candidates import CLASSES, Candidate
from airwatch.engines.imaging.motion import Motion
from airwatch.engines.visible.appearance import Template, body_colour
from airwatch.engines.visible.contrast import ColourPyramid
from airwatch.engines.visible.crops import REACH_PX, fitting_scale
from airwatch.engines.visible.filter import place_variance
from airwatch.engines.visible.identity import Identity, Rivals
from airwatch.engines.visible.looming import Looming
from airwatch.engines.visible.ranging import measure_range
from airwatch.engines.visible.tangle import Tangle
from airwatch.engines.visible.verifier import BATCH

Event = Literal["found", "confirmed", "tracked", "missed", "timed_out"]

# An event that is not listed changes nothing. `confirm` falls back to where it came from.
_NEXT: dict[Lock, dict[Event, Lock]] = {
    "search": {"found": "confirm"},
    "confirm": {"confirmed": "detect", "timed_out": "search"},
    "detect": {"tracked": "track", "missed": "coast", "timed_out": "lost"},
    "track": {"found": "detect", "missed": "coast", "timed_out": "lost"},
    "coast": {"found": "detect", "tracked": "track", "timed_out": "lost"},
    "lost": {"found": "confirm"},
}

_CONFIRMING_HITS = 3
_CONFIRMING_MISSES = 2
_COAST_S = 0.7  # with no measurement at all
_TRACK_S = 1.5  # with no word from the detector: a template drifts, and cannot tell what it follows
_MEMORY_S = 5.0  # after this, only fusion can say where a lost leader is
_GATE_SIGMAS = 3.0
_UNCUED_LOGIT, _STARTING_LOGIT, _SURE_LOGIT, _FAINT_LOGIT = 6.0, 4.5, 3.0, -1.0
_FAINT_LIKENESS, _FAINT_UNLIKENESS = 0.6, 2.5
_LEAST_WIDTH_PX = 12.0  # for a lock that nothing predicted
_CUED_WIDTHS = (0.6, 1.6)  # as shares of the width that the cue predicts
_HALF_HIDDEN = 9.0  # a width this far from the expected one, in variances, gives no range
_CRAMPED, _CARRIED_SIGMA = 1.15, 0.12  # as shares of a width
_DRONE, _BIRD = CLASSES.index("drone"), CLASSES.index("bird")
_GOLDEN_RAD, _ROOT_2 = math.pi * (3 - math.sqrt(5)), math.sqrt(2)  # steps that never repeat
_NEAR_WIDTHS, _FAR_WIDTHS = (0.6, 2.0), 4.0


class Region(NamedTuple):
    """Where the leader is expected, in pixel indices."""

    centre: complex
    radius_px: float
    width_px: float | None

    def holds(self, seen: Candidate) -> bool:
        return abs(complex(seen.x, seen.y) - self.centre) <= self.radius_px + seen.w / 2

    def probes(self, frame: int, taken: int) -> Floats:
        """The centre, and others that spiral round it from frame to frame, to fill the batch with `taken`.

        They cover the region and, if that is small, its surroundings, so that a flyer is known before it crosses.
        """
        if self.width_px is None:
            return np.empty((0, 3))
        least, most = _NEAR_WIDTHS
        if not self.tight:
            least, most = 0.4, min(max(self.radius_px / self.width_px, most), _FAR_WIDTHS)
        count = -(taken + 1) % BATCH + 2 * BATCH * (not self.tight)
        steps = frame * count + np.arange(count)
        spots = np.exp(1j * _GOLDEN_RAD * steps) * (least + (most - least) * np.sqrt(steps * _ROOT_2 % 1))
        places = self.centre + np.append(0, spots.real + 0.7j * spots.imag) * self.width_px
        return np.column_stack([places.real, places.imag, np.full(count + 1, fitting_scale(self.width_px))])

    @property
    def tight(self) -> bool:
        """Whether one probe reaches all of it."""
        return self.width_px is not None and self.radius_px < REACH_PX * fitting_scale(self.width_px)


@dataclass
class _Claim:
    """An object that has yet to be seen often enough."""

    identity: Identity
    hits: int = 1
    misses: int = 0


class LeaderLock:
    """For one selection. Call `predict` and then `update` for each frame, or `blind` for one that shows nothing."""

    def __init__(self, selection: int, camera: Camera) -> None:
        self.selection, self._camera = selection, camera
        self.state: Lock = "search"
        self.region: Region | None = None
        self.rivals = Rivals()
        self._cued: Region | None = None
        self._leader: Identity | None = None
        self._claim: _Claim | None = None
        self._template: Template | None = None
        self._tangle: Tangle | None = None
        self._looming = Looming()
        self._detected_ns = self._measured_ns = 0
        self._steady_rad = math.inf

    @property
    def holding(self) -> bool:
        return self.state in ("detect", "track")

    @property
    def expected(self) -> list[Candidate]:
        """Where the leader and the flyers around it should be, for a close look that needs no detection."""
        followed = self._claim.identity if self._claim else self._leader
        guesses = [followed.expected] if followed and self.state != "lost" else []
        guesses = self._tangle.expected if self._tangle else guesses
        return [guess for guess in guesses + self.rivals.expected if math.isfinite(guess.x + guess.y)]

    def predict(
        self,
        t_ns: int,
        dt_s: float,
        motion: Motion,
        cue: LeaderCue,
        attitude: Floats | None,
        aim_sigma_rad: float = 0.0,
    ) -> None:
        """`aim_sigma_rad` is the attitude's error, which leaps while a gimbal swings."""
        self._steady_rad = min(self._steady_rad, aim_sigma_rad or math.inf)
        jolt_px = self._camera.fx * max(aim_sigma_rad - self._steady_rad, 0)
        for identity in (self._leader, self._claim and self._claim.identity):
            if identity:
                identity.filter.predict(motion, dt_s, jolt_px)
        self.rivals.predict(motion, dt_s, jolt_px)
        if self._tangle:
            self._tangle.predict(motion, dt_s, jolt_px)
        self._cued = self._cued_region(t_ns, cue, attitude)
        followed = self._claim.identity if self._claim else self._leader
        if self._cued and self.state in ("search", "lost"):
            region: Region | None = self._cued
        elif followed and followed.filter.unseen_s < _MEMORY_S:
            region = Region(
                followed.filter.place, _GATE_SIGMAS * followed.filter.sigma_px, followed.filter.width_px
            )
        else:
            region = None
        self.region = region if region and cmath.isfinite(region.centre + region.radius_px) else None

    def update(
        self, t_ns: int, candidates: list[Candidate], pyramid: ColourPyramid, cue: LeaderCue
    ) -> tuple[LeaderSighting, Candidate | None]:
        """The sighting, and the candidate that it rests on if the detector gave it."""
        if self._out_of_time(t_ns):
            self._fire("timed_out")
        colours = [body_colour(pyramid, seen) for seen in candidates]
        if self._leader and not self._tangle and self.state in ("detect", "track", "coast"):
            found = self.rivals.take_double(self._leader, candidates, colours)
            self._tangle = found and Tangle(self._leader, *found, self._template)
        if tangle := self._tangle:
            chosen = self._untangle(tangle, candidates, colours, pyramid)
            if chosen is None:
                apart = [k for k, seen in enumerate(candidates) if not tangle.holds(seen)]
                others = [candidates[k] for k in apart], [colours[k] for k in apart]
                self.rivals.update(*others, None, None, [True] * len(apart))
                self._fire("missed")
                return LeaderSighting(selection=self.selection, lock=self.state), None
        elif self.state in ("search", "lost", "confirm"):
            chosen = self._acquire(candidates, colours, cue)
        else:
            chosen = self._hold(candidates, colours, pyramid)
        if self._leader:
            cued = self._cued if self.state == "lost" else None
            barred = [cued is not None and not cued.holds(seen) for seen in candidates]
            self.rivals.update(
                candidates, colours, chosen, self._leader if self.state != "confirm" else None, barred
            )
        if chosen is not None and self.state == "detect":
            seen, self._detected_ns = candidates[chosen], t_ns
            return self._take(t_ns, seen, colours[chosen], pyramid, cue), seen
        if self.state in ("detect", "track", "coast"):
            tracked = self._track(t_ns, candidates, pyramid)
            self._fire("tracked" if tracked else "missed")
            if tracked:
                return self._carry(t_ns, tracked, pyramid, cue), None
        return LeaderSighting(selection=self.selection, lock=self.state), None

    def blind(self, t_ns: int) -> LeaderSighting:
        self._fire("timed_out" if self._out_of_time(t_ns) or self.state == "confirm" else "missed")
        return LeaderSighting(selection=self.selection, lock=self.state)

    def _fire(self, event: Event) -> None:
        self.state = _NEXT[self.state].get(event, self.state)
        if self.state == "search" and self._leader:
            self.state = "lost"
        if self.state != "confirm":
            self._claim = None

    def _out_of_time(self, t_ns: int) -> bool:
        if self._claim:
            return self._claim.misses >= _CONFIRMING_MISSES
        return self.state in ("coast", "track") and t_ns - self._measured_ns > _COAST_S * SECOND

    def _cued_region(self, t_ns: int, cue: LeaderCue, attitude: Floats | None) -> Region | None:
        if cue.direction_ned is None or attitude is None:
            return None
        direction = cue.direction_ned + np.multiply(cue.direction_rate_ps, (t_ns - cue.t_ns) / SECOND)
        camera = self._camera
        x, y = (camera.pixels(direction @ attitude)[0] - 0.5).tolist()
        radius_rad = min(_GATE_SIGMAS * math.hypot(cue.sigma_rad, camera.mount_sigma_rad), 1.5)
        width_px = camera.fx * cue.width_m / cue.range_m if cue.range_m else None
        return Region(complex(x, y), camera.fx * math.tan(radius_rad), width_px)

    def _acquire(self, candidates: list[Candidate], colours: list[Floats], cue: LeaderCue) -> int | None:
        if claim := self._claim:
            chosen = self.rivals.contest(claim.identity, candidates, colours, _SURE_LOGIT)
            if chosen is None:
                claim.misses += 1
                return None
            claim.identity.see(candidates[chosen], colours[chosen])
            claim.hits += 1
            if claim.hits >= _CONFIRMING_HITS:
                self._leader = claim.identity
                self._fire("confirmed")
            return chosen
        costs = [
            self._starting_cost(seen, colour, cue) for seen, colour in zip(candidates, colours, strict=True)
        ]
        if not math.isfinite(min(costs, default=math.inf)):
            return None
        chosen = costs.index(min(costs))
        self._fire("found")
        self._claim = _Claim(Identity(candidates[chosen], colours[chosen]))
        return chosen

    def _starting_cost(self, seen: Candidate, colour: Floats, cue: LeaderCue) -> float:
        """Infinite for whatever cannot be the leader."""
        region, place = self.region, complex(seen.x, seen.y)
        if seen.logit < _STARTING_LOGIT or seen.class_shares[_BIRD] > 0.5:
            return math.inf
        if cue.direction_ned is None and self._leader is None:
            centre = complex(self._camera.cx, self._camera.cy)
            plain = seen.class_shares[_DRONE] > 0.5 and seen.width_px >= _LEAST_WIDTH_PX
            return abs(place - centre) if plain and seen.logit > _UNCUED_LOGIT else math.inf
        if region is None or not region.holds(seen) or self.rivals.own(seen, colour):
            return math.inf
        if region.width_px and not _CUED_WIDTHS[0] < seen.width_px / region.width_px < _CUED_WIDTHS[1]:
            return math.inf
        cost = (_GATE_SIGMAS * abs(place - region.centre) / (region.radius_px + seen.w / 2)) ** 2
        return cost - 2 * seen.logit + (self._leader.unlikeness(seen, colour) if self._leader else 0)

    def _hold(self, candidates: list[Candidate], colours: list[Floats], pyramid: ColourPyramid) -> int | None:
        """A faint sighting must also look as the last one did, or the ground behind a hidden leader would do."""
        assert self._leader is not None
        chosen = self.rivals.contest(self._leader, candidates, colours, _FAINT_LOGIT)
        if chosen is None:
            return None
        if (seen := candidates[chosen]).logit < _SURE_LOGIT:
            place, reach_px = complex(seen.x, seen.y), seen.width_px / 8
            if self._leader.unlikeness(seen, colours[chosen]) > _FAINT_UNLIKENESS or not (
                self._template and self._template.find(pyramid, place, reach_px, _FAINT_LIKENESS)
            ):
                return None
        self._fire("found")
        return chosen

    def _untangle(
        self, tangle: Tangle, candidates: list[Candidate], colours: list[Floats], pyramid: ColourPyramid
    ) -> int | None:
        assert self._leader is not None
        near = {k: seen for k, seen in enumerate(candidates) if tangle.holds(seen)}
        parted = tangle.undo([(seen, colours[k]) for k, seen in near.items()], pyramid)
        if parted is None:
            return None
        self._tangle, (leader, double) = None, parted
        self._leader.see(leader, None)
        tangle.double.see(double, None)
        self.rivals.give_back(tangle.double)
        self._fire("found")
        if self.state == "confirm":
            self._claim = _Claim(self._leader)
        return next(k for k, seen in near.items() if seen is leader)

    def _take(
        self, t_ns: int, seen: Candidate, colour: Floats, pyramid: ColourPyramid, cue: LeaderCue
    ) -> LeaderSighting:
        assert self._leader is not None
        clear = not self.rivals.overlap(seen)
        whole = clear and self._leader.filter.size_distance(seen) < _HALF_HIDDEN
        steadied = seen._replace(width_px=self._looming.width_px(t_ns, pyramid, seen)) if whole else seen
        # The next look is framed by this width, and one that is too tight would read narrower still.
        if steadied.width_px > _CRAMPED * seen.width_px:
            seen = steadied
        if self._leader.filter.unseen_s > 0:  # the frame that confirms it has been counted
            self._leader.see(seen, colour if clear else None)
        if not whole:
            return self._sighting(t_ns, seen, None)
        self._template = Template(pyramid, seen)
        return self._sighting(t_ns, seen, measure_range(steadied, cue.width_m, self._camera))

    def _track(self, t_ns: int, candidates: list[Candidate], pyramid: ColourPyramid) -> Candidate | None:
        if (
            not (self._leader and self._template and self.region)
            or t_ns - self._detected_ns > _TRACK_S * SECOND
        ):
            return None
        seen = self._template.find(pyramid, self.region.centre, self.region.radius_px)
        if seen is None or self._leader.unlikeness(seen, body_colour(pyramid, seen)) > _FAINT_UNLIKENESS:
            return None
        # What the detector saw there and the lock refused is something else.
        if self.rivals.overlap(seen) or any(
            c.logit > _STARTING_LOGIT and Region(complex(seen.x, seen.y), 0, None).holds(c)
            for c in candidates
        ):
            return None
        return seen

    def _carry(self, t_ns: int, seen: Candidate, pyramid: ColourPyramid, cue: LeaderCue) -> LeaderSighting:
        """The network is most often at a loss as the leader tilts to stop, which is when its range matters most."""
        assert self._leader is not None
        width_px = self._looming.carried_px(t_ns, pyramid, seen)
        seen = seen._replace(width_px=width_px or seen.width_px)
        self._leader.filter.correct(seen)
        ranged = measure_range(seen._replace(width_sigma=_CARRIED_SIGMA), cue.width_m, self._camera)
        return self._sighting(t_ns, seen, ranged if width_px else None)

    def _sighting(self, t_ns: int, seen: Candidate, ranged: tuple[float, float] | None) -> LeaderSighting:
        camera, self._measured_ns = self._camera, t_ns
        return LeaderSighting(
            selection=self.selection,
            lock=self.state,
            box=(seen.x + 0.5 - seen.w / 2, seen.y + 0.5 - seen.h / 2, seen.w, seen.h),
            direction_body=as_vector(camera.directions_body((seen.x + 0.5, seen.y + 0.5))[0]),
            sigma_rad=math.sqrt(place_variance(seen)) / min(camera.fx, camera.fy),
            range_m=ranged and ranged[0],
            range_sigma_m=ranged and ranged[1],
        )
