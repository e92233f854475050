"""All aircraft that broadcast, and where they are from own-ship."""

import math
from collections import Counter
from collections.abc import Iterator

import numpy as np

from airwatch.core.arrays import Floats
from airwatch.core.clock import SECOND
from airwatch.core.geodesy import EARTH_RADIUS_M
from airwatch.core.messages import OwnshipState, Track
from airwatch.core.observations.adsb import AdsbObservation
from airwatch.core.settings.tracking import TrackingSettings
from airwatch.fusion.tracker import earth, heights
from airwatch.fusion.tracker.addresses import Address
from airwatch.fusion.tracker.emitter import STALE_NS, Emitter, predicted
from airwatch.fusion.tracker.imm import Imm
from airwatch.fusion.tracker.parts import ADSB, Geometry, Part
from airwatch.fusion.tracker.scans import UNJUDGED_S, filter_capacity

_REMEMBERED_NS = 1800 * SECOND  # an aircraft that is heard again within this keeps its id
_OFFSET_KEPT_NS = 600 * SECOND  # the weather changes slowly
# The share of each stated variance that outlasts any averaging, as a GNSS error does.
_LASTING = np.array([1, 1, 1, 0.5, 0.5, 0])
_KNOWN_SPEED_SIGMA_MPS = 40.0
_UNSTATED_OWN_SIGMA_M = 5.0


class Emitters:
    def __init__(self, settings: TrackingSettings, keys: Iterator[int], counters: Counter[str]) -> None:
        self._keys, self._counters, self._capacity = keys, counters, filter_capacity(settings)
        self._addresses: dict[str, Address] = {}
        self._offset: heights.Offset | None = None
        self._offset_ns = self._offset_due_ns = self._tidied_ns = 0

    def add(self, sensor: str, observation: AdsbObservation) -> None:
        for name, number in observation.withdrawn:
            if name in self._addresses:
                self._addresses[name].withdraw((sensor, number))
                if not self._addresses[name].emitters:
                    del self._addresses[name]
        for report in observation.reports:
            if report.address not in self._addresses:
                self._make_room()
                self._addresses[report.address] = Address(self._keys, self._counters)
            self._addresses[report.address].add(sensor, report)

    def keys(self) -> set[int]:
        """Of those that have fallen silent too."""
        return {emitter.key for address in self._addresses.values() for emitter in address.emitters}

    def rank(self, urgency_s: dict[int, float]) -> None:
        for address in self._addresses.values():
            for emitter in address.emitters:
                emitter.urgency_s = urgency_s.get(emitter.key, math.inf)

    def parts(self, t_ns: int, own: OwnshipState | None) -> tuple[list[Part], Geometry] | None:
        if t_ns - self._tidied_ns > SECOND:
            self._forget(t_ns)
        emitters, shared = [], []
        for address in self._addresses.values():
            heard = [e for e in address.emitters if e.confirmed and t_ns - e.report.t_ns < STALE_NS]
            emitters += heard
            shared += [len(heard) > 1] * len(heard)
        if not emitters:
            return None
        ahead_s = np.array([0 if e.t_ns is None else max(t_ns - e.t_ns, 0) / SECOND for e in emitters])
        mean, covariance = predicted(Imm.stack([e.imm for e in emitters]), ahead_s).combined()
        rows = zip(emitters, shared, (-mean[:, 2]).tolist(), strict=True)
        parts = [_describe(emitter, t_ns, twin, height_m) for emitter, twin, height_m in rows]
        geometry = Geometry(mean[:, :6].copy(), covariance[:, :6, :6].copy())
        speed_variance = (covariance[:, 3, 3] + covariance[:, 4, 4]).tolist()
        for part, emitter, velocity, variance in zip(
            parts, emitters, mean[:, 3:6].tolist(), speed_variance, strict=True
        ):
            told = emitter.velocity is not None and t_ns - emitter.velocity.t_ns < STALE_NS
            if told or (part.ranged and variance < 2 * _KNOWN_SPEED_SIGMA_MPS**2):
                part.track.velocity_ned_mps = tuple(velocity)
        if placed := [row for row, part in enumerate(parts) if part.ranged]:
            self._place(
                t_ns, own, [emitters[row] for row in placed], [parts[row] for row in placed], placed, geometry
            )
        return parts, geometry

    def _place(
        self,
        t_ns: int,
        own: OwnshipState | None,
        emitters: list[Emitter],
        parts: list[Part],
        rows: list[int],
        geometry: Geometry,
    ) -> None:
        """Turn the states of those rows from each aircraft's plane into north, east and down from own-ship."""
        planes = [emitter.plane for emitter in emitters if emitter.plane]
        axes, state = np.array([plane.ecef_from_ned for plane in planes]), geometry.state[rows]
        normals = earth.normals(axes, np.array([plane.radii_m for plane in planes]), state[:, :2])
        for part, lat_deg, lon_deg in zip(parts, *earth.degrees(normals), strict=True):
            part.track.lat_deg, part.track.lon_deg = lat_deg, lon_deg
        if own is None or own.lat_deg is None or own.lon_deg is None:
            return
        here = earth.Plane(own.lat_deg, own.lon_deg).ecef_from_ned
        own_m = heights.geometric_height_m(own) or 0.0
        if t_ns >= self._offset_due_ns:
            self._offset_due_ns = t_ns + SECOND
            self._learn_offset(t_ns, own_m, emitters, parts, np.linalg.norm(normals + here[:, 2], axis=1))
        table = []
        for emitter, part in zip(emitters, parts, strict=True):
            track = part.track
            above_m, sigma_m, track.altitude_datum = heights.height_above(
                own, track.alt_pressure_m, track.alt_ellipsoid_m, self._offset
            )
            track.frame = "ned"
            part.has_rates = track.velocity_ned_mps is not None and own.velocity_ned_mps is not None
            position_m = emitter.position.sigma_m if emitter.position else 0.0
            velocity_mps = emitter.velocity.sigma_mps if emitter.velocity else 0.0
            has_height = track.alt_pressure_m is not None or track.alt_ellipsoid_m is not None
            sigmas = position_m, position_m, sigma_m, velocity_mps, velocity_mps, 0.0
            table.append((own_m + above_m, has_height, *sigmas))
        values = np.array(table)
        covariance = geometry.covariance[rows]
        covariance[:, 2] *= values[:, 1:2]  # with no height to correct it, that state only drifts
        covariance[:, :, 2] *= values[:, 1:2]
        lasting = values[:, 2:] ** 2 * _LASTING
        lasting[:, :2] += np.square(
            own.position_sigma_m[:2] if own.position_sigma_m else _UNSTATED_OWN_SIGMA_M
        )
        turn = np.zeros((len(rows), 6, 6))
        turn[:, :3, :3] = turn[:, 3:, 3:] = here.T @ axes
        state = (turn @ state[..., None])[..., 0]
        places_m = earth.ecef_m(np.concatenate([normals, -here[None, :, 2]]), np.append(values[:, 0], own_m))
        state[:, :3] = (places_m[:-1] - places_m[-1]) @ here
        state[:, 3:] -= own.velocity_ned_mps or (0, 0, 0)
        geometry.state[rows] = state
        geometry.covariance[rows] = (
            turn @ (covariance + lasting[:, None] * np.eye(6)) @ turn.transpose(0, 2, 1)
        )

    def _learn_offset(
        self, t_ns: int, own_m: float, emitters: list[Emitter], parts: list[Part], apart_rad: Floats
    ) -> None:
        traffic = [
            (emitter.offset_m, part.track.alt_ellipsoid_m, angle_rad * EARTH_RADIUS_M)
            for emitter, part, angle_rad in zip(emitters, parts, apart_rad.tolist(), strict=True)
            if emitter.offset_m is not None and part.track.alt_ellipsoid_m is not None
        ]
        if offset := heights.learn_offset(own_m, traffic):
            self._offset, self._offset_ns = offset, t_ns
        elif t_ns - self._offset_ns > _OFFSET_KEPT_NS:
            self._offset = None

    def _forget(self, t_ns: int) -> None:
        self._tidied_ns = t_ns
        for name, address in list(self._addresses.items()):
            for emitter in [e for e in address.emitters if t_ns - e.report.t_ns > _REMEMBERED_NS]:
                address.remove(emitter)
            if not address.emitters:
                del self._addresses[name]

    def _make_room(self) -> None:
        if len(self._addresses) < self._capacity:
            return

        def urgency_s(name: str) -> float:
            return min((emitter.urgency_s for emitter in self._addresses[name].emitters), default=UNJUDGED_S)

        for name in sorted(self._addresses, key=urgency_s, reverse=True)[: self._capacity // 8]:
            del self._addresses[name]
            self._counters["filters_dropped"] += 1


def _describe(emitter: Emitter, t_ns: int, shared: bool, height_m: float) -> Part:
    report, position = emitter.report, emitter.position
    placed = position is not None and t_ns - position.t_ns < STALE_NS
    age_s = max(t_ns - (position if position and placed else report).t_ns, 0) / SECOND
    track = Track(
        id=0,
        sources=["adsb"],
        age_s=age_s,
        label=report.label,
        icao=None if report.address.startswith("~") else report.address,
        address=report.address,
        address_shared=shared,
        link=report.link,
        callsign=report.callsign,
        squawk=report.squawk,
        emergency=report.emergency,
        on_ground=report.on_ground,
    )
    if emitter.height_ns is not None and t_ns - emitter.height_ns < STALE_NS:
        if not emitter.by_pressure:
            track.alt_ellipsoid_m = height_m
        else:
            track.alt_pressure_m = height_m
            track.alt_ellipsoid_m = None if emitter.offset_m is None else height_m + emitter.offset_m
    return Part(emitter.key, ADSB, track, placed, False, (t_ns - emitter.born_ns) / SECOND, age_s)
