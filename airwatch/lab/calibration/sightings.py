"""How the horizon and passing aircraft depend on a camera's mounting, and what else moves them.

The unknowns are changes from what was configured: roll, pitch, yaw, latency, and the focal length's log.
Every residual is two angles in the level frame: across, and up.
"""

import math

import numpy as np

from airwatch.core.arrays import Array, Floats
from airwatch.core.geometry import rotation_from_euler
from airwatch.fusion.mount import ADSB_DELAY_SIGMA_S
from airwatch.lab.calibration.flight import Evidence, Pairs
from airwatch.lab.calibration.solver import Rows, Shared

HORIZON, AIRCRAFT = 0, 1
AIRCRAFT_ERRORS = ("north", "east", "height", "delay")

WANDER_S = 30.0  # how long an error of the INS lasts
_MOST_WANDERS = 100
_LAND_SECTORS = 12
_SKYLINE_SIGMA_RAD = math.radians(1)  # dip, haze and trees, on every heading alike
_FINDER_SIGMA_RAD = math.radians(0.05)  # the line's own bias, at one bank or in one part of the picture
_JITTER_RAD, _JITTER_M = math.radians(0.03), 2.0


def aircraft_residuals(evidence: Evidence, pairs: Pairs, values: Floats) -> Floats:
    ned_from_camera = _ned_from_camera(evidence, pairs.t_s, values)
    misses = _misses(ned_from_camera, pairs.ray, pairs.offset_m, math.exp(-values[4]))
    return _turn(_across_and_up(pairs.offset_m), misses)


def aircraft_doubt_rad(pairs: Pairs) -> Floats:
    """How far across and up ADS-B may be out."""
    late_m = ADSB_DELAY_SIGMA_S * _turn(_across_and_up(pairs.offset_m), pairs.velocity_mps)
    stated_m = np.column_stack([pairs.place_sigma_m, pairs.height_sigma_m])
    return np.asarray(np.hypot(stated_m, late_m) / _length(pairs.offset_m))


def describe(evidence: Evidence, pairs: Pairs) -> Rows:
    """The horizons' rows, and then those of the pairs."""
    horizons = evidence.horizons
    counts = len(horizons.t_s), len(pairs.t_s)
    ned_from_camera = _ned_from_camera(evidence, horizons.t_s, np.zeros(5))
    downs = np.tile((0, 0, 1.0), (counts[0], 1))
    level = ned_from_camera[:, :, 0] * (1, 1, 0) + 1e-12
    level /= _length(level)
    # A horizon's slope and height are the leans of its down to the right and forward.
    leans = np.stack([_across_and_up(level)[:, 0], level], axis=1)

    def residuals(values: Floats) -> Floats:
        turned = _ned_from_camera(evidence, horizons.t_s, values)
        misses = _misses(turned, horizons.down, downs, math.exp(values[4]))
        return np.concatenate([_turn(leans, misses), aircraft_residuals(evidence, pairs, values)])

    def of_rows(kind: int, shared: Shared) -> Shared:
        before_and_after = (0, counts[1]) if kind == HORIZON else (counts[0], 0)
        return shared._replace(
            place=np.pad(shared.place, before_and_after),
            effect=np.pad(np.broadcast_to(shared.effect, (counts[kind], 2)), (before_and_after, (0, 0))),
            sigma=np.pad(np.broadcast_to(shared.sigma, counts[kind]), before_and_after),
        )

    t_s = np.concatenate([horizons.t_s, pairs.t_s])
    range_m = _length(pairs.offset_m)
    directions = np.concatenate([downs, pairs.offset_m / range_m])
    wanders = _ins_errors(evidence, t_s, directions, np.concatenate([leans, _across_and_up(pairs.offset_m)]))
    jitter_rad = np.sqrt(pairs.sigma_rad**2 + _JITTER_RAD**2 + (_JITTER_M / range_m[:, 0]) ** 2)
    return Rows(
        t_s=t_s,
        kind=np.repeat([HORIZON, AIRCRAFT], counts),
        sigma_rad=np.concatenate([horizons.sigma_rad, jitter_rad]),
        least_scatter=np.array([0.15, 0.5]),
        most_scatter=np.array([3.0, 2.0]),
        residuals=residuals,
        shared=wanders
        + [of_rows(HORIZON, shared) for shared in _land_errors(ned_from_camera, horizons.sigma_rad)]
        + [of_rows(AIRCRAFT, shared) for shared in _adsb_errors(pairs)],
    )


def _ins_errors(evidence: Evidence, t_s: Floats, directions: Floats, axes: Floats) -> list[Shared]:
    place = (t_s - t_s.min()) / max(WANDER_S, np.ptp(t_s) / _MOST_WANDERS)
    sigmas_rad = evidence.attitudes.sigmas_rad(t_s)
    return [
        Shared(f"ins {index}", place, _turn(axes, np.cross(axis, directions)), sigmas_rad[:, index // 2])
        for index, axis in enumerate(np.eye(3))
    ]


def _land_errors(ned_from_camera: Floats, sigma_rad: Floats) -> list[Shared]:
    sector = np.arctan2(ned_from_camera[:, 1, 0], ned_from_camera[:, 0, 0]) / math.tau * _LAND_SECTORS
    forward, right, down = ned_from_camera[:, 2].T
    bank, elevation = np.degrees(np.arctan2(right, down)) / 10, np.degrees(forward) / 3
    errors = [Shared("skyline", np.zeros(len(sector)), np.array([0, 1.0]), _SKYLINE_SIGMA_RAD)]
    for name, effect in zip(("slope", "height"), np.eye(2), strict=True):
        errors += [
            Shared(f"land {name}", sector, effect, sigma_rad, _LAND_SECTORS),
            Shared(f"{name} by bank", bank, effect, _FINDER_SIGMA_RAD),
            Shared(f"{name} by elevation", elevation, effect, _FINDER_SIGMA_RAD),
        ]
    return errors


def _adsb_errors(pairs: Pairs) -> list[Shared]:
    per_m = _across_and_up(pairs.offset_m) / _length(pairs.offset_m)[..., None]
    per_s = _turn(per_m, pairs.velocity_mps)
    effects = per_m[..., 0], per_m[..., 1], per_m[..., 2], per_s
    delay_sigma_s = np.full(len(per_s), ADSB_DELAY_SIGMA_S)
    sigmas = pairs.place_sigma_m, pairs.place_sigma_m, pairs.height_sigma_m, delay_sigma_s
    # Weather moves all heights of one datum together, and a receiver delays all aircraft alike.
    datum_sigma_m = np.where(pairs.datum == 0, 0.3, 1) * pairs.height_sigma_m
    return [
        *(Shared(n, pairs.aircraft, e, s) for n, e, s in zip(AIRCRAFT_ERRORS, effects, sigmas, strict=True)),
        Shared("datum", pairs.datum.round(), per_m[..., 2], datum_sigma_m),
        Shared("receiver", np.zeros(len(per_s)), per_s, ADSB_DELAY_SIGMA_S),
    ]


def _misses(ned_from_camera: Floats, seen: Floats, expected_ned: Floats, stretch: float) -> Floats:
    """The focal length stretches what is expected. Applied to what is seen, it could shrink the noise."""
    expected = _turn(ned_from_camera.transpose(0, 2, 1), expected_ned) * (stretch, 1, 1)
    return _turn(ned_from_camera, seen - expected / _length(expected))


def _ned_from_camera(evidence: Evidence, t_s: Floats, values: Floats) -> Floats:
    if not len(t_s):
        return np.empty((0, 3, 3))
    mount = rotation_from_euler(*(evidence.camera.mount_rad + values[:3]))
    return evidence.attitudes.ned_from_body(t_s - values[3]) @ mount


def _across_and_up(directions: Floats) -> Floats:
    across = np.cross((0, 0, 1), directions) + 1e-12
    across /= _length(across)
    return np.stack([across, np.cross(across, directions / _length(directions))], axis=1)


def _turn(matrices: Floats, vectors: Floats) -> Floats:
    return np.asarray(np.einsum("nij,nj->ni", matrices, vectors))


def _length(vectors: Array) -> Floats:
    return np.asarray(np.linalg.norm(vectors, axis=1, keepdims=True))
