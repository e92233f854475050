import math

import numpy as np
import pytest
from smoke_scenes import heath, with_plume

from airwatch.core.camera import Camera
from airwatch.sim.plume import Smoke, draw_plume


@pytest.mark.parametrize(("towards_deg", "side"), [(90, 1), (270, -1)])
def test_smoke_leaves_its_source_downwind_and_widens(towards_deg, side):
    image, drawn = with_plume(towards_rad=math.radians(towards_deg))
    assert drawn.origin_px == pytest.approx((240, 160))
    assert side * (drawn.tip_px[0] - 240) > 100
    thickness = (drawn.mask(image.shape) > 0.15).sum(axis=0)
    assert thickness[240 - 10 * side] == 0 < thickness[240 + 10 * side] < thickness[240 + 80 * side] / 1.5


def test_only_what_the_mask_covers_is_changed():
    image, drawn = with_plume()
    changed, mask = np.abs(image - heath().astype(int)).max(axis=2), drawn.mask(image.shape)
    assert changed[mask == 0].max() == 0
    assert changed[mask > 0.8].min() > 30


def test_a_plume_keeps_its_shape_from_one_frame_to_the_next_but_not_for_long():
    first, soon, late = (with_plume(t_s=t_s)[1].mask((320, 480)) for t_s in (0, 0.03, 3))
    assert 0 < np.abs(soon - first).sum() < np.abs(late - first).sum() / 4


@pytest.mark.parametrize("origin_ned_m", [(-200, 0, 0), (100, 300, 0)])
def test_a_plume_out_of_view_draws_nothing(origin_ned_m):
    image = heath()
    assert draw_plume(image, Smoke(), Camera.from_hfov(480, 320, 43), np.eye(3), origin_ned_m) is None
    assert np.array_equal(image, heath())
