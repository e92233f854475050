"""MAVLink 1 and 2 frames, with no I/O.

pymavlink supplies the layouts. Its stream parser is not used: after a damaged byte it skips the
length that the frame claims, good frames included, and it decodes messages that nobody reads.
"""

import mmap
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from pymavlink.dialects.v20 import ardupilotmega as dialect

__all__ = ["Encoder", "Frame", "Framer", "Packet", "dialect"]

Packet = Any  # a decoded message; pymavlink has no types

_MAGIC = re.compile(b"[\xfd\xfe]")
_V2, _SIGNED, _SIGNATURE_BYTES = 0xFD, 1, 13
_decode = dialect.MAVLink(None).decode


class Frame(NamedTuple):
    """One message whose checksum holds."""

    id: int
    sender: tuple[int, int]  # system and component
    raw: bytes

    def decode(self) -> Packet:
        return _decode(bytearray(self.raw))


class Framer:
    """Finds frames among other bytes. Between calls it keeps less than one frame."""

    def __init__(self) -> None:
        self.bad_frames = 0
        self._rest = b""

    def feed(self, data: bytes) -> list[Frame]:
        data, self._rest = self._rest + data, b""
        return [frame for _, frame in self.scan(data, whole=False)]

    def scan(self, data: bytes | mmap.mmap, *, whole: bool) -> Iterator[tuple[int, Frame]]:
        """Each frame with its offset. If `data` is `whole`, no more of it will come."""
        position = 0
        while match := _MAGIC.search(data, position):
            start, position = match.span()
            try:
                frame = self._frame_at(data, start)
            except EOFError:
                if whole:
                    continue
                self._rest = data[start:]
                return
            if frame:
                position = start + len(frame.raw)
                yield start, frame

    def _frame_at(self, data: bytes | mmap.mmap, start: int) -> Frame | None:
        v2 = data[start] == _V2
        header_bytes = 10 if v2 else 6
        if len(header := data[start : start + header_bytes]) < header_bytes:
            raise EOFError
        length, flags = header[1], header[2] if v2 else 0
        system, component, *id_bytes = header[5:] if v2 else header[3:]
        kind = dialect.mavlink_map.get(int.from_bytes(id_bytes, "little"))
        # Only MAVLink 2 may grow fields that this dialect does not know.
        if kind is None or flags > _SIGNED or (not v2 and length > kind.unpacker.size):
            return None
        crc_at = header_bytes + length
        size = crc_at + 2 + flags * _SIGNATURE_BYTES
        if len(raw := data[start : start + size]) < size:
            raise EOFError
        crc = dialect.x25crc(raw[1:crc_at] + bytes((kind.crc_extra,))).crc
        if crc != int.from_bytes(raw[crc_at : crc_at + 2], "little"):
            self.bad_frames += 1
            return None
        return Frame(kind.id, (system, component), raw)


class Encoder:
    """Numbers one sender's frames."""

    def __init__(self, component: int) -> None:
        self._state = dialect.MAVLink(None, srcComponent=component)

    def encode(self, packet: Packet, system: int, *, v1: bool = False) -> bytes:
        self._state.srcSystem = system
        raw = bytes(packet.pack(self._state, force_mavlink1=v1))
        self._state.seq = (self._state.seq + 1) % 256
        return raw
