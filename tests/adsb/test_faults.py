"""Eleven faults that other decoders have shipped: each reported case, and then its kind."""

import random

import pytest
from adsb_support import Flight, Receiver, ownship, place_of
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from airwatch.core.geodesy import FOOT_M, offset_geodetic
from airwatch.engines.adsb.cpr import range_m
from airwatch.engines.adsb.decoding import decode
from airwatch.sim import squitters

HOME = (47.0, 8.0)
DUBLIN = "8D4CA5415809670448D60D2FC835", "8D4CA541580953CF23C531144F9B"
STALE = "8D40093F5893F696E3FE74F04E96", "8D40093F589B132BFC05D0C78026"
LATITUDES, LONGITUDES = st.floats(-85, 85), st.floats(-180, 180)


def raw_position(icao, odd, cpr_lat, cpr_lon, altitude_code=0x1B8, typecode=11):
    fields = (typecode, 5), (0, 3), (altitude_code, 12), (0, 1), (odd, 1), (cpr_lat, 17), (cpr_lon, 17)
    return squitters.squitter(icao, *fields)


def test_1_a_pair_with_one_bad_position():
    near = Receiver(ownship(53.42, -6.27))
    assert place_of(near.hear(0, DUBLIN[0])) == pytest.approx((53.41534, -6.16163), abs=1e-5)
    assert place_of(near.hear(1, DUBLIN[1])) == pytest.approx((53.41534, -6.16163), abs=1e-5)
    assert near.counters["positions_rejected"] == 1
    lost = Receiver()
    lost.hear(0, DUBLIN[0])
    assert place_of(lost.hear(1, DUBLIN[1])) is None


def test_1_no_bad_position_moves_an_aircraft():
    rng, flight, receiver = random.Random(1), Flight(0x4CA541, HOME, 120, 90), Receiver()
    bad = [
        (3.1 + 1.5 * n, raw_position(flight.icao, n % 2, rng.getrandbits(17), rng.getrandbits(17)))
        for n in range(60)
    ]
    receiver.hear_all(flight.frames(0, 100), bad)
    assert max(flight.error_m(report) for report in receiver.reports if report.position) < 10
    assert (receiver.counters["positions_rejected"], len(receiver.shown)) == (60, 1)


def test_2_a_stale_pair():
    lost = Receiver()
    lost.hear(0, STALE[0])
    assert place_of(lost.hear(21, STALE[1])) is None
    near = Receiver(ownship(46.5, 8.5))
    near.hear(0, STALE[0])
    for t_s in (21, 70):
        near.hear(t_s, STALE[1])
    assert (near.last.frames[0].fields["lat_deg"], near.last.frames[0].fields["lon_deg"]) == pytest.approx(
        (46.7577, 8.8802), abs=1e-4
    )


@pytest.mark.parametrize(("gap_s", "paired"), [(9, True), (11, False), (45, False)])
def test_2_pairs_are_made_within_ten_seconds(gap_s, paired):
    flight, receiver = Flight(1, HOME, 250), Receiver()
    receiver.hear(0, flight.position(0, 0))
    report = receiver.hear(gap_s, flight.position(gap_s, 1))
    assert flight.error_m(report) < 10 if paired else report.position is None


def test_3_a_southern_position():
    report = Receiver(ownship(-31.94, 115.97)).hear(0, "8D7C12C35811D278E63B2EBB12CC")
    assert place_of(report) == pytest.approx((-32.29161, 116.03221), abs=1e-5)


@given(LATITUDES, LONGITUDES, st.booleans())
def test_3_positions_are_right_and_wrapped_all_over_the_earth(lat_deg, lon_deg, located):
    flight = Flight(1, (lat_deg, lon_deg), 100, 200)
    receiver = Receiver(ownship(*offset_geodetic(lat_deg, lon_deg, -9000, -9000)) if located else None)
    receiver.hear_all(flight.frames(0, 3))
    places = [(report, place_of(report)) for report in receiver.reports if report.position]
    assert places
    for report, place in places:
        assert flight.error_m(report) < 10
        assert abs(place[1]) <= 180


@pytest.mark.parametrize("own", [None, ownship(89.9, 0)])
def test_4_an_impossible_latitude(own):
    receiver = Receiver(own)
    for step in range(8):
        receiver.hear(step / 2, raw_position(1, step % 2, 0 if step % 2 else 78000, 0))
    assert all(abs(place_of(report)[0]) <= 90 for report in receiver.reports if report.position)
    assert own or not any(report.position for report in receiver.reports)


def test_4_the_empty_position_of_a_faulty_transponder():
    assert decode(raw_position(1, 0, 0x1F000, 0, altitude_code=0, typecode=15).hex()).cpr_odd is None


@pytest.mark.parametrize(
    ("own", "target"),
    [
        ((51.5, -0.2), (51.505, 0.055)),
        ((51.5, 0.2), (51.47, -0.45)),
        ((0.1, 32.4), (-0.13, 32.44)),
        ((-33.9, 151.0), (-33.94, 151.18)),
        ((-16.7, 179.9), (-16.69, -179.88)),
        ((-34.6, -58.4), (-34.82, -58.54)),
        ((30.0, -89.9), (29.99, -90.26)),
    ],
)
def test_5_surface_positions_across_meridians_and_the_equator(own, target):
    receiver, lost = Receiver(ownship(*own)), Receiver()
    for step in range(3):
        report = receiver.hear(5 * step, squitters.surface_position(1, *target, step % 2))
        lost.hear(5 * step, squitters.surface_position(1, *target, step % 2))
    assert report.on_ground
    assert all(range_m(place_of(r), target) < 3 for r in [report, *receiver.reports] if r.position)
    assert not any(report.position for report in lost.reports)


def test_6_gillham_altitude():
    assert decode("8DAB92A2593E0664204C69D8FE84").alt_pressure_m == pytest.approx(10600 * FOOT_M)


def test_6_gillham_codes_give_each_hundred_feet_once_or_nothing():
    decoded = [
        decode(raw_position(1, 0, 1, 1, code).hex()).alt_pressure_m for code in range(4096) if not code & 16
    ]
    assert sorted(round(alt_m / FOOT_M) for alt_m in decoded if alt_m is not None) == list(
        range(-1200, 126_800, 100)
    )


def test_7_addresses_that_are_not_icao():
    assert (decode("95C60BF13B4DB286B30FC180D20D").address, decode("95C60BF13B4DB286B30FC180D20D").link) == (
        "~C60BF1",
        "tisb",
    )
    beacon = Receiver(ownship(43.66, 7.21, 10)).hear(0, "91390DFF40000E77E4B8A707FDC2")
    assert (beacon.address, beacon.on_ground) == ("~390DFF", True)
    assert place_of(beacon) == pytest.approx((43.6532, 7.2014), abs=1e-4)


@pytest.mark.parametrize(
    ("control", "imf_bit", "expected"),
    [
        *((0, 8, ("ABCDEF", "adsb")), (1, None, ("~ABCDEF", "adsb")), (5, None, ("~ABCDEF", "tisb"))),
        *((2, None, ("ABCDEF", "tisb")), (2, 8, ("~ABCDEF", "tisb"))),
        *((6, None, ("ABCDEF", "adsr")), (6, 8, ("~ABCDEF", "adsr"))),
        *((3, None, None), (4, None, None), (7, None, None)),
    ],
)
def test_7_the_control_field_is_obeyed(control, imf_bit, expected):
    frame = squitters.as_df18(Flight(0xABCDEF, (47.1, 8)).position(0, 0), control, imf_bit=imf_bit)
    report = Receiver(ownship(*HOME)).hear(0, frame)
    assert (report and (report.address, report.link)) == expected


def test_7_the_same_bits_in_two_address_spaces_are_two_aircraft():
    real, other, receiver = Flight(0xABCDEF, (47.1, 8), 50), Flight(0xABCDEF, (47.2, 8), -50), Receiver()
    anonymous = [
        (t_s + 0.01, squitters.as_df18(frame, 2, imf_bit=9 if frame == other.velocity() else 8))
        for t_s, frame in other.frames(0, 3)
    ]
    receiver.hear_all(real.frames(0, 3), anonymous)
    assert {key: round(report.velocity.north_mps) for key, report in receiver.shown.items()} == {
        ("ABCDEF", 0): 50,
        ("~ABCDEF", 0): -50,
    }


def test_8_corrected_frames_start_nothing():
    receiver, flight = Receiver(ownship(*HOME)), Flight(0x123456, (47.1, 8), 50)
    for t_s, frame in flight.frames(0, 10):
        receiver.hear(t_s, frame, squitters.all_call_reply(0x654321), corrected=1)
        assert [frame.corrected_bits for frame in receiver.last.frames] == [1, 1]
    assert (receiver.reports, receiver.counters["aircraft"]) == ([], 0)


def test_8_one_lucky_frame_of_noise_is_no_aircraft():
    receiver = Receiver()
    assert receiver.hear(0, squitters.identification(1, "NOISE"), squitters.all_call_reply(2)) is None
    assert receiver.hear(5, squitters.identification(1, "REAL")).callsign == "REAL"


def test_8_a_corrected_frame_continues_an_aircraft_but_cannot_upset_it():
    receiver, flight = Receiver(), Flight(1, HOME, 50)
    receiver.hear_all(flight.frames(0, 5), [(1.1, squitters.identification(1, "RIGHT"))])
    assert receiver.hear(5, flight.position(5, 0), corrected=2).position.t_ns == 5e9
    aside = squitters.airborne_position(1, *offset_geodetic(*flight.place(5.5), 0, 200), 1000, True)
    high = squitters.airborne_position(1, *flight.place(5.5), 3000, True)
    wrong = squitters.airborne_velocity(1, (-50, 0, 0), 300), squitters.identification(1, "WRONG")
    report = receiver.hear(5.5, aside, high, *wrong, squitters.emergency_status(1, 5, "7500"), corrected=2)
    assert (report.position.t_ns, report.callsign, report.emergency) == (5e9, "RIGHT", None)
    assert (report.velocity.north_mps, report.alt_ellipsoid_m) == pytest.approx((50, 1000), abs=4)


def test_9_replies_do_not_overrule_squitters():
    receiver, flight = Receiver(), Flight(0x400000, HOME, 50)
    receiver.hear_all(flight.frames(0, 3), [(1.1, squitters.emergency_status(flight.icao, 0, "1234"))])
    stray = squitters.altitude_reply(flight.icao, 1100), squitters.identity_reply(flight.icao, "7700")
    report = receiver.hear(3, *stray)
    assert (report.alt_pressure_m, report.squawk, report.emergency) == (
        pytest.approx(1000, abs=4),
        "1234",
        None,
    )


def test_9_replies_alone_give_altitude_and_squawk_but_one_stray_does_not():
    receiver, icao = Receiver(), 0x400000
    assert receiver.hear(0, squitters.altitude_reply(icao, 600), squitters.altitude_reply(icao, 600)) is None
    receiver.hear(0, squitters.all_call_reply(icao))
    for t_s in (1, 2):
        receiver.hear(t_s, squitters.altitude_reply(icao, 600), squitters.identity_reply(icao, "7053"))
    report = receiver.hear(3, squitters.altitude_reply(icao, 9000), squitters.identity_reply(icao, "1000"))
    assert (report.link, report.squawk, report.alt_pressure_m) == ("modes", "7053", pytest.approx(600, abs=4))
    assert receiver.hear(4, squitters.altitude_reply(icao, 620)).alt_pressure_m == pytest.approx(620, abs=4)


US = Flight(0x3E0001, HOME, 15, 0, alt_m=500)


def flying(t_s):
    state = ownship(*US.place(t_s), 500, alt_pressure_m=500, velocity_ned_mps=(15, 0, 0))
    return replace(state, t_ns=round(t_s * 1e9))


def beside(icao, north_m, east_m, north_mps=15, east_mps=0, alt_m=500):
    return Flight(icao, offset_geodetic(*HOME, north_m, east_m), north_mps, east_mps, alt_m, phase_s=0.05)


def by_radar(flight, start_s, end_s):
    return [(t_s, squitters.as_df18(frame, 5)) for t_s, frame in flight.frames(start_s, end_s)]


@pytest.mark.parametrize("own_address", ["auto", "3e0001"])
def test_10_own_transponder_and_its_shadow_never_appear(own_address):
    receiver = Receiver(flying, own_address=own_address)
    first = [(-0.3, squitters.identification(US.icao, "US")), (-0.2, squitters.all_call_reply(US.icao))]
    renumbered = by_radar(beside(0x2A0001, -40, 80), 0, 10), by_radar(beside(0x2A0002, -40, 90), 12, 20)
    receiver.hear_all(first, US.frames(0, 20), *renumbered)
    assert receiver.reports == []
    assert receiver.counters["own_reports_hidden"] > 100


@pytest.mark.parametrize("own_address", ["auto", "3E0001"])
@pytest.mark.parametrize(
    "frames",
    [
        beside(7, 0, 12).frames,  # in formation, with its own ADS-B
        beside(7, 12, 0).frames,
        beside(7, 0, 0, alt_m=530).frames,
        beside(7, 0, 50, east_mps=-2.5).frames,  # joining up, until it touches
        lambda *span: by_radar(beside(7, 0, 600, east_mps=-30), *span),  # about to hit us
        lambda *span: by_radar(beside(7, 0, 50, alt_m=600), *span),
    ],
)
def test_10_a_real_aircraft_close_by_is_never_hidden(own_address, frames):
    receiver, theirs = Receiver(flying, own_address=own_address), list(frames(0, 21))
    receiver.hear_all(US.frames(0, 21), by_radar(beside(0x2A0001, -40, 80), 0, 21), theirs)
    assert {report.address[-6:] for report in receiver.reports} == {"000007"}
    assert len(receiver.reports) == len(theirs)


def test_10_of_two_radar_tracks_beside_us_only_the_nearer_is_hidden():
    receiver, shadow, wingman = Receiver(flying), beside(1, 0, 30), beside(2, 0, 120)
    for turn in range(12):
        receiver.hear_all(by_radar(wingman if turn % 2 else shadow, 2.5 * turn, 2.5 * turn + 1))
    assert list(receiver.shown) == [("~000002", 0)]
    assert sum(report.t_ns > 27e9 for report in receiver.reports) == 4


def test_10_with_own_address_known_nothing_else_that_broadcasts_is_hidden():
    for own_address in ("3E0001", "none"):
        receiver = Receiver(flying, own_address=own_address)
        receiver.hear_all(beside(7, 0, 1).frames(0, 5))
        assert list(receiver.shown) == [("000007", 0)]


def test_10_one_taken_for_us_appears_when_it_leaves():
    receiver = Receiver(flying)
    receiver.hear_all(beside(7, 0, 0, east_mps=3).frames(0, 5))
    assert list(receiver.shown) == [("000007", 0)]


def test_10_own_transponder_is_withdrawn_once_own_position_is_known():
    receiver = Receiver(lambda t_s: flying(t_s) if t_s > 3 else None)
    receiver.hear_all(US.frames(0, 5))
    assert receiver.reports
    assert receiver.shown == {}


def test_10_another_aircraft_with_our_address_appears():
    receiver, namesake = Receiver(flying, own_address="3E0001"), beside(US.icao, 9000, 0, -40)
    receiver.hear_all(US.frames(0, 8), namesake.frames(0, 8))
    (report,) = receiver.shown.values()
    assert namesake.error_m(report) < 10


def test_11_pressure_and_gnss_altitude_stay_apart():
    receiver, flight = Receiver(ownship(*HOME)), Flight(1, (47.1, 8), alt_m=3000 * FOOT_M)
    report = receiver.hear(0, flight.position(0, 0))
    assert (report.alt_pressure_m, report.alt_ellipsoid_m) == (pytest.approx(3000 * FOOT_M), None)
    report = receiver.hear(0.2, squitters.airborne_velocity(1, (0, 0, 0), 500 * FOOT_M))
    assert (report.alt_pressure_m, report.alt_ellipsoid_m) == pytest.approx((3000 * FOOT_M, 3500 * FOOT_M))
    assert receiver.hear(40, flight.position(40, 1)).alt_ellipsoid_m is None  # the difference has expired


def test_11_a_gnss_height_is_not_a_pressure_altitude():
    report = Receiver(ownship(52.25, 3.9)).hear(0, "8D40621DA0C382D690C8AC5C84CA")
    assert (report.alt_pressure_m, report.alt_ellipsoid_m) == (None, pytest.approx(38000 * FOOT_M))
