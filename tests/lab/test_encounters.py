import math

import numpy as np
import pytest
from msgspec.structs import replace

from airwatch.core.geodesy import pressure_altitude_m
from airwatch.core.messages import Advice, SensorHealth
from airwatch.core.observations.base import PoseObservation
from airwatch.core.settings.alerts import AlertSettings
from airwatch.core.settings.tracking import TrackingSettings
from airwatch.fusion.picture import Picture
from airwatch.fusion.wellclear import closest_approach
from airwatch.lab.alerts.encounters import fly
from airwatch.sim import encounters as sim
from airwatch.sim.world import Aircraft, World
from support import airwatch, json_lines


def test_conflicts_are_drawn_as_stated():
    rng = np.random.default_rng(0)
    for _ in range(100):
        encounter = sim.draw_conflict(rng)
        start, intruder = sim.Vehicle(encounter.heading_rad).flight(0), encounter.intruder
        offset = intruder.position_ned_m(0) - start.position_ned_m
        approach = closest_approach(offset, intruder.velocity_ned_mps - start.velocity_ned_mps)
        assert approach == pytest.approx(
            (encounter.closest_s, encounter.horizontal_miss_m, -encounter.vertical_miss_m)
        )
        assert approach.horizontal_m <= 150
        assert abs(approach.vertical_m) <= 30
        assert 30 <= math.hypot(*intruder.velocity_ned_mps[:2]) <= 70
        forward, right, _ = offset @ start.ned_from_body
        assert abs(math.atan2(right, forward)) <= math.radians(25)


def test_the_vehicle_waits_2_s_and_keeps_to_its_limits():
    vehicle, flights = sim.Vehicle(0.0), []
    for step in range(1, 51):
        vehicle.tell(Advice(action="manoeuvre", heading_rad=2.0, climb_mps=9.0))
        vehicle.fly_until(step / 10)
        flights.append(vehicle.flight(step / 10))
    assert flights[19].position_ned_m == pytest.approx((30, 0, -150))
    assert (flights[-1].euler_rad[2], flights[-1].position_ned_m[2]) == pytest.approx(
        (math.radians(30), -159)
    )


@pytest.mark.parametrize("sensor", ["adsb", "thermal"])
def test_following_the_advice_avoids_the_near_collision(sensor):
    for seed in range(3):
        encounter = sim.draw_conflict(rng := np.random.default_rng(seed))
        assert fly(encounter, None, rng).near_collision
        outcome = fly(encounter, sensor, rng)
        assert (outcome.near_collision, outcome.alerts) == (False, 1)


def test_the_command_reports_risk_and_nuisance():
    (scores,) = json_lines(airwatch("eval", "encounters", "adsb", "--count", 3, "--passes", 2, "--json"))
    assert (scores["near_collisions_unavoided"], scores["risk_ratio"], scores["passes"]) == (3, 0, 2)


@pytest.mark.parametrize("barometer", [True, False])
@pytest.mark.parametrize("pressure_hpa", [980, 1040])
def test_a_co_altitude_intruder_alerts_in_any_weather(pressure_hpa, barometer):
    intruder = Aircraft((2000, 0, -sim.HEIGHT_M), (-45, 0, 0))
    offset_m = pressure_altitude_m(pressure_hpa * 100) - World.undulation_m
    world = World(sim.Vehicle(0.0).flight, lambda _: [intruder], pressure_offset_m=offset_m)
    kinds = {"ins": "ins", "radio": "adsb"}
    picture, radio = (
        Picture(kinds, TrackingSettings(), AlertSettings()),
        sim.SimulatedReceiver(np.random.default_rng(0)),
    )
    for t_s in np.arange(0, 10, 0.5).tolist():
        pose = world.ownship(t_s) if barometer else replace(world.ownship(t_s), alt_pressure_m=None)
        picture.add("ins", PoseObservation(t_ns=pose.t_ns, pose=pose))
        picture.add("radio", radio.observe(world, t_s))
        snapshot, _ = picture.snapshot(
            pose.t_ns, [SensorHealth(name=n, kind=k, state="ok") for n, k in kinds.items()]
        )
    assert [(alert.level, alert.altitudes_alike) for alert in snapshot.alerts] == [(3, barometer)]
    assert snapshot.alerting == ("full" if barometer else "degraded")
