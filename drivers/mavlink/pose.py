"""An autopilot's separate messages joined into poses, with no I/O.

GLOBAL_POSITION_INT has no validity flag and MAVLink gives attitude no uncertainty, so both are
worked out from the receiver's and the estimator's own reports.
"""

import math
from collections import Counter
from typing import Any

from airwatch.core.clock import MS, SECOND
from airwatch.core.geodesy import DEGREE_M, offset_geodetic, pressure_altitude_m
from airwatch.core.geometry import euler_from_rotation, rotation_from_quaternion, wrap_rad
from airwatch.core.messages import OwnshipState
from airwatch.core.messages.base import Vector
from airwatch.drivers.mavlink.codec import Frame, Packet, dialect

COMPASS_SIGMA_DEG = 5.0

# What each message stands for, and for how long.
_ROLES = {
    dialect.MAVLINK_MSG_ID_ATTITUDE: "attitude",
    dialect.MAVLINK_MSG_ID_ATTITUDE_QUATERNION: "attitude",
    dialect.MAVLINK_MSG_ID_GLOBAL_POSITION_INT: "position",
    dialect.MAVLINK_MSG_ID_GPS_RAW_INT: "gnss",
    dialect.MAVLINK_MSG_ID_GPS2_RAW: "gnss2",
    dialect.MAVLINK_MSG_ID_SCALED_PRESSURE: "pressure",
    dialect.MAVLINK_MSG_ID_EKF_STATUS_REPORT: "estimator",
    dialect.MAVLINK_MSG_ID_ESTIMATOR_STATUS: "estimator",
    dialect.MAVLINK_MSG_ID_HEARTBEAT: "heartbeat",
}
_LIFE_NS = dict.fromkeys(_ROLES.values(), 3 * SECOND) | {"attitude": SECOND, "position": 1500 * MS}
_REBOOT_MS = 2000  # datagrams may be a little out of order; further back, the clock has restarted

# An autopilot's own sensors, assumed: levelled by hand, steered by a magnetometer.
_TILT_SIGMA_RAD = math.radians(1.0)
_VELOCITY_SIGMA_MPS = 0.5
_RANGING_SIGMA_M = 2.5  # times the dilution of precision, where a receiver states no accuracy
_LEAST_SIGMA_M = 0.5
_GNSS_LAG_S = 0.3
_ACCELERATION_MPS2 = 3.0  # what a manoeuvre adds to a position that is carried forward
_RESET_RAD = math.radians(5)
_ANGULAR_ACCELERATION_RADPS2 = 10.0
_RESET_DOUBT_NS = 2 * SECOND
_UNKNOWN_DOP = 9999


class PoseAssembler:
    """Each attitude makes a pose, stamped with the time since boot. Without attitude, each position does."""

    def __init__(self, yaw_sigma_deg: float | None = None) -> None:
        self._yaw_sigma_rad = math.radians(yaw_sigma_deg or COMPASS_SIGMA_DEG)
        self._latest: dict[str, tuple[int, Packet]] = {}
        self._now_ns = 0
        self._previous: OwnshipState | None = None
        self._reset = (0, 0.0)  # until when, and how large
        self.counters = Counter[str](reboots=0, heading_resets=0)

    def add(self, frame: Frame, arrival_ns: int) -> OwnshipState | None:
        if (role := _ROLES.get(frame.id)) is None:
            return None
        packet, self._now_ns = frame.decode(), arrival_ns
        # The first position after a gap waits, because an attitude is probably just behind it.
        alone = role == "position" and self._fresh("position") and not self._fresh("attitude")
        posing = role == "attitude" or bool(alone)
        if role in ("attitude", "position") and self._previous:
            step_ms = packet.time_boot_ms - self._previous.t_ns // MS
            if step_ms < -_REBOOT_MS:
                self._latest, self._previous = {}, None
                self.counters["reboots"] += 1
            elif step_ms < 0 or (
                step_ms == 0 and (role == "position" or self._previous.roll_rad is not None)
            ):
                posing = False  # it was overtaken, or it is the same attitude in its other form
        self._latest[role] = (arrival_ns, packet)
        if not posing:
            return None
        boot_ms = packet.time_boot_ms
        attitude = self._attitude(packet) if role == "attitude" else {}
        self._previous = OwnshipState(t_ns=boot_ms * MS, **attitude, **self._navigation(boot_ms))
        return self._previous

    def _fresh(self, role: str) -> Packet:
        arrival_ns, packet = self._latest.get(role, (0, None))
        return packet if self._now_ns - arrival_ns <= _LIFE_NS[role] else None

    def _age_s(self, role: str) -> float:
        return (self._now_ns - self._latest[role][0]) / SECOND

    def _attitude(self, packet: Packet) -> dict[str, Any]:
        estimator, beat = self._fresh("estimator"), self._fresh("heartbeat")
        starting = beat and beat.system_status in (dialect.MAV_STATE_BOOT, dialect.MAV_STATE_CALIBRATING)
        if starting or (estimator and not estimator.flags & dialect.ESTIMATOR_ATTITUDE):
            return {}
        rates = (packet.rollspeed, packet.pitchspeed, packet.yawspeed)
        if (angles := _euler(packet)) is None or not all(map(math.isfinite, angles + rates)):
            return {}
        # The magnetometer's disagreement with the estimator: under 0.5 is usual, and at 1 it is rejected.
        ratio = _stated(estimator, "compass_variance") or _stated(estimator, "mag_ratio")
        yaw_sigma_rad = self._yaw_sigma_rad * min(max(2 * ratio, 1), 6)
        return {
            "roll_rad": angles[0],
            "pitch_rad": angles[1],
            "yaw_rad": angles[2],
            "tilt_sigma_rad": _TILT_SIGMA_RAD,
            "yaw_sigma_rad": math.hypot(yaw_sigma_rad, self._reset_rad(packet.time_boot_ms, angles, rates)),
            "rate_body_radps": rates,
        }

    def _reset_rad(self, boot_ms: int, angles: Vector, rates: Vector) -> float:
        """The size of a recent step in heading that the gyros did not feel."""
        last, (roll, pitch, yaw) = self._previous, angles
        if last and last.yaw_rad is not None and last.rate_body_radps and math.cos(pitch) > 0.5:
            step_s = (boot_ms * MS - last.t_ns) / SECOND
            _, q, r = ((old + new) / 2 for old, new in zip(last.rate_body_radps, rates, strict=True))
            turn_rad = step_s * (q * math.sin(roll) + r * math.cos(roll)) / math.cos(pitch)
            jump_rad = abs(wrap_rad(yaw - last.yaw_rad - turn_rad))
            if jump_rad > _RESET_RAD + _ANGULAR_ACCELERATION_RADPS2 * step_s**2 / 4:
                self._reset = (self._now_ns + _RESET_DOUBT_NS, jump_rad)
                self.counters["heading_resets"] += 1
        return self._reset[1] if self._now_ns < self._reset[0] else 0.0

    def _navigation(self, boot_ms: int) -> dict[str, Any]:
        fields = self._position(boot_ms)
        if (air := self._fresh("pressure")) and 10 < air.press_abs < 1200:
            sink_m = fields["velocity_ned_mps"][2] * self._age_s("pressure") if fields else 0.0
            fields["alt_pressure_m"] = pressure_altitude_m(air.press_abs * 100) - sink_m
        return fields

    def _position(self, boot_ms: int) -> dict[str, Any]:
        fused = self._fresh("position")
        role = next((role for role in ("gnss", "gnss2") if _has_fix(self._fresh(role))), None)
        if not fused or not role or not _is_a_place(fused):
            return {}
        age_s, gnss = (boot_ms - fused.time_boot_ms) / 1e3, self._fresh(role)
        if abs(age_s) * SECOND > _LIFE_NS["position"]:
            return {}
        velocity = north, east, down = fused.vx / 100, fused.vy / 100, fused.vz / 100
        lat_deg, lon_deg = offset_geodetic(fused.lat / 1e7, fused.lon / 1e7, north * age_s, east * age_s)
        alt_msl_m = fused.alt / 1e3 - down * age_s
        # Until ArduPilot has a home, its "MSL" is the height above where it was switched on.
        if fused.alt == fused.relative_alt and abs(fused.alt - gnss.alt) / 1e3 > 2 * _gnss_sigma_m(gnss)[1]:
            alt_msl_m = gnss.alt / 1e3
        level_m, vertical_m = _position_sigma_m(
            (lat_deg, lon_deg, alt_msl_m), velocity, gnss, self._age_s(role) + _GNSS_LAG_S
        )
        carried_m = _ACCELERATION_MPS2 * age_s**2 / 2
        level_m = math.hypot(max(level_m, _stated(self._fresh("estimator"), "pos_horiz_accuracy")), carried_m)
        # An absent extension reads 0. Some drivers also copy the MSL height into it.
        undulation_m = (gnss.alt_ellipsoid - gnss.alt) / 1e3
        knows_ellipsoid = gnss.alt_ellipsoid != 0 and 0 < abs(undulation_m) < 120
        return {
            "lat_deg": lat_deg,
            "lon_deg": lon_deg,
            "alt_msl_m": alt_msl_m,
            "alt_ellipsoid_m": alt_msl_m + undulation_m if knows_ellipsoid else None,
            "position_sigma_m": (level_m, level_m, math.hypot(vertical_m, carried_m)),
            "velocity_ned_mps": velocity,
            "velocity_sigma_mps": math.hypot(
                max(gnss.vel_acc / 1e3, _VELOCITY_SIGMA_MPS), _ACCELERATION_MPS2 * age_s
            ),
        }


def _euler(packet: Packet) -> Vector | None:
    if packet.id == dialect.MAVLINK_MSG_ID_ATTITUDE:
        return packet.roll, packet.pitch, packet.yaw
    quaternion = (packet.q1, packet.q2, packet.q3, packet.q4)
    unit = abs(math.hypot(*quaternion) - 1) < 0.01
    return euler_from_rotation(rotation_from_quaternion(*quaternion)) if unit else None


def _stated(packet: Packet, field: str) -> float:
    """0 unless that message has the field, and a number in it."""
    value = float(getattr(packet, field, 0.0))
    return value if math.isfinite(value) else 0.0


def _is_a_place(packet: Packet) -> bool:
    return bool(packet.lat or packet.lon) and abs(packet.lat) <= 90e7 and abs(packet.lon) <= 180e7


def _has_fix(gnss: Packet) -> bool:
    return bool(gnss and gnss.fix_type >= dialect.GPS_FIX_TYPE_3D_FIX and _is_a_place(gnss))


def _gnss_sigma_m(gnss: Packet) -> tuple[float, float]:
    hdop = gnss.eph / 100 if 0 < gnss.eph < _UNKNOWN_DOP else 4.0
    vdop = gnss.epv / 100 if 0 < gnss.epv < _UNKNOWN_DOP else 2 * hdop
    return (
        max(gnss.h_acc / 1e3 or hdop * _RANGING_SIGMA_M, _LEAST_SIGMA_M),
        max(gnss.v_acc / 1e3 or vdop * _RANGING_SIGMA_M, _LEAST_SIGMA_M),
    )


def _position_sigma_m(place: Vector, velocity: Vector, gnss: Packet, lag_s: float) -> tuple[float, float]:
    """The receiver's accuracy, widened by how far the estimate lies from it.

    Either may be wrong: the receiver after a jump, the estimate as its barometer drifts.
    """
    lat_deg, lon_deg, alt_msl_m = place
    east_deg = math.remainder(lon_deg - gnss.lon / 1e7, 360) * math.cos(math.radians(lat_deg))
    apart_m = math.hypot(lat_deg - gnss.lat / 1e7, east_deg) * DEGREE_M - math.hypot(*velocity[:2]) * lag_s
    above_m = abs(alt_msl_m - gnss.alt / 1e3) - abs(velocity[2]) * lag_s
    level_m, vertical_m = _gnss_sigma_m(gnss)
    return math.hypot(level_m, max(apart_m, 0)), math.hypot(vertical_m, max(above_m, 0))
