"""Who is who. Whatever else flies near the leader is followed too, so that it can be refused as the leader."""

import math

from airwatch.core.arrays import Floats
from airwatch.engines.imaging.candidates import CLASSES, Candidate
from airwatch.engines.imaging.motion import Motion
from airwatch.engines.visible.appearance import Paint
from airwatch.engines.visible.filter import ImageFilter
from airwatch.engines.visible.gauge import covers

MAX_RIVALS = 8

# Costs are twice a negative log likelihood.
_PLACE_GATE, _SIZE_GATE, _PAINT_GATE = 16.0, 16.0, 12.0
_ELSEWHERE = 36.0
_JOLT_WIDTHS = 0.5  # when a gimbal swings against the airframe, its angles are this far out for a frame
_OTHER_KIND = 14.0
_CLEAR_WIN = 4.0
_LIKE_WIDTHS = math.log(1.7)
_RIVAL_LOGIT = 2.5
_RIVAL_MEMORY_S = 1.2
_SURELY_BESIDE = 4
_BIRD = CLASSES.index("bird")


class Identity:
    """One object's motion, size, colour and kind."""

    def __init__(self, first: Candidate, colour: Floats) -> None:
        self.filter, self._paint, self._bird = (
            ImageFilter(first),
            Paint(colour),
            float(first.class_shares[_BIRD]),
        )
        self.hits, self._last = 1, first
        self.beside = 0  # frames in which the leader was seen too, so that this is no echo of it

    @property
    def expected(self) -> Candidate:
        place = self.filter.place
        return self._last._replace(x=place.real, y=place.imag, width_px=self.filter.width_px)

    def unlikeness(self, seen: Candidate, colour: Floats) -> float:
        """Wherever it is. Infinite if it cannot be this object."""
        size = self.filter.size_distance(seen)
        looks = self._paint.distance(colour) + _OTHER_KIND * (seen.class_shares[_BIRD] - self._bird) ** 2
        return size + looks if size < _SIZE_GATE and looks < _PAINT_GATE else math.inf

    def resembles(self, other: "Identity") -> bool:
        looks = self._paint.distance(other._paint.colour) + _OTHER_KIND * (other._bird - self._bird) ** 2
        return (
            looks < _PAINT_GATE and abs(math.log(self.filter.width_px / other.filter.width_px)) < _LIKE_WIDTHS
        )

    def cost(self, seen: Candidate, colour: Floats) -> float:
        distance = self.filter.distance(seen)
        if not (distance < _PLACE_GATE or self._widths_to(seen) < _JOLT_WIDTHS):
            return math.inf
        return min(distance, _ELSEWHERE) + self.filter.spread(seen) + self.unlikeness(seen, colour)

    def cannot_reach(self, seen: Candidate) -> bool:
        return self.filter.distance(seen) > _ELSEWHERE and self._widths_to(seen) > 3 * _JOLT_WIDTHS

    def _widths_to(self, seen: Candidate) -> float:
        return abs(complex(seen.x, seen.y) - self.filter.place) / self.filter.width_px

    def see(self, seen: Candidate, colour: Floats | None) -> None:
        self.filter.correct(seen)
        self.hits, self._last = self.hits + 1, seen
        if colour is not None:
            self._paint.learn(colour)
            self._bird += max(1 / self.hits, 0.05) * (seen.class_shares[_BIRD] - self._bird)

    def painted_as(self, colour: Floats) -> bool:
        return self._paint.distance(colour) < _PAINT_GATE

    def touches(self, seen: Candidate) -> bool:
        offset, width_px = complex(seen.x, seen.y) - self.filter.place, self.filter.width_px
        return abs(offset.real) < (seen.w + width_px) / 2 and abs(offset.imag) < seen.h / 2 + width_px / 4


class Rivals:
    def __init__(self) -> None:
        self._known: list[Identity] = []
        self.dropped = 0

    @property
    def _established(self) -> list[Identity]:
        return [rival for rival in self._known if rival.hits > 1]

    @property
    def expected(self) -> list[Candidate]:
        return [rival.expected for rival in self._known]

    def predict(self, motion: Motion, dt_s: float, jolt_px: float) -> None:
        for rival in self._known:
            rival.filter.predict(motion, dt_s, jolt_px)
        self._known = [
            r for r in self._known if r.filter.unseen_s < min(_RIVAL_MEMORY_S, 0.1 * r.hits + dt_s)
        ]

    def own(self, seen: Candidate, colour: Floats) -> bool:
        return any(math.isfinite(rival.cost(seen, colour)) for rival in self._established)

    def overlap(self, seen: Candidate) -> bool:
        return any(rival.touches(seen) for rival in self._established)

    def take_double(
        self, leader: Identity, candidates: list[Candidate], colours: list[Floats]
    ) -> tuple[Identity, Candidate] | None:
        """The rival that is like the leader and has merged with it, and their one sighting. Give it back later."""
        for rival in self._known:
            if rival.beside >= _SURELY_BESIDE and rival.resembles(leader):
                for seen, colour in zip(candidates, colours, strict=True):
                    if _merged(leader, rival, candidates, seen, colour):
                        self._known.remove(rival)
                        return rival, seen
        return None

    def give_back(self, double: Identity) -> None:
        self._known.append(double)

    def contest(
        self, leader: Identity, candidates: list[Candidate], colours: list[Floats], least_logit: float
    ) -> int | None:
        """The candidate that is the leader. None also if a rival explains it nearly as well: two have merged."""
        pairs = list(zip(candidates, colours, strict=True))
        costs = [
            leader.cost(seen, colour) if seen.logit > least_logit else math.inf for seen, colour in pairs
        ]
        theirs = [[rival.cost(*pair) for pair in pairs] for rival in self._established]
        for chosen in sorted(range(len(costs)), key=costs.__getitem__):
            if not math.isfinite(costs[chosen]):
                break
            if any(_merged(leader, rival, candidates, *pairs[chosen]) for rival in self._established):
                break  # the leader is in there, so whatever else fits is not it
            if not any(_claims(rival, costs, chosen) for rival in theirs):
                return chosen
        return None

    def update(
        self,
        candidates: list[Candidate],
        colours: list[Floats],
        chosen: int | None,
        leader: Identity | None,
        barred: list[bool],
    ) -> None:
        """All but the `chosen` one may be rivals. With none chosen, what could be the leader is left in doubt.

        `barred` says of each candidate whether it is too far from where fusion expects the leader.
        """
        free = {k for k in range(len(candidates)) if k != chosen}
        waiting = set(range(len(self._known)))
        pairs = [
            (rival.cost(candidates[k], colours[k]), n, k) for n, rival in enumerate(self._known) for k in free
        ]
        for cost, n, k in sorted(pairs):
            if math.isfinite(cost) and n in waiting and k in free:
                waiting.remove(n)
                free.remove(k)
                rival, seen, colour = self._known[n], candidates[k], colours[k]
                # A hidden leader's prediction is soon vague; a rival seen a moment ago goes on being itself.
                doubt = (
                    leader
                    and leader.filter.unseen_s < _RIVAL_MEMORY_S
                    and _merged(rival, leader, candidates, seen, colour)
                )
                if chosen is not None or not doubt:
                    rival.see(seen, colour)
                    rival.beside += chosen is not None
        # Only what is seen beside the leader, or where it cannot have got to, is surely not the leader.
        for k in sorted(free):
            seen = candidates[k]
            elsewhere = chosen is not None or barred[k] or (leader and leader.cannot_reach(seen))
            if elsewhere and seen.logit > _RIVAL_LOGIT and not (leader and covers(leader.expected, seen)):
                self._known.append(Identity(seen, colours[k]))
        if leader and len(self._known) > MAX_RIVALS:
            self._known.sort(key=lambda rival: abs(rival.filter.place - leader.filter.place))
        self.dropped += len(self._known[MAX_RIVALS:])
        del self._known[MAX_RIVALS:]


def _merged(
    own: Identity, other: Identity, candidates: list[Candidate], seen: Candidate, colour: Floats
) -> bool:
    """Whether one sighting stands for both. Its place lies between them, so only its looks could say whose it is.

    Between doubles even those mislead: the pair is wider than either, and has the sky's colour at its centre.
    """
    if not (own.touches(seen) and other.touches(seen)):
        return False
    alone = not any(
        c is not seen and c.logit > _RIVAL_LOGIT and (own.touches(c) or other.touches(c)) for c in candidates
    )
    return alone and (
        own.resembles(other) or other.unlikeness(seen, colour) < own.unlikeness(seen, colour) + 2 * _CLEAR_WIN
    )


def _claims(rival: list[float], leader: list[float], chosen: int) -> bool:
    """Whether a rival, with these costs for the candidates, has about as good a right to the chosen one."""
    others = [k for k in range(len(rival)) if k != chosen]
    if math.isfinite(elsewhere := min((rival[k] for k in others), default=math.inf)):
        swapped = rival[chosen] + min(leader[k] for k in others)
        return swapped < leader[chosen] + elsewhere + _CLEAR_WIN / 2
    return rival[chosen] < leader[chosen] + _CLEAR_WIN
