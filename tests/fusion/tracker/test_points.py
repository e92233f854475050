"""Tracks from 3D detections, and the filters and association beneath all tracks."""

import itertools
import math

import numpy as np
import pytest

from airwatch.core.geometry import as_vector
from airwatch.core.messages.detections import Point
from airwatch.core.observations.points import PointsObservation, Volume
from airwatch.fusion.tracker import jpda, motion
from airwatch.lab.tracking.stage import Eye, Stage

NO_POSE = dict.fromkeys(
    ("roll_rad", "pitch_rad", "yaw_rad", "rate_body_radps", "lat_deg", "lon_deg", "velocity_ned_mps")
)
NEAR = Volume(range_m=30)


def scan(stage, seconds, where, volume=NEAR, sigma_m=0.1, pose=None, eye=None, turn_radps=0.0):
    snapshots, covariance = [], tuple(map(as_vector, np.eye(3) * sigma_m**2))
    for _ in range(round(seconds * 10)):
        stage.fly(0.1, turn_radps, **(pose or {}))
        places_m = stage.in_body(where(stage.t_s))
        places_m = places_m[volume.holds(places_m)]
        points = [
            Point(
                position_body_m=as_vector(place_m),
                covariance_m2=covariance,
                score=0.9,
                label="drone",
                size_m=0.5,
            )
            for place_m in places_m + stage.rng.normal(0, sigma_m, places_m.shape)
        ]
        stage.tracker.add_points(
            "lidar", "lidar", PointsObservation(t_ns=stage.t_ns, frame=0, volume=volume, points=points)
        )
        if eye:
            stage.look(eye, where(stage.t_s), span_m=0.5)
        snapshots.append(stage.tracks())
    return snapshots


def ids(snapshots):
    return {track.id for tracks in snapshots for track in tracks}


def test_three_drones_close_together_keep_their_ids():
    def trio(t_s):
        return [(10 + 2 * math.sin(t_s), 1.5 * n + 3 * math.cos(t_s), -1) for n in range(3)]

    snapshots = scan(Stage(speed_mps=0), 10, trio)
    orders = {
        tuple(t.id for t in sorted(tracks, key=lambda t: t.position_ned_m[1])) for tracks in snapshots[10:]
    }
    assert len(ids(snapshots)) == 3 and len(orders) == 1
    assert [(t.label, round(t.size_m, 1)) for t in snapshots[-1]] == [("drone", 0.5)] * 3


def test_a_partner_in_formation_has_its_ground_velocity_through_a_gnss_jump():
    stage = Stage()
    snapshots = scan(stage, 3, lambda t_s: (15 * t_s + 8, 5, 0))
    snapshots += scan(stage, 1, lambda t_s: (15 * t_s + 8, 5, 0), pose={"lat_deg": 47.01})
    (track,) = snapshots[-1]
    assert ids(snapshots) == {1} and track.position_ned_m == pytest.approx((8, 5, 0), abs=0.3)
    assert track.velocity_ned_mps == pytest.approx((15, 0, 0), abs=1) and track.range_sigma_m < 0.2


def test_a_flicker_confirms_nothing():
    assert not ids(scan(Stage(speed_mps=0), 4, lambda t_s: [(9, 1, 0)] if t_s % 1 < 0.25 else []))


def test_without_any_pose_it_has_a_range_in_the_body_frame():
    snapshots = scan(Stage(speed_mps=0), 4, lambda _: (10, 0, 0), pose=NO_POSE, turn_radps=0.3)
    (track,) = snapshots[-1]
    assert ids(snapshots) == {1} and (track.frame, track.position_ned_m, track.velocity_ned_mps) == (
        "body",
        None,
        None,
    )
    assert (track.range_m, track.azimuth_rad) == pytest.approx((10, -1.2), abs=0.2)


def test_it_coasts_outside_the_volume_and_dies_inside():
    ahead, stage = Volume(range_m=30, azimuth_rad=(-0.5, 0.5)), Stage(speed_mps=0)
    assert scan(stage, 8, lambda t_s: (10, 2 * t_s, 0), ahead)[-1][0].age_s > 4
    stage = Stage(speed_mps=0)
    assert not scan(stage, 6, lambda t_s: (10, 0, 0) if t_s < 2 else [], ahead)[-1]


def test_a_camera_and_a_lidar_see_one_object():
    stage = Stage(speed_mps=0)
    snapshots = scan(stage, 5, lambda t_s: (25 - t_s, t_s - 2, -1), eye=Eye("nose", stage.rng))
    (track,) = snapshots[-1]
    assert ids(snapshots) == {1} and set(track.sources) == {"lidar", "thermal"}
    assert track.range_m == pytest.approx(20.2, abs=0.3) and track.size_rad


@pytest.mark.parametrize(
    ("mode", "path"),
    [
        (motion.HOVER, lambda t_s: (0, 0, 0)),
        (motion.CRUISE, lambda t_s: (40 * t_s, 0, 0)),
        (motion.TURN, lambda t_s: (250 * math.sin(t_s / 6), 250 * math.cos(t_s / 6), 0)),
    ],
)
def test_each_motion_finds_its_mode(mode, path):
    rng, noise, first = np.random.default_rng(0), np.eye(3)[None] * 1.0, np.zeros(1, int)
    imm = motion.start(np.array([path(0)], float), noise, 40.0, 4.0)
    for step in range(1, 60):
        imm = motion.predicted(imm, np.array([0.5]))
        forecast = imm.forecast(np.eye(3, motion.SIZE)[None])
        imm.correct(
            forecast,
            imm.fit(forecast, first, path(step / 2) + rng.normal(0, 1, (1, 3)), noise),
            np.ones(1),
            np.zeros(1),
        )
    assert imm.probability.argmax() == mode
    assert np.linalg.eigvalsh(imm.combined()[1][0, :6, :6]).min() > 0


@pytest.mark.parametrize("seed", range(20))
def test_association_matches_the_enumeration_of_joint_events(seed):
    """Exactly where the gates form a chain, and nearly where they form loops."""
    rng = np.random.default_rng(seed)
    gates = np.eye(3, 4) + np.eye(3, 4, 1) if seed % 2 else np.ones((3, 4))
    odds = gates * rng.lognormal(0, 1.5, (3, 4))
    exact = np.zeros((3, 5))
    for event in itertools.product(range(-1, 4), repeat=3):
        taken = [d for d in event if d >= 0]
        if len(set(taken)) == len(taken):
            exact[range(3), event] += math.prod(odds[t, d] for t, d in enumerate(event) if d >= 0)
    exact /= exact.sum(1, keepdims=True)
    track, detection = map(np.ascontiguousarray, np.nonzero(odds))
    evidence = odds[track, detection] * jpda.availability(track, detection, odds[track, detection], 4)[0]
    found = evidence / (1 + np.bincount(track, evidence))[track]
    assert found == pytest.approx(exact[track, detection], abs=0.002 if seed % 2 else 0.12)


def test_a_sensor_whose_airframe_reaches_past_its_claimed_range_still_tracks():
    stage, covariance = Stage(speed_mps=0), tuple(map(as_vector, np.eye(3) * 0.01))
    volume, points = (
        Volume(range_m=2.7, min_range_m=3),
        [Point(position_body_m=(4, 0, 0), covariance_m2=covariance)],
    )
    for _ in range(20):
        stage.fly(0.1)
        seen = PointsObservation(t_ns=stage.t_ns, frame=0, volume=volume, points=points)
        stage.tracker.add_points("lidar", "lidar", seen)
    assert [round(track.range_m) for track in stage.tracks()] == [4]
