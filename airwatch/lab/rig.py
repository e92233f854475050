"""The real daemon in a process of its own, reading an emulated payload. The demo and the benchmark use it."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from airwatch.client import Client, StaleError
from airwatch.core.errors import AirwatchError
from airwatch.core.messages import Health
from airwatch.sim.payload import Payload, Signals, emulate


@dataclass(frozen=True)
class Rig:
    payload: Payload
    daemon: subprocess.Popen[bytes]
    endpoint: str


@contextmanager
def start_rig(signals: Signals, endpoint: str | None = None) -> Iterator[Rig]:
    with emulate(signals) as payload, start_daemon(payload.sensor_tables, endpoint) as (daemon, address):
        yield Rig(payload, daemon, address)


@contextmanager
def start_daemon(
    sensor_tables: str, endpoint: str | None = None
) -> Iterator[tuple[subprocess.Popen[bytes], str]]:
    """Enters once the daemon publishes. By default its address is private, so a flying daemon is not disturbed."""
    with tempfile.TemporaryDirectory(prefix="airwatch-") as folder:
        endpoint = endpoint or f"ipc://{folder}/publish"
        config = Path(folder, "config.toml")
        addresses = (
            f"bind = {json.dumps(endpoint)}\ncommand_bind = {json.dumps(f'ipc://{folder}/commands')}\n"
        )
        config.write_text(f"{sensor_tables}[publish]\n{addresses}")
        command = [sys.executable, "-P", "-m", "airwatch", "run", "--demo", "--config", str(config)]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as daemon:
            try:
                _await_start(daemon, endpoint, f"ipc://{folder}/commands")
                yield daemon, endpoint
            finally:
                daemon.terminate()


def _await_start(daemon: subprocess.Popen[bytes], endpoint: str, command_endpoint: str) -> None:
    with Client(endpoint, [Health.topic]) as client:
        while daemon.poll() is None:
            with suppress(StaleError):
                if (
                    client.newest(Health, 0.2).message.command_endpoint == command_endpoint
                ):  # not some other daemon
                    return
    raise AirwatchError("The daemon did not start, for the reason printed above.")
