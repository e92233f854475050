"""Tracks from cameras alone."""

import math

import numpy as np
import pytest
from msgspec.structs import replace

from airwatch.core.geometry import angles_from_direction, wrap_rad
from airwatch.core.observations.camera import CameraObservation
from airwatch.lab.tracking.stage import Eye, Stage

DT = 0.1
NO_ATTITUDE = dict.fromkeys(("roll_rad", "pitch_rad", "yaw_rad", "rate_body_radps"))


def head_on(stage):
    return np.array([1900 - 50 * stage.t_s, 60, -20])


def watch(stage, eyes, seconds, where=head_on, turn_deg=0.0, pose=None, **fields):
    """Every snapshot of that time."""
    snapshots = []
    for _ in range(round(seconds / DT)):
        stage.fly(DT, math.radians(turn_deg), **(pose or {}))
        for eye in eyes:
            stage.look(eye, where(stage), **fields)
        snapshots.append(stage.tracks())
    return snapshots


def ids(snapshots):
    return {track.id for tracks in snapshots for track in tracks}


def azimuth_error_rad(stage, track, where=head_on):
    return abs(wrap_rad(track.azimuth_rad - angles_from_direction(where(stage) - stage.position_m)[0]))


@pytest.fixture
def stage():
    return Stage(seed=3)


@pytest.fixture
def eye(stage):
    return Eye("nose", stage.rng)


@pytest.mark.parametrize("seed", range(3))
def test_straight_flight_gives_no_range_even_with_a_crooked_camera_that_rocks(seed):
    stage = Stage(seed)
    eye, snapshots = Eye("nose", stage.rng, noise_rad=0.0005, bias_rad=0.009), []
    for _ in range(20):  # a bank to each side in turn, with the few metres of sway that it brings
        snapshots += watch(
            stage, [eye], 1.0, turn_deg=5 * math.copysign(1, math.cos(stage.t_s * math.pi + 0.1))
        )
    assert ids(snapshots) == {1}
    assert all(
        t.range_m is None and t.position_ned_m is None and t.lat_deg is None for s in snapshots for t in s
    )


def test_a_turn_gives_range_and_a_coasting_track_keeps_it_ever_less_surely(stage):
    eye = Eye("nose", stage.rng, hfov_deg=150, noise_rad=0.001)
    watch(stage, [eye], 2)
    (track,) = watch(stage, [eye], 7, turn_deg=10)[-1]
    assert (
        abs(track.range_m - np.linalg.norm(head_on(stage) - stage.position_m))
        < 2.5 * track.range_sigma_m
        < 1000
    )
    (later,) = watch(stage, [eye], 10, turn_deg=10)[-1]
    assert later.id == track.id and later.age_s > 5
    error_m = later.position_ned_m - (head_on(stage) - stage.position_m)
    assert error_m @ np.linalg.solve(later.position_covariance_m2, error_m) < 14


def test_a_growing_image_gives_the_time_to_contact_and_a_shrinking_one_none(stage, eye):
    (track,) = watch(stage, [eye], 16)[-1]
    assert track.time_to_contact_s == pytest.approx(1900 / 65 - 16, rel=0.3)
    stage = Stage(1)
    snapshots = watch(stage, [Eye("nose", stage.rng)], 10, lambda s: (600 + 60 * s.t_s, 0, -20))
    assert snapshots[-1] and not any(track.time_to_contact_s for tracks in snapshots for track in tracks)


def test_a_size_that_swings_is_not_taken_for_growth():
    stage, snapshots = Stage(speed_mps=0), []
    eye = Eye("nose", stage.rng)
    for _ in range(20):
        snapshots += watch(
            stage, [eye], 0.5, lambda _: (1000, 0, -20), span_m=11 * stage.rng.lognormal(0, 0.5)
        )
    assert not any(track.time_to_contact_s for tracks in snapshots for track in tracks)


def test_one_that_vanishes_in_plain_view_dies_however_wildly_it_moved():
    stage = Stage(speed_mps=0)
    eye = Eye("nose", stage.rng)
    assert watch(stage, [eye], 3.14, lambda s: (100, 3 * math.sin(2 * s.t_s + 1.57), 0), pose=NO_ATTITUDE)[-1]
    assert not watch(stage, [eye], 4, lambda _: [], pose=NO_ATTITUDE)[-1]


def test_out_of_view_it_coasts_with_growing_uncertainty_and_is_taken_up_again(stage, eye):
    (seen,) = watch(stage, [eye], 4)[-1]
    away = watch(stage, [eye], 5, turn_deg=10) + watch(stage, [eye], 2)
    (coasting,) = away[-1]
    assert coasting.age_s > 4 and coasting.bearing_sigma_rad > 2 * seen.bearing_sigma_rad
    assert azimuth_error_rad(stage, coasting) < 3 * coasting.bearing_sigma_rad
    back = watch(stage, [eye], 5, turn_deg=-10)
    assert ids(away + back) == {seen.id} and back[-1][0].age_s < 0.5


def test_coasting_ends_in_time_and_is_counted(stage, eye):
    watch(stage, [eye], 3)
    assert watch(stage, [], 29)[-1]  # the camera is lost altogether
    assert not watch(stage, [], 5)[-1]
    assert stage.tracker.counters["tracks_coasted_out"] == 1


def test_it_dies_where_the_sky_is_searched_but_not_while_blind_or_masked(stage, eye):
    watch(stage, [eye], 3)
    for _ in range(40):
        stage.fly(DT)
        stage.tracker.add_camera(
            "nose", "thermal", CameraObservation(t_ns=stage.t_ns, frame=0, state="blind")
        )
    assert ids(watch(stage, [eye], 2)) == {1}
    eye.view = replace(eye.view, searched=["100", "100"])
    assert watch(stage, [eye], 5, lambda _: [])[-1]
    eye.view = replace(eye.view, searched=["1"])
    assert not watch(stage, [eye], 4, lambda _: [])[-1]


def test_cued_detections_start_and_confirm_nothing_and_only_delay_death(stage, eye):
    assert not ids(watch(stage, [eye], 2, cued=True))
    assert not ids(watch(stage, [eye], 0.2) + watch(stage, [eye], 2, cued=True))
    (track,) = watch(stage, [eye], 2)[-1]
    (expected,) = stage.tracker.expected()
    assert angles_from_direction(expected.direction_ned) == pytest.approx(
        (track.azimuth_rad, track.elevation_rad)
    )
    assert watch(stage, [eye], 4, cued=True)[-1][0].age_s < 0.5
    assert not watch(stage, [eye], 12, cued=True)[-1]


def test_clutter_makes_no_track_and_steals_none(stage, eye):
    def with_clutter(stage):
        false_m = stage.position_m + stage.rng.uniform((1000, -450, -350), (1000, 450, 350), (5, 3))
        return np.vstack([head_on(stage), false_m])

    snapshots = watch(stage, [eye], 15, with_clutter)
    assert ids(snapshots) == {1} and azimuth_error_rad(stage, snapshots[-1][0]) < 0.012


def test_two_that_cross_keep_their_ids(stage, eye):
    def pair(stage):
        return [(1500, -150 + 30 * stage.t_s, -50), (1700, 170 - 34 * stage.t_s, -57)]

    snapshots = watch(stage, [eye], 10, pair)
    before, after = ({t.id: t.azimuth_rad > 0 for t in snapshots[index]} for index in (15, -1))
    assert len(ids(snapshots)) == 2 and all(before[number] != after[number] for number in before)


@pytest.mark.parametrize("side_deg", [40, 56], ids=["overlap", "gap"])
def test_cameras_hand_a_track_over(stage, eye, side_deg):
    def crossing(stage):
        return np.array([800, 100 + 40 * stage.t_s, -30])

    snapshots = watch(stage, [eye, Eye("side", stage.rng, yaw_deg=side_deg)], 14, crossing)
    assert ids(snapshots) == {1} and all(len(tracks) == 1 for tracks in snapshots[10:])
    assert snapshots[-1][0].age_s < 0.5


@pytest.mark.parametrize("frames", [8, 23])
def test_a_camera_that_lags_the_other_costs_nothing(stage, eye, frames):
    slow, queue, snapshots = Eye("slow", stage.rng), [], []
    for _ in range(50):
        stage.fly(DT, 0.05)
        stage.look(eye, head_on(stage))
        queue.append(stage.frame(slow, head_on(stage)))
        if len(queue) > frames:
            stage.tracker.add_camera("slow", "visible", queue.pop(0))
        snapshots.append(stage.tracks())
    assert ids(snapshots) == {1} and stage.tracker.counters["measurements_too_late"] == 0
    assert snapshots[-1][0].sources == ["thermal", "visible"]


def test_a_frame_a_second_is_enough_for_a_track(stage):
    eye = Eye("nose", stage.rng, seen=1)
    for _ in range(8):
        stage.fly(1.0)
        stage.look(eye, head_on(stage))
    (track,) = stage.tracks()
    assert azimuth_error_rad(stage, track) < 0.015


def test_a_second_frame_that_comes_days_later_is_not_waited_for(stage):
    eye = Eye("nose", stage.rng, seen=1)
    stage.speed_mps = 0.0
    for dt_s in (DT, 1e7, *[DT] * 6):
        stage.fly(dt_s)
        stage.look(eye, (900, 0, -20))
    assert len(stage.tracks()) == 1


def test_a_repeated_picture_is_ignored_and_an_older_one_counted(stage, eye):
    stage.fly(DT)
    frame = stage.frame(Eye("nose", stage.rng, seen=1), head_on(stage))
    for observation in [frame] * 20 + [replace(frame, t_ns=1)]:
        stage.tracker.add_camera("nose", "thermal", observation)
    assert not stage.tracks() and stage.tracker.counters["measurements_too_late"] == 1


@pytest.mark.parametrize("jump_deg", [0.7, 1.5, 5, 170])
@pytest.mark.parametrize("gyro", [{}, {"rate_body_radps": None}], ids=["gyro", "no gyro"])
def test_a_heading_reset_keeps_the_track_and_its_rate(stage, eye, jump_deg, gyro):
    snapshots = watch(stage, [eye], 4, pose=gyro)
    snapshots += watch(stage, [eye], 4, pose={"heading_error_rad": math.radians(jump_deg), **gyro})
    (track,) = snapshots[-1]
    assert ids(snapshots) == {1} and abs(track.azimuth_rate_radps) < 0.006


def test_a_gnss_jump_moves_no_bearing(stage, eye):
    snapshots = watch(stage, [eye], 3) + watch(
        stage, [eye], 0.3, pose={"lat_deg": 47.1, "velocity_ned_mps": (90, 40, 0)}
    )
    snapshots += watch(stage, [eye], 3)
    assert ids(snapshots) == {1} and not any(track.range_m for tracks in snapshots for track in tracks)


@pytest.mark.parametrize("lost", [NO_ATTITUDE, {"yaw_rad": None}], ids=["attitude", "heading"])
def test_without_attitude_or_heading_bearings_are_in_the_body_frame(stage, eye, lost):
    before = watch(stage, [eye], 2)
    during = watch(stage, [eye], 3, turn_deg=5, pose=lost)
    (track,) = during[-1]
    assert (track.frame, track.azimuth_rate_radps, track.range_m) == ("body", None, None)
    assert track.azimuth_rad == pytest.approx(
        angles_from_direction(stage.in_body(head_on(stage))[0])[0], abs=0.02
    )
    assert not stage.tracker.expected()
    after = watch(stage, [eye], 3)
    assert ids(before + during + after) == {1}
    assert after[-1][0].frame == "ned" and azimuth_error_rad(stage, after[-1][0]) < 0.012


def test_straight_overhead_and_astern_are_not_special():
    stage = Stage(speed_mps=0)
    eye = Eye("up", stage.rng, hfov_deg=90)
    eye.view = replace(eye.view, camera=replace(eye.view.camera, mount_rad=(0, math.pi / 2, 0)))
    assert ids(watch(stage, [eye], 10, lambda s: (200 - 40 * s.t_s, 0, -500))) == {1}


def test_a_bird_needs_sustained_evidence_and_an_aircraft_undoes_it_sooner(stage, eye):
    assert watch(stage, [eye], 0.8, label="bird")[-1][0].label == "unknown"
    assert watch(stage, [eye], 4, label="bird")[-1][0].label == "bird"
    assert watch(stage, [eye], 0.8, label="airplane")[-1][0].label != "bird"
    assert watch(stage, [eye], 2, label="airplane")[-1][0].label == "airplane"


def test_a_slow_start_delays_a_bird_little_and_doubt_lapses_it(stage, eye):
    watch(stage, [eye], 1.2)
    assert watch(stage, [eye], 2.5, label="bird")[-1][0].label == "bird"
    assert watch(stage, [eye], 1.5)[-1][0].label == "unknown"


def test_a_detection_that_is_not_a_number_is_counted_and_spoils_nothing(stage, eye):
    watch(stage, [eye], 2)
    assert ids(watch(stage, [Eye("nose", stage.rng, seen=1)], 0.3, sigma_rad=math.nan)) == {1}
    assert watch(stage, [eye], 1)[-1][0].age_s < 0.5 and stage.tracker.counters["detections_dropped"] == 3
