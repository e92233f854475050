"""Every sensor at once, with faults coming and going at random."""

import math

import msgspec
import numpy as np
import pytest

from airwatch.core.geometry import as_vector
from airwatch.core.messages import Track
from airwatch.core.messages.detections import Point
from airwatch.core.observations.points import PointsObservation, Volume
from airwatch.core.settings.tracking import TrackingSettings
from airwatch.lab.tracking.stage import Eye, Stage

POSE_FAULTS = [
    {},
    {},
    {},
    {"yaw_rad": None},
    dict.fromkeys(("roll_rad", "pitch_rad", "yaw_rad", "rate_body_radps")),
    dict.fromkeys(("lat_deg", "lon_deg", "velocity_ned_mps")),
    dict.fromkeys(("alt_ellipsoid_m", "alt_pressure_m", "position_sigma_m")),
    {"heading_error_rad": 2.0},
    {"lat_deg": -47.0, "lon_deg": -172.0},
]
REPORT_FAULTS = [
    {},
    {},
    {"position": None},
    {"velocity": None},
    {"alt_pressure_m": None},
    {"alt_pressure_m": 9e3},
]


def numbers(value):
    if isinstance(value, tuple):
        return [number for item in value for number in numbers(item)]
    return [value] if isinstance(value, float) else []


@pytest.mark.parametrize("seed", [0, 1, 26])
def test_whatever_fails_the_tracks_stay_well_formed(seed):
    stage = Stage(seed, settings=TrackingSettings(max_tracks=6))
    rng, eyes = (
        stage.rng,
        [Eye("nose", stage.rng, hfov_deg=90), Eye("side", stage.rng, yaw_deg=60, hfov_deg=90)],
    )
    starts_m = rng.uniform((100, -200, -60), (1200, 600, 20), (5, 3))
    velocities_mps = (np.array([150, 0, 0]) - starts_m) / rng.uniform(8, 25, (5, 1))  # all pass close by
    covariance, published = tuple(map(as_vector, np.eye(3))), 0
    for step in range(300):
        if step % 25 == 0:
            fault, turn_radps, working = (
                rng.choice(POSE_FAULTS),
                rng.choice((0, 0.2, -0.2)),
                rng.random(4) < 0.75,
            )
        stage.fly(rng.choice((0.02, 0.1, 4.0), p=(0.2, 0.79, 0.01)), turn_radps, **fault)
        places_m = starts_m + stage.t_s * velocities_mps
        for eye, works in zip(eyes, working, strict=False):
            if works:
                stage.look(eye, places_m, label=str(rng.choice(("bird", "unknown", "kite"))))
        if working[2]:
            which = step % 3
            stage.hear(
                stage.report(
                    f"4B000{which // 2}", places_m[which], velocities_mps[which], **rng.choice(REPORT_FAULTS)
                )
            )
        if working[3]:
            near_m = [place_m for place_m in stage.in_body(places_m) if np.linalg.norm(place_m) < 300]
            points = [
                Point(position_body_m=as_vector(place_m), covariance_m2=covariance) for place_m in near_m
            ]
            scan = PointsObservation(t_ns=stage.t_ns, frame=step, volume=Volume(range_m=300), points=points)
            stage.tracker.add_points("lidar", "lidar", scan)
        tracks = stage.tracks()
        published += len(tracks)
        assert len({track.id for track in tracks}) == len(tracks) <= 6
        for track in msgspec.msgpack.decode(msgspec.msgpack.encode(tracks), type=list[Track]):
            assert all(map(math.isfinite, numbers(msgspec.structs.astuple(track)))), track
            assert track.id < 1000 and track.sources and not (track.frame == "body" and track.icao)
            if track.position_covariance_m2:
                assert np.linalg.eigvalsh(track.position_covariance_m2).min() > 0
    assert published > 300
