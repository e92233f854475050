"""Tracks from ADS-B, and their joining with what cameras see."""

import math

import msgspec
import numpy as np
import pytest
from msgspec.structs import replace

from airwatch.core.clock import SECOND
from airwatch.core.observations.adsb import AdsbObservation, AdsbReport
from airwatch.core.settings.tracking import TrackingSettings
from airwatch.lab.tracking.stage import Eye, Stage

START, VELOCITY = np.array([1800.0, 300, -80]), np.array([-30.0, -10, 0])


def place(stage):
    return START + stage.t_s * VELOCITY


def run(stage, seconds, reports=None, eye=None, seen=place, pose=None, **fields):
    """Reports twice a second, and frames five times as often if there is a camera."""
    snapshots, dt_s = [], 0.1 if eye else 0.5
    for _ in range(round(seconds / dt_s)):
        stage.fly(dt_s, **(pose or {}))
        if stage.t_ns % (SECOND // 2) == 0:
            stage.hear(*(reports(stage) if reports else [stage.report("4B0001", place(stage), VELOCITY)]))
        if eye:
            stage.look(eye, seen(stage), **fields)
        snapshots.append(stage.tracks())
    return snapshots


def saying(**fields):
    return lambda stage: [stage.report("4B0001", place(stage), VELOCITY, **fields)]


def ids(snapshots):
    return {track.id for tracks in snapshots for track in tracks}


def error_m(stage, track):
    return track.position_ned_m - (place(stage) - stage.position_m)


@pytest.mark.parametrize(
    "origin", [(47, 8, 600), (-17, 179.9975, 50), (89.995, 0, 50)], ids=["home", "180", "pole"]
)
def test_position_and_velocity_anywhere_on_earth(origin):
    stage = Stage(origin=origin, speed_mps=0)
    snapshots = run(stage, 70, saying(callsign="HBABC", squawk="7000"))
    (track,) = snapshots[-1]
    assert ids(snapshots) == {1} and (track.icao, track.callsign, track.squawk) == ("4B0001", "HBABC", "7000")
    assert np.abs(error_m(stage, track)).max() < 12 and np.abs(track.velocity_ned_mps - VELOCITY).max() < 2
    assert track.lat_deg == pytest.approx(stage.geodetic(place(stage))[0], abs=2e-4)
    assert msgspec.msgpack.decode(msgspec.msgpack.encode(track), type=type(track)) == track


def test_far_from_the_start_nothing_has_drifted():
    stage = Stage(speed_mps=0)
    run(stage, 2)
    far = Stage(speed_mps=0, origin=(-33, 151, 600))
    far.t_ns, far.tracker = stage.t_ns + 36_000 * SECOND, stage.tracker
    (track,) = run(far, 3, lambda s: [s.report("7C0001", (500, 0, -50), (0, 0, 0))])[-1]
    assert track.position_ned_m == pytest.approx((500, 0, -50), abs=12)


def test_without_own_position_or_its_own_it_is_still_one_track_with_no_range():
    stage = Stage()
    bare = run(
        stage, 2, lambda s: [AdsbReport(t_ns=s.t_ns, address="4B0001", link="modes", alt_pressure_m=570)]
    )
    (track,) = bare[-1]
    assert (track.range_m, track.lat_deg, track.velocity_ned_mps) == (None, None, None)
    assert track.alt_pressure_m == pytest.approx(570)
    lost = run(stage, 2, pose={"lat_deg": None, "lon_deg": None})
    assert (lost[-1][0].range_m, lost[-1][0].frame) == (None, None) and lost[-1][0].lat_deg
    found = run(stage, 2)
    assert ids(bare + lost + found) == {1} and found[-1][0].range_m


@pytest.mark.parametrize("offset_m", [280, -220], ids=["980 hPa", "1040 hPa"])
@pytest.mark.parametrize(
    ("own_lacks", "it_lacks", "datum"),
    [
        ((), (), "ellipsoid"),
        ((), ("alt_ellipsoid_m",), "pressure"),
        (("alt_ellipsoid_m",), (), "pressure"),
        (("alt_pressure_m",), ("alt_ellipsoid_m",), "mixed"),
        (("alt_ellipsoid_m",), ("alt_pressure_m",), "mixed"),
        ((), ("alt_ellipsoid_m", "alt_pressure_m"), "mixed"),
        (("alt_ellipsoid_m", "alt_pressure_m"), (), "mixed"),
    ],
)
def test_heights_are_compared_like_with_like_or_the_covariance_says_not(offset_m, own_lacks, it_lacks, datum):
    stage = Stage()
    stage.pressure_offset_m = offset_m
    (track,) = run(stage, 3, saying(**dict.fromkeys(it_lacks)), pose=dict.fromkeys(own_lacks))[-1]
    sigma_m = math.sqrt(track.position_covariance_m2[2][2])
    assert track.altitude_datum == datum and (sigma_m > 100) == (datum == "mixed")
    assert abs(error_m(stage, track)[2]) < 2 * sigma_m


def test_when_two_kinds_of_height_disagree_one_deviation_reaches_both():
    stage = Stage()
    level_m = 600 + stage.pressure_offset_m
    (track,) = run(stage, 3, saying(alt_pressure_m=level_m, alt_ellipsoid_m=900.0))[-1]
    assert track.position_ned_m[2] == pytest.approx(-300, abs=5)
    assert 270 < math.sqrt(track.position_covariance_m2[2][2]) < 300


def test_the_weather_is_learned_from_other_traffic():
    stage = Stage()
    stage.pressure_offset_m = 280

    def traffic(stage):
        others = [stage.report(f"3C000{n}", (9000 * n, 5000, -300 * n), (0, 0, 0)) for n in (1, 2)]
        return saying(alt_ellipsoid_m=None)(stage) + others

    track = run(stage, 4, traffic, pose={"alt_pressure_m": None})[-1][0]
    assert track.altitude_datum == "ellipsoid" and abs(error_m(stage, track)[2]) < 20


def test_a_spike_in_altitude_is_refused_and_a_lasting_step_believed():
    stage = Stage()
    run(stage, 5)
    spiked = run(stage, 2, saying(alt_pressure_m=8500.0))
    assert all(abs(tracks[0].position_ned_m[2] + 80) < 20 for tracks in spiked)
    assert stage.tracker.counters["altitudes_refused"] == 4
    assert run(stage, 7, saying(alt_pressure_m=900.0, alt_ellipsoid_m=None))[-1][
        0
    ].alt_pressure_m == pytest.approx(900, abs=15)


def test_the_first_report_gives_its_rate_of_descent():
    (track,) = run(Stage(), 0.5, lambda stage: [stage.report("4B0001", START, (-30, 0, 7))])[-1]
    assert track.velocity_ned_mps[2] == pytest.approx(7, abs=2)


def test_a_first_altitude_that_is_a_spike_is_soon_put_right():
    stage = Stage()
    run(stage, 0.5, saying(alt_pressure_m=8500.0))
    assert abs(error_m(stage, run(stage, 1)[-1][0])[2]) < 20


@pytest.mark.parametrize("restamped", [False, True])
def test_a_repeated_position_is_no_new_measurement(restamped):
    stage = Stage()
    run(stage, 4.5)
    stage.fly(0.5)
    stage.hear(old := saying()(stage)[0])

    def repeating(stage):
        return [
            replace(
                old,
                t_ns=stage.t_ns,
                position=replace(old.position, t_ns=stage.t_ns) if restamped else old.position,
            )
        ]

    snapshots = run(stage, 10, repeating)
    (track,) = snapshots[-1]
    assert (
        ids(snapshots) == {1}
        and track.age_s == pytest.approx(10)
        and np.abs(error_m(stage, track)).max() < 30
    )
    assert track.range_sigma_m > 1.5 * snapshots[0][0].range_sigma_m
    (track,) = run(stage, 55, repeating)[-1]
    assert track.id == 1 and track.range_m is None


def test_a_late_position_counts_as_of_its_own_time():
    stage, queue = Stage(), []

    def late(stage):
        queue.append(saying()(stage)[0])
        return [replace(queue[-1], position=queue[-5].position if len(queue) > 4 else None)]

    (track,) = run(stage, 15, late)[-1]
    assert np.abs(error_m(stage, track)).max() < 12  # two seconds of flight are 60 m


def test_two_receivers_give_one_track():
    stage = Stage()
    for _ in range(10):
        stage.fly(0.5)
        stage.hear(report := saying()(stage)[0])
        stage.hear(replace(report, position=replace(report.position, t_ns=stage.t_ns + 1000)), sensor="feed")
    assert len(stage.tracks()) == 1


@pytest.mark.parametrize("numbered", [False, True])
def test_two_aircraft_on_one_address_are_two_tracks(numbered):
    stage = Stage()

    def both(stage):
        other = stage.report(
            "4B0001", (-9000, 4000 + 70 * stage.t_s, -900), (0, 70, 0), emitter=int(numbered)
        )
        return [other] if stage.t_ns % SECOND else saying()(stage)

    snapshots = run(stage, 20, both)
    far, near = sorted(snapshots[-1], key=lambda track: -track.range_m)
    assert len(ids(snapshots)) == 2 and near.address_shared and far.address_shared
    assert np.abs(error_m(stage, near)).max() < 15 and far.velocity_ned_mps[1] == pytest.approx(70, abs=3)


def test_a_stray_position_is_ignored_and_a_lasting_jump_keeps_the_id():
    stage = Stage()

    def shifted(stage):
        return [stage.report("4B0001", place(stage) + np.array([0, 3000, 0]), VELOCITY)]

    snapshots = run(stage, 5) + run(stage, 0.5, shifted)
    assert np.abs(error_m(stage, snapshots[-1][0])).max() < 15
    snapshots += run(stage, 15) + run(stage, 5, shifted)
    assert ids(snapshots) == {1} and error_m(stage, snapshots[-1][0])[1] == pytest.approx(3000, abs=20)


def test_silence_ends_a_track_and_a_withdrawal_at_once():
    stage = Stage()
    run(stage, 2)
    assert not run(stage, 61, lambda _: [])[-1]
    assert ids(run(stage, 1)) == {1}
    stage.tracker.add_adsb("radio", AdsbObservation(t_ns=stage.t_ns, withdrawn=[("4B0001", 0)]))
    assert not stage.tracks()


def test_the_cap_keeps_the_most_threatening_and_counts_the_rest():
    stage = Stage(settings=TrackingSettings(max_tracks=3))

    def flood(stage):
        first = round(stage.t_s * 100)
        return [
            stage.report(f"{first + n:06X}", (20_000, 500 * n, -3000), (0, 0, 0)) for n in range(40)
        ] + saying()(stage)

    snapshots = run(stage, 2, flood)
    assert all(len(tracks) == 3 and "4B0001" in [track.icao for track in tracks] for tracks in snapshots)
    assert len({track.id for tracks in snapshots for track in tracks if track.icao == "4B0001"}) == 1
    assert stage.tracker.counters["tracks_dropped"] >= 38 and stage.tracker.counters["filters_dropped"] > 0


@pytest.mark.parametrize("seed", range(4))
def test_seen_and_heard_is_one_track_despite_a_crooked_camera_and_never_a_bird(seed):
    stage = Stage(seed)
    snapshots = run(stage, 10, eye=Eye("nose", stage.rng, noise_rad=0.0005, bias_rad=0.015), label="bird")
    (track,) = snapshots[-1]
    assert all(len(tracks) == 1 for tracks in snapshots[5:]) and ids(snapshots) == {1}
    assert (track.sources, track.visual, track.label) == (
        ["adsb", "thermal"],
        "seen",
        "unknown",
    ) and track.size_rad


def test_a_camera_that_is_two_seconds_late_still_joins():
    stage, frames = Stage(), []
    eye = Eye("nose", stage.rng)
    for step in range(50):
        stage.fly(0.1)
        stage.hear(*saying()(stage) * (step % 5 == 0))
        frames.append(stage.frame(eye, place(stage)))
        if step >= 20:
            stage.tracker.add_camera("nose", "thermal", frames[step - 20])
        tracks = stage.tracks()
    assert [(track.id, track.visual) for track in tracks] == [(1, "seen")]


def test_without_attitude_nothing_joins():
    stage = Stage()
    tracks = run(stage, 3, eye=Eye("nose", stage.rng), pose={"yaw_rad": None})[-1]
    assert sorted((track.sources, track.frame) for track in tracks) == [
        (["adsb"], "ned"),
        (["thermal"], "body"),
    ]


def test_a_wrong_join_is_undone():
    stage = Stage()

    def veering(stage):
        return place(stage) + np.array([0, 3.0, 0]) * max(stage.t_s - 3, 0) ** 2

    snapshots = run(stage, 10, eye=Eye("nose", stage.rng), seen=veering)
    assert [track.sources for track in snapshots[25]] == [["adsb", "thermal"]]
    heard, seen = snapshots[-1]
    assert (heard.id, heard.sources, seen.sources, seen.range_m) == (1, ["adsb"], ["thermal"], None)
    assert np.abs(error_m(stage, heard)).max() < 12 and stage.tracker.counters["tracks_split"] == 1


def test_a_near_aircraft_is_not_hidden_by_a_far_one_behind_it():
    stage = Stage()

    def far(stage):
        return [stage.report("4B0001", (7000 - 50 * stage.t_s, 0, -70), (-50, 0, 0))]

    tracks = run(stage, 12, far, Eye("nose", stage.rng), lambda s: (1500 - 50 * s.t_s, 0, -15 + 0.6 * s.t_s))[
        -1
    ]
    assert sorted(track.sources for track in tracks) == [["adsb"], ["thermal"]]


def test_a_camera_carries_a_track_whose_broadcasts_stop():
    stage = Stage()
    eye = Eye("nose", stage.rng, hfov_deg=90)
    run(stage, 3, eye=eye)

    def drifting(stage):
        return place(stage) + np.array([0, 0.4, 0]) * (stage.t_s - 3) ** 2

    (track,) = run(stage, 15, lambda _: [], eye, drifting)[-1]
    assert (track.icao, track.sources) == ("4B0001", ["thermal"]) and track.age_s < 0.5
    assert abs(track.position_ned_m[1] - drifting(stage)[1]) < 25  # dead reckoning is 90 m out


@pytest.mark.parametrize(
    ("range_m", "searched", "seen", "cued", "verdict"),
    [
        (4000, "1", None, False, "not_seen"),
        (4000, "1", (0, 200, 0), False, "elsewhere"),
        (4000, "0", None, False, None),
        (2000, "1", None, False, None),
        (4000, "1", (0, 0, 0), True, None),
    ],
)
def test_one_that_should_be_plain_and_is_not_is_flagged_and_kept(range_m, searched, seen, cued, verdict):
    stage = Stage()
    eye = Eye("nose", stage.rng, range_m=range_m)
    eye.view = replace(eye.view, searched=[searched])
    tracks = run(stage, 6, eye=eye, seen=lambda s: [] if seen is None else place(s) + seen, cued=cued)[-1]
    (track,) = [track for track in tracks if track.icao]
    assert track.visual == verdict and track.range_m


def test_the_same_input_gives_the_same_output():
    def flown():
        stage = Stage(5)
        return run(stage, 3, eye=Eye("nose", stage.rng))

    assert flown() == flown()
