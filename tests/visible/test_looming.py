import numpy as np
import pytest

from airwatch.core.camera import Camera
from airwatch.core.clock import SECOND
from airwatch.core.geometry import rotation_from_euler
from airwatch.engines.imaging.candidates import Candidate
from airwatch.engines.visible.contrast import colour_pyramid
from airwatch.engines.visible.looming import Looming
from airwatch.sim.colour import ColourRenderer
from airwatch.sim.flyers import Flyer, make_model

CAMERA = Camera.from_hfov(192, 128, 16)
RENDERER, MODEL = ColourRenderer(CAMERA, 0), make_model("h_frame", np.random.default_rng(0))
OWN_M, UP = np.array([0, 0, -20.0]), rotation_from_euler(0, 0.2, 0)


def picture(range_m, pitch_rad=0.0):
    flyer = Flyer(MODEL, 0.7, OWN_M + range_m * UP[:, 0], rotation_from_euler(0, pitch_rad, 0))
    return colour_pyramid(RENDERER.frame(OWN_M, UP, [flyer], 0.0)), CAMERA.fx * 0.7 / range_m


def read_as(width_px):
    x, y = CAMERA.cx - 0.5, CAMERA.cy - 0.5
    return Candidate(x, y, width_px, width_px / 2, 8.0, np.zeros(4), (x, y), width_px=width_px)


def test_a_stop_shows_though_the_network_reads_the_leader_as_no_nearer():
    looming, (hovering, first_px) = Looming(), picture(8)
    for n in range(45):
        looming.width_px(n * SECOND // 30, hovering, read_as(first_px))
    for n in range(1, 11):
        pyramid, true_px = picture(8 - 0.15 * n, pitch_rad=-0.02 * n)
        width_px = looming.width_px((44 + n) * SECOND // 30, pyramid, read_as(first_px))
    assert first_px < 0.82 * true_px and width_px == pytest.approx(true_px, rel=0.07)


def test_a_picture_that_does_not_grow_cannot_hide_an_approach_or_keep_a_wrong_level():
    looming, (pyramid, true_px) = Looming(), picture(8)
    read_px = [true_px] * 45 + [1.4 * true_px] * 150
    widths_px = [looming.width_px(n * SECOND // 30, pyramid, read_as(px)) for n, px in enumerate(read_px)]
    assert widths_px[45] > 0.88 * read_px[45] and widths_px[-1] == pytest.approx(read_px[-1], rel=0.03)


def test_after_a_gap_the_networks_width_stands():
    looming, (pyramid, true_px) = Looming(), picture(8)
    looming.width_px(0, pyramid, read_as(true_px))
    assert looming.carried_px(SECOND, pyramid, read_as(true_px)) is None
    assert looming.width_px(SECOND, pyramid, read_as(50.0)) == pytest.approx(50)


@pytest.mark.parametrize(("logit", "read_px", "least_px"), [(12, 45, 45), (2, 45, 57), (2, 80, 80)])
def test_without_a_match_only_a_doubtful_narrower_reading_is_resisted(logit, read_px, least_px):
    looming, flat = Looming(), colour_pyramid(np.full((128, 192, 3), 99, np.uint8))
    looming.width_px(0, picture(8)[0], read_as(60.0))
    assert looming.carried_px(SECOND // 30, flat, read_as(60.0)) is None
    width_px = looming.width_px(SECOND // 30, flat, read_as(read_px)._replace(logit=logit))
    assert least_px - 0.01 < width_px < least_px + 2


def test_the_picture_alone_carries_the_width_through_an_approach():
    looming, (pyramid, first_px) = Looming(), picture(8)
    looming.width_px(0, pyramid, read_as(first_px))
    for n in range(1, 21):
        pyramid, true_px = picture(8 - 0.1 * n)
        width_px = looming.carried_px(n * SECOND // 30, pyramid, read_as(first_px))
    assert first_px < 0.76 * true_px and width_px == pytest.approx(true_px, rel=0.07)
