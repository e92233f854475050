"""`airwatch detect adsb` on logs."""

import gzip
import json
import random

import cv2
import numpy as np
import pyModeS
import pytest
from adsb_support import Flight, beast

from airwatch.core.settings.adsb import AdsbSettings
from airwatch.engines.adsb.cpr import range_m
from airwatch.lab.adsb.decoding import Decoding
from airwatch.sim import squitters
from support import airwatch, assert_refused, json_lines, real_data

FLIGHT = Flight(0x7C12C3, (-32.3, 116.0), 200, 100)
EVENTS = list(FLIGHT.frames(0, 40))
TRUTH = {frame.hex().upper(): FLIGHT.place(t_s) for t_s, frame in FLIGHT.frames(0, 400)}
AVR = "".join(f"*{frame.hex().upper()};\n" for _, frame in EVENTS)


def beast_log(events, count=lambda t_s: 1 + round(t_s * 12e6)):
    return b"".join(beast(frame, count(t_s)) for t_s, frame in events)


def decoded(path, reference=None):
    return [frame for some in Decoding(AdsbSettings(source=str(path)), reference).frames() for frame in some]


def located(frames):
    return [(f, (f.fields["lat_deg"], f.fields["lon_deg"])) for f in frames if "lat_deg" in f.fields]


def right_positions(tmp_path, content):
    (tmp_path / "log.cu8").write_bytes(content)  # the name says nothing
    places = located(frames := decoded(tmp_path / "log.cu8"))
    assert all(range_m(place, TRUTH[frame.hex]) < 10 for frame, place in places)
    return len(places), frames[-1].t_ns / 1e9


@pytest.mark.parametrize(
    "content",
    [
        beast_log(EVENTS),
        gzip.compress(beast_log(EVENTS)),
        b"cut" + beast_log(EVENTS) + b"\x1a3cut",
        beast_log(EVENTS, lambda _: 0),
        beast_log(
            EVENTS, lambda t_s: 40_000 + int(t_s) << 30 | round(t_s % 1 * 1e9)
        ),  # a Radarcape's GPS time
        beast_log(EVENTS, lambda t_s: round(t_s * 12e6 - 1e8) % 2**48),  # the counter wraps
        beast_log(EVENTS, lambda t_s: 1 + round((t_s + 900 * (t_s == 20)) * 12e6)),  # one stamp is corrupt
        AVR.encode(),
        AVR.replace("\n", "").encode(),
        AVR.replace("*", "0x").encode(),
        AVR.replace("\n", "\r\n").encode("utf-16"),
        gzip.compress(f"Frames at Perth\n\n{AVR}".encode("utf-8-sig")),
    ],
    ids=range(12),
)
def test_every_position_of_a_log_however_it_was_saved(tmp_path, content):
    assert right_positions(tmp_path, content) == (80, pytest.approx(39.5, abs=1))


def test_a_log_without_times_makes_no_stale_pair(tmp_path):
    rng = random.Random(0)
    for _ in range(20):
        steps = sorted(rng.sample(range(800), 25))  # 16 s apart on average
        log = "".join(f"*{FLIGHT.position(step / 2, step % 2).hex()};\n" for step in steps)
        right_positions(tmp_path, log.encode())
    assert (
        right_positions(tmp_path, b"*8D40093F5893F696E3FE74F04E96;\n*8D40093F589B132BFC05D0C78026;\n")[0] == 0
    )


def test_a_log_that_is_out_of_order_gives_no_chance_positions(tmp_path):
    flight = Flight(0x406B90, (51, 7), 60, -240)
    events = list(flight.frames(0, 700))[::2]
    truth = {frame.hex().upper(): flight.place(t_s) for t_s, frame in events}
    for seed in range(3):
        (tmp_path / "log").write_text("\n".join(random.Random(seed).sample(list(truth), 900)))
        assert all(
            range_m(place, truth[frame.hex]) < 10 for frame, place in located(decoded(tmp_path / "log"))
        )


def test_a_bad_first_position_is_struck_out_in_hindsight(tmp_path):
    bad = squitters.airborne_position(FLIGHT.icao, -32.0, 116.3, 1000, True)
    (tmp_path / "log").write_bytes(beast_log([(0, bad), *FLIGHT.frames(0.5, 5)]))
    assert [frame.hex for frame, _ in located(decoded(tmp_path / "log", (-32, 116)))] == [
        frame.hex().upper() for _, frame in FLIGHT.frames(0.5, 5) if frame != FLIGHT.velocity()
    ]


def test_the_command_prints_one_object_a_message(tmp_path):
    (tmp_path / "a").write_text(
        "*8D7C12C35811D278E63B2EBB12CC;\n*8D7C12C32111A420820820617EF9;\n*8D7C;junk\nno\n"
    )
    (tmp_path / "b").write_text("MSG,3,,,AA6A76,,,,,,,35000,,,42.67979,-83.85015,,,0,0,0,0\n")
    result = airwatch("detect", "adsb", "a", "b", "--reference=-31.94,115.97", "--json", cwd=tmp_path)
    position, name, sbs = json_lines(result)
    assert [position[key] for key in ("input", "hex", "icao", "corrected_bits")] == [
        *("a", "8D7C12C35811D278E63B2EBB12CC", "7C12C3", 0)
    ]
    assert (position["lat_deg"], position["lon_deg"]) == pytest.approx((-32.29161, 116.03221), abs=1e-5)
    assert (name["callsign"], sbs["hex"], sbs["lat_deg"]) == ("DZP", None, 42.67979)
    assert "a: 2 messages, 1 with a position; skipped 1 unreadable" in result.stderr
    assert "--reference" not in result.stderr
    lone = airwatch("detect", "adsb", "a", "--render", "no/a.png", cwd=tmp_path)
    assert "could not place 1, for which --reference may help" in lone.stderr
    assert (lone.returncode, "Cannot use no/a.png" in lone.stderr) == (2, True)


@pytest.mark.parametrize(
    ("content", "options", "words"),
    [
        (b"", [], "is empty"),
        (b"name,age\nAda,36\n", [], "no ADS-B messages"),
        (b"PK\x03\x04" + bytes(99), [], "unpack it"),
        (gzip.compress(AVR.encode())[:-99], [], "check that it is whole"),
        (AVR.replace("*8D", "*8C").encode(), [], "160 with bad parity"),
        (AVR.encode(), ["--reference", "116,-32"], "not a place"),
        (bytes(2_000_000), [], "blind"),
    ],
    ids=range(7),
)
def test_bad_input_is_never_an_empty_sky(tmp_path, content, options, words):
    (tmp_path / "input").write_bytes(content)
    assert_refused(airwatch("detect", "adsb", tmp_path / "input", *options), words)


@pytest.mark.parametrize(
    ("name", "best_peer", "airport"),
    [
        ("ulss.beast", 698, (60.0, 32.0)),
        ("single_flight.csv", 929, (51.4, 6.0)),
        ("perth.avr", 691, (-31.94, 115.97)),  # of 692; no peer reads a log without times
    ],
)
def test_real_logs_against_local_decoding_from_a_known_place(name, best_peer, airport):
    places = located(decoded(real_data(f"adsb/frames/{name}")))
    assert len(places) > best_peer
    for frame, place in places:
        known = pyModeS.decode(frame.hex, reference=airport, surface_ref=airport)
        assert range_m(place, (known["latitude"], known["longitude"])) < 1


def test_a_flight_is_drawn_with_north_up(tmp_path):
    (tmp_path / "log").write_text(AVR)
    assert airwatch("detect", "adsb", "log", "--render", "out.png", cwd=tmp_path).returncode == 0
    rows, columns = np.nonzero(cv2.imread(str(tmp_path / "out.png"), cv2.IMREAD_GRAYSCALE)[150:] < 200)
    assert np.polyfit(columns, rows, 1)[0] == pytest.approx(-2, abs=0.05)  # twice as far north as east


def test_stale_positions_in_a_real_sbs_log_are_told_from_new_ones():
    frames = decoded(real_data("adsb/frames/stratux.sbs.gz"))
    new = [(frame.icao, place) for frame, place in located(frames) if "repeat" not in frame.fields]
    assert len({icao for icao, _ in new}) == 44
    assert len(set(new)) > 0.97 * len(new) > 1700
    assert sum("repeat" in frame.fields for frame in frames) > 300


def test_a_real_flight_against_the_positions_in_its_log():
    path = real_data("adsb/frames/toulouse.jsonl.gz")
    with gzip.open(path) as file:
        rows = [json.loads(line) for line in file if b"latitude" in line]
    known = {row["frame"].upper(): (row["latitude"], row["longitude"]) for row in rows}
    places = located(decoded(path, (43.63, 1.37)))
    assert len(places) > 13_449
    for frame, place in places:  # the few that it has no position for are leaving the runway
        assert (
            range_m(place, known[frame.hex]) < 1
            if frame.hex in known
            else range_m(place, (43.63, 1.37)) < 9000
        )


def test_a_real_sbs_log_agrees_with_the_frames_that_it_was_made_from():
    beast_places = located(decoded(real_data("adsb/frames/ulss.beast")))
    sbs_places = located(decoded(real_data("adsb/frames/ulss.sbs.gz")))
    assert len(sbs_places) == 1456
    known = {(frame.icao, f"{place[0]:.5f}", f"{place[1]:.5f}") for frame, place in beast_places}
    assert {(frame.icao, f"{place[0]:.5f}", f"{place[1]:.5f}") for frame, place in sbs_places} <= known
