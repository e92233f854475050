import math

import numpy as np
import pytest
from msgspec.structs import replace

from airwatch.core.camera import Camera
from airwatch.core.clock import MS, SECOND
from airwatch.core.errors import InputError
from airwatch.core.geometry import direction_from_angles, ned_from_body, rotation_from_euler
from airwatch.core.messages import Detection, OwnshipState, Track
from airwatch.core.messages.commands import Point
from airwatch.core.observations.base import Cue
from airwatch.core.observations.camera import CameraObservation, View
from airwatch.core.observations.gimbal import GimbalObservation, GimbalReading
from airwatch.core.settings.gimbal import GimbalSettings
from airwatch.fusion.director import Director
from airwatch.fusion.gimbals import Mount
from airwatch.fusion.pointing import Pointer, Sight

SERVOS = GimbalSettings(source="/dev/null", protocol="maestro", pan_deg=(-170, 170), tilt_deg=(-80, 80))
LEVEL = OwnshipState(roll_rad=0.0, pitch_rad=0.0, yaw_rad=0.0)
AHEAD = Detection(
    box=(0, 0, 1, 1), label="drone", score=1, direction_body=(1, 0, 0), sigma_rad=1e-3, size_rad=0.1
)
VIEW = View(camera=Camera.from_hfov(64, 48, 30), searched=["1"], range_m=1000)


def frame(t_ns):
    return CameraObservation(t_ns=t_ns, frame=0, view=VIEW, detections=[AHEAD])


def test_a_level_target_with_the_nose_up_is_compensated_once():
    own = replace(LEVEL, pitch_rad=math.radians(10))
    aim = Pointer(SERVOS).aim(0, own, None)
    assert np.degrees(aim.angles_rad) == pytest.approx((0, -10))
    assert Pointer(replace(SERVOS, protocol="mavlink")).aim(0, own, None).angles_rad == pytest.approx((0, 0))


@pytest.mark.parametrize(("protocol", "base"), [("maestro", "body"), ("mavlink", "heading")])
def test_a_gimbal_sent_to_a_direction_gives_that_direction_back(protocol, base):
    rng, settings = np.random.default_rng(0), replace(SERVOS, protocol=protocol)
    for roll, pitch, yaw, azimuth, elevation in rng.uniform(-1, 1, (30, 5)) * (0.4, 0.4, 3, 2, 0.6):
        own = OwnshipState(roll_rad=roll, pitch_rad=pitch, yaw_rad=yaw)
        wanted, pointer, mount = (
            direction_from_angles(yaw + azimuth, elevation),
            Pointer(settings),
            Mount("g", settings),
        )
        pointer.obey(0, Point(mode="leader"))
        pan, tilt = pointer.aim(0, own, Sight(0, wanted)).angles_rad
        mount.add(GimbalObservation(t_ns=0, reading=GimbalReading(euler_rad=(0, tilt, pan), base=base)))
        seen = mount.in_body(frame(0), own)
        assert ned_from_body(own) @ seen.detections[0].direction_body == pytest.approx(wanted)
        assert ned_from_body(own) @ seen.view.camera.body_from_camera[:, 0] == pytest.approx(wanted)
        assert ned_from_body(mount.carried(own))[:, 0] == pytest.approx(wanted)


def test_the_aim_leads_a_moving_target_and_a_turning_airframe_by_the_lag():
    pointer = Pointer(SERVOS)
    pointer.obey(0, Point(mode="leader"))
    own, sight = replace(LEVEL, rate_body_radps=(0, 0, -0.2)), Sight(0, np.eye(3)[0], np.array([0, 0.3, 0]))
    aim = pointer.aim(0, own, sight)
    assert (aim.angles_rad[0], aim.rates_radps[0]) == pytest.approx((0.5 * 0.07, 0.5), rel=0.01)


def test_a_target_astern_does_not_swing_the_gimbal_from_end_to_end():
    pointer, pans = Pointer(SERVOS), []
    for pan_deg in (90, 165, 179, -179, 179, -175, -165):
        pointer.obey(0, Point(mode="stabilise", pan_deg=pan_deg))
        pans.append((round(math.degrees(pointer.aim(0, LEVEL, None).angles_rad[0])), pointer.at_limit))
    assert pans == [(90, False), (165, False), *[(170, True)] * 4, (-165, False)]


def test_angles_are_interpolated_to_the_frame_and_expire():
    mount = Mount("head", SERVOS)
    for t_ns, pan in ((0, 0.0), (100 * MS, 0.2)):
        mount.add(GimbalObservation(t_ns=t_ns, reading=GimbalReading(euler_rad=(0, 0, pan))))
    assert mount.at(25 * MS, None).body_from_platform == pytest.approx(rotation_from_euler(0, 0, 0.05))
    assert mount.at(350 * MS, None).sigma_rad > 5 * mount.at(100 * MS, None).sigma_rad
    late = mount.in_body(frame(450 * MS), LEVEL)
    assert (late.state, late.view) == ("blind", None) and "head" in late.reason
    assert late.detections[0].sigma_rad > 1
    assert mount.carried(replace(LEVEL, t_ns=450 * MS)) is None


def test_it_slews_to_an_aircraft_until_that_is_seen_and_then_turns_back():
    director = Director({"head": SERVOS}, None)
    heard = Track(
        id=4, sources=["adsb"], age_s=0, icao="4B1234", frame="ned", azimuth_rad=1.0, elevation_rad=0.1
    )

    def angles(t_s, track):
        director.report(round(t_s * SECOND), LEVEL, [track] if track else [], [])
        return director.cues(round(t_s * SECOND), LEVEL, Cue())["head"].aim.angles_rad

    director.obey(0, Point(mode="stabilise", tilt_deg=math.degrees(-0.2)))
    assert angles(0, heard) == pytest.approx((0, -0.2))
    with pytest.raises(InputError, match="No aircraft"):
        director.obey(0, Point(mode="confirm", aircraft="NOBODY"))
    assert "track 4" in director.obey(0, Point(mode="confirm", aircraft="4b1234"))
    assert angles(3, heard) == angles(4, replace(heard, visual="seen")) == pytest.approx((1.0, 0.1))
    assert angles(5.5, heard) == pytest.approx((0, -0.2))
    director.obey(6 * SECOND, Point(mode="track", track=4))
    assert angles(60, heard) == pytest.approx((1.0, 0.1))
    assert angles(61, None) == pytest.approx((0, -0.2))
    director.obey(0, Point(mode="park"))
    assert director.cues(0, replace(LEVEL, pitch_rad=0.3), Cue())["head"].aim.angles_rad == (0, 0)
