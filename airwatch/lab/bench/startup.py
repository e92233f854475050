"""How soon a restarted daemon publishes, and how soon `airwatch status` answers. The caches are warm."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from airwatch.client import Client, StaleError
from airwatch.core.errors import AirwatchError
from airwatch.core.messages import Health
from airwatch.lab.bench import Figure, figure

_AIRWATCH = (sys.executable, "-P", "-m", "airwatch")
_CAMERA, _DEPTH = "hfov_deg = 40\n", "intrinsics = [700, 700, 640, 360]\n"
_USUAL = {"thermal": _CAMERA, "adsb": "", "ins": ""}
_PAYLOADS = {"usual": _USUAL, "full": _USUAL | {"visible": _CAMERA, "depth": _DEPTH, "lidar": ""}}


def measure(quick: bool) -> Iterator[Figure]:
    runs = 1 if quick else 5
    with tempfile.TemporaryDirectory(prefix="airwatch-") as folder:
        for name, kinds in _PAYLOADS.items():
            # The daemon waits for no device before it publishes, so these rings need no writer.
            tables = [
                f'[sensors.{k}]\nkind = "{k}"\nsource = "ring:{folder}/{k}"\n{keys}'
                for k, keys in kinds.items()
            ]
            tables.append(
                f'[publish]\nbind = "ipc://{folder}/publish"\ncommand_bind = "ipc://{folder}/commands"\n'
            )
            (config := Path(folder, "config.toml")).write_text("".join(tables))
            times = [_start(config, f"ipc://{folder}/publish") for _ in range(runs + 1)][
                1:
            ]  # the first may compile
            wall_s, cpu_s, status_s = map(statistics.median, zip(*times, strict=True))
            yield figure(f"startup.{name}_payload", wall_s, "s", "<=", 3)
            yield Figure(f"startup.{name}_payload_cpu", round(cpu_s, 2), "s")
        yield figure("startup.status_command", status_s, "s", "<=", 0.3)


def _start(config: Path, endpoint: str) -> tuple[float, float, float]:
    """Seconds to the first health message, the processor time up to then, and seconds for `airwatch status`."""
    with Client(endpoint, [Health.topic]) as client:
        start_s = time.monotonic()
        with subprocess.Popen([*_AIRWATCH, "run", "-c", config], stderr=subprocess.DEVNULL) as daemon:
            try:
                while daemon.poll() is None:
                    with suppress(StaleError):
                        client.receive(0.2)
                        return time.monotonic() - start_s, _cpu_s(daemon.pid), _time_status(endpoint)
            finally:
                daemon.terminate()
    raise AirwatchError("The daemon did not start, so there is nothing to time; try `airwatch demo`.")


def _cpu_s(pid: int) -> float:
    """With that of its children."""
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def _time_status(endpoint: str) -> float:
    start_s = time.monotonic()
    if not subprocess.run(
        [*_AIRWATCH, "status", "--connect", endpoint], capture_output=True, check=False
    ).stdout:
        raise AirwatchError("`airwatch status` printed nothing; run it by hand to see why.")
    return time.monotonic() - start_s
