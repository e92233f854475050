"""Which place each position message of one address means, and which aircraft on that address sent it.

A message that lies within reach of a known course continues it. The others are kept for a while: those
that agree among themselves prove a new place, which is either a jump or a second aircraft.

Frames of one parity in a wrong zone lie 11 km or more from those of the other parity (a quarter of that
on the surface). So a chain of close frames whose parity changes twice cannot be in the wrong zone.
"""

import math
from bisect import bisect_left
from collections import deque
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from airwatch.engines.adsb.cpr import Place, Sighting, offset_m, range_m

MAX_COURSES = 4  # aircraft on one address
MAX_RANGE_M = 600_000  # beyond any radio horizon
FIX_LIFE_S = 60.0

_PAIR_S, _SURFACE_PAIR_S = 10.0, 25.0
_LINK_M, _SURFACE_LINK_M = 4000.0, 700.0  # well under the shift of a wrong zone
_TIMING_S = 1.5  # transponders send late, feeds add jitter, and some logs count whole seconds
_NOISE_M = 200.0
_ENCODING_M = 8.0  # the most by which even and odd encodings of one place differ
_FASTEST_MPS, _FASTEST_SURFACE_MPS, _FASTEST_CLIMB_MPS = 350.0, 100.0, 60.0
_ACCELERATION_MPS2 = 10.0
_NO_STOPPING_MPS = 30.0  # from this speed, nothing stops within a second
_STRAYS_BY_TURNS = (0, 2, 6, 12, 18, 24)  # the frames that a chain of 1, 2, ... turns may leave unexplained
_PROVING_TURNS = 3  # a bad frame between two good ones makes two


class Surroundings(NamedTuple):
    receiver: Place | None = None
    receiver_alt_m: float = 500.0
    region: Place | None = None  # the receiver, or else where an aircraft was heard lately


@dataclass(slots=True, eq=False)
class Course:
    """The recent positions of one aircraft."""

    number: int
    trail: deque[tuple[Sighting, Place]] = field(default_factory=lambda: deque(maxlen=6))
    velocity_mps: complex | None = None  # as broadcast: north plus i times east
    velocity_t_s: float = -math.inf
    jumps: int = 0
    turns: int = 0  # changes of parity that fitted
    turned_t_s: float = -math.inf

    @property
    def proven(self) -> bool:
        return self.turns >= _PROVING_TURNS

    def alive(self, t_s: float) -> bool:
        return bool(self.trail) and t_s - self.trail[-1][0].t_s <= FIX_LIFE_S

    def drift_mps(self) -> complex | None:
        """The velocity that its positions show."""
        span_s = self.trail[-1][0].t_s - self.trail[0][0].t_s if self.trail else 0
        return offset_m(self.trail[0][1], self.trail[-1][1]) / span_s if span_s > 0.8 else None

    def miss_m(self, sighting: Sighting, place: Place) -> float | None:
        """How far `place` is from the expected one, or None if the aircraft cannot have got there."""
        last, last_place = self.trail[-1]
        step_m, elapsed_s = offset_m(last_place, place), sighting.t_s - last.t_s
        velocity_mps = self.velocity_mps if sighting.t_s - self.velocity_t_s < _PAIR_S else None
        reach_m = _reach_m(sighting, last, velocity_mps)
        if abs(step_m) > (reach_m if self.proven else min(reach_m, _link_m(sighting))):
            return None
        if velocity_mps is None:
            return abs(step_m)
        miss_m = abs(step_m - velocity_mps * elapsed_s)
        if not sighting.clean and miss_m > 50 + abs(velocity_mps) / 2 + _ACCELERATION_MPS2 * elapsed_s**2 / 2:
            return None  # a wrong correction has good parity, so it must also be just where it is expected
        return miss_m

    def repeats(self, sighting: Sighting) -> bool:
        """Whether it gives the last place again although the aircraft has moved on, as feeds and frozen GNSS do."""
        last, last_place = self.trail[-1]
        elapsed_s = sighting.t_s - last.t_s
        if abs(elapsed_s) < 1 or not (sighting.timed and last.timed) or sighting.message.on_ground:
            return False
        if (place := sighting.near(last_place)) is None or abs(offset_m(last_place, place)) > _ENCODING_M:
            return False
        if sighting.t_s - self.velocity_t_s < _PAIR_S:
            return abs(self.velocity_mps or 0) > _NO_STOPPING_MPS
        given_again = sighting.message.cpr_odd is None and place == last_place
        return given_again and abs(self.drift_mps() or 0) > _NO_STOPPING_MPS

    def extend(self, sighting: Sighting, place: Place) -> None:
        if self.trail and _is_turn(self.trail[-1][0], sighting):
            self.turns, self.turned_t_s = self.turns + 1, sighting.t_s
            for earlier, _ in self.trail:
                earlier.spoken_for = self.proven
        # A course that only one parity has fitted lately may be in the wrong zone.
        sighting.place, sighting.spoken_for = place, self.proven and sighting.t_s - self.turned_t_s < 5
        self.trail.append((sighting, place))


class Locator:
    def __init__(self) -> None:
        self.courses = [Course(0)]
        self._recent = deque[Sighting](maxlen=8 * MAX_COURSES)
        self._numbers = 1

    def locate(self, sighting: Sighting, around: Surroundings) -> Course | None:
        """The course that it belongs to, if any. Sets its `place`, and that of earlier ones which it proves."""
        for known in self.courses:
            if known.trail and known.repeats(sighting):
                last, last_place = known.trail[-1]
                sighting.repeat = True
                sighting.place = sighting.near(last_place) if sighting.t_s - last.t_s <= _PAIR_S else None
                return None
        course = self._follow(sighting) or self._begin(sighting, around)
        self._recent.append(sighting)
        sighting.proven = course is not None and course.proven
        return course

    def expire(self, t_s: float) -> None:
        if len(self.courses) > 1:
            self.courses = [course for course in self.courses if course.alive(t_s)] or self.courses[:1]

    def _follow(self, sighting: Sighting) -> Course | None:
        best: tuple[float, Course, Place] | None = None
        for course in self.courses:
            if not course.alive(sighting.t_s):
                continue
            last, last_place = course.trail[-1]
            if (place := sighting.near(last_place)) and (
                miss_m := course.miss_m(sighting, place)
            ) is not None:
                if not _level_with(sighting, last):
                    sighting.place = place  # a spike, or another aircraft above or below
                elif best is None or miss_m < best[0]:
                    best = miss_m, course, place
        if best is None:
            return None
        best[1].extend(sighting, best[2])
        return best[1]

    def _begin(self, sighting: Sighting, around: Surroundings) -> Course | None:
        chain = self._best_chain(sighting, around)
        alive = [course for course in self.courses if course.alive(sighting.t_s)]
        if _turns(chain) >= 2:
            course = self._course_for(chain, alive) if alive else self.courses[0]
            return course and self._restart(course, chain, _PROVING_TURNS)
        if alive or not sighting.clean:
            return None
        trusted = all(link.clean and link.timed for link, _ in chain)
        in_range = chain and (around.receiver is None or range_m(around.receiver, chain[0][1]) <= MAX_RANGE_M)
        if sighting.message.cpr_odd is None or (trusted and in_range):
            return self._restart(self.courses[0], chain, _turns(chain))
        if around.receiver and (place := sighting.heard_from(around.receiver, around.receiver_alt_m)):
            return self._restart(self.courses[0], [(sighting, place)], 0)
        return None

    def _best_chain(self, sighting: Sighting, around: Surroundings) -> list[tuple[Sighting, Place]]:
        """The sighting and the earlier ones that agree with it, newest first. Empty if none gives it a zone."""
        free = [other for other in reversed(self._recent) if not other.spoken_for]
        if sighting.message.cpr_odd is None:
            place = sighting.near((0, 0))
            return _chain(sighting, place, free) if place else []
        places = dict.fromkeys(sighting.paired(other, around.region) for other in free[: 2 * MAX_COURSES])
        chains = [_chain(sighting, place, free) for place in places if place]
        if sighting.message.on_ground and around.region:
            chains = [chain for chain in chains if range_m(around.region, chain[0][1]) <= MAX_RANGE_M]
        best = max(chains, key=_turns, default=[])
        # Among frames that contradict each other, a few will agree by chance.
        strays = sum(abs(sighting.t_s - other.t_s) <= _PAIR_S for other in free) + 1 - len(best)
        return best if _turns(best) > bisect_left(_STRAYS_BY_TURNS, strays) else []

    def _course_for(self, chain: list[tuple[Sighting, Place]], alive: list[Course]) -> Course | None:
        """The course that has moved to a proven chain, or a new one. None while it is too early to tell."""
        links, (newest, place) = [link for link, _ in chain], chain[0]
        if not any(link.clean for link in links):
            return None
        for course in alive:
            if course.trail[-1][0] in links:  # it was in the wrong zone
                return course
        nearest = min(alive, key=lambda course: range_m(course.trail[-1][1], place))
        heard_s = nearest.trail[-1][0].t_s
        since = sum(link.t_s >= heard_s for link in links)
        if since >= 6 or (since >= 3 and (not nearest.proven or newest.t_s - heard_s > 4)):
            return nearest
        meanwhile = sum(other.t_s > links[-1].t_s for other, _ in nearest.trail)
        if meanwhile < 2 or newest.t_s - links[-1].t_s < 0.8:
            return None
        self.courses = alive
        if len(alive) == MAX_COURSES:
            return None
        for course in alive:
            course.velocity_mps = None  # it may have been the newcomer's
        self.courses.append(Course(self._numbers))
        self._numbers += 1
        return self.courses[-1]

    def _restart(self, course: Course, chain: list[tuple[Sighting, Place]], turns: int) -> Course:
        course.jumps += bool(course.trail)
        course.trail.clear()
        course.turns, course.turned_t_s = turns, chain[0][0].t_s
        for link, place in reversed(chain):
            link.place, link.spoken_for = place, course.proven
            course.trail.append((link, place))
        return course


def _chain(sighting: Sighting, place: Place, earlier: list[Sighting]) -> list[tuple[Sighting, Place]]:
    chain = [(sighting, place)]
    for other in earlier:
        last, last_place = chain[-1]
        if abs(last.t_s - other.t_s) > (_SURFACE_PAIR_S if last.message.on_ground else _PAIR_S):
            break
        reach_m = min(_reach_m(last, other, None), _link_m(last), _link_m(other))
        there = other.near(last_place)
        if there and abs(offset_m(last_place, there)) <= reach_m and _level_with(last, other):
            chain.append((other, there))
    return chain


def _turns(chain: list[tuple[Sighting, Place]]) -> int:
    return sum(_is_turn(one, other) for (one, _), (other, _) in pairwise(chain))


def _is_turn(one: Sighting, other: Sighting) -> bool:
    """Whether the two are independent evidence. Positions that a feed has decoded have no parity."""
    if one.message.cpr_odd is None:
        return one.t_s != other.t_s
    return one.message.cpr_odd != other.message.cpr_odd


def _link_m(sighting: Sighting) -> float:
    if sighting.message.cpr_odd is None:
        return math.inf
    return _SURFACE_LINK_M if sighting.message.on_ground else _LINK_M


def _reach_m(one: Sighting, other: Sighting, velocity_mps: complex | None) -> float:
    elapsed_s = abs(one.t_s - other.t_s)
    speed_mps = _FASTEST_SURFACE_MPS if one.message.on_ground and other.message.on_ground else _FASTEST_MPS
    if velocity_mps is not None:
        known_mps = 1.2 * abs(velocity_mps)
        speed_mps = min(known_mps + 30 + _ACCELERATION_MPS2 * elapsed_s, max(speed_mps, known_mps))
    reach_m = _NOISE_M + speed_mps * (elapsed_s + _TIMING_S)
    return reach_m if one.timed and other.timed else max(reach_m, min(_link_m(one), _LINK_M))


def _level_with(one: Sighting, other: Sighting) -> bool:
    """Whether it can have climbed from one to the other. Altitudes are compared like with like."""
    first_m, second_m = one.message.alt_pressure_m, other.message.alt_pressure_m
    if first_m is None or second_m is None:
        first_m, second_m = one.message.alt_ellipsoid_m, other.message.alt_ellipsoid_m
    if first_m is None or second_m is None:
        return True
    return can_climb(
        first_m - second_m, abs(one.t_s - other.t_s) + (0 if one.timed and other.timed else _PAIR_S)
    )


def can_climb(height_m: float, elapsed_s: float) -> bool:
    return abs(height_m) <= 31 + _FASTEST_CLIMB_MPS * (elapsed_s + _TIMING_S)  # 31 m is one Gillham step
