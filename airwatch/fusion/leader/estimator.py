"""The leader's state, from one camera's sightings and, where there is one, a depth sensor's range.

The filter works in north-east-down from where own-ship was at first. Own velocity alone carries own-ship
through it, so a jump in the GNSS position does not move the leader.
"""

import math
from collections import Counter
from typing import Literal, NamedTuple

import numpy as np

from airwatch.core.arrays import Floats
from airwatch.core.clock import MS, SECOND
from airwatch.core.geometry import ned_from_body
from airwatch.core.messages import OwnshipState
from airwatch.core.observations.leader import LeaderSighting
from airwatch.core.observations.points import PointsObservation
from airwatch.core.settings.leader import LeaderSettings
from airwatch.fusion.leader.filters import FILTERS, LeaderFilter
from airwatch.fusion.tracker.carriage import Carriage

_GATE = 30.0
_JITTER_RAD = 0.003  # of the attitude, and of the contour's centre, from frame to frame
_GAP_S = 0.25
_LEEWAY_M, _MOST_LEEWAY_M = 0.7, 3.7
_UNSEEN_MPS2, _UNSEEN_TURN_RADPS = 0.8, 0.17
_STRANGER_KEPT_S, _STRANGER_RAD, _STRANGER_RADPS = 1.5, 0.05, 0.25
_DEPTH_LIFE_NS = 400 * MS
_DEPTH_MEMORY = 20  # readings over which the contour's range is scaled to the depth's
_CHANGING_SHARE = 0.35  # of a contour's error; the rest is steady, and no reason to be slow
_DOUBT_OF_FURTHER, _DOUBT_OF_NEARER = 1.5, 0.25  # noise, as a share of the surprise
_FREE = 3.0  # the standard deviation of a range that was not measured, over that range
_EYE, _EYE_9, _RATES, _SECOND_RATES = np.eye(3), np.eye(9), np.eye(9, k=3), np.eye(9, k=6)


class Estimate(NamedTuple):
    """The position is from own-ship. Without own velocity, the velocity is relative too."""

    t_ns: int
    position_m: Floats
    velocity_mps: Floats
    acceleration_mps2: Floats
    covariance: Floats  # of all three
    own_velocity_mps: Floats | None

    @property
    def range_m(self) -> float:
        return max(math.hypot(*self.position_m), 1e-6)

    @property
    def direction(self) -> Floats:
        return self.position_m / self.range_m

    @property
    def range_sigma_m(self) -> float:
        direction = self.direction
        return math.sqrt(abs(direction @ self.covariance[:3, :3] @ direction))

    @property
    def relative_mps(self) -> Floats:
        return (
            self.velocity_mps if self.own_velocity_mps is None else self.velocity_mps - self.own_velocity_mps
        )


class _Depth(NamedTuple):
    t_ns: int
    range_m: float  # from the camera
    sigma_m: float
    used: bool = False


class Estimator:
    def __init__(self, settings: LeaderSettings, counters: Counter[str]) -> None:
        self._settings, self._counters = settings, counters
        self._camera_m = np.array(settings.camera_position_m)
        self._filter: LeaderFilter | None = None
        self._state: tuple[Floats, Floats] | None = None
        self._carriage: Carriage | None = None
        self._own_m = np.zeros(3)
        self._lasting_m2 = np.zeros((3, 3))  # the error that no filtering removes
        self._depth: _Depth | None = None
        self._scale, self._scalings = 1.0, 0
        self._stranger: tuple[int, Floats] | None = None  # when and where something else was last held
        self.started_ns = self.seen_ns = self.ranged_ns = 0
        self.range_source: Literal["contour", "depth"] | None = None

    def add(
        self, t_ns: int, sighting: LeaderSighting | None, own: OwnshipState | None, mount_sigma_rad: float
    ) -> bool:
        """Take one frame, with or without the leader in it. True if it was seen where it could be."""
        before = self._carriage
        if before is not None and t_ns <= before.t_ns:
            return False
        self._carriage = carriage = (before or Carriage(t_ns)).after(t_ns, own)
        if before is not None and self._filter is not None:
            if carriage.new_from_old is not None or before.has_velocity != carriage.has_velocity:
                self._counters["leader_restarts"] += 1  # its axes have jumped
                self._filter = self._state = None
            else:
                self._own_m = self._own_m + carriage.moved_m * carriage.has_velocity
                self._filter.advance(carriage.dt_s)
                self._state = self._filter.estimate()
        if not carriage.in_world or sighting is None or sighting.direction_body is None:
            return False
        if seen := self._measure(sighting, carriage, mount_sigma_rad):
            assert self._filter is not None
            self._state, self.seen_ns, self._stranger = self._filter.estimate(), t_ns, None
        else:
            self._counters["leader_sightings_refused"] += 1
        return seen

    def add_points(self, scan: PointsObservation, own: OwnshipState | None) -> None:
        """A depth sensor gives the range of what the camera holds; it does not choose the leader."""
        rotation, leader = ned_from_body(own), self.at(scan.t_ns, own)
        if rotation is None or leader is None or scan.t_ns - self.seen_ns > _DEPTH_LIFE_NS:
            return
        direction, across_m = leader.direction @ rotation, self._settings.width_m + 0.05 * leader.range_m
        fitting = []
        for point in scan.points:
            position_m = np.array(point.position_body_m)
            along_m = position_m @ direction
            near = 0.65 < along_m / leader.range_m < 1.5
            if near and math.dist(position_m, along_m * direction) < across_m:
                sigma_m = math.sqrt(direction @ point.covariance_m2 @ direction)
                fitting.append(_Depth(scan.t_ns, math.dist(position_m, self._camera_m), sigma_m))
        if len(fitting) == 1:
            self._depth = fitting[0]

    def leeway_m(self, t_ns: int) -> float | None:
        """After a gap, how far to the side of its prediction the leader may reappear.

        The filter would allow more, but to hold is safe, and to follow a stranger is not.
        """
        if (unseen_s := (t_ns - self.seen_ns) / SECOND) <= _GAP_S:
            return None
        speed_mps = math.hypot(*self._state[0][3:6]) if self._state else 0.0
        swerve_m = (_UNSEEN_MPS2 + _UNSEEN_TURN_RADPS * speed_mps) * unseen_s**2 / 2
        return min(_LEEWAY_M + swerve_m, _MOST_LEEWAY_M)

    def at(self, t_ns: int, own: OwnshipState | None) -> Estimate | None:
        """Carried on from the last frame. It changes nothing."""
        if self._state is None or self._carriage is None or not self._carriage.in_world:
            return None
        if own is None or own.yaw_rad is None or own.roll_rad is None:
            return None
        (mean, covariance), then = self._state, self._carriage
        dt_s, own_m, own_mps = (t_ns - then.t_ns) / SECOND, self._own_m, None
        if then.has_velocity and own.velocity_ned_mps is not None:
            own_mps = np.array(own.velocity_ned_mps)
            own_m = own_m + (own_mps + then.velocity_mps) * (dt_s / 2)
        matrix = _EYE_9 + dt_s * _RATES + dt_s**2 / 2 * _SECOND_RATES
        mean, covariance = matrix @ mean, matrix @ covariance @ matrix.T
        covariance[:3, :3] += self._lasting_m2
        return Estimate(t_ns, mean[:3] - own_m, mean[3:6], mean[6:], covariance, own_mps)

    def _measure(self, sighting: LeaderSighting, carriage: Carriage, mount_sigma_rad: float) -> bool:
        assert sighting.direction_body is not None
        t_ns, rotation = carriage.t_ns, carriage.axes_from_body
        ray, lever_m = rotation @ sighting.direction_body, rotation @ self._camera_m
        found = self._range(t_ns, sighting, ray, carriage)
        if not self._may_be_leader(t_ns, ray, lever_m, found):
            self._stranger = t_ns, ray
            return False
        if found is None and self.leeway_m(t_ns):  # a template alone cannot tell what it has found again
            return False
        if found and found[2] == "depth" != self.range_source and self._state is not None:
            # The step to the depth's range is a better measure, and must not pass for motion.
            self._own_m = self._own_m - ray * (found[0] - (self._state[0][:3] - self._own_m - lever_m) @ ray)
        camera_m = self._own_m + lever_m
        along = np.outer(ray, ray)
        jitter_rad2 = sighting.sigma_rad**2 + _JITTER_RAD**2

        def placed(range_m: float, sigma_m: float) -> tuple[Floats, Floats]:
            return camera_m + range_m * ray, sigma_m**2 * along + range_m**2 * jitter_rad2 * (_EYE - along)

        if found:
            range_m, sigma_m, source = found
            noise_m = sigma_m
            if source == "contour" and self._state is not None:
                noise_m = _contour_noise_m(range_m - float((self._state[0][:3] - camera_m) @ ray), sigma_m)
            measurement = placed(range_m, noise_m)
            if fresh := self._filter is None:
                self._filter, self.started_ns = FILTERS[self._settings.filter](*measurement), t_ns
            assert self._filter is not None
            if fresh or self._filter.correct(*measurement, _GATE):
                aim_rad2 = mount_sigma_rad**2 + max(carriage.tilt_variance, carriage.yaw_variance)
                self._lasting_m2 = sigma_m**2 * along + range_m**2 * aim_rad2 * (_EYE - along)
                self.ranged_ns, self.range_source = t_ns, source
                return True
            self._counters["leader_ranges_refused"] += 1
        if self._filter is None or self._state is None:
            return False
        range_m = float((self._state[0][:3] - camera_m) @ ray)
        return range_m > self._settings.width_m and self._filter.correct(
            *placed(range_m, _FREE * range_m), _GATE
        )

    def _may_be_leader(
        self, t_ns: int, ray: Floats, lever_m: Floats, found: tuple[float, float, str] | None
    ) -> bool:
        if self._state is None or (leeway_m := self.leeway_m(t_ns)) is None:
            return True
        if self._stranger:  # it must not pass later, when the leeway has grown
            since_s = (t_ns - self._stranger[0]) / SECOND
            near = math.dist(ray, self._stranger[1]) < _STRANGER_RAD + _STRANGER_RADPS * since_s
            if near and since_s < _STRANGER_KEPT_S:
                return False
        expected_m = self._state[0][:3] - self._own_m - lever_m
        along_m = float(expected_m @ ray)
        fits = found is None or abs(found[0] - along_m) <= 2 * (leeway_m + found[1])
        return fits and math.dist(expected_m, along_m * ray) <= leeway_m

    def _range(
        self, t_ns: int, sighting: LeaderSighting, ray: Floats, carriage: Carriage
    ) -> tuple[float, float, Literal["contour", "depth"]] | None:
        depth = self._depth
        if depth is None or self._state is None or abs(t_ns - depth.t_ns) > _DEPTH_LIFE_NS:
            if sighting.range_m is None or sighting.range_sigma_m is None:
                return None
            return self._scale * sighting.range_m, self._scale * sighting.range_sigma_m, "contour"
        if depth.used:
            return None
        self._depth, age_s = depth._replace(used=True), (t_ns - depth.t_ns) / SECOND
        opening_mps = float((self._state[0][3:6] - carriage.velocity_mps * carriage.has_velocity) @ ray)
        range_m = depth.range_m + opening_mps * age_s
        # A depth sensor sees the near side, not the centre.
        sigma_m = math.hypot(depth.sigma_m, 0.5 * age_s, 0.15 * self._settings.width_m)
        if sighting.range_m:  # so that nothing jumps when the depth sensor loses it
            self._scalings = min(self._scalings + 1, _DEPTH_MEMORY)
            self._scale += (range_m / sighting.range_m - self._scale) / self._scalings
        return range_m, sigma_m, "depth"


def _contour_noise_m(surprise_m: float, sigma_m: float) -> float:
    """A sudden longer range is mostly rotors vanishing, and is believed slowly.

    A shorter one is doubted only enough to pass the gate: to refuse it would be to miss a stop.
    """
    doubt_m = max(_DOUBT_OF_FURTHER * surprise_m, -_DOUBT_OF_NEARER * surprise_m)
    return min(max(doubt_m, _CHANGING_SHARE * sigma_m), 2 * sigma_m)
