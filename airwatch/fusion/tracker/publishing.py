"""From the parts of each object to the track that subscribers get."""

import math
from typing import Any

import numpy as np

from airwatch.core.arrays import Floats
from airwatch.core.geodesy import EARTH_RADIUS_M
from airwatch.core.messages import OwnshipState, Track
from airwatch.fusion.tracker import earth, labels
from airwatch.fusion.tracker.parts import (
    ACROSS,
    ACROSS_RATE,
    ADSB,
    FRESH_S,
    OPENING,
    RANGE,
    UP,
    UP_RATE,
    Geometry,
    Part,
    Polar,
)

_STALE_S = 3.0  # an ADS-B position older than this gives way to a camera
_MIGHT_CLOSE_MPS = 30.0
_UNRANGED_URGENCY_S = 30.0
_IMAGE = ("size_rad", "time_to_contact_s", "growth_rate_ps", "growth_rate_sigma_ps")


def steer_stale(groups: dict[int, list[int]], parts: list[Part], geometry: Geometry, polar: Polar) -> bool:
    """Correct each coasting ADS-B state by the bearing at which it is seen now. True if there was any."""
    steered = False
    for rows in groups.values():
        row = rows[0]
        if len(rows) < 2 or parts[row].sensor != ADSB or parts[row].unseen_s < _STALE_S:
            continue
        seen = min(rows[1:], key=lambda other: parts[other].unseen_s)
        if parts[seen].unseen_s < FRESH_S:
            across, covariance = polar.axes[seen, 1:] / polar.value[row, RANGE], geometry.covariance[row]
            cross = covariance[:, :3] @ across.T
            gain = cross @ np.linalg.inv(across @ cross[:3] + np.diag(polar.variance[seen, ACROSS : UP + 1]))
            geometry.state[row] -= gain @ across @ geometry.state[row, :3]
            covariance -= gain @ cross.T
            steered = True
    return steered


def compose(number: int, rows: list[int], parts: list[Part], polar: Polar) -> tuple[Track, int]:
    """One object's track without its geometry, and the row to take that from. ADS-B comes first in `rows`."""
    track = parts[rows[0]].track
    track.id = number
    if len(rows) == 1:
        return track, rows[0]

    def merit(row: int) -> tuple[float, ...]:
        part = parts[row]
        if part.ranged and not part.reach_m:
            across_m2 = polar.variance[row, ACROSS : UP + 1].sum() * polar.value[row, RANGE] ** 2
            return 0, polar.variance[row, RANGE] + across_m2
        return 1, part.unseen_s > FRESH_S / 3, not part.ranged, -part.life_s

    lead, members = min(rows, key=merit), [parts[row] for row in rows]
    newest_s = min(part.unseen_s for part in members)
    current = [p for p in members if p.unseen_s < newest_s + (_STALE_S if p.sensor == ADSB else FRESH_S)]
    if members[0].sensor == ADSB:
        track.visual = "seen" if any(p.sensor != ADSB and p.unseen_s < FRESH_S for p in members) else None
        if lead != rows[0]:
            track.altitude_datum = None
    else:
        track.label = labels.agreed(part.track.label for part in members)
        track.range_at_least_m = None if parts[lead].ranged else parts[lead].track.range_at_least_m
    if images := [part.track for part in members if part.track.growth_rate_sigma_ps is not None]:
        best = min(images, key=lambda image: image.growth_rate_sigma_ps or 0.0)
        for name in _IMAGE:
            setattr(track, name, getattr(best, name))
    track.size_m = next((part.track.size_m for part in members if part.track.size_m), None)
    track.sources = list(dict.fromkeys(part.track.sources[0] for part in current))
    track.age_s = min(part.track.age_s for part in members)
    return track, lead


def fill(
    tracks: list[Track], leads: list[Part], geometry: Geometry, polar: Polar, own: OwnshipState | None
) -> None:
    """Give each track what is known of its geometry, which comes in the same order."""
    own_mps = own.velocity_ned_mps if own else None
    table = np.empty((len(tracks), 8))
    table[:, :3], table[:, 3] = polar.value[:, :3], np.sqrt(polar.variance[:, RANGE])
    table[:, 4] = polar.value[:, ACROSS_RATE] / np.maximum(np.cos(polar.value[:, UP]), 1e-3)
    table[:, 5] = polar.value[:, UP_RATE]
    table[:, 6:] = np.sqrt(np.maximum(polar.variance[:, 1::3], polar.variance[:, 2::3]))
    vectors = np.concatenate(
        [
            geometry.state[:, None, :3],
            geometry.state[:, None, 3:] + (own_mps or 0.0),
            geometry.covariance[:, :3, :3],
            geometry.covariance[:, 3:, 3:],
        ],
        axis=1,
    )
    unmapped = []
    for track, lead, values, vector in zip(tracks, leads, table.tolist(), _triples(vectors), strict=True):
        track.frame = lead.track.frame
        if track.frame is None:
            continue
        range_m, track.azimuth_rad, track.elevation_rad, sigma_m, across, up, angle_sigma, rate_sigma = values
        track.bearing_sigma_rad = angle_sigma
        if lead.has_rates:
            track.azimuth_rate_radps, track.elevation_rate_radps = across, up
            track.bearing_rate_sigma_radps = rate_sigma
        if not lead.ranged:
            continue
        track.range_m, track.range_sigma_m = range_m, sigma_m
        if track.frame == "ned":
            track.position_ned_m, track.position_covariance_m2 = vector[0], vector[2:5]
            if track.velocity_ned_mps if lead.sensor == ADSB else own_mps:
                track.velocity_ned_mps, track.velocity_covariance_m2ps2 = vector[1], vector[5:]
            if lead.sensor != ADSB or track.visual:
                unmapped.append(track)
    if unmapped and own is not None and own.lat_deg is not None and own.lon_deg is not None:
        _map(unmapped, earth.Plane(own.lat_deg, own.lon_deg), own)


def urgency_s(track: Track, lead: Part, polar_value: list[float]) -> float:
    """Roughly how soon it could reach own-ship."""
    harmless = 100 if track.label in ("bird", "ground") or track.on_ground else 1
    if lead.track.frame is None:
        return 1e4 * harmless
    if not lead.ranged:
        return harmless * min(track.time_to_contact_s or math.inf, _UNRANGED_URGENCY_S) + lead.unseen_s
    range_m = polar_value[RANGE]
    return harmless * range_m / (max(-polar_value[OPENING] * range_m, 0) + _MIGHT_CLOSE_MPS)


def _triples(vectors: Floats) -> list[tuple[Any, ...]]:
    """Nested tuples, made without a loop in Python."""
    numbers = iter(vectors.ravel().tolist())
    triples = zip(numbers, numbers, numbers, strict=True)
    return list(zip(*[triples] * vectors.shape[1], strict=True))


def _map(tracks: list[Track], here: earth.Plane, own: OwnshipState) -> None:
    offsets_m = np.array([track.position_ned_m for track in tracks])
    above_m = (offsets_m[:, :2] ** 2).sum(1) / (2 * EARTH_RADIUS_M) - offsets_m[:, 2]
    normals = earth.normals(here.ecef_from_ned, here.radii_m + (own.alt_ellipsoid_m or 0.0), offsets_m[:, :2])
    for track, up_m, lat_deg, lon_deg in zip(tracks, above_m.tolist(), *earth.degrees(normals), strict=True):
        track.lat_deg, track.lon_deg = lat_deg, lon_deg
        if track.address is None and own.alt_ellipsoid_m is not None:
            track.alt_ellipsoid_m = own.alt_ellipsoid_m + up_m
