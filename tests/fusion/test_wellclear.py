import numpy as np
import pytest

from airwatch.fusion.wellclear import STANDARDS, Volume, alert_level, closest_approach, conflict_s


def inside(volume, offset, velocity, t):
    """The definition, instant by instant."""
    s, v = offset[:2] + t[:, None] * velocity[:2], velocity[:2]
    closing, distance2 = s @ v, (s * s).sum(axis=1)
    will_pass = distance2 - closing**2 / (v @ v) <= volume.radius_m**2
    soon = (closing < 0) & will_pass & ((volume.radius_m**2 - distance2) / closing <= volume.tau_s)
    return (abs(offset[2] + velocity[2] * t) <= volume.half_height_m) & (
        (distance2 <= volume.radius_m**2) | soon
    )


@pytest.mark.parametrize("standard", STANDARDS.values(), ids=STANDARDS)
def test_conflict_times_match_the_definition(standard):
    rng, t, conflicts = np.random.default_rng(0), np.arange(0, 180.001, 0.05), 0
    for _ in range(300):
        velocity = rng.normal(0, (50, 50, 3))
        offset = rng.normal(0, (600, 600, 100)) - velocity * rng.uniform(-20, 190)
        times = t[inside(standard.well_clear, offset, velocity, t)]
        found = conflict_s(standard.well_clear, tuple(offset), tuple(velocity))
        if len(times):
            conflicts += 1
            assert found == pytest.approx((times[0], times[-1]), abs=0.05)
        else:
            assert found is None or found[1] - found[0] < 0.05
    assert conflicts > 60


def test_conflict_away_from_the_closest_point_is_found():
    offset, velocity = (1000, 0, -150), (-50, 0, 12)
    assert closest_approach(offset, velocity).vertical_m == 90
    assert conflict_s(Volume(600, 75), offset, velocity) == pytest.approx((8, 18.75))


def test_equal_velocities_conflict_always_or_never():
    assert conflict_s(Volume(600, 75, 35), (500, 0, 0), (0, 0, 0)) == (0, 180)
    assert conflict_s(Volume(600, 75, 35), (700, 0, 0), (0, 0, 0)) is None


@pytest.mark.parametrize(
    ("standard", "offset", "level"),
    [
        ("astm-f3442", (4000, 0, 0), 0),
        ("astm-f3442", (3800, 0, 0), 1),
        ("astm-f3442", (2000, 0, 0), 2),
        ("astm-f3442", (1600, 0, 0), 3),
        ("astm-f3442", (1600, 200, 0), 2),
        ("astm-f3442", (1600, 0, 80), 0),
        ("do-365", (5500, 0, 180), 1),
        ("do-365", (5500, 0, 0), 2),
        ("do-365", (4000, 0, 0), 3),
    ],
)
def test_levels(standard, offset, level):
    assert alert_level(STANDARDS[standard], offset, (-60, 0, 0)) == level
