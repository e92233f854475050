"""The tracks of one sensor that scans: association, and birth and death by score.

A track's score is the log-odds that it is real. A detection raises it by how much better the track explains
it than clutter does. A miss lowers it, but only where the sensor looked.
"""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from typing import ClassVar, NamedTuple

import numpy as np

from airwatch.core.arrays import Array, Floats
from airwatch.core.clock import MS, SECOND
from airwatch.core.messages import OwnshipState, Track
from airwatch.core.settings.tracking import TrackingSettings
from airwatch.fusion.ownship import OwnshipHistory
from airwatch.fusion.tracker import jpda, labels
from airwatch.fusion.tracker.carriage import Carriage
from airwatch.fusion.tracker.growth import Growth
from airwatch.fusion.tracker.imm import Imm
from airwatch.fusion.tracker.parts import FRESH_S, Geometry, Part
from airwatch.fusion.tracker.rows import Rows

MAX_DETECTIONS = 2048  # in one scan, the best
UNJUDGED_S = 1e5  # the urgency of a track that no snapshot has held yet
_LONGEST_STEP_NS = 500 * MS  # own-ship's path is followed in steps, through a gap in the scans
_LATEST_NS = 2500 * MS  # a scan may be this late; tracks are carried on without it up to then
_ADRIFT_NS = 5 * SECOND
_BIRTHS_PS = 0.05  # new objects in view
_THERE_AT_FIRST = 5.0  # objects already in view when the sensor first looks
_MAX_SCORE, _DEAD_SCORE = 14.0, -1.0
_MISS_COST_PS = 5.0  # at most: a faint aircraft fades for many frames together, so they are not independent
_FLICKER_COST = 5.5  # misses in a row that cost this much end a track that is not confirmed
_CUED_RELIEF = 0.8  # a cued detection slows a track's death, but cannot prevent it
_SURE = 0.85  # a detection's score
_CLUTTER_MEMORY = 20  # scans


class Scan(NamedTuple):
    """Detections in the working axes."""

    value: Floats
    noise: Floats
    variance: Floats  # the sum of what matters in `noise`, for gating
    score: Floats
    cued: Array
    label: Array
    size: Floats  # NaN if unknown
    resolution: float  # of `size`


class TrackTable(Rows):
    key: Array
    imm: Imm
    growth: Growth
    score: Floats
    hits: Array
    confirmed: Array
    ranged: Array
    followed: Array  # its place has been searched in every scan since it was last seen
    born_ns: Array
    seen_ns: Array
    owned_ns: Array  # when it last had a detection to itself
    votes_s: Floats
    label: Array
    urgency_s: Floats


class Confirming(NamedTuple):
    """What a track needs to be confirmed."""

    score: float
    hits: int
    sure_s: float  # its age, on a sure detection
    doubtful_s: float


def filter_capacity(settings: TrackingSettings) -> int:
    """Of one sensor, with room for tracks that are not yet confirmed."""
    return 4 * settings.max_tracks + 64


class ScanTracker(ABC):
    DETECTION_PROBABILITY: ClassVar[float]
    CONFIRMING: ClassVar[Confirming]

    def __init__(
        self,
        sensor: str,
        kind: str,
        settings: TrackingSettings,
        ownship: OwnshipHistory,
        keys: Iterator[int],
        counters: Counter[str],
    ) -> None:
        self.sensor, self.kind = sensor, kind
        self._ownship, self._keys, self._counters = ownship, keys, counters
        self._capacity, self._coast_ns = filter_capacity(settings), round(settings.coast_s * SECOND)
        self._carriage = Carriage(0)
        self._scanned_ns: int | None = None
        self._world_ns = 0  # when the axes were last north-east-down
        self._period_s = 0.0
        self._asked_ns = self._lag_ns = 0  # the last snapshot, and how far the last scan was behind it
        self._scans, self._clutter = 0, 0.0
        none = np.zeros(0)
        empty = Scan(np.zeros((0, 3)), np.zeros((0, 3, 3)), none, none, none > 0, none, none, 0.0)
        self._tracks = self._born(empty, np.zeros(0, int), none)

    @abstractmethod
    def _start(self, scan: Scan, rows: Array) -> Imm:
        """Filters for those detections."""

    @abstractmethod
    def _predicted(self, tracks: TrackTable, carriage: Carriage) -> Imm:
        """The filters after own-ship's step."""

    @abstractmethod
    def _described(self, tracks: TrackTable, carriage: Carriage) -> tuple[list[Part], Geometry]:
        """The geometry is in the working axes, and without the attitude's error."""

    def parts(self, t_ns: int, own: OwnshipState | None) -> tuple[list[Part], Geometry, Carriage] | None:
        """The confirmed tracks, carried to `t_ns`. The filters themselves wait for their next scan."""
        self._asked_ns = t_ns
        if len(self._tracks) and t_ns - self._carriage.t_ns > _LATEST_NS + _LONGEST_STEP_NS:
            self._advance(t_ns - _LATEST_NS)
        alive = self._tracks.confirmed & (t_ns - self._tracks.seen_ns <= self._coast_ns)
        if not alive.any():
            return None
        tracks, carriage = self._tracks.take(np.flatnonzero(alive)), self._carriage
        if t_ns > carriage.t_ns:
            carriage = carriage.after(t_ns, own)
            self._carry(tracks, carriage)
        return *self._described(tracks, carriage), carriage

    def retire(self, key: int) -> None:
        self._keep(self._tracks.key != key)

    def rank(self, urgency_s: dict[int, float]) -> None:
        """Learn which tracks to give up first, should the table fill."""
        self._tracks.urgency_s = np.array(
            [urgency_s.get(key, UNJUDGED_S) for key in self._tracks.key.tolist()]
        )

    def _begin(self, t_ns: int) -> bool:
        """Carry the tracks to a scan's time. False if that has passed."""
        if self._scanned_ns is not None:
            if t_ns == self._scanned_ns:  # a repeated picture is no new hit and no miss
                return False
            if t_ns < self._carriage.t_ns:
                self._counters["measurements_too_late"] += 1
                return False
            # Only as much of a gap counts as a slowing sensor could explain: the rest was blind time.
            self._period_s = min((t_ns - self._scanned_ns) / SECOND, 2 * self._period_s or math.inf)
        self._scanned_ns, self._lag_ns = t_ns, min(max(self._asked_ns - t_ns, 0), _LATEST_NS)
        self._advance(t_ns)
        return True

    def _advance(self, t_ns: int) -> None:
        tracks = self._tracks
        tentative_ns = min(SECOND + round(3 * self._period_s * SECOND), self._coast_ns)
        patience_ns = np.where(tracks.confirmed, self._coast_ns, tentative_ns)
        if not self._carriage.steadied:  # own turning goes unmeasured, so an old bearing soon points nowhere
            patience_ns = np.minimum(
                patience_ns, np.where(tracks.seen_ns > self._world_ns, _ADRIFT_NS, patience_ns)
            )
        expired = t_ns - tracks.seen_ns > patience_ns
        if expired.any():
            self._counters["tracks_coasted_out"] += int((expired & tracks.confirmed).sum())
            self._keep(~expired)
        while True:
            next_ns = min(t_ns, self._carriage.t_ns + _LONGEST_STEP_NS) if len(self._tracks) else t_ns
            was_in_world = self._carriage.in_world
            self._carriage = self._carriage.after(next_ns, self._ownship.at(next_ns))
            if was_in_world and self._carriage.new_from_old is not None:
                self._counters["heading_resets"] += 1
            if len(self._tracks):
                self._carry(self._tracks, self._carriage)
            if self._carriage.in_world:
                self._world_ns = next_ns
            if next_ns == t_ns:
                return

    def _carry(self, tracks: TrackTable, carriage: Carriage) -> None:
        if carriage.new_from_old is not None:
            # What was not seen while the attitude was lost still stands in the true axes.
            regained = carriage.t_ns - self._world_ns > round(carriage.dt_s * SECOND) + 1
            rows = np.flatnonzero((tracks.seen_ns > self._world_ns) | (not regained))
            tracks.imm.rotate(rows, carriage.new_from_old)
            scale2 = (tracks.imm.centre()[rows, :3] ** 2).sum(1)[:, None]
            for axis in range(3):
                tracks.imm.covariance[rows, :, axis, axis] += scale2 * carriage.doubt_rad**2
                tracks.imm.covariance[rows, :, axis + 3, axis + 3] += (
                    scale2 * (0.1 if regained else 0.002) ** 2
                )
        elif carriage.jolt_rad:
            swing = tracks.imm.centre()[:, 1::-1] * (-carriage.jolt_rad, carriage.jolt_rad)
            tracks.imm.covariance[:, :, :2, :2] += (swing[:, None] * swing[..., None])[:, None]
        tracks.imm = self._predicted(tracks, carriage)
        tracks.growth.predict(carriage.dt_s)

    def _usable(self, scan: Scan) -> Scan:
        sound = np.isfinite(scan.value.sum(1) + scan.noise.sum((1, 2)) + scan.score) & (scan.variance > 0)
        if sound.all() and len(sound) <= MAX_DETECTIONS:
            return scan
        rows = np.flatnonzero(sound)
        rows = rows[np.argsort(-scan.score[rows], kind="stable")[:MAX_DETECTIONS]]
        self._counters["detections_dropped"] += len(sound) - len(rows)
        return Scan._make([column[rows] if isinstance(column, np.ndarray) else column for column in scan])

    def _update(self, scan: Scan, matrix: Floats, open_: Array, watched: Array, space: float) -> Floats:
        """Weigh a scan, and return how far each detection is left unexplained.

        `open_` tracks may take detections, `watched` ones should have had one, and clutter falls in `space`.
        """
        tracks, found = self._tracks, self.DETECTION_PROBABILITY
        clutter = max(self._clutter if self._scans else len(scan.value) / 2, 1.0)
        steady_births = _BIRTHS_PS * max(self._period_s, 0.1) / clutter
        birth_odds = steady_births + min(_THERE_AT_FIRST / clutter, 1.0) * (1 - found) ** self._scans
        whole_cost = -math.log(1 - found)
        miss_cost = watched * np.where(
            tracks.confirmed, min(whole_cost, _MISS_COST_PS * self._period_s), whole_cost
        )
        unseen = np.exp(-miss_cost)

        forecast = tracks.imm.forecast(matrix)
        track, detection, crowded = jpda.candidates(
            forecast, tracks.imm.probability, open_, scan.value, scan.variance
        )
        self._counters["candidates_dropped"] += crowded
        fit = tracks.imm.fit(forecast, track, scan.value[detection], scan.noise[detection])
        cued = scan.cued[detection]
        weight = found * space / clutter / (1 + birth_odds) * (tracks.confirmed[track] | ~cued)
        density = fit.density.sum(1)
        odds = np.minimum(weight * density / (np.exp(-tracks.score) + unseen)[track], 1e12)
        free, unclaimed = jpda.availability(track, detection, odds, len(scan.value))
        tracks.imm.correct(forecast, fit, weight * free, unseen)

        evidence = weight * free * density
        share = evidence / (unseen + np.bincount(track, evidence, len(tracks)))[track]
        relief = _CUED_RELIEF * miss_cost * np.bincount(track, share * cued, len(tracks))
        gain = np.log(unseen + np.bincount(track, evidence * ~cued, len(tracks)))
        tracks.score = np.minimum(tracks.score + gain + relief, _MAX_SCORE)
        self._note_sightings(scan, track, detection, share)
        tracks.followed = (tracks.followed & watched) | (tracks.seen_ns == self._carriage.t_ns)

        self._scans += 1
        self._clutter += (float(unclaimed @ ~scan.cued) - self._clutter) / min(self._scans, _CLUTTER_MEMORY)
        floor = math.log(steady_births) - 1.2
        # A flicker is not confirmed by coming back.
        patience_ns = _FLICKER_COST / whole_cost * self._period_s * SECOND
        faded = watched & (self._carriage.t_ns - tracks.seen_ns > patience_ns)
        self._keep(np.where(tracks.confirmed, tracks.score > _DEAD_SCORE, (tracks.score > floor) & ~faded))
        newcomers = np.flatnonzero((unclaimed > 0.5) & ~scan.cued)
        if len(newcomers):
            # A detector's own score counts once: it is much the same in every frame.
            merit = np.minimum(scan.score[newcomers], 0.8)
            odds = np.maximum(birth_odds * unclaimed[newcomers] * merit / (1 - merit), steady_births)
            born = self._born(scan, newcomers, np.log(odds))
            self._tracks = TrackTable.stack([self._tracks, born])
            self._make_room()
        return unclaimed

    def _note_sightings(self, scan: Scan, track: Array, detection: Array, share: Floats) -> None:
        tracks, t_ns = self._tracks, self._carriage.t_ns
        tracks.seen_ns[np.bincount(track, share, len(tracks)) > 0.4] = t_ns
        tracks.owned_ns[track[share > 0.8]] = t_ns
        clear = (share > 0.5) & ~scan.cued[detection]
        rows, seen = track[clear], detection[clear]
        tracks.hits[rows] += 1
        labels.vote(tracks.votes_s, tracks.label, rows, scan.label[seen], scan.score[seen], self._period_s)
        sized = scan.size[seen] > 0
        tracks.growth.correct(rows[sized], scan.size[seen[sized]], scan.resolution, self._period_s)
        score, hits, sure_s, doubtful_s = self.CONFIRMING
        span_s = np.where(scan.score[seen] >= _SURE, sure_s, doubtful_s)
        tracks.confirmed[rows] |= (
            (tracks.score[rows] >= score)
            & (tracks.hits[rows] >= hits)
            & (t_ns - tracks.born_ns[rows] >= span_s * SECOND)
        )

    def _born(self, scan: Scan, rows: Array, score: Floats) -> TrackTable:
        count, size = len(rows), scan.size[rows]
        now_ns = np.full(count, self._carriage.t_ns)
        return TrackTable(
            key=np.fromiter(self._keys, int, count),
            imm=self._start(scan, rows),
            growth=Growth.start(np.where(size > 0, size, np.nan)),
            score=score,
            hits=np.ones(count, int),
            confirmed=np.zeros(count, bool),
            ranged=np.zeros(count, bool),
            followed=np.ones(count, bool),
            born_ns=now_ns,
            seen_ns=now_ns.copy(),
            owned_ns=now_ns.copy(),
            votes_s=np.zeros((count, len(labels.LABELS))),
            label=np.zeros(count, int),
            urgency_s=np.full(count, UNJUDGED_S),
        )

    def _keep(self, kept: Array) -> None:
        if not kept.all():
            self._tracks = self._tracks.take(np.flatnonzero(kept))

    def _make_room(self) -> None:
        tracks = self._tracks
        if len(tracks) > self._capacity:
            self._counters["filters_dropped"] += len(tracks) - self._capacity
            order = np.lexsort((-tracks.score, tracks.urgency_s, ~tracks.confirmed))
            self._tracks = tracks.take(np.sort(order[: self._capacity]))

    def _bare_parts(self, tracks: TrackTable, carriage: Carriage, ranged: Array) -> list[Part]:
        """With what every kind of sensor knows of a track."""
        times_ns = carriage.t_ns - np.array([tracks.seen_ns, tracks.born_ns, tracks.seen_ns, tracks.owned_ns])
        times_ns[1:] -= self._lag_ns
        columns = tracks.key.tolist(), tracks.label.tolist(), ranged.tolist(), *(times_ns / SECOND).tolist()
        parts = []
        for key, label, has_range, age_s, life_s, unseen_s, unowned_s in zip(*columns, strict=True):
            track = Track(id=0, sources=[self.kind], age_s=age_s, label=labels.LABELS[label])
            parts.append(
                Part(key, self.sensor, track, has_range, carriage.in_world, life_s, unseen_s, unowned_s)
            )
        return parts

    @staticmethod
    def _in_sight(tracks: TrackTable, carriage: Carriage) -> Array:
        return np.asarray(carriage.t_ns - tracks.seen_ns < FRESH_S * SECOND + carriage.dt_s * SECOND)
