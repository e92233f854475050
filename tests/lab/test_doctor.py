"""The doctor, on made-up /sys and /dev trees, emulated devices and a stand-in for the GPU."""

import itertools
import os
import shutil
import socket
import sys
import time
import tomllib
from collections import namedtuple
from dataclasses import replace
from importlib.machinery import ModuleSpec
from types import SimpleNamespace

import msgspec
import numpy as np
import pytest

import fake_gpu
from airwatch.core.clock import MS, SECOND, now_ns
from airwatch.core.errors import InputError
from airwatch.core.keys import make_keys
from airwatch.core.messages import Health, Tracks
from airwatch.core.settings.inference import InferenceSettings
from airwatch.core.settings.ins import InsSettings
from airwatch.core.settings.publish import PublishSettings
from airwatch.core.settings.record import RecordSettings
from airwatch.core.settings.smoke import SmokeSettings
from airwatch.core.settings.thermal import ThermalSettings
from airwatch.daemon.config import Config, load_config
from airwatch.daemon.sensors import KINDS
from airwatch.engines.backends import SHIPPED_MODELS, load_model
from airwatch.lab.doctor import caches, flow, machine
from airwatch.lab.doctor.devices import find_devices
from airwatch.lab.doctor.examination import examine
from airwatch.lab.doctor.listening import Speaker
from airwatch.lab.doctor.models import check_models, model_paths
from airwatch.lab.doctor.starter import LENS_UNKNOWN, starter_text
from airwatch.sim.autopilot import Autopilot
from airwatch.sim.devices import SerialDevice
from airwatch.sim.ellipse import encode_epoch
from airwatch.sim.maestro import gimbal_keys
from airwatch.sim.payload import emulate, render_signals
from airwatch.sim.scenarios import SCENARIOS
from support import PATIENCE_S, airwatch, running_daemon

WORLD = SCENARIOS["traffic"]
FIXED = '[sensors.mast]\nkind = "ins"\nsource = "fixed"\nroll_deg = 0\npitch_deg = 0\nyaw_deg = 0\n'


class Machine:
    """/sys and /dev as Linux lays them out for USB devices."""

    def __init__(self, root):
        self.root, self._count = root, 0

    def plug(self, usb_id, product, serial="", video=(), ports=(), driver=None):
        """`ports` maps a tty's name to the pseudo-terminal that it stands for, or None."""
        self._count += 1
        usb = self.root / f"sys/devices/usb1/1-{self._count}"
        vendor, _, model = usb_id.partition(":")
        self._write(usb, idVendor=vendor, idProduct=model, product=product, busnum=1, devnum=self._count)
        self._write(usb, **{"serial": serial} if serial else {})
        self._link(f"sys/bus/usb/devices/{usb.name}", usb)
        self._write(self.root / "dev/bus/usb/001", **{f"{self._count:03}": ""})
        name = f"usb-{product.replace(' ', '_')}_{serial}"
        for index, node in enumerate(video):
            self._write(usb / f"{usb.name}:1.0", bInterfaceNumber="00")
            self._write(self.root / "sys/class/video4linux" / node, index=index)
            self._link(f"sys/class/video4linux/{node}/device", usb / f"{usb.name}:1.0")
            self._node(node, None, "v4l", f"{name}-video-index{index}", f"{usb.name}-video-index{index}")
        for index, (node, pty) in enumerate(dict(ports).items()):
            number = 2 * (index + bool(video))
            self._write(interface := usb / f"{usb.name}:1.{number}", bInterfaceNumber=f"{number:02}")
            if node.startswith("ttyUSB"):
                self._write(interface := interface / node, latency_timer=16)
            self._link(f"sys/class/tty/{node}/device", interface)
            self._node(node, pty, "serial", f"{name}-if{number:02}", f"{usb.name}-{number}")
        if driver:
            self._write(self.root / "sys/bus/usb/drivers" / driver)
            self._link(usb / f"{usb.name}:1.0/driver", self.root / "sys/bus/usb/drivers" / driver)

    def _node(self, node, pty, subsystem, by_id, by_path):
        self._link(f"dev/{node}", pty) if pty else self._write(self.root / "dev", **{node: ""})
        self._link(f"dev/{subsystem}/by-id/{by_id}", self.root / "dev" / node)
        self._link(f"dev/{subsystem}/by-path/{by_path}", self.root / "dev" / node)

    def _link(self, name, target):
        (link := self.root / name).parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(target)

    @staticmethod
    def _write(folder, **files):
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (folder / name).write_text(f"{text}\n")


class Overheard(SerialDevice):
    """A silent serial device that can tell whether anything was sent to it."""

    def __init__(self):
        super().__init__(lambda _: b"", SECOND, now_ns())

    def heard(self):
        try:
            return os.read(self._near, 4096)
        except BlockingIOError:
            return b""


@pytest.fixture
def jetson(tmp_path):
    return Machine(tmp_path / "root")


@pytest.fixture
def gpu(monkeypatch, tmp_path):
    gpu = fake_gpu.Gpu()
    driver, tensorrt = fake_gpu.pycuda_driver(gpu), fake_gpu.tensorrt(gpu, "10.3.0")
    tensorrt.__spec__ = ModuleSpec("tensorrt", None)
    modules = {"tensorrt": tensorrt, "pycuda": SimpleNamespace(driver=driver), "pycuda.driver": driver}
    for name, module in modules.items():
        monkeypatch.setitem(sys.modules, name, module)
    monkeypatch.setenv("CACHE_DIRECTORY", str(tmp_path / "cache"))
    return gpu


@pytest.fixture
def own_address(monkeypatch, tmp_path):
    """Without a configuration, the doctor looks for a daemon here."""
    monkeypatch.setattr("airwatch.lab.doctor.examination.DEFAULT_ENDPOINT", f"ipc://{tmp_path}/pub")


def doctor(folder, *options):
    """The findings and the verdict. It looks for a daemon only at the test's own address."""
    with (folder / "config.toml").open("a") as file:
        file.write(f'[publish]\nbind = "ipc://{folder}/pub"\n')
    where = ("-c", folder / "config.toml", "--root", folder / "root")
    result = airwatch("doctor", "--json", *where, *options)
    assert result.stdout, result.stderr
    *findings, last = (SimpleNamespace(**msgspec.json.decode(line)) for line in result.stdout.splitlines())
    assert result.returncode == (last.verdict != "go") == bool(faults(findings)), result.stderr
    assert all(finding.fix for finding in findings if finding.result != "ok")
    return findings


def faults(findings):
    return {
        finding.check: f"{finding.text}; {finding.fix}" for finding in findings if finding.result == "fault"
    }


def passed(findings):
    return {finding.check for finding in findings if finding.result == "ok"}


def test_a_whole_payload_becomes_a_config_that_needs_only_its_lenses(jetson, tmp_path):
    jetson.plug("09cb:4007", "FLIR Boson", "77", video=("video2", "video3"), ports={"ttyACM2": None})
    jetson.plug("1ffb:0089", "Maestro", "5", ports={"ttyACM0": None, "ttyACM1": None})
    jetson.plug("2dae:1016", "CubeOrange", "9", ports={"ttyACM3": None, "ttyACM4": None})
    jetson.plug("0403:6001", "FT232R", "A1", ports={"ttyUSB0": None})
    jetson.plug("0bda:2838", "RTL2838", '1"\n[mavlink]\x7f')
    for node in ("video0", "video4"):
        jetson.plug("046d:0825", "Webcam", video=[node])
    devices = find_devices(jetson.root)
    assert sorted(device.model for device in devices) == sorted(
        ["boson", "boson", "maestro", "autopilot", "serial", "rtlsdr", "camera", "camera"]
    )
    heard = {jetson.root / "dev/serial/by-id/usb-FT232R_A1-if00": Speaker("sbg", 460_800)}
    text, path = starter_text(devices, heard, tmp_path / "flights"), tmp_path / "config.toml"
    path.write_text(text)
    with pytest.raises(InputError, match="hfov_deg"):
        load_config(path)
    path.write_text(text.replace(LENS_UNKNOWN, "hfov_deg = 24"))
    config = load_config(path)
    assert set(config.sensors) == {"thermal", "colour", "colour2", "radio", "ins"}
    assert config.sensors["thermal"].source.endswith("by-id/usb-FLIR_Boson_77-video-index0")
    assert config.sensors["thermal"].control.name == "usb-FLIR_Boson_77-if02"
    assert (config.sensors["ins"].protocol, config.sensors["ins"].baud) == ("sbg", 460_800)
    assert len({config.sensors[name].path.resolve() for name in ("colour", "colour2")}) == 2
    assert "by-path" in config.sensors["colour"].source  # the twins share one id
    assert config.mavlink is None


def test_an_autopilot_is_the_pose_unless_an_ins_is_there(jetson, tmp_path):
    jetson.plug("2dae:1016", "CubeOrange", "9", ports={"ttyACM0": None})
    sensors = tomllib.loads(starter_text(find_devices(jetson.root), {}, tmp_path))["sensors"]
    assert sensors["ins"]["protocol"] == "mavlink"


def test_it_hears_who_is_on_each_port_writes_a_starter_and_sends_nothing(jetson, tmp_path, own_address):
    with (
        SerialDevice(lambda index: encode_epoch(WORLD.ownship(index / 50)), 20 * MS, now_ns()) as ins,
        Autopilot(lambda _: WORLD.ownship(0), "serial") as autopilot,
        Overheard() as maestro,
    ):
        jetson.plug("0403:6001", "FT232R", "A1", ports={"ttyUSB0": autopilot.source})
        jetson.plug("0403:6001", "FT232R", "A2", ports={"ttyUSB1": ins.source})
        jetson.plug("1ffb:0089", "Maestro", "5", ports={"ttyACM0": maestro.source})
        findings = list(examine(tmp_path / "config.toml", None, PATIENCE_S / 2, jetson.root))
        assert (list(autopilot.received), maestro.heard()) == ([], b"")
    assert "sensors.ins" in passed(findings)
    assert set(faults(findings)) == {"alerting"}  # nothing watches for traffic
    text = (tmp_path / "config.toml").read_text()
    assert tomllib.loads(text)["sensors"]["ins"]["source"].endswith("usb-FT232R_A2-if00")
    assert '# protocol = "mavlink"' in text


def test_no_file_is_ever_replaced_and_none_is_written_from_nothing(jetson, tmp_path, own_address):
    path, endpoint = tmp_path / "config.toml", f"ipc://{tmp_path}/pub"
    assert "no sensor was found" in faults(examine(path, endpoint, 1, jetson.root))["config"]
    assert not path.exists()
    jetson.plug("0bda:2838", "RTL2838", "1")
    for text in ("", "mine = ["):
        path.write_text(text)
        assert set(faults(examine(path, endpoint, 1, jetson.root))) == {"config"}
        assert path.read_text() == text


@pytest.mark.soak  # a go needs two seconds without a lost sample, so a quiet machine
def test_the_emulated_payload_is_go(tmp_path):
    with emulate(render_signals(WORLD, 10, (320, 256))) as payload:
        (tmp_path / "config.toml").write_text(payload.sensor_tables)
        findings = doctor(tmp_path, "--wait", 60)
    assert faults(findings) == {}
    assert {"sensors.nose", "sensors.radio", "sensors.ins", "alerting", "shared memory"} <= passed(findings)


def test_a_flight_config_reaches_no_autopilot_gimbal_or_display(tmp_path):
    signals = replace(
        render_signals(WORLD, 10, (160, 128)), frame=lambda _: np.full((128, 160), 9, np.uint16)
    )
    with (
        Autopilot(lambda _: WORLD.ownship(0), "serial") as autopilot,
        Overheard() as maestro,
        emulate(signals) as payload,
        socket.socket(type=socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as display,
    ):
        display.bind(("127.0.0.1", 0))
        payload.radio.unplug()
        (tmp_path / "config.toml").write_text(
            f'[sensors.nose]\nkind = "thermal"\nsource = "{payload.camera.source}"\nhfov_deg = 30\ngimbal = "head"\n'
            f'[sensors.eye]\nkind = "visible"\nsource = "/dev/v4l/by-id/unplugged"\nhfov_deg = 30\n'
            f'[sensors.pilot]\nkind = "ins"\nprotocol = "mavlink"\nsource = "{autopilot.source}"\n'
            f"[sensors.head]\n{gimbal_keys(maestro.source)}"
            f'[mavlink]\nsend = ["traffic", "text"]\n[record]\ndir = "flights"\n'
            f'[gdl90]\nhost = "127.0.0.1"\nport = {display.getsockname()[1]}\n'
        )
        findings = doctor(tmp_path, "--wait", 2)
        assert (list(autopilot.received), maestro.heard()) == ([], b"")
        with pytest.raises(BlockingIOError):
            display.recv(1)
    assert "sensors.pilot" in passed(findings)
    assert set(faults(findings)) == {"sensors.nose", "sensors.eye"}
    assert "blind" in faults(findings)["sensors.nose"]
    assert "plug the device in" in faults(findings)["sensors.eye"]
    assert not (tmp_path / "flights").exists()


def test_a_running_daemon_is_asked_and_left_alone(tmp_path):
    with (
        SerialDevice(lambda index: encode_epoch(WORLD.ownship(index / 50)), 20 * MS, now_ns()) as ins,
        running_daemon(tmp_path, f'[sensors.ins]\nkind = "ins"\nsource = "{ins.source}"\n') as daemon,
    ):
        before = daemon.wait_for(Health, lambda health: health.healthy)
        findings = list(examine(tmp_path / "config.toml", None, PATIENCE_S, tmp_path))
        after = daemon.wait_for(Health)
        (tmp_path / "other.toml").write_text(FIXED)
        other = faults(examine(tmp_path / "other.toml", daemon.endpoint, 0.5, tmp_path))
    assert {"daemon", "sensors.ins"} <= passed(findings)
    assert (after.run_id, after.sensors[0].counters.get("reopens")) == (before.run_id, None)
    assert "other sensors" in other["daemon"]


def test_a_daemon_that_is_closed_to_this_user_counts_as_running(tmp_path, monkeypatch):
    def closed(*_):
        raise PermissionError

    monkeypatch.setattr(socket.socket, "connect", closed)
    assert flow.is_taken(f"ipc://{tmp_path}/pub")


def test_a_shared_camera_that_is_missing_and_no_pose_at_all_are_named(tmp_path):
    (tmp_path / "config.toml").write_text(
        '[sensors.eye]\nkind = "visible"\nsource = "/dev/v4l/by-id/unplugged"\nhfov_deg = 30\n'
        '[sensors.belly]\nkind = "smoke"\nsource = "sensor:eye"\n'
    )
    found = faults(flow.try_sensors(load_config(tmp_path / "config.toml"), {"sensors.eye"}, 0.1))
    assert "camera of eye" in found["sensors.belly"] and '"ins"' in found["alerting"]


def test_a_forest_is_not_taken_for_a_network(tmp_path):
    own = SmokeSettings(source="ring:x", hfov_deg=40, method="radhog", model=tmp_path / "forest.npz")
    assert model_paths(Config(sensors={"belly": own})) == model_paths(Config())


def test_a_sensor_that_comes_and_goes_is_never_caught_in_a_good_moment():
    def receive(_):
        time.sleep(0.001)
        return SimpleNamespace(message=next(messages))

    well, ill = (Health(t_ns=0, healthy=healthy, sensors=[], uptime_s=0) for healthy in (True, False))
    snapshot = Tracks(
        t_ns=0,
        alerting="full",
        alerting_reasons=[],
        alerts=[],
        advice=None,
        tracks=[],
        coverage=[],
        ownship=None,
    )
    messages = itertools.cycle([well, snapshot] * 30 + [ill, snapshot])
    assert not flow._watch(SimpleNamespace(receive=receive), 0.01, lambda: True).health.healthy


@pytest.mark.parametrize("configured", [True, False])
def test_a_wrong_address_is_named_and_no_device_is_opened(jetson, tmp_path, configured):
    jetson.plug("0bda:2838", "RTL2838", "1")
    if configured:
        (tmp_path / "config.toml").write_text(FIXED)
    findings = list(examine(tmp_path / "config.toml", f"ipc://{tmp_path}/typo", 1, jetson.root))
    assert list(faults(findings)) == ["daemon"] and "no daemon is at" in faults(findings)["daemon"]
    assert passed(findings) <= {"devices", "config"} and (tmp_path / "config.toml").exists() == configured


def test_an_address_that_is_held_in_silence_is_no_go(tmp_path):
    (tmp_path / "config.toml").write_text(FIXED)
    with socket.socket(socket.AF_UNIX) as hung:
        hung.bind(str(tmp_path / "pub"))
        hung.listen()
        findings = faults(examine(tmp_path / "config.toml", f"ipc://{tmp_path}/pub", 0.1, tmp_path))
    assert "publishes nothing" in findings["daemon"]


def test_each_fault_of_a_device_has_its_fix(jetson, tmp_path, monkeypatch):
    with Overheard() as port, Overheard() as servos:
        jetson.plug("0bda:2838", "RTL2838", "1090", driver="dvb_usb_rtl28xxu")
        jetson.plug("0403:6001", "FT232R", "A1", ports={"ttyUSB0": port.source})
        jetson.plug("1ffb:0089", "Maestro", "5", ports={"ttyACM0": servos.source})
        (tmp_path / "config.toml").write_text(
            '[sensors.radio]\nkind = "adsb"\nsource = "rtlsdr"\n[sensors.uat]\nkind = "adsb"\nsource = "rtlsdr:978"\n'
            '[sensors.ins]\nkind = "ins"\nsource = "root/dev/ttyUSB0"\n'
            '[sensors.nose]\nkind = "thermal"\nsource = "ring:x"\nhfov_deg = 24\ncontrol = "root/dev/ttyACM0"\n'
        )
        access = os.access  # root may open anything
        monkeypatch.setattr(os, "access", lambda p, mode: access(p, mode) and not (mode and "USB0" in str(p)))
        findings = list(
            machine.check_devices(load_config(tmp_path / "config.toml"), find_devices(jetson.root))
        )
    found = faults(findings)
    assert "modprobe -r" in found["sensors.radio"]
    assert "those plugged in are 1090" in found["sensors.uat"]
    assert "closed to this user" in found["sensors.ins"]
    assert "not to a Boson" in found["sensors.nose.control"]
    notes = " ".join(
        f"{f.text} {f.fix}" for f in findings if f.result == "warning" and f.check == "sensors.ins"
    )
    assert "by-id/usb-FT232R_A1-if00" in notes
    assert "holds bytes back" in notes


def test_too_little_shared_memory_or_disk_is_no_go(tmp_path, monkeypatch):
    config = Config(sensors={"nose": ThermalSettings(source="ring:x", hfov_deg=24)})
    assert passed(machine.check_shared_memory(config)) == {"shared memory"}
    (tmp_path / "flight-00001.mcap").write_bytes(bytes(2_000_000))
    full = RecordSettings(dir=tmp_path, quota_mb=1, min_free_mb=0)
    assert "quota_mb" in faults(machine.check_disk(full))["disk"]
    assert not faults(machine.check_disk(msgspec.structs.replace(full, delete_oldest=True)))
    monkeypatch.setattr(shutil, "disk_usage", lambda _: namedtuple("Usage", "free")(900_000_000))
    (no_pictures,) = machine.check_disk(RecordSettings(dir=tmp_path))
    assert no_pictures.result == "warning"
    monkeypatch.setattr(shutil, "disk_usage", lambda _: namedtuple("Usage", "free")(5_000_000))
    assert "need 10 MB" in faults(machine.check_shared_memory(config))["shared memory"]
    assert "min_free_mb" in faults(machine.check_disk(RecordSettings(dir=tmp_path / "new")))["disk"]
    monkeypatch.setenv("STATE_DIRECTORY", str(tmp_path / "state"))
    assert "service may not write" in faults(machine.check_disk(RecordSettings(dir=tmp_path)))["disk"]


def test_keys_must_be_there_and_private(tmp_path):
    publish = PublishSettings(remote_bind="tcp://127.0.0.1:1", keys=tmp_path / "keys")  # never bound
    assert "airwatch keys" in faults(machine.check_keys(publish))["keys"]
    make_keys(publish.keys, "laptop", tmp_path / "laptop.key", may_command=False)
    assert passed(machine.check_keys(publish)) == {"keys"}
    (publish.keys / "daemon.key").chmod(0o644)
    assert "chmod 600" in faults(machine.check_keys(publish))["keys"]


def test_every_model_is_compared_and_a_wrong_gpu_is_caught(gpu, tmp_path):
    own = shutil.copy(SHIPPED_MODELS / "horizon.onnx", tmp_path / "own.onnx")
    config = Config(sensors={"nose": ThermalSettings(source="ring:x", hfov_deg=24, horizon_model=own)})
    everything = {f"models.{path.stem}" for path in SHIPPED_MODELS.glob("*.onnx")} | {f"models.{own}"}
    gpu.distort = lambda answer: answer.astype(np.float16)
    assert passed(check_models(config, tmp_path)) == everything
    gpu.distort = lambda answer: answer * 1.1 + 0.03
    found = faults(check_models(config, tmp_path))
    assert set(found) == everything
    assert all('precision = "fp32"' in text for text in found.values())
    gpu.failing = {"device"}
    assert all("no CUDA-capable device" in text for text in faults(check_models(config, tmp_path)).values())
    assert not passed(check_models(config, tmp_path))


def test_a_jetson_without_tensorrt_is_no_go_unless_that_was_chosen(tmp_path):
    (tmp_path / "etc").mkdir()
    (tmp_path / "etc/nv_tegra_release").write_text("# R39")
    assert set(faults(check_models(Config(), tmp_path))) == {"gpu"}
    assert not faults(check_models(Config(inference=InferenceSettings(backend="onnxruntime")), tmp_path))


def test_after_the_caches_are_built_no_engine_is_built_again(gpu, tmp_path):
    steps = list(caches.build_caches(Config(sensors={"mast": InsSettings(source="ring:x")})))
    assert {f"sensor {kind}" for kind in KINDS} <= set(steps)
    models = list(SHIPPED_MODELS.glob("*.onnx"))
    assert gpu.builds == len(models) == len(list((tmp_path / "cache").glob("*.engine")))
    load_model("thermal", None, InferenceSettings()).close()
    assert gpu.builds == len(models)


@pytest.mark.soak
def test_after_the_caches_are_built_no_demo_compiles_a_kernel(tmp_path):
    def compiled():
        return {
            path for path in tmp_path.glob("*/*.nbc") if not path.parent.name.startswith(("sim_", "lab_"))
        }

    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    assert airwatch("doctor", "--build-caches", "-c", tmp_path / "none", env=environment).returncode == 0
    built = compiled()
    for scenario in ("traffic", "swarm", "formation"):
        assert airwatch("demo", scenario, "--duration", 8, env=environment).returncode == 0
    assert compiled() == built != set()
