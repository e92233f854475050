import math

import pytest
from calibration_flights import Sortie

from airwatch.core.observations.base import PoseObservation
from airwatch.fusion.mount import MountWatch
from airwatch.fusion.ownship import OwnshipHistory

TRUE = {"mount_deg": (0.3, -0.3, 0.3), "latency_s": 0.01, "seconds": 60, "rate_hz": 5, "aircraft": 0}


def fly(**conditions):
    """The warnings after each frame, by its time."""
    ownship, warnings = OwnshipHistory(["ins"]), {}
    watch = MountWatch(ownship)
    for sensor, seen in Sortie(**TRUE | conditions).observations():
        if isinstance(seen, PoseObservation):
            ownship.add(sensor, seen.pose)
        watch.add(sensor, seen)
        warnings[seen.t_ns / 1e9] = " ".join(watch.warnings(seen.t_ns))
    return {t_s: words for t_s, words in warnings.items() if words}


@pytest.mark.parametrize(("knock", "words"), [((2, 0, 0), "leans 2."), ((0, -2, 0), "shifted 2.")])
def test_a_knock_shows_in_the_horizon_within_15_s(knock, words):
    warnings = fly(circles=0, rocking=0.3, knock=(20, knock))
    assert 20 < min(warnings) < 35
    assert "nose may have moved on its mount" in warnings[59.8]
    assert words in warnings[59.8].replace("1.9", "2.0")


def test_a_roll_from_before_the_flight_shows_on_opposite_headings():
    assert 20 < min(fly(mount_deg=(2, 0, 0))) < 45


def test_a_yaw_shows_in_the_third_aircraft():
    warnings = fly(mount_deg=(0, 0, 2.2), aircraft=6, circles=0.3, rocking=0.3, specks=1)
    assert "from where ADS-B puts them" in warnings[59.8]


def test_a_warning_ends_when_the_horizon_is_level_again():
    warnings = fly(circles=0, rocking=0.3, land=lambda _, t_s: (2 * (10 < t_s < 40), 0))
    assert 35 < max(warnings) < 45


@pytest.mark.parametrize(
    "conditions",
    [
        {"land": lambda heading, _: (3 * math.sin(heading), 3 * math.cos(heading)), "circles": 2},
        {"land": lambda *_: (0, -2.5)},
        {"land": lambda _, t_s: (t_s / 20, t_s / 15), "circles": 0},
        {"land": lambda _, t_s: (2 * (t_s > 20), 2 * (t_s > 20)), "land_sigma_deg": 1.5, "circles": 0},
        {"land": lambda _, t_s: (3 * (20 < t_s < 26), 0), "circles": 0},
        {"aircraft": 8, "liars": 2, "specks": 8, "circles": 0.2, "latency_s": 0.05},
        {"aircraft": 8, "gnss_heights": False, "barometer": False, "circles": 0.2},
    ],
    ids=["a hillside", "haze", "rising land", "a rough cloud bank", "a roof", "liars and specks", "no datum"],
)
def test_no_warning_for(conditions):
    assert not fly(**conditions)


@pytest.mark.soak
@pytest.mark.parametrize("seed", range(8))
def test_no_warning_in_a_long_flight_over_hills_among_specks(seed):
    def hills(heading, t_s):
        return 1.5 * math.sin(3 * heading + t_s / 70 + seed), 1 + math.sin(2 * heading - t_s / 50)

    busy = {"seconds": 600, "circles": seed, "aircraft": 12, "liars": 2, "specks": 5, "latency_s": 0.04}
    assert not fly(seed=seed, land=hills, land_sigma_deg=0.45, **busy)
