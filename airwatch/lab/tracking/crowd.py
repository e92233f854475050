"""A crowd of targets among clutter, as seen in 3D, and the measures of how well it was tracked."""

import math
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
from scipy.optimize import linear_sum_assignment

from airwatch.core.arrays import Floats
from airwatch.core.clock import SECOND
from airwatch.core.messages import OwnshipState, Track
from airwatch.core.messages.base import Vector
from airwatch.core.messages.detections import Point
from airwatch.core.observations.points import PointsObservation, Volume
from airwatch.core.settings.tracking import TrackingSettings
from airwatch.fusion.ownship import OwnshipHistory
from airwatch.fusion.tracker import Tracker

PERIOD_S, SIGMA_M, ACCELERATION_NOISE, HEIGHT_M = 0.5, 10.0, 1.0, 500.0
_CUTOFF_M = 50.0


class Case(NamedTuple):
    targets: int
    detection_probability: float
    clutter: float  # false detections in a scan, on average
    scans: int
    meet: bool = False  # all pass through one small box halfway

    @property
    def half_width_m(self) -> float:
        return 1000 * math.sqrt(self.targets / 10)

    @property
    def volume_m3(self) -> float:
        return 4 * self.half_width_m**2 * HEIGHT_M


CASES = {"easy": Case(10, 0.9, 10, 100, meet=True), "hard": Case(10, 0.7, 80, 100, meet=True)}


class Crowd(NamedTuple):
    truth: Floats  # scan, target, position and velocity
    detections: list[Floats]


class Contender(Protocol):
    """A tracker behind the steps that a comparison needs. Only `update` is timed."""

    def prepare(self, scan: int, detections: Floats) -> Callable[[], object]:
        """Put the detections in the tracker's own input type, and return its update."""

    def estimates(self) -> dict[object, Floats]:
        """The positions of its confirmed tracks, by id."""


def make_crowd(case: Case, seed: int) -> Crowd:
    rng, count = np.random.default_rng(seed), case.targets
    low = np.array([-case.half_width_m, -case.half_width_m, 0])
    high = np.array([case.half_width_m, case.half_width_m, HEIGHT_M])
    speed_mps, heading_rad = rng.uniform(10, 40, count), rng.uniform(0, math.tau, count)
    truth = np.zeros((case.scans, count, 6))
    truth[0, :, :3] = rng.uniform(low, high, (count, 3))
    truth[0, :, 3], truth[0, :, 4] = speed_mps * np.cos(heading_rad), speed_mps * np.sin(heading_rad)
    for scan in range(1, case.scans):
        truth[scan] = drifted(truth[scan - 1], PERIOD_S, ACCELERATION_NOISE, rng)
    if case.meet:
        truth[:, :, :3] += (
            rng.uniform((-100, -100, 230), (100, 100, 270), (count, 3)) - truth[case.scans // 2, :, :3]
        )
    detections = []
    for states in truth:
        seen = states[rng.random(count) < case.detection_probability, :3]
        false = rng.uniform(low, high, (rng.poisson(case.clutter), 3))
        detections.append(rng.permutation(np.concatenate([seen + rng.normal(0, SIGMA_M, seen.shape), false])))
    return Crowd(truth, detections)


def drifted(states: Floats, dt_s: float, noise: float | Vector, rng: np.random.Generator) -> Floats:
    """Rows of position and velocity, after `dt_s` of white acceleration."""
    first, second = rng.normal(0, np.sqrt(np.multiply(noise, dt_s)), (2, len(states), 3))
    return np.asarray(
        states + np.hstack([(states[:, 3:] + first / 2 + second / math.sqrt(12)) * dt_s, first])
    )


class Airwatch:
    """The tracker as it flies, with its default settings, on a mast at the origin. It is told nothing of the case."""

    _VOLUME = Volume(range_m=10_000)
    _COVARIANCE = (SIGMA_M**2, 0.0, 0.0), (0.0, SIGMA_M**2, 0.0), (0.0, 0.0, SIGMA_M**2)

    def __init__(self) -> None:
        self._ownship, self._t_ns = OwnshipHistory(["mast"]), 0
        self._tracker = Tracker(TrackingSettings(), self._ownship)

    def prepare(self, scan: int, detections: Floats) -> Callable[[], object]:
        self._t_ns = t_ns = round(scan * PERIOD_S * SECOND)
        level = dict.fromkeys(("roll_rad", "pitch_rad", "yaw_rad", "tilt_sigma_rad", "yaw_sigma_rad"), 0.0)
        self._own = OwnshipState(t_ns=t_ns, velocity_ned_mps=(0.0, 0.0, 0.0), **level)  # type: ignore[arg-type]
        self._ownship.add("mast", self._own)
        points = [
            Point(position_body_m=(x, y, z), covariance_m2=self._COVARIANCE)
            for x, y, z in detections.tolist()
        ]
        observation = PointsObservation(t_ns=t_ns, frame=scan, volume=self._VOLUME, points=points)
        return lambda: self._tracker.add_points("sensor", "lidar", observation)

    def snapshot(self) -> list[Track]:
        return self._tracker.tracks(self._t_ns, self._own)

    def estimates(self) -> dict[object, Floats]:
        return {track.id: np.array(track.position_ned_m) for track in self.snapshot()}


def match(truth_m: Floats, estimates_m: Floats) -> tuple[float, dict[int, int]]:
    """GOSPA with alpha 2, p 2 and a cut-off of 50 m, and which estimate stands for which target."""
    cost = np.minimum(((truth_m[:, None] - estimates_m) ** 2).sum(2), _CUTOFF_M**2)
    rows, columns = linear_sum_assignment(cost)
    total = cost[rows, columns].sum() + _CUTOFF_M**2 / 2 * abs(len(truth_m) - len(estimates_m))
    return math.sqrt(total), {r: c for r, c in zip(rows, columns, strict=True) if cost[r, c] < _CUTOFF_M**2}


def score(contender: Contender, crowd: Crowd) -> tuple[float, int]:
    """The mean GOSPA, and how often a target changed id."""
    total, switches = 0.0, 0
    held: dict[int, object] = {}
    for scan, (truth, detections) in enumerate(zip(crowd.truth, crowd.detections, strict=True)):
        contender.prepare(scan, detections)()
        estimates = contender.estimates()
        gospa, pairs = match(truth[:, :3], np.array(list(estimates.values())).reshape(-1, 3))
        total, ids = total + gospa, list(estimates)
        # As in CLEAR MOT, a target keeps its id for as long as that track stays within the cut-off.
        kept = {
            t: i
            for t, i in held.items()
            if i in estimates and math.dist(estimates[i], truth[t, :3]) < _CUTOFF_M
        }
        for target, column in pairs.items():
            if target not in kept and ids[column] not in kept.values():
                switches += target in held
                held[target] = ids[column]
    return total / len(crowd.truth), switches
