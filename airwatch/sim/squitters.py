"""ADS-B squitters and Mode S replies, as a transponder encodes them."""

import math

from airwatch.core.geodesy import FOOT_M, KNOT_MPS
from airwatch.core.messages.base import Vector

_GENERATOR = 0x1FFF409


def squitter(icao: int, *fields: tuple[int, int]) -> bytes:
    """A DF17 frame whose 56-bit message is the (value, width) pairs given."""
    return _frame(0, (0x8D, 8), (icao, 24), *fields)


def as_df18(frame: bytes, control: int, *, imf_bit: int | None = None) -> bytes:
    """A squitter as a ground station or a beacon sends it, with that bit of its message set, counted from 1."""
    body = int.from_bytes(frame[1:11]) | (1 << 56 - imf_bit if imf_bit else 0)
    return _frame(0, (18, 5), (control, 3), (body, 80))


def all_call_reply(icao: int, radar_code: int = 0) -> bytes:
    return _frame(radar_code, (11, 5), (5, 3), (icao, 24))


def altitude_reply(icao: int, alt_pressure_m: float) -> bytes:
    steps = _altitude_steps(alt_pressure_m)
    return _frame(icao, (4, 5), (0, 14), (steps >> 5, 6), (0, 1), (steps >> 4, 1), (1, 1), (steps, 4))


def identity_reply(icao: int, squawk: str) -> bytes:
    return _frame(icao, (5, 5), (0, 14), *_squawk_bits(squawk))


def emergency_status(icao: int, state: int, squawk: str) -> bytes:
    return squitter(icao, (28, 5), (1, 3), (state, 3), *_squawk_bits(squawk), (0, 32))


def identification(icao: int, callsign: str, category: int = 1, typecode: int = 4) -> bytes:
    return squitter(icao, (typecode, 5), (category, 3), *((ord(letter), 6) for letter in callsign.ljust(8)))


def airborne_position(
    icao: int, lat_deg: float, lon_deg: float, alt_pressure_m: float, odd: bool, typecode: int = 11
) -> bytes:
    """Type codes 20 to 22 carry a GNSS height instead."""
    steps = _altitude_steps(alt_pressure_m)
    return squitter(
        icao, (typecode, 5), (0, 3), (steps >> 4, 7), (1, 1), (steps, 4), *_cpr(lat_deg, lon_deg, odd, 360)
    )


def surface_position(icao: int, lat_deg: float, lon_deg: float, odd: bool) -> bytes:
    """Standing still."""
    return squitter(icao, (7, 5), (1, 7), (0, 8), *_cpr(lat_deg, lon_deg, odd, 90))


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


def _frame(overlay: int, *fields: tuple[int, int]) -> bytes:
    """The fields, and then their parity with `overlay` added to it."""
    bits = 0
    for value, width in fields:
        bits = bits << width | value & (1 << width) - 1
    remainder = bits << 24
    while remainder >> 24:
        remainder ^= _GENERATOR << remainder.bit_length() - 25
    return (bits << 24 | remainder ^ overlay).to_bytes(sum(width for _, width in fields) // 8 + 3)


def _altitude_steps(alt_m: float) -> int:
    return round((alt_m / FOOT_M + 1000) / 25)


def _cpr(lat_deg: float, lon_deg: float, odd: bool, span_deg: int) -> tuple[tuple[int, int], ...]:
    lat_zone_deg = span_deg / (60 - odd)
    lat = round(lat_deg / lat_zone_deg * 2**17)
    lon = round(lon_deg / (span_deg / max(_longitude_zones(lat * lat_zone_deg / 2**17) - odd, 1)) * 2**17)
    return (0, 1), (odd, 1), (lat, 17), (lon, 17)


def _squawk_bits(squawk: str) -> list[tuple[int, int]]:
    """In the order of a Mode A reply's pulses: C1 A1 C2 A2 C4 A4, a gap, and B1 D1 B2 D2 B4 D4."""
    a, b, c, d = map(int, squawk)
    first, second = ([(digit >> bit, 1) for bit in range(3) for digit in pair] for pair in ((c, a), (b, d)))
    return [*first, (0, 1), *second]


def _signed(value: float, width: int) -> tuple[tuple[int, int], tuple[int, int]]:
    """A sign and a magnitude, in which 0 would mean unknown."""
    return (value < 0, 1), (min(round(abs(value)) + 1, 2**width - 1), width)


def _longitude_zones(lat_deg: float) -> int:
    if abs(lat_deg) >= 87:
        return 1
    return min(
        59, int(math.tau / math.acos(1 - (1 - math.cos(math.pi / 30)) / math.cos(math.radians(lat_deg)) ** 2))
    )
