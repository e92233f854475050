"""Pixels, IQ and other samples, compressed one by one."""

import math
from typing import Annotated, Literal

import numpy as np
import zstandard
from msgspec import Meta, Struct

from airwatch.core.arrays import Array
from airwatch.core.errors import InputError
from airwatch.core.samples import Sample

MAX_SAMPLE_BYTES = 64 << 20
_JPEG_QUALITY = 90
_BIAS = 128  # so that a small step either way leaves the high byte 0


class StoredSample(Struct, kw_only=True, frozen=True):
    t_ns: int
    seq: Annotated[int, Meta(ge=0)]
    dtype: Literal["|u1", "<u2", "<i2", "<f4", "<f8"]
    shape: Annotated[tuple[Annotated[int, Meta(ge=0)], ...], Meta(min_length=1, max_length=3)]
    encoding: Literal["planes", "steps", "jpeg"]
    data: bytes

    def load(self) -> Sample:
        try:
            return Sample(self.t_ns, self._values().reshape(self.shape), self.seq)
        except (zstandard.ZstdError, ValueError):
            raise InputError(f"Sample {self.seq} of the recording is damaged; use another copy.") from None

    def _values(self) -> Array:
        if self.encoding == "jpeg":
            import cv2

            image = cv2.imdecode(np.frombuffer(self.data or b"\0", np.uint8), cv2.IMREAD_COLOR)
            return np.asarray(image if image is not None else ())
        dtype = np.dtype(self.dtype)
        size = zstandard.frame_content_size(self.data)
        if size != math.prod(self.shape) * dtype.itemsize or size > MAX_SAMPLE_BYTES:
            raise ValueError
        planes = np.frombuffer(zstandard.decompress(self.data), np.uint8).reshape(dtype.itemsize, -1)
        values = np.stack(list(planes), axis=1).view(dtype)
        return np.cumsum(values - _BIAS, dtype=dtype) if self.encoding == "steps" else values


def store(sample: Sample, *, exact: bool = True) -> StoredSample:
    """Unless it must be `exact`, a colour picture becomes a JPEG. All else is kept to the bit."""
    data = np.ascontiguousarray(sample.data)
    encoding: Literal["planes", "steps", "jpeg"]
    if not exact and data.dtype == np.uint8 and data.shape[2:] == (3,):
        import cv2

        encoding = "jpeg"
        packed = cv2.imencode(".jpg", data, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[1].tobytes()
    else:
        encoding, values = "steps" if data.dtype == np.uint16 else "planes", data.reshape(-1)
        if encoding == "steps":
            values, earlier = values + _BIAS, values[:-1]
            values[1:] -= earlier
        planes = np.ascontiguousarray(values.view(np.uint8).reshape(-1, data.itemsize).T)
        packed = zstandard.compress(planes.reshape(-1).data, 1)
    return StoredSample(
        t_ns=int(sample.t_ns),
        seq=sample.seq,
        dtype=data.dtype.str,  # type: ignore[arg-type]
        shape=data.shape,
        encoding=encoding,
        data=packed,
    )
