"""The file: its codecs, and what the reader makes of a bad one."""

import zlib
from collections import Counter
from contextlib import suppress
from pathlib import Path

import msgpack
import numpy as np
import pytest
from flights import replayed
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from mcap.reader import make_reader
from mcap.writer import Writer
from msgspec.structs import replace

from airwatch.core.errors import InputError
from airwatch.core.messages import Tracks
from airwatch.core.recording.reader import Recording
from airwatch.core.recording.samples import store
from airwatch.core.samples import Sample
from airwatch.daemon.recorded import flight_config
from support import airwatch, assert_refused

FORMAT_2 = Path(__file__).with_name("format-2.mcap")  # simulated. Never make it again: users have its like.


def test_a_file_of_format_2_opens_whole_and_replays():
    recording = Recording(FORMAT_2)
    kinds = Counter(type(entry).__name__ for entry in recording.entries())
    assert kinds == {
        "Sampled": 23,
        "Observed": 461,
        "Published": 118,
        "Stepped": 463,
        "Checked": 66,
        "Commanded": 1,
    }
    assert not (recording.cut or recording.damaged or recording.missing)
    loaded = [entry.stored.load().data for entry in recording.samples() if entry.stored.encoding != "jpeg"]
    assert zlib.crc32(b"".join(data.tobytes() for data in loaded)) == 2570795064
    with flight_config(recording.flight, FORMAT_2) as config:
        assert "width = 96" in config.sensors["nose"].calibration.read_text()
    replay, kept = replayed(FORMAT_2, engines=["nose"])
    assert replay.observed_again["nose"] > 0
    assert {alert.icao for snapshot in kept.of(Tracks) for alert in snapshot.alerts if alert.icao} == {
        "4B1234"
    }


def test_plain_mcap_and_msgpack_read_it(flown):
    with flown.plain.open("rb") as file:
        found = [msgpack.unpackb(m.data) for *_, m in make_reader(file).iter_messages(["published/alerts"])]
    assert [alerts["seq"] for alerts in found] == list(range(len(found)))
    assert any(alert["icao"] == "4B1234" for alerts in found for alert in alerts["alerts"])


@given(
    arrays.arrays(
        st.sampled_from(["u1", "u2", "i2", "f4", "f8"]), arrays.array_shapes(max_dims=3, min_side=0)
    ),
    st.integers(-(2**62), 2**62),
)
def test_any_sample_comes_back_to_the_bit(data, t_ns):
    sample = store(Sample(t_ns, data[::-1], 7)).load()
    assert (sample.t_ns, sample.seq, sample.data.dtype, sample.data.shape) == (
        t_ns,
        7,
        data.dtype,
        data.shape,
    )
    assert sample.data.tobytes() == data[::-1].tobytes()


def test_only_colour_around_an_alert_is_a_jpeg():
    ramp = np.dstack([np.add.outer(np.arange(48), np.arange(64)) + 50 * band for band in range(3)]).astype(
        "u1"
    )
    assert store(Sample(0, ramp)).encoding == store(Sample(0, ramp[..., 0]), exact=False).encoding == "planes"
    stored = store(Sample(0, ramp), exact=False)
    assert stored.encoding == "jpeg" and np.abs(stored.load().data.astype(int) - ramp).max() <= 4
    for bad in (replace(stored, data=b""), replace(stored, shape=(2, 2)), replace(stored, encoding="planes")):
        with pytest.raises(InputError, match="damaged"):
            bad.load()


def mcap_file(path, profile, number):
    with path.open("wb") as file:
        writer = Writer(file)
        writer.start(profile)
        writer.add_metadata("airwatch", {"format": number})
        writer.finish()


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda path: None, "Cannot read"),
        (lambda path: path.touch(), "is empty"),
        (lambda path: path.write_text("[record]\n"), "not an airwatch recording"),
        (lambda path: mcap_file(path, "ros2", "2"), "not an airwatch recording"),
        (lambda path: mcap_file(path, "airwatch", "1"), "format 1, and this airwatch reads 2"),
        (lambda path: mcap_file(path, "airwatch", "3"), "format 3.*upgrade"),
        (lambda path: mcap_file(path, "airwatch", "two"), "damaged at its start"),
        (lambda path: path.write_bytes(FORMAT_2.read_bytes()[:300]), "cut short"),
    ],
)
def test_a_file_that_is_no_recording_of_this_format_is_refused(tmp_path, make, words):
    make(tmp_path / "f.mcap")
    with pytest.raises(InputError, match=words):
        Recording(tmp_path / "f.mcap")


@pytest.mark.parametrize("tail", [b"", bytes(5000)])  # a power cut can leave zeros
def test_a_cut_file_gives_all_up_to_the_cut(tmp_path, tail):
    whole, data, lengths = list(Recording(FORMAT_2).observations()), FORMAT_2.read_bytes(), []
    for end in np.linspace(len(data) // 3, len(data) - 1, 5).astype(int):
        (tmp_path / "f.mcap").write_bytes(data[:end] + tail)
        recording = Recording(tmp_path / "f.mcap")
        found = list(recording.observations())
        assert found == whole[: len(found)]
        assert recording.cut and not recording.damaged
        lengths.append(len(found))
    assert lengths == sorted(lengths) and 0 < lengths[1] < lengths[-1] == len(whole)


def test_damage_costs_one_chunk_and_is_told(flown, tmp_path):
    data = bytearray(flown.plain.read_bytes())
    data[len(data) // 2] ^= 1
    (tmp_path / "f.mcap").write_bytes(data)
    result = airwatch("replay", tmp_path / "f.mcap", "--fast")
    assert_refused(result, "is damaged")
    assert "It lacks" in result.stdout and "Replayed 4." in result.stdout


@pytest.mark.parametrize("rounds", [80, pytest.param(3000, marks=pytest.mark.soak)])
def test_a_mutated_file_gives_true_entries_or_a_clear_error(tmp_path, rounds):
    rng, data, path = np.random.default_rng(0), FORMAT_2.read_bytes(), tmp_path / "f.mcap"
    whole = {(e.now_ns, e.sensor): e for e in Recording(FORMAT_2).observations("radio")}
    with FORMAT_2.open("rb") as file:  # the framing is what no checksum covers
        starts = [
            0,
            60,
            *(chunk.chunk_start_offset for chunk in make_reader(file).get_summary().chunk_indexes),
        ]
    opened = 0
    for _ in range(rounds):
        mutant = bytearray(data)
        at = rng.choice(starts) + rng.integers(60) if rng.random() < 0.7 else rng.integers(len(data))
        mutant[at : at + rng.integers(9)] = rng.bytes(rng.integers(9))
        path.write_bytes(mutant)
        with suppress(InputError):
            recording = Recording(path)
            found = list(recording.observations("radio"))
            assert all(whole[entry.now_ns, entry.sensor] == entry for entry in found)
            assert len(found) == len(whole) or recording.damaged
            opened += 1
    assert rounds / 2 < opened < rounds
