"""Which parts are one object. Parts with the same id are; this gives, merges and splits the ids."""

import itertools
import math
from collections import Counter
from collections.abc import Callable

import numpy as np

from airwatch.core.arrays import Array, Floats
from airwatch.core.clock import SECOND
from airwatch.fusion.tracker.parts import ACROSS, ADSB, FRESH_S, OPENING, RANGE, UP, Part, Polar

# Squared distances, over two angles, their rates, and range and its rate where both parts have them. The
# attitude and mounting errors are in the parts' covariances whole, since no number of frames averages them out.
_JOIN, _SPLIT = 16.0, 30.0
_SPLIT_AFTER_NS = SECOND
_VAGUEST_RAD2 = 0.08**2  # a gate wider than this could hide one aircraft behind another by chance
_SEEN_BEYOND = 4.0  # times a camera's range for a light aircraft
_LARGEST_M = 100.0
_INTERRUPTED_S, _SHARING_S = 0.3, 2.0
_HANDED_OVER_S = 2.0
_WAITING = 1 << 60  # above every id
_FRAMES = {None: 0, "ned": 1, "body": 2}


class Joiner:
    def __init__(
        self, counters: Counter[str], retire: Callable[[Part], None], hand_over: Callable[[int, Part], None]
    ) -> None:
        """`retire` ends a part's filter. `hand_over` offers one part, by its row, to another that follows it."""
        self._counters, self._retire, self._hand_over = counters, retire, hand_over
        self.ids: dict[int, int] = {}  # by the parts' keys
        self._new_ids = itertools.count(1)
        self._strained_ns: dict[int, int] = {}

    def groups(self, parts: list[Part]) -> dict[int, list[int]]:
        """The rows of each object's parts."""
        groups: dict[int, list[int]] = {}
        for row, part in enumerate(parts):
            if part.key in self.ids:
                groups.setdefault(self.ids[part.key], []).append(row)
        return groups

    def review(self, t_ns: int, parts: list[Part], polar: Polar, silent: set[int]) -> None:
        """Afterwards every part has an id, unless it was retired. `silent` keys keep theirs without a part."""
        keys = silent | {part.key for part in parts}
        self.ids = {key: number for key, number in self.ids.items() if key in keys}
        # Newcomers wait under numbers above all ids, so that one which joins an object uses none up.
        waiting = [part.key for part in parts if part.key not in self.ids]
        self.ids |= {key: _WAITING + key for key in waiting}
        self._split(t_ns, parts, polar)
        self._merge(parts, polar)
        given: dict[int, int] = {}
        for key, number in self.ids.items():
            if number >= _WAITING:
                self.ids[key] = given.get(number) or given.setdefault(number, next(self._new_ids))

    def _split(self, t_ns: int, parts: list[Part], polar: Polar) -> None:
        pairs = []
        for rows in self.groups(parts).values():
            if len(rows) > 1:
                first = min(rows, key=lambda row: (parts[row].sensor != ADSB, -parts[row].life_s))
                pairs += [(first, row) for row in rows if row != first]
        strained_ns, self._strained_ns = self._strained_ns, {}
        if not pairs:
            return
        for (a, b), distance2 in zip(
            pairs, _distances(parts, polar, *np.array(pairs).T)[0].tolist(), strict=True
        ):
            lead, part = parts[a], parts[b]
            older, newer = (lead, part) if lead.unseen_s > part.unseen_s else (part, lead)
            comparable = lead.track.frame == part.track.frame
            if comparable and older.sensor != ADSB and older.unseen_s > _HANDED_OVER_S > newer.unseen_s:
                self._end(older)
            elif part.key in self.ids and (
                not comparable or distance2 > _SPLIT or _contradict(parts, polar, a, b)
            ):
                since_ns = self._strained_ns[part.key] = strained_ns.get(part.key, t_ns)
                if not comparable or t_ns - since_ns >= _SPLIT_AFTER_NS:
                    self.ids[part.key] = _WAITING + part.key
                    self._counters["tracks_split"] += 1

    def _merge(self, parts: list[Part], polar: Polar) -> None:
        first, second = self._candidates(parts, polar)
        if not len(first):
            return
        distance2, area_rad2 = _distances(parts, polar, first, second)
        near = np.flatnonzero((distance2 < _JOIN) & (area_rad2 < _VAGUEST_RAD2))
        near = near[np.argsort((distance2 + 2 * np.log(area_rad2))[near], kind="stable")]
        groups = self.groups(parts)
        for a, b in zip(first[near].tolist(), second[near].tolist(), strict=True):
            ids = [self.ids.get(parts[row].key, 0) for row in (a, b)]
            if not all(ids) or ids[0] == ids[1] or _contradict(parts, polar, a, b):
                continue
            rows = [row for number in ids for row in groups[number] if parts[row].key in self.ids]
            older, newer = (a, b) if parts[a].unowned_s > parts[b].unowned_s else (b, a)
            if doubled := parts[a].sensor == parts[b].sensor:
                if not _is_double(parts[older], parts[newer]):
                    continue
                rows.remove(older)
            elif max(parts[row].unseen_s for row in (a, b) if parts[row].sensor != ADSB) > FRESH_S and (
                ADSB in (parts[a].sensor, parts[b].sensor) or parts[newer].unseen_s > FRESH_S
            ):
                continue  # a coasting track is taken up only by a new sighting
            if len({parts[row].sensor for row in rows}) < len(rows):
                continue  # one sensor tells them apart
            elder, younger = (a, b) if parts[a].life_s > parts[b].life_s else (b, a)
            if parts[elder].sensor != ADSB and younger in rows:
                self._hand_over(elder, parts[younger])
            if doubled:
                self._end(parts[older])
            groups[min(ids)] = rows
            self.ids |= {parts[row].key: min(ids) for row in rows}
            self._counters["tracks_merged"] += max(ids) < _WAITING

    def _candidates(self, parts: list[Part], polar: Polar) -> tuple[Array, Array]:
        """Pairs that lie close in the sky. A sensor's own parts pair only if one has lost its detections."""
        sensors = {
            name: index for index, name in enumerate(dict.fromkeys([ADSB, *(part.sensor for part in parts)]))
        }
        sensor = np.array([sensors[part.sensor] for part in parts], int)
        frame = np.array([_FRAMES[part.track.frame] for part in parts], int)
        idle = np.array([part.unowned_s > _INTERRUPTED_S for part in parts], bool)
        alone = len(set(sensor[frame > 0].tolist())) < 2
        rows = np.flatnonzero((sensor > 0) & (idle | (not alone)))
        variance = polar.variance[:, ACROSS : UP + 1].max(1)
        towards = polar.axes[:, 0]
        row, second = np.nonzero(
            2 - 2 * towards[rows] @ towards.T < _JOIN * (variance[rows, None] + variance)
        )
        first = rows[row]
        fits = (
            (frame[first] == frame[second])
            & (first != second)
            & (idle[first] | (sensor[first] != sensor[second]))
        )
        return first[fits], second[fits]

    def _end(self, part: Part) -> None:
        if self.ids.pop(part.key, None):
            self._retire(part)


def _distances(parts: list[Part], polar: Polar, a: Array, b: Array) -> tuple[Floats, Floats]:
    """Squared distances between those rows, and the size of each gate."""
    axes, variance = polar.axes[a], polar.variance[a] + polar.variance[b]
    turn = axes @ polar.axes[b].transpose(0, 2, 1)
    difference = polar.value[b] - polar.value[a]
    difference[:, ACROSS], difference[:, UP] = np.arctan2(turn[:, 1:, 0], turn[:, :1, 0]).T
    difference[:, 4:] = (turn[:, 1:, 1:] @ polar.value[b, 4:, None])[..., 0] - polar.value[a, 4:]
    ranged, has_rates = np.array([(p.ranged, p.has_rates or p.sensor != ADSB) for p in parts]).T
    terms = difference**2 / variance
    terms[:, ::3] *= (ranged[a] & ranged[b])[:, None]
    terms[:, 3:] *= (has_rates[a] & has_rates[b])[:, None]
    return terms.sum(1), np.sqrt(variance[:, ACROSS] * variance[:, UP])


def _contradict(parts: list[Part], polar: Polar, a: int, b: int) -> bool:
    """Whether an image is of something nearer than the aircraft that lies behind it."""
    for image, row in ((parts[a], b), (parts[b], a)):
        if image.reach_m and parts[row].ranged and not parts[row].reach_m:
            range_m = polar.value[row, RANGE] - 2 * math.sqrt(polar.variance[row, RANGE])
            closing_ps = 3 * math.sqrt(polar.variance[row, OPENING]) - polar.value[row, OPENING]
            return bool(
                range_m > _SEEN_BEYOND * image.reach_m
                or image.least_size_rad * range_m > _LARGEST_M
                or (parts[row].has_rates and image.least_growth_ps > closing_ps + 0.01)
            )
    return False


def _is_double(idle: Part, other: Part) -> bool:
    """Whether one sensor's two tracks follow one object: one took over from the other, or they share it."""
    return other.unseen_s < idle.unowned_s and (
        idle.unowned_s > other.life_s or (idle.unowned_s > _SHARING_S and idle.unseen_s < FRESH_S)
    )
