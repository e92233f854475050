"""Alerts and advice for one picture."""

from collections.abc import Sequence

from airwatch.core.messages import Alerts, Coverage, OwnshipState, SensorHealth, Track
from airwatch.core.settings.alerts import AlertSettings
from airwatch.fusion.readiness import judge_readiness


class Alerter:
    def __init__(self, settings: AlertSettings) -> None:
        self._announced: object = None

    def judge(
        self,
        t_ns: int,
        own: OwnshipState | None,
        tracks: Sequence[Track],
        coverage: Sequence[Coverage],
        sensors: Sequence[SensorHealth],
    ) -> tuple[Alerts, bool]:
        """The current alerts, and whether they have changed enough to be announced."""
        alerting, reasons = judge_readiness(own, sensors)
        previous, self._announced = self._announced, (alerting, reasons)
        return Alerts(t_ns=t_ns, alerting=alerting, alerting_reasons=reasons), previous != self._announced
