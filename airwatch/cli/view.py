"""The terminal view of health and tracks."""

import math
from collections.abc import Iterable

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from airwatch.cli.text import printable
from airwatch.core.messages import Advice, Alert, Health, OwnshipState, SensorHealth, Track, Tracks

_STYLES = {"ok": "green", "full": "green", "degraded": "yellow", "ended": "dim"}
BAD = "bold white on red"
_LEVELS = ("", "preventive", "corrective", "WARNING")
_MAX_ALERTS = 4


def render(health: Health, snapshot: Tracks, max_tracks: int | None = None) -> RenderableType:
    heading = Text(f"airwatch  {printable(health.mode)}  up {health.uptime_s:.0f} s  alerting ")
    heading.append(snapshot.alerting.upper(), _STYLES.get(snapshot.alerting, BAD))
    notes = [
        Text(f"  {printable(note)}", "yellow") for note in (*snapshot.alerting_reasons, *health.warnings)
    ]
    levels = {alert.track_id: alert.level for alert in snapshot.alerts}
    ranked = sorted(
        snapshot.tracks, key=lambda track: (-levels.get(track.id, 0), track.range_m or 0, track.id)
    )
    shown = ranked[:max_tracks]
    sensors = _table("sensor kind state rate dropped backend", map(_sensor_row, health.sensors))
    tracks = _table(
        "id sources callsign class bearing elev range alert", (_track_row(t, levels) for t in shown)
    )
    parts: list[RenderableType] = [
        heading,
        *notes,
        *_alert_lines(snapshot.alerts),
        *_advice_lines(snapshot.advice),
        Text(_pose_line(snapshot.ownship)),
        Text(),
        sensors,
        Text(),
        tracks,
    ]
    if len(shown) < len(ranked):
        parts.append(Text(f"and {len(ranked) - len(shown)} more"))
    if not ranked:
        parts.append(
            Text("No tracks." if snapshot.alerting == "full" else "No tracks, but the sky may not be empty.")
        )
    return Group(*parts)


def render_silence(problem: str) -> RenderableType:
    return Group(Text(" NO DATA: traffic is unknown ", BAD), Text(printable(problem)))


def _alert_lines(alerts: list[Alert]) -> list[Text]:
    lines = [_level(alert.level).append(_describe(alert)) for alert in alerts[:_MAX_ALERTS]]
    return lines + [Text(f"and {len(alerts) - len(lines)} more alerts", "yellow")] * (
        len(alerts) > len(lines)
    )


def _describe(alert: Alert) -> str:
    name = printable(alert.callsign or alert.icao or f"track {alert.track_id}")
    distance = "no range" if alert.range_m is None else _number(alert.range_m, " m")
    parts = [name, _bearing(alert.azimuth_rad, alert.frame), distance]
    if not alert.time_to_closest_s:
        parts.append("not closing")
    elif alert.horizontal_miss_m is None:
        parts.append(f"passes in {alert.time_to_closest_s:.0f} s")
    else:
        parts.append(f"miss {alert.horizontal_miss_m:.0f} m in {alert.time_to_closest_s:.0f} s")
    if not alert.altitudes_alike:
        parts.append("height unsure")
    elif alert.vertical_miss_m is not None:
        parts.append(
            f"{abs(alert.vertical_miss_m):.0f} m {'above' if alert.vertical_miss_m >= 0 else 'below'}"
        )
    return "".join(f"  {part}" for part in parts + ["STALE"] * alert.stale)


def _advice_lines(advice: Advice | None) -> list[Text]:
    if advice is None:
        return []
    if advice.climb_mps is None:
        return [Text("advice  none can be given without own attitude and velocity", BAD)]
    turn_deg = round(math.degrees(advice.turn_rad or 0))
    turn = f"turn {'right' if turn_deg > 0 else 'left'} to" if abs(turn_deg) > 2 else "fly"
    course = f"{turn} {compass(advice.heading_rad)} at {_number(advice.speed_mps, ' m/s')}"
    climb = f"{'climb' if advice.climb_mps > 0 else 'descend'} {abs(advice.climb_mps):.1f} m/s"
    words = f"{'hover' if advice.heading_rad is None else course}, {climb if advice.climb_mps else 'level'}"
    if advice.action == "no_clear_option":
        return [Text(f"NO CLEAR OPTION  safest: {words}", BAD)]
    return [Text(f"advice  {'maintain: ' * (advice.action == 'maintain')}{words}", "bold")]


def _level(level: int) -> Text:
    return Text(_LEVELS[min(level, 3)], BAD if level >= 3 else "yellow")


def _table(columns: str, rows: Iterable[list[str | Text]]) -> Table:
    table = Table(*columns.split(), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(printable(cell)) if isinstance(cell, str) else cell for cell in row))
    return table


def _sensor_row(sensor: SensorHealth) -> list[str | Text]:
    state = Text(sensor.state, _STYLES.get(sensor.state, BAD))
    dropped = _number(sensor.counters.get("dropped"), "")
    return [sensor.name, sensor.kind, state, _number(sensor.rate_hz, " Hz"), dropped, sensor.backend or ""]


def _track_row(track: Track, levels: dict[int, int]) -> list[str | Text]:
    level = levels.get(track.id, 0)
    return [
        str(track.id),
        "+".join(track.sources),
        track.callsign or track.icao or "-",
        track.label,
        _bearing(track.azimuth_rad, track.frame),
        _degrees(track.elevation_rad),
        _number(track.range_m, " m"),
        _level(level),
    ]


def _pose_line(own: OwnshipState | None) -> str:
    if own is None:
        return "own-ship  unknown"
    position = "no position" if own.lat_deg is None else f"{own.lat_deg:.5f} {own.lon_deg:.5f}"
    attitude = (
        f"heading {compass(own.yaw_rad)}  roll {_degrees(own.roll_rad)}  pitch {_degrees(own.pitch_rad)}"
    )
    return f"own-ship  {position}  {_number(own.alt_msl_m, ' m MSL')}  {attitude}"


def _number(value: float | None, unit: str) -> str:
    return "-" if value is None else f"{value:.0f}{unit}"


def _degrees(angle_rad: float | None) -> str:
    return "-" if angle_rad is None else f"{math.degrees(angle_rad):+.1f}°"


def _bearing(angle_rad: float | None, frame: str | None) -> str:
    return f"{_degrees(angle_rad)} rel" if frame == "body" and angle_rad is not None else compass(angle_rad)


def compass(angle_rad: float | None) -> str:
    return "-" if angle_rad is None else f"{round(math.degrees(angle_rad)) % 360:03d}°"
