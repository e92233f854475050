import dataclasses
import math

import numpy as np
import pytest
from landing_support import CAMERA, Trial, health
from msgspec.structs import replace

from airwatch.core.clock import SECOND
from airwatch.core.geometry import rotation_from_euler, wrap_rad
from airwatch.core.observations.base import PoseObservation
from airwatch.core.observations.gimbal import GimbalObservation, GimbalReading
from airwatch.core.observations.smoke import SmokeObservation
from airwatch.core.settings.gimbal import GimbalSettings
from airwatch.core.terrain import Grid, Terrain
from airwatch.fusion.director import Director
from airwatch.fusion.landing.finder import MAX_CANDIDATES, SITE_LIFE_S
from airwatch.fusion.landing.frames import smoke_detections
from airwatch.lab.landing.evaluate import error_m, squared_sigmas
from airwatch.lab.landing.flights import SETTINGS, make_case
from airwatch.sim.approach import Approach, Ins
from airwatch.sim.plume import Smoke
from airwatch.sim.world import World

GROUND_MSL_M = 432.0
FLAT = Terrain(GROUND_MSL_M, "msl", 2.0)


def trial(terrain=None, number=0, smoke=None, **approach):
    approach = Approach(smoke=smoke or Smoke(), **{"speed_mps": 50.0, "aside_m": 40.0, **approach})
    return Trial(dataclasses.replace(make_case(0, number), kind="smoke", approach=approach), terrain)


def hills(height_m, datum="msl"):
    """From a function of metres north of the site."""
    north_m = np.linspace(3000, -3000, 601)
    heights_m = np.repeat(height_m(north_m)[:, None], 8, axis=1).astype(np.float32)
    return Terrain(Grid(heights_m, 47 + 3005 / 111_180, 7.96, 10 / 111_180, 0.01), datum, 2.0)


WITHDRAWN = pytest.mark.xfail(
    strict=True,
    raises=ValueError,
    reason="one true site is withdrawn, where the ground is given 6 m too high",
)


@pytest.mark.parametrize(
    ("ground_sigma_m", "count"),
    [
        (None, 12),
        (3.0, 12),
        pytest.param(None, 300, marks=pytest.mark.soak),
        pytest.param(3.0, 300, marks=[pytest.mark.soak, WITHDRAWN]),
    ],
)
def test_the_stated_uncertainty_is_honest_on_any_heading(ground_sigma_m, count):
    rng, sigmas2 = np.random.default_rng(1), []
    for number in range(count):
        case = make_case(3, 6 * number)
        case = dataclasses.replace(case, approach=dataclasses.replace(case.approach, speed_mps=60.0))
        ground = ground_sigma_m and Terrain(rng.normal(GROUND_MSL_M, ground_sigma_m), "msl", ground_sigma_m)
        flown = Trial(case, ground)
        landings = flown.fly(plumes=lambda f=flown: f.plumes(swap=rng.random() < 0.1))
        (site,) = landings[-1].sites
        assert site.ground == ("flat" if ground else "parallax")
        first = next(landing.sites[0] for landing in landings if landing.sites)
        assert site.id == first.id and site.ellipse_m[0] < first.ellipse_m[0]
        assert abs(error_m(case, site)[2]) < 4 * site.sigma_m[2]
        sigmas2 += [squared_sigmas(case, site), squared_sigmas(case, first)]
    assert 0.8 < np.mean(sigmas2) < 3.2 and max(sigmas2) < 25


@pytest.mark.parametrize("origin", [(-33.0, 179.999, 20.0), (78.0, -15.0, 3000.0), (0.0, 0.0, -20.0)])
def test_an_exact_pose_puts_the_site_on_the_grenade_anywhere_on_earth(origin, monkeypatch):
    monkeypatch.setattr(Approach, "world", property(lambda a: World(a.flight, lambda _: [], origin)))
    flown = trial(track_rad=-1.5, height_m=200.0, last_height_m=200.0)
    flown.case = dataclasses.replace(flown.case, camera=CAMERA)
    flown.ins = Ins(flown.case.approach.world, flown.rng, 0.01)
    (site,) = flown.fly()[-1].sites
    assert np.linalg.norm(error_m(flown.case, site)) < 12
    assert site.alt_ellipsoid_m - site.alt_msl_m == pytest.approx(48)
    own_m = flown.case.approach.flight(flown.second).position_ned_m
    assert math.dist(site.position_ned_m, -own_m) < 12


@pytest.mark.parametrize("seed", range(6))
def test_a_crosswind_gives_the_heading_that_faces_it(seed):
    rng = np.random.default_rng(seed)
    track_rad = rng.uniform(-3, 3)
    towards_rad = track_rad + rng.choice([-1, 1]) * math.pi / 2
    flown = trial(FLAT, seed, Smoke(wind_mps=7, towards_rad=towards_rad), track_rad=track_rad)
    (site,) = flown.fly()[-1].sites
    assert site.wind == "strong" and site.approach_heading_rad == site.wind_from_rad
    assert abs(wrap_rad(site.wind_from_rad - towards_rad - math.pi)) < math.radians(25)


def test_a_plume_that_blows_towards_the_camera_is_a_headwind_and_one_that_rises_is_no_wind():
    (site,) = trial(smoke=Smoke(wind_mps=8, towards_rad=2.9)).fly()[-1].sites
    assert site.wind == "strong" and abs(wrap_rad(site.wind_from_rad + 0.24)) < math.radians(20)
    (site,) = trial(smoke=Smoke(wind_mps=0.05, length_m=22, spread=0.25)).fly()[-1].sites
    assert site.wind == "calm" and site.wind_from_rad is None and site.approach_heading_rad is None


@pytest.mark.parametrize("terrain", [None, FLAT])
@pytest.mark.parametrize("drift_mps", [(0, 3, 0), (-4, -2.5, 0), (6, 4, 0)])
def test_what_drifts_is_never_a_site(terrain, drift_mps):
    landings = trial(terrain, drift_ned_mps=drift_mps).fly()
    assert not any(landing.sites for landing in landings) and landings[-1].state == "confirming"


def test_a_still_cloud_above_known_ground_or_level_with_the_aircraft_is_no_site():
    flown = trial(FLAT)
    landings = flown.fly(plumes=lambda: flown.plumes([np.array([0, 0, -70.0])]))
    assert not landings[-1].sites and "above the configured ground" in landings[-1].reason
    flown = trial(aside_m=200.0)
    assert not any(m.sites for m in flown.fly(plumes=lambda: flown.plumes([np.array([0, 0, -160.0])])))


def test_a_hover_gives_no_range_unless_the_ground_is_known():
    def hover(terrain):
        flown = trial(terrain, speed_mps=1e-3, height_m=600.0, last_height_m=600.0)
        return [flown.step() for _ in range(40)][-1], flown.case

    landing, _ = hover(None)
    assert landing.state == "confirming" and not landing.sites and "range" in landing.reason
    landing, case = hover(FLAT)
    assert squared_sigmas(case, landing.sites[0]) < 12


def test_what_flickers_is_no_site():
    flown = trial(FLAT)
    assert not any(m.sites for m in flown.fly(plumes=lambda: flown.plumes() if flown.second % 2 else []))


def test_a_thing_that_stays_put_but_scores_low_is_no_site():
    flown = trial(FLAT)
    landing = flown.fly(1500, lambda: [replace(plume, score=0.7) for plume in flown.plumes()])[-1]
    assert (landing.state, landing.sites) == ("confirming", [])


def test_an_elevation_model_gives_the_height_on_a_slope_and_behind_a_ridge():
    slope = hills(lambda north_m: GROUND_MSL_M + 48 + 0.03 * north_m, "ellipsoid")
    ridge = hills(lambda north_m: GROUND_MSL_M + 22 * np.exp(-(((north_m + 500) / 60) ** 2)))
    for terrain in (slope, ridge):
        flown = trial(terrain)
        sites = [site for landing in flown.fly() for site in landing.sites]
        assert sites[-1].ground == "terrain" and sites[-1].ellipse_m[0] < 15
        assert max(squared_sigmas(flown.case, site) for site in sites) < 16


def test_where_the_model_has_no_data_parallax_takes_over():
    flown = trial(hills(lambda north_m: np.where(abs(north_m) < 700, np.nan, GROUND_MSL_M)))
    (site,) = flown.fly()[-1].sites
    assert site.ground == "parallax" and squared_sigmas(flown.case, site) < 12


def test_ground_in_a_datum_that_the_ins_lacks_is_not_used():
    landing = trial(FLAT).fly(alt_msl_m=None)[-1]
    assert "sea level" in landing.reason
    assert (landing.sites[0].ground, landing.sites[0].alt_msl_m) == ("parallax", None)


def test_two_grenades_are_two_sites_and_a_plume_in_pieces_is_one():
    flown = trial(FLAT)
    sources_m = [np.zeros(3), np.array([0, 6.0, 0]), np.array([100, -150.0, 0])]
    sites = flown.fly(plumes=lambda: flown.plumes(sources_m))[-1].sites
    assert sorted(round(error_m(flown.case, site)[1] / 50) for site in sites) == [-3, 0]


def test_a_site_outlasts_its_smoke_with_its_age():
    flown = trial(FLAT)
    flown.fly(1200)
    (site,) = [flown.step([]) for _ in range(20)][-1].sites
    assert site.age_s == pytest.approx(20)
    flown.second += int(SITE_LIFE_S)
    assert flown.step([]).state == "searching"


def test_clutter_is_bounded_and_counted_and_hides_no_site():
    flown = trial(FLAT)
    landings = flown.fly(
        1500, lambda: flown.plumes([np.zeros(3), *flown.rng.uniform((-900, -500, 0), (900, 500, 0), (24, 3))])
    )
    assert max(len(landing.candidates) for landing in landings) == MAX_CANDIDATES
    assert squared_sigmas(flown.case, landings[-1].sites[0]) < 16 and len(landings[-1].sites) == 1
    assert (
        flown.picture.counters["landing_candidates_dropped"] and flown.picture.counters["plumes_over_limit"]
    )


@pytest.mark.parametrize(
    ("pose", "word"),
    [
        ({"yaw_rad": None}, "heading"),
        ({"roll_rad": None, "pitch_rad": None}, "attitude"),
        ({"lat_deg": None, "lon_deg": None}, "position"),
        ({"alt_msl_m": None, "alt_ellipsoid_m": None}, "altitude"),
    ],
)
def test_without_a_pose_there_is_no_site_and_the_topic_says_why(pose, word):
    landing = trial(FLAT).fly(1800, **pose)[-1]
    assert (landing.state, landing.sites, landing.candidates) == ("unavailable", [], [])
    assert word in landing.reason


def test_a_camera_that_is_blind_or_searches_nothing_is_not_a_lack_of_smoke():
    flown = trial(FLAT)
    assert flown.step([]).state == "searching"
    flown.fly(1200)
    flown.sensors[0] = health("eye", "smoke", "blind", "the picture is dark")
    landing = flown.step([])
    assert (landing.state, landing.reason) == ("unavailable", "eye is blind: the picture is dark")
    assert len(landing.sites) == 1
    flown.sensors[0], t_ns = health("eye", "smoke"), (flown.second + 6) * SECOND
    flown.picture.add("ins", PoseObservation(t_ns=t_ns, pose=flown.ins.state(t_ns / SECOND)))
    flown.picture.add("eye", passed_over := SmokeObservation(t_ns=t_ns, frame=99))
    assert flown.picture.landing(t_ns, flown.sensors).state == "unavailable"
    assert smoke_detections("eye", passed_over) is None


def test_smoke_is_no_track_no_coverage_and_no_part_of_alerting():
    flown = Trial(trial().case, FLAT, {"radio": "adsb"})
    flown.fly(1500)
    eye, ins, radio = flown.sensors
    for sensors, alerting in (
        ([eye, ins, radio], "full"),
        ([replace(eye, state="lost"), ins, radio], "full"),
        ([eye, ins], "unavailable"),
    ):
        snapshot, _ = flown.picture.snapshot(flown.second * SECOND, sensors)
        assert (snapshot.alerting, snapshot.tracks) == (alerting, [])
        assert "eye" not in [view.sensor for view in snapshot.coverage]


def test_a_camera_on_a_gimbal_is_turned_by_its_angles():
    head = GimbalSettings(
        source="/dev/null", protocol="maestro", pan_deg=(-90, 90), tilt_deg=(-45, 45), sigma_deg=0.1
    )
    director = Director({"eye": replace(SETTINGS, gimbal="head"), "head": head}, None)
    case, pan_rad = trial(crab_rad=-0.5).case, 0.5
    case = dataclasses.replace(case, camera=replace(CAMERA, mount_rad=(0, CAMERA.mount_rad[1], pan_rad)))
    assert np.allclose(
        case.camera.body_from_camera, rotation_from_euler(0, 0, pan_rad) @ CAMERA.body_from_camera
    )
    flown = Trial(case, FLAT, {"head": "gimbal"}, director)
    for second in range(35):
        reading = GimbalReading(base="body", euler_rad=(0, 0, pan_rad))
        flown.picture.add("head", GimbalObservation(t_ns=second * SECOND, reading=reading))
        landing = flown.step()
    assert squared_sigmas(case, landing.sites[0]) < 12
    assert [flown.step() for _ in range(8)][-1].state == "unavailable"
