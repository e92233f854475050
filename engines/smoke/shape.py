"""A plume's axis and origin in the picture, after Grabe and Nuske's section II-D."""

import math
from typing import NamedTuple

import numpy as np

from airwatch.core.arrays import Floats
from airwatch.engines.smoke.regions import Region

_NEAR_CELLS = 2.5


class Shape(NamedTuple):
    """In pixels."""

    origin: Floats
    tip: Floats
    sides: Floats  # two rows
    elongation: float  # the ratio of its variances along and across
    taper: float  # the width of its wider half over that of its thinner half
    origin_sigma: float
    axis_sigma_rad: float
    origin_confidence: float


def measure_shape(region: Region) -> Shape:
    points, cell = region.centres_px, float(region.cell_px.mean())
    centre = points.mean(axis=0)
    (minor, major), axes = np.linalg.eigh(_moments(points, cell))
    axis = axes[:, 1]
    # Turned by minus the axis's angle. The paper's equations 3 and 4 turn the other way, by a misprint.
    along = (points - centre) @ axis
    halves = [points[along <= 0], points[along >= 0]]
    widths = [math.sqrt(axes[:, 0] @ _moments(half, cell) @ axes[:, 0]) for half in halves]
    taper = max(widths) / min(widths)
    if region.origin_odds is None:
        along *= 1 if widths[0] <= widths[1] else -1
        origin = points[along <= along.min() + cell].mean(axis=0)
        sigma, confidence = math.hypot(cell, 0.3 * math.sqrt(major)), 1 - 0.5 / taper**2
    else:
        origin, sigma, confidence = _believed_origin(points, region.origin_odds, cell)
    reach = float(np.linalg.norm(centre - origin))
    if reach > 0.25 * cell:
        axis = (centre - origin) / reach
    across = np.array([-axis[1], axis[0]])
    half_width = math.sqrt(3 * across @ _moments(points, cell) @ across)
    return Shape(
        origin=origin,
        tip=origin + axis * (((points - origin) @ axis).max() + cell / 2),
        sides=centre + np.outer([-half_width, half_width], across),
        elongation=float(major / minor),
        taper=taper,
        origin_sigma=sigma,
        axis_sigma_rad=math.atan2(math.hypot(sigma, 0.25 * half_width), reach),
        origin_confidence=confidence,
    )


def _moments(points: Floats, cell: float) -> Floats:
    """Each cell has a size of its own, so no variance is zero."""
    offsets = points - points.mean(axis=0) if len(points) else points
    return np.asarray(offsets.T @ offsets / max(len(points), 1) + np.eye(2) * cell**2 / 12)


def _believed_origin(points: Floats, odds: Floats, cell: float) -> tuple[Floats, float, float]:
    """The network's own choice, its spread, and the share of the belief that is at that end."""
    best = points[odds.argmax()]
    near = np.linalg.norm(points - best, axis=1) <= _NEAR_CELLS * cell
    origin = np.average(points[near], axis=0, weights=odds[near])
    centre = points.mean(axis=0)
    this_end = near | ((points - centre) @ (origin - centre) >= 0)
    variance = np.average(((points[this_end] - origin) ** 2).mean(axis=1), weights=odds[this_end])
    return origin, math.sqrt(variance + cell**2 / 4), min(max(float(odds[this_end].sum()), 0.5), 1.0)
