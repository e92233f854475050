import math
from contextlib import closing

import cv2
import numpy as np
import pytest
from msgspec.structs import replace

from airwatch.core.camera import Camera
from airwatch.core.geometry import rotation_from_euler
from airwatch.core.messages import OwnshipState
from airwatch.core.observations.base import Cue
from airwatch.engines.horizon.line import fit_horizon
from airwatch.lab.horizon.evaluate import evaluate
from airwatch.lab.horizon.viewing import METHODS, full_mask, look, open_finder
from airwatch.sim.thermal import ThermalRenderer
from airwatch.sim.world import Aircraft, Flight
from support import real_data

CAMERA = Camera.from_hfov(320, 256, 50)


@pytest.fixture(scope="module", params=METHODS)
def finder(request):
    with closing(open_finder(request.param)) as opened:
        yield opened


def frame(roll_deg, pitch_deg, camera=CAMERA, traffic=()):
    euler = (math.radians(roll_deg), math.radians(pitch_deg), 0.0)
    return ThermalRenderer(camera).frame(Flight(np.array([0, 0, -120.0]), np.zeros(3), euler), traffic, 0)


def angles_deg(horizon):
    return math.degrees(horizon.roll_rad), math.degrees(horizon.pitch_rad)


def to_8_bit(image):
    return cv2.normalize(image, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)


@pytest.mark.parametrize("seed", range(20))
def test_the_line_gives_the_attitude_through_any_lens_and_mounting(seed):
    rng = np.random.default_rng(seed)
    mount = tuple(rng.uniform(-0.15, 0.15, 3))
    camera = replace(CAMERA, fy=400, cx=150, cy=140, distortion=(-0.2, 0.03, 0.001, 0, 0), mount_rad=mount)
    roll, pitch = rng.uniform(-1, 1), rng.uniform(-0.1, 0.1)
    azimuths = np.linspace(-0.3, 0.3, 40)
    level = np.column_stack([np.cos(azimuths), np.sin(azimuths), 0 * azimuths])
    horizon = fit_horizon(camera.pixels(level @ rotation_from_euler(roll, pitch, 0)), 1, camera)
    assert (horizon.roll_rad, horizon.pitch_rad) == pytest.approx((roll, pitch), abs=1e-4)


def test_the_intercept_is_at_column_zero_as_equations_4_3_and_4_4_need():
    camera = replace(CAMERA, fy=400, cx=150, cy=140)
    x = np.linspace(0, 320, 30)
    horizon = fit_horizon(np.column_stack([x, 0.3 * x + 60]), 1, camera)
    roll = -math.atan(camera.fx / camera.fy * 0.3)
    pitch = math.atan((60 - 140) * math.cos(roll) / 400 - 150 * math.sin(roll) / camera.fx)
    found = horizon.slope, horizon.intercept, horizon.roll_rad, horizon.pitch_rad
    assert found == pytest.approx((0.3, 60, roll, pitch))


def test_a_rough_skyline_is_trusted_less_and_a_ragged_one_not_at_all():
    x = np.linspace(0, 320, 80)
    flat, hills, trees = (
        fit_horizon(np.column_stack([x, 130 + size * np.sin(x / 15)]), 1, CAMERA) for size in (0, 6, 30)
    )
    assert hills.sigma_rad > 5 * flat.sigma_rad
    assert hills.confidence < flat.confidence
    assert trees is None


@pytest.mark.parametrize("roll_deg", [-60, -35, 0, 10, 60])
@pytest.mark.parametrize("form", ["raw", "white hot", "black hot", "colour"])
def test_attitude_is_found_to_60_degrees_of_bank(finder, roll_deg, form):
    raw = frame(roll_deg, roll_deg / 12)
    grey = to_8_bit(raw)
    colour = cv2.merge([255 - grey, 220 - grey // 2, 180 - grey // 2])
    sky = look(
        finder, {"raw": raw, "white hot": grey, "black hot": 255 - grey, "colour": colour}[form], CAMERA
    )
    assert angles_deg(sky.horizon) == pytest.approx((roll_deg, roll_deg / 12), abs=0.7)  # 4 px
    assert sky.horizon.confidence > 0.8
    assert (full_mask(sky, raw.shape) == (raw < 7400)).mean() > 0.97


@pytest.mark.parametrize("mount_deg", [90, 180, -90])
def test_a_camera_may_lie_on_its_side_or_back(finder, mount_deg):
    camera = replace(CAMERA, mount_rad=(math.radians(mount_deg), 0.0, 0.0))
    raw = frame(20, 4, camera)
    sky = look(finder, raw, camera)
    assert angles_deg(sky.horizon) == pytest.approx((20, 4), abs=0.6)
    assert (full_mask(sky, raw.shape) == (raw < 7400)).mean() > 0.97


def test_only_sky_is_all_sky_and_has_no_horizon(finder):
    rng = np.random.default_rng(0)
    noise = rng.normal(128, 30, (256, 320)) + rng.normal(0, 15, 320)
    clouds = sum(s**2 * cv2.GaussianBlur(rng.normal(size=(256, 320)), (0, 0), s) for s in (3, 8, 20))
    for image in (frame(10, 40), to_8_bit(noise), to_8_bit(clouds), np.zeros((256, 320), np.uint8)):
        sky = look(finder, image, CAMERA)
        assert sky.horizon is None
        assert sky.mask.mean() > 0.98


def test_looking_down_there_is_no_sky_and_no_horizon(finder):
    cue = Cue(ownship=OwnshipState(roll_rad=0, pitch_rad=math.radians(-80)))
    for image in (frame(0, -80), np.full((256, 320), 90, np.uint8)):  # land, and calm water
        sky = finder.find(image, CAMERA, cue)
        assert sky.horizon is None
        assert not sky.mask.any()


def test_a_wrong_ins_does_not_move_the_line(finder):
    cue = Cue(ownship=OwnshipState(roll_rad=0.5, pitch_rad=-0.2))
    assert finder.find(frame(5, 3), CAMERA, cue).horizon == look(finder, frame(5, 3), CAMERA).horizon


def test_the_mask_follows_a_building_and_leaves_an_aircraft_in_the_sky(finder):
    raw = frame(0, 8, traffic=[Aircraft((100, 15, -140), (0, 0, 0))])
    assert raw[:150].max() > 7700
    raw[90:200, 30:90] = 8000 + 150 * (np.indices((110, 60)) // 8 % 2).prod(axis=0)
    sky = look(finder, raw, CAMERA)
    mask = full_mask(sky, raw.shape)
    assert not mask[100:, 38:82].any()
    assert mask[:80].all()
    assert mask[:165, 105:].all()


@pytest.mark.parametrize("shape", [(16, 16), (16, 2000), (2000, 16), (121, 163)])
def test_any_shape_of_noise_has_no_horizon(finder, shape):
    image = np.random.default_rng(0).random(shape, np.float32)
    image[3, 3] = np.nan
    assert look(finder, image).horizon is None


def test_a_real_nadir_view_is_not_sky(finder):
    sky = look(finder, cv2.imread(str(real_data("thermal-raw/aerial-nadir.png")), cv2.IMREAD_UNCHANGED))
    assert sky.horizon is None
    assert sky.mask.mean() < 0.1


def test_real_flights_that_nothing_was_tuned_on():
    scores = evaluate(real_data("horizon"), METHODS, None, ["a4", "c1", "c3", "d5", "e1", "e3", "e9"])
    assert scores["line_found"] == 1
    assert scores["line_mean_error_deg"] < 0.5
    assert scores["line_mean_error_px"] < 4
    assert scores["convnet_mean_error_deg"] < 1
    assert scores["sky_iou"] > 0.97


def bushy(roll_deg, pitch_deg, camera=CAMERA):
    """Near bushes rise towards one side, and tilt the skyline."""
    raw = frame(roll_deg, pitch_deg, camera).astype(np.float32)
    pixels = np.indices(raw.shape)[::-1].reshape(2, -1).T + 0.5
    rotation = rotation_from_euler(math.radians(roll_deg), math.radians(pitch_deg), 0)
    north, east, down = (camera.directions_body(pixels) @ rotation.T).T.reshape(3, *raw.shape)
    across = np.arctan2(east, north) * camera.fx / camera.width
    tops = (0.03 + 0.06 * across + 0.01 * np.sin(40 * across)) * camera.width / camera.fx
    raw[(down > -tops) & (down < 0.02)] = 7900
    return raw


@pytest.mark.parametrize("roll_deg", [-50, -5, 0, 20])
@pytest.mark.parametrize("sign", [1, -1])
def test_the_glow_of_the_sky_levels_a_slanting_skyline(finder, roll_deg, sign):
    horizon = look(finder, sign * bushy(roll_deg, 5), CAMERA).horizon
    assert angles_deg(horizon)[0] == pytest.approx(roll_deg, abs=1.2)  # the skyline alone is 3 degrees out


def test_the_glow_is_read_through_a_wide_lens_on_its_side(finder):
    wide = Camera.from_hfov(320, 256, 85)
    camera = replace(wide, cy=90, distortion=(-0.1, 0.01, 0, 0, 0), mount_rad=(math.pi / 2, 0.0, 0.0))
    assert angles_deg(look(finder, bushy(25, 8, camera), camera).horizon)[0] == pytest.approx(25, abs=1.2)


def test_a_sensors_stripes_do_not_pass_for_level_layers(finder):
    raw = bushy(12, 5)
    striped = raw + np.random.default_rng(0).normal(0, 12, (256, 1)).astype(np.float32)
    clean, seen = (angles_deg(look(finder, image, CAMERA).horizon)[0] for image in (raw, striped))
    assert seen == pytest.approx(clean, abs=0.5)


def test_a_slanting_sky_does_not_turn_a_clean_skyline_past_its_sigma(finder):
    raw = frame(0, 5).astype(np.float32)
    raw += (raw < 7400) * np.linspace(-100, 100, 320, dtype=np.float32)
    horizon = look(finder, raw, CAMERA).horizon
    assert abs(horizon.roll_rad) < min(horizon.sigma_rad, math.radians(0.5))


def test_grey_stored_as_three_planes_is_still_thermal(finder):
    grey = to_8_bit(bushy(10, 5))
    one, three = (look(finder, image, CAMERA).horizon for image in (grey, cv2.merge([grey] * 3)))
    assert three.roll_rad == pytest.approx(one.roll_rad, abs=1e-4)


def rough_land(seed=0):
    """A wide picture of a tree line that is level only on the whole, under a sky with no glow."""
    rng = np.random.default_rng(seed)
    x = np.arange(640)
    tops = 300 + 6 * np.sin(x / 55 - 1) + 6 * cv2.GaussianBlur(rng.normal(size=(1, 640)), (0, 0), 3)[0]
    land = np.clip(np.arange(600)[:, None] - tops, 0, 1)
    texture = cv2.GaussianBlur(rng.normal(0, 900, land.shape), (0, 0), 2)
    return (6000 + land * (1800 + texture)).astype(np.float32), Camera.from_hfov(640, 600, 50)


def watch(finder, turns_deg, timed, camera=None):
    """The error in roll for each roll, pitch and yaw, through a sensor whose gain and offset wander."""
    scene, wide = rough_land()
    camera = camera or replace(wide, width=320, height=256, cx=160, cy=128)
    rays = camera.directions_body(np.indices((256, 320))[::-1].reshape(2, -1).T + 0.5)
    rng, errors = np.random.default_rng(1), []
    for index, angles in enumerate(turns_deg):
        sources = wide.pixels(rays @ rotation_from_euler(*np.radians(angles)).T) - 0.5
        image = cv2.remap(scene, sources.astype(np.float32).reshape(256, 320, 2), None, cv2.INTER_LINEAR)
        image = image * rng.uniform(0.8, 1.2) + 20 * rng.standard_normal(image.shape, np.float32)
        errors.append(angles_deg(look(finder, image, camera, index / 30 if timed else None).horizon)[0])
    return np.array(errors) - np.array(turns_deg)[:, 0]


@pytest.mark.parametrize("mount_deg", [0, 90])
def test_in_a_video_the_land_carries_level_while_another_stretch_comes_into_view(finder, mount_deg):
    wide = rough_land()[1]
    camera = replace(wide, width=320, height=256, cx=160, cy=128, mount_rad=(math.radians(mount_deg), 0, 0))
    turns = [(0, 0, 0)] * 30 + [(2 * k, 0.2 * k, 0.7 * k) for k in range(1, 9)]
    alone = watch(finder, [turns[0], turns[-1]], False, camera)
    carried = watch(finder, turns, True, camera)
    assert abs(alone[1] - alone[0]) > 0.5
    assert abs(carried[-1] - carried[29]) < 0.3 * abs(alone[1] - alone[0])


def test_nothing_is_carried_across_a_cut_or_a_pause(finder):
    scene, _ = rough_land()
    first, moved, other = scene[172:428, :320], scene[172:428, 20:340], frame(3, 1)
    for image, t_s in ((other, 1.0), (moved, 5.0)):
        for index in range(5):
            look(finder, first, CAMERA, 0.8 + index / 30)
        assert look(finder, image, CAMERA, t_s).horizon == look(finder, image, CAMERA).horizon
