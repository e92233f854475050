"""Blocks of IQ samples, and files of them."""

import gzip
import zlib
from collections.abc import Iterator
from io import BufferedIOBase
from pathlib import Path

import numpy as np

from airwatch.core.arrays import Array
from airwatch.core.clock import SECOND
from airwatch.core.errors import InputError
from airwatch.core.files import check_readable
from airwatch.core.samples import Sample
from airwatch.core.settings.adsb import AdsbSettings, IqFormat
from airwatch.drivers.base import FileSource

BLOCK_SAMPLES = 65_536  # 27 ms; librtlsdr needs a multiple of 512 bytes
MAX_BLOCK_BYTES = BLOCK_SAMPLES * 8

_DTYPES = {"u8": "u1", "s16": "<i2", "f32": "<f4"}
_SUFFIX_FORMATS: dict[str, IqFormat] = {
    **dict.fromkeys((".cs16", ".sc16", ".ci16", ".s16"), "s16"),
    **dict.fromkeys((".cf32", ".fc32", ".cfile", ".f32"), "f32"),
}


def block_period_ns(settings: AdsbSettings) -> int:
    return round(BLOCK_SAMPLES * SECOND / settings.rate_hz)


class IqFile(FileSource):
    """Interleaved I and Q, plain or gzipped."""

    def __init__(self, path: Path, settings: AdsbSettings) -> None:
        check_readable(path)
        self._path, self._rate_hz = path, settings.rate_hz
        with path.open("rb") as file:
            self._gzipped = file.read(3) == b"\x1f\x8b\x08"
        suffix = Path(path.name.lower().removesuffix(".gz")).suffix
        self._dtype = np.dtype(_DTYPES[settings.format or _SUFFIX_FORMATS.get(suffix, "u8")])
        self.slot_bytes, self.period_ns = BLOCK_SAMPLES * 2 * self._dtype.itemsize, block_period_ns(settings)

    def samples(self) -> Iterator[Sample]:
        """Blocks, and last an empty one, which tells the demodulator to give up what it holds."""
        row_bytes, rows, seq = 2 * self._dtype.itemsize, 0, 0
        fault: Exception | None = None
        with self._open() as file:
            while not fault:
                block = b""
                try:  # piece by piece, so that a file that was cut short yields all that it has
                    while (room := self.slot_bytes - len(block)) and (piece := file.read1(room)):
                        block += piece
                except (OSError, EOFError, zlib.error) as error:
                    fault = error
                if len(block) % row_bytes:
                    self.counters["bytes_skipped"] = len(block) % row_bytes
                if not (count := len(block) // row_bytes):
                    break
                yield self._sample(rows, np.frombuffer(block, self._dtype, 2 * count), seq)
                rows, seq = rows + count, seq + 1
        yield self._sample(rows, np.zeros(0, self._dtype), seq)
        if fault:
            raise InputError(f"Cannot read {self._path} to its end ({fault}); check that it is whole.")
        if not rows:
            raise InputError(f"{self._path} holds not one whole sample; give a file of IQ.")

    def _open(self) -> BufferedIOBase:
        return gzip.open(self._path) if self._gzipped else self._path.open("rb")

    def _sample(self, first_row: int, values: Array, seq: int) -> Sample:
        return Sample(round(first_row * SECOND / self._rate_hz), values.reshape(-1, 2), seq)
