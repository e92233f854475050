"""Positions on the WGS 84 ellipsoid, by way of Earth-centred coordinates so that no meridian is special."""

import math

import numpy as np
import pymap3d

from airwatch.core.arrays import Floats
from airwatch.core.geometry import as_vector, rotation_from_euler
from airwatch.core.messages.base import Vector

FOOT_M = 0.3048
KNOT_MPS = 1852 / 3600
GRAVITY_MPS2 = 9.81
EARTH_RADIUS_M = 6_371_000.0  # the mean
DEGREE_M = math.radians(EARTH_RADIUS_M)  # of latitude

_WGS84 = pymap3d.Ellipsoid.from_name("wgs84")


def ecef_from_geodetic(lat_deg: float, lon_deg: float, alt_ellipsoid_m: float) -> Floats:
    return np.array(pymap3d.geodetic2ecef(lat_deg, lon_deg, alt_ellipsoid_m, _WGS84))


def geodetic_from_ecef(ecef_m: Floats) -> Vector:
    """Latitude and longitude in degrees, and height above the ellipsoid."""
    return as_vector(pymap3d.ecef2geodetic(*as_vector(ecef_m), _WGS84))


def ecef_from_ned(lat_deg: float, lon_deg: float) -> Floats:
    """The rotation that turns north-east-down vectors at that place into Earth-centred ones."""
    return rotation_from_euler(0.0, -math.radians(lat_deg + 90), math.radians(lon_deg))


def pressure_altitude_m(pressure_pa: float) -> float:
    """The standard atmosphere's height for that pressure, as a transponder reports it."""
    return 44_330.77 * (1 - math.pow(pressure_pa / 101_325, 0.190263))


def offset_geodetic(lat_deg: float, lon_deg: float, north_m: float, east_m: float) -> tuple[float, float]:
    """A step of up to a few hundred metres, good to 0.5% of its length."""
    east_deg = east_m / DEGREE_M / math.cos(math.radians(lat_deg))
    return lat_deg + north_m / DEGREE_M, math.remainder(lon_deg + east_deg, 360)
