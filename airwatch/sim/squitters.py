"""ADS-B extended squitters, as a transponder encodes them."""

import math

from airwatch.core.geodesy import FOOT_M, KNOT_MPS
from airwatch.core.messages.base import Vector

_GENERATOR = 0x1FFF409


def squitter(icao: int, *fields: tuple[int, int]) -> bytes:
    """A DF17 frame whose 56-bit message is the (value, width) pairs given."""
    bits = 0x8D << 24 | icao
    for value, width in fields:
        bits = bits << width | value & (1 << width) - 1
    remainder = bits << 24
    while remainder >> 24:
        remainder ^= _GENERATOR << remainder.bit_length() - 25
    return (bits << 24 | remainder).to_bytes(14, "big")


def identification(icao: int, callsign: str, category: int = 1) -> bytes:
    return squitter(icao, (4, 5), (category, 3), *((ord(letter), 6) for letter in callsign.ljust(8)))


def airborne_position(icao: int, lat_deg: float, lon_deg: float, alt_pressure_m: float, odd: bool) -> bytes:
    steps = round((alt_pressure_m / FOOT_M + 1000) / 25)
    lat_zone_deg = 360 / (60 - odd)
    lat = round(lat_deg / lat_zone_deg * 2**17)
    lon = round(lon_deg / (360 / max(_longitude_zones(lat * lat_zone_deg / 2**17) - odd, 1)) * 2**17)
    return squitter(
        icao, (11, 5), (0, 3), (steps >> 4, 7), (1, 1), (steps, 4), (0, 1), (odd, 1), (lat, 17), (lon, 17)
    )


def airborne_velocity(icao: int, velocity_ned_mps: Vector, ellipsoid_less_pressure_m: float) -> bytes:
    north_mps, east_mps, down_mps = velocity_ned_mps
    return squitter(
        icao,
        *((19, 5), (1, 3), (0, 2), (2, 3)),
        *_signed(east_mps / KNOT_MPS, 10),
        *_signed(north_mps / KNOT_MPS, 10),
        (0, 1),
        *_signed(-down_mps * 60 / FOOT_M / 64, 9),
        (0, 2),
        *_signed(ellipsoid_less_pressure_m / FOOT_M / 25, 7),
    )


def operational_status(icao: int, nac_p: int = 9) -> bytes:
    return squitter(icao, (31, 5), (0, 35), (2, 3), (0, 1), (nac_p, 4), (2, 2), (3, 2), (1, 1), (0, 3))


def _signed(value: float, width: int) -> tuple[tuple[int, int], tuple[int, int]]:
    """A sign and a magnitude, in which 0 would mean unknown."""
    return (value < 0, 1), (min(round(abs(value)) + 1, 2**width - 1), width)


def _longitude_zones(lat_deg: float) -> int:
    if abs(lat_deg) >= 87:
        return 1
    return min(
        59, int(math.tau / math.acos(1 - (1 - math.cos(math.pi / 30)) / math.cos(math.radians(lat_deg)) ** 2))
    )
