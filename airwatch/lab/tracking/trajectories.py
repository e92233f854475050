"""Recorded flights, faults and all, past an own-ship that hovers 2 km to the side and 100 m above the ground."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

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
from airwatch.core.observations.adsb import AdsbReport, Position, Velocity
from airwatch.core.observations.points import Point, PointsObservation, Volume
from airwatch.core.settings.alerts import AlertSettings
from airwatch.fusion.alerts import Alerter
from airwatch.lab.progress import progress
from airwatch.lab.tables import read_table
from airwatch.lab.tracking.stage import Stage

_ASIDE_M, _ABOVE_M = 2000.0, 100.0
_NEAR_M = 15_000.0  # within this, the picture is judged every second, and not only at each row
_LOW_M = 1000.0  # a flight that never comes lower is taken to be over ground at sea level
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


Events = list[tuple[float, Callable[[], None], bool]]  # when, what is fed then, and whether it is near


def measure(folder: Path) -> dict[str, object]:
    """Tables with `icao24` are fed as ADS-B reports, and those with `e_m` as 3D detections."""
    flights = [
        (path.stem, flight) for path in sorted(folder.glob("*.[cC][sS][vV]")) for flight in _flights(path)
    ]
    if not flights:
        raise InputError(f"{folder} holds no CSV table of a flight; docs/tracking.md gives the columns.")
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    for name, flight in progress(flights, "Trajectories"):
        counts = _judge(*flight())
        for total in (totals[name], totals["real"]):
            total.update(counts)
    totals["real"] = totals.pop("real")
    return {f"{name}_{key}": value for name, total in totals.items() for key, value in total.items()}


def _flights(path: Path) -> Iterator[Callable[[], tuple[Stage, Events]]]:
    if "icao24" not in read_text(path).lower():
        if surveyed := sorted(read_table(path, Surveyed), key=lambda row: row.t_s):
            yield partial(_surveyed, surveyed)
        return
    by_address = defaultdict(list)
    for row in sorted(read_table(path, Broadcast), key=lambda row: row.t_s):
        by_address[row.icao24.upper()].append(row)
    for rows in by_address.values():
        if any(row.lat_deg is not None and row.lon_deg is not None for row in rows):
            yield partial(_broadcast, rows)


def _judge(stage: Stage, events: Events) -> dict[str, int]:
    alerter, ids, alerted = Alerter(AlertSettings()), set[int](), False
    for t_s, feed, near in events:
        while t_s > stage.t_s:
            last = not near or t_s - stage.t_s <= 1.5
            stage.fly(max(t_s - stage.t_s, 1e-6) if last else 1.0)
            if last:
                feed()
            tracks = stage.tracks()
            ids.update(track.id for track in tracks)
            alerted |= bool(alerter.judge(stage.t_ns, stage.own, tracks, [], _SENSORS)[0].alerts)
            if last:
                break
    return {"aircraft": 1, "with_one_id": int(len(ids) == 1), "alerted": int(alerted)}


def _aside(path_m: Floats, abreast: int) -> Floats:
    """The point 2 km from that one of the path that is farthest from all the rest of it."""
    angles = np.linspace(0, math.tau, 72, endpoint=False)
    choices = path_m[abreast, :2] + _ASIDE_M * np.stack([np.cos(angles), np.sin(angles)], axis=1)
    return np.asarray(choices[np.linalg.norm(choices[:, None] - path_m[:, :2], axis=2).min(1).argmax()])


def _broadcast(rows: list[Broadcast]) -> tuple[Stage, Events]:
    """Own-ship is abreast of the flight's lowest point, where an alert is likeliest."""
    placed = [(r, r.lat_deg, r.lon_deg) for r in rows if r.lat_deg is not None and r.lon_deg is not None]
    heights_m = np.array([row.alt_baro_m or row.alt_geom_m or math.inf for row, _, _ in placed])
    lowest = int(np.argsort(heights_m)[len(placed) // 50])  # clear of the spikes
    both = [(r.alt_baro_m, r.alt_baro_m - r.alt_geom_m) for r in rows if r.alt_baro_m and r.alt_geom_m]
    offset_m = float(np.median([offset for height_m, offset in both if height_m < _LOW_M] or [0]))
    _, lat_deg, lon_deg = placed[lowest]
    origin_m, axes = ecef_from_geodetic(lat_deg, lon_deg, 0), ecef_from_ned(lat_deg, lon_deg)
    path_m = (np.array([ecef_from_geodetic(lat, lon, 0) for _, lat, lon in placed]) - origin_m) @ axes
    own_m = _aside(path_m, lowest)
    ground_m = float(heights_m[lowest]) - offset_m if heights_m[lowest] < _LOW_M else 0.0
    lat_deg, lon_deg, _ = geodetic_from_ecef(origin_m + axes[:, :2] @ own_m)
    stage = Stage(speed_mps=0.0, origin=(lat_deg, lon_deg, ground_m + _ABOVE_M))
    stage.pressure_offset_m = offset_m
    near = {
        id(row) for (row, _, _), at in zip(placed, path_m, strict=True) if math.dist(at[:2], own_m) < _NEAR_M
    }
    start_s = rows[0].t_s - 1
    return stage, [
        (row.t_s - start_s, partial(stage.hear, _report(row, start_s)), id(row) in near) for row in rows
    ]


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


def _surveyed(rows: list[Surveyed]) -> tuple[Stage, Events]:
    stage, path_m = Stage(speed_mps=0.0), np.array([(row.n_m, row.e_m, -row.u_m) for row in rows])
    path_m -= (*_aside(path_m[::10], 0), -_ABOVE_M)
    variance = _POINT_SIGMA_M**2
    covariance = (variance, 0.0, 0.0), (0.0, variance, 0.0), (0.0, 0.0, variance)

    def feed(place_m: Vector) -> None:
        points = [Point(position_body_m=place_m, covariance_m2=covariance)]
        observation = PointsObservation(
            t_ns=stage.t_ns, frame=0, volume=Volume(range_m=2 * _ASIDE_M), points=points
        )
        stage.tracker.add_points("survey", "lidar", observation)

    events: Events = []
    for row, place_m in zip(rows, path_m + stage.rng.normal(0, _POINT_SIGMA_M, path_m.shape), strict=True):
        t_s = row.t_s - rows[0].t_s + 1
        if not events or t_s - events[-1][0] >= _POINT_PERIOD_S:
            events.append((t_s, partial(feed, as_vector(place_m)), True))
    return stage, events
