"""The terminal view of health and tracks."""

import math
from collections.abc import Iterable

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from airwatch.cli.text import printable
from airwatch.core.messages import Health, OwnshipState, SensorHealth, Track, Tracks

_STYLES = {"ok": "green", "full": "green", "degraded": "yellow", "ended": "dim"}
_BAD = "bold white on red"


def render(health: Health, snapshot: Tracks, max_tracks: int | None = None) -> RenderableType:
    heading = Text(f"airwatch  {printable(health.mode)}  up {health.uptime_s:.0f} s  alerting ")
    heading.append(snapshot.alerting.upper(), _STYLES.get(snapshot.alerting, _BAD))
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
    return Group(Text(" NO DATA: traffic is unknown ", _BAD), Text(printable(problem)))


def _table(columns: str, rows: Iterable[list[str | Text]]) -> Table:
    table = Table(*columns.split(), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(printable(cell)) if isinstance(cell, str) else cell for cell in row))
    return table


def _sensor_row(sensor: SensorHealth) -> list[str | Text]:
    state = Text(sensor.state, _STYLES.get(sensor.state, _BAD))
    dropped = _number(sensor.counters.get("dropped"), "")
    return [sensor.name, sensor.kind, state, _number(sensor.rate_hz, " Hz"), dropped, sensor.backend or ""]


def _track_row(track: Track, levels: dict[int, int]) -> list[str | Text]:
    level = levels.get(track.id, 0)
    return [
        str(track.id),
        "+".join(track.sources),
        track.callsign or track.icao or "-",
        track.label,
        _compass(track.azimuth_rad)
        if track.frame == "ned"
        else _degrees(track.azimuth_rad) + " rel" * bool(track.frame),
        _degrees(track.elevation_rad),
        _number(track.range_m, " m"),
        Text(("", "preventive", "corrective", "WARNING")[min(level, 3)], _BAD if level >= 3 else "yellow"),
    ]


def _pose_line(own: OwnshipState | None) -> str:
    if own is None:
        return "own-ship  unknown"
    position = "no position" if own.lat_deg is None else f"{own.lat_deg:.5f} {own.lon_deg:.5f}"
    attitude = (
        f"heading {_compass(own.yaw_rad)}  roll {_degrees(own.roll_rad)}  pitch {_degrees(own.pitch_rad)}"
    )
    return f"own-ship  {position}  {_number(own.alt_msl_m, ' m MSL')}  {attitude}"


def _number(value: float | None, unit: str) -> str:
    return "-" if value is None else f"{value:.0f}{unit}"


def _degrees(angle_rad: float | None) -> str:
    return "-" if angle_rad is None else f"{math.degrees(angle_rad):+.1f}°"


def _compass(angle_rad: float | None) -> str:
    return "-" if angle_rad is None else f"{round(math.degrees(angle_rad)) % 360:03d}°"
