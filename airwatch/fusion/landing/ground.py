"""A point along a ray, weighed by parallax and by the ground together.

A shallow ray may graze a ridge and meet the ground again far behind it, so every range is tried.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from airwatch.core.arrays import Floats
from airwatch.fusion.landing.parallax import FURTHEST_M, NEAREST_M, Parallax

Clearance = Callable[[Floats], Floats]  # of each row of points above the ground, or NaN where that is unknown

_STEPS = np.linspace(0, 1, 240)
_SPAN_SIGMAS, _HIDDEN_SIGMAS = 5.0, 3.0
_ANY_HEIGHT_M = 100.0  # as a sigma, where the elevation model has no data


class Fix(NamedTuple):
    position_m: Floats
    covariance_m2: Floats
    range_m: float
    range_sigma_m: float
    on_ground: tuple[Floats, float] | None = None  # as `drift` takes it; None if the ground had no say
    misfit_sigmas: float = 0.0  # between parallax and the ground
    clearance_m: float = 0.0  # by parallax alone


def locate(rays: Parallax, clearance: Clearance | None, ground_sigma_m: float) -> Fix | None:
    """None if the rays meet behind the camera, or too far off."""
    nearness, sigma = rays.mean[2], np.sqrt(rays.covariance[2, 2])
    most = min(nearness + _SPAN_SIGMAS * sigma, 1 / NEAREST_M)
    least = max(nearness - _SPAN_SIGMAS * sigma, 1 / FURTHEST_M)
    if not most > least:
        return None
    ranges_m = (most / least) ** _STEPS / most
    gain = rays.covariance[:2, 2] / sigma**2
    offsets_rad = rays.mean[:2] + np.outer(1 / ranges_m - nearness, gain)
    points_m = rays.start_m + ranges_m[:, None] * (offsets_rad @ rays.axes[:2] + rays.axes[2])
    # Of the ray's direction, once the range is given.
    spread = rays.axes[:2].T @ (rays.covariance[:2, :2] - np.outer(gain, gain) * sigma**2) @ rays.axes[:2]
    costs = ((1 / ranges_m - nearness) / sigma) ** 2
    alone = _blend(points_m, ranges_m, np.exp(-costs / 2), spread)
    if clearance is None or np.isnan(above_m := clearance(points_m)).all():
        return alone

    known = ~np.isnan(above_m)
    steps_m = np.nan_to_num(np.gradient(above_m))
    variances_m2 = ranges_m**2 * spread[2, 2] + ground_sigma_m**2 + steps_m**2 / 4
    above_m = np.nan_to_num(above_m)
    sigmas = above_m / np.sqrt(variances_m2)
    # What lies behind a hill cannot have been seen.
    buried = np.maximum(-np.minimum.accumulate(sigmas) - _HIDDEN_SIGMAS, 0)
    misfits = costs + np.maximum(sigmas**2, (buried + _HIDDEN_SIGMAS * (buried > 0)) ** 2)
    weights = np.exp((misfits.min() - misfits) / 2) / np.where(known, np.sqrt(variances_m2), _ANY_HEIGHT_M)
    best, shifts = int(weights.argmax()), known * ranges_m**2 / variances_m2
    points_m = points_m + np.outer(shifts * above_m, spread[2])
    fix = _blend(points_m, ranges_m, weights, spread - shifts[best] * np.outer(spread[2], spread[2]))
    if not known[best]:
        return fix
    # The ground as a plane at the best range.
    per_nearness = steps_m[best] / np.gradient(1 / ranges_m)[best]
    per_offset = -ranges_m[best] * rays.axes[:2, 2]
    row = np.r_[per_offset, per_nearness - per_offset @ gain]
    value = row @ np.r_[offsets_rad[best], 1 / ranges_m[best]] - above_m[best]
    return fix._replace(
        on_ground=(row / ground_sigma_m, float(value) / ground_sigma_m),
        misfit_sigmas=float(np.sqrt(misfits[best])),
        clearance_m=float(above_m[costs.argmin()]),
    )


def _blend(points_m: Floats, ranges_m: Floats, weights: Floats, spread_rad2: Floats) -> Fix:
    weights = weights / weights.sum()
    mean_m, range_m = weights @ points_m, float(weights @ ranges_m)
    apart_m = points_m - mean_m
    covariance_m2 = apart_m.T * weights @ apart_m + weights @ ranges_m**2 * spread_rad2
    return Fix(mean_m, covariance_m2, range_m, float(np.sqrt(weights @ (ranges_m - range_m) ** 2)))
