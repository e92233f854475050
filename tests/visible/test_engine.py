"""The colour engine with its shipped model, on rendered scenes."""

from itertools import pairwise, product

import cv2
import numpy as np
import pytest
from msgspec.structs import replace

from airwatch.core.camera import Camera
from airwatch.core.clock import SECOND
from airwatch.core.geometry import rotation_from_euler
from airwatch.core.messages import OwnshipState
from airwatch.core.observations.base import Cue
from airwatch.core.observations.leader import LeaderCue
from airwatch.core.samples import Sample
from airwatch.core.settings.inference import InferenceSettings
from airwatch.core.settings.visible import VisibleSettings
from airwatch.engines.visible.engine import VisibleEngine
from airwatch.lab.imaging.watch import watch
from airwatch.lab.visible.chase import HIDDEN_S, RATE_HZ, chase, open_engine, verdict
from airwatch.sim.colour import ColourRenderer
from airwatch.sim.flyers import Flyer, draw_flyer, make_model, paste

CAMERA = Camera.from_hfov(320, 240, 60)
OWN_M = np.array([0, 0, -20.0])
FOLLOW = Cue(leader=LeaderCue(selection=3, width_m=0.6))


def settings(**keys):
    return VisibleSettings(source="simulated", hfov_deg=60, **keys)


def frames(count, pitch_rad=0.2, ahead_m=None):
    renderer, attitude = ColourRenderer(CAMERA, 1), rotation_from_euler(0, pitch_rad, 0)
    model = make_model("camera_quad", np.random.default_rng(0))
    flyers = [Flyer(model, 0.6, OWN_M + attitude @ ahead_m, np.eye(3))] if ahead_m else []
    return [renderer.frame(OWN_M, attitude, flyers, n / 30) for n in range(count)]


def samples(images):
    return [Sample(n * SECOND // 30, image, n) for n, image in enumerate(images)]


def observe(images, cue=None, **keys):
    engine = VisibleEngine(settings(**keys), InferenceSettings())
    return [engine.observe(sample, cue or Cue()) for sample in samples(images)]


def plain(colour, seed=0):
    return cv2.convertScaleAbs(np.random.default_rng(seed).normal(colour, 1.5, (240, 320, 3)))


def searched_share(seen):
    return np.mean([cell == "1" for row in seen.view.searched for cell in row])


@pytest.mark.parametrize(("width_px", "paint"), [(12, 20), *product([20, 60, 140], [20, 250])])
def test_a_drone_is_found_once_at_any_size_and_shade(paint, width_px):
    model, image = make_model("quad", np.random.default_rng(2)), plain((190, 150, 120))
    flyer = Flyer(model, 1, np.array([CAMERA.fx / width_px, 0, 0]), rotation_from_euler(0.1, 0.4, 0.5))
    sprite = draw_flyer(flyer, CAMERA, np.zeros(3), np.eye(3), 0)
    paste(image, sprite._replace(colour=np.dstack([paint * sprite.cover] * 3)))
    [found] = observe([image])[0].detections
    assert CAMERA.pixels(found.direction_body)[0] == pytest.approx((160, 120), abs=1 + width_px / 10)
    assert found.label != "bird"


@pytest.mark.parametrize(
    "pitch_rad",
    [
        0.25,
        -0.05,
        pytest.param(-0.5, marks=pytest.mark.xfail(reason="missed against near ground", strict=True)),
    ],
    ids=["sky", "far ground", "near ground"],
)
def test_a_drone_gets_an_ordinary_track_and_an_empty_scene_none(pitch_rad):
    *_, (seen, [track]) = watch(settings(), samples(frames(20, pitch_rad, (4, 0, 0))))
    assert (track.sources, seen.detections[0].label) == (["visible"], "drone")
    assert not any(tracks for _, tracks in watch(settings(), samples(frames(20, pitch_rad))))


def test_nothing_is_found_or_claimed_where_the_airframe_is():
    seen = observe(frames(3, ahead_m=(4, 0, 0)), FOLLOW, ignore=((110, 80, 100, 80),))[-1]
    assert (seen.detections, seen.leader.lock, seen.view.searched[7][10]) == ([], "search", "0")


@pytest.mark.parametrize(
    ("colour", "words"),
    [
        ((8, 8, 8), "dark"),
        ((300, 300, 300), "dazzled"),
        ((40, 50, 150), "covered"),
        ((45, 45, 45), "covered"),
    ],
)
def test_a_picture_of_nothing_is_blind(colour, words):
    seen = observe([np.clip(plain(colour), 0, 255)], FOLLOW)[0]
    assert (seen.state, seen.view, seen.leader.selection) == ("blind", None, 3)
    assert words in seen.reason


def test_a_grabber_s_blue_screen_is_blind_at_once():
    assert observe([np.full((240, 320, 3), (255, 0, 0), np.uint8)])[0].state == "blind"


def test_static_is_blind_from_its_second_frame():
    static = np.random.default_rng(0).integers(256, size=(3, 180, 320, 3), dtype=np.uint8)
    assert [seen.reason for seen in observe(static)[1:]] == ["the picture is only static"] * 2


def test_plain_sky_is_blind_only_where_ground_should_show():
    def state(pitch_rad):
        own = OwnshipState(t_ns=0, roll_rad=0, pitch_rad=pitch_rad, yaw_rad=0)
        return observe([plain((200, 190, 185))], Cue(ownship=own))[0].state

    assert (state(0.8), state(0)) == ("ok", "blind")


def test_a_frozen_picture_is_blind_and_measures_no_leader():
    images = frames(5, ahead_m=(4, 0, 0))
    seen = observe(images + [images[-1]] * 30, FOLLOW)
    assert (seen[4].leader.lock, seen[6].t_ns) == ("detect", seen[4].t_ns)
    assert (seen[12].reason, seen[12].leader.direction_body) == ("the picture is frozen", None)
    assert seen[-1].leader.lock == "lost"


def test_glare_and_ground_are_not_claimed_as_searched():
    [image] = frames(1)
    [clear] = observe([image])
    [glaring] = observe([cv2.circle(image.copy(), (80, 50), 45, (255, 255, 255), -1)])
    assert (clear.view.searched[3][5], glaring.view.searched[3][5]) == ("1", "0")
    assert set(clear.view.searched[-1]) == {"0"}


def test_a_locked_camera_sweeps_twice_a_second_and_finds_a_newcomer():
    images = frames(66, ahead_m=(4, 0, 0))
    for image in images[20:]:
        image[20:70, 30:90] = image[95:145, 130:190]
    seen = observe(images, FOLLOW)
    swept = [n for n in range(3, 66) if seen[n].counters["sweeps"] > seen[n - 1].counters["sweeps"]]
    assert {b - a for a, b in pairwise(swept)} == {15}
    assert [len(seen[n].detections) for n in (19, 38, 65)] == [1, 2, 2]
    assert searched_share(seen[10]) == pytest.approx(searched_share(seen[2]), abs=0.05)


def test_sky_that_came_into_view_since_the_sweep_is_not_claimed():
    engine = VisibleEngine(settings(), InferenceSettings())
    renderer, model = ColourRenderer(CAMERA, 1), make_model("camera_quad", np.random.default_rng(0))
    for n, yaw_rad in enumerate([0, 0, 0, 0.05, 0.1, 0.15, 0.2]):
        flyer = Flyer(model, 0.6, OWN_M + np.array([4, 0, -1]), np.eye(3))
        image = renderer.frame(OWN_M, rotation_from_euler(0, 0.25, yaw_rad), [flyer], 0)
        own = OwnshipState(t_ns=n * SECOND // 30, roll_rad=0, pitch_rad=0.25, yaw_rad=yaw_rad)
        seen = engine.observe(Sample(own.t_ns, image, n), replace(FOLLOW, ownship=own))
    assert seen.leader.lock == "detect"
    assert (seen.view.searched[4][10], seen.view.searched[4][-3:]) == ("1", "000")


def test_a_new_selection_drops_the_lock_and_none_gives_no_sighting():
    engine = VisibleEngine(settings(), InferenceSettings())
    cues = [FOLLOW] * 4 + [Cue(leader=replace(FOLLOW.leader, selection=4)), Cue()]
    seen = [
        engine.observe(*step).leader for step in zip(samples(frames(6, ahead_m=(4, 0, 0))), cues, strict=True)
    ]
    assert [(seen[3].lock, seen[3].selection), (seen[4].lock, seen[4].selection)] == [
        ("detect", 3),
        ("confirm", 4),
    ]
    assert seen[5] is None


@pytest.mark.parametrize(
    ("case", "seed"), [("twin", 0), ("twin", 207), ("bird", 0), ("hidden", 407), ("hidden_beside_twin", 0)]
)
def test_the_leader_is_kept_through(case, seed):
    """An odd seed is against the ground."""
    with open_engine() as engine:
        shots = [(engine.observe(s.sample, s.cue), s.leader_body_m) for s in chase(case, seed)]
    verdicts = [verdict(*shot) for shot in shots]
    assert "wrong" not in verdicts
    assert set(verdicts[round(HIDDEN_S[1] * RATE_HZ) + 10 :]) == {"held"}
    errors = [s.leader.range_m / np.linalg.norm(true_m) - 1 for s, true_m in shots if s.leader.range_m]
    assert len(errors) > 40 and np.sqrt(np.mean(np.square(errors))) < 0.1


@pytest.mark.parametrize("shape", [(16, 16), (17, 301), (333, 19)])
def test_any_size_of_picture_is_taken(shape):
    rng = np.random.default_rng(0)
    assert len(observe([rng.integers(256, size=(*shape, 3), dtype=np.uint8) for _ in range(3)], FOLLOW)) == 3
