import math
import socket

import pytest
from msgspec.structs import replace

from airwatch.core.errors import InputError
from airwatch.core.messages import Gimbal, Health, Leader, SetPoint
from airwatch.core.settings.links import MavlinkSettings
from airwatch.daemon.config import load_config
from airwatch.outputs.mavlink import MavlinkOutput
from airwatch.sim import maestro
from airwatch.sim.autopilot import Autopilot
from airwatch.sim.formation import tables
from airwatch.sim.gimbal_manager import GimbalManager
from airwatch.sim.scenarios import SCENARIOS
from driver_rig import until
from support import airwatch, assert_refused, running_daemon

STATE = SCENARIOS["traffic"].ownship(0)
GOOD = tables("ring:eye", "/dev/ttyUSB9", "/dev/ttyACM9")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("width_m", "stand_off_m = 0\nwidth_m", "stand_off_m"),
        ("width_m", "behind_m = 2\nwidth_m", "beyond `stand_off_m`"),
        ("width_m", 'camera = "ins"\nwidth_m', "those are: eye"),
        ('gimbal = "head"', 'gimbal = "neck"', "the gimbals are: head"),
        ("pan_deg = [-90, 90]", "pan_deg = [90, -90]", "swap its pulses"),
        ("pan_deg = [-90, 90]", "pan_deg = [10, 90]", "park_deg"),
        ("/dev/ttyACM9", "/dev/ttyUSB9", "cannot share"),
        ("/dev/ttyACM9", "udpin://127.0.0.1:9", "serial port"),
        (
            "[leader]\nwidth_m = 0.7",
            '[mavlink]\nendpoint = "/dev/ttyS9"\nsend = ["follow"]',
            r"needs a \[leader\]",
        ),
    ],
)
def test_a_wrong_configuration_names_its_fault(tmp_path, old, new, words):
    (path := tmp_path / "config.toml").write_text(GOOD.replace(old, new))
    with pytest.raises(InputError, match=words):
        load_config(path)


def test_only_a_run_in_real_time_moves_a_gimbal(tmp_path):
    board, config = maestro.Board(), tmp_path / "config.toml"
    publish = f'[publish]\nbind = "ipc://{tmp_path}/pub"\n[sensors.head]\n'
    with maestro.MaestroPort.alone(board) as port:
        config.write_text(publish + maestro.gimbal_keys(port.source))
        assert_refused(airwatch("run", "--fast", "-c", config), "head is a device")
    assert not any(board.pulses)
    config.write_text(publish + maestro.gimbal_keys("/dev/airwatch-no-such-port"))
    ours, its = socket.socketpair()  # a demo's daemon stops when its input ends
    with ours, its:
        assert_refused(airwatch("run", "--demo", "-c", config, stdin=its), "only `airwatch run`")


def test_a_gimbal_shares_the_autopilots_link_obeys_ctl_and_is_missed(tmp_path):
    with GimbalManager(lambda _: STATE) as manager:
        source = f'protocol = "mavlink"\nsource = "{manager.source}"\n'
        config = (
            f'[sensors.ins]\nkind = "ins"\nbaud = 921600\n{source}'
            f'[sensors.head]\nkind = "gimbal"\n{source}pan_deg = [-120, 120]\ntilt_deg = [-90, 30]\n'
        )
        with running_daemon(tmp_path, config) as daemon:
            daemon.wait_for(Health, lambda health: health.healthy)

            def ctl(*words):
                return airwatch("ctl", *words, "--connect", daemon.endpoint)

            assert "stabilise" in ctl("point", "stabilise", "--azimuth", 40, "--tilt", -25).stdout
            until(lambda: abs(manager.pan.angle_deg - 37.5) < 0.3 and abs(manager.tilt.angle_deg + 25) < 0.3)
            daemon.wait_for(Gimbal, lambda g: g.pan_rad and abs(math.degrees(g.tilt_rad) + 26.6) < 0.5)
            assert_refused(ctl("point", "track", 7), "no track 7")
            assert_refused(ctl("point", "stabilise", "--tilt", "nan"), "tilt_deg")
            assert_refused(ctl("follow", "on"), "[leader]")
            manager.gimbal_silent = True
            daemon.wait_for(Gimbal, lambda gimbal: gimbal.pan_rad is None)
            daemon.wait_for(Health, lambda health: [s.state for s in health.sensors] == ["ok", "lost"])
            manager.gimbal_silent = False
            daemon.wait_for(Health, lambda health: health.healthy)


@pytest.mark.parametrize(("send", "count"), [("follow", 1), ("text", 0)])
def test_follow_target_goes_out_only_if_configured_and_stops_on_hold(send, count):
    still = (0.0, 0.0, 0.0)
    point = SetPoint(position_ned_m=still, velocity_ned_mps=still, acceleration_ned_mps2=still, yaw_rad=0)
    leader = Leader(t_ns=10**9, state="locked", command="follow", set_point=point, lat_deg=47.5, lon_deg=8.25)
    leader = replace(
        leader,
        alt_msl_m=450,
        velocity_ned_mps=(2, 0, 0),
        acceleration_ned_mps2=still,
        position_sigma_m=(1, 1, 1),
    )
    with Autopilot(lambda _: STATE, "serial") as autopilot:
        output = MavlinkOutput(MavlinkSettings(send=(send,), endpoint=autopilot.source, baud=115_200))
        until(lambda: output.fault is None)
        output.send(leader)
        output.send(replace(leader, t_ns=2 * 10**9, command="hold", set_point=None))
        beats = len(autopilot.heard("HEARTBEAT"))
        until(lambda: len(autopilot.heard("HEARTBEAT")) > beats + 1)
        output.close()
        heard = [(p.get_srcSystem(), p.lat, p.lon, p.alt, p.vel[0]) for p in autopilot.heard("FOLLOW_TARGET")]
    assert heard == [(200, 475_000_000, 82_500_000, 450, 2)] * count
