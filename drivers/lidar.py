"""LIDARs: which source a configuration names, and files of points."""

import socket
import threading
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from airwatch.core.arrays import Array, Floats32, kernel
from airwatch.core.clock import SECOND, now_ns
from airwatch.core.errors import DeviceError, InputError
from airwatch.core.files import check_readable, read_numpy
from airwatch.core.ranging import MAX_SCAN_POINTS
from airwatch.core.samples import Sample
from airwatch.core.settings.ranging import LidarSourceSettings
from airwatch.drivers.base import (
    LONGEST_GAP_NS,
    BlockingSource,
    Link,
    PeekedFile,
    Source,
    is_device,
)
from airwatch.drivers.images import list_files, read_array
from airwatch.drivers.lidar_packets import OusterDecoder, Scan, VelodyneDecoder
from airwatch.drivers.ring_source import RingSource
from airwatch.drivers.streams import host_and_port

SCAN_SUFFIXES = frozenset({".bin", ".npy"})
SEQUENCE_SUFFIXES = frozenset({".pcap", ".npz"})

_SLOT_BYTES = 16 * MAX_SCAN_POINTS
_MAX_COLUMNS = 16
_MAX_USUAL_RANGE_M, _MAX_USUAL_PERIOD_S = 400, 20
_RECEIVE_BUFFER_BYTES = 8 << 20


def open_lidar(settings: LidarSourceSettings) -> Source:
    if settings.source.startswith("ring:"):
        prepare = partial(as_scan, origin=settings.source, timed=True)
        return RingSource(settings.source, _SLOT_BYTES, round(SECOND / settings.rate_hz), prepare)
    if settings.source.startswith("udp://"):
        return LidarSocket(settings)
    if settings.path is None or is_device(settings.path):
        raise InputError(
            f"A LIDAR cannot read {settings.source}; give udp://ADDRESS:PORT, files or ring:NAME."
        )
    return LidarFile(settings.path, settings)


def as_scan(points: Array, origin: object, *, timed: bool) -> Floats32:
    """Rows of x, y, z and time, without those that hold no return. Only if `timed` is a fourth column the time."""
    if points.ndim not in (2, 3) or not 3 <= points.shape[-1] <= _MAX_COLUMNS or points.dtype.kind != "f":
        raise InputError(
            f"{origin} holds {points.dtype} of shape {points.shape}; give float rows of x, y, z in metres."
        )
    points = points.reshape(-1, points.shape[-1])
    if len(points) > MAX_SCAN_POINTS:
        raise InputError(f"{origin} has a scan of {len(points)} points; thin it to {MAX_SCAN_POINTS}.")
    return _returns(np.ascontiguousarray(points, np.float32), timed and points.shape[1] > 3)


@kernel
def _returns(points: Floats32, timed: bool) -> Floats32:
    scan, count = np.empty((len(points), 4), np.float32), 0
    for row in range(len(points)):
        x, y, z = points[row, 0], points[row, 1], points[row, 2]
        t = points[row, 3] if timed else np.float32(0)
        scan[count, 0], scan[count, 1], scan[count, 2], scan[count, 3] = x, y, z, t
        count += int(0 < abs(x) + abs(y) + abs(z) < np.inf and abs(t) < np.inf)
    return scan[:count]


def _decoder(settings: LidarSourceSettings) -> OusterDecoder | VelodyneDecoder:
    return OusterDecoder(settings.metadata) if settings.metadata else VelodyneDecoder()


class LidarSocket(BlockingSource):
    """The packets that a LIDAR sends to one of this machine's addresses."""

    slot_bytes = _SLOT_BYTES

    def __init__(self, settings: LidarSourceSettings) -> None:
        self._settings, self.period_ns = settings, round(SECOND / settings.rate_hz)
        self._address = host_and_port(settings.source, _decoder(settings).default_port)
        _returns(np.empty((0, 4), np.float32), True)  # compiled now, not while packets queue

    def read_until_stopped(self, link: Link, stop: threading.Event) -> None:
        decoder, source = _decoder(self._settings), self._settings.source
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as receiver:
            receiver.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _RECEIVE_BUFFER_BYTES)
            receiver.settimeout(0.1)
            try:
                receiver.bind(self._address)
            except OSError as error:
                raise DeviceError(
                    f"Cannot listen on {source} ({error.strerror}); give a free port of this machine."
                ) from None
            refused = 0
            while not stop.is_set():
                try:
                    scan, refused = decoder.feed(receiver.recv(65_536), now_ns()), 0
                except TimeoutError:
                    continue
                except ValueError:
                    self.counters["bad_packets"] = self.counters.get("bad_packets", 0) + 1
                    if (refused := refused + 1) > 200:
                        raise DeviceError(f"{source} {decoder.mismatch}.") from None
                    continue
                if scan:
                    link.set_degraded("packets are being lost" if scan.has_gaps else None)
                    link.put(scan.t_ns, as_scan(scan.points, source, timed=True))


class LidarFile(PeekedFile):
    slot_bytes = _SLOT_BYTES

    def __init__(self, path: Path, settings: LidarSourceSettings) -> None:
        self._path, self._settings, self.period_ns = path, settings, round(SECOND / settings.rate_hz)
        self._is_capture = path.suffix.lower() == ".pcap"
        if not (peeked := self._peek(1)):
            problem = _decoder(settings).mismatch if self._is_capture else "holds no scan; give another file"
            raise InputError(f"{path} {problem}.")
        ranges_m = np.abs(peeked[0].data[::16, :3]).max(axis=1)
        if len(peeked[0].data) > 1000 and np.median(ranges_m) > _MAX_USUAL_RANGE_M:
            raise InputError(
                f"Most points of {path} lie beyond any LIDAR's range; give them in metres from the sensor."
            )

    def _read(self) -> Iterator[Sample]:
        t_ns, stamp_ns = 0, None
        for seq, scan in enumerate(self._scans()):
            if stamp_ns is not None:
                step_ns = scan.t_ns - stamp_ns
                t_ns += step_ns if 0 < step_ns < LONGEST_GAP_NS else self.period_ns
            stamp_ns = scan.t_ns
            yield Sample(t_ns, as_scan(scan.points, self._path, timed=self._is_capture), seq)

    def _scans(self) -> Iterator[Scan]:
        path, suffix = self._path, self._path.suffix.lower()
        if not path.is_dir():
            check_readable(path)
        if self._is_capture:
            return _decoder(self._settings).read_pcap(path)
        if suffix == ".npz":
            return _read_sequence(path)
        if not path.is_dir() and suffix not in SCAN_SUFFIXES:
            raise InputError(
                f"{path} is not a LIDAR file that airwatch reads; give .pcap, .bin, .npy or .npz."
            )
        paths = list_files(path, SCAN_SUFFIXES) if path.is_dir() else [path]
        return (Scan(index * self.period_ns, _read_points(file)) for index, file in enumerate(paths))


def _read_points(path: Path) -> Array:
    if path.suffix.lower() == ".npy":
        return read_array(path, _MAX_COLUMNS * MAX_SCAN_POINTS)
    check_readable(path)
    if (size := path.stat().st_size) % 16 or size > _SLOT_BYTES:
        raise InputError(
            f"{path} is not a whole KITTI scan; give up to {MAX_SCAN_POINTS} float32 rows of x, y, z, i."
        )
    return np.fromfile(path, "<f4").reshape(-1, 4)


def _read_sequence(path: Path) -> Iterator[Scan]:
    """Scan i is `xyz[start[i]:start[i + 1]]`, taken at `t[i]` seconds."""
    arrays = loaded if isinstance(loaded := read_numpy(path), dict) else {}
    t_s, start, xyz = (np.atleast_1d(arrays.get(name, ())) for name in ("t", "start", "xyz"))
    sound = (
        t_s.ndim == 1
        and t_s.dtype.kind in "uif"
        and start.dtype.kind in "ui"
        and start.shape == (len(t_s) + 1,)
    )
    if not (sound and np.isfinite(t_s).all() and (start[1:] >= start[:-1]).all() and start[-1] <= len(xyz)):
        raise InputError(
            f"{path} is not a sequence of scans; save `xyz`, `t` and one more `start` than `t` in it."
        )
    if len(t_s) > 1 and (period_s := np.median(np.diff(t_s.astype(float)))) > _MAX_USUAL_PERIOD_S:
        raise InputError(f"The scans of {path} are {period_s:g} s apart; give `t` in seconds.")
    return (Scan(round(t * SECOND), xyz[start[i] : start[i + 1]]) for i, t in enumerate(t_s.tolist()))
