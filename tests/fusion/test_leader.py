import math
from functools import partial

import numpy as np
import pytest
from formation import PlainEye
from msgspec.structs import replace

from airwatch.core.errors import InputError
from airwatch.core.geometry import as_vector
from airwatch.core.messages.commands import Follow, Point, Release, Select
from airwatch.core.observations import points
from airwatch.core.settings.leader import LeaderSettings
from airwatch.fusion.leader.estimator import Estimate
from airwatch.fusion.leader.filters import FILTERS
from airwatch.fusion.leader.station import Station
from airwatch.lab.leader.evaluate import MOTION_FILE, velocity
from airwatch.lab.leader.flights import read_motion
from airwatch.lab.leader.loop import Loop
from airwatch.outputs.follow_target import FollowTargets
from airwatch.sim.formation import Plan, circuit
from airwatch.sim.quadrotor import Target, flight_on
from support import real_data


def started(plan=None, keys="", eye=None):
    loop = Loop(plan or Plan(), keys, eye or PlainEye())
    assert loop.start()
    return loop


@pytest.mark.parametrize("name", FILTERS)
def test_a_filter_finds_the_velocity_and_acceleration_of_a_turn(name):
    def truth(t_s):
        ahead = np.array([math.cos(0.3 * t_s), math.sin(0.3 * t_s), 0])
        inward = np.array([-ahead[1], ahead[0], 0])
        return np.concatenate([-20 * inward, 6 * ahead, 1.8 * inward])

    noise = 1e-4 * np.eye(3)
    estimator = FILTERS[name](truth(0)[:3], noise)
    for step in range(1, 400):
        estimator.advance(0.05)
        assert estimator.correct(truth(step / 20)[:3], noise)
    errors = estimator.estimate()[0] - truth(step / 20)
    assert math.hypot(*errors[3:6]) < 0.2 and math.hypot(*errors[6:]) < 1.0
    assert not estimator.correct(truth(step / 20)[:3] + 3, noise, gate=30)


def test_the_default_filter_meets_its_targets_on_the_real_flight():
    scores = velocity(read_motion(real_data(f"trajectories/{MOTION_FILE}")), ["imm"])
    assert scores["imm_5hz_rmse_mps"] <= 0.58 and scores["imm_30hz_rmse_mps"] <= 0.44


def test_no_set_point_leads_into_the_stand_off():
    rng, settings = np.random.default_rng(1), LeaderSettings(width_m=0.5)
    for _ in range(300):
        position_m, velocity_mps, own_mps, start_m = rng.normal(0, 4, (4, 3))
        leader = Estimate(0, position_m, velocity_mps, np.zeros(3), 0.01 * np.eye(9), own_mps)
        point = Station(settings, start_m).set_point(leader)
        assert math.dist(point.position_ned_m, position_m) >= settings.stand_off_m
        if leader.range_m >= settings.stand_off_m:
            way_m = np.linspace((0, 0, 0), point.position_ned_m, 20)
            assert np.linalg.norm(way_m - position_m, axis=1).min() >= settings.stand_off_m
        else:
            assert (point.velocity_ned_mps - velocity_mps) @ position_m < 0


def test_following_is_off_until_commanded_and_a_new_leader_turns_it_off():
    loop, targets = Loop(Plan(), eye=PlainEye()), FollowTargets()

    def after(order, duration_s=0.1):
        loop.pipeline.obey(order, loop.t_ns)
        loop.fly(duration_s)
        leader = loop.messages["leader"]
        assert (leader.set_point is not None) == (leader.command == "follow") == bool(targets.due(leader))
        return leader.state, leader.command

    loop.fly(1.5)
    with pytest.raises(InputError, match="no leader is selected"):
        after(Follow(True))
    with pytest.raises(InputError, match="no track 9"):
        after(Select(9))
    assert after(Select(), 1) == ("locked", "hold")
    assert after(Follow(True)) == ("locked", "follow")
    with pytest.raises(InputError, match="turn following off"):
        after(Point(mode="park"))
    assert after(Select(loop.messages["leader"].track_id), 1) == ("locked", "hold")
    assert after(Follow(True)) == ("locked", "follow")
    assert after(Follow(False)) == ("locked", "hold")
    assert after(Release(), 0.2) == ("none", "hold")
    assert loop.messages["gimbal"].pointing == "stabilise"


def test_the_papers_filter_can_be_flown():
    loop = started(keys='filter = "qss"')
    loop.fly(8)
    assert all(row.message.command == "follow" and 3 < row.separation_m < 10 for row in loop.log.rows)


def test_the_follower_takes_its_station():
    loop = started()
    loop.fly(8)
    row = loop.log.rows[-1]
    assert math.hypot(*row.error_m) < 1 and row.misplaced_m < 0.7 and row.pointing_rad < 0.05
    assert row.message.velocity_ned_mps == pytest.approx((2, 0, 0), abs=0.8)
    (track,) = loop.messages["tracks"].tracks
    assert track.id == row.message.track_id and track.range_m == pytest.approx(row.separation_m, rel=0.1)
    assert not loop.messages["tracks"].alerts


def test_it_holds_while_the_leader_is_hidden_and_gives_up_if_that_lasts():
    loop = started(Plan(hidden_s=[(1, 3), (5, 10)]))
    loop.fly(11)
    seen = {round(row.t_s, 1): (row.message.state, row.message.command) for row in loop.log.rows}
    assert [seen[t_s] for t_s in (0.9, 1.6, 3.3, 5.6, 10.9)] == [
        *[("locked", "follow"), ("coasting", "hold")] * 2,
        ("lost", "hold"),
    ]
    assert not loop.messages["leader"].following and loop.messages["leader"].position_ned_m is None


def test_a_stranger_that_the_camera_takes_for_the_hidden_leader_is_not_followed():
    def swapped(t_s):
        return Target(np.array([0, 2.5 * (t_s > 1), -20.0]))

    loop = started(Plan(leader=swapped, exact=True, start_m=(-8, 0, 1), hidden_s=[(0.5, 2)]))
    selection = loop.pipeline.cue_for("eye").leader.selection
    loop.fly(3)
    assert loop.pipeline.cue_for("eye").leader.selection > selection
    loop.fly(2)
    assert {row.message.command for row in loop.log.rows if row.t_s > 1.1} == {"hold"}
    assert loop.messages["leader"].state == "lost"


def test_a_leader_that_charges_is_kept_outside_the_stand_off():
    def charge(t_s):
        ramp_s = min(t_s, 2)
        north = -np.array([1.5 * ramp_s**2 + 3 * ramp_s * (t_s - ramp_s), 3 * ramp_s, 3.0 * (0 < t_s < 2)])
        position_m, velocity_mps, acceleration_mps2 = np.outer(north, (1, 0, 0))
        return Target(position_m - (0, 0, 20), velocity_mps, acceleration_mps2)

    loop = started(Plan(leader=charge, exact=True, start_m=(-6, 0, 1)))
    loop.fly(5)
    assert min(row.separation_m for row in loop.log.rows) > 3


@pytest.mark.parametrize("edge_on", [0, 0.2])
def test_a_fast_leader_is_followed_calmly_and_may_stop_dead(edge_on):
    """Its range reads long by the share `edge_on` as it tilts to brake."""

    def dash(t_s):
        going_s, braking_s = min(t_s, 3.5), min(max(t_s - 10, 0), 1)
        speed_mps = 2 * going_s - 7 * braking_s
        north_m = going_s**2 + 7 * (min(max(t_s, 3.5), 10) - 3.5) + 7 * braking_s - 3.5 * braking_s**2
        north = north_m, speed_mps, 2.0 * (0 < t_s < 3.5) - 7.0 * (10 < t_s < 11)
        position_m, velocity_mps, acceleration_mps2 = np.outer(north, (1, 0, 0))
        return Target(position_m - (0, 0, 20), velocity_mps, acceleration_mps2)

    plain = PlainEye()

    def eye(world, t_ns, cue):
        plain.scale = 1.05 + edge_on * max(1 - abs(world.flown_s - 10.1) / 0.25, 0)
        return plain(world, t_ns, cue)

    loop = started(Plan(leader=dash, exact=True), eye=eye)
    loop.fly(12)
    assert {row.message.command for row in loop.log.rows} == {"follow"}
    assert max(row.tilt_rad for row in loop.log.rows if 7 < row.t_s < 10) < math.radians(30)
    assert min(row.separation_m for row in loop.log.rows) > 3.5


def test_a_leader_that_turns_while_hidden_is_followed_again():
    loop = started(Plan(leader=partial(circuit, speed_mps=4, leg_m=12), hidden_s=[(5, 7)]))
    loop.fly(7.5)
    assert loop.log.rows[-1].message.command == "follow" and loop.log.rows[-1].misplaced_m < 1


def test_a_leader_that_lands_is_not_followed_down():
    def sink(t_s):
        return Target(np.array([0, 0, t_s - 20.0]), np.array([0, 0, float(t_s > 0)]))

    loop = started(Plan(leader=sink, exact=True))
    loop.fly(5)
    assert loop.log.rows[-1].message.command == "follow"
    assert loop.log.rows[-1].follower_m[2] - loop.log.rows[0].follower_m[2] == pytest.approx(2, abs=0.4)


def test_a_leader_that_is_too_fast_is_given_up():
    loop = started(keys="max_speed_mps = 1.5")
    loop.fly(4)
    assert (loop.messages["leader"].state, loop.messages["leader"].following) == ("lost", False)


def test_a_leader_inside_the_stand_off_raises_an_alert():
    loop = started(Plan(carried=lambda t_s: flight_on(Target(np.array([-8 + 3.5 * t_s, 0, -19.7])))))
    loop.fly(0.2)
    assert not loop.messages["tracks"].alerts
    loop.fly(2.3)
    assert loop.messages["leader"].range_m < 3 and loop.messages["tracks"].alerts


def test_a_silent_gimbal_blinds_its_camera_and_holds_the_formation():
    loop = started()
    loop.gimbal_plugged = False
    loop.fly(0.45)
    snapshot, leader = loop.messages["tracks"], loop.messages["leader"]
    assert snapshot.alerting == "unavailable" and "gimbal head" in snapshot.alerting_reasons[0]
    assert [(c.sensor, c.state, c.corners_rad) for c in snapshot.coverage] == [("eye", "blind", None)]
    assert leader.command == "hold" and "gimbal head" in leader.reason
    loop.gimbal_plugged = True
    loop.fly(1.8)
    assert (loop.messages["tracks"].alerting, loop.messages["leader"].command) == ("full", "follow")


def test_depth_replaces_a_contour_that_is_a_fifth_out():
    loop = started(eye=PlainEye(scale=1.2))
    following, world = loop.pipeline._director.following, loop.world
    loop.fly(1)
    assert np.mean([row.misplaced_m for row in loop.log.rows]) > 0.6
    for _ in range(20):
        offset_m = (
            world.leader.position_ned_m - world.follower.position_ned_m
        ) @ world.follower.ned_from_body
        leader = points.Point(
            position_body_m=as_vector(offset_m), covariance_m2=tuple(map(tuple, 0.002 * np.eye(3)))
        )
        stranger = replace(leader, position_body_m=as_vector(np.add(offset_m, (0, 3, 0))))
        scan = points.PointsObservation(t_ns=loop.t_ns, frame=0, points=[stranger, leader])
        following.add_points(scan, world.ownship())
        loop.fly(0.1)
    assert loop.messages["leader"].range_source == "depth" and loop.log.rows[-1].misplaced_m < 0.25
    loop.fly(1)
    assert loop.messages["leader"].range_source == "contour" and loop.log.rows[-1].misplaced_m < 0.6
