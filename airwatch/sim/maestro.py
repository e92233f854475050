"""A pan and tilt pair of hobby servos, and the Pololu Maestro that drives them."""

import math
import os
from collections.abc import Callable
from contextlib import suppress

from airwatch.core.clock import MS, SECOND, now_ns
from airwatch.sim.devices import SerialDevice

PAN_DEG, PAN_US = (-90, 90), (500, 2500)
TILT_DEG, TILT_US = (-63, 63), (2200, 800)  # this one is mounted the other way round

_FRAME_S, _STEP_S = 0.02, 0.002
_PROTOCOL_ERROR = 0x10
_ARGUMENT_BYTES = {0x84: 3, 0x87: 3, 0x89: 3, 0x90: 1, 0x93: 0, 0xA1: 0, 0xA2: 0}


def gimbal_keys(source: str) -> str:
    """What a configuration says of this gimbal. It knows nothing of the servos' faults."""
    return (
        f'kind = "gimbal"\nprotocol = "maestro"\nsource = "{source}"\npan_deg = {list(PAN_DEG)}\n'
        f"pan_us = {list(PAN_US)}\ntilt_deg = {list(TILT_DEG)}\ntilt_us = {list(TILT_US)}\n"
    )


class Servo:
    """Unlike the model that airwatch has of it: of second order, with a dead band and a top speed."""

    def __init__(self, lag_s: float = 0.06) -> None:
        self._lag_s, self._rate_dps = lag_s, 0.0
        self.angle_deg = 0.0

    def step(self, dt_s: float, wanted_deg: float) -> None:
        error_deg = wanted_deg - self.angle_deg
        rate_dps = math.copysign(min(max(abs(error_deg) - 0.1, 0) / self._lag_s, 350), error_deg)
        self._rate_dps += (rate_dps - self._rate_dps) * min(dt_s / 0.012, 1)
        self.angle_deg += self._rate_dps * dt_s


class Board:
    """The compact protocol, with no I/O. Channel 0 pans and channel 1 tilts."""

    def __init__(self, limits_us: tuple[int, int] = (496, 2504)) -> None:
        self._limits = [4 * limit for limit in limits_us]
        self.pulses = [0] * 6  # in quarter microseconds; none is sent at first
        self.errors = 0
        self.pan, self.tilt = Servo(), Servo()
        self._wanted_deg = [0.0, 0.0]
        self._rest = b""
        self._t_s = self._frame_s = 0.0

    def advance(self, t_s: float) -> None:
        while self._t_s + _STEP_S / 2 < t_s:
            self._t_s += _STEP_S
            if self._t_s >= self._frame_s:
                self._frame_s += _FRAME_S * 1.013  # its clock is its own
                for axis, ((low, high), (first, last)) in enumerate(((PAN_DEG, PAN_US), (TILT_DEG, TILT_US))):
                    if pulse := self.pulses[axis]:  # each is a little off its stated scale and centre
                        stated_deg = low + (high - low) * (pulse / 4 - first) / (last - first)
                        self._wanted_deg[axis] = 1.01 * stated_deg + 0.2
            self.pan.step(_STEP_S, self._wanted_deg[0])
            self.tilt.step(_STEP_S, self._wanted_deg[1])

    def feed(self, data: bytes) -> bytes:
        """Returns its replies."""
        data, reply = self._rest + data, b""
        while data and len(data) > (count := _ARGUMENT_BYTES.get(data[0], 0)):
            command, arguments, data = data[0], data[1 : count + 1], data[count + 1 :]
            if command not in _ARGUMENT_BYTES or max(arguments, default=0) > 0x7F or arguments[:1] > b"\x05":
                self.errors |= _PROTOCOL_ERROR
            elif command == 0x84:
                pulse = arguments[1] | arguments[2] << 7
                self.pulses[arguments[0]] = pulse and min(max(pulse, self._limits[0]), self._limits[1])
            elif command == 0x90:
                reply += self.pulses[arguments[0]].to_bytes(2, "little")
            elif command == 0x93:
                reply += b"\0"
            elif command == 0xA1:
                reply, self.errors = reply + self.errors.to_bytes(2, "little"), 0
        self._rest = data
        return reply


class MaestroPort(SerialDevice):
    """The board on a pseudo-terminal. `talk` takes its time and what it has heard, and gives its replies."""

    def __init__(self, talk: Callable[[float, bytes], bytes], start_ns: int) -> None:
        super().__init__(lambda _: b"", 4 * MS, start_ns)
        self._talk = talk

    @classmethod
    def alone(cls, board: Board) -> "MaestroPort":
        def talk(t_s: float, heard: bytes) -> bytes:
            board.advance(t_s)
            return board.feed(heard)

        return cls(talk, now_ns())

    def _deliver(self, t_ns: int, data: bytes) -> None:
        with suppress(BlockingIOError):
            data = os.read(self._near, 4096)
        super()._deliver(t_ns, self._talk((t_ns - self._start_ns) / SECOND, data))
