"""What an autopilot and a display are told of a snapshot."""

import math
import socket
from contextlib import closing

import pytest
from gdl90_reader import read_gdl90, unframe
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from airwatch.core.camera import Camera
from airwatch.core.clock import MS
from airwatch.core.geodesy import FOOT_M, KNOT_MPS, ecef_from_geodetic, ecef_from_ned, geodetic_from_ecef
from airwatch.core.geometry import angles_from_direction, rotation_from_euler
from airwatch.core.messages import Alert, Coverage, OwnshipState, Track, Tracks
from airwatch.core.settings.links import Gdl90Settings
from airwatch.drivers.mavlink.codec import Encoder, dialect
from airwatch.outputs import gdl90, gdl90_codec
from airwatch.outputs.mavlink import Composer
from airwatch.outputs.obstacles import CLEAR, UNKNOWN

OWN = OwnshipState(
    roll_rad=0.0,
    pitch_rad=0.0,
    yaw_rad=math.pi / 2,
    lat_deg=47.0,
    lon_deg=8.0,
    alt_ellipsoid_m=600.0,
    alt_msl_m=552.0,
    alt_pressure_m=490.0,
    position_sigma_m=(2.0, 2.0, 3.0),
    velocity_ned_mps=(0.0, 15.0, 0.0),
)
RADIO = Coverage(sensor="radio", kind="adsb", state="ok")


def track(number=1, at=(1000.0, 0.0, -50.0), sigma_m=10.0, **fields):
    lat_deg, lon_deg, alt_m = geodetic_from_ecef(ecef_from_geodetic(47, 8, 600) + ecef_from_ned(47, 8) @ at)
    known = {
        "sources": ["thermal"],
        "address": fields.get("icao"),
        "age_s": 0.2,
        "frame": "ned",
        "azimuth_rad": math.atan2(at[1], at[0]),
        "range_m": math.hypot(*at),
        "range_sigma_m": sigma_m,
        "position_ned_m": at,
        "velocity_ned_mps": (0.0, -40.0, -2.0),
        "position_covariance_m2": ((sigma_m**2, 0, 0), (0, sigma_m**2, 0), (0, 0, 25.0)),
        "lat_deg": lat_deg,
        "lon_deg": lon_deg,
        "alt_ellipsoid_m": alt_m,
    }
    return Track(id=number, **known | fields)


def bearing(number=1, azimuth_deg=120):
    return Track(
        id=number, sources=["thermal"], age_s=0.0, frame="ned", azimuth_rad=math.radians(azimuth_deg)
    )


def view(t_ms=0, searched=("1111",) * 4, roll_deg=0, pitch_deg=0, **fields):
    rotation = rotation_from_euler(math.radians(roll_deg), math.radians(pitch_deg), OWN.yaw_rad)
    corners = (
        Camera.from_hfov(640, 512, 50).directions_body([(0, 0), (640, 0), (640, 512), (0, 512)]) @ rotation.T
    )
    known = {"state": "ok", "frame": "ned", "searched": list(searched), "range_m": 3000.0, "t_ns": t_ms * MS}
    corners_rad = list(map(angles_from_direction, corners))
    return Coverage(sensor="nose", kind="thermal", corners_rad=corners_rad, **known | fields)


def snapshot(t_ms=0, tracks=(), alerts=(), own=OWN, coverage=(RADIO,), alerting="full"):
    return Tracks(
        t_ns=t_ms * MS,
        alerting=alerting,
        alerting_reasons=[] if alerting == "full" else ["nose is lost: no data for over 1 s"],
        alerts=list(alerts),
        advice=None,
        tracks=list(tracks),
        coverage=list(coverage),
        ownship=own,
    )


def received(send, *snapshots):
    """The time and the packet, as pymavlink reads it off the wire."""
    composer, parser = Composer(tuple(send.split())), dialect.MAVLink(None)
    return [
        (s.t_ns // MS, parser.parse_char(Encoder(196).encode(packet, 1)))
        for s in snapshots
        for packet in composer.compose(s)
    ]


def test_a_report_has_what_both_autopilots_need():
    far = track(
        at=(20_000.0, 0.0, -50.0),
        icao="4B1234",
        callsign="swr 1é\n",
        label="helicopter",
        age_s=9.0,
        squawk="7000",
    )
    ((_, report),) = received("traffic", snapshot(tracks=[far]))
    assert (report.flags, report.squawk) == (1 | 2 | 4 | 8 | 16 | 32 | 128, 7000)
    assert (report.ICAO_address, report.callsign, report.emitter_type) == (0x4B1234, "SWR1", 7)
    assert (report.lat / 1e7, report.lon / 1e7) == pytest.approx((far.lat_deg, far.lon_deg), abs=1e-7)
    assert report.altitude / 1e3 == pytest.approx(far.alt_ellipsoid_m - 48, abs=0.5)
    assert (report.heading, report.hor_velocity, report.ver_velocity) == (27_000, 4000, 200)
    assert report.tslc < 5


@pytest.mark.parametrize(
    "unfit",
    [
        bearing(),
        track(sigma_m=400.0),
        track(velocity_ned_mps=None),
        track(velocity_ned_mps=(math.nan, 0.0, 0.0)),
        track(label="bird"),
        track(label="ground"),
        track(icao="4B1234", altitude_datum="mixed", alt_ellipsoid_m=None),
        track(icao="4B1234", on_ground=True),
        track(icao="4B1234", range_m=None, range_sigma_m=None, position_ned_m=None),
    ],
)
def test_what_an_autopilot_would_misread_is_not_reported(unfit):
    assert received("traffic", snapshot(tracks=[unfit])) == []


def test_no_report_goes_without_own_msl_height():
    assert received("traffic", snapshot(tracks=[track()], own=replace(OWN, alt_msl_m=None))) == []


def test_a_broadcasting_aircraft_stays_reported_at_its_closest():
    assert received("traffic", snapshot(tracks=[track(at=(60.0, 0.0, 0.0), sigma_m=40.0, icao="4B1234")]))


def test_addresses_are_stable_distinct_and_24_bits():
    first = [track(1, icao="4B1234"), track(2, icao="4B1234"), track(3), track(3 + 2**24)]
    later = [track(2, icao="4B1234"), track(3, icao="4B9999")]
    addresses = [p.ICAO_address for _, p in received("traffic", snapshot(0, first), snapshot(1000, later))]
    assert addresses[0] == 0x4B1234 and len(set(addresses[:4])) == 4 and max(addresses) <= 0xFFFFFF
    assert addresses[4:] == addresses[1:3]


def test_a_crowded_sky_is_rate_limited_with_the_most_threatening_first():
    tracks = [track(n, (2000.0 + 50 * n, 0.0, 0.0), icao=f"{n:06X}") for n in range(1, 200)]
    tracks.append(track(200, (0.0, 2500.0, 0.0), icao="0000C8"))  # further off than some, but closing
    alerts = [Alert(track_id=150, level=3), Alert(track_id=90, level=1)]
    sent = received("traffic", *(snapshot(t_ms, tracks, alerts) for t_ms in range(0, 5000, 25)))
    addresses = [packet.ICAO_address for _, packet in sent]
    assert addresses[:4] == [150, 90, 200, 1] and len(set(addresses)) == 20
    assert addresses.count(150) == 10 and {addresses.count(n) for n in range(1, 18)} == {5}
    assert max([t_ms for t_ms, _ in sent].count(t_ms) for t_ms in range(0, 5000, 25)) == 4


def scan(**keys):
    ((_, packet),) = received("obstacles", snapshot(**keys))
    assert (packet.frame, packet.increment, packet.max_distance + 1) == (dialect.MAV_FRAME_BODY_FRD, 5, CLEAR)
    return {5 * ((n + 36) % 72 - 36): cm for n, cm in enumerate(packet.distances) if cm != UNKNOWN}


@pytest.mark.parametrize(
    ("camera", "clear_deg"),
    [
        (view(), range(-20, 25, 5)),
        (view(searched=("0011",) * 4, pitch_deg=2), range(5, 25, 5)),
        (view(searched=("11", "00"), pitch_deg=-3), range(-20, 25, 5)),
        (view(searched=("11", "00"), pitch_deg=3), ()),
        (view(searched=("11", "00"), roll_deg=30), range(5, 30, 5)),
        (view(pitch_deg=40), ()),
    ],
)
def test_only_sectors_that_a_camera_searched_at_our_level_are_clear(camera, clear_deg):
    assert scan(coverage=[camera, RADIO]) == dict.fromkeys(clear_deg, CLEAR)


def test_near_traffic_is_placed_from_the_nose_and_a_bearing_is_never_clear():
    tracks = [
        track(1, (200.0, 0.0, 0.0)),
        track(2, (-100.0, 0.0, -300.0)),
        track(3, (0.0, 900.0, 0.0)),
        bearing(4, 100),
    ]
    expected = dict.fromkeys({*range(-20, 25, 5)} - {10}, CLEAR) | {-90: 19_000}
    assert scan(tracks=tracks, coverage=[view()]) == expected
    assert scan(tracks=[track(at=(0.0, -0.5, 0.0))]) == {-180: 101}


@pytest.mark.parametrize(
    "blind",
    [
        {"coverage": [view(100, state="blind")]},
        {"coverage": [view(-1000)]},
        {"coverage": [RADIO]},
        {"coverage": [view(100)], "own": None},
    ],
)
def test_a_blind_sensor_gives_one_unknown_scan_and_then_silence(blind):
    sent = received(
        "obstacles", snapshot(0, coverage=[view()]), *(snapshot(t, **blind) for t in (100, 200, 300))
    )
    assert [set(packet.distances) for _, packet in sent] == [{CLEAR, UNKNOWN}, {UNKNOWN}]


def texts(send, make, seconds):
    sent = received(send, *(make(t_ms) for t_ms in range(0, seconds * 1000, 100)))
    return [(t_ms, packet.text) for t_ms, packet in sent if packet.get_type() == "STATUSTEXT"]


def test_a_threat_without_range_is_called_by_the_clock_repeated_and_raised():
    def make(t_ms):
        angles = {
            "azimuth_rad": math.radians(120),
            "elevation_rad": 0.2,
            "time_to_closest_s": 20 - t_ms / 1e3,
        }
        return snapshot(
            t_ms, [bearing()], [Alert(track_id=1, level=2 + (t_ms >= 7000), basis="bearing", **angles)]
        )

    assert texts("traffic text", make, 8) == [
        (0, "Traffic 1 o'clock high, no range, 20 s"),
        (1400, "Traffic alerts on"),
        (5000, "Traffic 1 o'clock high, no range, 15 s"),
        (7000, "TRAFFIC 1 o'clock high, no range, 13 s"),
    ]


@pytest.mark.parametrize(
    ("send", "tracks", "spoken"),
    [
        ("traffic text", [track()], False),
        ("text", [track()], True),
        ("traffic text", [track(position_covariance_m2=((9, 0, 0), (0, 9, 0), (0, 0, 300.0**2)))], True),
        ("traffic text", [], True),
    ],
)
def test_every_alert_reaches_the_pilot_one_way_or_the_other(send, tracks, spoken):
    alert = Alert(track_id=1, level=2, azimuth_rad=0.0, range_m=1001.0)
    assert (
        texts(send, lambda t: snapshot(t, tracks, [alert]), 1) == [(0, "Traffic 9 o'clock, 1001 m")] * spoken
    )


@pytest.mark.parametrize(
    ("lost", "expected"),
    [
        (lambda t: 5000 <= t < 5600, []),
        (lambda t: 5000 <= t < 18_000, ["NO traffic alerts: nose is lost"] * 2 + ["Traffic alerts on"]),
        (lambda t: t > 15_000 and t % 600 < 300, ["NO traffic alerts: nose is lost"]),
    ],
    ids=["a shutter", "an outage", "a flicker"],
)
def test_the_loss_of_alerting_is_announced(lost, expected):
    said = texts("text", lambda t: snapshot(t, alerting="unavailable" if lost(t) else "full"), 24)
    assert [text for _, text in said] == ["Traffic alerts on", *expected]


def test_an_alert_that_overrules_a_reported_range_is_spoken():
    alert = Alert(track_id=1, level=3, basis="bearing", azimuth_rad=0.0)
    sent = texts("traffic text", lambda t_ms: snapshot(t_ms, [track(at=(9000.0, 0.0, 0.0))], [alert]), 1)
    assert sent == [(0, "TRAFFIC 9 o'clock, no range")]


def test_gdl90_gives_the_specifications_example_bytes():
    assert gdl90_codec.frame(bytes.fromhex("008141DBD00802")) == bytes.fromhex("7E008141DBD00802B38B7E")
    example = gdl90_codec.Report(
        0xAB4549,
        0,
        44.90708,
        -122.99488,
        5000 * FOOT_M,
        123 * KNOT_MPS,
        45,
        64 * FOOT_M / 60,
        10,
        9,
        1,
        "N825V",
    )
    assert gdl90_codec.report(gdl90_codec.TRAFFIC, example) == bytes.fromhex(
        "7E 14 00 AB 45 49 1F EF 15 A8 89 78 0F 09 A9 07 B0 01 20 01 4E 38 32 35 56 20 20 20 00 57 D6 7E"
    )
    late = gdl90_codec.heartbeat(86_400 + 0x10000 + 0x12DB, has_position=True, needs_attention=False)
    assert unframe(late) == bytes.fromhex("00 81 80 DB 12 00 00")


@given(st.binary(min_size=2, max_size=30) | st.just(b"\x7d\x5e\x7e\x7d"))
def test_any_gdl90_message_is_framed_so_that_a_display_gets_it_back(message):
    assert unframe(gdl90_codec.frame(message)) == message


def displayed(*snapshots):
    composer = gdl90.Composer()
    return [read_gdl90(datagram) for s in snapshots for datagram in composer.compose(s, 0)]


def test_a_display_gets_own_ship_and_traffic_on_the_pressure_datum_once_a_second():
    tracks = [track(1, icao="4B1234", callsign="SWR1", alt_pressure_m=1000.0), track(2), bearing(3)]
    shown = displayed(*(snapshot(t, tracks, [Alert(track_id=2, level=2)]) for t in range(0, 2000, 100)))
    assert [message["id"] for message in shown] == [0, 10, 11, 20, 20] * 2
    beat, own, height, seen, heard = shown[:5]
    assert beat["status"] == 0x81 and height["height_m"] == pytest.approx(600, abs=1)
    assert (own["lat_deg"], own["lon_deg"], own["track_deg"]) == pytest.approx((47, 8, 90), abs=1e-4)
    assert [m["height_m"] for m in (own, seen, heard)] == pytest.approx([490, 540, 1000], abs=4)
    assert (seen["alert"], seen["address_type"], seen["knots"], seen["climb_fpm"]) == (1, 3, 78, 384)
    assert (heard["alert"], heard["address_type"], heard["address"], heard["callsign"]) == (
        0,
        0,
        0x4B1234,
        "SWR1",
    )
    assert (own["nacp"], seen["nacp"]) == (10, 9)


def test_a_display_is_told_of_an_emergency():
    tracks = [track(1, emergency="fuel"), track(2)]
    assert sorted(message["emergency"] for message in displayed(snapshot(tracks=tracks))[3:]) == [0, 3]


def test_a_display_is_shown_no_empty_sky_by_a_blind_daemon():
    lost = Coverage(sensor="radio", kind="adsb", state="lost")
    assert displayed(snapshot(coverage=[lost], alerting="unavailable")) == []


def test_without_own_position_a_display_still_gets_what_is_heard():
    heard = Track(id=1, sources=["adsb"], age_s=0.0, address="~4B1234", lat_deg=-33.0, lon_deg=180.0)
    beat, own, traffic = displayed(snapshot(tracks=[heard], own=None, alerting="unavailable"))
    assert beat["status"] == 0x41 and (own["lat_deg"], own["nic"], own["height_m"]) == (0, 0, None)
    assert (traffic["lat_deg"], traffic["lon_deg"]) == pytest.approx((-33, -180), abs=1e-4)
    assert (traffic["height_m"], traffic["knots"], traffic["climb_fpm"]) == (None, None, None)
    assert traffic["nic"] > 0  # or a display would take it for a report with no position


def test_a_display_that_is_not_listening_is_a_fault_until_it_is():
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as display:
        display.bind(("127.0.0.1", 0))
        address = display.getsockname()
    with closing(gdl90.Gdl90Output(Gdl90Settings(host=address[0], port=address[1]))) as output:
        for t_ms in range(0, 6000, 500):
            output.send(snapshot(t_ms))
            assert "Connection refused" in output.fault
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as display:
            display.bind(address)
            for t_ms in range(6000, 11_000, 500):
                output.send(snapshot(t_ms))
            assert output.fault is None and read_gdl90(display.recv(99))["id"] in (0, 10)
