"""Words for the pilot, by MAVLink STATUSTEXT: threats that no report can carry, and the loss of alerting."""

import math
from collections import deque
from collections.abc import Container

from airwatch.core.clock import SECOND
from airwatch.core.messages import Alert, Tracks
from airwatch.drivers.mavlink.codec import Packet, dialect

_MAX_CHARACTERS = 50
_SPACING_NS = SECOND  # ground stations read these aloud
_THREAT_REPEAT_NS = 5 * SECOND
_REPEAT_NS = {"unavailable": 10 * SECOND, "degraded": 60 * SECOND, "full": math.inf}
# A shutter's half second is not worth a word, but a sensor that keeps dropping out is.
_WINDOW_NS, _SHARE = 4 * SECOND, 0.35
_LEVEL_RAD = math.radians(5)
_HEADLINES = {
    "unavailable": "NO traffic alerts",
    "degraded": "Traffic alerts degraded",
    "full": "Traffic alerts on",
}
_SEVERITIES = {
    "unavailable": dialect.MAV_SEVERITY_CRITICAL,
    "degraded": dialect.MAV_SEVERITY_WARNING,
    "full": dialect.MAV_SEVERITY_INFO,
}


class StatusTexts:
    def __init__(self) -> None:
        self._recent = deque[tuple[int, str, str]]()  # time, alerting and its first reason, over the window
        self._started_ns: int | None = None
        self._announced: tuple[int, str] | None = None
        self._threats: dict[int, tuple[int, int]] = {}  # time and level last announced, by track
        self._quiet_until_ns = 0

    def due(self, snapshot: Tracks, well_reported: Container[int]) -> list[Packet]:
        t_ns = snapshot.t_ns
        if self._started_ns is None:
            self._started_ns = t_ns
        self._recent.append((t_ns, snapshot.alerting, next(iter(snapshot.alerting_reasons), "")))
        while t_ns - self._recent[0][0] > _WINDOW_NS:
            self._recent.popleft()
        # An alert that rests on a bearing has overruled the position in the report, which may look harmless.
        alerts = [a for a in snapshot.alerts if a.track_id not in well_reported or a.basis != "position"]
        self._threats = {a.track_id: self._threats[a.track_id] for a in alerts if a.track_id in self._threats}
        if t_ns < self._quiet_until_ns:
            return []
        # Only the two most urgent, which leaves turns for the state of alerting.
        packet = self._threat(snapshot, alerts[:2]) or self._readiness(t_ns)
        if packet is None:
            return []
        self._quiet_until_ns = t_ns + _SPACING_NS
        return [packet]

    def _threat(self, snapshot: Tracks, alerts: list[Alert]) -> Packet:
        for alert in alerts:
            said_ns, level = self._threats.get(alert.track_id, (0, 0))
            if alert.level > level or snapshot.t_ns - said_ns >= _THREAT_REPEAT_NS:
                self._threats[alert.track_id] = (snapshot.t_ns, alert.level)
                severity = dialect.MAV_SEVERITY_CRITICAL if alert.level >= 2 else dialect.MAV_SEVERITY_WARNING
                return _text(
                    severity, _describe(alert, snapshot.ownship.yaw_rad if snapshot.ownship else None)
                )
        return None

    def _readiness(self, t_ns: int) -> Packet:
        if t_ns - (self._started_ns or 0) < _SHARE * _WINDOW_NS:
            return None
        state, reason = "full", ""
        for worse in (("degraded", "unavailable"), ("unavailable",)):
            reasons = [reason for _, alerting, reason in self._recent if alerting in worse]
            if len(reasons) >= _SHARE * len(self._recent):
                state, reason = worse[0], reasons[-1].partition(":")[0]
        if self._announced and self._announced[1] == state and t_ns - self._announced[0] < _REPEAT_NS[state]:
            return None
        self._announced = (t_ns, state)
        return _text(_SEVERITIES[state], _HEADLINES[state] + (f": {reason}" if reason else ""))


def farewell() -> Packet:
    return _text(_SEVERITIES["unavailable"], f"{_HEADLINES['unavailable']}: airwatch stopped")


def _describe(alert: Alert, yaw_rad: float | None) -> str:
    """As a controller would call it: "Traffic 1 o'clock high, no range, 12 s"."""
    words = ["TRAFFIC" if alert.level >= 3 else "Traffic"]
    nose_rad = yaw_rad if alert.frame == "ned" else 0.0
    if alert.azimuth_rad is not None and nose_rad is not None:
        words.append(f"{round((alert.azimuth_rad - nose_rad) / math.tau * 12) % 12 or 12} o'clock")
    elif alert.azimuth_rad is not None:
        words.append(f"bearing {round(math.degrees(alert.azimuth_rad)) % 360:03}")
    if alert.elevation_rad is not None and alert.altitudes_alike:
        words.append(
            "level" if abs(alert.elevation_rad) < _LEVEL_RAD else "high" if alert.elevation_rad > 0 else "low"
        )
    parts = [" ".join(words), "no range" if alert.range_m is None else f"{alert.range_m:.0f} m"]
    if alert.time_to_closest_s:
        parts.append(f"{alert.time_to_closest_s:.0f} s")
    return ", ".join(parts + ["lost"] * alert.stale)


def _text(severity: int, text: str) -> Packet:
    return dialect.MAVLink_statustext_message(severity, text.encode("ascii", "replace")[:_MAX_CHARACTERS])
