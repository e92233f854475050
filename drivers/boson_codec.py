"""The FLIR Boson's serial protocol, with no I/O."""

import binascii
import re
import struct
from enum import IntEnum
from typing import NamedTuple

RUN_FFC, SET_FFC_MODE, GET_FFC_MODE = 0x0005_0007, 0x0005_0012, 0x0005_0013
GET_FFC_STATE = (
    0x0005_0054  # FLIR's bosonGetFfcStatus. Its GetFFCInProgress, 0x0005000C, is not typed as FfcState.
)
REQUEST, SUCCESS = 0xFFFF_FFFF, 0

_START, _END, _ESCAPE = b"\x8e", b"\xae", b"\x9e"
_STUFFED = {_START: b"\x9e\x81", _ESCAPE: b"\x9e\x91", _END: b"\x9e\xa1"}
_UNSTUFFED = {pair: byte for byte, pair in _STUFFED.items()}
_HEADER = struct.Struct(">BIII")
_MAX_FRAME_BYTES = 2048


class FfcState(IntEnum):
    """Flat-field correction: the camera closes its shutter, and its picture freezes."""

    NEVER = 0
    IMMINENT = 1
    RUNNING = 2
    DONE = 3


class FfcMode(IntEnum):
    MANUAL = 0
    AUTOMATIC = 1


class Frame(NamedTuple):
    sequence: int
    function: int
    status: int = REQUEST
    data: bytes = b""


def encode(frame: Frame) -> bytes:
    body = _HEADER.pack(0, frame.sequence, frame.function, frame.status) + frame.data
    body += _crc(body)
    return _START + re.sub(b"[\x8e\x9e\xae]", lambda byte: _STUFFED[byte[0]], body) + _END


class Framer:
    def __init__(self) -> None:
        self.bad_frames = 0
        self._rest = b""

    def feed(self, data: bytes) -> list[Frame]:
        *pieces, rest = (self._rest + data).split(_END)
        self._rest = rest[-_MAX_FRAME_BYTES:]
        frames = [_decode(piece.rpartition(_START)[2]) for piece in pieces if _START in piece]
        self.bad_frames += frames.count(None)
        return [frame for frame in frames if frame]


def _decode(stuffed: bytes) -> Frame | None:
    body = re.sub(b"\x9e[\x81\x91\xa1]", lambda pair: _UNSTUFFED[pair[0]], stuffed)
    if len(body) < _HEADER.size + 2 or body[0] != 0 or _crc(body[:-2]) != body[-2:]:
        return None
    _, sequence, function, status = _HEADER.unpack_from(body)
    return Frame(sequence, function, status, body[_HEADER.size : -2])


def _crc(body: bytes) -> bytes:
    return binascii.crc_hqx(body, 0x1D0F).to_bytes(2)
