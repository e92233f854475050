"""A quiet sky is ok. Anything else that yields no frames says why."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from airwatch.engines.adsb.demodulator import Demodulator
from airwatch.lab.adsb.trials import Trial, render

NOISE = np.random.default_rng(0).standard_normal((150_000, 2), np.float32)


@cache
def traffic(rate_hz=2_400_000, snr_db=20):
    return render(Trial(snr_db, rate_hz), 40)[0]


def written_as(name):
    centred = traffic() - 127.4
    values = {"u1": traffic(), "i1": centred, "i2": centred * 16, "f4": centred / 128}[name]
    return values.astype(name).tobytes()


def status(*blocks, rate_hz=2_400_000):
    demodulator = Demodulator(rate_hz)
    for block in (*blocks, blocks[0][:0]):
        demodulator.feed(block)
    return demodulator.status


@pytest.mark.parametrize(
    ("iq", "dbfs"),
    [((3 * NOISE + 128).astype("u1"), -29.6), ((300 * NOISE).astype("i2"), -37.8), (NOISE / 100, -37)],
)
def test_a_quiet_sky_is_ok(iq, dbfs):
    state, reason, readings = status(iq)
    assert (state, reason, readings["clipped_share"]) == ("ok", None, 0)
    assert readings["noise_floor_dbfs"] == pytest.approx(dbfs, abs=0.4)


def test_frames_do_not_raise_the_noise_floor():
    assert status(traffic()).readings["noise_floor_dbfs"] == pytest.approx(-29.6, abs=0.4)


@pytest.mark.parametrize(("dtype", "value"), [("u1", 127), ("u1", 0), ("i2", 0), ("f4", 0.3), ("f4", np.nan)])
def test_a_stream_that_dies_is_blind_until_it_lives_again(dtype, value):
    live, dead = traffic().astype(dtype), np.full((140_000, 2), value, dtype)
    assert status(dead).state == status(live, dead).state == "blind"
    assert status(dead, live).state == "ok"


@pytest.mark.parametrize("snr_db", [10, 20])
@pytest.mark.parametrize(
    ("true_hz", "set_hz"), [(2_000_000, 2_400_000), (2_400_000, 2_000_000), (2_048_000, 2_000_000)]
)
def test_the_true_rate_is_named(true_hz, set_hz, snr_db):
    state, reason, _ = status(traffic(true_hz, snr_db), rate_hz=set_hz)
    assert state == "blind"
    assert f"has {true_hz} samples" in reason


@pytest.mark.parametrize("true_hz", [3_200_000, 8_000_000])
def test_bursts_that_never_decode_are_reported(true_hz):
    assert "none decodes" in status(traffic(true_hz)).reason


@pytest.mark.parametrize("read", ["u1", "i2", "f4"])
@pytest.mark.parametrize("written", ["u1", "i1", "i2", "f4"])
def test_the_wrong_format_is_named(written, read):
    state, reason, _ = status(np.frombuffer(written_as(written), read).reshape(-1, 2))
    assert (state == "ok") == (written == read)
    assert written == read or "format" in reason


@pytest.mark.parametrize(
    "iq",
    [
        np.frombuffer(b"Dear reader, this is no radio. \n" * 5000, "u1").reshape(-1, 2),
        np.random.default_rng(0).integers(256, size=(80_000, 2), dtype="u1"),
        (500 * NOISE[:, [0, 0]]).astype("i2"),
        (NOISE * (1, 0)).astype("f4"),
        (3000 * np.sin(np.arange(80_000)[:, None] * (0.05, 0.08))).astype("i2"),
        (3 * NOISE[:100] + 128).astype("u1"),
    ],
    ids=["text", "compressed", "mono", "real", "music", "stub"],
)
def test_what_is_not_iq_is_blind(iq):
    assert status(iq).state == "blind"


def test_too_much_gain_and_too_little():
    assert "lower the gain" in status(traffic(snr_db=45)).reason
    assert "raise the gain" in status((0.2 * NOISE + 127.5).astype("u1")).reason


@settings(max_examples=40)
@given(st.binary(min_size=8, max_size=400), st.sampled_from(["u1", "i2", "f4"]), st.integers(1, 9000))
@pytest.mark.filterwarnings("error")
def test_any_bytes_are_survived(pattern, dtype, rows):
    iq = np.resize(np.frombuffer(pattern[: len(pattern) // 8 * 8], dtype), (rows, 2))
    assert np.isfinite(list(status(iq).readings.values())).all()
