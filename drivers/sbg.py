"""An SBG Ellipse INS, on a serial port or recorded to a file."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from airwatch.core.clock import MS, SECOND, now_ns
from airwatch.core.device_clock import DeviceClock
from airwatch.core.errors import DeviceError, InputError
from airwatch.core.files import check_readable
from airwatch.core.geodesy import offset_geodetic, pressure_altitude_m
from airwatch.core.geometry import euler_from_rotation, rotation_from_quaternion
from airwatch.core.messages import OwnshipState
from airwatch.core.samples import Sample, pack
from airwatch.core.settings.ins import InsSettings
from airwatch.drivers.base import DeviceSource, FileSource, Link
from airwatch.drivers.sbg_ecom import Frame, Framer, Log, decode_log
from airwatch.drivers.streams import serial_stream

POSE_BYTES = 1024

_ATTITUDE_VALID, _HEADING_VALID, _VELOCITY_VALID, _POSITION_VALID = 1 << 4, 1 << 5, 1 << 6, 1 << 7
_PRESSURE_VALID = 1 << 1
_ATTITUDE_LOGS = ("EKF_QUAT", "EKF_EULER")
_FRESH_US = {"IMU": 100_000, "EKF_NAV": 1_100_000, "AIR_DATA": 2_100_000}
_REBOOT_US = 500_000  # logs may be a little out of order; further back, the clock has restarted


class PoseAssembler:
    """Joins the Ellipse's separate logs into poses, on the device's own unwrapped clock.

    Each attitude log makes a pose, with the newest navigation log carried forward to its time.
    """

    def __init__(self) -> None:
        self._latest: dict[str, tuple[int, dict[str, float]]] = {}
        self._stamp_us: int | None = None
        self._time_us = 0
        self._posed_us = -1

    def add(self, frame: Frame) -> OwnshipState | None:
        log = decode_log(frame)
        if log is None or not all(map(math.isfinite, log.values.values())):
            return None
        if log.name != "AIR_DATA":  # its stamp can be a delay instead of a time
            self._advance(int(log.values["time_us"]))
        self._latest["IMU" if log.name.startswith("IMU") else log.name] = (self._time_us, log.values)
        if log.name not in _ATTITUDE_LOGS or self._time_us <= self._posed_us:
            return None
        self._posed_us = self._time_us
        return OwnshipState(
            t_ns=self._time_us * 1000, **_attitude(log), **self._navigation(), **self._extras()
        )

    def _advance(self, stamp_us: int) -> None:
        """The stamp wraps every 71.6 minutes and restarts with the device; our count does neither."""
        step_us = 0 if self._stamp_us is None else (stamp_us - self._stamp_us + 2**31) % 2**32 - 2**31
        if not -_REBOOT_US < step_us < 60_000_000:
            self._latest.clear()
            step_us = _REBOOT_US
        self._stamp_us = stamp_us
        self._time_us += step_us

    def _fresh(self, name: str) -> tuple[float, dict[str, float]] | None:
        time_us, values = self._latest.get(name, (-(2**62), {}))
        return (
            ((self._time_us - time_us) / 1e6, values) if self._time_us - time_us <= _FRESH_US[name] else None
        )

    def _navigation(self) -> dict[str, Any]:
        if not (fresh := self._fresh("EKF_NAV")):
            return {}
        (age_s, nav), fields = fresh, dict[str, Any]()
        status, velocity = int(nav["status"]), (0.0, 0.0, 0.0)
        if status & 0xF == 4 and status & _VELOCITY_VALID:
            velocity = (nav["vel_n"], nav["vel_e"], nav["vel_d"])
            sigma_mps = max(nav["vel_n_std"], nav["vel_e_std"], nav["vel_d_std"])
            fields |= {"velocity_ned_mps": velocity, "velocity_sigma_mps": sigma_mps}
        if status & 0xF == 4 and status & _POSITION_VALID:
            lat_deg, lon_deg = offset_geodetic(
                nav["lat_deg"], nav["lon_deg"], velocity[0] * age_s, velocity[1] * age_s
            )
            alt_msl_m = nav["alt_msl"] - velocity[2] * age_s
            fields |= {
                "lat_deg": lat_deg,
                "lon_deg": lon_deg,
                "alt_msl_m": alt_msl_m,
                "alt_ellipsoid_m": alt_msl_m + nav["undulation"],
                "position_sigma_m": (nav["lat_std"], nav["lon_std"], nav["alt_std"]),
            }
        return fields

    def _extras(self) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        if imu := self._fresh("IMU"):
            fields["rate_body_radps"] = tuple(imu[1][f"gyro_{axis}"] for axis in "xyz")
        # From the pressure itself: the device's own altitude follows a setting that we cannot see.
        if (
            (air := self._fresh("AIR_DATA"))
            and int(air[1]["status"]) & _PRESSURE_VALID
            and air[1]["pressure_pa"] > 0
        ):
            fields["alt_pressure_m"] = pressure_altitude_m(air[1]["pressure_pa"])
        return fields


def _attitude(log: Log) -> dict[str, Any]:
    values, status = log.values, int(log.values["status"])
    if status & 0xF == 0 or not status & _ATTITUDE_VALID:
        return {}
    if log.name == "EKF_EULER":
        roll, pitch, yaw = values["roll"], values["pitch"], values["yaw"]
    elif abs(math.hypot(*(quaternion := [values[f"q{part}"] for part in "wxyz"])) - 1) < 0.01:
        roll, pitch, yaw = euler_from_rotation(rotation_from_quaternion(*quaternion))
    else:
        return {}
    fields = {
        "roll_rad": roll,
        "pitch_rad": pitch,
        "tilt_sigma_rad": max(values["roll_std"], values["pitch_std"]),
    }
    if status & 0xF >= 2 and status & _HEADING_VALID:
        fields |= {"yaw_rad": yaw, "yaw_sigma_rad": values["yaw_std"]}
    return fields


class SbgPort(DeviceSource):
    slot_bytes, period_ns = POSE_BYTES, 20 * MS

    def __init__(self, settings: InsSettings) -> None:
        self._settings = settings

    async def read(self, link: Link) -> None:
        device, baud = self._settings.source, self._settings.baud
        framer, poses, clock = Framer(), PoseAssembler(), DeviceClock()
        async with serial_stream(device, baud) as (reader, _):
            unused_since_ns, bad_before = None, self.counters.get("bad_frames", 0)
            while data := await reader.read(4096):
                arrival_ns = now_ns()
                unused_since_ns = unused_since_ns or arrival_ns
                for pose in filter(None, map(poses.add, framer.feed(data))):
                    link.put(clock.map(pose.t_ns, arrival_ns), pack(pose))
                    unused_since_ns = None
                self.counters["bad_frames"] = bad_before + framer.bad_frames
                if unused_since_ns and arrival_ns - unused_since_ns > SECOND:
                    raise DeviceError(
                        f"{device} sends no attitude at {baud} baud; check `baud` and enable EKF_QUAT."
                    )
        raise DeviceError(f"{device} has gone; check its cable.")


class SbgFile(FileSource):
    slot_bytes, period_ns = POSE_BYTES, 100 * MS

    def __init__(self, path: Path) -> None:
        check_readable(path)
        self._path = path
        if next(self.samples(), None) is None:
            raise InputError(
                f"{path} holds no sbgECom attitude; record the port with EKF_QUAT or EKF_EULER enabled."
            )

    def samples(self) -> Iterator[Sample]:
        for seq, pose in enumerate(filter(None, map(PoseAssembler().add, self._frames()))):
            yield Sample(pose.t_ns, pack(pose), seq)

    def _frames(self) -> Iterator[Frame]:
        framer = Framer()
        with self._path.open("rb") as file:
            while data := file.read(65_536):
                yield from framer.feed(data)
                self.counters["bad_frames"] = framer.bad_frames
        yield from framer.finish()
