"""Fusion's one entrance: observations in, snapshots and cues out."""

from collections.abc import Mapping, Sequence

from airwatch.core.clock import MS
from airwatch.core.messages import Alerts, Landing, SensorHealth, Tracks
from airwatch.core.observations.adsb import AdsbObservation
from airwatch.core.observations.base import Cue, Observation, PoseObservation
from airwatch.core.observations.camera import CameraObservation
from airwatch.core.observations.gimbal import GimbalObservation
from airwatch.core.observations.points import PointsObservation
from airwatch.core.observations.smoke import SmokeObservation
from airwatch.core.settings.alerts import AlertSettings
from airwatch.core.settings.tracking import TrackingSettings
from airwatch.core.terrain import Terrain
from airwatch.fusion.alerts import Alerter
from airwatch.fusion.coverage import describe_coverage
from airwatch.fusion.director import Director
from airwatch.fusion.landing import SiteFinder
from airwatch.fusion.landing.frames import in_body
from airwatch.fusion.mount import MountWatch
from airwatch.fusion.ownship import OwnshipHistory
from airwatch.fusion.readiness import AIDS
from airwatch.fusion.tracker import Tracker

_LANDING_PERIOD_NS = 175 * MS  # just under two snapshots at their slowest


class Picture:
    def __init__(
        self,
        kinds: Mapping[str, str],
        tracking: TrackingSettings,
        alerts: AlertSettings,
        director: Director | None = None,
        terrain: Terrain | None = None,
    ) -> None:
        """`kinds` gives each sensor's kind by its name."""
        self._kinds, self._director = kinds, director
        self._following = director.following if director else None
        self._ownship = OwnshipHistory([name for name, kind in kinds.items() if kind == "ins"])
        self._mounts = MountWatch(self._ownship)
        self._tracker = Tracker(tracking, self._ownship)
        self._alerter = Alerter(alerts)
        smoke = [name for name, kind in kinds.items() if kind == "smoke"]
        self._sites = SiteFinder(smoke, terrain) if smoke else None
        self._landing_due: tuple[int, list[str]] = 0, []  # its time, unless the sensors' states change first
        self._last: dict[str, Observation] = {}
        self._alert_active = False

    @property
    def counters(self) -> dict[str, float]:
        parts = self._tracker, self._ownship, self._alerter, self._following, self._sites
        return {name: count for part in parts if part for name, count in part.counters.items()}

    def warnings(self, t_ns: int) -> list[str]:
        return self._ownship.warnings(t_ns) + self._mounts.warnings(t_ns)

    def add(self, sensor: str, observation: Observation) -> Observation:
        """Returns it as it was fused: from a camera on a gimbal, in the body's axes."""
        if self._director and isinstance(observation, CameraObservation):
            observation = self._director.in_body(sensor, observation, self._ownship.at(observation.t_ns))
        self._last[sensor] = observation
        self._mounts.add(sensor, observation)
        if isinstance(observation, PoseObservation):
            self._ownship.add(sensor, observation.pose)
        elif isinstance(observation, CameraObservation):
            self._add_camera(sensor, observation)
        elif isinstance(observation, AdsbObservation):
            self._tracker.add_adsb(sensor, observation)
            if observation.withdrawn:
                self._alerter.withdraw({address for address, _ in observation.withdrawn})
        elif isinstance(observation, PointsObservation):
            self._tracker.add_points(sensor, self._kinds[sensor], observation)
            if self._following:
                self._following.add_points(observation, self._ownship.at(observation.t_ns))
        elif isinstance(observation, GimbalObservation) and self._director:
            self._director.add_gimbal(sensor, observation)
        elif isinstance(observation, SmokeObservation) and self._sites and observation.camera:
            own = self._ownship.at(observation.t_ns)
            observation = in_body(self._director, sensor, observation, own) if self._director else observation
            self._sites.add(sensor, observation, own)
        return observation

    def _add_camera(self, sensor: str, seen: CameraObservation) -> None:
        self._ownship.add_camera(sensor, seen)
        if self._following and sensor == self._following.camera:
            seen, leader = self._following.add_frame(seen, self._ownship.at(seen.t_ns))
            if leader:
                self._tracker.add_points(f"{sensor}/leader", self._kinds[sensor], leader)
        self._tracker.add_camera(sensor, self._kinds[sensor], seen)

    def own_cues(self, t_ns: int, common: Cue) -> dict[str, Cue]:
        """For gimbals, the cameras on them and the leader's camera."""
        return self._director.cues(t_ns, self._ownship.at(t_ns), common) if self._director else {}

    def cue(self, t_ns: int) -> Cue:
        own = self._ownship.newest(t_ns)
        return Cue(ownship=own, expected=self._tracker.expected(), alert_active=self._alert_active)

    def landing(self, t_ns: int, sensors: Sequence[SensorHealth]) -> Landing | None:
        """None without a smoke sensor, and until it is due."""
        if self._sites is None:
            return None
        states: list[str] = [sensor.state for sensor in sensors]
        if t_ns < self._landing_due[0] and states == self._landing_due[1]:
            return None
        self._landing_due = t_ns + _LANDING_PERIOD_NS, states
        return self._sites.report(t_ns, self._ownship.at(t_ns), sensors)

    def snapshot(self, t_ns: int, sensors: Sequence[SensorHealth]) -> tuple[Tracks, Alerts | None]:
        """The picture at `t_ns`, and the alerts if they are news."""
        own = self._ownship.at(t_ns)
        tracks = self._tracker.tracks(t_ns, own)
        coverage = [
            describe_coverage(s, self._last.get(s.name), self._ownship) for s in sensors if s.kind not in AIDS
        ]
        escort = self._following.escort if self._following else None
        alerts, changed = self._alerter.judge(t_ns, own, tracks, coverage, sensors, escort)
        self._alert_active = bool(alerts.alerts)
        snapshot = Tracks(
            t_ns=t_ns,
            alerting=alerts.alerting,
            alerting_reasons=alerts.alerting_reasons,
            alerts=alerts.alerts,
            advice=alerts.advice,
            tracks=tracks,
            coverage=coverage,
            ownship=own,
        )
        return snapshot, alerts if changed else None
