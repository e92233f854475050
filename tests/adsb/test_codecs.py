"""Beast, AVR and SBS: whole, in pieces, and damaged."""

import pytest
from adsb_support import beast
from hypothesis import given
from hypothesis import strategies as st

from airwatch.core.geodesy import FOOT_M, KNOT_MPS
from airwatch.drivers.adsb_codecs import MAX_LINE_BYTES, BeastCodec, Entry, LineCodec
from airwatch.sim import squitters

HEX = "8D7C12C35811D278E63B2EBB12CC"
FRAME = bytes.fromhex(HEX)
FRAMES = [FRAME, squitters.all_call_reply(0x1A1A33), squitters.identification(0x1A321A, "ESCAPES")] * 3
BEAST = b"".join(beast(frame, 0x1A00001A + n) for n, frame in enumerate(FRAMES))
AVR = b"".join(b"*%s;\n" % frame.hex().encode() for frame in FRAMES)
SBS = "MSG,3,1,1,4249B5,1,2018/04/03,19:02:28.360,2018/04/10,21:24:39.437,,7000,,,59.5,-30.25,,,,,,0"
STREAMS = [(BeastCodec, BEAST), (LineCodec, AVR), (LineCodec, f"{SBS}\r\n".encode() * 9)]


def parse(codec, *pieces):
    return [entry for piece in (*filter(None, pieces), b"") for entry in codec.feed(piece)]


def test_beast_records():
    codec, status = BeastCodec(), b"\x1a4" + bytes(21)
    entries = parse(codec, beast(bytes(2)), status, BEAST, BEAST, beast(FRAME, 0xFF004D4C4154), beast(FRAME))
    assert entries == [*(Entry(f, 0x1A00001A + n) for n, f in enumerate(FRAMES)), Entry(FRAME), Entry(FRAME)]
    assert (dict(codec.counters), codec.unreadable) == ({"records_repeated": 9, "records_mode_ac": 1}, 0)


def test_a_cut_beast_record_is_counted_and_costs_no_other():
    codec = BeastCodec()
    assert len(parse(codec, beast(FRAME)[5:], beast(FRAME)[:9], BEAST, beast(FRAME)[:-1])) == len(FRAMES)
    assert codec.unreadable == 3


@pytest.mark.parametrize(("codec", "stream"), STREAMS, ids=["beast", "avr", "sbs"])
def test_byte_by_byte_is_the_same_as_whole(codec, stream):
    whole, cut = parse(codec(), stream), codec()
    assert len(whole) == 9
    assert parse(cut, *(stream[n : n + 1] for n in range(len(stream)))) == whole
    assert cut.unreadable == 0


@given(
    st.sampled_from(STREAMS),
    st.integers(0, 150),
    st.integers(0, 5),
    st.binary(max_size=5),
    st.integers(1, 99),
)
def test_damage_stays_where_it_is(case, at, removed, inserted, piece):
    codec, stream = case
    damaged = stream[:at] + inserted + stream[at + removed :]
    entries = parse(codec(), *(damaged[n : n + piece] for n in range(0, len(damaged), piece)))
    assert entries == parse(codec(), damaged)
    assert sum(entry in parse(codec(), stream) for entry in entries) >= 7


@pytest.mark.parametrize(
    ("line", "ticks", "t_ns"),
    [
        (f"*{HEX};", None, None),
        (f"\x1b*{HEX.lower()}", None, None),
        (f"@00000000012A{HEX};", 0x12A, None),
        (f"<00000000012A7F{HEX};", 0x12A, None),
        (f"1457996400.25!ADS-B*{HEX};", None, 1457996400_250000000),
        (f'1457996400,"{HEX}","7C12C3",11', None, 1457996400_000000000),
        (f"{HEX};1457996400250", None, 1457996400_250000000),
        (f'{{"timestamp":1457996400.25,"frame":"{HEX.lower()}"}}', None, 1457996400_250000000),
        (f"17,{HEX}", None, None),  # a row number is no time
    ],
)
def test_lines_that_hold_a_frame(line, ticks, t_ns):
    assert parse(LineCodec(), line.encode()) == [Entry(FRAME, ticks, t_ns)]


@pytest.mark.parametrize(
    "line",
    [
        SBS,
        SBS.replace(",", ";").replace(".", ","),
        SBS.replace(",", ", "),
        SBS.replace("-", "\N{MINUS SIGN}"),
        SBS.replace("7000", '"7,000"'),
        SBS.replace("7000", "7000.0"),
        '"' + SBS.replace(",", '","') + '"',
    ],
)
def test_an_sbs_position(line):
    ((message, _, t_ns),) = parse(LineCodec(), line.encode())
    assert (message.address, message.lat_deg, message.lon_deg, t_ns) == (
        "4249B5",
        59.5,
        -30.25,
        68548_360000000,
    )
    assert (message.alt_pressure_m, message.on_ground) == (pytest.approx(7000 * FOOT_M), False)


def test_other_sbs_fields():
    line = b"2936535519,MSG,4,,,~ABDF3F,,,,,,N123AB  ,8525H,203,314,,,-640,421,0,0,0,-1"
    ((message, _, t_ns),) = parse(LineCodec(), line)
    assert (message.address, message.callsign, message.squawk, t_ns) == (
        "~ABDF3F",
        "N123AB",
        "0421",
        2936535519,
    )
    assert (message.alt_pressure_m, message.on_ground, message.track_deg) == (None, True, 314)
    assert (message.alt_ellipsoid_m, message.speed_mps, message.down_mps) == pytest.approx(
        (8525 * FOOT_M, 203 * KNOT_MPS, 640 * FOOT_M / 60), abs=0.01
    )


@pytest.mark.parametrize(
    "line",
    [
        *(SBS[: SBS.index("-30.2") + 5], SBS.replace("59.5", "95.5"), SBS.replace("59.5", "nan")),
        *(SBS.replace(".", ","), SBS.replace("4249B5", "4249B"), f"*{HEX[:20]}", "x" * 3 * MAX_LINE_BYTES),
    ],
    ids=range(7),
)
def test_a_bad_line_is_counted(line):
    codec = LineCodec()
    assert parse(codec, line.encode(), f"\n*{HEX};".encode()) == [Entry(FRAME)]
    assert codec.unreadable > 0


def test_heartbeats_are_not_errors():
    codec = LineCodec()
    assert (parse(codec, b"*0000;\n\r\nSTA,,5,179,400AE7,10103\n"), codec.unreadable) == ([], 0)
