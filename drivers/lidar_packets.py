"""Velodyne and Ouster packets, gathered into scans by velodyne-decoder and ouster-sdk."""

from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from airwatch.core.arrays import Array
from airwatch.core.clock import SECOND
from airwatch.core.errors import InputError
from airwatch.core.files import read_text


class Scan(NamedTuple):
    t_ns: int
    points: Array  # x, y, z and, from packets, seconds from `t_ns`
    has_gaps: bool = False


def _library(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise InputError(
            f"Reading this LIDAR needs {module}; install airwatch with its `{extra}` extra."
        ) from None


class VelodyneDecoder:
    default_port = 2368
    mismatch = "carries no Velodyne packets; for an Ouster, give its metadata file"

    def __init__(self) -> None:
        self._library = _library("velodyne_decoder", "velodyne")
        self._decoder = self._new_decoder()
        self._last_us: int | None = None
        self._steps_us: list[int] = []

    def feed(self, packet: bytes, arrival_ns: int) -> Scan | None:
        """Raises ValueError for what is not a packet of this sensor."""
        if len(packet) != self._library.PACKET_SIZE or packet[0] != 0xFF:
            raise ValueError("not a data packet")
        try:
            result = self._decoder.decode(arrival_ns / SECOND, packet)
        except RuntimeError as error:
            self._decoder = self._new_decoder()  # the old one still holds the bad packet
            raise ValueError(error) from None
        # Packets leave at a steady pace, stamped in microseconds past the hour.
        stamp_us = int.from_bytes(packet[-6:-2], "little")
        if self._last_us is not None and len(self._steps_us) < 10_000:
            self._steps_us.append((stamp_us - self._last_us) % 3_600_000_000)
        self._last_us = stamp_us
        if result is None:
            return None
        steps_us, self._steps_us = self._steps_us, []
        return self._scan(*result)._replace(
            has_gaps=bool(steps_us) and max(steps_us) > 1.5 * float(np.median(steps_us))
        )

    def read_pcap(self, path: Path) -> Iterator[Scan]:
        try:
            for stamp, points in self._library.read_pcap(path):
                yield self._scan(stamp, points)
        except Exception as error:  # the capture reader's errors share no narrower base
            raise InputError(
                f"Cannot read {path} as a Velodyne capture ({error}); give a whole .pcap file."
            ) from None

    def _new_decoder(self) -> Any:
        return self._library.StreamDecoder(self._library.Config())

    @staticmethod
    def _scan(stamp: Any, points: Array) -> Scan:
        return Scan(round(stamp.host * SECOND), points[:, [0, 1, 2, 4]])


class OusterDecoder:
    default_port = 7502
    mismatch = "carries no packets that fit the Ouster metadata; give the file that this sensor wrote"

    def __init__(self, metadata: Path) -> None:
        self._core = core = _library("ouster.sdk.core", "ouster")
        core.init_logger("off")
        try:
            self._info = core.SensorInfo(read_text(metadata))
        except (RuntimeError, ValueError):
            raise InputError(f"{metadata} is not Ouster metadata; give the sensor's .json file.") from None
        self._format = core.PacketFormat(self._info)
        self._batcher, self._frame = core.FrameBatcher(self._info), core.LidarFrame(self._info)
        self._to_points = core.XYZLutFloat(self._info, use_extrinsics=False)
        self._unfinished = False

    def feed(self, packet: bytes, arrival_ns: int) -> Scan | None:
        """Raises ValueError for what is not a packet of this sensor."""
        if len(packet) != self._format.lidar_packet_size:
            raise ValueError("not a data packet")
        wrapped = self._core.LidarPacket(self._format)
        wrapped.buf[:], wrapped.host_timestamp = np.frombuffer(packet, np.uint8), arrival_ns
        return self._batch(wrapped)

    def read_pcap(self, path: Path) -> Iterator[Scan]:
        try:
            source = _library("ouster.sdk.pcap", "ouster").PcapPacketSource(
                str(path), sensor_info=[self._info]
            )
            for _, packet in source:
                if isinstance(packet, self._core.LidarPacket) and (scan := self._batch(packet)):
                    yield scan
        except (RuntimeError, ValueError) as error:
            raise InputError(
                f"Cannot read {path} as an Ouster capture ({error}); check it and its metadata."
            ) from None
        if self._unfinished and (scan := self._scan()):
            yield scan

    def _batch(self, packet: Any) -> Scan | None:
        self._unfinished = not self._batcher.batch(packet, self._frame)
        return None if self._unfinished else self._scan()

    def _scan(self) -> Scan | None:
        frame = self._frame
        valid = (frame.status & 1).astype(bool)
        if not valid.any():
            return None
        column_ns = frame.timestamp.astype(np.int64)
        points = np.empty((frame.h, frame.w, 4), np.float32)
        points[..., :3] = self._to_points(frame.field("RANGE"))
        points[..., 3] = np.where(valid, (column_ns - column_ns[valid].max()) / SECOND, np.nan)
        return Scan(int(frame.packet_timestamp.max()), points, not frame.complete())
