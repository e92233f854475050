"""What a driver hands to an engine."""

from typing import NamedTuple

import msgspec
import numpy as np

from airwatch.core.arrays import Array
from airwatch.core.encoding import to_msgpack


class Sample(NamedTuple):
    """An image, a block of IQ (one row for each complex sample), or a packed record."""

    t_ns: int  # capture time; for a block, that of its first row
    data: Array
    seq: int = 0  # counts the sensor's samples from 0, so a jump shows that some were lost


def pack(record: object) -> Array:
    """A pose or a list of packets as MessagePack bytes, which a ring can hold like any other array."""
    return np.frombuffer(to_msgpack(record), np.uint8)


def unpack[T](data: Array, record_type: type[T]) -> T:
    return msgspec.msgpack.decode(data.data, type=record_type)
