import math

import cv2
import numpy as np
import pytest
from msgspec.structs import asdict
from smoke_scenes import HFOV_DEG, heath, with_plume

from airwatch.core.observations.smoke import SmokeObservation
from airwatch.core.settings.inference import InferenceSettings
from airwatch.core.settings.smoke import SmokeSettings
from airwatch.engines.smoke.engine import MAX_PLUMES
from airwatch.engines.smoke.network import NetworkDetector
from airwatch.fusion.landing.sightings import UNSEEN_SHARE
from airwatch.lab.offline import observe_file
from airwatch.lab.smoke.viewing import METHODS, look, open_engine
from airwatch.sim.plume import random_smoke


@pytest.fixture(scope="module")
def engines():
    return {method: open_engine(method) for method in METHODS}


SWAPPED = pytest.mark.xfail(
    strict=True, raises=AssertionError, reason="the ends of this small plume, yellow on heath, are swapped"
)


@pytest.mark.parametrize(
    ("colour", "towards_deg", "range_m"),
    [
        *((*plume, m) for plume in [("orange", 90), ("white", 270), ("purple", 110)] for m in (120, 350)),
        ("yellow", 250, 120),
        pytest.param("yellow", 250, 350, marks=SWAPPED),
    ],
)
def test_the_network_finds_the_plume_and_its_origin(engines, colour, towards_deg, range_m):
    image, truth = with_plume(colour, range_m, towards_rad=math.radians(towards_deg))
    (plume,) = look(engines["network"], image, pitch_deg=-15).plumes
    length_px = math.dist(truth.origin_px, truth.tip_px)
    assert math.dist(plume.origin_px, truth.origin_px) < 4 + 0.08 * length_px
    assert math.dist(plume.tip_px, truth.tip_px) < 0.3 * length_px
    assert plume.origin_body == pytest.approx((1, 0, 0), abs=0.04)
    assert not plume.clipped


def test_the_network_doubts_the_ends_that_it_swaps(engines):
    image, truth = with_plume("yellow", 350, towards_rad=math.radians(250))
    (plume,) = look(engines["network"], image, pitch_deg=-15).plumes
    assert math.dist(plume.origin_px, truth.origin_px) < 10 or plume.origin_confidence < 0.7


def test_fusion_allows_for_as_much_of_a_plume_as_the_network_leaves_out(engines):
    shares = []
    for seed in range(20):
        smoke = asdict(random_smoke(np.random.default_rng(seed)))
        del smoke["colour_bgr"]
        image, truth = with_plume(**smoke)
        plume = look(engines["network"], image, pitch_deg=-15).plumes[0]
        unseen, seen = np.diff([truth.origin_px, plume.origin_px, plume.tip_px], axis=0)
        shares.append(unseen @ seen / (seen @ seen))
    assert np.median(shares) == pytest.approx(UNSEEN_SHARE, abs=0.025)


def test_a_picture_larger_than_1080p_needs_a_plainer_plume(monkeypatch):
    monkeypatch.setattr("airwatch.engines.smoke.network._CANDIDATE", math.inf)
    image, truth = with_plume(range_m=250)

    def scores(width, height, min_score):
        padded = cv2.copyMakeBorder(image, 0, height - 320, 0, width - 480, cv2.BORDER_REPLICATE)
        regions, _, _ = NetworkDetector(None, InferenceSettings(), min_score).find(padded, [truth.box])
        return [region.score for region in regions]

    (score,) = scores(1920, 1080, 0.5)
    assert scores(3384, 2704, 0.5) == scores(1920, 1080, score - 0.001) == [score]
    assert not scores(3384, 2704, score - 0.001)


def test_the_forest_finds_a_near_plume(engines):
    image, truth = with_plume("white", 100, towards_rad=math.pi / 2, density=2.5, softness=0.8)
    x, y, w, h = look(engines["radhog"], image).plumes[0].box
    assert truth.mask(image.shape)[int(y + h / 2), int(x + w / 2)] > 0.5


@pytest.mark.parametrize("method", METHODS)
def test_clear_ground_is_searched_and_empty(engines, method):
    seen = look(engines[method], heath())
    assert (seen.state, seen.plumes, seen.camera.width) == ("ok", [], 480)


def test_a_plume_that_leaves_the_picture_is_marked(engines):
    (plume,) = look(engines["network"], with_plume()[0][:, :330].copy()).plumes
    assert plume.clipped


def test_a_picture_full_of_plumes_counts_those_left_out():
    image = np.tile(with_plume(range_m=350)[0][110:210, 210:350], (5, 5, 1))
    seen = look(open_engine("network"), image)
    assert 2 <= len(seen.plumes) <= MAX_PLUMES
    assert seen.counters["candidates_dropped"] > 10


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("image", "words"),
    [
        (np.full((240, 320, 3), 128, np.uint8), "blank"),
        (np.random.default_rng(0).integers(124, 132, (240, 320, 3), np.uint8), "no scene"),
        (np.random.default_rng(0).integers(0, 12, (240, 320, 3), np.uint8), "dark"),
        (np.full((240, 320, 3), 255, np.uint8), "dazzled"),
        (np.full((240, 320, 3), (0, 0, 255), np.uint8), "blank"),
        (heath()[:16, :16], "pixels on a side"),
        (heath()[:20], "pixels on a side"),
    ],
)
def test_a_camera_that_cannot_see_says_so(engines, method, image, words):
    seen = look(engines[method], image)
    assert (seen.state, seen.plumes, seen.camera) == ("blind", [], None)
    assert words in seen.reason


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("size", [(48, 48), (49, 301), (1001, 51), (259, 257)])
def test_odd_sizes_are_searched(engines, method, size):
    seen = look(engines[method], cv2.resize(with_plume()[0][100:220, 220:420], size))
    assert seen.camera.width == size[0]
    for x, y, w, h in (plume.box for plume in seen.plumes):
        assert 0 <= x < x + w <= size[0] + 0.1
        assert 0 <= y < y + h <= size[1] + 0.1


@pytest.mark.parametrize("shape", [(180, 320, 3), (1080, 1920, 3)])
def test_static_is_blind(engines, shape):
    static = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    assert look(engines["network"], static).state == "blind"


def test_a_frozen_picture_is_blind_until_it_moves_again(engines):
    frames = [with_plume(t_s=t_s)[0] for t_s in (10, 10, 11)]
    seen = [look(engines["network"], image, index / 2) for index, image in enumerate(frames)]
    assert [(s.state, len(s.plumes)) for s in seen] == [("ok", 1), ("blind", 0), ("ok", 1)]


def test_the_sensor_searches_two_frames_a_second(tmp_path):
    for index in range(11):
        cv2.imwrite(str(tmp_path / f"{index}.bmp"), with_plume(t_s=index / 10)[0])
    settings = SmokeSettings(source=str(tmp_path), hfov_deg=HFOV_DEG, rate_hz=10, yaw_deg=90)
    seen = [observation for _, observation in observe_file(settings, SmokeObservation)]
    assert [s.t_ns / 1e9 for s in seen] == pytest.approx([0, 0.5, 1])
    assert [s.plumes[0].origin_body for s in seen] == [pytest.approx((0, 1, 0), abs=0.03)] * 3


def test_a_plume_that_the_search_loses_is_looked_for_where_it_was_but_not_for_ever(monkeypatch):
    engine = open_engine("network")
    assert look(engine, with_plume()[0], 0, pitch_deg=-15).plumes
    monkeypatch.setattr("airwatch.engines.smoke.network._CANDIDATE", math.inf)
    assert look(engine, with_plume(t_s=1)[0], 1, pitch_deg=-15).plumes
    assert not look(engine, heath(), 2, pitch_deg=-15).plumes
    assert not look(engine, with_plume(t_s=5)[0], 5, pitch_deg=-15).plumes
