"""Whether a camera still points where its mounting says.

Land slopes, a transponder lies and a speck keeps pace with a far airliner, so no single offset is proof.
A moved mount shows as a sudden step, or as the same offset on opposite headings or for several aircraft.
"""

import math
from collections import deque
from statistics import median
from typing import NamedTuple

import numpy as np

from airwatch.core.arrays import Floats
from airwatch.core.camera import Camera
from airwatch.core.clock import MS, SECOND
from airwatch.core.geodesy import ecef_from_geodetic, ecef_from_ned
from airwatch.core.geometry import ned_from_body, rotation_from_euler, wrap_rad
from airwatch.core.messages import OwnshipState
from airwatch.core.observations.adsb import AdsbObservation, AdsbReport
from airwatch.core.observations.base import Observation
from airwatch.core.observations.camera import CameraObservation, Horizon
from airwatch.fusion.ownship import OwnshipHistory
from airwatch.fusion.tracker.heights import geometric_height_m, height_above

ADSB_DELAY_SIGMA_S = 0.3  # the standard allows a position to be 0.6 s older than it says

_PERIOD_NS = 190 * MS
_LEAST_RAD = math.radians(1)
_TIMING_S = 0.02  # an offset that this much error in latency would explain is no evidence
_WARNING_LIFE_NS = 600 * SECOND  # without fresh evidence

_READING = 10  # looks at the horizon, whose median is one reading
_READINGS_TO_WARN = 5
_STEP_NS = 7 * SECOND
_SAME_HEADING_RAD = math.radians(10)
_SECTORS = 12

MAX_AIRCRAFT = 16
_NEAR_DEG = 0.15  # of latitude, about 17 km
_FRESH_NS = 2 * SECOND
_REACH_RAD = math.radians(8)
_PASS = 20  # sightings of one aircraft, whose median is one reading
_STEADY_RAD = math.radians(0.3)
_AIRCRAFT_TO_WARN = 3


class MountWatch:
    def __init__(self, ownship: OwnshipHistory) -> None:
        self._ownship = ownship
        self._own: OwnshipState | None = None
        self._reports: dict[str, AdsbReport] = {}
        self._cameras: dict[str, _CameraWatch] = {}

    def add(self, sensor: str, observation: Observation) -> None:
        if isinstance(observation, AdsbObservation):
            self._hear(observation)
        elif isinstance(observation, CameraObservation) and observation.view:
            watch = self._cameras.get(sensor) or self._cameras.setdefault(sensor, _CameraWatch())
            if abs(observation.t_ns - watch.looked_ns) >= _PERIOD_NS:
                watch.looked_ns = observation.t_ns
                self._look(watch, observation, observation.view.camera)

    def warnings(self, t_ns: int) -> list[str]:
        return [
            f"{name} may have moved on its mount, or the INS is out: {fault}; check it, and calibrate it again"
            for name, watch in self._cameras.items()
            if (fault := watch.fault(t_ns))
        ]

    def _hear(self, heard: AdsbObservation) -> None:
        own = self._own
        if own is None or own.lat_deg is None or own.lon_deg is None:
            return
        narrowing = math.cos(math.radians(own.lat_deg))
        for report in heard.reports:
            if (place := report.position) is None or report.velocity is None or report.on_ground:
                continue
            east_deg = math.remainder(place.lon_deg - own.lon_deg, 360) * narrowing
            if math.hypot(place.lat_deg - own.lat_deg, east_deg) > _NEAR_DEG:
                continue
            if report.address in self._reports or len(self._reports) < MAX_AIRCRAFT:
                self._reports[report.address] = report
            else:
                self._ownship.counters["mount_reports_passed_over"] += 1

    def _look(self, watch: "_CameraWatch", seen: CameraObservation, camera: Camera) -> None:
        t_ns = seen.t_ns
        self._own = own = self._ownship.inertial_at(t_ns)
        self._reports = {
            address: report
            for address, report in self._reports.items()
            if report.position and abs(t_ns - report.position.t_ns) < _FRESH_NS
        }
        if own is None:
            return
        warned = watch.fault(t_ns)
        if seen.horizon:
            watch.see_horizon(own, seen.horizon, camera)
        rays = [detection.direction_body for detection in seen.detections if not detection.cued]
        watch.traffic.see(own, np.array(rays), self._reports, camera)
        if watch.fault(t_ns) and not warned:
            self._ownship.counters["mount_warnings"] += 1


def _limit_rad(camera: Camera, ins_sigma_rad: float | None) -> float:
    return max(_LEAST_RAD, 3 * math.hypot(camera.mount_sigma_rad, ins_sigma_rad or 0))


def _timing_rad(own: OwnshipState) -> float:
    return _TIMING_S * math.hypot(*own.rate_body_radps or ())


class _CameraWatch:
    def __init__(self) -> None:
        self.looked_ns = -(2**62)
        self.traffic = _TrafficCheck()
        # Haze lowers a skyline, and a valley raises it, on every heading alike.
        self._slope, self._height = _HorizonCheck(by_heading=True), _HorizonCheck(by_heading=False)

    def see_horizon(self, own: OwnshipState, horizon: Horizon, camera: Camera) -> None:
        if own.roll_rad is None or own.pitch_rad is None:
            return
        ned = rotation_from_euler(own.roll_rad, own.pitch_rad, own.yaw_rad or 0.0)
        north, east, _ = (ned @ camera.body_from_camera[:, 0]).tolist()
        x, y, _ = (ned @ rotation_from_euler(horizon.roll_rad, horizon.pitch_rad, 0)[2]).tolist()
        heading_rad = math.atan2(east, north)
        cos, sin = math.cos(heading_rad), math.sin(heading_rad)
        limit_rad = _limit_rad(camera, own.tilt_sigma_rad)
        noise_rad = math.hypot(horizon.sigma_rad, _timing_rad(own))
        self._slope.add(own.t_ns, heading_rad, y * cos - x * sin, noise_rad, limit_rad)
        self._height.add(own.t_ns, heading_rad, x * cos + y * sin, noise_rad, limit_rad)

    def fault(self, t_ns: int) -> str | None:
        checks = (
            (self.traffic.finding, "aircraft appear {:.1f} degrees from where ADS-B puts them"),
            (self._slope.finding, "the horizon leans {:.1f} degrees"),
            (self._height.finding, "the horizon has shifted {:.1f} degrees"),
        )
        for finding, words in checks:
            if finding and t_ns - finding.t_ns < _WARNING_LIFE_NS:
                return words.format(math.degrees(abs(finding.offset_rad)))
        return None


class _Reading(NamedTuple):
    t_ns: int
    offset_rad: float
    heading_rad: float = 0.0


class _HorizonCheck:
    """Of the horizon's slope, or its height, against the INS."""

    def __init__(self, *, by_heading: bool) -> None:
        self._by_heading = by_heading
        self._looks: list[tuple[float, float, float]] = []
        self._started_ns = 0
        self._recent = deque[_Reading](maxlen=3)
        self._before: _Reading | None = None  # the reading from which the offset stepped away
        self._sectors: set[int] = set()  # in which the offset has been seen since it was last absent
        self._count = self._sign = 0
        self.finding: _Reading | None = None

    def add(
        self, t_ns: int, heading_rad: float, offset_rad: float, noise_rad: float, limit_rad: float
    ) -> None:
        if not self._looks or t_ns - self._started_ns > _STEP_NS:
            self._looks, self._started_ns = [], t_ns
        first_rad = self._looks[0][2] if self._looks else heading_rad
        self._looks.append((offset_rad, noise_rad, first_rad + wrap_rad(heading_rad - first_rad)))
        if len(self._looks) == _READING:
            offset_rad, noise_rad, heading_rad = (median(values) for values in zip(*self._looks, strict=True))
            self._looks.clear()
            if 3 * noise_rad < max(limit_rad, abs(offset_rad), 1.5 * _LEAST_RAD):
                self._read(_Reading(t_ns, offset_rad, heading_rad), limit_rad)
            elif self._sign * offset_rad < limit_rad / 2:  # or only the rough land that leans would be heard
                self._sectors.clear()

    def _read(self, now: _Reading, limit_rad: float) -> None:
        def same_land(then: _Reading) -> bool:
            return abs(wrap_rad(now.heading_rad - then.heading_rad)) < _SAME_HEADING_RAD

        def stepped_from(then: _Reading) -> bool:
            sudden = now.t_ns - then.t_ns < _STEP_NS and abs(now.offset_rad - then.offset_rad) > limit_rad
            return same_land(then) and sudden and abs(then.offset_rad) < limit_rad / 2

        if self._before and not self.finding and not same_land(self._before):
            self._before = None
        # A step may also go from one side of level to less than the limit on the other.
        self._before = self._before or next(filter(stepped_from, self._recent), None)
        self._recent.append(now)
        offset_rad = now.offset_rad - (self._before.offset_rad if self._before else 0.0)
        sign = 1 if offset_rad > 0 else -1
        if abs(offset_rad) < limit_rad / 2 or sign == -self._sign:
            self._before, self.finding, self._count, self._sign = None, None, 0, 0
            self._sectors.clear()
        elif abs(offset_rad) > limit_rad:
            self._count, self._sign = self._count + 1, sign
            self._sectors.add(round(now.heading_rad / math.tau * _SECTORS) % _SECTORS)
            opposite = any((sector + _SECTORS // 2) % _SECTORS in self._sectors for sector in self._sectors)
            if self._count >= _READINGS_TO_WARN and (self._before or (self._by_heading and opposite)):
                self.finding = _Reading(now.t_ns, offset_rad)


class _TrafficCheck:
    """Of detections against ADS-B. Offsets are right + i down, in the camera's axes."""

    def __init__(self) -> None:
        self._sightings: dict[str, list[complex]] = {}
        self._offsets = deque[tuple[int, str, complex]](maxlen=8)  # each aircraft's last reading
        self.finding: _Reading | None = None

    def see(
        self, own: OwnshipState, rays_body: Floats, reports: dict[str, AdsbReport], camera: Camera
    ) -> None:
        self._sightings = {address: seen for address, seen in self._sightings.items() if address in reports}
        if not len(rays_body) or not reports or (ned := ned_from_body(own)) is None:
            return
        if own.lat_deg is None or own.lon_deg is None or (height_m := geometric_height_m(own)) is None:
            return
        body_from_camera = camera.body_from_camera
        seen = _angles(rays_body @ body_from_camera)
        here_m, axes = (
            ecef_from_geodetic(own.lat_deg, own.lon_deg, height_m),
            ecef_from_ned(own.lat_deg, own.lon_deg),
        )
        limit_rad = _limit_rad(camera, own.yaw_sigma_rad)
        for address, report in reports.items():
            place, velocity = report.position, report.velocity
            assert place and velocity
            above_m, sigma_m, _ = height_above(own, report.alt_pressure_m, report.alt_ellipsoid_m, None)
            offset_m = (ecef_from_geodetic(place.lat_deg, place.lon_deg, height_m + above_m) - here_m) @ axes
            speed = velocity.north_mps, velocity.east_mps, velocity.down_mps or 0.0
            offset_m += np.multiply(speed, (own.t_ns - place.t_ns) / SECOND)
            error_m = max(sigma_m, math.hypot(place.sigma_m, ADSB_DELAY_SIGMA_S * math.hypot(*speed)))
            if 2 * math.hypot(error_m / (math.hypot(*offset_m) + 1), _timing_rad(own)) > limit_rad:
                continue
            gaps = seen - _angles(offset_m @ ned @ body_from_camera)
            if abs(gap := complex(gaps[np.abs(gaps).argmin()])) < _REACH_RAD:
                sightings = self._sightings.setdefault(address, [])
                sightings.append(gap)
                if len(sightings) == _PASS:
                    self._read(own.t_ns, address, self._sightings.pop(address), limit_rad)

    def _read(self, t_ns: int, address: str, gaps: list[complex], limit_rad: float) -> None:
        offset = complex(median(gap.real for gap in gaps), median(gap.imag for gap in gaps))
        if median(abs(gap - offset) for gap in gaps) > _STEADY_RAD:
            return  # nothing there keeps pace with that aircraft
        if abs(offset) < limit_rad / 2:
            self._offsets.clear()
            self.finding = None
            return
        others = [o for o in self._offsets if o[1] != address and t_ns - o[0] < 3 * _WARNING_LIFE_NS]
        self._offsets.clear()
        self._offsets.extend([*others, (t_ns, address, offset)])
        alike = [other for _, _, other in self._offsets if abs(other - offset) < limit_rad / 2]
        mean_rad = abs(sum(alike)) / len(alike)
        if len(alike) >= max(_AIRCRAFT_TO_WARN, 0.6 * len(self._offsets)) and mean_rad > limit_rad:
            self.finding = _Reading(t_ns, mean_rad)


def _angles(rays: Floats) -> Floats:
    forward, right, down = rays.T
    return np.asarray(np.arctan2(right, forward) + 1j * np.arctan2(down, np.hypot(forward, right)))
