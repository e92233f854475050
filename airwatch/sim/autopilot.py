"""A MAVLink autopilot, on a pseudo-terminal or a loopback UDP port. It speaks through pymavlink's own parser."""

import os
import socket
import tty
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal

from pymavlink.dialects.v20 import ardupilotmega as dialect

from airwatch.core.clock import MS, SECOND, now_ns
from airwatch.core.messages import OwnshipState
from airwatch.sim.devices import Device

_TICK_NS = 10 * MS


def describe(state: OwnshipState, boot_ms: int) -> dict[int, Any]:
    """The messages that tell of a state that has every field, by their ids."""
    s = state
    assert s.rate_body_radps and s.velocity_ned_mps and s.position_sigma_m
    assert s.lat_deg is not None and s.lon_deg is not None
    assert s.alt_ellipsoid_m is not None and s.alt_msl_m is not None and s.alt_pressure_m is not None
    place = (round(s.lat_deg * 1e7), round(s.lon_deg * 1e7), round(s.alt_msl_m * 1e3))
    velocity = [round(part * 100) for part in s.velocity_ned_mps]
    extensions = [round(metres * 1e3) for metres in (s.alt_ellipsoid_m, *s.position_sigma_m[1:])]
    pressure_hpa = 1013.25 * (1 - s.alt_pressure_m / 44_330.77) ** 5.25588
    packets = (
        dialect.MAVLink_heartbeat_message(
            dialect.MAV_TYPE_QUADROTOR, dialect.MAV_AUTOPILOT_ARDUPILOTMEGA, 0, 0, 4, 3
        ),
        dialect.MAVLink_gps_raw_int_message(boot_ms * 1000, 3, *place, 80, 120, 0, 0, 14, *extensions),
        dialect.MAVLink_scaled_pressure_message(boot_ms, pressure_hpa, 0, 2000),
        dialect.MAVLink_ekf_status_report_message(0x33F, 0.1, 0.1, 0.1, 0.1, 0),
        dialect.MAVLink_global_position_int_message(boot_ms, *place, 120_000, *velocity, 65_535),
        dialect.MAVLink_attitude_message(boot_ms, s.roll_rad, s.pitch_rad, s.yaw_rad, *s.rate_body_radps),
    )
    return {packet.id: packet for packet in packets}


class Autopilot(Device[None]):
    """Like ArduPilot on a fresh port, it sends only heartbeats until it is asked. `received` keeps what it heard.

    With `udpout` the daemon calls it; with `udpin` it calls the daemon, on `port`.
    """

    def __init__(
        self,
        state_at: Callable[[int], OwnshipState],
        wire: Literal["serial", "udpin", "udpout"],
        port: int = 0,
        system: int = 1,
    ) -> None:
        super().__init__(lambda _: None, _TICK_NS, now_ns())
        self._state_at = state_at
        self._mavlink = dialect.MAVLink(self, system, dialect.MAV_COMP_ID_AUTOPILOT1)
        self._mavlink.robust_parsing = True
        self.received = deque[Any](maxlen=10_000)
        self.answers_timesync = True
        self.reboot(uptime_ns=100 * SECOND)
        self._socket = self._peer = None
        if wire == "serial":
            self._near, self._far = os.openpty()
            tty.setraw(self._far)
            os.set_blocking(self._near, False)
            self.source = os.ttyname(self._far)
        else:
            self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
            self._socket.bind(("127.0.0.1", port if wire == "udpout" else 0))
            self._peer = ("127.0.0.1", port) if wire == "udpin" else None
            self.source = f"{wire}://127.0.0.1:{port or self._socket.getsockname()[1]}"

    def reboot(self, uptime_ns: int = SECOND) -> None:
        self._boot_ns = now_ns() - uptime_ns
        self._streams = {dialect.MAVLINK_MSG_ID_HEARTBEAT: [SECOND // 2, 0]}  # period, and when next due

    def heard(self, name: str) -> list[Any]:
        return [packet for packet in list(self.received) if packet.get_type() == name]

    def write(self, data: bytes) -> None:
        with suppress(BlockingIOError):
            if self._socket is None:
                os.write(self._near, data)
            elif self._peer:
                self._socket.sendto(data, self._peer)

    def _read(self) -> bytes:
        with suppress(BlockingIOError):
            if self._socket is None:
                return os.read(self._near, 4096)
            data, self._peer = self._socket.recvfrom(4096)
            return data
        return b""

    def _deliver(self, t_ns: int, data: None) -> None:
        while incoming := self._read():
            for packet in self._mavlink.parse_buffer(incoming) or ():
                self._obey(packet)
        boot_ms = (now_ns() - self._boot_ns) // MS
        t_ns = self._boot_ns + boot_ms * MS
        if due := {key: stream for key, stream in self._streams.items() if t_ns >= stream[1]}:
            for key, packet in describe(self._state_at(t_ns), boot_ms).items():
                if key in due:
                    due[key][1] = max(due[key][1] + due[key][0], t_ns)
                    self._mavlink.send(packet)

    def _obey(self, packet: Any) -> None:
        self.received.append(packet)
        name = packet.get_type()
        if name == "TIMESYNC" and packet.tc1 == 0 and self.answers_timesync:
            self._mavlink.timesync_send(now_ns() - self._boot_ns, packet.ts1)
        elif name == "ADSB_VEHICLE":  # passed on to every port, as both firmwares can
            self._mavlink.adsb_vehicle_send(
                *(b"" if f == "callsign" else getattr(packet, f) for f in packet.fieldnames)
            )
        elif (
            name == "COMMAND_LONG"
            and packet.command == dialect.MAV_CMD_SET_MESSAGE_INTERVAL
            and packet.target_system == self._mavlink.srcSystem
        ):
            self._streams[int(packet.param1)] = [round(packet.param2 * 1000), 0]
            self._mavlink.command_ack_send(packet.command, dialect.MAV_RESULT_ACCEPTED)

    def _release(self) -> None:
        if self._socket:
            self._socket.close()
        else:
            os.close(self._near)
            os.close(self._far)
