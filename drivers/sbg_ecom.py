"""sbgECom, the binary protocol of SBG Systems' Ellipse: bytes in, logs out."""

import binascii
import struct
from collections.abc import Iterator
from typing import NamedTuple

SYNC = b"\xff\x5a"

_END = 0x33
_MAX_PAYLOAD_BYTES = 4086
_HEADER = struct.Struct("<2sBBH")  # sync, id, class, payload length
_REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


class Frame(NamedTuple):
    id: int
    group: int  # the protocol's "class"; logs are 0
    payload: bytes


class Layout(NamedTuple):
    name: str
    format: struct.Struct
    fields: list[str]


def _layout(name: str, layout: str, fields: str) -> Layout:
    return Layout(name, struct.Struct("<I" + layout), ["time_us", *fields.split()])


# Firmware adds fields at the tail, so these are the shortest forms.
LAYOUTS = {
    1: _layout("STATUS", "HHII6x", "general com2 com aiding"),
    3: _layout("IMU_DATA", "H7f24x", "status accel_x accel_y accel_z gyro_x gyro_y gyro_z temp_c"),
    6: _layout("EKF_EULER", "6fI", "roll pitch yaw roll_std pitch_std yaw_std status"),
    7: _layout("EKF_QUAT", "7fI", "qw qx qy qz roll_std pitch_std yaw_std status"),
    8: _layout(
        "EKF_NAV",
        "6f3d4fI",
        "vel_n vel_e vel_d vel_n_std vel_e_std vel_d_std lat_deg lon_deg alt_msl undulation "
        "lat_std lon_std alt_std status",
    ),
    36: _layout("AIR_DATA", "H2f", "status pressure_pa baro_alt"),
    44: _layout("IMU_SHORT", "H6ih", "status accel_x accel_y accel_z gyro_x gyro_y gyro_z temp_c"),
}


class Log(NamedTuple):
    name: str
    values: dict[str, float]  # SI units


def crc(data: bytes | bytearray) -> int:
    """CRC-16/KERMIT, which is the standard library's CRC with every bit order reversed."""
    mirrored = binascii.crc_hqx(data.translate(_REVERSED_BITS), 0)
    return _REVERSED_BITS[mirrored >> 8] | _REVERSED_BITS[mirrored & 0xFF] << 8


class Framer:
    """Finds frames in a stream that may hold other text, and damage. It keeps at most one frame's bytes."""

    def __init__(self) -> None:
        self._buffer = bytearray()
        self.bad_frames = 0

    def feed(self, data: bytes) -> Iterator[Frame]:
        self._buffer += data
        return self._frames(more_coming=True)

    def finish(self) -> Iterator[Frame]:
        """At the end of a file: the frames that a false header was hiding."""
        return self._frames(more_coming=False)

    def _frames(self, more_coming: bool) -> Iterator[Frame]:
        buffer = self._buffer
        while (start := buffer.find(SYNC)) >= 0:
            del buffer[:start]
            if len(buffer) < _HEADER.size:
                return
            _, frame_id, group, length = _HEADER.unpack_from(buffer)
            end = _HEADER.size + length
            whole = len(buffer) >= end + 3
            if length <= _MAX_PAYLOAD_BYTES and not whole and more_coming:
                return
            if whole and buffer[end : end + 3] == struct.pack("<HB", crc(buffer[2:end]), _END):
                frame = Frame(frame_id, group, bytes(buffer[_HEADER.size : end]))
                del buffer[: end + 3]
                yield frame
            else:
                self.bad_frames += 1
                del buffer[: len(SYNC)]  # the claimed length may be false, and cover good frames
        del buffer[:-1]


def decode_log(frame: Frame) -> Log | None:
    """None for a frame that airwatch has no use for."""
    layout = LAYOUTS.get(frame.id)
    if frame.group != 0 or layout is None or len(frame.payload) < layout.format.size:
        return None
    values = dict(zip(layout.fields, layout.format.unpack_from(frame.payload), strict=True))
    if layout.name == "IMU_SHORT":
        gyro_scale = 12_304_174 if values["status"] & 1 << 10 else 67_108_864
        for axis in "xyz":
            values[f"accel_{axis}"] /= 1_048_576
            values[f"gyro_{axis}"] /= gyro_scale
        values["temp_c"] /= 256
    return Log(layout.name, values)
