"""The daemon on emulated devices that fail, as a subscriber sees it."""

import os
import socket

import msgpack
import pytest
import zmq

from airwatch.core.clock import MS, now_ns
from airwatch.core.messages import Health, Ownship, OwnshipState
from airwatch.core.samples import pack
from airwatch.sim.devices import RingCamera, SerialDevice
from airwatch.sim.payload import render_signals
from airwatch.sim.scenarios import SCENARIOS
from support import PATIENCE_S, airwatch, assert_refused, json_lines, running_daemon, working

FIXED = '[sensors.mast]\nkind = "ins"\nsource = "fixed"\nroll_deg = 0\npitch_deg = 0\nyaw_deg = 0\n'


@pytest.fixture
def signals():
    return render_signals(SCENARIOS["traffic"], 10, (320, 256))


def test_an_unplugged_port_is_named_once_and_reopened_when_it_returns(tmp_path, signals):
    link = tmp_path / "ellipse"

    def plug_in():
        device = SerialDevice(signals.ins_epoch, 10 * MS, now_ns())
        link.unlink(missing_ok=True)
        link.symlink_to(device.source)
        return device

    with (
        plug_in() as first,
        running_daemon(tmp_path, f'[sensors.ins]\nkind = "ins"\nsource = "{link}"') as daemon,
    ):
        assert daemon.wait_for(Ownship, lambda m: m.state).state.lat_deg == pytest.approx(47, abs=0.02)
        link.unlink()
        first.unplug()
        health = daemon.wait_for(Health, lambda health: health.sensors[0].counters.get("reopens", 0) >= 3)
        assert f"Cannot open {link} (No such file" in health.sensors[0].reason
        assert daemon.log.count("Cannot open") == 1
        daemon.wait_for(Ownship, lambda message: message.state is None)
        with plug_in():
            before = daemon.wait_for(Health, working).sensors[0].counters["reopens"]
            assert airwatch("ctl", "reopen", "ins", "--connect", daemon.endpoint).stdout == "Reopening ins.\n"
            daemon.wait_for(
                Health, lambda health: working(health) and health.sensors[0].counters["reopens"] > before
            )


def test_missing_devices_are_each_named_in_a_sentence(tmp_path):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        tables = (
            '[sensors.nose]\nkind = "thermal"\nsource = "/dev/v4l/by-id/absent"\nhfov_deg = 24\n'
            f'[sensors.radio]\nkind = "adsb"\nsource = "rtltcp://127.0.0.1:{reserved.getsockname()[1]}"\n'
            '[sensors.ins]\nkind = "ins"\nsource = "/dev/serial/by-id/absent"\n'
        )
        with running_daemon(tmp_path, tables) as daemon:
            health = daemon.wait_for(
                Health, lambda health: all(s.counters.get("reopens") for s in health.sensors)
            )
            assert airwatch("status", "--connect", daemon.endpoint).returncode == 1
    for entry, words in zip(
        health.sensors, ("does not exist", "Connection refused", "No such file"), strict=True
    ):
        assert (entry.state, words in entry.reason) == ("lost", True)
        assert f"{entry.name}: {entry.reason}\n" in daemon.log
    assert "Traceback" not in daemon.log


def test_the_wrong_baud_rate_is_suspected(tmp_path):
    with (
        SerialDevice(lambda _: os.urandom(100), 10 * MS, now_ns()) as noise,
        running_daemon(tmp_path, f'[sensors.ins]\nkind = "ins"\nsource = "{noise.source}"') as daemon,
    ):
        assert (
            daemon.wait_for(Health, lambda health: "`baud`" in health.sensors[0].reason).sensors[0].state
            == "lost"
        )


def test_a_program_can_be_the_ins_through_a_ring_and_its_nonsense_is_not_believed(tmp_path):
    pose = [OwnshipState(roll_rad=0.1, pitch_rad=0.0, yaw_rad=1.0)]
    with (
        RingCamera(lambda _: pack(pose[0]), 20 * MS, now_ns(), str(tmp_path / "pose")) as writer,
        running_daemon(tmp_path, f'[sensors.ins]\nkind = "ins"\nsource = "{writer.source}"') as daemon,
    ):
        assert daemon.wait_for(Ownship, lambda message: message.state).state.yaw_rad == pytest.approx(1.0)
        daemon.wait_for(Health, lambda health: health.sensors[0].reason == "no valid position")
        pose[0] = OwnshipState(roll_rad=float("nan"), pitch_rad=0.0)
        daemon.wait_for(Health, lambda health: health.sensors[0].state == "blind")
        daemon.wait_for(Ownship, lambda message: message.state is None)


def test_commands_status_and_a_second_instance(tmp_path):
    with running_daemon(tmp_path, FIXED) as daemon:
        daemon.wait_for(Health, lambda health: health.healthy)
        connect = ("--connect", daemon.endpoint)
        assert [line["topic"] for line in json_lines(airwatch("status", "--json", *connect))] == [
            "health",
            "tracks",
        ]
        assert "UNAVAILABLE" in airwatch("status", *connect).stdout
        assert_refused(airwatch("run", "-c", tmp_path / "config.toml"), "is in use", status=1)
        assert_refused(airwatch("ctl", "reopen", "tail", *connect), "No device is called 'tail'")
        with zmq.Context() as context, context.socket(zmq.REQ) as plain:
            plain.connect(f"ipc://{tmp_path}/cmd")
            for request, ok in ((b"\xc1", False), (msgpack.packb({"command": "ping"}), True)):
                plain.send(request)
                assert msgpack.unpackb(plain.recv())["ok"] is ok
        assert airwatch("ctl", "stop", *connect).returncode == 0
        assert daemon.process.wait(PATIENCE_S) == 0
    assert_refused(airwatch("status", *connect), "Nothing has come", status=1)


def test_systemd_hears_of_readiness_progress_and_stopping(tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(tmp_path / "notify"))
        manager.settimeout(PATIENCE_S)
        with running_daemon(
            tmp_path, FIXED, env=os.environ | {"NOTIFY_SOCKET": str(tmp_path / "notify")}
        ) as daemon:
            assert [manager.recv(64), manager.recv(64)] == [b"READY=1", b"WATCHDOG=1"]
            daemon.process.terminate()
            assert (
                next(word for word in iter(lambda: manager.recv(64), b"") if word != b"WATCHDOG=1")
                == b"STOPPING=1"
            )
