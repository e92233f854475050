import math

import numpy as np
import pytest
from alerting import Judge, heard, own, seen

from airwatch.core.camera import Camera
from airwatch.core.geometry import angles_from_direction, wrap_rad
from airwatch.core.messages import Coverage
from airwatch.fusion.coverage import is_searched
from airwatch.fusion.wellclear import STANDARDS, conflict_s

HOVER = own((0.0, 0.0, 0.0))
LEVEL_ONLY = {"max_climb_mps": 0, "max_descent_mps": 0}


def advice(*tracks, state=own(), coverage=(), **settings):  # noqa: B008
    return Judge(**settings).at(0, *tracks, state=state, coverage=coverage).advice


def camera_coverage(searched, state="ok", range_m=1500):
    corners = Camera.from_hfov(640, 512, 120).directions_body([(0, 0), (640, 0), (640, 512), (0, 512)])
    corners_rad = list(map(angles_from_direction, corners))
    return [
        Coverage(
            sensor="nose",
            kind="thermal",
            state=state,
            frame="ned",
            corners_rad=corners_rad,
            searched=searched,
            range_m=range_m,
        )
    ]


def stays_clear(track, volume, heading_rad, climb_mps, seconds=85):
    """Flies north at 15 m/s for 2 s, then turns at 10 degrees a second."""
    offset, now_rad, step_s = np.array(track.position_ned_m), 0.0, 0.25
    for step in range(int(seconds / step_s)):
        acting = step * step_s >= 2
        turn_rad = acting * np.clip(wrap_rad(heading_rad - now_rad), -0.1745 * step_s, 0.1745 * step_s)
        mean_rad, now_rad = now_rad + turn_rad / 2, now_rad + turn_rad
        relative = np.subtract(
            track.velocity_ned_mps, (15 * math.cos(mean_rad), 15 * math.sin(mean_rad), -climb_mps * acting)
        )
        conflict = conflict_s(volume, offset.tolist(), relative.tolist())
        if conflict and conflict[0] <= step_s:
            return False
        offset += relative * step_s
    return True


@pytest.mark.parametrize("standard", STANDARDS)
def test_clear_advice_is_clear_of_every_track_and_never_toward_one(standard):
    rng, volume, clear = np.random.default_rng(2), STANDARDS[standard].well_clear, 0
    volume = volume._replace(radius_m=volume.radius_m * 0.99, half_height_m=volume.half_height_m * 0.99)
    for _ in range(25):
        tracks = []
        for id in range(3):
            velocity = rng.normal(0, (45, 45, 0.7))
            position = rng.normal(0, (400, 400, 50)) * (1 + id) - (velocity - (15, 0, 0)) * (
                rng.uniform(40, 75) + volume.tau_s
            )
            tracks.append(heard(tuple(position), tuple(velocity), id))
        message = Judge(well_clear=standard, floor_msl_m=300).at(0, *tracks)
        if (given := message.advice) is None:
            continue
        gain = np.array(
            [15 * math.cos(given.heading_rad), 15 * math.sin(given.heading_rad), -given.climb_mps]
        )
        for alert in message.alerts:
            towards = np.divide(tracks[alert.track_id].position_ned_m, alert.range_m)
            assert gain @ towards <= max(15 * towards[0], 0) + 0.5
        if given.action != "no_clear_option":
            clear += 1
            courses = [
                (given.heading_rad, given.climb_mps),
                (given.clear_headings_rad[0][0], given.climb_mps),
            ]
            assert all(stays_clear(track, volume, *course) for track in tracks for course in courses)
    assert clear >= 6


def test_the_smallest_change_is_chosen():
    given = advice(heard((3500, 0, 50)))
    assert (given.action, given.heading_rad, given.climb_mps) == ("manoeuvre", 0, 1)
    assert given.clear_climbs_mps == [(1, 3)]
    given = advice(heard((3200, -550, 0)), **LEVEL_ONLY)
    assert 10 <= math.degrees(given.turn_rad) <= 15
    ((first, _),) = given.clear_headings_rad
    assert 0 < first <= given.heading_rad


def test_advice_does_not_point_at_a_track_that_has_only_a_bearing():
    threat = heard((3200, -550, 0))
    plain_rad = advice(threat, **LEVEL_ONLY).heading_rad
    given = advice(threat, seen(None, id=2, azimuth_rad=plain_rad), **LEVEL_ONLY)
    assert given.action == "manoeuvre" and given.heading_rad - plain_rad > math.radians(9)
    bird = seen(None, id=2, azimuth_rad=plain_rad, label="bird")
    assert advice(threat, bird, **LEVEL_ONLY).heading_rad == plain_rad


def test_no_descent_without_a_floor_or_close_to_it():
    above = heard((3500, 0, -50))
    assert advice(above, floor_msl_m=300).climb_mps == -1
    for settings in ({}, {"floor_msl_m": 499.5}, {"floor_msl_m": 600}):
        given = advice(above, **settings)
        assert given.climb_mps >= 0
        assert all(lowest >= 0 for lowest, _ in given.clear_climbs_mps)


def test_no_climb_through_a_ceiling_or_past_the_vehicle_limit():
    below = heard((3500, 0, 20))
    assert advice(below).climb_mps == 2
    assert advice(below, max_climb_mps=1.5).climb_mps == 1.5
    assert advice(below, ceiling_msl_m=500).climb_mps == 0
    assert advice(below, ceiling_msl_m=900, state=own(alt_msl_m=None)).climb_mps == 0


def test_a_climb_levels_off_below_the_ceiling():
    judge, alt_m, climbs = Judge(ceiling_msl_m=540), 500.0, [0.0] * 20
    for step in range(250):
        state = own((15.0, 0.0, -climbs[step]), alt_m)
        climbs.append(
            judge.at(step / 10, heard((1800 - 6 * step, 0, alt_m - 490)), state=state).advice.climb_mps
        )
        alt_m += climbs[step] / 10
    assert 533 < alt_m <= 540


def test_too_late_there_is_no_clear_option_but_a_safest_one():
    given = advice(heard((900, -40, 10)))
    assert (given.action, given.climb_mps, given.clear_headings_rad) == ("no_clear_option", 3, [])
    assert given.turn_rad > math.radians(45)


def test_from_a_hover_it_leaves_the_intruder_s_path():
    given = advice(heard((2800, -300, 0)), state=HOVER, **LEVEL_ONLY)
    assert (given.action, given.speed_mps, given.turn_rad) == ("manoeuvre", 10, None)
    assert 80 <= math.degrees(given.heading_rad) <= 140
    given = advice(heard((2800, 0, 30)), state=HOVER)
    assert (given.heading_rad, given.speed_mps, given.climb_mps) == (None, 0, 2)


@pytest.mark.parametrize(("searched", "sign"), [(["10"], -1), (["01"], 1), (["11"], 1)])
def test_searched_sky_is_preferred(searched, sign):
    given = advice(heard((3300, 0, 0), (-35, 0, 0)), coverage=camera_coverage(searched), **LEVEL_ONLY)
    assert given.turn_rad * sign > 0
    assert given.searched


def test_searched_cells_are_found_by_direction():
    directions = np.array(
        [(1, -0.5, -0.5), (1, 0.5, -0.5), (1, -0.5, 0.5), (-1, 0.5, 0.5), (1, -2, -0.5), (0, 0, 0)]
    )
    assert is_searched(camera_coverage(["10", "00"]), directions).tolist() == [True] + [False] * 5
    assert not is_searched(camera_coverage(["11"], "blind"), directions).any()
    assert not is_searched(camera_coverage(["11"], range_m=20), directions).any()


def test_a_bearing_s_drift_decides_the_side():
    assert advice(seen(25, azimuth_rate_radps=0.002)).turn_rad < 0
    assert advice(seen(25, azimuth_rate_radps=-0.002)).turn_rad > 0


@pytest.mark.parametrize("start_m", [3800, 1600])
def test_noise_on_a_head_on_track_does_not_flip_the_advice(start_m):
    rng, judge = np.random.default_rng(3), Judge(floor_msl_m=200)
    for step in range(100):
        judge.at(step / 10, heard(tuple(rng.normal((start_m - 6 * step, 0, 0), (10, 15, 4)))))
    given = [message.advice for message in judge.announced if message.advice]
    assert len({np.sign(a.turn_rad) for a in given} - {0}) <= 1
    assert len({np.sign(a.climb_mps) for a in given} - {0}) == 1
    assert len({(a.heading_rad, a.climb_mps) for a in given}) <= 4


def test_at_the_edge_of_escape_noise_does_not_flash_no_clear_option():
    judge = Judge(**LEVEL_ONLY, reaction_s=0)
    edge_m = next(
        range_m
        for range_m in range(1000, 6000, 20)
        if advice(heard((range_m, 0, 0)), **LEVEL_ONLY, reaction_s=0).action != "no_clear_option"
    )
    actions = [
        judge.at(step / 4, heard((edge_m + (60 if step % 2 or step > 20 else -60), 0, 0))).advice.action
        for step in range(32)
    ]
    assert actions == ["no_clear_option"] * 28 + ["manoeuvre"] * 4
