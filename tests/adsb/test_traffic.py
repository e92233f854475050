"""Per-aircraft state, and the table that holds it."""

import random
from collections import Counter

import msgspec
import numpy as np
import pytest
from adsb_support import Flight, Receiver, ownship, place_of
from hypothesis import given
from hypothesis import strategies as st

from airwatch.core.errors import InputError
from airwatch.core.geodesy import offset_geodetic
from airwatch.core.observations.adsb import AdsbObservation
from airwatch.core.observations.base import Cue
from airwatch.core.samples import Sample
from airwatch.core.settings.adsb import AdsbSettings
from airwatch.engines.adsb.engine import AdsbEngine
from airwatch.engines.adsb.traffic import MAX_AIRCRAFT, MAX_REPORTS_PS
from airwatch.lab.offline import observe_file
from airwatch.sim import radio, squitters
from support import real_data

HOME = (47.0, 8.0)


def test_a_report_holds_all_that_was_heard():
    receiver, flight = Receiver(), Flight(0x4B1234, HOME, 3, -4)
    report = receiver.hear(
        0,
        squitters.identification(flight.icao, "REGA 1", category=7),
        squitters.emergency_status(flight.icao, 2, "7012"),
        squitters.operational_status(flight.icao, nac_p=10),
        squitters.airborne_velocity(flight.icao, (3, -4, -2), 60),
        flight.position(0, 0),
        flight.position(0, 1),
    )
    assert (report.callsign, report.label, report.squawk) == ("REGA 1", "helicopter", "7012")
    assert (report.emergency, report.on_ground, report.link) == ("medical", False, "adsb")
    assert msgspec.structs.astuple(report.velocity)[1:] == pytest.approx((3.09, -4.12, -1.95, 1.23), abs=0.02)
    assert (report.position.sigma_m, report.position.containment_m) == pytest.approx((4.35, 185.2), abs=0.01)


@pytest.mark.parametrize(
    ("nac_p", "typecode", "sigma_m"),
    [(8, 11, 37.9), (5, 14, 378.3), (0, 11, 37.9), (0, 18, 1000), (None, 13, 227)],
)
def test_accuracy_comes_from_nac_p_or_else_from_integrity(nac_p, typecode, sigma_m):
    status = [] if nac_p is None else [squitters.operational_status(1, nac_p)]
    position = squitters.airborne_position(1, 47.1, 8, 1000, False, typecode)
    assert Receiver(ownship(*HOME)).hear(0, *status, position).position.sigma_m == pytest.approx(
        sigma_m, abs=0.1
    )


def test_state_expires():
    receiver = Receiver()
    receiver.hear_all(Flight(1, HOME, 50).frames(0, 2), Flight(2, HOME, 50).frames(0, 2))
    report = receiver.hear(40, squitters.all_call_reply(1))
    assert (report.velocity, report.alt_pressure_m, bool(report.position)) == (None, None, True)
    assert receiver.hear(70, squitters.all_call_reply(1)).position is None
    assert receiver.counters["aircraft"] == 1


def test_the_first_frame_gives_a_position_only_where_that_is_safe():
    near, far = Flight(1, (47.9, 8), alt_m=11_000), Flight(2, (51, 8), alt_m=11_000)  # 100 km and 445 km
    receiver = Receiver(ownship(*HOME))
    assert near.error_m(receiver.hear(0, near.position(0, 0))) < 10
    assert receiver.hear(0, far.position(0, 0)) is None
    assert far.error_m(receiver.hear(0.5, far.position(0.5, 1))) < 10
    assert Receiver(ownship(*HOME, 6000)).hear(0, near.position(0, 0)) is None  # it could hear the next zone


def test_traffic_from_beyond_the_horizon_is_withdrawn_and_is_no_quiet_sky():
    receiver = Receiver(ownship(*HOME))
    receiver.hear_all(Flight(1, (53.05, 8), 50).frames(0, 7))  # one zone north
    assert (receiver.shown, receiver.last.state) == ({}, "degraded")


@pytest.mark.parametrize("own", [None, ownship(*HOME)])
@pytest.mark.parametrize("apart_m", [1500, 20_000, 300_000])
@pytest.mark.parametrize("late_s", [0, 5])
def test_two_aircraft_on_one_address_are_both_reported(own, apart_m, late_s):
    one = Flight(1, (47.05, 8), 60, 0, alt_m=9000)
    two = Flight(1, offset_geodetic(47.05, 8, apart_m, 0), 0, 70, alt_m=9000, phase_s=0.13)
    receiver, rng = Receiver(own), random.Random(apart_m)
    heard = [event for event in (*one.frames(0, 20), *two.frames(late_s, 20)) if rng.random() < 0.85]
    receiver.hear_all(heard, [(1.05, squitters.identification(1, "ONE"))])
    first, second = sorted(receiver.shown.values(), key=one.error_m)
    assert max(one.error_m(first), two.error_m(second)) < 10
    assert min(first.position.t_ns, second.position.t_ns) > 18e9
    assert (first.velocity.north_mps, second.velocity.east_mps) == pytest.approx((60, 70), abs=1)
    assert (first.callsign, second.callsign) == (None, None)
    assert all(min(one.error_m(r), two.error_m(r)) < 10 for r in receiver.reports if r.position)


def test_two_on_one_address_one_above_the_other():
    receiver = Receiver()
    receiver.hear_all(
        Flight(1, HOME, 50).frames(0, 6), Flight(1, HOME, 50, alt_m=1600, phase_s=0.1).frames(0, 6)
    )
    assert sorted(round(r.alt_pressure_m, -2) for r in receiver.shown.values()) == [1000, 1600]


@pytest.mark.parametrize("wrong", [(47.03, 8), (47.8, 8), (-20, 100)])
@pytest.mark.parametrize("wrong_for_s", [1, 10])
def test_an_aircraft_never_stays_on_a_wrong_position(wrong, wrong_for_s):
    receiver, flight = Receiver(), Flight(1, HOME, 50)
    receiver.hear_all(
        Flight(1, wrong, 50).frames(0, wrong_for_s), flight.frames(wrong_for_s, wrong_for_s + 3)
    )
    (report,) = receiver.shown.values()
    assert flight.error_m(report) < 10
    assert report.position.jumps == 1


def test_a_wrong_zone_is_left_although_every_other_frame_fits_it():
    receiver, flight = Receiver(), Flight(1, HOME, 50)
    receiver.hear(0, Flight(1, (47.1017, 8.0)).position(0, 1))  # a bad frame, which pairs well with the next
    receiver.hear_all(flight.frames(0.1, 0.9), [(0.3, flight.position(0.3, 0))])
    receiver.hear_all(flight.frames(1, 4))
    assert flight.error_m(*receiver.shown.values()) < 10


def test_a_frozen_position_is_no_new_measurement():
    receiver, flight = Receiver(), Flight(1, HOME, 100)
    frozen = [(5 + n / 2, flight.position(4.5, n % 2)) for n in range(1, 10)]
    receiver.hear_all(flight.frames(0, 5), frozen)
    assert receiver.reports[-1].position.t_ns == 4.5e9
    assert receiver.counters["positions_repeated"] == 9


@pytest.mark.parametrize("own", [None, ownship(-17, 179.9), ownship(-17, -179.9)])
def test_an_aircraft_crosses_the_antimeridian(own):
    receiver, flight = Receiver(own), Flight(1, (-17, 179.99), 0, 200)
    receiver.hear_all(flight.frames(0, 12))
    located = [report for report in receiver.reports if report.position]
    assert max(map(flight.error_m, located)) < 10
    assert place_of(located[0])[1] > 179.9 and place_of(located[-1])[1] < -179.9
    assert (receiver.counters["positions_rejected"], len(receiver.shown)) == (0, 1)


def test_a_rebroadcast_does_not_disturb_an_aircraft_that_is_heard_directly():
    receiver, flight, copy = Receiver(), Flight(1, HOME, 50), Flight(1, (47.001, 8), 50, phase_s=0.3)
    receiver.hear_all(flight.frames(0, 9), [(t_s, squitters.as_df18(f, 2)) for t_s, f in copy.frames(2, 9)])
    assert max(flight.error_m(report) for report in receiver.reports if report.position) < 10
    assert {report.link for report in receiver.reports} == {"adsb"}


def test_a_flood_stays_bounded_and_keeps_the_nearest():
    receiver, distances_m = Receiver(ownship(*HOME)), random.Random(0).sample(range(500, 100_500, 10), 10_000)
    frames = [Flight(n + 1, offset_geodetic(*HOME, d, 0)).position(0, 0) for n, d in enumerate(distances_m)]
    for step in range(10):
        receiver.hear(step / 4, *frames[step::10])
        assert receiver.counters["aircraft"] <= MAX_AIRCRAFT
    assert (receiver.last.state, receiver.counters["aircraft_dropped"] >= 8000) == ("degraded", True)
    nearest = sorted(range(10_000), key=distances_m.__getitem__)[:1500]
    receiver.hear(2.5, *(squitters.all_call_reply(n + 1, radar_code=5) for n in nearest))
    reports = list(receiver.last.reports)
    for t_s in range(3, 8):
        receiver.hear(t_s)
        reports += receiver.last.reports
    assert {f"{n + 1:06X}" for n in nearest} <= {report.address for report in reports if report.position}


def test_in_a_crowd_near_aircraft_are_reported_at_once_and_far_ones_in_turn():
    receiver = Receiver(ownship(*HOME))
    flights = [Flight(n + 1, offset_geodetic(*HOME, 1000 + 200 * n, 0)) for n in range(600)]
    reported = Counter()
    for step in range(24):
        receiver.hear(step / 4, *(flight.position(step / 4, step % 2) for flight in flights))
        if step >= 8:
            assert len(receiver.last.reports) <= MAX_REPORTS_PS / 4 + 1
            reported.update(int(report.address, 16) for report in receiver.last.reports)
    assert all(reported[n] == 16 for n in range(1, 21))
    assert len(reported) == 600


@given(st.lists(st.tuples(st.floats(-1, 70), st.integers(-1, 7), st.integers(0, 2**56 - 1)), max_size=30))
def test_no_content_upsets_the_engine(events):
    receiver, t_s = Receiver(ownship(89, 180, velocity_ned_mps=(1, 1, 0))), 0
    for step_s, control, payload in events:
        frame = squitters.squitter(1, (payload * 0x9E3779B97F4A7C15, 56))
        receiver.hear(t_s := t_s + step_s, frame if control < 0 else squitters.as_df18(frame, control))
        assert (
            msgspec.msgpack.decode(msgspec.msgpack.encode(receiver.last), type=AdsbObservation)
            == receiver.last
        )


def test_the_message_rate_is_reported():
    receiver = Receiver()
    receiver.hear_all(Flight(1, HOME).frames(0, 7))
    assert receiver.counters["message_rate_hz"] == pytest.approx(4, abs=0.5)


def test_a_frame_before_lost_samples_keeps_its_time():
    engine = AdsbEngine(AdsbSettings(source="ring:test"))
    signal = (3 * np.random.default_rng(0).standard_normal(2 * 65_536, np.float32)).view(np.complex64)
    quiet, burst = radio.quantise(signal), radio.modulate(squitters.identification(1, "LAST"), 2.4e6)
    signal[65_196 : 65_196 + len(burst)] += 40 * burst
    frames = engine.observe(Sample(10**9, radio.quantise(signal), 0), Cue()).frames
    frames += engine.observe(Sample(9 * 10**9, quiet, 300), Cue()).frames
    assert [frame.t_ns for frame in frames] == [pytest.approx(1e9 + 65_200 / 2.4e-3, abs=2000)]


def test_a_sample_that_is_neither_iq_nor_a_batch_is_refused():
    with pytest.raises(InputError, match="rows of I and Q"):
        Receiver().engine.observe(Sample(0, np.full(100, 127, np.uint8)), Cue())


def test_a_capture_with_its_gaps_cut_out_is_one_emitter():
    settings = AdsbSettings(source=str(real_data("adsb/iq/modes1_2400k.cu8")))
    heard = [observation for _, observation in observe_file(settings, AdsbObservation)]
    assert {(r.address, r.emitter) for observation in heard for r in observation.reports} == {("4D2023", 0)}
    assert heard[-1].counters["positions_rejected"] > 0
    assert place_of([r for o in heard for r in o.reports][-1]) == pytest.approx((36.96, 13.86), abs=0.03)
