import math

import numpy as np
import pytest
from msgspec.structs import replace

from airwatch.core.clock import MS, SECOND
from airwatch.core.geometry import euler_from_rotation, ned_from_body, rotation_from_vector, wrap_rad
from airwatch.core.messages import OwnshipState
from airwatch.fusion.ownship import OwnshipHistory
from airwatch.fusion.poses import MAX_STATES


def state(t_ms, yaw_deg=0.0, **fields):
    level = {"roll_rad": 0.0, "pitch_rad": 0.0, "yaw_rad": math.radians(yaw_deg), "tilt_sigma_rad": 0.002}
    return OwnshipState(t_ns=t_ms * MS, **level | fields)


def history_of(*states):
    history = OwnshipHistory(["ins"])
    for one in states:
        history.add("ins", one)
    return history


def yaw_deg(history, t_ms):
    return math.degrees(history.at(t_ms * MS).yaw_rad)


@pytest.mark.parametrize("seed", range(10))
def test_a_steady_tumble_is_followed_exactly_in_any_order_of_arrival(seed):
    rng = np.random.default_rng(seed)
    start, rate = rotation_from_vector(rng.normal(size=3)), rng.normal(size=3)

    def truth(t_ms):
        return start @ rotation_from_vector(rate * t_ms / 1000)

    names = ("roll_rad", "pitch_rad", "yaw_rad")
    states = [
        state(t, rate_body_radps=tuple(rate), **dict(zip(names, euler_from_rotation(truth(t)), strict=True)))
        for t in range(0, 1000, 100)
    ]
    history = history_of(*(states[i] for i in rng.permutation(10)))
    for t_ms in rng.integers(-100, 1200, 20).tolist():
        np.testing.assert_allclose(ned_from_body(history.at(t_ms * MS)), truth(t_ms), atol=1e-9)
    assert not history.counters["attitude_resets"]


def test_heading_takes_the_short_way_through_south():
    assert abs(yaw_deg(history_of(state(0, 179), state(100, -179)), 50)) == pytest.approx(180)


def test_a_fast_turn_without_gyros_is_not_a_reset():
    history = history_of(*(state(100 * i, 9 * i) for i in range(8)))
    assert yaw_deg(history, 450) == pytest.approx(40.5)


@pytest.mark.parametrize("gyros", [None, (0.0, 0.0, 0.0)])
def test_a_heading_reset_stays_a_step(gyros):
    history = history_of(*(state(t, 40 * (t >= 300), rate_body_radps=gyros) for t in range(0, 301, 100)))
    assert [yaw_deg(history, t) for t in (210, 249, 251, 290, 600)] == pytest.approx([0, 0, 40, 40, 40])
    history.add("ins", state(400, 41, rate_body_radps=gyros))
    assert yaw_deg(history, 350) == pytest.approx(40.5)
    assert history.counters["attitude_resets"] == 1


def test_a_gnss_jump_stays_a_step():
    moving = {"lon_deg": 8.0, "velocity_ned_mps": (10.0, 0.0, 0.0)}
    history = history_of(state(0, lat_deg=47.0, **moving), state(200, lat_deg=47.01, **moving))
    north_m = [(history.at(t * MS).lat_deg - 47) * 111_195 for t in (90, 110, 300)]
    assert north_m == pytest.approx([0.9, 1111.05, 1112.95], abs=0.01)


def test_nothing_is_known_during_a_reboot():
    place = {"lat_deg": 47.0, "lon_deg": 8.0, "position_sigma_m": (1.0, 1.0, 1.0)}
    history = history_of(state(0, **place), state(6000, 90, **place))
    assert yaw_deg(history, 400) == 0
    assert history.at(400 * MS).tilt_sigma_rad > 0.05
    assert history.at(1000 * MS).roll_rad is None
    assert history.at(1000 * MS).position_sigma_m[0] > 10
    assert history.at(3000 * MS) is None
    assert yaw_deg(history, 5900) == pytest.approx(90)
    assert history.newest(7 * SECOND) is None


def test_the_antimeridian_is_crossed():
    east = {"lat_deg": 0.0, "velocity_ned_mps": (0.0, 111.195, 0.0)}
    history = history_of(state(0, lon_deg=179.9999, **east), state(1000, lon_deg=-179.9991, **east))
    found = [history.at(t * MS).lon_deg for t in (50, 400, 600)]
    assert found == pytest.approx([179.99995, -179.9997, -179.9995], abs=1e-7)


def test_attitude_and_position_may_come_from_different_sources():
    history = OwnshipHistory(["gnss", "imu"])
    history.add("gnss", OwnshipState(lat_deg=47.0, lon_deg=8.0))
    history.add("imu", state(0, 30))
    own = history.at(10 * MS)
    assert (own.lat_deg, math.degrees(own.yaw_rad)) == (47, pytest.approx(30))


def test_a_new_state_changes_an_answer_already_given():
    history = history_of(state(0))
    assert yaw_deg(history, 50) == 0
    history.add("ins", state(100, 2))
    assert yaw_deg(history, 50) == pytest.approx(1)
    history.add("ins", replace(state(100), yaw_rad=wrap_rad(math.radians(4))))
    assert yaw_deg(history, 50) == pytest.approx(2)


def test_the_history_is_bounded_and_what_is_too_late_is_counted():
    history = history_of(*(state(5 * i) for i in range(2 * MAX_STATES)), state(0))
    assert history.at(0) is None
    assert history.counters["poses_too_old"] == 1
