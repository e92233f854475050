"""The engines, on scenes whose truth is known."""

import math
from pathlib import Path
from typing import get_args

import numpy as np
import pytest

from airwatch.core.geometry import direction_from_angles, rotation_from_euler, rotation_from_vector
from airwatch.core.messages import OwnshipState
from airwatch.core.observations.base import Cue
from airwatch.core.ranging import FLIP, new_depth_sample
from airwatch.core.samples import Sample
from airwatch.core.settings.depth import DepthSettings, LidarSettings, Locate
from airwatch.core.settings.inference import InferenceSettings
from airwatch.drivers.stereo import StereoMatcher
from airwatch.engines.depth.engine import DepthEngine, LidarEngine
from airwatch.engines.depth.finder import MAX_VERIFIED
from airwatch.engines.depth.islands import RANGE, find_islands
from airwatch.engines.depth.scans import CELL_RAD, COLUMNS, MARGIN, from_scan
from airwatch.lab.depth.backgrounds import lidar_recordings, read_scans
from airwatch.sim.drones import make_drone
from airwatch.sim.lidar import LIDARS, Lidar, measure
from airwatch.sim.solids import BOX, moved, rods, upright
from airwatch.sim.stereo import StereoRig, expose
from support import real_data

RIG = StereoRig.centred(640, 360, 700)
PAINT = (110, 30, 0.2)
GROUND = upright(BOX, (0, 0, 4), (60, 60, 1), PAINT)
WALL = upright(BOX, (19, 0, 0), (1, 30, 30), PAINT)


def drone(position_m, shape="h_frame", span_m=0.55):
    solids = make_drone(shape, span_m, np.random.default_rng(3))
    return moved(solids, rotation_from_euler(0.15, -0.2, 0.6), position_m)


def depth_sample(depth_m):
    data, view = new_depth_sample(*depth_m.shape, RIG.lens)
    view[...] = np.where(depth_m < np.inf, depth_m, np.nan)
    return Sample(0, data)


def depth_engine(**settings):
    return DepthEngine(DepthSettings(source="test", **settings), InferenceSettings())


def lidar_engine(**settings):
    return LidarEngine(LidarSettings(source="test", **settings), InferenceSettings())


def look(*solids, **settings):
    return depth_engine(**settings).observe(depth_sample(RIG.depth_m(np.vstack(solids))), Cue())


def scan_of(*solids, lidar=LIDARS[64]):
    return measure(lidar.rays, lidar.ranges_m(np.vstack(solids))[0], 0.02, np.random.default_rng(0))


def assert_at(seen, positions_m, within_m):
    found = sorted((point.position_body_m for point in seen.points), key=lambda position: position[1])
    assert len(found) == len(positions_m)
    assert np.linalg.norm(np.subtract(found, positions_m), axis=1).max() < within_m


def test_three_drones_through_block_matching_get_one_box_each_and_a_covariance_along_the_ray():
    positions_m, rng = [(4, -0.9, -0.5), (9, 0.3, 0.2), (6, 1.8, -0.9)], np.random.default_rng(0)
    pair = []
    for eye in (0, 1):
        grey = RIG.picture(np.vstack([GROUND, WALL]), eye)[0]
        for position_m, shape in zip(positions_m, ("h_frame", "octo", "stacked"), strict=True):
            RIG.add_drone(grey, drone(position_m, shape), eye)
        pair.append(expose(grey, 0.6, 1, rng))
    seen = depth_engine().observe(depth_sample(StereoMatcher(RIG.lens).depth_m(*pair)), Cue())
    assert_at(seen, positions_m, 0.35)
    farthest = max(seen.points, key=lambda point: point.position_body_m[0])
    assert farthest.covariance_m2[0][0] > 10 * farthest.covariance_m2[1][1]
    for point, sighting in zip(seen.points, seen.sightings, strict=True):
        forward, right, down = point.position_body_m
        assert sighting.position_m == pytest.approx((right, down, forward))
        assert sighting.box[2] == pytest.approx(0.6 * 700 / forward, rel=0.35)


@pytest.mark.parametrize("method", get_args(Locate))
def test_every_way_of_locating_is_near(method):
    assert_at(
        look(WALL, drone((5, 1, -0.5)), locate=method), [(5, 1, -0.5)], 0.12 if method == "island" else 0.45
    )


@pytest.mark.parametrize(("x", "y"), [(8, 150), (632, 150), (300, 4), (300, 356)])
def test_a_drone_cut_by_the_edge_is_found(x, y):
    position_m = 5 * RIG.ray(x, y)
    assert_at(look(WALL, drone(position_m)), [position_m], 0.3)


@pytest.mark.parametrize("foot_m", [(5, 0, 3), (5, 0, -3), (5, 4, 0)])
def test_a_thing_whose_support_leaves_the_picture_is_not_a_drone(foot_m):
    head_m = 0.3 * np.array(foot_m) + (3.5, 0, 0)
    lamp = upright(BOX, head_m, (0.2, 0.22, 0.07), PAINT)
    assert len(look(WALL, lamp).points) == 1
    assert look(WALL, lamp, rods(head_m, foot_m, 0.025, PAINT)).points == []


def test_mounting_turns_positions_into_the_body_frame():
    assert_at(look(WALL, drone((5, 0, -0.5)), yaw_deg=90), [(0, 5, -0.5)], 0.15)
    seen = lidar_engine(roll_deg=180).observe(Sample(0, scan_of(GROUND, drone((3, 2, -1)))), Cue())
    assert_at(seen, [(3, -2, 1)], 0.2)
    assert seen.sightings[0].position_m == pytest.approx((3, -2, 1), abs=0.2)  # y left and z up


def test_nothing_measured_is_blind_and_a_few_specks_are_no_proof_of_sight():
    engine, depth_m = depth_engine(), np.full((360, 640), np.nan)
    seen = engine.observe(depth_sample(depth_m), Cue())
    assert (seen.state, seen.volume) == ("blind", None)
    depth_m[101, 100] = depth_m[200, 300] = 7
    assert engine.observe(depth_sample(depth_m), Cue()).state == "degraded"
    assert look(drone((9, 0, 0))).state == "ok"
    assert lidar_engine().observe(Sample(0, np.empty((0, 4), np.float32)), Cue()).state == "blind"


def test_a_frozen_covered_or_wrongly_scaled_sensor_is_blind_and_says_why():
    depth_m, scan = RIG.depth_m(GROUND), scan_of(GROUND, WALL)
    for engine, sample in ((depth_engine(), depth_sample(depth_m)), (lidar_engine(), Sample(0, scan))):
        assert engine.observe(sample, Cue()).state == "ok"
        assert "frozen" in engine.observe(Sample(1, sample.data.copy()), Cue()).reason
    for scale, cause in ((1000, "unit must be metres"), (0.001, "covered")):
        for seen in (
            depth_engine().observe(depth_sample(depth_m * scale), Cue()),
            lidar_engine().observe(Sample(0, scan * np.float32(scale)), Cue()),
        ):
            assert seen.state == "blind"
            assert cause in seen.reason


def test_the_airframe_and_the_band_of_one_eye_are_not_searched():
    depth_m = RIG.depth_m(WALL)
    depth_m[:, :80], depth_m[260:, 400:] = np.nan, 0.3
    seen = depth_engine().observe(depth_sample(depth_m), Cue())
    places = np.array([5 * RIG.ray(x, y) for x, y in ((30, 180), (520, 320), (320, 180))] + [(40, 0, 0)])
    assert (seen.points, seen.volume.holds(places).tolist()) == ([], [False, False, True, False])


def test_a_lidar_claims_only_directions_that_have_answered():
    scan = scan_of(GROUND, WALL)
    volume = lidar_engine().observe(Sample(0, scan[scan[:, 0] > 0]), Cue()).volume
    assert volume.holds(np.array([(4, 0, 0), (-4, 0, 0), (1, 0, -3)])).tolist() == [True, False, False]


def test_a_lidar_s_own_airframe_is_masked():
    scan = scan_of(GROUND, drone((1.4, 0, 0)))
    assert len(lidar_engine().observe(Sample(0, scan), Cue()).points) == 1
    assert lidar_engine(airframe_m=2).observe(Sample(0, scan), Cue()).points == []


@pytest.mark.parametrize("beams", LIDARS)
def test_a_drone_is_found_once_all_round_and_across_the_seam(beams):
    engine = lidar_engine()
    for azimuth_deg in (0, 100, 172, 177, 179, 180, 181, 183, 188, 270):
        position_m = 3 * direction_from_angles(math.radians(azimuth_deg), 0.2)
        seen = engine.observe(
            Sample(0, scan_of(GROUND, drone(position_m, "octo"), lidar=LIDARS[beams])), Cue()
        )
        assert_at(seen, [position_m], 0.2)


def test_a_drone_straight_overhead_is_found():
    scan = scan_of(GROUND, WALL, drone((0.1, 0, -4)), lidar=Lidar(128, 89.5, -10))
    assert_at(lidar_engine().observe(Sample(0, scan), Cue()), [(0.1, 0, -4)], 0.3)


def test_own_motion_during_a_scan_is_undone():
    position_m, rate_radps, velocity_mps = (
        (-4, -0.05, -0.5),
        np.array([0.3, -0.2, 1.5]),
        np.array([12, 0, -2]),
    )
    scan = scan_of(GROUND, drone(position_m, "octo"))
    points_m = scan[:, :3] * FLIP
    scan[:, 3] = np.round((np.arctan2(points_m[:, 1], points_m[:, 0]) / math.tau + 0.5) * 0.1, 3)
    for t_s in np.unique(scan[:, 3]):
        then = scan[:, 3] == t_s
        scan[then, :3] = (points_m[then] - t_s * velocity_mps) @ rotation_from_vector(t_s * rate_radps) * FLIP
    own = OwnshipState(
        roll_rad=0,
        pitch_rad=0,
        yaw_rad=math.pi / 2,
        rate_body_radps=tuple(rate_radps),
        velocity_ned_mps=(0, 12, -2),
    )
    assert_at(lidar_engine().observe(Sample(0, scan), Cue(ownship=own)), [position_m], 0.2)
    assert (
        len(lidar_engine().observe(Sample(0, scan), Cue()).points) != 1
    )  # its halves are over a metre apart


def test_any_point_comes_back_from_its_cell():
    rng = np.random.default_rng(0)
    for position_m in [*rng.normal(0, 8, (200, 3)), (-5, 0, 0), (-5, 1e-6, 0), (0, 0, 5), (0, 0, -5)]:
        image = from_scan(np.array([[*position_m * FLIP, 0]], np.float32), 0.1)
        y, x = np.nonzero(image.metres[:, MARGIN : MARGIN + COLUMNS] < 1e5)
        errors_m = np.linalg.norm(
            image.points(x + MARGIN + 0.5, y + 0.5, image.metres[y, x + MARGIN]) - position_m, axis=1
        )
        assert errors_m.min() < 1.1 * CELL_RAD * np.linalg.norm(position_m)


@pytest.mark.parametrize("shape", [(8, 8), (9, 700), (700, 9), (721, 1281)])
def test_noise_of_any_shape_is_survived_within_the_bounds(shape):
    rng = np.random.default_rng(0)
    seen = depth_engine().observe(depth_sample(np.exp(rng.uniform(-2, 5, shape))), Cue())
    assert seen.state == ("ok" if shape == (8, 8) else "degraded")  # too few to tell from a scene
    assert seen.points == []
    wild = (rng.standard_cauchy((shape[0] * 100, 4)) ** 3).astype(np.float32)
    wild[0] = 3e38
    cue = Cue(ownship=OwnshipState(rate_body_radps=(1, 2, 3)))
    assert all(
        np.isfinite(p.position_body_m).all() for p in lidar_engine().observe(Sample(0, wild), cue).points
    )


def leaves(count, near_m, far_m):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(count, 3)) * (1, 1, 0.3)
    points *= rng.uniform(near_m, far_m, (count, 1)) / np.linalg.norm(points, axis=1, keepdims=True)
    return np.pad(points, ((0, 0), (0, 1))).astype(np.float32)


def test_distant_clutter_does_not_crowd_out_a_thin_thing_close_by():
    arm = np.array([(2, y, 0, 0) for y in np.linspace(-0.15, 0.15, 40)], np.float32)
    islands = find_islands(from_scan(np.concatenate([leaves(9000, 20, 38), arm]), 0.6))
    assert len(islands.skipped_m) > 0
    assert islands.table[:, RANGE].min() == pytest.approx(2.0, abs=0.05)


def test_clutter_that_goes_unexamined_degrades_only_within_the_range_that_is_claimed():
    far = lidar_engine().observe(Sample(0, leaves(9000, 20, 38)), Cue())
    assert (far.state, far.volume.range_m < 20, far.counters["seeds_skipped"] > 0) == ("ok", True, True)
    grid = np.mgrid[-2:2.1:0.8, -2:2.1:0.8, -1.6:1.7:0.8, :1].reshape(4, -1).T.astype(np.float32)
    near = lidar_engine().observe(Sample(0, np.vstack([leaves(9000, 20, 38), grid])), Cue())
    assert (near.state, "clutter" in near.reason) == ("degraded", True)


def test_a_near_speck_in_clear_air_is_verified_however_many_distant_things_rank_higher():
    directions = [direction_from_angles(a, e) for a in np.arange(-3, 3, 0.1) for e in (-0.3, 0, 0.3)]
    things = [upright(BOX, 26 * direction, (0.4, 0.4, 0.17), PAINT) for direction in directions]
    scan = scan_of(*things, upright(BOX, (22, 0, -3.3), (0.04, 0.04, 0.8), PAINT), lidar=LIDARS[128])
    islands = find_islands(from_scan(scan, 0.6))
    assert islands.table[:, RANGE].argmin() >= MAX_VERIFIED
    seen = lidar_engine().observe(Sample(0, scan), Cue())
    assert (seen.state, seen.counters["islands_unverified"] > 0) == ("ok", True)


def test_every_real_scan_is_examined_as_far_as_it_claims():
    recordings = lidar_recordings([real_data(f"lidar/{name}") for name in ("mmaud", "kitti_hdl64e")])
    engine = lidar_engine()
    for recording in recordings:
        if "avia" not in recording.source:
            assert {engine.observe(Sample(0, scan), Cue()).state for scan in read_scans(recording)[::8]} == {
                "ok"
            }


def test_own_motion_does_not_widen_the_field_that_a_lidar_claims():
    scan = scan_of(GROUND, WALL, lidar=Lidar(32, 10, -20))
    scan = scan[scan[:, 0] > 0]
    scan[:, 3] = -0.1
    still = lidar_engine().observe(Sample(0, scan), Cue()).volume
    turning = Cue(ownship=OwnshipState(rate_body_radps=(0, 3, 3)))
    volume = lidar_engine().observe(Sample(0, scan), turning).volume
    assert np.degrees(volume.elevation_rad) == pytest.approx((-20, 10), abs=1)
    assert volume.searched == still.searched


def test_our_matcher_claims_nothing_nearer_than_it_can_match():
    places = np.array([(1.0, 0, 0), (1.5, 0, 0)])
    assert look(WALL).volume.holds(places).tolist() == [True, True]
    assert look(WALL, calibration=Path("SN1.conf")).volume.holds(places).tolist() == [False, True]
