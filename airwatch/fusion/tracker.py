"""The track manager: bearings from cameras and positions from ADS-B, joined in angle space."""

import itertools
from dataclasses import dataclass

import numpy as np

from airwatch.core.arrays import Floats
from airwatch.core.clock import SECOND
from airwatch.core.geodesy import ecef_from_geodetic, ecef_from_ned
from airwatch.core.geometry import angles_from_direction, as_vector, ned_from_body
from airwatch.core.messages import OwnshipState, Track
from airwatch.core.observations.adsb import AdsbObservation, AdsbReport
from airwatch.core.observations.base import Expected
from airwatch.core.observations.camera import CameraObservation
from airwatch.core.settings.tracking import TrackingSettings
from airwatch.fusion.ownship import OwnshipHistory

_GATE_RAD = 0.02
_CONFIRMING_HITS = 5


@dataclass
class _Bearing:
    id: int
    kind: str
    direction: Floats
    in_world: bool
    t_ns: int
    hits: int = 1


class Tracker:
    def __init__(self, settings: TrackingSettings, ownship: OwnshipHistory) -> None:
        self._ownship, self._ids = ownship, itertools.count(1)
        self._bearings: list[_Bearing] = []
        self._emitters: dict[str, tuple[int, AdsbReport]] = {}
        self.counters: dict[str, float] = {}

    def add_camera(self, sensor: str, kind: str, observation: CameraObservation) -> None:
        rotation, t_ns = ned_from_body(self._ownship.at(observation.t_ns)), observation.t_ns
        in_world = rotation is not None
        self._bearings = [b for b in self._bearings if t_ns - b.t_ns < SECOND and b.in_world == in_world]
        for detection in observation.detections:
            direction = (np.eye(3) if rotation is None else rotation) @ detection.direction_body
            if bearing := _nearest(self._bearings, direction):
                bearing.direction, bearing.t_ns, bearing.hits = direction, t_ns, bearing.hits + 1
            else:
                self._bearings.append(_Bearing(next(self._ids), kind, direction, in_world, t_ns))

    def add_adsb(self, sensor: str, observation: AdsbObservation) -> None:
        for report in observation.reports:
            known = self._emitters.get(report.address)
            self._emitters[report.address] = (known[0] if known else next(self._ids), report)

    def expected(self) -> tuple[Expected, ...]:
        """Where cameras should find the aircraft that are known from elsewhere, as of the last `tracks`."""
        return ()

    def tracks(self, t_ns: int, own: OwnshipState | None) -> list[Track]:
        self._emitters = {key: e for key, e in self._emitters.items() if t_ns - e[1].t_ns < 60 * SECOND}
        bearings = [b for b in self._bearings if b.hits >= _CONFIRMING_HITS and t_ns - b.t_ns < SECOND]
        tracks = [_from_report(number, report, t_ns, own) for number, report in self._emitters.values()]
        for track in tracks:
            if track.position_ned_m and track.range_m:
                direction = np.array(track.position_ned_m) / track.range_m
                if seen := _nearest([b for b in bearings if b.in_world], direction):
                    track.sources.append(seen.kind)
                    bearings = [b for b in bearings if b is not seen]
        for bearing in bearings:
            track = Track(id=bearing.id, sources=[bearing.kind], age_s=(t_ns - bearing.t_ns) / SECOND)
            track.frame = "ned" if bearing.in_world else "body"
            track.azimuth_rad, track.elevation_rad = angles_from_direction(bearing.direction)
            tracks.append(track)
        return tracks


def _nearest(bearings: list[_Bearing], direction: Floats) -> _Bearing | None:
    best = max(bearings, key=lambda bearing: float(bearing.direction @ direction), default=None)
    return best if best and best.direction @ direction > np.cos(_GATE_RAD) else None


def _from_report(number: int, report: AdsbReport, t_ns: int, own: OwnshipState | None) -> Track:
    track = Track(id=number, sources=["adsb"], age_s=(t_ns - report.t_ns) / SECOND, icao=report.address)
    track.callsign, track.alt_pressure_m = report.callsign, report.alt_pressure_m
    track.alt_ellipsoid_m, position, velocity = report.alt_ellipsoid_m, report.position, report.velocity
    if position:
        track.lat_deg, track.lon_deg = position.lat_deg, position.lon_deg
    if velocity:
        track.velocity_ned_mps = (velocity.north_mps, velocity.east_mps, velocity.down_mps or 0.0)
    if not (position and own and own.lat_deg is not None and own.lon_deg is not None):
        return track
    if report.alt_ellipsoid_m is not None and own.alt_ellipsoid_m is not None:
        there = ecef_from_geodetic(position.lat_deg, position.lon_deg, report.alt_ellipsoid_m)
        here = ecef_from_geodetic(own.lat_deg, own.lon_deg, own.alt_ellipsoid_m)
        offset_m = (there - here) @ ecef_from_ned(own.lat_deg, own.lon_deg)
        offset_m += np.array(track.velocity_ned_mps or (0, 0, 0)) * (t_ns - position.t_ns) / SECOND
        track.frame, track.position_ned_m, track.range_m = (
            "ned",
            as_vector(offset_m),
            float(np.linalg.norm(offset_m)),
        )
        track.azimuth_rad, track.elevation_rad = angles_from_direction(offset_m)
    return track
