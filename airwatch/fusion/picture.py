"""Fusion's one entrance: observations in, snapshots and cues out."""

from collections.abc import Mapping, Sequence

from airwatch.core.messages import Alerts, SensorHealth, Tracks
from airwatch.core.observations.adsb import AdsbObservation
from airwatch.core.observations.base import Cue, Observation, PoseObservation
from airwatch.core.observations.camera import CameraObservation
from airwatch.core.observations.points import PointsObservation
from airwatch.core.settings.alerts import AlertSettings
from airwatch.core.settings.tracking import TrackingSettings
from airwatch.fusion.alerts import Alerter
from airwatch.fusion.coverage import describe_coverage
from airwatch.fusion.ownship import OwnshipHistory
from airwatch.fusion.tracker import Tracker


class Picture:
    def __init__(self, kinds: Mapping[str, str], tracking: TrackingSettings, alerts: AlertSettings) -> None:
        """`kinds` gives each sensor's kind by its name."""
        self._kinds = kinds
        self._ownship = OwnshipHistory([name for name, kind in kinds.items() if kind == "ins"])
        self._tracker = Tracker(tracking, self._ownship)
        self._alerter = Alerter(alerts)
        self._last: dict[str, Observation] = {}
        self._alert_active = False

    @property
    def counters(self) -> dict[str, float]:
        return {**self._tracker.counters, **self._ownship.counters, **self._alerter.counters}

    def warnings(self, t_ns: int) -> list[str]:
        return self._ownship.warnings(t_ns)

    def add(self, sensor: str, observation: Observation) -> None:
        self._last[sensor] = observation
        if isinstance(observation, PoseObservation):
            self._ownship.add(sensor, observation.pose)
        elif isinstance(observation, CameraObservation):
            self._ownship.add_camera(sensor, observation)
            self._tracker.add_camera(sensor, self._kinds[sensor], observation)
        elif isinstance(observation, AdsbObservation):
            self._tracker.add_adsb(sensor, observation)
            if observation.withdrawn:
                self._alerter.withdraw({address for address, _ in observation.withdrawn})
        elif isinstance(observation, PointsObservation):
            self._tracker.add_points(sensor, self._kinds[sensor], observation)

    def cue(self, t_ns: int) -> Cue:
        own = self._ownship.newest(t_ns)
        return Cue(ownship=own, expected=self._tracker.expected(), alert_active=self._alert_active)

    def snapshot(self, t_ns: int, sensors: Sequence[SensorHealth]) -> tuple[Tracks, Alerts | None]:
        """The picture at `t_ns`, and the alerts if they are news."""
        own = self._ownship.at(t_ns)
        tracks = self._tracker.tracks(t_ns, own)
        coverage = [
            describe_coverage(s, self._last.get(s.name), self._ownship) for s in sensors if s.kind != "ins"
        ]
        alerts, changed = self._alerter.judge(t_ns, own, tracks, coverage, sensors)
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
