"""The real daemon with an autopilot, a display and a Boson's control port, over loopback UDP and ptys."""

import os
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress

import cv2
import numpy as np
import pytest
from gdl90_reader import read_gdl90

from airwatch.client import Client
from airwatch.core.clock import SECOND, now_ns
from airwatch.core.errors import InputError
from airwatch.core.messages import Health, OwnshipState, Tracks
from airwatch.daemon.config import load_config
from airwatch.daemon.outputs import open_outputs
from airwatch.drivers.boson_codec import FfcMode
from airwatch.drivers.iq import BLOCK_SAMPLES
from airwatch.sim.autopilot import Autopilot
from airwatch.sim.boson import BosonPort
from airwatch.sim.devices import RingCamera, RtlTcpServer
from airwatch.sim.payload import RADIO_RATE_HZ
from airwatch.sim.radio import RadioRenderer
from airwatch.sim.scenarios import swaying_north
from airwatch.sim.world import Aircraft, World
from driver_rig import until
from support import AIRWATCH, Daemon, airwatch, running_daemon

# It keeps station just ahead, so it is an alert however long the daemon takes to start.
INTRUDER = Aircraft((200, 0, -140), (15, 0, 0), icao=0x4B1234, callsign="NEAR1")
WORLD = World(swaying_north, lambda _: [INTRUDER])
FIXED = '[sensors.mast]\nkind = "ins"\nsource = "fixed"\nroll_deg = 0\npitch_deg = 0\nyaw_deg = 0\n'
FC = '[sensors.fc]\nkind = "ins"\nprotocol = "mavlink"\nsource = "{}"\n'
SEND = '[mavlink]\nsend = ["traffic", "obstacles", "text"]\n'


@contextmanager
def listener(port=0):
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as sock:
        sock.bind(("127.0.0.1", port))
        yield sock, sock.getsockname()[1]


def drain(sock):
    datagrams = []
    with suppress(BlockingIOError):
        while True:
            datagrams.append(sock.recv(4096))
    return datagrams


@contextmanager
def sky(wire):
    """An autopilot and a radio in one world, and their sensor tables."""
    start_ns, renderer = now_ns(), RadioRenderer(WORLD, RADIO_RATE_HZ)
    with (
        Autopilot(lambda t_ns: WORLD.ownship((t_ns - start_ns) / SECOND), wire) as autopilot,
        RtlTcpServer(
            lambda index: renderer.block(index * BLOCK_SAMPLES, BLOCK_SAMPLES),
            BLOCK_SAMPLES * SECOND / RADIO_RATE_HZ,
            start_ns,
        ) as radio,
    ):
        yield (
            autopilot,
            FC.format(autopilot.source) + f'[sensors.radio]\nkind = "adsb"\nsource = "{radio.source}"\n',
        )


def said(autopilot, words):
    return any(words in packet.text for packet in autopilot.heard("STATUSTEXT"))


def assert_told_of_the_intruder(autopilot):
    report = until(lambda: autopilot.heard("ADSB_VEHICLE"))[-1]
    assert (report.ICAO_address, report.flags & 15) == (0x4B1234, 15)
    assert report.altitude / 1e3 == pytest.approx(480 + 140 - 48, abs=15)
    assert report.lon / 1e7 == pytest.approx(8, abs=1e-3)
    scan = until(lambda: autopilot.heard("OBSTACLE_DISTANCE"))[-1]
    assert 10_000 < min(scan.distances[:2] + scan.distances[-1:]) < 25_000 and scan.distances[36] == 65_535


def test_one_udp_link_brings_own_pose_and_takes_traffic_and_a_display_sees_it_too(tmp_path):
    with (
        sky("udpout") as (autopilot, tables),
        listener() as (display, port),
        running_daemon(tmp_path, f'{tables}{SEND}[gdl90]\nhost = "127.0.0.1"\nport = {port}\n') as daemon,
    ):
        assert_told_of_the_intruder(autopilot)
        shown = until(lambda: [m for m in map(read_gdl90, drain(display)) if m["id"] == 20 and m["alert"]])[0]
        assert shown["address"] == 0x4B1234 and shown["height_m"] == pytest.approx(620 - 110, abs=15)
        assert len(daemon.wait_for(Tracks).tracks) == 1  # the autopilot's echo is no second aircraft
        daemon.wait_for(Health, lambda health: not health.warnings and health.counters["gdl90_sent"])
        daemon.process.terminate()
        until(lambda: said(autopilot, "NO traffic alerts: airwatch stopped"))
        assert daemon.process.wait() == 0
    # Two links would each count their own frames.
    numbers = [packet.get_seq() for packet in autopilot.received]
    assert numbers == [n % 256 for n in range(len(numbers))]


def test_on_serial_ports_an_alert_holds_the_shutter_and_a_kill_lets_it_go(tmp_path):
    noise = np.random.default_rng(0).integers(7990, 8010, (8, 64, 80), np.uint16)
    with (
        sky("serial") as (autopilot, tables),
        BosonPort() as boson,
        RingCamera(lambda n: noise[n % 8], SECOND / 10, now_ns(), f"test-boson-{os.getpid()}") as camera,
    ):
        tables += f'[sensors.nose]\nkind = "thermal"\nsource = "{camera.source}"\nhfov_deg = 24\n'
        with running_daemon(tmp_path, f'{tables}control = "{boson.source}"\n{SEND}') as daemon:
            assert_told_of_the_intruder(autopilot)
            until(lambda: boson.mode == FfcMode.MANUAL)
            rings = [sensor.ring for sensor in daemon.wait_for(Health).sensors]
            daemon.process.send_signal(signal.SIGKILL)
            until(lambda: boson.mode == FfcMode.AUTOMATIC, patience_s=20)
    for ring in rings:
        os.unlink(f"/dev/shm/{ring}")  # noqa: PTH108


def test_outputs_show_their_faults_and_recover_without_holding_up_the_picture(tmp_path):
    def faults(health):
        return {warning.partition(" output")[0] for warning in health.warnings}

    link = tmp_path / "ttyFC"
    tables = (
        f'{FIXED}[sensors.radio]\nkind = "adsb"\nsource = "ring:none-{os.getpid()}"\n'
        f'{SEND}endpoint = "{link}"\n'
    )
    with running_daemon(tmp_path, tables) as daemon:
        for _ in range(2):
            assert not daemon.wait_for(Health, lambda health: faults(health) == {"MAVLink"}).healthy
            with Autopilot(lambda _: WORLD.ownship(0), "serial") as autopilot:
                link.symlink_to(autopilot.source)
                daemon.wait_for(Health, lambda health: not health.warnings)
                until(lambda: said(autopilot, "NO traffic alerts: radio is lost"))
                assert not autopilot.heard("OBSTACLE_DISTANCE")
                link.unlink()
        assert "Traceback" not in daemon.log


def test_nothing_but_a_live_run_sends_a_byte(tmp_path):
    (tmp_path / "clips").mkdir()
    for index in range(3):
        cv2.imwrite(str(tmp_path / f"clips/{index}.png"), np.full((32, 32), index, np.uint8))
    with (
        listener() as (autopilot, mavlink_port),
        listener() as (display, port),
        BosonPort(FfcMode.MANUAL) as boson,
    ):
        links = f'{SEND}endpoint = "udpout://127.0.0.1:{mavlink_port}"\n[gdl90]\nhost = "127.0.0.1"\nport = {port}\n'
        camera = (
            f'[sensors.nose]\nkind = "thermal"\nsource = "clips"\nhfov_deg = 24\ncontrol = "{boson.source}"\n'
        )
        # This leaves its config.toml where the commands below would find it.
        with running_daemon(tmp_path, f"{FIXED}{camera}rate_hz = 3\n{links}") as daemon:
            assert daemon.process.wait() == 0
            assert (
                "Nothing is sent by MAVLink or GDL 90, because sensor nose plays a recorded file"
                in daemon.log
            )
        (tmp_path / "clips/labels.csv").write_text("clip,frame,x,y,w,h,class\n0.png,0,9,9,4,4,drone\n")
        for command in (
            "run --fast",
            "detect thermal clips",
            "eval thermal clips",
            "demo --duration 0.3 --json",
        ):
            assert (result := airwatch(*command.split(), cwd=tmp_path)).returncode == 0, result.stderr
        # The demo's daemon, whose sensors are all live, even if it were handed these links.
        live = f'{FIXED}[sensors.radio]\nkind = "adsb"\nsource = "ring:none-{os.getpid()}"\n{links}'
        endpoint = f"ipc://{tmp_path}/demo"
        load(tmp_path, f'{live}[publish]\nbind = "{endpoint}"\ncommand_bind = "{endpoint}-commands"')
        command = [AIRWATCH, "run", "--demo", "-c", tmp_path / "c.toml"]
        with (
            Client(endpoint, stale_after_s=10) as client,
            subprocess.Popen(command, stdin=subprocess.PIPE) as process,
        ):
            try:
                Daemon(process, client, tmp_path / "log").wait_for(
                    Health, lambda health: health.uptime_s > 0.5
                )
            finally:
                process.terminate()
        assert (drain(autopilot), drain(display), boson.requests) == ([], [], 0)


def test_an_output_that_raises_is_a_warning_and_no_more(tmp_path):
    def snapshot(t_s, lat_deg):
        own = OwnshipState(lat_deg=lat_deg, lon_deg=0.0)
        empty = {key: [] for key in ("alerting_reasons", "alerts", "tracks", "coverage")}
        return Tracks(t_ns=t_s * SECOND, alerting="full", advice=None, ownship=own, **empty)

    with listener() as (display, port), ExitStack() as held:
        tables = (
            f'{FIXED}[gdl90]\nhost = "127.0.0.1"\nport = {port}\n[publish]\nbind = "ipc://{tmp_path}/pub"'
        )
        _, output = open_outputs(load(tmp_path, tables), held, flying=True)
        output.send(snapshot(1, float("nan")))
        assert output.fault.startswith("GDL 90 output: ValueError")
        output.send(snapshot(9, 47.0))
        assert output.fault is None and until(lambda: drain(display))


def test_pymavlink_is_not_loaded_unless_it_is_configured():
    script = (
        "import sys, airwatch.daemon.live, airwatch.drivers.ins, airwatch.outputs.gdl90, airwatch.lab.rig\n"
        "sys.exit('pymavlink' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def load(tmp_path, text):
    (tmp_path / "c.toml").write_text(text)
    return load_config(tmp_path / "c.toml")


@pytest.mark.parametrize("endpoint", ["", "udp:localhost:14550", "UDPIN://127.0.0.1:14550"])
def test_an_output_takes_the_settings_of_the_sensor_on_its_link(tmp_path, endpoint):
    sensor = '[sensors.fc]\nkind = "ins"\nsource = "udpin:127.0.0.1:14550"\nsystem_id = 4\n'
    config = load(tmp_path, sensor + SEND + (endpoint and f'endpoint = "{endpoint}"'))
    assert config.mavlink.system_id == 4 and config.recorded_sensors == []


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (FIXED + SEND, "needs the key `endpoint`"),
        (FIXED + '[mavlink]\nendpoint = "/dev/ttyS9"', "needs the key `send`"),
        (FIXED + SEND + 'endpoint = "udp://:14540"', "is not a serial port, udpin://HOST:PORT"),
        (FIXED + SEND + 'endpoint = "/dev/ttyS9"\nbaud = 9600', "at least 57600 baud"),
        (FC.format("/dev/ttyS9") + SEND + "baud = 921600", "set `baud` and `system_id` there alone"),
        (FC.format("ring:pose"), "an autopilot is read from"),
        (FC.format("udpout:127.0.0.1"), "is not a serial port"),
        ('[sensors.a]\nkind = "ins"\nsource = "/dev/ttyS9"\nsystem_id = 1', 'protocol = "mavlink"'),
        (
            '[sensors.a]\nkind = "ins"\nsource = "/dev/ttyS9"\n' + SEND + 'endpoint = "/dev/ttyS9"',
            'protocol = "mavlink"',
        ),
        (FIXED + '[gdl90]\nhost = "tablet"', "IPv4 address"),
        (
            '[sensors.a]\nkind = "thermal"\nsource = "a"\nhfov_deg = 9\ndevice = "lepton"\ncontrol = "b"',
            "boson",
        ),
    ],
    ids=lambda value: value[-24:],
)
def test_a_link_that_cannot_work_is_refused(tmp_path, text, words):
    with pytest.raises(InputError, match=words):
        load(tmp_path, text)
