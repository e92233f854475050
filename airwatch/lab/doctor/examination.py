"""The checks, in order."""

import asyncio
import os
import tempfile
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path

from airwatch.core.errors import AirwatchError
from airwatch.core.messages import DEFAULT_ENDPOINT
from airwatch.daemon.config import Config, load_config
from airwatch.lab.doctor.devices import Device, find_devices
from airwatch.lab.doctor.findings import Finding, explained, fault, ok, warning
from airwatch.lab.doctor.flow import ask_daemon, is_taken, try_sensors
from airwatch.lab.doctor.listening import Speaker, identify
from airwatch.lab.doctor.machine import check_devices, check_disk, check_keys, check_shared_memory
from airwatch.lab.doctor.models import check_models
from airwatch.lab.doctor.starter import LENS_UNKNOWN, starter_text


def examine(path: Path, endpoint: str | None, patience_s: float, root: Path) -> Iterator[Finding]:
    """`endpoint` is where a running daemon would be, if not where the configuration says. `root` holds /sys."""
    devices = find_devices(root)
    for device in devices:
        yield ok("devices", f"{device.product} ({device.model}) at {device.name}")
    config: Config | None = None
    if os.path.lexists(path):
        try:
            config = load_config(path)
        except AirwatchError as error:
            yield explained("config", error, "correct the file")
            return
        yield ok("config", f"{path} is valid")
    configured = config.publish.bind if config else DEFAULT_ENDPOINT
    endpoint = endpoint or configured
    running = is_taken(endpoint)
    if not running and endpoint != configured:  # a trial would open devices that the daemon may be reading
        fix = f"correct --connect or AIRWATCH_ENDPOINT, or leave them out to use {configured}"
        yield fault("daemon", f"no daemon is at {endpoint}", fix)
    elif running and config is None:
        yield fault(
            "config", f"a daemon is running, but {path} does not exist", "give its file with --config"
        )
    elif config := config or (yield from _start(path, devices)):
        yield from _check(config, endpoint if running else None, devices, patience_s, root)


def _check(
    config: Config, running_at: str | None, devices: Sequence[Device], patience_s: float, root: Path
) -> Iterator[Finding]:
    findings = [*check_devices(config, devices), *check_disk(config.record), *check_keys(config.publish)]
    if os.geteuid() == 0:
        findings.append(warning("user", "root may open anything", "run the doctor as the daemon's user"))
    if running_at:  # its rings are reserved, and its GPU is not ours to load
        yield from findings
        yield warning("models", "not compared while the daemon runs", "stop it, and run the doctor again")
        yield from ask_daemon(config, running_at, patience_s)
        return
    findings += check_shared_memory(config)
    yield from findings
    yield from check_models(config, root)
    broken = {finding.check for finding in findings if finding.result == "fault"} - {"disk", "keys"}
    if "shared memory" not in broken:
        yield from try_sensors(config, broken, patience_s)


def _start(path: Path, devices: Sequence[Device]) -> Generator[Finding, None, Config | None]:
    """Write a starter, and give what can be tried of it."""
    flights = Path(os.environ.get("STATE_DIRECTORY", ""), "flights")
    text = starter_text(devices, asyncio.run(_identify_all(devices)), flights)
    if text is None:
        fix = "plug the sensors in, or write the file yourself, from config.toml in the source"
        yield fault("config", f"{path} does not exist, and no sensor was found to write it from", fix)
        return None
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        yield fault("config", f"cannot write {path} ({error.strerror})", "choose another place with --config")
        return None
    yield ok("config", f"wrote {path}")
    if LENS_UNKNOWN in text:
        yield fault("config", "no camera tells its lens", f"fill in each `hfov_deg` in {path}")
    # Any lens will do to see whether frames come.
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=path.absolute().parent) as trial:
        print(text.replace(LENS_UNKNOWN, "hfov_deg = 40"), file=trial, flush=True)
        return load_config(Path(trial.name))


async def _identify_all(devices: Sequence[Device]) -> dict[Path, Speaker | None]:
    ports = [device.name for device in devices if device.model == "serial"]
    return dict(zip(ports, await asyncio.gather(*(identify(str(port)) for port in ports)), strict=True))
