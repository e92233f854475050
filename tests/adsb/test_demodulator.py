"""Frames out of signal: how many, and that they do not depend on how the signal is packaged."""

import itertools
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from airwatch.engines.adsb.demodulator import CHUNK, Demodulator
from airwatch.engines.adsb.signal.addresses import MOST_ADDRESSES, KnownAddresses
from airwatch.engines.adsb.signal.search import Found
from airwatch.lab.adsb.evaluate import score_folder, score_invention
from airwatch.lab.adsb.trials import TRIALS, Trial, demodulate, render, score
from airwatch.sim import squitters
from airwatch.sim.radio import modulate, quantise, reply
from support import airwatch, assert_refused, real_data

RATE_HZ = 2_400_000
ICAO = 0x4840D6
HELLO = squitters.identification(ICAO, "HELLO")


@cache
def collisions():
    return render(Trial(20, second_db=14), 60, seed=1)


def scene(*placed, samples=20_000):
    """(sample, frame or waveform, amplitude) over noise."""
    signal = (3 * np.random.default_rng(0).standard_normal(2 * samples, np.float32)).view(np.complex64)
    for k, (sample, frame, amplitude) in enumerate(placed):
        burst = modulate(frame, RATE_HZ, 0.3, 70e3 * (-1) ** k) if isinstance(frame, bytes) else frame
        room = signal[sample - 4 :][: len(burst)]
        room += amplitude * burst[: len(room)]
    return quantise(signal)


def heard(iq):
    return [frame.data for frame in demodulate([iq], RATE_HZ)]


@pytest.mark.parametrize(
    ("name", "least_percent"),
    {
        "8db": 88,
        "10db": 99,
        "overlap_6db": 95,
        "overlap_equal": 70,
        "2000k_10db": 75,
        "2000k_overlap_6db": 95,
        "long_pulses_10db": 95,
        "flawed_overlap_6db": 93,
        "antiphase_preamble_overlap_6db": 95,
        "drift_100khz_10db": 80,
        "offset_1mhz_14db": 93,
        "incoherent_12db": 95,
        "clipped_40db": 99,
    }.items(),
)
def test_share_decoded(name, least_percent):
    iq, truth = render(TRIALS[name], 300 if name == "8db" else 100, seed=2)
    percent, false = score(demodulate([iq], TRIALS[name].rate_hz), truth)
    assert percent >= least_percent
    assert false == 0


@settings(max_examples=15)
@given(st.lists(st.integers(1, 70_000), max_size=8))
def test_the_cut_of_the_stream_changes_nothing(sizes):
    iq, _ = collisions()
    whole = demodulate([iq], RATE_HZ)
    cut = demodulate([part for part in np.split(iq, list(itertools.accumulate(sizes))) if len(part)], RATE_HZ)
    assert len(whole) > 110
    assert [frame[1:] for frame in cut] == [frame[1:] for frame in whole]
    assert [frame.sample for frame in cut] == pytest.approx(sorted(frame.sample for frame in whole), abs=1e-6)


@pytest.mark.parametrize("before", range(-40, 800, 56))
def test_a_collision_across_chunks_comes_out_once_and_in_order(before):
    other = squitters.identification(0xABCDEF, "LOUD")
    iq = scene((CHUNK - before, HELLO, 25), (CHUNK - before + 200, other, 70), samples=CHUNK + 2000)
    frames = demodulate([iq], RATE_HZ)
    assert [frame.data for frame in frames] == [HELLO, other]
    assert frames[0].sample == pytest.approx(CHUNK - before + 0.3, abs=0.3)


@pytest.mark.parametrize("samples", [CHUNK, CHUNK + 1, CHUNK + 100, 5001])
def test_frames_at_the_very_ends(samples):
    assert heard(scene((4, HELLO, 40), (samples - 290, HELLO, 40), samples=samples)) == [HELLO, HELLO]


@pytest.mark.parametrize(
    ("dtype", "scale", "offset"),
    [
        ("u1", 1, 140),
        ("i2", 1, 0),
        ("i2", 200, -900),
        ("f4", 1 / 128, 0.1),
        ("f4", 1e-30, 0),
        ("f4", 1e30, 1e32),
    ],
)
def test_any_type_scale_and_offset(dtype, scale, offset):
    iq, _ = collisions()
    assert heard(((iq - 127.0) * scale + offset).astype(dtype)) == heard(iq)


def test_stray_floats_cost_no_other_frame():
    iq, _ = collisions()
    floats = (iq - 127.4).astype(np.float32)
    floats[5::9600], floats[50::9600], floats[99::9600] = np.nan, -np.inf, 3e38
    assert heard(floats) == heard(iq)


def test_a_signal_without_noise():
    signal = np.zeros(9000, np.complex64)
    signal[3000:3300] = modulate(HELLO, RATE_HZ)[:300]
    assert heard(quantise(40 * signal)) == heard(signal.view(np.float32).reshape(-1, 2)) == [HELLO]


def test_a_frame_without_its_preamble():
    burst = modulate(HELLO, RATE_HZ)
    burst[:20] = 0
    assert heard(scene((1000, burst, 40))) == [HELLO]


def test_a_corrected_frame_is_marked_and_vouches_for_no_reply():
    damaged = HELLO[:8] + bytes([HELLO[8] ^ 4]) + HELLO[9:]
    frames = demodulate([scene((1000, damaged, 40), (2000, reply(ICAO, 4, 77), 40))], RATE_HZ)
    assert [frame[1:] for frame in frames] == [(HELLO, 1)]


def test_bits_that_are_plainly_wrong_are_not_argued_away():
    assert heard(scene((1000, HELLO[:8] + bytes([HELLO[8] ^ 0x54]) + HELLO[9:], 40))) == []


@pytest.mark.parametrize("kind", [0, 4, 5, 11, 16, 20, 21])
def test_replies_need_an_address_heard_before(kind):
    ours, stranger = reply(ICAO, kind, 37), reply(ICAO ^ 1, kind, 37)
    iq = scene((1000, ours, 40), (2000, HELLO, 40), (3000, ours, 40), (4000, stranger, 40))
    assert heard(iq) == [HELLO, ours]


def test_an_acquisition_squitter_vouches_for_replies():
    sent = [reply(ICAO, 11), reply(ICAO, 5, 9)]
    assert heard(scene((1000, sent[0], 40), (2000, sent[1], 40))) == sent


def test_addresses_expire_and_are_bounded():
    known, answer = KnownAddresses(), Found(0, reply(0, 4), 0x100, 0, 99)
    assert known.admits(Found(0, reply(0x100, 11), 0, 0, 99), 0)
    assert known.admits(answer, 59)
    assert not known.admits(answer, 61)
    for address in range(0x100, 0x100 + MOST_ADDRESSES + 1):
        known.admits(Found(0, reply(address, 11), 0, 0, 99), 100)
    assert not known.admits(answer, 100)
    assert known.evicted == 1
    # With neighbours on both sides, a reply must be sure of its parity bits.
    assert known.admits(answer._replace(remainder=0x104), 100)
    assert not known.admits(answer._replace(remainder=0x104, margin=3), 100)


def test_a_heavy_repair_needs_a_known_address():
    known, repaired = KnownAddresses(), Found(0, HELLO, 0, 9, 0)
    assert not known.admits(repaired, 0)
    assert known.admits(repaired._replace(corrected_bits=0), 1)
    assert known.admits(repaired, 2)
    assert not known.admits(repaired._replace(data=b"\x90" + HELLO[1:]), 3)


def test_nothing_joins_across_a_gap():
    iq, demodulator = scene((1000, HELLO, 40)), Demodulator(RATE_HZ)
    assert not any(demodulator.feed(part) for part in (iq[:1150], iq[:0], iq[1150:], iq[:0], iq[:0]))


def test_no_aircraft_is_invented():
    scores = score_invention(minutes=0.03)
    assert scores["traffic_frames_decoded"] > 500
    assert (
        scores["noise_frames_decoded"]
        == scores["traffic_false_aircraft"]
        == scores["traffic_wrong_positions"]
        == 0
    )


def test_real_recordings():
    scores = score_folder(real_data("adsb/iq"))
    assert scores["us_a_2400k_df17"] + scores["us_b_2400k_df17"] >= 15
    assert min(scores["modes1_2000k_df17"], scores["modes1_2400k_df17"]) >= 214
    assert scores["modes1_2400k_listed_df17_missed"] <= 1  # a peer's false frame, of another address


def test_a_folder_is_scored_against_its_truth(tmp_path):
    assert_refused(airwatch("eval", "adsb", tmp_path), "no .cu8")
    iq, truth = render(Trial(20), 4)
    (tmp_path / "mine.cu8").write_bytes(iq)
    rows = [f"{slot},{data.hex()}" for slot, (data,) in enumerate([*truth[:3], [HELLO]])]
    (tmp_path / "truth.csv").write_text("\n".join(["slot,hex", *rows]))
    assert score_folder(tmp_path) == {"mine_percent": 75, "mine_false": 1}
