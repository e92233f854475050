"""The leader and its double, from when they merge in the picture until it is clear which is which.

Nothing seen meanwhile is taken for either. Their own filters coast, and are soon too vague to say where each is,
but the way from one to the other lasts, as do their widths and the leader's picture.
"""

import math

from airwatch.core.arrays import Floats
from airwatch.engines.imaging.candidates import Candidate
from airwatch.engines.imaging.motion import Motion
from airwatch.engines.visible.appearance import Template
from airwatch.engines.visible.contrast import ColourPyramid
from airwatch.engines.visible.filter import ImageFilter
from airwatch.engines.visible.identity import Identity

_LONGEST_S = 3.0
_MOST_DOUBTS = 8  # with enough looks, noise alone would make one of them clear
_LEAST_LOGIT, _SINGLE_LOGIT = 0.0, 2.5
_NEAR_WIDTHS, _APART_WIDTHS = 2.5, 0.45
_PARTING_ERROR = 2.0
_NARROWEST, _WIDEST = 0.7, 1.25  # of their own widths; what is wider is still both
_NARROWEST_PARTED = 0.85  # or clutter beside the pair passes for one of them

# In log odds.
_WAY, _LASTS_S = 4.0, 3.0
_WIDTH_SIGMA, _MOST_FROM_WIDTHS = 0.12, 2.0
_PICTURE, _MOST_FROM_PICTURE = 15.0, 3.0
_CLEAR = 1.8


class Tangle:
    def __init__(
        self, leader: Identity, double: Identity, merged: Candidate, picture: Template | None
    ) -> None:
        self.double, self._picture, self._painted_as = double, picture, leader.painted_as
        self._leader, self._double = leader.filter, double.filter
        self._both, self._last, self._age_s = ImageFilter(merged), merged, 0.0
        self._doubts = 0
        self._both.velocity = (leader.filter.velocity + double.filter.velocity) / 2

    @property
    def _hopeless(self) -> bool:
        """Neither may then lead until one is selected again: to hold is safe, and to guess is not."""
        return self._age_s > _LONGEST_S or self._doubts >= _MOST_DOUBTS

    @property
    def expected(self) -> list[Candidate]:
        """The pair, and where each would first show by itself."""
        if self._hopeless:
            return []
        way, width_px = self._way, self._leader.width_px
        step = way * min(0.5, width_px / 2 / max(abs(way), 1))
        places = (self._both.place + side * step for side in (0, 1, -1))
        return [self._last._replace(x=place.real, y=place.imag, width_px=width_px) for place in places]

    @property
    def _way(self) -> complex:
        return self._leader.place - self._double.place

    def predict(self, motion: Motion, dt_s: float, jolt_px: float) -> None:
        """The lock predicts the leader."""
        self._both.predict(motion, dt_s, jolt_px)
        self._double.predict(motion, dt_s, jolt_px)
        self._age_s += dt_s

    def holds(self, seen: Candidate) -> bool:
        near = abs(_place(seen) - self._both.place) < _NEAR_WIDTHS * self._leader.width_px
        narrow_px = min(self._leader.width_px, self._double.width_px)
        return near and seen.logit > _LEAST_LOGIT and seen.width_px > _NARROWEST * narrow_px

    def undo(
        self, held: list[tuple[Candidate, Floats]], pyramid: ColourPyramid
    ) -> tuple[Candidate, Candidate] | None:
        """The leader and its double, if these sightings and their colours tell them apart."""
        if self._hopeless:
            return None
        narrow_px, wide_px = sorted((self._leader.width_px, self._double.width_px))
        held = sorted(held, key=lambda pair: abs(_place(pair[0]) - self._both.place))
        near = [seen for seen, _ in held]
        single = [
            c
            for c, colour in held
            if c.logit > _SINGLE_LOGIT
            and _NARROWEST_PARTED * narrow_px < c.width_px < _WIDEST * wide_px
            and self._painted_as(colour)
        ]
        apart_px = math.dist(single[0][:2], single[1][:2]) if len(single) > 1 else 0.0
        # What is much further off than they can have parted is something else.
        if 0 < apart_px - _APART_WIDTHS * wide_px < _PARTING_ERROR * abs(self._way):
            one, other = single[:2]
            if abs(odds := self._odds(one, other, pyramid)) > _CLEAR:
                return (one, other) if odds > 0 else (other, one)
            self._doubts += 1
            middle = (_place(one) + _place(other)) / 2
            self._both.correct(one._replace(x=middle.real, y=middle.imag))
        elif near:
            self._last = near[0]
            self._both.correct(near[0])
        return None

    def _odds(self, one: Candidate, other: Candidate, pyramid: ColourPyramid) -> float:
        """That `one` is the leader, and not `other`."""
        turn = (_place(one) - _place(other)) * self._way.conjugate()
        odds = _WAY * turn.real / max(abs(turn), 1)
        then, now = self._leader.width_px / self._double.width_px, one.width_px / other.width_px
        odds += _within(2 * math.log(then) * math.log(now) / _WIDTH_SIGMA**2, _MOST_FROM_WIDTHS)
        if self._picture:
            first, second = (self._picture.match(pyramid, _place(c), c.width_px / 8)[0] for c in (one, other))
            odds += _within(_PICTURE * (first - second), _MOST_FROM_PICTURE)
        return odds * math.exp(-self._age_s / _LASTS_S)


def _place(seen: Candidate) -> complex:
    return complex(seen.x, seen.y)


def _within(value: float, most: float) -> float:
    return min(max(value, -most), most)
