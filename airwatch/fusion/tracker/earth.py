"""Places in batches, each as the ellipsoid's normal there, so that no meridian or pole is special."""

import math

import numpy as np

from airwatch.core.arrays import Floats
from airwatch.core.geodesy import ecef_from_ned

_EQUATOR_M = 6_378_137.0
_ECCENTRICITY2 = 6.69437999014e-3


class Plane:
    """North and east, in metres along the ellipsoid, near one place."""

    def __init__(self, lat_deg: float, lon_deg: float) -> None:
        self.ecef_from_ned = ecef_from_ned(lat_deg, lon_deg)
        squash = 1 - _ECCENTRICITY2 * math.sin(math.radians(lat_deg)) ** 2
        east_m = _EQUATOR_M / math.sqrt(squash)
        self.radii_m = np.array([east_m * (1 - _ECCENTRICITY2) / squash, east_m])

    def offset_m(self, other: "Plane") -> Floats:
        north, east, down = (other.ecef_from_ned[:, 2] @ self.ecef_from_ned).tolist()
        return np.asarray(self.radii_m * (north, east) / -max(down, 1e-3))


def normals(ecef_from_ned: Floats, radii_m: Floats, offsets_m: Floats) -> Floats:
    """Where offsets lie, in one plane or each in its own."""
    up = (ecef_from_ned[..., :2] @ (offsets_m / radii_m)[..., None])[..., 0] - ecef_from_ned[..., 2]
    return np.asarray(up / np.sqrt((up * up).sum(1, keepdims=True)))


def degrees(normals: Floats) -> tuple[list[float], list[float]]:
    """Latitudes and longitudes."""
    x, y, z = normals.T
    return np.degrees(np.arctan2(z, np.hypot(x, y))).tolist(), np.degrees(np.arctan2(y, x)).tolist()


def ecef_m(normals: Floats, heights_m: Floats) -> Floats:
    radius_m = _EQUATOR_M / np.sqrt(1 - _ECCENTRICITY2 * normals[:, 2:] ** 2)
    return np.asarray(normals * (radius_m * (1, 1, 1 - _ECCENTRICITY2) + heights_m[:, None]))
