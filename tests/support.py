"""What tests share: the installed command, a daemon to subscribe to, and the optional real data."""

import json
import mmap
import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from airwatch.client import Client, StaleError

ROOT = Path(__file__).parents[1]
AIRWATCH = str(Path(sys.executable).with_name("airwatch"))
PATIENCE_S = 120  # a first start compiles; no test depends on how long anything takes


def real_data(name):
    """A path in the data sets that stand beside the checkout. Skips the test where they do not."""
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"no real data: {name}")
    return path


def airwatch(*arguments, **options):
    command = [AIRWATCH, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S, check=False, **options)


def json_lines(result):
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


def assert_refused(result, *words, status=2):
    """One line that holds these words, and no traceback."""
    assert result.returncode == status, result.stderr
    assert len(result.stderr.strip().splitlines()) == 1, result.stderr
    for word in words:
        assert word in result.stderr


def sensor(health, name):
    return next(entry for entry in health.sensors if entry.name == name)


def working(health):
    """A busy test machine may make a sensor late, or drop its samples."""
    return {
        entry.name
        for entry in health.sensors
        if entry.state == "ok"
        or (entry.state == "degraded" and re.search("dropped|behind|s old|overloaded", entry.reason))
    }


class Daemon:
    def __init__(self, process, client, log):
        self.process, self.client, self.endpoint, self._log = process, client, client.endpoint, log

    @property
    def log(self):
        return self._log.read_text()

    def wait_for(self, kind, condition=lambda _: True):
        """The first message of that kind, from now on, that meets the condition."""
        deadline_s, last = time.monotonic() + PATIENCE_S, None
        while time.monotonic() < deadline_s:
            exited = self.process.poll() is not None
            with suppress(StaleError):
                if condition(last := self.client.newest(kind, 0.3).message):
                    return last
            assert not exited, f"the daemon exited: {self.log}"
        raise AssertionError(f"never met; the last was {last!s:.4000}")

    def watch(self, kind, until):
        """Every message of that kind, from now to the first that meets the condition."""
        deadline_s, seen = time.monotonic() + PATIENCE_S, []
        while not (seen and until(seen[-1])):
            assert time.monotonic() < deadline_s, f"never met; the last was {seen[-1:]}"
            if isinstance(message := self.client.receive().message, kind):
                seen.append(message)
        return seen

    @property
    def resident_mb(self):
        pages = int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[1])
        return pages * mmap.PAGESIZE / 1e6

    @property
    def cpu_s(self):
        user, system = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


@contextmanager
def running_daemon(folder, tables, program=(AIRWATCH,), **options):
    """`airwatch run` on these TOML tables, publishing at an address inside `folder`."""
    endpoint, config, log = f"ipc://{folder}/pub", folder / "config.toml", folder / "log"
    config.write_text(f'{tables}\n[publish]\nbind = "{endpoint}"\ncommand_bind = "ipc://{folder}/cmd"\n')
    with (
        log.open("w") as errors,
        Client(endpoint, stale_after_s=10) as client,
        subprocess.Popen([*program, "run", "-c", config], stderr=errors, **options) as process,
    ):
        try:
            yield Daemon(process, client, log)
        finally:
            process.terminate()
