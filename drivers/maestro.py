"""Two servos on a Pololu Maestro, in its compact protocol. It reports the pulses that it sends, not angles."""

import asyncio
import struct

from airwatch.core.clock import MS, SECOND, now_ns
from airwatch.core.errors import DeviceError
from airwatch.core.observations.base import Aim
from airwatch.core.observations.gimbal import GimbalReading
from airwatch.core.samples import pack
from airwatch.core.settings.gimbal import GimbalSettings
from airwatch.drivers.base import DeviceSource, Link
from airwatch.drivers.slew import READING_BYTES, Slew
from airwatch.drivers.streams import serial_stream

SET_TARGET, GET_POSITION, GET_ERRORS = 0x84, 0x90, 0xA1
PERIOD_NS = 20 * MS
REPLY = struct.Struct("<3H")  # two pulses in quarter microseconds, and the error bits

_PATIENCE_S = 0.5
_ERROR_LIMIT, _PULSE_LIMIT = 1 << 9, 1 << 14  # it has nine error bits, and takes pulses in 14
_FAULT_SHOWN = 50  # exchanges


class Exchange:
    """The conversation, with no I/O: each request has one reply."""

    def __init__(self, settings: GimbalSettings) -> None:
        self._channels, self._slew = settings.channels, Slew(settings)
        self._source = settings.source
        self._axes = list(zip(settings.travel_rad, (settings.pan_us, settings.tilt_us), strict=True))
        self._started = False
        self._sent: list[list[int]] = []  # the last two pairs of pulses
        self._errors = self._clipped = 0  # exchanges for which each is still shown
        self._error_bits = 0

    @property
    def fault(self) -> str | None:
        if self._errors:
            return f"the Maestro reports errors {self._error_bits:#06x}; check its cable and serial settings"
        if self._clipped > _FAULT_SHOWN:
            return (
                "the Maestro holds back its pulses; widen its channels' limits, and lift their speed limits"
            )
        return None

    def request(self, t_ns: int, aim: Aim | None) -> bytes:
        """It asks before it sets, so that the reply tells what has driven the servos until now."""
        request = bytes((GET_POSITION, self._channels[0], GET_POSITION, self._channels[1], GET_ERRORS))
        if not self._started:
            return request
        pulses = [
            round(4 * (first + (last - first) * (angle - low) / (high - low)))
            for angle, ((low, high), (first, last)) in zip(
                self._slew.step(t_ns, aim), self._axes, strict=True
            )
        ]
        self._sent = [*self._sent[-1:], pulses]
        for channel, pulse in zip(self._channels, pulses, strict=True):
            request += bytes((SET_TARGET, channel, pulse & 0x7F, pulse >> 7))
        return request

    def reply(self, data: bytes) -> GimbalReading | None:
        """None while a servo gets no pulses, and so may be anywhere."""
        *pulses, errors = REPLY.unpack(data)
        if errors >= _ERROR_LIMIT or max(pulses) >= _PULSE_LIMIT:
            raise DeviceError(f"{self._source} answers as no Maestro does; check its cable and `baud`.")
        if self._started and errors:  # the first reading only clears what came before us
            self._errors, self._error_bits = _FAULT_SHOWN, errors
        else:
            self._errors = max(self._errors - 1, 0)
        self._clipped = self._clipped + 1 if self._sent and pulses not in self._sent else 0
        started, self._started = self._started, True
        if not all(pulses):
            return None
        pan_rad, tilt_rad = (
            low + (high - low) * (pulse / 4 - first) / (last - first)
            for pulse, ((low, high), (first, last)) in zip(pulses, self._axes, strict=True)
        )
        if not started:
            self._slew.angles_rad = [pan_rad, tilt_rad]
        return GimbalReading(euler_rad=(0.0, tilt_rad, pan_rad), measured=False)


class Maestro(DeviceSource):
    slot_bytes, period_ns = READING_BYTES, PERIOD_NS

    def __init__(self, settings: GimbalSettings) -> None:
        self._settings = settings

    async def read(self, link: Link) -> None:
        exchange, source = Exchange(self._settings), self._settings.source
        async with serial_stream(source, self._settings.line_baud) as (reader, writer):
            while True:
                t_ns = now_ns()
                writer.write(exchange.request(t_ns, link.cue.aim))
                try:
                    async with asyncio.timeout(_PATIENCE_S):
                        reply = await reader.read(64)
                        reply += await reader.readexactly(max(REPLY.size - len(reply), 0))
                except TimeoutError:
                    raise DeviceError(
                        f'{source} does not answer; set the Maestro to "USB Dual Port", and use its first port.'
                    ) from None
                except (asyncio.IncompleteReadError, OSError):
                    raise DeviceError(f"{source} has closed; check its cable.") from None
                if len(reply) > REPLY.size:  # replies have no framing, so only a fresh start is safe
                    raise DeviceError(f"{source} sends more than was asked; check that it is a Maestro.")
                if reading := exchange.reply(reply):
                    link.put(t_ns, pack(reading))
                link.set_degraded(exchange.fault)
                await asyncio.sleep((t_ns + PERIOD_NS - now_ns()) / SECOND)
