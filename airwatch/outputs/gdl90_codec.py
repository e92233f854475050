"""GDL 90 messages, with no I/O."""

import binascii
import struct
from typing import NamedTuple

from airwatch.core.geodesy import FOOT_M, KNOT_MPS
from airwatch.outputs.traffic import clamp

OWNSHIP, TRAFFIC = 10, 20
ICAO_ADDRESS, SELF_ASSIGNED_ADDRESS, TRACK_FILE_ADDRESS = 0, 1, 3

_HEARTBEAT, _GEOMETRIC_ALTITUDE = 0, 11
_NO_ALTITUDE, _NO_SPEED, _NO_CLIMB, _NO_MERIT = 0xFFF, 0xFFF, 0x800, 0x7FFF

_EMERGENCIES = {"general": 1, "medical": 2, "fuel": 3, "radio": 4, "hijack": 5, "downed": 6}


class Report(NamedTuple):
    """Own-ship or traffic. Without a position, latitude, longitude and `nic` are all 0."""

    address: int
    address_type: int
    lat_deg: float = 0.0
    lon_deg: float = 0.0
    alt_pressure_m: float | None = None
    speed_mps: float | None = None
    track_deg: float | None = None
    climb_mps: float | None = None
    nic: int = 0
    nacp: int = 0
    emitter: int = 0
    callsign: str = ""
    airborne: bool = True
    extrapolated: bool = False
    alert: bool = False
    emergency: str | None = None


def frame(message: bytes) -> bytes:
    # This CRC is the message's plain remainder. The usual one first shifts the message by two bytes.
    crc = binascii.crc_hqx(message[:-2], 0) ^ int.from_bytes(message[-2:])
    body = message + crc.to_bytes(2, "little")
    return b"\x7e" + body.replace(b"\x7d", b"\x7d\x5d").replace(b"\x7e", b"\x7d\x5e") + b"\x7e"


def heartbeat(utc_s: int, *, has_position: bool, needs_attention: bool) -> bytes:
    """The time is the computer's own, so it is not marked as good UTC."""
    second = utc_s % 86_400
    status = has_position << 7 | needs_attention << 6 | 1  # initialised
    return frame(struct.pack("<BBBHH", _HEARTBEAT, status, second >> 16 << 7, second & 0xFFFF, 0))


def geometric_altitude(alt_ellipsoid_m: float, sigma_m: float | None) -> bytes:
    merit_m = _NO_MERIT if sigma_m is None else clamp(2 * sigma_m, 1, _NO_MERIT - 1)
    altitude = clamp(alt_ellipsoid_m / FOOT_M / 5, -32_768, 32_767)
    return frame(struct.pack(">BhH", _GEOMETRIC_ALTITUDE, altitude, merit_m))


def report(message_id: int, r: Report) -> bytes:
    height_m = r.alt_pressure_m
    fields = (
        (message_id, 8),
        (r.alert, 4),
        (r.address_type, 4),
        (r.address, 24),
        (int(r.lat_deg * 2**23 / 180), 24),
        (int(r.lon_deg * 2**23 / 180), 24),
        (_NO_ALTITUDE if height_m is None else clamp((height_m / FOOT_M + 1000) / 25, 0, 0xFFE), 12),
        (r.airborne << 3 | r.extrapolated << 2 | (r.track_deg is not None), 4),
        (r.nic, 4),
        (r.nacp, 4),
        (_NO_SPEED if r.speed_mps is None else clamp(r.speed_mps / KNOT_MPS, 0, 0xFFE), 12),
        (_NO_CLIMB if r.climb_mps is None else clamp(r.climb_mps / FOOT_M * 60 / 64, -510, 510), 12),
        (round((r.track_deg or 0) * 256 / 360), 8),
        (r.emitter, 8),
        (int.from_bytes(r.callsign.encode("ascii")[:8].ljust(8)), 64),
        (_EMERGENCIES.get(r.emergency or "", 0), 4),
        (0, 4),
    )
    packed = 0
    for value, bits in fields:
        packed = packed << bits | value % 2**bits
    return frame(packed.to_bytes(28))
