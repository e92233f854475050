import os
import signal
import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest

from airwatch.core.errors import AirwatchError, DeviceError, InputError
from airwatch.core.ring import RingReader, RingWriter

FLOOD = """
import itertools, sys, numpy as np
from airwatch.core.ring import RingWriter
ring = RingWriter(sys.argv[1], slot_bytes=1 << 18, slots=2)
print(flush=True)
for n in itertools.count():
    ring.write(n, np.full((256, 512), n % 65536, np.uint16))
"""


@pytest.fixture
def name(tmp_path):
    return str(tmp_path / "ring")


@pytest.mark.parametrize("dtype", ["u1", "u2", "i2", "f4", "f8"])
@pytest.mark.parametrize("shape", [(0,), (0, 2), (7,), (5, 3), (4, 3, 3)])
def test_a_sample_comes_back_as_it_went_in(name, dtype, shape):
    data = np.arange(np.prod(shape)).astype(dtype).reshape(shape)[..., ::-1]
    with RingWriter(name, slot_bytes=512) as writer, RingReader(name) as reader:
        writer.write(-5, data)
        sample = reader.read_next()
        assert (sample.t_ns, sample.seq, sample.data.dtype) == (-5, 0, dtype)
        np.testing.assert_array_equal(sample.data, data, strict=True)
        assert reader.read_next() is None


def test_a_slow_reader_counts_what_it_missed(name):
    with (
        RingWriter(name, slot_bytes=8, slots=4) as writer,
        RingReader(name) as ordered,
        RingReader(name) as newest,
    ):
        for n in range(10):
            writer.write(n, np.zeros(1))
        assert [sample.t_ns for sample in iter(ordered.read_next, None)] == [6, 7, 8, 9]
        assert [sample.t_ns for sample in iter(newest.read_newest, None)] == [9]
        assert (ordered.missed, newest.missed) == (6, 9)


def test_no_slot_is_torn_by_a_writer_in_another_process_and_its_death_leaves_nothing_in_the_way(name):
    with subprocess.Popen([sys.executable, "-c", FLOOD, name], stdout=subprocess.PIPE) as flood:
        try:
            flood.stdout.readline()
            with pytest.raises(AirwatchError, match="already has a writer"):
                RingWriter(name, slot_bytes=8)
            reader, seen = RingReader(name), 0
            while seen < 500:
                if sample := reader.read_next():
                    assert sample.data.min() == sample.data.max() == sample.t_ns % 65536
                    seen += 1
        finally:
            flood.send_signal(signal.SIGKILL)
    with reader, RingWriter(name, slot_bytes=8):
        assert reader.replaced


def test_a_slot_whose_stores_arrive_out_of_order_is_not_handed_out(name):
    with RingWriter(name, slot_bytes=64, slots=4) as writer, RingReader(name) as reader:
        writer.write(1, np.ones(64, np.uint8))
        descriptor = os.open(name, os.O_WRONLY)
        os.pwrite(
            descriptor, b"\0", 64 + 64 + 63
        )  # the count and the header are there, the payload not quite
        assert reader.read_next() is None
        os.pwrite(descriptor, b"\1", 64 + 64 + 63)
        assert reader.read_next().t_ns == 1
        os.close(descriptor)


def test_the_documented_layout_can_be_written_without_airwatch(name, tmp_path):
    header = struct.pack("<8sIIQ8xQ", b"AIRWRING", 1, 2, 64, 0).ljust(64, b"\0")
    (tmp_path / "ring").write_bytes(header + bytes(256))
    slot, payload = struct.pack("<Qq4sI3I", 0, 77, b"<u2", 2, 1, 2, 0), b"\x01\x00\x00\x01"
    with RingReader(name) as reader, (tmp_path / "ring").open("r+b", buffering=0) as file:
        file.seek(64)
        file.write((slot + struct.pack("<I", zlib.crc32(slot + payload))).ljust(64, b"\0") + payload)
        file.seek(32)
        file.write(struct.pack("<Q", 1))
        sample = reader.read_next()
    assert (sample.t_ns, sample.data.tolist()) == (77, [[1, 256]])


def test_what_is_not_a_ring_is_refused_and_left_alone(name, tmp_path):
    with pytest.raises(DeviceError, match="start its writer"):
        RingReader(name)
    for content in (b"my notes", bytes(100) + b"a sparse file"):
        (tmp_path / "ring").write_bytes(content)
        with pytest.raises(DeviceError, match="not an airwatch ring"):
            RingReader(name)
        with pytest.raises(AirwatchError, match="not a ring"):
            RingWriter(name, slot_bytes=8)
        assert (tmp_path / "ring").read_bytes() == content
    (tmp_path / "ring").write_bytes(struct.pack("<8sIIQ", b"AIRWRING", 2, 2, 64) + bytes(400))
    with pytest.raises(DeviceError, match="format 2"):
        RingReader(name)


def test_too_much_is_refused(name, tmp_path):
    with pytest.raises(AirwatchError, match="Cannot reserve"):
        RingWriter(name, slot_bytes=1 << 55)
    assert not (tmp_path / "ring").exists()
    with RingWriter(name, slot_bytes=8) as writer, pytest.raises(InputError, match="does not fit"):
        writer.write(0, np.zeros(9, np.uint8))
