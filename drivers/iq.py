"""Blocks of IQ samples, and files of them."""

import gzip
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from airwatch.core.clock import SECOND
from airwatch.core.errors import InputError
from airwatch.core.files import check_readable
from airwatch.core.samples import Sample
from airwatch.core.settings.adsb import AdsbSettings, IqFormat
from airwatch.drivers.base import FileSource

BLOCK_SAMPLES = 65_536  # 27 ms; librtlsdr needs a multiple of 512 bytes
MAX_BLOCK_BYTES = BLOCK_SAMPLES * 8

_DTYPES = {"u8": "u1", "s16": "<i2", "f32": "<f4"}
_SUFFIX_FORMATS: dict[str, IqFormat] = {".cs16": "s16", ".sc16": "s16", ".cf32": "f32", ".fc32": "f32"}


def block_period_ns(settings: AdsbSettings) -> int:
    return round(BLOCK_SAMPLES * SECOND / settings.rate_hz)


class IqFile(FileSource):
    """Interleaved I and Q, plain or gzipped."""

    def __init__(self, path: Path, settings: AdsbSettings) -> None:
        check_readable(path)
        self._path, self._rate_hz = path, settings.rate_hz
        suffix = Path(path.name.lower().removesuffix(".gz")).suffix
        self._dtype = np.dtype(_DTYPES[settings.format or _SUFFIX_FORMATS.get(suffix, "u8")])
        self.slot_bytes, self.period_ns = BLOCK_SAMPLES * 2 * self._dtype.itemsize, block_period_ns(settings)

    def samples(self) -> Iterator[Sample]:
        opener = gzip.open if self._path.suffix.lower() == ".gz" else open
        try:
            with opener(self._path, "rb") as file:
                for seq, block in enumerate(iter(lambda: file.read(self.slot_bytes), b"")):
                    rows = len(block) // (2 * self._dtype.itemsize)
                    iq = np.frombuffer(block, self._dtype, rows * 2).reshape(rows, 2)
                    yield Sample(round(seq * BLOCK_SAMPLES * SECOND / self._rate_hz), iq, seq)
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(
                f"Cannot read {self._path} to its end ({error}); check that it is whole."
            ) from None
