"""The track manager's one entrance."""

import itertools
from collections import Counter

import numpy as np

from airwatch.core.clock import MS
from airwatch.core.messages import OwnshipState, Track
from airwatch.core.observations.adsb import AdsbObservation
from airwatch.core.observations.base import Expected
from airwatch.core.observations.camera import CameraObservation
from airwatch.core.observations.points import PointsObservation
from airwatch.core.settings.tracking import TrackingSettings
from airwatch.fusion.ownship import OwnshipHistory
from airwatch.fusion.poses import UNSEEN_TURN_RADPS
from airwatch.fusion.tracker import jpda, motion, publishing
from airwatch.fusion.tracker.bearings import BearingTracker
from airwatch.fusion.tracker.carriage import Carriage
from airwatch.fusion.tracker.emitters import Emitters
from airwatch.fusion.tracker.joining import Joiner
from airwatch.fusion.tracker.parts import ACROSS, RANGE, UP, Geometry, Part, Polar, turning
from airwatch.fusion.tracker.points import PointTracker
from airwatch.fusion.tracker.scans import ScanTracker
from airwatch.fusion.tracker.visibility import Visibility

MAX_EXPECTED = 32  # the most urgent
_WIDEST_CUE_RAD = 0.05
_CUED_WITHIN_M = 20_000.0
_REVIEW_PERIOD_NS = 150 * MS  # of joins and flags, unless a part comes, goes or changes its frame
_COUNTERS = (
    "tracks_dropped",
    "filters_dropped",
    "detections_dropped",
    "candidates_dropped",
    "measurements_too_late",
    "positions_refused",
    "altitudes_refused",
    "velocities_refused",
    "tracks_coasted_out",
    "tracks_merged",
    "tracks_split",
    "heading_resets",
)


class Tracker:
    """Observations of different sensors may come in any order. A snapshot changes no filter that is being fed."""

    def __init__(self, settings: TrackingSettings, ownship: OwnshipHistory) -> None:
        self._settings, self._ownship, self._keys = settings, ownship, itertools.count()
        self._counters = Counter(dict.fromkeys(_COUNTERS, 0))
        self._emitters = Emitters(settings, self._keys, self._counters)
        self._scanners: dict[str, ScanTracker] = {}
        self._joiner = Joiner(self._counters, self._retire, self._hand_over)
        self._visibility = Visibility()
        self._review_due_ns = 0
        self._parts: list[Part] = []
        self._polar: Polar
        self._frames: dict[int, str | None] = {}
        self._withheld: set[int] = set()
        self._expected: tuple[Expected, ...] = ()
        _compile()

    @property
    def counters(self) -> dict[str, float]:
        return dict(self._counters)

    def add_camera(self, sensor: str, kind: str, observation: CameraObservation) -> None:
        self._scanner(BearingTracker, sensor, kind).add(observation)

    def add_points(self, sensor: str, kind: str, observation: PointsObservation) -> None:
        self._scanner(PointTracker, sensor, kind).add(observation)

    def add_adsb(self, sensor: str, observation: AdsbObservation) -> None:
        self._emitters.add(sensor, observation)

    def expected(self) -> tuple[Expected, ...]:
        """Where cameras should find the aircraft that are known, as of the last `tracks`."""
        return self._expected

    def tracks(self, t_ns: int, own: OwnshipState | None) -> list[Track]:
        """The confirmed tracks at `t_ns`, by id."""
        self._expected = ()
        if not (gathered := self._gather(t_ns, own)):
            return []
        parts, geometry = gathered
        self._parts, self._polar = parts, Polar.of(geometry)
        frames, self._frames = self._frames, {part.key: part.track.frame for part in parts}
        if reviewing := t_ns >= self._review_due_ns or frames != self._frames:
            self._review_due_ns = t_ns + _REVIEW_PERIOD_NS
            self._joiner.review(t_ns, parts, self._polar, self._emitters.keys())
        groups = self._joiner.groups(parts)
        if reviewing:
            cameras = [scanner for scanner in self._scanners.values() if isinstance(scanner, BearingTracker)]
            self._visibility.review(t_ns, parts, self._polar, groups, cameras)
        polar = (
            Polar.of(geometry)
            if publishing.steer_stale(groups, parts, geometry, self._polar)
            else self._polar
        )
        objects = [publishing.compose(number, groups[number], parts, polar) for number in sorted(groups)]
        values = polar.value.tolist()
        urgency_s = [publishing.urgency_s(track, parts[row], values[row]) for track, row in objects]
        if reviewing:
            self._rank(objects, groups, urgency_s)
        order = self._capped([track.id for track, _ in objects], urgency_s)
        self._expected = _cues([objects[index] for index in order], parts, polar)
        objects = [objects[index] for index in sorted(order)]
        tracks, rows = [track for track, _ in objects], [row for _, row in objects]
        if verdicts := self._visibility.verdicts:
            for track, row in objects:
                track.visual = track.visual or verdicts.get(parts[row].key)
        chosen = np.array(rows, int)
        publishing.fill(tracks, [parts[row] for row in rows], geometry.take(chosen), polar.take(chosen), own)
        return tracks

    def _scanner[T: ScanTracker](self, type_: type[T], sensor: str, kind: str) -> T:
        if sensor not in self._scanners:
            self._scanners[sensor] = type_(
                sensor, kind, self._settings, self._ownship, self._keys, self._counters
            )
        scanner = self._scanners[sensor]
        assert isinstance(scanner, type_), "a sensor gives bearings or positions, not both"
        return scanner

    def _gather(self, t_ns: int, own: OwnshipState | None) -> tuple[list[Part], Geometry] | None:
        found = [heard] if (heard := self._emitters.parts(t_ns, own)) else []
        for scanner in self._scanners.values():
            if seen := scanner.parts(t_ns, own):
                found.append(_oriented(*seen))
        if len(found) < 2:
            return found[0] if found else None
        return [part for parts, _ in found for part in parts], Geometry.stack(
            [geometry for _, geometry in found]
        )

    def _rank(
        self, objects: list[tuple[Track, int]], groups: dict[int, list[int]], urgency_s: list[float]
    ) -> None:
        by_key = {
            self._parts[row].key: seconds
            for (track, _), seconds in zip(objects, urgency_s, strict=True)
            for row in groups[track.id]
        }
        self._emitters.rank(by_key)
        for scanner in self._scanners.values():
            scanner.rank(by_key)

    def _capped(self, ids: list[int], urgency_s: list[float]) -> list[int]:
        """Indices of the tracks to publish, most urgent first."""
        order = sorted(range(len(ids)), key=urgency_s.__getitem__)
        before, self._withheld = self._withheld, {ids[index] for index in order[self._settings.max_tracks :]}
        self._counters["tracks_dropped"] += len(self._withheld - before)
        return order[: self._settings.max_tracks]

    def _retire(self, part: Part) -> None:
        self._scanners[part.sensor].retire(part.key)

    def _hand_over(self, row: int, heir: Part) -> None:
        camera = self._scanners.get(heir.sensor)
        if isinstance(camera, BearingTracker) and self._parts[row].ranged and not heir.ranged:
            camera.inherit(heir.key, self._polar.value[row, RANGE], self._polar.variance[row, RANGE] ** 0.5)


def _oriented(parts: list[Part], geometry: Geometry, carriage: Carriage) -> tuple[list[Part], Geometry]:
    """From a sensor's working axes to north-east-down with the attitude's error, or else to the body."""
    lever = turning(geometry.state[:, :3])
    if carriage.in_world:
        variance = np.array([carriage.tilt_variance, carriage.tilt_variance, carriage.yaw_variance])
    else:
        variance = (UNSEEN_TURN_RADPS * np.array([part.track.age_s for part in parts])[:, None, None]) ** 2
        variance = variance * (0.01 if carriage.steadied else 1)
    geometry.covariance[:, :3, :3] += (lever * variance) @ lever.transpose(0, 2, 1)
    if not carriage.in_world:
        turn = np.zeros((6, 6))
        turn[:3, :3] = turn[3:, 3:] = carriage.axes_from_body
        geometry = Geometry(geometry.state @ turn, turn.T @ geometry.covariance @ turn)
    for part in parts:
        part.track.frame = "ned" if carriage.in_world else "body"
    return parts, geometry


def _cues(objects: list[tuple[Track, int]], parts: list[Part], polar: Polar) -> tuple[Expected, ...]:
    sigma_rad = np.sqrt(polar.variance[:, ACROSS : UP + 1].max(1))
    useful = ((sigma_rad < _WIDEST_CUE_RAD) & (polar.value[:, RANGE] < _CUED_WITHIN_M)).tolist()
    rows = [row for _, row in objects if useful[row] and parts[row].track.frame == "ned"][:MAX_EXPECTED]
    return tuple(map(Expected, map(tuple, polar.axes[rows, 0].tolist()), sigma_rad[rows].tolist()))


def _compile() -> None:
    """Run every kernel once, so that none is compiled in flight."""
    value, noise, one = np.zeros((1, 3)), np.eye(3)[None].copy(), np.ones(1)
    imm = motion.predicted(motion.start(value, noise, 1.0, 1.0), one)
    forecast = imm.forecast(np.eye(3, motion.SIZE)[None].copy())
    track, detection, _ = jpda.candidates(forecast, imm.probability, one > 0, value, one)
    jpda.availability(track, detection, one, 1)
    imm.correct(forecast, imm.fit(forecast, track, value, noise), one, one)
