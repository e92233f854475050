"""Plumes as rays from known places, in a north-east-down frame that stays where a plume was first seen."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from airwatch.core.arrays import Floats
from airwatch.core.camera import Camera
from airwatch.core.geodesy import ecef_from_geodetic, ecef_from_ned
from airwatch.core.geometry import ned_from_body
from airwatch.core.messages import OwnshipState
from airwatch.core.observations.smoke import Plume

UNSEEN_SHARE = 0.02  # of a plume's length: where it leaves the grenade, it is too thin to be outlined

_UNSTATED_TILT_SIGMA_RAD, _UNSTATED_YAW_SIGMA_RAD = math.radians(0.5), math.radians(2.0)
_UNSTATED_POSITION_SIGMA_M = (5.0, 5.0, 8.0)
_TIMING_S = 0.01  # between a frame's stamp and the INS's
_AGREEMENT_S = 4.0  # over this long, a plume points much the same way


class Place(NamedTuple):
    """Heights above sea level may stand in for those above the ellipsoid: that shifts the whole scene alike."""

    ecef_m: Floats
    ecef_from_ned: Floats

    @classmethod
    def at(cls, lat_deg: float, lon_deg: float, height_m: float) -> "Place":
        return cls(ecef_from_geodetic(lat_deg, lon_deg, height_m), ecef_from_ned(lat_deg, lon_deg))

    def offset_m(self, other: "Place") -> Floats:
        return np.asarray((other.ecef_m - self.ecef_m) @ self.ecef_from_ned)


class Look(NamedTuple):
    """Where a camera stood and pointed for one frame."""

    t_s: float
    sensor: int
    camera: Camera
    place: Place
    ecef_from_body: Floats
    attitude_sigma_rad: Floats  # about north, east and down
    position_sigma_m: Floats
    jitter_rad: float

    @classmethod
    def of(cls, t_s: float, sensor: int, camera: Camera, place: Place, own: OwnshipState) -> "Look":
        attitude = ned_from_body(own)
        assert attitude is not None
        tilt_rad = _UNSTATED_TILT_SIGMA_RAD if own.tilt_sigma_rad is None else own.tilt_sigma_rad
        yaw_rad = _UNSTATED_YAW_SIGMA_RAD if own.yaw_sigma_rad is None else own.yaw_sigma_rad
        return cls(
            t_s,
            sensor,
            camera,
            place,
            place.ecef_from_ned @ attitude,
            np.array([tilt_rad, tilt_rad, yaw_rad]),
            np.array(own.position_sigma_m or _UNSTATED_POSITION_SIGMA_M),
            math.hypot(1 / camera.fx, _TIMING_S * math.hypot(*(own.rate_body_radps or (0.1,)))),
        )


class Sighting(NamedTuple):
    """One sighting or, stacked along a first axis, several."""

    t_s: Floats
    sensor: Floats
    position_m: Floats
    ned_from_body: Floats
    origin: Floats  # unit vectors
    tip: Floats
    width_rad: Floats
    origin_sigma_rad: Floats
    axis_sigma_rad: Floats
    origin_odds: Floats  # their logarithm, that the ends are not swapped
    mount_sigma_rad: Floats
    attitude_sigma_rad: Floats
    position_sigma_m: Floats


def sight(plume: Plume, look: Look, home: Place) -> Sighting:
    attitude = home.ecef_from_ned.T @ look.ecef_from_body
    confidence = min(plume.origin_confidence, 0.98)
    fields = (
        look.t_s,
        look.sensor,
        home.offset_m(look.place),
        attitude,
        attitude @ plume.origin_body,
        attitude @ plume.tip_body,
        max(math.dist(*plume.sides_body), 1 / look.camera.fx),
        math.hypot(plume.sigma_rad, look.jitter_rad),
        plume.axis_sigma_rad,
        math.log(confidence / (1 - confidence)),
        look.camera.mount_sigma_rad,
        look.attitude_sigma_rad,
        look.position_sigma_m,
    )
    return Sighting(*(np.asarray(field, float) for field in fields))


def stack(sightings: Sequence[Sighting]) -> Sighting:
    """One picture can mistake a plume's tip for its origin, so the pictures around it have a vote."""
    seen = Sighting(*map(np.array, zip(*sightings, strict=True)))
    axes = unit(seen.tip - seen.origin)
    near = np.exp(-np.abs(seen.t_s[:, None] - seen.t_s) / _AGREEMENT_S) + 0.2
    swapped = ((near * (axes @ axes.T)) @ (seen.origin_odds + 0.05) < 0)[:, None]
    start, tip = np.where(swapped, seen.tip, seen.origin), np.where(swapped, seen.origin, seen.tip)
    return seen._replace(origin=unit(start + UNSEEN_SHARE * (start - tip)), tip=tip)


def unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.sqrt((vectors * vectors).sum(axis=-1, keepdims=True) + 1e-30))


def across(rays: Floats) -> Floats:
    """For each ray, the two unit vectors that point right and down as seen along it."""
    azimuth, (north, east, down) = np.arctan2(rays[:, 1], rays[:, 0]), rays.T
    sin, cos = np.sin(azimuth), np.cos(azimuth)
    right, below = [-sin, cos, 0 * sin], [-down * cos, -down * sin, np.hypot(north, east)]
    return np.array([right, below]).transpose(2, 0, 1)
