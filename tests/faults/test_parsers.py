"""Random and mutated bytes into the readers of files, and of replies that have no checksum.

The stream codecs' own tests show that each recovers at the next good frame.
"""

import gzip
import io
import math
import struct
from contextlib import suppress
from functools import cache
from itertools import islice

import cv2
import msgspec.toml
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from airwatch.core.camera import Lens
from airwatch.core.errors import AirwatchError
from airwatch.core.observations.base import Cue
from airwatch.core.ring import RingReader, RingWriter
from airwatch.core.settings.gimbal import GimbalSettings
from airwatch.core.settings.thermal import ThermalSettings
from airwatch.daemon.config import load_config
from airwatch.daemon.pipeline import Channel
from airwatch.drivers.maestro import REPLY, Exchange
from airwatch.drivers.mavlink.codec import Encoder, dialect
from airwatch.lab.labels import read_clips
from airwatch.sim.autopilot import describe
from airwatch.sim.ellipse import encode_epoch
from airwatch.sim.maestro import gimbal_keys
from airwatch.sim.squitters import airborne_position, identification
from faulty import WORLD
from support import ROOT

EDITS = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 8), st.binary(max_size=8)), min_size=1, max_size=4)
CALIBRATION = b"format = 1\nwidth = 64\nheight = 48\nfx = 90.0\nfy = 90.0\ncx = 32.0\ncy = 24.0\n"
PICTURE = np.random.default_rng(0).integers(500, 9000, (48, 64), np.uint16)
LENS, INTRINSICS = "hfov_deg = 24", "intrinsics = [60, 60, 32, 24]"


def mutated(data, edits):
    for where, removed, inserted in edits:
        at = round(where**2 * len(data))  # headers come first, and matter most
        data = data[:at] + inserted + data[at + removed :]
    return data


def saved(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def telemetry():
    encoder = Encoder(1)
    heartbeat = dialect.MAVLink_heartbeat_message(2, 3, 0, 0, 4, 3)
    return b"".join(
        struct.pack(">Q", 1_700_000_000_000_000 + n * 100_000) + encoder.encode(packet, 1)
        for n in range(4)
        for packet in (heartbeat, *describe(WORLD.ownship(n / 10), 1000 + n * 100).values())
    )


@cache
def samples():
    """A sound file of each kind: its name, then its sensor's kind and keys, and its bytes."""
    frames = [identification(0x4B1234, "NEAR1")] + [
        airborne_position(0x4B1234, 47, 8, 600, odd) for odd in (False, True, False)
    ]
    avr = "".join(f"*{frame.hex()};\n" for frame in frames).encode()
    points = np.random.default_rng(0).uniform(-20, 20, (200, 4)).astype(np.float32)
    return {
        "a.png": ("thermal", LENS, cv2.imencode(".png", PICTURE)[1].tobytes()),
        "a.tiff": ("thermal", LENS, cv2.imencode(".tiff", PICTURE)[1].tobytes()),
        "a.jpg": ("visible", LENS, cv2.imencode(".jpg", PICTURE.astype(np.uint8))[1].tobytes()),
        "depth.png": ("depth", INTRINSICS, cv2.imencode(".png", PICTURE)[1].tobytes()),
        "depth.npy": ("depth", INTRINSICS, saved(PICTURE / np.float32(1000))),
        "scan.npy": ("lidar", "", saved(points)),
        "scan.bin": ("lidar", "", points.tobytes()),
        "a.avr": ("adsb", "", avr),
        "a.avr.gz": ("adsb", "", gzip.compress(avr, mtime=0)),
        "a.beast": ("adsb", "", b"".join(b"\x1a3" + bytes((0, 0, 0, n, 1, 1, 99)) + f for n, f in enumerate(frames))),
        "a.sbg": ("ins", "", b"".join(encode_epoch(WORLD.ownship(n / 100)) for n in range(4))),
        "a.tlog": ("ins", 'protocol = "mavlink"', telemetry()),
    }  # fmt: skip


@pytest.fixture(scope="module")
def engines():
    return {}


def play(folder, name, data, engines):
    kind, keys, _ = samples()[name]
    (folder / name).write_bytes(data)
    (folder / "c.toml").write_text(f'[sensors.s]\nkind = "{kind}"\nsource = "{name}"\n{keys}\n')
    channel = Channel("s", load_config(folder / "c.toml"))
    engine = engines[name] = engines.get(name) or channel.make_engine()
    return [engine.observe(sample, Cue()) for sample in islice(channel.source.samples(), 50)]


reusing = settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
SEARCHES = [
    pytest.param(reusing, id="short"),
    pytest.param(settings(reusing, max_examples=1000), id="long", marks=pytest.mark.soak),
]


@pytest.mark.parametrize("search", SEARCHES)
@pytest.mark.parametrize("name", samples())
def test_a_damaged_sensor_file_plays_or_is_refused_in_a_sentence(tmp_path, engines, name, search):
    sound = samples()[name][2]

    @search
    @given(EDITS.map(lambda edits: mutated(sound, edits)) | st.binary(max_size=200))
    def survives(data):
        with suppress(AirwatchError):
            play(tmp_path, name, data, engines)

    survives()
    assert play(tmp_path, name, sound, engines)


def read_calibration(path):
    return Lens(ThermalSettings(source="ring:a", calibration=path))


def read_ring(path):
    with RingReader(str(path)) as ring:
        return ring.read_next(), ring.read_newest()


def sound_ring(folder):
    with RingWriter(str(folder / "sound"), slot_bytes=64, slots=2) as ring:
        ring.write(1, np.ones(8))
        return ring.path.read_bytes()


def read_labels(path):
    cv2.imwrite(str(path.with_name("a.png")), PICTURE)
    return read_clips(path.parent)


@pytest.mark.parametrize("search", SEARCHES)
@pytest.mark.parametrize(
    ("name", "make", "read"),
    [
        ("config.toml", lambda _: (ROOT / "config.toml").read_bytes(), load_config),
        ("lens.toml", lambda _: CALIBRATION, read_calibration),
        ("labels.csv", lambda _: b"clip,frame,class,x,y,w,h\na.png,0,drone,1,2,3,4\n", read_labels),
        ("ring", sound_ring, read_ring),
    ],
    ids=["config", "calibration", "labels", "ring"],
)
def test_another_damaged_file_is_read_or_refused_in_a_sentence(tmp_path, name, make, read, search):
    path, sound = tmp_path / name, make(tmp_path)

    @search
    @given(EDITS.map(lambda edits: mutated(sound, edits)) | st.binary(max_size=200))
    def survives(data):
        path.write_bytes(data)
        with suppress(AirwatchError):
            read(path)

    survives()
    path.write_bytes(sound)
    assert read(path)


@given(st.lists(st.binary(min_size=REPLY.size, max_size=REPLY.size), max_size=5))
def test_any_reply_of_a_maestro_gives_an_angle_or_an_error(replies):
    exchange = Exchange(msgspec.toml.decode(gimbal_keys("/dev/null"), type=GimbalSettings))
    for t_ns, reply in enumerate(replies):
        exchange.request(t_ns, None)
        with suppress(AirwatchError):
            reading = exchange.reply(reply)
            assert reading is None or all(map(math.isfinite, reading.euler_rad))
    exchange.request(9, None)
    assert exchange.reply(REPLY.pack(6000, 6000, 0))
