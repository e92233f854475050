"""Recorded flights, faults and all, past an own-ship that hovers 2 km to the side and 100 m above the ground."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from airwatch.core.arrays import Floats
from airwatch.core.clock import SECOND
from airwatch.core.errors import InputError
from airwatch.core.files import read_text
from airwatch.core.geodesy import ecef_from_geodetic, ecef_from_ned, geodetic_from_ecef
from airwatch.core.geometry import as_vector
from airwatch.core.messages import SensorHealth
from airwatch.core.messages.base import Vector
from airwatch.core.messages.detections import Point
from airwatch.core.observations.adsb import AdsbReport, Position, Velocity
from airwatch.core.observations.points import PointsObservation, Volume
from airwatch.core.settings.alerts import AlertSettings
from airwatch.fusion.alerts import Alerter
from airwatch.fusion.wellclear import STANDARDS, alert_level
from airwatch.lab.progress import progress
from airwatch.lab.tables import read_table
from airwatch.lab.tracking.stage import Stage

_ASIDE_M, _ABOVE_M = 2000.0, 100.0
_NEAR_M = 15_000.0  # within this, the picture is judged every second, and not only at each row
_LOW_M = 1000.0  # a flight that comes lower than this also gets a `low` pass
_POINT_PERIOD_S, _POINT_SIGMA_M = 0.19, 0.5
_SENSORS = [SensorHealth(name="radio", kind="adsb", state="ok")]


class Broadcast(Struct, kw_only=True):
    t_s: float
    icao24: str
    lat_deg: float | None = None
    lon_deg: float | None = None
    t_pos_s: float | None = None
    alt_baro_m: float | None = None
    alt_geom_m: float | None = None
    speed_mps: float | None = None
    track_deg: float | None = None
    vrate_mps: float | None = None
    on_ground: bool | None = None


class Surveyed(Struct, kw_only=True):
    t_s: float
    e_m: float
    n_m: float
    u_m: float


class Event(NamedTuple):
    t_s: float
    feed: Callable[[], None]
    near: bool = True


class Pass(NamedTuple):
    stage: Stage
    events: list[Event]
    on_course: bool = False  # at some time, its own report, flown straight on, is due an alert


def measure(folder: Path) -> dict[str, object]:
    """Tables with `icao24` are fed as ADS-B reports, and those with `e_m` as 3D detections.

    Own-ship is abreast of the middle of each flight, and the ground at the table's lowest altitude. In the
    harsher `low` passes, both are where that aircraft is lowest, which is often on its way to land.
    An alert is false if the aircraft was never on a course that is due one.
    """
    passes = [found for path in sorted(folder.glob("*.[cC][sS][vV]")) for found in _passes(path)]
    if not passes:
        raise InputError(f"{folder} holds no CSV table of a flight; docs/tracking.md gives the columns.")
    totals = Counter[str]()
    faults = []
    for prefix, name, make in progress(passes, "Trajectories"):
        flown = make()
        ids, alerted = _judge(flown)
        verdicts = {
            "aircraft": True,
            "with_one_id": ids == 1,
            "on_course": flown.on_course,
            "alerted": alerted,
            "alerted_falsely": alerted and not flown.on_course,
            "missed": flown.on_course and not alerted,
        }
        totals.update({prefix + key: int(value) for key, value in verdicts.items()})
        faults += [f"{prefix}{name}"] * (ids != 1 or alerted != flown.on_course)
    return {**totals, "faults": ", ".join(faults) or None}


def _passes(path: Path) -> Iterator[tuple[str, str, Callable[[], Pass]]]:
    if "icao24" not in read_text(path).lower():
        if surveyed := sorted(read_table(path, Surveyed), key=lambda row: row.t_s):
            yield "", path.stem, partial(_surveyed, surveyed)
        return
    table, by_address = sorted(read_table(path, Broadcast), key=lambda row: row.t_s), defaultdict(list)
    for row in table:
        by_address[row.icao24.upper()].append(row)
    ground = _lowest(table)
    for address, rows in by_address.items():
        if ground and (lowest := _lowest(rows)):
            name = f"{path.stem} {address}"
            places = _places(rows)
            yield "", name, partial(_broadcast, rows, places[len(places) // 2], ground.height_m)
            if lowest.height_m < _LOW_M:
                yield "low_", name, partial(_broadcast, rows, lowest, lowest.height_m)


def _judge(flown: Pass) -> tuple[int, bool]:
    """How many ids it had, and whether it alerted."""
    stage, alerter, ids, alerted = flown.stage, Alerter(AlertSettings()), set[int](), False
    for event in flown.events:
        steps = max(round(event.t_s - stage.t_s), 1) if event.near else 1
        for left in range(steps, 0, -1):
            stage.fly(max((event.t_s - stage.t_s) / left, 1e-6))
            if left == 1:
                event.feed()
            tracks = stage.tracks()
            ids.update(track.id for track in tracks)
            alerted |= bool(alerter.judge(stage.t_ns, stage.own, tracks, [], _SENSORS)[0].alerts)
    return len(ids), alerted


def _aside(path_m: Floats, abreast_m: Floats) -> Floats:
    """Of the points 2 km from one on the path, that which is farthest from all the rest of it."""
    angles = np.linspace(0, math.tau, 72, endpoint=False)
    choices = abreast_m[:2] + _ASIDE_M * np.stack([np.cos(angles), np.sin(angles)], axis=1)
    return np.asarray(choices[np.linalg.norm(choices[:, None] - path_m[:, :2], axis=2).min(1).argmax()])


class Place(NamedTuple):
    height_m: float  # pressure altitude, where there is one
    lat_deg: float
    lon_deg: float


def _places(rows: list[Broadcast]) -> list[Place]:
    return [
        Place(height_m, row.lat_deg, row.lon_deg)
        for row in rows
        if (height_m := row.alt_baro_m or row.alt_geom_m)
        and row.lat_deg is not None
        and row.lon_deg is not None
    ]


def _lowest(rows: list[Broadcast]) -> Place | None:
    """Clear of the lowest 1%, which may be spikes."""
    places = sorted(_places(rows))
    return places[len(places) // 100] if places else None


def _broadcast(rows: list[Broadcast], abreast: Place, ground_m: float) -> Pass:
    both = sorted((r.alt_baro_m, r.alt_baro_m - r.alt_geom_m) for r in rows if r.alt_baro_m and r.alt_geom_m)
    offset_m = float(np.median([offset for _, offset in both[: len(both) // 4 + 1]] or [0]))
    start_s, own_pressure_m = rows[0].t_s - 1, ground_m + _ABOVE_M
    reports = [_report(row, start_s) for row in rows]
    origin_m, axes = ecef_from_geodetic(*abreast[1:], 0), ecef_from_ned(*abreast[1:])
    places = [(r.position.lat_deg, r.position.lon_deg) if r.position else abreast[1:] for r in reports]
    path_m = (np.array([ecef_from_geodetic(*place, 0) for place in places]) - origin_m) @ axes
    own_m = _aside(path_m, np.zeros(2))
    lat_deg, lon_deg, _ = geodetic_from_ecef(origin_m + axes[:, :2] @ own_m)
    stage = Stage(speed_mps=0.0, origin=(lat_deg, lon_deg, own_pressure_m - offset_m))
    stage.pressure_offset_m = offset_m
    events, on_course = [], False
    for report, (north_m, east_m) in zip(reports, (path_m[:, :2] - own_m).tolist(), strict=True):
        events.append(
            Event(report.t_ns / SECOND, partial(stage.hear, report), math.hypot(north_m, east_m) < _NEAR_M)
        )
        if (
            report.position
            and (velocity := report.velocity)
            and report.alt_pressure_m is not None
            and not report.on_ground
        ):
            offset = north_m, east_m, own_pressure_m - report.alt_pressure_m
            course = velocity.north_mps, velocity.east_mps, velocity.down_mps or 0.0
            on_course |= alert_level(STANDARDS[AlertSettings().well_clear], offset, course) > 0
    return Pass(stage, events, on_course)


def _report(row: Broadcast, start_s: float) -> AdsbReport:
    t_ns = round((row.t_s - start_s) * SECOND)
    measured_ns = t_ns if row.t_pos_s is None else round((row.t_pos_s - start_s) * SECOND)
    position = velocity = None
    if row.lat_deg is not None and row.lon_deg is not None:  # with the least accuracy that the US rule allows
        position = Position(t_ns=measured_ns, lat_deg=row.lat_deg, lon_deg=row.lon_deg, sigma_m=38.0)
    if row.speed_mps is not None and row.track_deg is not None:
        velocity = Velocity(
            t_ns=measured_ns,
            north_mps=row.speed_mps * math.cos(math.radians(row.track_deg)),
            east_mps=row.speed_mps * math.sin(math.radians(row.track_deg)),
            down_mps=None if row.vrate_mps is None else -row.vrate_mps,
            sigma_mps=4.0,
        )
    return AdsbReport(
        t_ns=t_ns,
        address=row.icao24.upper(),
        on_ground=row.on_ground,
        position=position,
        velocity=velocity,
        alt_pressure_m=row.alt_baro_m,
        alt_ellipsoid_m=row.alt_geom_m,
        alt_t_ns=measured_ns,
    )


def _surveyed(rows: list[Surveyed]) -> Pass:
    stage, path_m = Stage(speed_mps=0.0), np.array([(row.n_m, row.e_m, -row.u_m) for row in rows])
    path_m -= (*_aside(path_m[::10], path_m[0]), -_ABOVE_M)
    variance = _POINT_SIGMA_M**2
    covariance = (variance, 0.0, 0.0), (0.0, variance, 0.0), (0.0, 0.0, variance)

    def feed(place_m: Vector) -> None:
        points = [Point(position_body_m=place_m, covariance_m2=covariance)]
        observation = PointsObservation(
            t_ns=stage.t_ns, frame=0, volume=Volume(range_m=2 * _ASIDE_M), points=points
        )
        stage.tracker.add_points("survey", "lidar", observation)

    events: list[Event] = []
    for row, place_m in zip(rows, path_m + stage.rng.normal(0, _POINT_SIGMA_M, path_m.shape), strict=True):
        t_s = row.t_s - rows[0].t_s + 1
        if not events or t_s - events[-1].t_s >= _POINT_PERIOD_S:
            events.append(Event(t_s, partial(feed, as_vector(place_m))))
    return Pass(stage, events)
