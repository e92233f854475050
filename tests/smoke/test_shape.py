import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from airwatch.core.camera import Camera
from airwatch.core.geometry import rotation_from_euler
from airwatch.engines.smoke.engine import describe
from airwatch.engines.smoke.regions import Region
from airwatch.engines.smoke.shape import measure_shape
from airwatch.sim.plume import Smoke, draw_plume

CAMERA = Camera.from_hfov(320, 320, 20)
GRID = np.mgrid[:320:2, :320:2].reshape(2, -1).T + 1.0


def region(points, origin_odds=None):
    return Region(1.0, points, np.full(2, 2.0), origin_odds)


@given(st.floats(0, math.tau))
def test_the_origin_is_the_thin_end_at_every_angle(angle_rad):
    """The paper's equations, as printed, fail from 45 degrees on."""
    axis, apex = np.array([math.cos(angle_rad), math.sin(angle_rad)]), np.array([160, 160])
    along, across = (GRID - apex) @ axis, (GRID - apex) @ (-axis[1], axis[0])
    shape = measure_shape(region(GRID[(along > 0) & (along < 140) & (abs(across) < 2 + 0.15 * along)]))
    assert math.dist(shape.origin, apex) < 5
    assert math.dist(shape.tip, apex + 140 * axis) < 6
    assert shape.origin_confidence > 0.75


@given(st.sets(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=1), st.booleans())
def test_any_few_cells_have_a_finite_shape(cells, believed):
    odds = np.full(len(cells), 1 / len(cells)) if believed else None
    shape = measure_shape(region(2.0 * np.array(sorted(cells)), odds))
    assert all(np.isfinite(value).all() for value in shape)
    assert 0.5 <= shape.origin_confidence <= 1


def test_a_belief_split_between_the_ends_gives_no_confidence():
    bar = GRID[(abs(GRID[:, 1] - 161) < 1) & (GRID[:, 0] < 100)]
    odds = np.zeros(len(bar))
    odds[[0, -1]] = 0.45, 0.55
    shape = measure_shape(region(bar, odds))
    assert (shape.origin[0], shape.origin_confidence) == pytest.approx((99, 0.55))


def wind_of(depression_deg, roll_deg=0, attitude_known=True, **smoke):
    attitude = rotation_from_euler(math.radians(roll_deg), -math.radians(depression_deg), 0)
    image = np.zeros((320, 320, 3), np.uint8)
    drawn = draw_plume(image, Smoke(meander=0.02, **smoke), CAMERA, attitude, attitude[:, 0] * 260)
    points = GRID[drawn.mask(image.shape)[::2, ::2].T.ravel() > 0.2]
    odds = np.exp(-np.linalg.norm(points - drawn.origin_px, axis=1))
    return describe(region(points, odds / odds.sum()), CAMERA, attitude if attitude_known else None).wind


@pytest.mark.parametrize("depression_deg", [5, 20, 80])
@pytest.mark.parametrize("roll_deg", [0, 70])
def test_a_crosswind_is_strong_and_a_column_is_not(depression_deg, roll_deg):
    assert wind_of(depression_deg, roll_deg, wind_mps=7) == "strong"
    assert wind_of(depression_deg, roll_deg, wind_mps=0.1, length_m=25) != "strong"


def test_a_wind_nearly_along_the_line_of_sight_looks_calm_until_it_is_corrected():
    oncoming = {"wind_mps": 8, "towards_rad": math.radians(160)}
    assert wind_of(20, attitude_known=False, **oncoming) == "calm"
    assert wind_of(20, **oncoming) == "strong"


def test_a_round_pool_seen_from_low_down_is_no_strong_wind():
    attitude = rotation_from_euler(0, -math.radians(10), 0)
    pool = region(GRID[np.hypot(*((GRID - 160) / (100, 100 * math.sin(math.radians(10)))).T) < 1])
    plume = describe(pool, CAMERA, attitude)
    assert plume.elongation == pytest.approx(33, rel=0.1)
    assert plume.wind == "unknown"
