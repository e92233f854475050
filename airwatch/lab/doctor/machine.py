"""Checks that open no device: permissions, kernel drivers, shared memory, the disk and the keys."""

import grp
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from airwatch.core.errors import AirwatchError
from airwatch.core.keys import DAEMON_KEY, KeyPair, read_key
from airwatch.core.ring import ring_path
from airwatch.core.settings.base import SensorSettings
from airwatch.core.settings.links import is_network
from airwatch.core.settings.publish import PublishSettings
from airwatch.core.settings.record import RecordSettings
from airwatch.daemon.config import Config
from airwatch.daemon.sensors import KINDS
from airwatch.lab.doctor.devices import Device, attribute
from airwatch.lab.doctor.findings import Finding, explained, fault, ok, warning
from airwatch.outputs.flight_file import flights_in

_MB = 1_000_000
_LEAST_ROOM_MB = 200  # for the pictures of one flight's alerts
_WRITABLE_DISKS = ("/mnt", "/media")  # as in systemd/airwatch.service


def check_devices(config: Config, devices: Sequence[Device]) -> Iterator[Finding]:
    unused = list(devices)
    for check, sensor, path in _device_paths(config):
        found = (
            _radios_for(sensor, devices)
            if sensor
            else [d for d in devices if path and d.node.resolve() == path.resolve()]
        )
        unused = [device for device in unused if device not in found]
        if sensor and not found:
            serials = ", ".join(device.serial for device in devices if device.model == "rtlsdr")
            fix = f"correct `source`; those plugged in are {serials}" if serials else "plug it in"
            yield fault(check, f"no dongle answers to {sensor.source}", fix)
        elif sensor:
            yield from _check_radio(check, found[0])
        elif path:
            yield from _check_node(check, path, found[0] if found else None)
    zed = any(sensor.source.partition(":")[0] == "zed" for sensor in config.sensors.values())
    for device in unused:
        if not (zed and device.model == "zed"):
            yield warning(
                "devices", f"{device.product} at {device.name} is not configured", "add it, if it is a sensor"
            )


def _device_paths(config: Config) -> Iterator[tuple[str, SensorSettings | None, Path | None]]:
    """By check: an RTL-SDR's settings, or else a path."""
    for name, sensor in config.sensors.items():
        if sensor.source.partition(":")[0] == "rtlsdr":
            yield f"sensors.{name}", sensor, None
        elif sensor.path and name not in config.recorded_sensors:
            yield f"sensors.{name}", None, sensor.path
        if control := getattr(sensor, "control", None):
            yield f"sensors.{name}.control", None, control
    if config.mavlink and config.mavlink.endpoint and not is_network(config.mavlink.endpoint):
        yield "mavlink", None, Path(config.mavlink.endpoint)


def _radios_for(sensor: SensorSettings, devices: Sequence[Device]) -> list[Device]:
    serial = sensor.source.partition(":")[2].lstrip("/")
    return [device for device in devices if device.model == "rtlsdr" and serial in ("", device.serial)][:1]


def _check_radio(check: str, device: Device) -> Iterator[Finding]:
    yield from _check_node(check, device.node, device)
    if any(driver.resolve().name.startswith("dvb_usb") for driver in device.usb.glob("*/driver")):
        fix = "run `sudo modprobe -r dvb_usb_rtl28xxu`, and keep it out with systemd/airwatch-blacklist.conf"
        yield fault(check, "the kernel's television driver holds the dongle", fix)


def _check_node(check: str, path: Path, device: Device | None) -> Iterator[Finding]:
    if not os.access(path, os.F_OK):
        yield fault(check, f"{path} does not exist", "plug the device in, or correct its path")
    elif not os.access(path, os.R_OK | os.W_OK):
        yield fault(check, f"{path} is closed to this user", _how_to_open(path))
    if device is None:
        return
    if path == device.node != device.name:
        yield warning(check, f"{path} changes with the order of plugging", f"name it {device.name}")
    if attribute(device.sysfs / "device", "latency_timer") not in ("", "1"):
        fix = "install systemd/70-airwatch.rules, and plug it in again"
        yield warning(check, f"the adapter at {path} holds bytes back, so poses come late", fix)
    if check.endswith(".control") and device.model != "boson":
        yield fault(check, f"{path} belongs to {device.product}, not to a Boson", "correct `control`")


def _how_to_open(path: Path) -> str:
    status = path.stat()
    if status.st_gid != 0 and status.st_mode & 0o060 == 0o060:
        with suppress(KeyError):
            return f"add the user to the group `{grp.getgrgid(status.st_gid).gr_name}`, and log in again"
    return "give it a group with a udev rule, as systemd/70-airwatch.rules does"


def check_shared_memory(config: Config) -> Iterator[Finding]:
    needed = 0
    for name, sensor in config.sensors.items():
        try:
            needed += KINDS[sensor.kind].slots * KINDS[sensor.kind].open_source(sensor).slot_bytes
        except AirwatchError as error:
            yield explained(f"sensors.{name}", error)
    folder = ring_path("any").parent
    if not os.access(folder, os.W_OK):
        yield fault("shared memory", f"{folder} is missing or closed", "mount a tmpfs there, with mode 1777")
        return
    free = shutil.disk_usage(folder).free
    text = f"the rings need {needed / _MB:.0f} MB, and {folder} has {free / _MB:.0f} MB free"
    fix = f"free some, or run `sudo mount -o remount,size=512M {folder}`"
    yield ok("shared memory", text) if free > needed else fault("shared memory", text, fix)


def check_disk(record: RecordSettings | None) -> Iterator[Finding]:
    if record is None:
        yield warning("disk", "flights are not recorded", "add a [record] table (docs/recording.md)")
        return
    folder = record.dir.resolve()
    nearest = next(path for path in (folder, *folder.parents) if os.access(path, os.F_OK))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        yield fault("disk", f"this user cannot write to {nearest}", "give it that folder, or change `dir`")
        return
    state = os.environ.get("STATE_DIRECTORY")
    if state and not any(folder.is_relative_to(Path(top).resolve()) for top in (state, *_WRITABLE_DISKS)):
        fix = f"record under {state}, {' or '.join(_WRITABLE_DISKS)}"
        yield fault("disk", f"the service may not write to {folder}", fix)
        return
    flights_mb = sum(path.stat().st_size for _, path in flights_in(folder)) / _MB
    kept_mb = 0 if record.delete_oldest else flights_mb
    left_mb = {
        "min_free_mb": shutil.disk_usage(nearest).free / _MB + flights_mb - kept_mb - record.min_free_mb,
        "quota_mb": record.quota_mb - kept_mb,
    }
    limit = min(left_mb, key=left_mb.__getitem__)
    text = f"{max(left_mb[limit], 0):.0f} MB can be recorded in {folder} before `{limit}` is reached"
    if left_mb[limit] >= record.reserve_mb + _LEAST_ROOM_MB:
        yield ok("disk", text)
    else:
        yield (fault if left_mb[limit] <= 0 else warning)(
            "disk", text, f"move old flights away, or change `{limit}`"
        )


def check_keys(publish: PublishSettings) -> Iterator[Finding]:
    if publish.keys is None:
        return
    path = publish.keys / DAEMON_KEY
    if not os.access(publish.keys, os.X_OK) and os.access(publish.keys, os.F_OK):
        yield warning("keys", f"{publish.keys} is closed to this user", "run the doctor as the daemon's user")
        return
    try:
        read_key(path, KeyPair)
    except AirwatchError as error:
        yield fault("keys", explained("keys", error).text, "make the keys with `airwatch keys NAME`")
        return
    if path.stat().st_mode & 0o077:
        yield fault("keys", f"other users can read {path}", f"run `chmod 600 {path}`")
    elif names := sorted(listed.stem for listed in publish.keys.glob("subscribers/*.pub")):
        yield ok("keys", f"{publish.remote_bind} admits {', '.join(names)}")
    else:
        yield warning("keys", f"{publish.remote_bind} admits nobody", "run `airwatch keys NAME`")
