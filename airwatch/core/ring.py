"""Rings of samples in shared memory: one writer, any number of readers, in any process.

The layout is in docs/rings.md. Python has no memory fence, and aarch64 may show a reader the
writer's stores in any order, so a sequence lock would not do. A reader copies a slot and then
checks a CRC over its number, time, shape and payload: a torn copy cannot pass.
"""

import fcntl
import math
import mmap
import os
import struct
from contextlib import suppress
from pathlib import Path
from typing import Self

import numpy as np
from zlib_ng.zlib_ng import crc32  # the same sum as zlib's, eight times as fast

from airwatch.core.arrays import Array
from airwatch.core.errors import AirwatchError, DeviceError, InputError
from airwatch.core.samples import Sample

FORMAT_VERSION = 1

_MAGIC = b"AIRWRING"
_HEADER = struct.Struct("<8sIIQ")  # magic, version, slots, payload bytes of a slot
_WRITTEN_AT = 32  # a u64 count of samples written
_SLOT = struct.Struct("<Qq4sI3I")  # sequence number, t_ns, dtype, dimensions, shape
_CRC = struct.Struct("<I")
_HEADER_BYTES = 64  # of the ring and of each slot
_DTYPES = {
    np.dtype(name).str.encode().ljust(4, b"\0"): np.dtype(name) for name in ["u1", "u2", "i2", "f4", "f8"]
}


def ring_path(name: str) -> Path:
    """A plain name lives in /dev/shm; anything with a slash is a path."""
    return Path(name) if "/" in name else Path("/dev/shm", name)


def remove_abandoned_rings(pattern: str) -> None:
    """Free the shared memory of writers that were killed."""
    for path in ring_path("").glob(pattern):
        with suppress(OSError, AirwatchError):
            if path.is_file() and path.stat().st_size:  # an empty one may be about to be locked
                _remove_abandoned(path)


class _Ring:
    def __init__(self, path: Path, descriptor: int, memory: mmap.mmap) -> None:
        self.path, self._descriptor, self._memory = path, descriptor, memory
        _, _, self.slots, self.slot_bytes = _HEADER.unpack_from(memory)

    def _offset(self, seq: int) -> int:
        return int(_HEADER_BYTES + seq % self.slots * _stride(self.slot_bytes))

    @property
    def replaced(self) -> bool:
        """The writer has closed this ring, or a new writer has taken its name."""
        return os.fstat(self._descriptor).st_nlink == 0

    def close(self) -> None:
        self._memory.close()
        os.close(self._descriptor)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class RingWriter(_Ring):
    """Creates a ring and reserves all its memory. A ring left by a dead writer is replaced."""

    def __init__(self, name: str, *, slot_bytes: int, slots: int = 8) -> None:
        if slots < 2 or slot_bytes < 1:
            raise ValueError("a ring needs at least two slots, of at least one byte")
        path, size = ring_path(name), _HEADER_BYTES + slots * _stride(slot_bytes)
        try:
            _remove_abandoned(path)
            descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o640)
        except OSError as error:
            raise AirwatchError(
                f"Cannot create the ring {path} ({error.strerror}); remove it or rename it."
            ) from None
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        try:
            os.write(descriptor, _HEADER.pack(_MAGIC, FORMAT_VERSION, slots, slot_bytes))
            os.posix_fallocate(descriptor, 0, size)  # else a full /dev/shm is a SIGBUS in flight
        except OSError as error:
            path.unlink()
            os.close(descriptor)
            raise AirwatchError(
                f"Cannot reserve {size / 1e6:.1f} MB for {path} ({error.strerror}); free or enlarge shared memory."
            ) from None
        super().__init__(path, descriptor, mmap.mmap(descriptor, size))
        self.written = 0

    def write(self, t_ns: int, data: Array) -> None:
        """Add a sample captured at `t_ns` on the monotonic clock, in place of the oldest."""
        dtype = data.dtype.str.encode().ljust(4, b"\0")
        if dtype not in _DTYPES or not 1 <= data.ndim <= 3:
            raise InputError(f"A ring cannot hold {data.ndim}-dimensional {data.dtype}; see docs/rings.md.")
        if data.nbytes > self.slot_bytes:
            raise InputError(
                f"A sample of {data.nbytes} bytes does not fit the ring's slots of {self.slot_bytes}."
            )
        payload = np.ascontiguousarray(data).reshape(-1).view(np.uint8)
        header = _SLOT.pack(self.written, t_ns, dtype, data.ndim, *(*data.shape, 0, 0)[:3])
        header += _CRC.pack(crc32(payload.data, crc32(header)))
        offset = self._offset(self.written)
        np.frombuffer(self._memory, np.uint8, len(payload), offset + _HEADER_BYTES)[:] = (
            payload  # frees the GIL
        )
        self._memory[offset : offset + len(header)] = header
        self.written += 1
        self._memory[_WRITTEN_AT : _WRITTEN_AT + 8] = self.written.to_bytes(8, "little")

    def close(self) -> None:
        if not self.replaced:
            self.path.unlink()
        super().close()


class RingReader(_Ring):
    """Attaches read-only, and starts at the next sample to be written. `missed` counts those passed over."""

    def __init__(self, name: str) -> None:
        path = ring_path(name)
        try:
            descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        except OSError as error:
            raise DeviceError(f"Cannot open the ring {path} ({error.strerror}); start its writer.") from None
        try:
            super().__init__(path, descriptor, _map_checked(path, descriptor))
        except BaseException:
            os.close(descriptor)
            raise
        self._next = self._written()
        self.missed = 0

    def read_next(self) -> Sample | None:
        """The oldest unread sample that is still there, or None."""
        return self._read(self.slots)

    def read_newest(self) -> Sample | None:
        """The newest sample if it is unread, or None."""
        return self._read(1)

    def _read(self, backlog: int) -> Sample | None:
        for skipped in range(3):
            written = self._written()
            # The oldest slot is the one being overwritten, so each retry keeps further from the writer.
            seq = max(self._next, written - max(backlog - skipped, 1))
            if seq >= written:
                break
            if sample := self._copy(seq):
                self.missed += seq - self._next
                self._next = seq + 1
                return sample
        return None

    def _written(self) -> int:
        return int.from_bytes(self._memory[_WRITTEN_AT : _WRITTEN_AT + 8], "little")

    def _copy(self, seq: int) -> Sample | None:
        offset = self._offset(seq)
        header = self._memory[offset : offset + _SLOT.size + _CRC.size]
        found, t_ns, dtype, dimensions, *shape = _SLOT.unpack_from(header)
        if found != seq or dtype not in _DTYPES:
            return None
        size = math.prod(shape[:dimensions]) * _DTYPES[dtype].itemsize
        if size > self.slot_bytes:
            return None
        payload = np.frombuffer(self._memory, np.uint8, size, offset + _HEADER_BYTES).copy()
        if _CRC.pack(crc32(payload.data, crc32(header[: _SLOT.size]))) != header[_SLOT.size :]:
            return None
        return Sample(t_ns, payload.view(_DTYPES[dtype]).reshape(shape[:dimensions]), seq)


def _stride(slot_bytes: int) -> int:
    return _HEADER_BYTES + -(-slot_bytes // 64) * 64


def _map_checked(path: Path, descriptor: int) -> mmap.mmap:
    size = os.fstat(descriptor).st_size
    header = os.pread(descriptor, _HEADER.size, 0) if path.is_file() else b""
    magic, version, slots, slot_bytes = _HEADER.unpack(header.ljust(_HEADER.size, b"\0"))
    if magic == _MAGIC and version != FORMAT_VERSION:
        raise DeviceError(
            f"The ring {path} has format {version}, not {FORMAT_VERSION}; use one airwatch version."
        )
    if magic != _MAGIC or slots < 2 or size < _HEADER_BYTES + slots * _stride(slot_bytes):
        raise DeviceError(f"{path} is not an airwatch ring; write it with airwatch.core.ring.RingWriter.")
    return mmap.mmap(descriptor, size, prot=mmap.PROT_READ)


def _remove_abandoned(path: Path) -> None:
    if not path.exists():
        return
    with path.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise AirwatchError(
                f"The ring {path} already has a writer; stop it or use another name."
            ) from None
        if file.read(len(_MAGIC)) not in (_MAGIC, b""):
            raise AirwatchError(f"{path} exists and is not a ring; use another name.")
        path.unlink()
