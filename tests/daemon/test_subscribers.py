"""The real daemon, with subscribers that are remote or that stall."""

import os
import re
import statistics
import subprocess
from pathlib import Path

import pytest
import zmq
from loopback import free_ports

from airwatch.client import Client
from airwatch.core.clock import MS, SECOND, now_ns
from airwatch.core.keys import make_keys
from airwatch.core.messages import Health, Tracks
from support import AIRWATCH, PATIENCE_S, Daemon, airwatch, assert_refused, json_lines, running_daemon

FIXED = '[sensors.mast]\nkind = "ins"\nsource = "fixed"\nroll_deg = 0\npitch_deg = 0\nyaw_deg = 0\n'


def test_the_commands_find_their_key_in_the_environment(tmp_path):
    remote, local = free_ports(), f"ipc://{tmp_path}/pub"
    for name in ("watcher", "pilot"):
        make_keys(tmp_path / "keys", name, tmp_path / f"{name}.key", may_command=name == "pilot")
    (tmp_path / "config.toml").write_text(
        f'{FIXED}[publish]\nbind = "{local}"\ncommand_bind = "ipc://{tmp_path}/cmd"\n'
        f'remote_bind = "{remote}"\nkeys = "keys"\nremote_commands = true\n'
    )

    def remotely(key, *arguments):
        return airwatch(*arguments, "--connect", remote, env=os.environ | {"AIRWATCH_KEY": key}, cwd=tmp_path)

    with Client(local) as client, subprocess.Popen([AIRWATCH, "run"], cwd=tmp_path) as process:
        try:
            Daemon(process, client, tmp_path / "config.toml").wait_for(Health, lambda health: health.healthy)
            assert json_lines(remotely("watcher.key", "status", "--json"))[0]["healthy"]
            assert_refused(remotely("", "status"), "needs a key", "AIRWATCH_KEY", status=1)
            assert remotely("pilot.key", "ctl", "stop").returncode == 0
            assert process.wait(PATIENCE_S) == 0
        finally:
            process.kill()


def watch(daemon, duration_s):
    """The last snapshot, the median delay of them all in milliseconds, and the daemon's memory in kB."""
    end_ns, delays_ms = daemon.wait_for(Tracks).t_ns + duration_s * SECOND, []
    while (snapshot := daemon.client.newest(Tracks).message).t_ns < end_ns:
        delays_ms.append((now_ns() - snapshot.t_ns) / MS)
    status = Path(f"/proc/{daemon.process.pid}/status").read_text()
    return snapshot, statistics.median(delays_ms or [0]), int(re.findall(r"VmRSS:\s*(\d+)", status)[0])


# After 120 s every queue on the way has overflowed.
@pytest.mark.parametrize("stall_s", [2, pytest.param(120, marks=pytest.mark.soak)])
def test_a_stalled_subscriber_costs_nothing_and_skips_to_the_newest(tmp_path, stall_s):
    with (
        running_daemon(tmp_path, FIXED) as daemon,
        Client(daemon.endpoint) as stalled,
        zmq.Context() as context,
        context.socket(zmq.SUB) as deaf,
    ):
        _, delay_before_ms, memory_before_kb = watch(daemon, stall_s / 4)
        deaf.rcvhwm, deaf.linger = 1, 0
        deaf.connect(daemon.endpoint)
        deaf.subscribe("")
        last_read = stalled.newest(Tracks, PATIENCE_S).message
        present, delay_ms, memory_kb = watch(daemon, stall_s)
        update = stalled.newest(Tracks, PATIENCE_S)
        assert update.missed == update.message.seq - last_read.seq - 1 > 0
        assert update.message.t_ns > present.t_ns - SECOND // 2
        assert memory_kb < memory_before_kb + 3000
        if stall_s > 2:  # a short run beside other tests cannot be timed
            assert delay_ms < delay_before_ms + 1
