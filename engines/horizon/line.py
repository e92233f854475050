"""From a skyline to a straight horizon, and the attitude that it implies."""

import math

from airwatch.core.arrays import Floats, Floats32, kernel
from airwatch.core.camera import Camera
from airwatch.core.observations.camera import Horizon
from airwatch.engines.horizon.glow import measure_lean
from airwatch.engines.horizon.sky import on_plane, ramp

_MIN_CONFIDENCE = 0.25  # below it, the answer is "no horizon"
_MIN_POINTS = 10
_FLAT_LAND_SIGMA_RAD = math.radians(0.3)  # a straight skyline may still be a slope or a shore


def fit_horizon(
    pixels: Floats, certainty: float, camera: Camera, thermal: Floats32 | None = None
) -> Horizon | None:
    """`pixels` run along the skyline, with the ground to their right. A `thermal` working copy steadies roll."""
    if len(pixels) < _MIN_POINTS:
        return None
    diagonal = math.hypot(camera.width / camera.fx, camera.height / camera.fy)
    x, y, along_rad, length, spread, roughness = _fit_line(on_plane(pixels, camera), 0.0044 * diagonal)
    confidence = certainty * ramp(length / diagonal, 0.15, 0.45) * ramp(spread / length, 0.035, 0.008)
    if not confidence >= _MIN_CONFIDENCE:
        return None
    # Relief does not average out along a skyline, and what is rough is near, so stands high.
    relief_rad = 3 * roughness / length
    lean_rad = 0.0
    if thermal is not None:
        lean_rad, lean_sigma_rad = measure_lean(thermal, camera, x, y, along_rad)
        lean_rad *= relief_rad**2 / (relief_rad**2 + lean_sigma_rad**2)
        along_rad += lean_rad
    # Where the sky and the land differ on what is level, either may be the one that slants.
    sigma_rad = math.hypot(_FLAT_LAND_SIGMA_RAD, relief_rad, lean_rad / 2) / confidence
    return horizon_through(x, y, along_rad, camera, confidence, sigma_rad)


def horizon_through(
    x: float, y: float, along_rad: float, camera: Camera, confidence: float, sigma_rad: float
) -> Horizon:
    """Of a line on the undistorted plane."""
    body_from_camera = camera.body_from_camera
    # Equations 4.3 and 4.4, as the normal of the plane through the line, which any mounting can turn.
    cos, sin = math.cos(along_rad), math.sin(along_rad)
    forward, right, down = (body_from_camera @ (x * sin - y * cos, -sin, cos)).tolist()
    slope = math.tan(along_rad) * camera.fy / camera.fx
    centre = camera.pixels(body_from_camera @ (1, x, y))[0] if any(camera.distortion) else None
    u, v = (camera.cx + x * camera.fx, camera.cy + y * camera.fy) if centre is None else centre.tolist()
    return Horizon(
        slope=slope,
        intercept=v - slope * u,
        confidence=confidence,
        roll_rad=math.atan2(right, down),
        pitch_rad=math.atan2(-forward, math.hypot(right, down)),
        sigma_rad=sigma_rad,
    )


@kernel
def _fit_line(points: Floats, min_scale: float) -> tuple[float, float, float, float, float, float]:
    """A point on the line, its direction and length, and the typical and the mean distance from it.

    Least absolute distances find the line, and Cauchy weights then discount the trees and masts.
    """
    count = len(points)
    x = y = along_rad = 0.0
    spread, roughness = min_scale, 0.0
    for turn in range(24):
        cos, sin = math.cos(along_rad), math.sin(along_rad)
        scale = max(4 * spread, min_scale)
        total = sx = sy = sxx = sxy = syy = distances = roughness = 0.0
        for i in range(count):
            px, py = points[i, 0], points[i, 1]
            distance = abs((py - y) * cos - (px - x) * sin) if turn else 0.0
            weight = 1 / (distance + min_scale) if turn < 12 else 1 / (1 + (distance / scale) ** 2)
            total += weight
            distances += weight * distance
            roughness += distance / count
            sx += weight * px
            sy += weight * py
            sxx += weight * px * px
            sxy += weight * px * py
            syy += weight * py * py
        x, y, spread = sx / total, sy / total, distances / total
        along_rad = 0.5 * math.atan2(2 * (sxy - sx * y), sxx - sx * x - syy + sy * y)
    dx, dy = points[count - 1, 0] - points[0, 0], points[count - 1, 1] - points[0, 1]
    length = dx * math.cos(along_rad) + dy * math.sin(along_rad)
    return x, y, along_rad + (math.pi if length < 0 else 0.0), abs(length) + 1e-9, spread, roughness
