import math

import numpy as np
import pytest

from airwatch.engines.imaging.naming import Namer, flutters
from airwatch.engines.imaging.outline import Outline
from airwatch.engines.thermal.wingbeats import beats_wings

BIRDLIKE, PLAINLY_BIRD, DRONE = (0.2, 0.1, 0.1, 0.6), (0.01, 0.01, 0.01, 0.97), (0.05, 0.05, 0.8, 0.1)


def beating(t_s):
    return 0.3 * math.sin(math.tau * 4 * t_s)


@pytest.fixture(params=[flutters, beats_wings])
def names(request):
    def said(shares, change, length_px=8.0, rate_hz=30, seconds=3):
        namer = Namer()
        return [
            namer.name(
                t_s,
                np.array(shares),
                Outline(0, 0, length_px, 100 * math.exp(change(t_s)), 40),
                request.param,
            )
            for t_s in (np.arange(seconds * rate_hz) / rate_hz).tolist()
        ]

    return said


@pytest.mark.parametrize("rate_hz", [25, 30, 60])
def test_wingbeats_make_a_bird_but_not_within_a_second(names, rate_hz):
    said = names(BIRDLIKE, beating, rate_hz=rate_hz)
    assert (set(said[:rate_hz]), said[-1]) == ({"unknown"}, "bird")


@pytest.mark.parametrize("seed", range(10))
def test_noise_growth_and_a_jump_are_not_wingbeats(names, seed):
    rng = np.random.default_rng(seed)
    assert "bird" not in names(BIRDLIKE, lambda t_s: rng.normal(0, 0.05) + 0.5 * t_s + (t_s > 2))


def test_a_speck_is_never_a_bird(names):
    assert "bird" not in names(PLAINLY_BIRD, beating, length_px=2)


def test_a_flickering_drone_is_a_drone(names):
    assert set(names(DRONE, beating)) == {"drone"}


def test_the_name_lapses_when_the_wings_stop(names):
    said = names(BIRDLIKE, lambda t_s: beating(t_s) * (t_s < 2), seconds=7)
    assert (said[90], said[-1]) == ("bird", "unknown")


def test_an_outline_alone_makes_no_bird(names):
    assert "bird" not in names(PLAINLY_BIRD, lambda _: 0.0, length_px=20)
