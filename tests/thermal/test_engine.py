import math

import cv2
import numpy as np
import pytest

from airwatch.core.camera import Camera
from airwatch.core.errors import InputError
from airwatch.core.geometry import as_vector
from airwatch.core.messages import OwnshipState
from airwatch.core.observations.base import Cue, Expected
from airwatch.core.samples import Sample
from airwatch.core.settings.inference import InferenceSettings
from airwatch.core.settings.thermal import ThermalSettings
from airwatch.engines.thermal.engine import ThermalEngine
from airwatch.sim.thermal import ThermalRenderer
from airwatch.sim.world import Aircraft, Flight

CAMERA = Camera.from_hfov(320, 256, 24)
PERIOD_NS = 33_333_333
NOISE = 4.0
DOWN, ACROSS = np.mgrid[:256, :320] + 0.5


def observe(frames, cues=None, **settings):
    engine = ThermalEngine(ThermalSettings(source="test", hfov_deg=24, **settings), InferenceSettings())
    return [
        engine.observe(Sample(n * PERIOD_NS, frame, n), cues(n) if cues else Cue())
        for n, frame in enumerate(frames)
    ]


def sky(seed, *things):
    """Raw counts: a sky that warms towards the ground, and then whatever is added."""
    scene = 6000 + 2 * DOWN + NOISE * np.random.default_rng(seed).standard_normal(DOWN.shape)
    scene[208:] = 7500 + 60 * np.sin(ACROSS[208:] / 9) + scene[208:] - 6400
    return np.clip(scene + sum(things), 0, 16383).astype(np.uint16)


def spot(x, y, sigmas):
    return sigmas * NOISE * np.exp(-((ACROSS - x) ** 2 + (DOWN - y) ** 2) / (2 * 0.75**2))


def centres(seen):
    return [tuple(CAMERA.pixels(d.direction_body)[0]) for d in seen.detections]


def at(x, y, within=0.5):
    return pytest.approx((x, y), abs=within)


def pose(n, pitch_deg=5.0, yaw_rad=0.0):
    return OwnshipState(t_ns=n * PERIOD_NS, roll_rad=0.0, pitch_rad=math.radians(pitch_deg), yaw_rad=yaw_rad)


def test_a_target_that_never_moves_is_reported_in_every_frame_to_a_fraction_of_a_pixel():
    for seen in observe(sky(n, spot(100.3, 80.8, 30)) for n in range(60)):
        assert seen.state == "ok"
        assert centres(seen) == [at(100.3, 80.8)]


def test_empty_sky_holds_nothing_and_is_searched_but_for_the_band_along_the_ground():
    for seen in observe(sky(n) for n in range(20)):
        assert (seen.state, seen.detections) == ("ok", [])
        assert seen.view.searched == ["1" * 20] * 12 + ["0" * 20] * 4


@pytest.mark.parametrize(
    "convert",
    [
        lambda raw: raw * np.uint16(3) + np.uint16(20000),
        lambda raw: np.clip((raw - 5950.0) / 3, 0, 255).astype(np.uint8),
        lambda raw: np.where(DOWN + ACROSS < 2, np.nan, raw / 100).astype(np.float32),
    ],
)
def test_gain_offset_and_depth_do_not_matter(convert):
    assert centres(observe([convert(sky(0, spot(200, 60, 25)))])[0]) == [at(200, 60)]


@pytest.mark.parametrize("bank_deg", [0, 17, -45])
@pytest.mark.parametrize("above_px", [4, 8])
def test_a_faint_target_is_found_beside_a_horizon_twenty_times_as_strong(bank_deg, above_px):
    bank_rad = math.radians(bank_deg)
    below_px = (DOWN - 128.5 - above_px) * math.cos(bank_rad) + (ACROSS - 160.5) * math.sin(bank_rad)
    scene = 6000 + 2 * below_px + 600 * (1 + np.tanh(below_px / 1.5)) + spot(160.5, 128.5, 15)
    rng = np.random.default_rng(0)
    for seen in observe(rng.normal(scene, NOISE).astype(np.uint16) for _ in range(8))[4:]:
        assert centres(seen) == [at(160.5, 128.5, 1)]


def test_a_faint_target_is_followed_while_the_camera_turns():
    direction = CAMERA.directions_body((250, 100))[0]

    def yaw_rad(n):
        return 0.012 * n  # nine pixels a frame

    def place(n):
        c, s = math.cos(yaw_rad(n)), math.sin(yaw_rad(n))
        return CAMERA.pixels(direction @ np.array([[c, -s, 0], [s, c, 0], [0, 0, 1]]))[0]

    frames = [sky(n, spot(*place(n), 7)) for n in range(20)]
    seen = observe(frames, lambda n: Cue(ownship=pose(n, 0, yaw_rad(n))))
    assert sum(centres(seen[n]) == [at(*place(n), 1.5)] for n in range(8, 20)) >= 10


def test_a_faint_target_is_found_behind_more_ground_clutter_than_one_frame_can_examine():
    lamps = np.zeros(DOWN.shape, np.float32)
    lamps[222:250:14, 10:310:12] = 2000
    lamps = cv2.GaussianBlur(lamps, (0, 0), 0.8)
    seen = observe(sky(n, lamps, spot(160.5, 70.5, 7)) for n in range(12))
    assert sum(at(160.5, 70.5, 1) in centres(s) for s in seen) >= 3


@pytest.mark.parametrize("below_m", [0, 10, 20, 30])
def test_an_aircraft_below_own_height_is_seen_against_hazy_ground(below_m):
    renderer = ThermalRenderer(CAMERA, hazy_ground=True)
    flight = Flight(np.array([0, 0, -150.0]), np.zeros(3), (0.0, 0.0, 0.0))
    traffic = [Aircraft((1200, 50, below_m - 150), (0, 0, 0))]
    seen = observe((renderer.frame(flight, traffic, 0) for _ in range(8)), lambda n: Cue(ownship=pose(n, 0)))
    assert centres(seen[-1]) == [at(*CAMERA.pixels((1200, 50, below_m))[0], 1.5)]


def test_a_freeze_is_blind_time_but_one_repeat_is_the_same_sighting():
    frames = [sky(n, spot(100, 80, 30)) for n in (0, 1, 1, 2, *[3] * 19, 4)]
    seen = observe(frames)
    assert (seen[2].frame, seen[2].t_ns, seen[2].detections) == (2, seen[1].t_ns, seen[1].detections)
    assert {(s.state, s.view, len(s.detections)) for s in seen[9:23]} == {("blind", None, 0)}
    assert centres(seen[-1]) == [at(100, 80)]
    assert seen[-1].counters["blind_s"] == pytest.approx(18 / 30, abs=1e-3)
    assert seen[-1].counters["blind_spells"] == 1


def grabbed(numbers):
    """Through an analog grabber, which adds noise of its own to every pixel and line."""
    rng = np.random.default_rng(0)
    for n in numbers:
        greys = (sky(n, spot(100, 80, 30)) - 5950.0) / 2
        greys += rng.normal(0, 1, greys.shape) + rng.normal(0, 1, (256, 1))
        yield np.clip(greys, 0, 255).astype(np.uint8)


def test_a_freeze_behind_an_analog_grabber_is_blind_and_a_still_scene_is_not():
    states = [seen.state for seen in observe(grabbed([*range(30), *[29] * 15, 30, 31]))]
    assert states == ["ok"] * 34 + ["blind"] * 11 + ["ok"] * 2


@pytest.mark.parametrize(
    ("frame", "word"),
    [
        (lambda rng: np.zeros((256, 320), np.uint16), "blank"),
        (lambda rng: rng.integers(16, 19, (256, 320), np.uint8), "blank"),
        (lambda rng: rng.integers(0, 256, (256, 320), np.uint8), "static"),
        (lambda rng: rng.normal(8000, NOISE, (256, 320)).astype(np.uint16), "covered"),
    ],
)
def test_a_picture_of_nothing_is_blind(frame, word):
    rng = np.random.default_rng(0)
    for seen in observe(frame(rng) for _ in range(4))[1:]:
        assert seen.state == "blind"
        assert word in seen.reason


def test_a_clear_sky_stretched_into_noise_is_doubted_and_is_blind_if_ground_should_show():
    rng = np.random.default_rng(0)
    pattern = rng.normal(128, 25, (256, 320))
    frames = [np.clip(pattern + rng.normal(0, 25, pattern.shape), 0, 255).astype(np.uint8) for _ in range(3)]
    assert {(seen.state, "covered lens" in seen.reason) for seen in observe(frames)} == {("degraded", True)}
    assert {seen.state for seen in observe(frames, lambda n: Cue(ownship=pose(n, 30)))} == {"degraded"}
    assert {seen.state for seen in observe(frames, lambda n: Cue(ownship=pose(n, 0)))} == {"blind"}


def test_stuck_pixels_stripes_and_text_are_not_reported():
    faults = np.zeros((256, 320), np.uint8)
    cv2.putText(faults, "REC 12:04 WHITE HOT", (20, 24), cv2.FONT_HERSHEY_SIMPLEX, 0.45, 255, 1, cv2.LINE_AA)
    faults[:, 77], faults[120] = 30, 25

    def frame(n):
        image = sky(n, 3.0 * faults)
        image[150, 200], image[90, 40] = 16383, 6181 + 36
        return image

    assert [seen.detections for seen in observe(map(frame, range(20)))[2:]] == [[]] * 18


def test_what_stays_on_the_sensor_while_the_camera_turns_is_a_blemish():
    frames = [sky(n, spot(100.5, 80.5, 30)) for n in range(12)]
    seen = observe(frames, lambda n: Cue(ownship=pose(n, yaw_rad=0.004 * n)))
    assert not any(s.detections for s in seen[4:])
    assert seen[-1].counters["blemishes"] >= 8


def test_ground_that_streams_past_without_an_ins_makes_no_blemish_of_a_still_target():
    ground = cv2.GaussianBlur(np.random.default_rng(0).normal(0, 1500, (256, 500)), (0, 0), 3) + 900
    frames = [sky(n, ground[:, 4 * n : 4 * n + 320] * (DOWN > 110), spot(100.5, 60.5, 30)) for n in range(12)]
    assert all(at(100.5, 60.5) in centres(seen) for seen in observe(frames))


def test_the_sun_and_the_airframe_are_neither_reported_nor_claimed_as_searched():
    sun = cv2.GaussianBlur(30000.0 * (np.hypot(ACROSS - 248, DOWN - 56) < 4), (0, 0), 0.8)
    frames = [sky(n, sun, spot(24, 104, 40), spot(150, 120, 40)) for n in range(3)]
    seen = observe(frames, ignore=((0, 90, 40, 30),))[-1]
    assert centres(seen) == [at(150, 120)]
    assert (seen.view.searched[3][15], seen.view.searched[6][1], seen.view.searched[7][9]) == ("0", "0", "1")


def test_a_view_that_is_nearly_all_airframe_is_degraded():
    seen = observe([sky(0)], ignore=((0, 0, 320, 210),))[0]
    assert (seen.state, seen.reason) == ("degraded", "almost no sky is in view")


def test_an_ignore_box_outside_the_picture_is_refused():
    with pytest.raises(InputError, match="320x256"):
        observe([sky(0)], ignore=((400, 0, 10, 10),))


def test_more_hot_points_than_can_be_examined_is_degraded():
    flock = [spot(20 + 35 * (n % 8), 20 + 30 * (n // 8), 30) for n in range(40)]
    seen = observe([sky(0, *flock)])[0]
    assert (seen.state, seen.counters["crowded_frames"]) == ("degraded", 1)


def test_a_cue_lowers_the_threshold_and_invents_nothing():
    def cues(n):
        ahead = Expected(as_vector(CAMERA.directions_body((160, 70))[0]), 0.003)
        return Cue(ownship=pose(n, 0), expected=(ahead,))

    assert not any(seen.detections for seen in observe((sky(n) for n in range(90)), cues))
    frames = [sky(n, spot(163, 72, 6), spot(60, 72, 6)) for n in range(40)]
    cued = [
        (d.cued, d.box[0]) for seen in observe(frames, cues, min_score=0.9) for d in seen.detections if d.cued
    ]
    assert len(cued) >= 5
    assert all(abs(left - 158) < 6 for _, left in cued)
    assert not any(d.cued for seen in observe(frames, min_score=0.9) for d in seen.detections)


def test_size_grows_in_step_with_the_aircraft_from_a_few_pixels_to_a_third_of_the_picture():
    renderer, flight = (
        ThermalRenderer(CAMERA),
        Flight(np.array([0, 0, -120.0]), np.zeros(3), (0.0, 0.12, 0.0)),
    )
    shares = []
    for range_m in (1200, 600, 300, 150, 80):
        frame = renderer.frame(flight, [Aircraft((range_m, 0, -120 - 0.14 * range_m), (0, 0, 0))], 0)
        [detection] = observe([frame])[0].detections
        shares.append(detection.size_rad / (11 / range_m))
    assert 0.7 < min(shares) <= max(shares) < 1.1
    assert max(shares) / min(shares) < 1.15


@pytest.mark.parametrize("shape", [(16, 16), (17, 301), (120, 160), (333, 19)])
def test_any_size_of_picture_is_taken(shape):
    rng = np.random.default_rng(0)
    frames = [(rng.normal(100, 3, shape) + np.arange(shape[0])[:, None]).astype(np.uint16) for _ in range(3)]
    assert [seen.frame for seen in observe(frames)] == [0, 1, 2]


@pytest.mark.parametrize(
    ("rate_hz", "turn_radps", "with_horizon"), [(60, 0.0, 5), (60, 0.6, 10), (60, None, 10), (30, 0.0, 10)]
)
def test_only_a_fast_camera_known_to_be_steady_keeps_its_sky_for_a_frame(rate_hz, turn_radps, with_horizon):
    engine, seen = ThermalEngine(ThermalSettings(source="test", hfov_deg=24), InferenceSettings()), []
    for n in range(10):
        t_ns, yaw_rad = n * 10**9 // rate_hz, (turn_radps or 0) * n / rate_hz
        own = OwnshipState(t_ns=t_ns, roll_rad=0.0, pitch_rad=math.radians(5), yaw_rad=yaw_rad)
        seen.append(engine.observe(Sample(t_ns, sky(n), n), Cue(ownship=None if turn_radps is None else own)))
    assert sum(frame.horizon is not None for frame in seen) == with_horizon
    assert all(frame.view.searched == seen[0].view.searched for frame in seen)
