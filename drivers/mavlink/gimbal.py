"""A gimbal behind a MAVLink gimbal manager (protocol v2). It steadies itself, and measures its attitude."""

import asyncio
import math

from airwatch.core.clock import MS, SECOND, now_ns
from airwatch.core.device_clock import DeviceClock
from airwatch.core.errors import DeviceError
from airwatch.core.geometry import euler_from_rotation, rotation_from_quaternion
from airwatch.core.observations.base import Aim
from airwatch.core.observations.gimbal import GimbalReading
from airwatch.core.samples import pack
from airwatch.core.settings.gimbal import GimbalSettings
from airwatch.drivers.base import DeviceSource, Link
from airwatch.drivers.mavlink.codec import Frame, Packet, dialect
from airwatch.drivers.mavlink.link import COMPONENT, link_to
from airwatch.drivers.mavlink.senders import SILENCE_NS
from airwatch.drivers.slew import READING_BYTES, Slew

_PERIOD_NS = 40 * MS
_ASKING_NS = SECOND
_UNANSWERED_NS = 4500 * MS  # just before the supervisor would give up, with a vaguer reason
_ATTITUDE, _INFORMATION, _STATUS = (
    dialect.MAVLINK_MSG_ID_GIMBAL_DEVICE_ATTITUDE_STATUS,
    dialect.MAVLINK_MSG_ID_GIMBAL_MANAGER_INFORMATION,
    dialect.MAVLINK_MSG_ID_GIMBAL_MANAGER_STATUS,
)
_LEVEL_FROM_HEADING = (
    dialect.GIMBAL_MANAGER_FLAGS_ROLL_LOCK
    | dialect.GIMBAL_MANAGER_FLAGS_PITCH_LOCK
    | dialect.GIMBAL_MANAGER_FLAGS_YAW_IN_VEHICLE_FRAME
)
_FAILURES = {
    dialect.GIMBAL_DEVICE_ERROR_FLAGS_ENCODER_ERROR: "an encoder error",
    dialect.GIMBAL_DEVICE_ERROR_FLAGS_POWER_ERROR: "a power error",
    dialect.GIMBAL_DEVICE_ERROR_FLAGS_MOTOR_ERROR: "a motor error",
    dialect.GIMBAL_DEVICE_ERROR_FLAGS_SOFTWARE_ERROR: "a software error",
    dialect.GIMBAL_DEVICE_ERROR_FLAGS_COMMS_ERROR: "a communication error",
    dialect.GIMBAL_DEVICE_ERROR_FLAGS_CALIBRATION_RUNNING: "that it is calibrating",
}
_UNCHANGED, _RELEASE = -1, -3


class Manager:
    """The conversation with a gimbal manager, with no I/O. A pilot who takes the gimbal keeps it."""

    def __init__(self, settings: GimbalSettings) -> None:
        self._slew, self._clock = Slew(settings), DeviceClock()
        self._address: tuple[int, int] | None = None
        self._device = 0
        self._owner: tuple[int, int] | None = None  # None until the manager has said
        self._reporter: tuple[int, int] | None = None
        self._reports = self._ask_due_ns = 0
        self._reading: GimbalReading | None = None
        self.failure: str | None = None

    @property
    def _in_control(self) -> bool:
        return self._address is not None and self._owner == (self._address[0], COMPONENT)

    @property
    def fault(self) -> str | None:
        if self._in_control:
            return None
        if self._owner and any(self._owner):
            return f"system {self._owner[0]}, component {self._owner[1]} controls it"
        return "its manager has not given us control"

    def receive(self, frame: Frame, arrival_ns: int) -> tuple[int, GimbalReading] | None:
        if frame.id == _INFORMATION and self._address is None:
            self._address, self._device = frame.sender, frame.decode().gimbal_device_id
            self._ask_due_ns = 0
        elif frame.id == _STATUS and frame.sender == self._address:
            if (status := frame.decode()).gimbal_device_id == self._device:
                if self._owner is None:
                    self._ask_due_ns = 0
                self._owner = status.primary_control_sysid, status.primary_control_compid
        elif frame.id == _ATTITUDE and self._address:
            return self._attitude(frame.sender, frame.decode(), arrival_ns)
        return None

    def due(self, t_ns: int, autopilot: tuple[int, int], aim: Aim | None) -> list[Packet]:
        packets = self._requests(autopilot) if t_ns >= self._ask_due_ns else []
        if packets:
            self._ask_due_ns, self._reports = t_ns + _ASKING_NS, 0
        if self._address and self._in_control and aim:
            pan_rad, tilt_rad = self._slew.step(t_ns, aim)
            # Angles alone: a manager may refuse a message that has rates as well.
            packets.append(
                dialect.MAVLink_gimbal_manager_set_pitchyaw_message(
                    *self._address, _LEVEL_FROM_HEADING, self._device, tilt_rad, pan_rad, math.nan, math.nan
                )
            )
        elif self._reading and self._reading.base == "heading":
            self._slew.angles_rad = [self._reading.euler_rad[2], self._reading.euler_rad[1]]
        return packets

    def farewell(self) -> list[Packet]:
        return [self._configure(_RELEASE, _RELEASE)] if self._in_control else []

    def _requests(self, autopilot: tuple[int, int]) -> list[Packet]:
        if self._address is None:  # any component may be the manager
            return [_command((autopilot[0], 0), dialect.MAV_CMD_REQUEST_MESSAGE, _INFORMATION)]
        packets = [self._configure(self._address[0], COMPONENT)] if self._owner == (0, 0) else []
        if self._reports < 0.7 * _ASKING_NS / _PERIOD_NS:
            reporter = self._reporter or self._address
            packets.append(
                _command(reporter, dialect.MAV_CMD_SET_MESSAGE_INTERVAL, _ATTITUDE, _PERIOD_NS / 1000)
            )
        return [*packets, _command(self._address, dialect.MAV_CMD_REQUEST_MESSAGE, _STATUS)]

    def _configure(self, system: int, component: int) -> Packet:
        assert self._address is not None
        command = dialect.MAV_CMD_DO_GIMBAL_MANAGER_CONFIGURE
        return _command(self._address, command, system, component, _UNCHANGED, _UNCHANGED, 0, 0, self._device)

    def _attitude(
        self, sender: tuple[int, int], status: Packet, arrival_ns: int
    ) -> tuple[int, GimbalReading] | None:
        # A gimbal reports under its own component id; a manager that speaks for one gives its number, or none.
        spoken_for = sender == self._address and status.gimbal_device_id in (0, self._device)
        if not (spoken_for or sender[1] == self._device) or self._reporter not in (None, sender):
            return None
        if not abs(math.hypot(*status.q) - 1) < 0.1:
            return None
        self._reporter, self._reports = sender, self._reports + 1
        failures = [text for bit, text in _FAILURES.items() if status.failure_flags & bit]
        self.failure = f"it reports {' and '.join(failures)}" if failures else None
        from_north = not status.flags & dialect.GIMBAL_DEVICE_FLAGS_YAW_IN_VEHICLE_FRAME and status.flags & (
            dialect.GIMBAL_DEVICE_FLAGS_YAW_IN_EARTH_FRAME | dialect.GIMBAL_DEVICE_FLAGS_YAW_LOCK
        )
        euler_rad = euler_from_rotation(rotation_from_quaternion(*status.q))
        self._reading = GimbalReading(euler_rad=euler_rad, base="ned" if from_north else "heading")
        return self._clock.map(status.time_boot_ms * MS, arrival_ns), self._reading


def _command(target: tuple[int, int], command: int, *parameters: float) -> Packet:
    return dialect.MAVLink_command_long_message(
        *target, command, 0, *parameters, *[0] * (7 - len(parameters))
    )


class MavlinkGimbal(DeviceSource):
    slot_bytes, period_ns = READING_BYTES, 100 * MS

    def __init__(self, settings: GimbalSettings) -> None:
        self._settings = settings
        self._mavlink = link_to(settings.source, settings.line_baud, settings.system_id)

    async def read(self, link: Link) -> None:
        mavlink, manager, loop = self._mavlink, Manager(self._settings), asyncio.get_running_loop()
        opened_ns, answered = now_ns(), False

        def receive(frame: Frame, arrival_ns: int) -> None:
            nonlocal answered
            if report := manager.receive(frame, arrival_ns):
                answered = True
                link.set_blind(manager.failure)
                link.put(report[0], pack(report[1]))

        def listen(frame: Frame, arrival_ns: int) -> None:
            if frame.id in (_ATTITUDE, _INFORMATION, _STATUS) and not loop.is_closed():
                loop.call_soon_threadsafe(receive, frame, arrival_ns)

        with mavlink.held(listen, components=True):
            try:
                while True:
                    t_ns = now_ns()
                    if (fault := mavlink.fault) and (mavlink.failure or t_ns - opened_ns > SILENCE_NS):
                        raise DeviceError(fault)
                    if not answered and t_ns - opened_ns > _UNANSWERED_NS:
                        raise DeviceError(
                            f"No gimbal answers on {mavlink.name}; check its power, and the autopilot's mount type."
                        )
                    if autopilot := mavlink.senders.autopilot:
                        mavlink.send(manager.due(t_ns, autopilot, link.cue.aim))
                    link.set_degraded(manager.fault)
                    await asyncio.sleep(_PERIOD_NS / SECOND)
            finally:
                mavlink.send(manager.farewell())
