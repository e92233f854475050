"""Range from the width of an object's contour and its known size."""

import math

from airwatch.core.camera import Camera
from airwatch.engines.imaging.candidates import Candidate

_LEAST_WIDTH_PX = 10.0
_MOST_SIGMA = 0.15  # the network is this unsure only when it has a part of the object, or takes in clutter
_SHAPE_SIGMA = 0.03  # an airframe that the network has not met reads a little wide or narrow, for good


def measure_range(seen: Candidate, width_m: float, camera: Camera) -> tuple[float, float] | None:
    """Range along the ray and its standard deviation. None if the contour is too small, vague, or cut by the frame."""
    x, y = seen.x + 0.5, seen.y + 0.5
    half_px = seen.width_px / 2
    inside = seen.w / 2 < x < camera.width - seen.w / 2 and seen.h / 2 < y < camera.height - seen.h / 2
    if seen.width_px < _LEAST_WIDTH_PX or seen.width_sigma > _MOST_SIGMA or not inside:
        return None
    # As an angle, since a pixel covers less of one away from the lens's axis.
    left, right = camera.directions_body([(x - half_px, y), (x + half_px, y)]).tolist()
    range_m = width_m / 2 / math.tan(math.asin(math.dist(left, right) / 2))
    return range_m, range_m * math.hypot(seen.width_sigma, _SHAPE_SIGMA)
