"""What a flight's observations say about one camera, with the mounting that was configured taken out again."""

from array import array
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation, Slerp

from airwatch.core.arrays import Array, Floats
from airwatch.core.camera import Camera
from airwatch.core.clock import MS, SECOND
from airwatch.core.errors import InputError
from airwatch.core.geodesy import ecef_from_geodetic, ecef_from_ned
from airwatch.core.geometry import rotation_from_euler
from airwatch.core.messages import OwnshipState
from airwatch.core.observations.adsb import AdsbObservation, AdsbReport
from airwatch.core.observations.base import Observation, PoseObservation
from airwatch.core.observations.camera import CameraObservation
from airwatch.fusion.tracker.heights import geometric_height_m, height_above

MAX_SHIFT_S = 0.5  # between the latency that was configured and the true one

_PERIOD_NS = 90 * MS  # closer frames share their errors
_LONGEST_POSE_GAP_S = 0.3
_LONGEST_FIX_GAP_S = 1.5
_SMOOTHING_S = 1.5
_UNSTATED_SIGMAS_RAD = np.radians([0.3, 1.0])  # of an INS's tilt and heading
_NEAREST_M, _FURTHEST_M = 300.0, 30_000.0
_SEARCH_COS = np.cos(np.radians(15))
_DATUMS = ("ellipsoid", "pressure", "mixed")


class Attitudes:
    """The INS's, between its samples."""

    def __init__(self, rows: Floats) -> None:
        """Rows of time, yaw, pitch, roll, and the sigmas of tilt and heading, which are 0 if not stated."""
        self._times_s, first = np.unique(rows[:, 0], return_index=True)
        self._sigmas_rad = np.where(rows[first, 4:] > 0, rows[first, 4:], _UNSTATED_SIGMAS_RAD)
        self._between = Slerp(self._times_s, Rotation.from_euler("ZYX", rows[first, 1:4]))

    def ned_from_body(self, t_s: Floats) -> Floats:
        return np.asarray(self._between(np.clip(t_s, self._times_s[0], self._times_s[-1])).as_matrix())

    def rates_radps(self, t_s: Floats) -> Floats:
        """In the body's axes, over half a second."""
        turns = self.ned_from_body(t_s - 0.25).transpose(0, 2, 1) @ self.ned_from_body(t_s + 0.25)
        return np.asarray(Rotation.from_matrix(turns).as_rotvec() / 0.5)

    def sigmas_rad(self, t_s: Floats) -> Floats:
        return self._sigmas_rad[np.searchsorted(self._times_s[:-1], t_s)]

    def cover(self, t_s: Floats) -> Array:
        return _covered(self._times_s, t_s, _LONGEST_POSE_GAP_S, MAX_SHIFT_S)


class Horizons(NamedTuple):
    t_s: Floats
    down: Floats  # in the camera's axes
    sigma_rad: Floats


class Pairs(NamedTuple):
    """Each row is a detection, and an aircraft that it might be."""

    t_s: Floats
    ray: Floats  # in the camera's axes
    sigma_rad: Floats
    aircraft: Array
    offset_m: Floats  # north, east and down from own-ship, by ADS-B
    velocity_mps: Floats
    place_sigma_m: Floats
    height_sigma_m: Floats
    datum: Array

    def where(self, rows: Array) -> "Pairs":
        return Pairs(*(column[rows] for column in self))


@dataclass(frozen=True)
class Evidence:
    camera: Camera  # as it was configured
    attitudes: Attitudes
    horizons: Horizons
    pairs: Pairs

    def parts(self, count: int) -> list["Evidence"]:
        """Successive ones, with as many frames in each."""
        t_s = np.union1d(self.horizons.t_s, self.pairs.t_s)
        return [
            replace(
                self,
                horizons=Horizons(*(column[np.isin(self.horizons.t_s, part_s)] for column in self.horizons)),
                pairs=self.pairs.where(np.isin(self.pairs.t_s, part_s)),
            )
            for part_s in np.array_split(t_s, count)
        ]


def gather(observations: Iterable[tuple[str, Observation]], name: str, ins_names: list[str]) -> Evidence:
    """As in flight, attitude and position each come from the first of `ins_names` that has them."""
    attitudes: dict[str, array[float]] = defaultdict(lambda: array("d"))
    places: dict[str, list[OwnshipState]] = defaultdict(list)
    reports: dict[tuple[str, int], list[AdsbReport]] = defaultdict(list)
    horizons, detections = array("d"), array("d")
    camera, looked_ns = None, -(2**62)
    for sensor, seen in observations:
        if isinstance(seen, PoseObservation):
            own = seen.pose
            if own.roll_rad is not None and own.pitch_rad is not None and own.yaw_rad is not None:
                attitudes[sensor].extend((own.t_ns / SECOND, own.yaw_rad, own.pitch_rad, own.roll_rad))
                attitudes[sensor].extend((own.tilt_sigma_rad or 0, own.yaw_sigma_rad or 0))
            due = not places[sensor] or own.t_ns - places[sensor][-1].t_ns >= _PERIOD_NS
            if due and own.lat_deg is not None and geometric_height_m(own) is not None:
                places[sensor].append(own)
        elif isinstance(seen, AdsbObservation):
            for report in seen.reports:
                _keep_if_new(report, reports[report.address, report.emitter])
        elif sensor == name and isinstance(seen, CameraObservation) and seen.view:
            if seen.t_ns - looked_ns < _PERIOD_NS:
                continue
            camera, looked_ns = seen.view.camera, seen.t_ns
            if line := seen.horizon:
                down = rotation_from_euler(line.roll_rad, line.pitch_rad, 0)[2]
                horizons.extend((seen.t_ns / SECOND, *down, line.sigma_rad))
            for found in seen.detections:
                if not found.cued:  # it was looked for where the old mounting put it
                    detections.extend((seen.t_ns / SECOND, *found.direction_body, found.sigma_rad))
    if camera is None:
        raise InputError(f"Camera {name} saw nothing in this flight; record one in which it is not blind.")
    poses = next((rows for ins in ins_names if len(set((rows := attitudes[ins])[::6])) > 1), None)
    if poses is None:
        raise InputError("The flight has no roll, pitch and heading from an INS; record one that has.")
    turns = Attitudes(np.reshape(poses, (-1, 6)))
    lines, points = (np.reshape(rows, (-1, 5)) for rows in (horizons, detections))
    lines, points = lines[turns.cover(lines[:, 0])], points[turns.cover(points[:, 0])]
    for table in (lines, points):
        table[:, 1:4] = table[:, 1:4] @ camera.body_from_camera
    path = next((places[ins] for ins in ins_names if len(places[ins]) > 1), [])
    pairs = _pair_up(points, list(reports.values()), path, turns, camera)
    return Evidence(camera, turns, Horizons(lines[:, 0], lines[:, 1:4], lines[:, 4]), pairs)


def _keep_if_new(report: AdsbReport, earlier: list[AdsbReport]) -> None:
    place, last = report.position, earlier[-1].position if earlier else None
    has_height = report.alt_pressure_m is not None or report.alt_ellipsoid_m is not None
    if place and has_height and not report.on_ground and (last is None or place.t_ns > last.t_ns):
        earlier.append(report)


def _pair_up(
    points: Floats,
    traffic: list[list[AdsbReport]],
    path: list[OwnshipState],
    turns: Attitudes,
    camera: Camera,
) -> Pairs:
    none, no_vectors = np.empty(0), np.empty((0, 3))
    found = [Pairs(none, no_vectors, none, none, no_vectors, no_vectors, none, none, none)]
    if not path or not len(points):
        return found[0]
    path_s = np.array([own.t_ns for own in path]) / SECOND
    points = points[_covered(path_s, points[:, 0], _LONGEST_FIX_GAP_S, 0)]
    if not len(points):
        return found[0]
    geodetic = [(own.lat_deg or 0, own.lon_deg or 0, geometric_height_m(own) or 0) for own in path]
    path_m = np.array([ecef_from_geodetic(*place) for place in geodetic])
    t_s, rays = points[:, 0], points[:, 1:4]
    here_m = np.column_stack([np.interp(t_s, path_s, axis) for axis in path_m.T])
    axes = np.array([ecef_from_ned(*place[:2]) for place in geodetic])[np.searchsorted(path_s[:-1], t_s)]
    rays_ned = np.einsum("nij,nj->ni", turns.ned_from_body(t_s), rays @ camera.body_from_camera.T)
    for aircraft, reports in enumerate(traffic):
        fixes = _fixes(reports, path, path_s)
        rows = np.flatnonzero(_covered(fixes[:, 0], t_s, 2 * _SMOOTHING_S, _SMOOTHING_S))
        if not len(rows):
            continue
        smooth = _smoothed(fixes[:, 0], fixes[:, 1:4])
        track = np.column_stack([np.interp(t_s[rows], fixes[:, 0], c) for c in (*smooth.T, *fixes[:, 4:].T)])
        offset_m = np.einsum("ni,nij->nj", track[:, :3] - here_m[rows], axes[rows])
        velocity_mps = np.einsum("ni,nij->nj", track[:, 3:6], axes[rows])
        range_m = np.linalg.norm(offset_m, axis=1)
        near = (rays_ned[rows] * offset_m).sum(axis=1) > _SEARCH_COS * range_m
        sighting = t_s[rows], rays[rows], points[rows, 4], np.full(len(rows), aircraft)
        pairs = Pairs(*sighting, offset_m, velocity_mps, *track[:, 6:].T)
        found.append(pairs.where(near & (range_m > _NEAREST_M) & (range_m < _FURTHEST_M)))
    return Pairs(*(np.concatenate(columns) for columns in zip(*found, strict=True)))


def _fixes(reports: list[AdsbReport], path: list[OwnshipState], path_s: Floats) -> Floats:
    """Rows of time, Earth-centred place, its sigmas and its datum. Only the commonest datum, so that none steps."""
    rows = []
    for report in reports:
        place = report.position
        assert place
        own = path[int(np.searchsorted(path_s[:-1], place.t_ns / SECOND))]
        above_m, sigma_m, datum = height_above(own, report.alt_pressure_m, report.alt_ellipsoid_m, None)
        place_m = ecef_from_geodetic(place.lat_deg, place.lon_deg, (geometric_height_m(own) or 0) + above_m)
        rows.append((place.t_ns / SECOND, *place_m, place.sigma_m, sigma_m, _DATUMS.index(datum)))
    fixes = np.reshape(rows, (-1, 7))
    return np.asarray(fixes[fixes[:, 6] == np.bincount(fixes[:, 6].astype(int), minlength=1).argmax()])


def _smoothed(t_s: Floats, places_m: Floats) -> Floats:
    """Place and velocity at each fix, from a parabola through its neighbours. Heights come in steps of 25 ft."""
    neighbours = np.arange(len(t_s))[:, None] + np.arange(-8, 9)
    real = (neighbours >= 0) & (neighbours < len(t_s))
    neighbours = np.clip(neighbours, 0, len(t_s) - 1)
    ages_s = t_s[neighbours] - t_s[:, None]
    design = ages_s[..., None] ** np.arange(3)
    weighted = (design * (real * np.exp(-0.5 * (ages_s / _SMOOTHING_S) ** 2))[..., None]).transpose(0, 2, 1)
    steps_m = places_m[neighbours] - places_m[:, None]
    terms = np.linalg.solve(weighted @ design + np.diag([1e-6, 1e-6, 3.0]), weighted @ steps_m)
    return np.column_stack([places_m + terms[:, 0], terms[:, 1]])


def _covered(samples_s: Floats, t_s: Floats, longest_gap_s: float, margin_s: float) -> Array:
    """Whether each time lies at least `margin_s` inside an unbroken run of samples."""
    edges_s = np.concatenate([[-np.inf], samples_s, [np.inf]])
    breaks = np.concatenate([[0], np.cumsum(np.diff(edges_s) > longest_gap_s)])
    first, last = (
        np.searchsorted(edges_s, t_s - margin_s, "right") - 1,
        np.searchsorted(edges_s, t_s + margin_s),
    )
    return np.asarray(breaks[first] == breaks[last])
