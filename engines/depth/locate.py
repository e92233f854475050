"""Where a drone is, given its box: our way, and the four of Carrio's thesis."""

import math

import numpy as np

from airwatch.core.arrays import Array, Floats
from airwatch.core.settings.depth import Locate
from airwatch.engines.depth.image import NO_MEASUREMENT, RangeImage

_MARGIN_M = 0.5  # the thesis's delta
_CENTRE_BEHIND = 0.12  # of its width: a sensor sees only the near side


def locate(image: RangeImage, edges: Floats, members: tuple[Array, Array], method: Locate) -> Floats:
    """Forward, right and down. `edges` are left, top, right and bottom; `members` the island's rows and columns."""
    left, top, right, bottom = edges.tolist()
    if method == "island":
        y, x = members
        inside = (x + 1 > left) & (x < right) & (y + 1 > top) & (y < bottom)
        y, x = (y[inside], x[inside]) if inside.any() else members
        y, x = y[:: 1 + len(y) // 400], x[:: 1 + len(y) // 400]
        # The mean of the middle half: as proof against mismatches as the median, and finer than a disparity step.
        ordered = np.sort(image.metres[y, x])
        metres = float(ordered[len(y) // 4 : len(y) - len(y) // 4].mean())
        behind_m = _CENTRE_BEHIND * (right - left) * float(image.across_rad[y[0]]) * metres
        if image.period and right - left > image.period / 6:  # overhead, where a box says little
            return np.asarray(image.points(x + 0.5, y + 0.5, image.metres[y, x]).mean(axis=0))
        return image.points(*np.array([(left + right) / 2, (top + bottom) / 2, metres + behind_m]))
    box = image.metres[int(top) : math.ceil(bottom), int(left) : math.ceil(right)]
    y, x = np.nonzero((box > 0) & (box < NO_MEASUREMENT))
    y, x = (y + int(top), x + int(left)) if len(y) else members
    depths = image.metres[y, x]
    if method == "margin":  # equation 5.11
        chosen = np.flatnonzero(depths <= depths.min() + _MARGIN_M)
    else:  # equations 5.1 to 5.3
        quarter = np.sort(depths)[: 1 + len(depths) // 4]
        reference = {
            "nearest": quarter[0],
            "quartile-mean": quarter.mean(),
            "quartile-median": np.median(quarter),
        }
        chosen = np.argmin(abs(depths - reference[method]), keepdims=True)
    return np.asarray(image.points(x[chosen] + 0.5, y[chosen] + 0.5, depths[chosen]).mean(axis=0))


def covariance_m2(image: RangeImage, position_m: Floats, width_m: float) -> Floats:
    """Long along the ray for stereo. Which part of the drone answered is uncertain in every direction."""
    range_m = float(np.linalg.norm(position_m))
    ray = position_m / range_m
    across = (0.06 * width_m) ** 2 + 0.02**2 + (0.3 * max(image.spacing) * image.down_rad * range_m) ** 2
    along = (0.12 * width_m) ** 2 + image.sigma_m(position_m) ** 2
    return np.asarray(across * np.eye(3) + along * np.outer(ray, ray))
