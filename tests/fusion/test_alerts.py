import numpy as np
import pytest
from alerting import NORTH, SENSORS, Judge, covariance, heard, own, seen

from airwatch.core.messages import Coverage, SensorHealth, Track
from airwatch.fusion.alerts import MAX_ORPHANS
from airwatch.fusion.threats import threat_of, within_reach
from airwatch.fusion.wellclear import STANDARDS


def level(*tracks, **options):
    return Judge().level(0, *tracks, **options)


def test_alert_says_where_when_and_how_close():
    (alert,) = Judge().at(0, heard((1800, 300, -20), callsign="HBABC")).alerts
    assert (alert.level, alert.basis, alert.callsign, alert.stale) == (2, "position", "HBABC", False)
    assert (alert.time_to_closest_s, alert.horizontal_miss_m, alert.vertical_miss_m) == pytest.approx(
        (30, 300, 20)
    )
    assert alert.time_to_loss_s == pytest.approx((1800 - (609.6**2 - 300**2) ** 0.5) / 60)


def test_most_urgent_comes_first():
    tracks = [heard((north, 0, 0), id=id) for id, north in enumerate((3500, 1000, 3000, 2000))]
    assert [alert.track_id for alert in Judge().at(0, *tracks).alerts] == [1, 3, 2, 0]


def test_do_365_has_the_larger_volume():
    track = heard((3000, 1000, 0))
    assert (level(track), Judge(well_clear="do-365").level(0, track)) == (0, 3)


def test_uncertainty_widens_only_where_it_changes_the_miss():
    assert level(heard((1500, 700, 0), position_covariance_m2=covariance(5, 150, 5))) == 2
    assert level(heard((1500, 700, 0), position_covariance_m2=covariance(400, 5, 5))) == 0
    assert level(heard((1800, 0, -100), velocity_covariance_m2ps2=covariance(1, 1, 1.5))) == 2
    assert level(heard((1800, 1500, 0), velocity_covariance_m2ps2=covariance(200, 200, 50))) == 0


@pytest.mark.parametrize("standard", STANDARDS.values(), ids=STANDARDS)
def test_the_quick_filter_loses_no_alert(standard):
    rng, (volume, within_s), alerting, kept = np.random.default_rng(1), standard.preventive, 0, 0
    for _ in range(1500):
        velocity = rng.normal(0, (50, 50, 4))
        track = heard(
            tuple(rng.normal(0, (2500, 2500, 400)) - velocity * rng.uniform(0, 100)),
            tuple(velocity),
            position_covariance_m2=covariance(*rng.lognormal(4, 1.5, 3)),
            velocity_covariance_m2ps2=covariance(*rng.lognormal(1, 1.5, 3)),
            altitude_datum=rng.choice(["pressure", "mixed", None]),
        )
        passed = bool(list(within_reach([track], NORTH, within_s + volume.tau_s, volume)))
        kept += passed
        if threat_of(track, NORTH, standard).level(NORTH):
            alerting += 1
            assert passed
    assert 50 < alerting < kept < 1200


def test_a_distant_conflict_made_only_by_uncertainty_must_last():
    judge, track = Judge(), heard((3000, 0, -100), velocity_covariance_m2ps2=covariance(1, 1, 2))
    assert [judge.level(t_s, track) for t_s in (0, 2.9, 3)] == [0, 0, 1]


def test_silence_raises_no_alert_unless_the_last_course_does():
    doubt = {"age_s": 40, "position_covariance_m2": covariance(1500, 1500, 250)}
    assert (level(heard((1500, 800, 0), **doubt)), level(heard((1500, 500, 0), **doubt))) == (0, 2)


def test_a_level_is_held_through_noise_and_announced_once():
    judge = Judge()
    for step in range(50):
        assert judge.level(step / 10, heard((1500, 600 + 20 * (step % 2), 0))) == 2
    assert {(m.alerts[0].level, m.advice.heading_rad, m.advice.climb_mps) for m in judge.announced[1:]} <= {
        (2, judge.announced[0].advice.heading_rad, judge.announced[0].advice.climb_mps)
    }
    assert len(judge.announced) <= 2
    assert [judge.level(t_s, heard((1800, 900, 0))) for t_s in (5, 8.5, 9)] == [2, 2, 0]
    assert (judge.announced[-1].alerts, judge.announced[-1].advice) == ([], None)


def test_an_alert_stands_while_only_the_manoeuvre_keeps_us_clear():
    judge, climbing = Judge(), own((15.0, 0.0, -3.0))
    assert judge.level(0, heard((3500, 0, 0))) == 1
    message = judge.at(10, heard((2900, 0, 30)), state=climbing)
    assert (message.alerts[0].level, message.alerts[0].time_to_loss_s) == (1, None)
    assert judge.level(30, heard((1700, 0, 90)), state=climbing) == 0


def test_mixed_altitudes_widen_the_volume_and_say_so():
    assert level(heard((1800, 0, -280))) == 0
    message = Judge().at(0, heard((1800, 0, -280), altitude_datum="mixed"))
    (alert,) = message.alerts
    assert (alert.altitudes_alike, alert.vertical_margin_m, alert.vertical_miss_m) == (False, 400, None)
    assert message.alerting == "degraded"
    assert "like with like" in message.alerting_reasons[0]
    assert level(heard((1800, 0, -900), altitude_datum="mixed")) == 0


def test_no_altitude_counts_at_any_height():
    message = Judge().at(0, heard((3000, 0, -5000), altitude_datum="mixed", alt_pressure_m=None))
    assert (message.alerts[0].altitudes_alike, message.alerts[0].vertical_margin_m) == (False, None)
    assert message.advice.climb_mps == 0


def test_a_steady_growing_bearing_alerts_with_no_range():
    (alert,) = Judge().at(0, seen(20)).alerts
    assert (alert.level, alert.basis, alert.range_m, alert.horizontal_miss_m) == (3, "bearing", None, None)
    assert alert.time_to_closest_s == pytest.approx(20)
    assert level(seen(None)) == 0
    assert level(seen(20, azimuth_rate_radps=0.05)) == 0
    assert level(seen(20, elevation_rad=0.2, elevation_rate_radps=0.01)) == 0


def test_a_range_from_manoeuvres_alone_does_not_clear_a_steady_growing_bearing():
    far = {"position_ned_m": (9000, 0, 0), "velocity_ned_mps": (-45, 0, 0), "range_m": 9000}
    assert [alert.basis for alert in Judge().at(0, seen(20, **far)).alerts] == ["bearing"]
    assert level(seen(20, icao="4B0001", **far)) == 0


def test_nor_does_it_lower_the_level():
    far = {"position_ned_m": (3500, 0, 0), "velocity_ned_mps": (-45, 0, 0), "range_m": 3500}
    assert (level(seen(None, **far)), level(seen(20, **far))) == (1, 3)


@pytest.mark.parametrize(("lag_s", "expected"), [(0, 0), (0.9, 3), (2.4, 3)])
def test_a_late_camera_alerts_on_what_its_newest_frame_shows(lag_s, expected):
    view = Coverage(sensor="nose", kind="thermal", state="ok", t_ns=round(-lag_s * 1e9), corners_rad=[(0, 0)])
    assert level(seen(20, age_s=max(lag_s, 0.9)), coverage=[view]) == expected


def test_a_large_image_that_grows_slowly_is_near():
    # 150 m ahead and 15 m above, overtaken at 3 m/s.
    assert level(seen(50, closing_mps=3, elevation_rad=0.1, elevation_rate_radps=0.002)) >= 2


def test_a_crewed_aircraft_that_looms_alerts_without_growing():
    judge, still = Judge(), {"growth_rate_ps": 0.0, "growth_rate_sigma_ps": 0.002}
    for t_s in range(10):
        (alert,) = judge.at(t_s, seen(None, label="helicopter", size_rad=0.04, **still)).alerts
        assert (alert.level, alert.stale, alert.time_to_loss_s, alert.time_to_closest_s) == (
            2,
            False,
            0,
            None,
        )
    assert judge.level(10, seen(None, label="helicopter", size_rad=0.01, **still)) == 0
    assert level(seen(None, label="drone", size_rad=0.04)) == 0


def test_an_emitter_that_proves_to_be_own_ship_takes_its_alert_with_it():
    judge = Judge()
    judge.at(0, heard((3, 0, 0), NORTH, address="000001"), heard((1200, 0, 0), id=2, address="000002"))
    judge.alerter.withdraw({"000001"})
    assert [alert.track_id for alert in judge.at(1).alerts] == [2]


def test_growth_alerts_without_a_pose_but_alerting_stays_unavailable():
    message = Judge().at(0, seen(15, frame="body", azimuth_rate_radps=0.2), state=None)
    assert (message.alerting, message.advice.action, message.advice.heading_rad) == (
        "unavailable",
        "unavailable",
        None,
    )
    assert [(alert.level, alert.basis, alert.frame) for alert in message.alerts] == [(2, "growth", "body")]


@pytest.mark.parametrize(("alt_pressure_m", "alerting"), [(560, "degraded"), (9000, "full"), (None, "full")])
def test_a_transponder_with_no_position_degrades_but_cannot_alert(alt_pressure_m, alerting):
    judge, track = (
        Judge(),
        Track(id=1, sources=["adsb"], age_s=0, icao="4B0001", alt_pressure_m=alt_pressure_m),
    )
    messages = [judge.at(t_s, track) for t_s in range(12)]
    assert (messages[5].alerting, messages[-1].alerting, messages[-1].alerts) == ("full", alerting, [])


@pytest.mark.parametrize(
    ("label", "icao", "east_m", "volume"),
    [
        ("unknown", None, 10, "aircraft"),
        ("drone", None, 10, None),
        ("drone", None, 4, "drone"),
        ("drone", "4B0001", 10, "aircraft"),
        ("bird", None, 4, None),
        ("bird", None, 2, "bird"),
    ],
)
def test_small_volumes_need_the_label(label, icao, east_m, volume):
    track = heard(
        (150, east_m, 0), (-10, 0, 0), label=label, icao=icao, sources=["depth"], altitude_datum=None
    )
    assert [alert.volume for alert in Judge().at(0, track).alerts] == ([volume] if volume else [])


def test_short_range_sensors_alone_are_degraded():
    message = Judge().at(0, sensors=[SENSORS[0], SensorHealth(name="zed", kind="depth", state="ok")])
    assert (message.alerting, Judge().at(0).alerting) == ("degraded", "full")


@pytest.mark.parametrize(
    ("kind", "rate_hz", "velocity", "alerting"),
    [("visible", 0.5, NORTH, "degraded"), ("lidar", 10, None, "degraded"), ("lidar", 10, NORTH, "full")],
)
def test_a_sensor_that_cannot_alert_in_time_degrades(kind, rate_hz, velocity, alerting):
    sensors = [*SENSORS[::2], SensorHealth(name="other", kind=kind, state="ok", rate_hz=rate_hz)]
    assert Judge().at(0, state=own(velocity), sensors=sensors).alerting == alerting


def test_aircraft_on_the_ground_alert_only_on_the_take_off_run():
    assert level(heard((500, 0, 50), (-8, 0, 0), on_ground=True)) == 0
    assert level(heard((500, 0, 50), (-30, 0, 0), on_ground=True)) == 2


@pytest.mark.parametrize("track", [heard((1200, 0, 0)), seen(20)], ids=["heard", "seen"])
def test_an_alert_outlives_its_track_until_the_aircraft_has_passed(track):
    judge = Judge()
    blind = [SENSORS[0], SensorHealth(name="nose", kind="thermal", state="blind")]
    assert judge.level(0, track) == 3
    messages = [judge.at(t_s, sensors=blind) for t_s in range(1, 50)]
    assert all([(a.level, a.stale) for a in m.alerts] == [(3, True)] for m in messages[:25])
    assert messages[9].alerts[0].time_to_closest_s == pytest.approx(10)
    assert messages[9].advice.heading_rad is not None
    assert messages[-1].alerts == judge.announced[-1].alerts == []
    assert judge.announced[1].alerts[0].stale


def test_a_coasting_track_cannot_talk_its_alert_down():
    judge = Judge()
    assert judge.level(0, heard((2000, 0, 0))) == 2
    assert [judge.level(t, heard((2000 - 60 * t, 900, 0), age_s=t + 3)) for t in range(1, 20)] == [2] * 19


def test_an_image_that_proves_not_to_grow_clears_but_one_in_doubt_does_not():
    judge = Judge()
    judge.at(0, seen(20))
    assert judge.level(6, seen(None, growth_rate_ps=0.0, growth_rate_sigma_ps=0.02)) == 3
    assert judge.level(7, seen(None, growth_rate_ps=0.0, growth_rate_sigma_ps=0.002)) == 0


def test_losing_own_pose_keeps_the_alert():
    judge = Judge()
    judge.at(0, heard((1200, 0, 0)))
    messages = [
        judge.at(t, Track(id=1, sources=["adsb"], age_s=0, icao="000001"), state=None) for t in range(1, 10)
    ]
    last = messages[-1]
    assert (last.alerting, last.alerts[0].stale, last.advice.action) == ("unavailable", True, "unavailable")


def test_a_track_with_a_new_id_takes_over_its_alert():
    judge = Judge()
    judge.at(0, seen(20))
    judge.at(1)
    judge.at(2, seen(18, id=2))
    assert [(a.track_id, a.level, a.stale) for a in judge.at(2.1, seen(18, id=2)).alerts] == [(2, 3, False)]


def test_a_harmless_track_beside_a_lost_one_does_not_clear_its_alert():
    judge, far = Judge(), seen(None, id=2, growth_rate_ps=0.0, growth_rate_sigma_ps=0.001)
    judge.at(0, seen(20), far)
    assert [judge.level(t_s, far) for t_s in range(1, 15)] == [3] * 14


def test_alerts_without_tracks_are_bounded_and_counted():
    judge = Judge()
    judge.at(0, *(heard((1000 + 20 * id, 0, 0), id=id) for id in range(MAX_ORPHANS + 6)))
    assert len(judge.at(0.1).alerts) == MAX_ORPHANS
    assert judge.alerter.counters["alerts_dropped"] == 6
