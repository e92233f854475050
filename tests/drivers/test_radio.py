"""IQ from a file, from rtl_tcp, and from a dongle whose C library is played by a mock."""

import asyncio
import ctypes
import gzip
import threading
import time

import numpy as np
import pytest

from airwatch.core.clock import MS, SECOND, now_ns
from airwatch.core.errors import DeviceError, InputError
from airwatch.core.ring import RingWriter
from airwatch.core.settings.adsb import AdsbSettings
from airwatch.drivers import rtl_sdr
from airwatch.drivers.iq import BLOCK_SAMPLES, IqFile, block_period_ns
from airwatch.drivers.radio import open_radio
from airwatch.sim.devices import RtlTcpServer
from driver_rig import KeptLink, read_until, reading, until
from support import PATIENCE_S

PERIOD_NS = block_period_ns(AdsbSettings(source="rtlsdr"))
NOISE = np.random.default_rng(0).integers(120, 136, (BLOCK_SAMPLES + 1000, 2), "u1")


class Library:
    """librtlsdr. It reuses one buffer, and after `blocks` of them the dongle is unplugged."""

    def __init__(self):
        self.blocks, self.open_result, self.calls = 3, 0, {}
        self.closed = threading.Event()

    def __getattr__(self, name):
        def call(*arguments):
            self.calls[name.removeprefix("rtlsdr_")] = arguments[-1] if arguments else None
            return 0

        return call

    def rtlsdr_open(self, *_):
        return self.open_result

    def rtlsdr_get_tuner_gains(self, _, gains):
        gains[0], gains[1] = 0, 496
        return 2

    def rtlsdr_read_async(self, _, callback, context, __, size):
        buffer = (ctypes.c_ubyte * size)()
        for index in range(self.blocks):
            if "cancel_async" in self.calls:
                return 0
            ctypes.memset(buffer, index % 256, size)
            callback(buffer, size, context)
            time.sleep(0.001 * (self.blocks > 1000))
        return -4

    def rtlsdr_close(self, _):
        self.closed.set()


@pytest.fixture
def library(monkeypatch):
    monkeypatch.setattr("rtlsdr.rtlsdr.librtlsdr", mock := Library())
    return mock


def read_until_unplugged(link, **options):
    with pytest.raises(DeviceError, match="USB connection"):
        asyncio.run(rtl_sdr.RtlSdrDongle(AdsbSettings(source="rtlsdr", **options)).read(link))
    return link


def test_a_dongle_is_tuned_read_and_closed_when_unplugged(library):
    link = read_until_unplugged(KeptLink(), ppm=-7, bias_tee=True)
    assert [(data.shape, data.max()) for _, data in link.samples] == [
        ((BLOCK_SAMPLES, 2), k) for k in range(3)
    ]
    wanted = {
        "center_freq": 1090e6,
        "sample_rate": 2.4e6,
        "tuner_gain": 496,
        "freq_correction": -7,
        "bias_tee": 1,
    }
    assert {name: library.calls[f"set_{name}"] for name in wanted} == wanted
    assert library.closed.is_set()


def test_stopping_releases_the_dongle(library):
    library.blocks = 10**6
    read_until(rtl_sdr.RtlSdrDongle(AdsbSettings(source="rtlsdr")), lambda link: link.samples)
    assert library.closed.wait(PATIENCE_S)
    assert "cancel_async" in library.calls


def test_a_dongle_that_has_wedged_is_released_so_that_it_can_be_opened_again(library):
    entered = threading.Event()
    library.rtlsdr_read_async = lambda *_: entered.set() or until(lambda: "cancel_async" in library.calls)
    read_until(rtl_sdr.RtlSdrDongle(AdsbSettings(source="rtlsdr")), lambda _: entered.is_set())
    assert library.closed.wait(PATIENCE_S)


@pytest.mark.parametrize(
    ("rows", "blocks", "lost"), [(BLOCK_SAMPLES, 41, 0), (BLOCK_SAMPLES // 2, 41, 19), (0, 1, 37)]
)
def test_a_ring_that_carries_only_part_of_the_signal_is_noticed(tmp_path, rows, blocks, lost):
    with (
        RingWriter(f"{tmp_path}/iq", slot_bytes=NOISE.nbytes, slots=64) as ring,
        reading(open_radio(AdsbSettings(source=f"ring:{tmp_path}/iq"))) as link,
    ):
        until(lambda: ring.write(now_ns(), NOISE[0]) or link.samples)  # attached
        start_ns = now_ns() - 41 * PERIOD_NS
        for k in range(40):
            ring.write(start_ns + k * PERIOD_NS + k % 3 * MS, NOISE[:rows])
        ring.write(start_ns + 40 * PERIOD_NS, NOISE[:1])
        until(lambda: link.samples[-1][0] == start_ns + 40 * PERIOD_NS)
    assert sum(data.ndim == 2 for _, data in link.samples) == blocks
    assert link.lost == pytest.approx(lost, abs=lost / 10)


def test_a_missing_dongle_is_explained(library):
    library.open_result = -6
    with pytest.raises(DeviceError, match="dvb_usb_rtl28xxu"):
        asyncio.run(rtl_sdr.RtlSdrDongle(AdsbSettings(source="rtlsdr")).read(KeptLink()))


def test_an_error_in_the_callback_is_not_swallowed(library):
    link = KeptLink()
    link.put = lambda *_: 1 / 0
    with pytest.raises(ZeroDivisionError):
        asyncio.run(rtl_sdr.RtlSdrDongle(AdsbSettings(source="rtlsdr")).read(link))


@pytest.mark.parametrize(
    ("late_ns", "lost"),
    [
        (lambda k: k % 7 * 3 * MS, 0),
        (lambda k: k * PERIOD_NS // 10_000, 0),
        (lambda k: max(2 * SECOND - (k - 50) * 20 * MS, 0) * (k >= 50), 0),
        (lambda k: 3 * PERIOD_NS * (k >= 50) + k % 7 * MS, 3),
        (lambda k: 100 * PERIOD_NS * (k >= 50), 100),
        (lambda k: min(k, 200) // 10 * PERIOD_NS // 4, 5),
    ],
    ids=["jitter", "slow crystal", "backlog", "loss", "long loss", "small losses"],
)
def test_samples_lost_unannounced_are_counted(library, monkeypatch, late_ns, lost):
    library.blocks = 300
    arrivals_ns = [SECOND + k * PERIOD_NS + late_ns(k) for k in range(library.blocks)]
    monkeypatch.setattr(rtl_sdr, "now_ns", iter(arrivals_ns).__next__)
    link = read_until_unplugged(KeptLink())
    assert link.lost == lost
    assert 0 <= arrivals_ns[-1] - PERIOD_NS - link.samples[-1][0] < 20 * MS


def test_rtl_tcp_is_tuned_and_read_until_it_closes():
    link = KeptLink()

    def unplug_once_tuned(link):
        if len(link.samples) > 2 and len(server.commands) == 6:
            server.unplug()

    with RtlTcpServer(lambda _: NOISE[:BLOCK_SAMPLES], PERIOD_NS, now_ns()) as server:
        client = rtl_sdr.RtlTcpClient(AdsbSettings(source=server.source, ppm=-7, gain_db=40.2))
        with pytest.raises((DeviceError, OSError)):
            read_until(client, unplug_once_tuned, link)
    assert server.commands == {1: 1_090_000_000, 2: 2_400_000, 3: 1, 4: 402, 5: -7, 14: 0}
    assert all(np.array_equal(data, NOISE[:BLOCK_SAMPLES]) for _, data in link.samples)


def test_rtl_tcp_that_falls_behind_is_counted_and_dropped():
    link = KeptLink()
    with RtlTcpServer(lambda _: NOISE[:BLOCK_SAMPLES], 5 * PERIOD_NS, now_ns()) as server:
        client = rtl_sdr.RtlTcpClient(AdsbSettings(source=server.source))
        with pytest.raises(DeviceError, match="behind"):
            read_until(client, lambda _: False, link)
    assert link.lost >= SECOND // PERIOD_NS


def open_file(path, data):
    path.write_bytes(data)
    return IqFile(path, AdsbSettings(source=str(path)))


@pytest.mark.parametrize(
    ("name", "dtype", "pack"),
    [
        ("a.cu8", "u1", bytes),
        ("a.CS16.GZ", "i2", gzip.compress),
        ("a.cf32", "f4", gzip.compress),
        ("a.gz", "u1", bytes),
    ],
)
def test_a_file_ends_with_an_empty_block_and_skips_half_a_sample(tmp_path, name, dtype, pack):
    file = open_file(tmp_path / name, pack(NOISE.astype(dtype).tobytes() + b"x"))
    samples = list(file.samples())
    assert [(s.seq, len(s.data)) for s in samples] == [(0, BLOCK_SAMPLES), (1, 1000), (2, 0)]
    assert samples[-1].t_ns == round(len(NOISE) * SECOND / 2.4e6)
    assert np.array_equal(np.concatenate([s.data for s in samples]), NOISE)
    assert file.counters == {"bytes_skipped": 1}


def test_a_cut_archive_yields_what_it_has_and_then_says_so(tmp_path):
    sizes = []
    with pytest.raises(InputError, match="to its end"):
        sizes.extend(
            len(s.data) for s in open_file(tmp_path / "a.cu8.gz", gzip.compress(NOISE)[:30_000]).samples()
        )
    assert sizes[0] > 20_000
    assert sizes[1:] == [0]


def test_less_than_a_sample_is_refused(tmp_path):
    with pytest.raises(InputError, match="whole sample"):
        list(open_file(tmp_path / "a.cf32", b"abc").samples())
