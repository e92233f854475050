"""An autopilot that manages a self-steadying gimbal, by MAVLink's gimbal protocol v2."""

import math
from collections.abc import Callable
from typing import Any, Literal

from pymavlink.dialects.v20 import ardupilotmega as dialect

from airwatch.core.clock import MS, SECOND, now_ns
from airwatch.core.messages import OwnshipState
from airwatch.sim.autopilot import Autopilot
from airwatch.sim.maestro import Servo

_LEVEL = dialect.GIMBAL_DEVICE_FLAGS_ROLL_LOCK | dialect.GIMBAL_DEVICE_FLAGS_PITCH_LOCK
_SUBSTEPS = 5


class GimbalManager(Autopilot):
    """The gimbal reports under its own component id, once a second until it is asked for more."""

    def __init__(
        self, state_at: Callable[[int], OwnshipState], wire: Literal["serial", "udpin", "udpout"] = "serial"
    ) -> None:
        super().__init__(state_at, wire)
        self._gimbal = dialect.MAVLink(self, self._mavlink.srcSystem, dialect.MAV_COMP_ID_GIMBAL)
        self.pan, self.tilt = Servo(0.04), Servo(0.04)  # from the heading, and from the horizon
        self.owner = (0, 0)
        self.failure_flags = 0
        self.reports_from_north = self.gimbal_silent = False
        self._wanted_deg = (0.0, 0.0)
        self._report_ns, self._report_due_ns = SECOND, 0

    def _deliver(self, t_ns: int, data: None) -> None:
        super()._deliver(t_ns, data)
        for _ in range(_SUBSTEPS):
            for servo, wanted_deg in zip((self.pan, self.tilt), self._wanted_deg, strict=True):
                servo.step(self._period_ns / SECOND / _SUBSTEPS, wanted_deg)
        if t_ns >= self._report_due_ns and not self.gimbal_silent:
            self._report_due_ns = t_ns + self._report_ns - MS
            self._report(t_ns)

    def _report(self, t_ns: int) -> None:
        yaw_rad, flags = math.radians(self.pan.angle_deg), dialect.GIMBAL_DEVICE_FLAGS_YAW_IN_VEHICLE_FRAME
        if self.reports_from_north:
            yaw_rad, flags = (
                yaw_rad + (self._state_at(t_ns).yaw_rad or 0),
                dialect.GIMBAL_DEVICE_FLAGS_YAW_LOCK,
            )
        pitch_rad = math.radians(self.tilt.angle_deg)
        sp, cp, sy, cy = (f(angle / 2) for angle in (pitch_rad, yaw_rad) for f in (math.sin, math.cos))
        quaternion, unknown = (cp * cy, -sp * sy, sp * cy, cp * sy), [math.nan] * 3
        self._gimbal.gimbal_device_attitude_status_send(
            0, 0, self._boot_ms(t_ns), _LEVEL | flags, quaternion, *unknown, self.failure_flags
        )

    def _boot_ms(self, t_ns: int) -> int:
        return (t_ns - self._boot_ns) // MS

    def _obey(self, packet: Any) -> None:
        super()._obey(packet)
        name, device = packet.get_type(), dialect.MAV_COMP_ID_GIMBAL
        sender = packet.get_srcSystem(), packet.get_srcComponent()
        if name == "GIMBAL_MANAGER_SET_PITCHYAW" and sender == self.owner:
            self._wanted_deg = math.degrees(packet.yaw), math.degrees(packet.pitch)
        if name != "COMMAND_LONG" or packet.target_system != self._mavlink.srcSystem:
            return
        match packet.command, int(packet.param1):
            case dialect.MAV_CMD_REQUEST_MESSAGE, dialect.MAVLINK_MSG_ID_GIMBAL_MANAGER_INFORMATION:
                limits_rad = (0, 0, -math.pi / 2, math.pi / 4, -math.pi, math.pi)
                self._mavlink.gimbal_manager_information_send(
                    self._boot_ms(now_ns()), 0x7E0, device, *limits_rad
                )
            case dialect.MAV_CMD_REQUEST_MESSAGE, dialect.MAVLINK_MSG_ID_GIMBAL_MANAGER_STATUS:
                self._mavlink.gimbal_manager_status_send(
                    self._boot_ms(now_ns()), _LEVEL, device, *self.owner, 0, 0
                )
            case dialect.MAV_CMD_SET_MESSAGE_INTERVAL, dialect.MAVLINK_MSG_ID_GIMBAL_DEVICE_ATTITUDE_STATUS:
                self._report_ns, self._report_due_ns = round(packet.param2 * 1000), 0
            case dialect.MAV_CMD_DO_GIMBAL_MANAGER_CONFIGURE, -3:
                self.owner = (0, 0) if sender == self.owner else self.owner
            case dialect.MAV_CMD_DO_GIMBAL_MANAGER_CONFIGURE, system if system >= 0:
                self.owner = system, int(packet.param2)
