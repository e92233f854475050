"""Which aircraft leads, whether to follow it, and what subscribers and the camera are told."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from airwatch.core.clock import MS, SECOND
from airwatch.core.errors import InputError
from airwatch.core.geodesy import offset_geodetic
from airwatch.core.geometry import as_vector, ned_from_body
from airwatch.core.messages import Leader, OwnshipState, SensorHealth, Track
from airwatch.core.messages.detections import Point
from airwatch.core.messages.leader import LeaderState
from airwatch.core.observations.camera import CameraObservation
from airwatch.core.observations.leader import LeaderCue
from airwatch.core.observations.points import PointsObservation, Volume
from airwatch.core.settings.leader import LeaderSettings
from airwatch.fusion.leader.estimator import Estimate, Estimator
from airwatch.fusion.leader.filters import MultipleModels
from airwatch.fusion.leader.station import Station
from airwatch.fusion.pointing import Sight, sight_of

READY = "following is off"  # the only objection that is left

_UNSEEN_NS = 450 * MS  # two missed frames at 5 Hz
_UNRANGED_NS = SECOND
_SETTLING_NS = 500 * MS  # before a new filter's velocity is flown
_GIVE_UP_NS = 4 * SECOND  # later, a drone in the same place could be any drone
_SEARCH_NS = 10 * SECOND
_CHOSEN_SIGMA_RAD = 0.02
_WARNING_S = 1.0  # a leader that is this near to breaking the stand-off is traffic again
_REACH_M = 100.0
_COUNTERS = (
    "leader_losses",
    "leader_holds",
    "leader_restarts",
    "leader_sightings_refused",
    "leader_ranges_refused",
)


class Following:
    def __init__(self, settings: LeaderSettings) -> None:
        assert settings.camera is not None  # completed when the configuration is loaded
        self._settings, self.camera = settings, settings.camera
        self.counters = Counter(dict.fromkeys(_COUNTERS, 0))
        self._selection = self._selected_ns = self._agreed_ns = 0
        self._estimator: Estimator | None = None  # while one is selected
        self._chosen: int | None = None  # the track, until the camera has locked
        self._chosen_sight: Sight | None = None
        self._station: Station | None = None
        self._locked = self._lost = self._on = self._in_formation = False
        self._last = Leader(t_ns=0, state="none", reason="no leader is selected")
        self._floor_m = 0.0  # the lowest height to fly at
        compiling = MultipleModels(np.ones(3), np.eye(3))
        compiling.advance(0.1)
        compiling.correct(np.ones(3), np.eye(3))

    @property
    def on(self) -> bool:
        return self._on

    @property
    def selected(self) -> bool:
        return self._estimator is not None

    @property
    def escort(self) -> int | None:
        """The leader's track while it is meant to be so near: followed, and safely outside the stand-off."""
        return self._last.track_id if self._in_formation else None

    def select(self, t_ns: int, track: Track | None) -> None:
        """Following goes off: the operator first sees what the camera has taken."""
        if track is not None:
            if track.frame != "ned" or "visible" not in track.sources:
                raise InputError(
                    f"Track {track.id} cannot lead until a colour camera sees it and own attitude is known."
                )
            if track.label not in ("drone", "unknown") or (
                track.address is not None and track.label != "drone"
            ):
                raise InputError(f"Track {track.id} is not a drone; only a drone can lead.")
        self.release()
        self._selection, self._selected_ns = self._selection + 1, t_ns
        self._estimator = Estimator(self._settings, self.counters)
        if track is not None:
            self._chosen, self._chosen_sight = track.id, sight_of(track, t_ns)

    def release(self) -> None:
        self._estimator = self._station = self._chosen = self._chosen_sight = None
        self._locked = self._lost = self._on = False

    def follow(self, on: bool) -> None:
        if on and not self._on and not (self._locked and self._last.reason == READY):
            reason = self._last.reason if self._last.reason != READY else "the leader is not locked"
            raise InputError(f"Following cannot start: {reason or 'try again'}.")
        self._on = on

    def add_frame(
        self, seen: CameraObservation, own: OwnshipState | None
    ) -> tuple[CameraObservation, PointsObservation | None]:
        """Splits the frame for the track manager: the leader has a range, and all else is a bearing."""
        if self._estimator is None:
            return seen, None
        sighting = seen.leader if seen.leader and seen.leader.selection == self._selection else None
        if seen.view is None or (sighting and sighting.lock not in ("detect", "track", "coast")):
            sighting = None
        mount_sigma_rad = seen.view.camera.mount_sigma_rad if seen.view else 0.0
        measured = self._estimator.add(seen.t_ns, sighting, own, mount_sigma_rad)
        self._locked = sighting is not None and (measured or self._locked)
        if measured or sighting is None or sighting.direction_body is None:
            self._agreed_ns = seen.t_ns
        elif self._estimator.range_source and seen.t_ns - self._agreed_ns > _UNSEEN_NS:
            self._selection += 1  # the camera holds something else, and must let it go
        leader, rotation = self._estimator.at(seen.t_ns, own), ned_from_body(own)
        if not measured or leader is None or rotation is None:
            return seen, PointsObservation(t_ns=seen.t_ns, frame=seen.frame, state="blind")
        assert sighting is not None and sighting.direction_body is not None
        self._chosen = self._chosen_sight = None
        half_width_rad = self._settings.width_m / 2 / leader.range_m
        others = [
            d
            for d in seen.detections
            if math.dist(d.direction_body, sighting.direction_body) > half_width_rad
        ]
        first, second, third = map(as_vector, rotation.T @ leader.covariance[:3, :3] @ rotation)
        point = Point(
            position_body_m=as_vector(leader.position_m @ rotation),
            covariance_m2=(first, second, third),
            score=0.9,
            size_m=self._settings.width_m,
            label="drone",
        )
        volume = Volume(range_m=max(_REACH_M, 2 * leader.range_m))
        scan = PointsObservation(t_ns=seen.t_ns, frame=seen.frame, volume=volume, points=[point])
        return replace(seen, detections=others), scan

    def add_points(self, scan: PointsObservation, own: OwnshipState | None) -> None:
        if self._estimator is not None:
            self._estimator.add_points(scan, own)

    def cue(self, t_ns: int, own: OwnshipState | None) -> tuple[LeaderCue | None, Sight | None]:
        """For the camera, and for its gimbal."""
        if self._estimator is None:
            return None, None
        cue = LeaderCue(selection=self._selection, width_m=self._settings.width_m)
        sight, sigma_rad, range_m = self._chosen_sight, _CHOSEN_SIGMA_RAD, None
        if leader := self._estimator.at(t_ns, own):
            direction, relative_mps, range_m = leader.direction, leader.relative_mps, leader.range_m
            sight = Sight(t_ns, direction, (relative_mps - direction * (relative_mps @ direction)) / range_m)
            across_m2 = leader.covariance[:3, :3].trace() - leader.range_sigma_m**2
            leeway_m = self._estimator.leeway_m(t_ns) or math.inf
            sigma_rad = min(math.sqrt(max(across_m2, 0) / 2), leeway_m / 3) / range_m
            self._chosen_sight = sight._replace(rate_ps=np.zeros(3))  # should the filter have to start again
        if sight is not None:
            cue = replace(
                cue,
                direction_ned=as_vector(sight.direction),
                sigma_rad=sigma_rad,
                t_ns=sight.t_ns,
                direction_rate_ps=as_vector(sight.rate_ps),
                range_m=range_m,
            )
        return cue, sight

    def report(
        self, t_ns: int, own: OwnshipState | None, tracks: Sequence[Track], sensors: Sequence[SensorHealth]
    ) -> Leader:
        leader = self._estimator.at(t_ns, own) if self._estimator else None
        self._review(t_ns, tracks, leader)
        estimator, last, height_m = self._estimator, self._last, _height_m(own)
        if height_m is not None and not self._on:
            self._floor_m = height_m - self._settings.max_descent_m
        camera = next(sensor for sensor in sensors if sensor.name == self.camera)
        self._last = report = Leader(t_ns=t_ns, state=self._state(t_ns, camera), following=self._on)
        report.reason = self._objection(report, leader, own, camera)
        if estimator and leader and own:
            self._describe(report, estimator, leader, own, tracks)
            if self._station is None or not self._on:
                self._station = Station(self._settings, leader.position_m)
            self._station.advance((t_ns - last.t_ns) / SECOND, leader.velocity_mps, leader.acceleration_mps2)
            report.station_ned_m = as_vector(leader.position_m + self._station.offset_m)
            if report.reason is None:
                assert height_m is not None
                report.command = "follow"
                report.set_point = self._station.set_point(leader, height_m - self._floor_m)
        else:
            self._station = None
        self._in_formation = False
        if leader and report.command == "follow":
            soon_m = leader.range_m + min(float(leader.relative_mps @ leader.direction), 0) * _WARNING_S
            self._in_formation = soon_m > self._settings.stand_off_m
        self.counters["leader_holds"] += (last.command, report.command) == ("follow", "hold")
        return report

    def _review(self, t_ns: int, tracks: Sequence[Track], leader: Estimate | None) -> None:
        if (estimator := self._estimator) is None:
            return
        if chosen := next((track for track in tracks if track.id == self._chosen), None):
            self._chosen_sight = sight_of(chosen, t_ns) if chosen.frame == "ned" else self._chosen_sight
        if estimator.range_source is None:
            overdue = t_ns - self._selected_ns > _SEARCH_NS
        else:
            overdue = t_ns - estimator.ranged_ns > _GIVE_UP_NS
        # What is far off and taken for a near drone seems to flee as fast as it is chased.
        speed_mps = math.hypot(*leader.velocity_mps) if leader and self._last.command == "follow" else 0.0
        if (
            overdue
            or speed_mps > self._settings.max_speed_mps
            or (self._chosen is not None and chosen is None)
        ):
            self.release()
            self._lost = True
            self.counters["leader_losses"] += 1

    def _state(self, t_ns: int, camera: SensorHealth) -> LeaderState:
        if self._estimator is None:
            return "lost" if self._lost else "none"
        if self._estimator.range_source is None:
            return "searching"
        fresh = t_ns - self._estimator.seen_ns <= _UNSEEN_NS and camera.state in ("ok", "degraded")
        return "locked" if self._locked and fresh else "coasting"

    def _objection(
        self, report: Leader, leader: Estimate | None, own: OwnshipState | None, camera: SensorHealth
    ) -> str | None:
        if self._estimator is None:
            return "the leader is lost; select it again" if self._lost else "no leader is selected"
        if camera.state not in ("ok", "degraded"):
            return f"{camera.name} is {camera.state}" + (f": {camera.reason}" if camera.reason else "")
        if own is None or own.roll_rad is None or own.yaw_rad is None:
            return "no own attitude"
        if report.state != "locked" or leader is None:
            return "the leader is not in sight"
        if leader.own_velocity_mps is None or _height_m(own) is None:
            return "no own velocity or height"
        if report.t_ns - self._estimator.ranged_ns > _UNRANGED_NS:
            return "the leader's range cannot be measured"
        if report.t_ns - self._estimator.started_ns < _SETTLING_NS:
            return "the leader's velocity is not known yet"
        if not self._on and leader.range_m < self._settings.stand_off_m:
            return "the leader is inside the stand-off"
        return None if self._on else READY

    @staticmethod
    def _describe(
        report: Leader, estimator: Estimator, leader: Estimate, own: OwnshipState, tracks: Sequence[Track]
    ) -> None:
        sigmas = np.sqrt(np.abs(leader.covariance.diagonal()))
        report.age_s, report.range_source = (report.t_ns - estimator.seen_ns) / SECOND, estimator.range_source
        report.range_m, report.range_sigma_m = leader.range_m, leader.range_sigma_m
        report.position_ned_m = north_m, east_m, down_m = as_vector(leader.position_m)
        report.position_sigma_m = as_vector(sigmas[:3])
        if leader.own_velocity_mps is not None:
            report.velocity_ned_mps, report.velocity_sigma_mps = (
                as_vector(leader.velocity_mps),
                as_vector(sigmas[3:6]),
            )
            report.acceleration_ned_mps2 = as_vector(leader.acceleration_mps2)
            report.acceleration_sigma_mps2 = as_vector(sigmas[6:])
        if own.lat_deg is not None and own.lon_deg is not None:
            report.lat_deg, report.lon_deg = offset_geodetic(own.lat_deg, own.lon_deg, north_m, east_m)
            report.alt_msl_m = None if own.alt_msl_m is None else own.alt_msl_m - down_m
        gaps_m = [
            (math.dist(track.position_ned_m, report.position_ned_m), track.id)
            for track in tracks
            if track.position_ned_m and track.frame == "ned" and "visible" in track.sources
        ]
        if gaps_m and min(gaps_m)[0] < 0.3 * leader.range_m:
            report.track_id = min(gaps_m)[1]


def _height_m(own: OwnshipState | None) -> float | None:
    """Above sea level where that is known, since an autopilot always gives it."""
    return None if own is None else own.alt_ellipsoid_m if own.alt_msl_m is None else own.alt_msl_m
