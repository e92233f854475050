"""Whether data flows: by the word of the daemon that is running, or else of a trial that can only watch."""

import asyncio
import logging
import socket
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urlsplit

from msgspec.structs import replace

from airwatch.client import Client, StaleError, send_command
from airwatch.core.errors import AirwatchError
from airwatch.core.messages import Health, SensorHealth, Tracks
from airwatch.core.messages.commands import Stop
from airwatch.core.settings.base import SensorSettings
from airwatch.core.settings.camera import CameraSettings
from airwatch.core.settings.ins import InsSettings
from airwatch.core.settings.publish import PublishSettings
from airwatch.core.settings.thermal import ThermalSettings
from airwatch.daemon.config import Config
from airwatch.daemon.live import run_live
from airwatch.lab.doctor.findings import Finding, explained, fault, ok, warning
from airwatch.lab.doctor.listening import hear_autopilot

_STEADY_S = 2.0  # the window in which a sensor's losses are counted
_SILENCE_S = 5.0  # as long as the service's watchdog waits

_ADD_POSE = 'add a sensor of kind "ins": an INS, an autopilot or a fixed pose'
_FIXES = {
    "lost": "check its cable and power, or give a slow device a longer --wait",
    "blind": "uncover it, and point it at the sky and the ground",
    "degraded": "give it open sky, and stop whatever else loads the processor (docs/troubleshooting.md)",
    "ended": "start the daemon again",
}


class Report(NamedTuple):
    health: Health
    snapshot: Tracks


def is_taken(endpoint: str) -> bool:
    """Whether anything listens there. A daemon does from its start, before it has compiled and publishes."""
    try:
        if endpoint.startswith("ipc://"):
            with socket.socket(socket.AF_UNIX) as probe:
                probe.settimeout(1)
                probe.connect(endpoint.removeprefix("ipc://"))
        else:
            url = urlsplit(endpoint)
            socket.create_connection((url.hostname, url.port or 0), timeout=1).close()
    except (OSError, ValueError) as error:
        return isinstance(error, PermissionError)  # another user's daemon may well hold the devices
    return True


def ask_daemon(config: Config, endpoint: str, patience_s: float) -> Iterator[Finding]:
    """It only subscribes."""
    key = "" if endpoint == config.publish.bind else None  # AIRWATCH_KEY is for another machine's daemon
    with Client(endpoint, [Health.topic, Tracks.topic], key=key) as client:
        end_s = time.monotonic() + patience_s
        report = _watch(client, patience_s, lambda: time.monotonic() < end_s)
    if report is None:
        fix = "wait if the daemon is starting; otherwise stop it, and read its log"
        yield fault("daemon", f"something holds {endpoint}, but publishes nothing that can be read", fix)
        return
    health = report.health
    if health.mode != "live":
        yield fault("daemon", f"the daemon at {endpoint} shows a {health.mode}, not the sky", "stop it")
    elif {s.name: s.kind for s in health.sensors} != {name: s.kind for name, s in config.sensors.items()}:
        yield fault("daemon", "the running daemon has other sensors than this configuration", "restart it")
    else:
        yield ok("daemon", f"running for {health.uptime_s:.0f} s, so it is asked and no device is opened")
    yield from _judge_sensors(health)
    yield from _judge_alerting(report.snapshot, config)


def try_sensors(config: Config, broken: set[str], patience_s: float) -> Iterator[Finding]:
    """Run the daemon for a moment, at a private address, with no output, gimbal or autopilot link."""
    watched: dict[str, SensorSettings] = {}
    for name, sensor in config.sensors.items():
        check = f"sensors.{name}"
        if check in broken:
            continue
        if name in config.recorded_sensors:
            yield fault(check, f"it plays the recording {sensor.source}", "give the device as its `source`")
        elif f"sensors.{sensor.camera_owner}" in broken:
            yield fault(check, f"it shares the camera of {sensor.camera_owner}", "mend that first")
        elif sensor.kind == "gimbal":
            yield warning(
                check, "not tried, since it would move", "start the daemon, and run the doctor beside it"
            )
        elif isinstance(sensor, InsSettings) and sensor.is_mavlink:
            yield asyncio.run(hear_autopilot(check, sensor, patience_s))
        else:
            sensor = replace(sensor, gimbal=None) if isinstance(sensor, CameraSettings) else sensor
            if isinstance(sensor, ThermalSettings) and f"{check}.control" in broken:
                sensor = replace(sensor, control=None)
            watched[name] = sensor
    trial = Config(sensors=watched, inference=config.inference, landing=config.landing)
    try:
        report = _trial(trial, patience_s) if watched else None
    except AirwatchError as error:
        yield explained("daemon", error)
        return
    if report:
        yield from _judge_sensors(report.health)
    elif watched:
        yield fault("daemon", "the trial was cut short", "run the doctor again")
    if report and len(watched) == len(config.sensors):
        yield from _judge_alerting(report.snapshot, config)
    elif not _has_pose(config):
        yield fault("alerting", "unavailable: no own pose", _ADD_POSE)
    elif not broken:
        fix = "start the daemon, and run the doctor beside it"
        yield warning("alerting", "not judged, since the trial left some sensors out", fix)


def _trial(config: Config, patience_s: float) -> Report | None:
    ended, log = threading.Event(), logging.getLogger("airwatch")

    def watch(endpoint: str) -> Report | None:
        try:
            with Client(endpoint, [Health.topic, Tracks.topic]) as client:
                return _watch(client, patience_s, lambda: not ended.is_set())
        finally:
            while not ended.is_set():
                with suppress(AirwatchError):
                    send_command(Stop(), endpoint, 0.5)
                ended.wait(0.5)

    with tempfile.TemporaryDirectory(prefix="airwatch-") as folder, ThreadPoolExecutor(1) as pool:
        publish = PublishSettings(bind=f"ipc://{folder}/publish", command_bind=f"ipc://{folder}/commands")
        level, watching = log.level, pool.submit(watch, publish.bind)
        log.setLevel(logging.CRITICAL)  # all that it would log is in its health
        try:
            run_live(replace(config, publish=publish), "demo")
        finally:
            ended.set()
            log.setLevel(level)
    return watching.result()


def _watch(client: Client, patience_s: float, starting: Callable[[], bool]) -> Report | None:
    """A report once all has been well for a while, or else a bad one after `patience_s`.

    None if the daemon falls silent, or sends nothing while it is `starting`.
    """
    health = end_s = well_since_s = None
    while True:
        try:
            message = client.receive(_SILENCE_S if end_s else 0.2).message
        except StaleError:
            if end_s or not starting():
                return None
            continue
        now_s = time.monotonic()
        end_s = end_s or now_s + patience_s
        if isinstance(message, Health):
            health, well_since_s = message, (well_since_s or now_s) if message.healthy else None
        due_s = well_since_s + _STEADY_S if well_since_s else end_s
        if isinstance(message, Tracks) and health and now_s >= due_s:
            return Report(health, message)


def _judge_sensors(health: Health) -> Iterator[Finding]:
    for sensor in health.sensors:
        check = f"sensors.{sensor.name}"
        if sensor.state == "ok":
            yield ok(check, _describe(sensor))
        else:
            yield explained(
                check, f"{sensor.state}: {sensor.reason or 'it has stopped'}", _FIXES[sensor.state]
            )
    for text in health.warnings:
        yield explained("daemon", text)


def _describe(sensor: SensorHealth) -> str:
    rate = f" at {sensor.rate_hz:.0f} Hz" if sensor.rate_hz else ""
    return f"data flows{rate}" + (f", through {sensor.backend}" if sensor.backend else "")


def _has_pose(config: Config) -> bool:
    return any(sensor.kind == "ins" for sensor in config.sensors.values())


def _judge_alerting(snapshot: Tracks, config: Config) -> Iterator[Finding]:
    text = (
        f"{snapshot.alerting}: {', '.join(reason.partition(':')[0] for reason in snapshot.alerting_reasons)}"
    )
    if snapshot.alerting == "full":
        yield ok("alerting", "full")
    elif not _has_pose(config):
        yield fault("alerting", text, _ADD_POSE)
    else:
        fix = "mend any sensor above, and give the INS open sky and time to align"
        yield (fault if snapshot.alerting == "unavailable" else warning)("alerting", text, fix)
