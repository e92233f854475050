"""An SBG Ellipse's output for a known pose."""

import struct

from airwatch.core.geodesy import GRAVITY_MPS2
from airwatch.core.messages import OwnshipState
from airwatch.drivers.sbg_ecom import LAYOUTS, SYNC, crc

_FULL_SOLUTION = 0xF4  # mode 4, with attitude, heading, velocity and position valid


def encode_log(log_id: int, *values: object) -> bytes:
    payload = LAYOUTS[log_id].format.pack(*values)
    body = struct.pack("<BBH", log_id, 0, len(payload)) + payload
    return SYNC + body + struct.pack("<HB", crc(body), 0x33)


def encode_epoch(state: OwnshipState) -> bytes:
    """AIR_DATA, IMU_SHORT, EKF_NAV and EKF_EULER, for a state that has every field."""
    s, time_us = state, state.t_ns // 1000 % 2**32
    assert s.rate_body_radps and s.velocity_ned_mps and s.position_sigma_m
    assert s.alt_ellipsoid_m is not None and s.alt_msl_m is not None and s.alt_pressure_m is not None
    pressure_pa = 101_325 * (1 - s.alt_pressure_m / 44_330.77) ** 5.25588
    gyro = [round(rate * 67_108_864) for rate in s.rate_body_radps]
    navigation = (*s.velocity_ned_mps, *[s.velocity_sigma_mps] * 3, s.lat_deg, s.lon_deg, s.alt_msl_m)
    attitude = (s.roll_rad, s.pitch_rad, s.yaw_rad, s.tilt_sigma_rad, s.tilt_sigma_rad, s.yaw_sigma_rad)
    return (
        encode_log(36, time_us, 0b110, pressure_pa, s.alt_pressure_m)
        + encode_log(44, time_us, 0x3FF, 0, 0, round(-GRAVITY_MPS2 * 1_048_576), *gyro, 25 * 256)
        + encode_log(
            8, time_us, *navigation, s.alt_ellipsoid_m - s.alt_msl_m, *s.position_sigma_m, _FULL_SOLUTION
        )
        + encode_log(6, time_us, *attitude, _FULL_SOLUTION)
    )
