"""Where rays meet, and whether that point keeps still.

The unknowns are two offsets from the newest ray and the inverse of the range along it, in which the
problem is almost linear however little parallax there is. Errors of mounting, attitude and position
persist from frame to frame, so they enter as one covariance over all the rays, and do not average out.
"""

from typing import NamedTuple

import numpy as np

from airwatch.core.arrays import Floats
from airwatch.fusion.landing.sightings import Sighting, across

NEAREST_M, FURTHEST_M = 15.0, 6000.0

# An INS's error wanders within these, and what it states beyond them is all but constant.
_WANDER_RAD, _WANDER_S, _SETTLED_S = np.radians([0.3, 0.3, 0.5]), 40.0, 900.0
_POSITION_S = 60.0
# Its origin is misplaced by these shares of a plume's length and width, for seconds on end.
_ALONG_SHARE, _ACROSS_SHARE, _SHAPE_S = 0.07, 0.07, 30.0
_OUTLIER_SIGMAS = 2.5
_ANY_SPEED_MPS = 15.0


class Parallax(NamedTuple):
    start_m: Floats  # of the newest ray
    axes: Floats  # rows: right of that ray, below it, and along it
    mean: Floats  # offsets right and down in radians, and 1 / range
    covariance: Floats
    # With two more unknowns, which are its velocity north and east over its range.
    information: Floats
    pull: Floats


class Drift(NamedTuple):
    """Over the ground, in the direction that the rays tell best, and then in the one across that."""

    velocity_mps: Floats
    sigma_mps: Floats


def triangulate(seen: Sighting, guess_m: float) -> Parallax:
    count, planes = len(seen.t_s), across(seen.origin)
    axes, baselines_m = np.vstack([planes[-1], seen.origin[-1]]), seen.position_m[-1] - seen.position_m
    # How each unknown moves the point as seen from each place, and so its miss of each ray.
    moves = np.zeros((count, 3, 5))
    moves[:, :, :2], moves[:, :, 2] = axes[:2].T, baselines_m
    moves[:, 0, 3] = moves[:, 1, 4] = seen.t_s - seen.t_s[-1]
    slopes, offsets = planes @ moves, planes @ axes[2]
    gaps_s = np.abs(seen.t_s[:, None] - seen.t_s).repeat(2, axis=0).repeat(2, axis=1)
    angular = _angular_covariance(seen, planes, gaps_s)
    positional = _shared(planes * seen.position_sigma_m[:, None], np.exp(-gaps_s / _POSITION_S))
    prior = np.diag([0, 0, NEAREST_M**2, 0, 0])
    mean, own_rad2 = np.array([0, 0, 1 / guess_m]), seen.origin_sigma_rad.repeat(2) ** 2
    extra_rad2 = np.zeros(2 * count)
    for _ in range(4):
        nearness = min(max(mean[2], 1 / FURTHEST_M), 1 / NEAREST_M)
        # Each range, over the newest. Dividing by it makes each miss an angle.
        scales = np.maximum(np.linalg.norm(axes[2] + nearness * baselines_m, axis=1), 0.05).repeat(2)
        design, misses = slopes.reshape(-1, 5) / scales[:, None], offsets.ravel() / scales
        weights = np.linalg.inv(
            angular
            + positional * np.outer(nearness / scales, nearness / scales)
            + np.diag(own_rad2 + extra_rad2)
        )
        information, pull = design.T @ weights @ design + prior, -design.T @ weights @ misses
        covariance = np.linalg.inv(information[:3, :3])
        mean = covariance @ pull[:3]
        residuals = misses + design[:, :3] @ mean
        # What the other rays leave unexplained of each. A ray far out is believed the less.
        left_out_rad2 = (weights @ residuals / weights.diagonal()) ** 2
        usual_rad2 = 1 / weights.diagonal() - extra_rad2
        outliers = left_out_rad2 > _OUTLIER_SIGMAS**2 * usual_rad2
        if abs(mean[2] - nearness) < 0.15 * nearness and (outliers == (extra_rad2 > 0)).all():
            break
        extra_rad2 = np.where(outliers, left_out_rad2, 0.0)
    excess = max(float(residuals @ weights @ residuals) / max(2 * count - 3, 1), 1.0)
    return Parallax(seen.position_m[-1], axes, mean, covariance * excess, information, pull)


def drift(rays: Parallax, range_m: float, on_ground: tuple[Floats, float] | None) -> Drift:
    """`on_ground` is a row and a value: what the ground's height says of the three unknowns, in sigmas."""
    information, pull = rays.information.copy(), rays.pull.copy()
    information[3:, 3:] += np.eye(2) * (range_m / _ANY_SPEED_MPS) ** 2
    if on_ground:
        row, value = on_ground
        information[:3, :3] += np.outer(row, row)
        pull[:3] += row * value
    covariance = np.linalg.inv(information)
    variances, directions = np.linalg.eigh(covariance[3:, 3:])
    return Drift((covariance @ pull)[3:] @ directions * range_m, np.sqrt(np.abs(variances)) * range_m)


def _angular_covariance(seen: Sighting, planes: Floats, gaps_s: Floats) -> Floats:
    turns = planes[:, ::-1] * [[1], [-1]]  # how a small turn about north, east or down moves each ray
    wander_rad = np.minimum(seen.attitude_sigma_rad, _WANDER_RAD)
    settled_rad = np.sqrt(seen.attitude_sigma_rad**2 - wander_rad**2)
    sensors = seen.sensor.repeat(2)
    along = planes @ (_ALONG_SHARE * (seen.tip - seen.origin))[..., None]
    aside = planes * (_ACROSS_SHARE * seen.width_rad[:, None, None])
    return (
        _shared(turns @ seen.ned_from_body * seen.mount_sigma_rad[:, None, None], sensors[:, None] == sensors)
        + _shared(turns * wander_rad[:, None], np.exp(-gaps_s / _WANDER_S))
        + _shared(turns * settled_rad[:, None], np.exp(-gaps_s / _SETTLED_S))
        + _shared(np.concatenate([along, aside], axis=2), np.exp(-gaps_s / _SHAPE_S))
    )


def _shared(effects: Floats, correlation: Floats) -> Floats:
    """The covariance of the misses, from the effect on each of some errors of unit variance."""
    flat = effects.reshape(len(correlation), -1)
    return flat @ flat.T * correlation
