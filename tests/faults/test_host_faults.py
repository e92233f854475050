"""What the machine does to the daemon: kills, too little memory, and clocks that step."""

import fcntl
import os
import re
import resource
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from flights import record_table

from airwatch.client import Client
from airwatch.core.clock import SECOND
from airwatch.core.messages import Health, Ownship, Tracks
from airwatch.core.recording.entries import Stepped
from airwatch.core.recording.reader import Recording
from faulty import alerted, payload
from support import AIRWATCH, PATIENCE_S, Daemon, airwatch, assert_refused, running_daemon, working

FIXED = '[sensors.{}]\nkind = "ins"\nsource = "fixed"\nroll_deg = 0\npitch_deg = 0\nyaw_deg = 0\n'
YEAR_NS = 365 * 86_400 * SECOND


def test_too_little_shared_memory_is_refused_at_the_start(tmp_path):
    (tmp_path / "config.toml").write_text(
        '[sensors.starved]\nkind = "thermal"\nsource = "ring:absent"\nhfov_deg = 24\n'
        f'[publish]\nbind = "ipc://{tmp_path}/pub"\n'
    )
    result = airwatch(
        "run", cwd=tmp_path, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (5_000_000,) * 2)
    )
    assert_refused(result, "Cannot reserve 10.5 MB", "shared memory", status=1)
    assert not list(Path("/dev/shm").glob("airwatch-*-starved"))


def test_nothing_stale_survives_a_kill(tmp_path):
    with running_daemon(tmp_path, FIXED.format("before")) as daemon:
        killed = daemon.wait_for(Health, working)
        daemon.process.kill()
        daemon.process.wait(PATIENCE_S)
    with running_daemon(tmp_path, FIXED.format("after")) as daemon:
        health = daemon.wait_for(Health, working)
        assert health.run_id != killed.run_id
        assert not Path("/dev/shm", killed.sensors[0].ring).exists()
        assert Path("/dev/shm", health.sensors[0].ring).exists()
        assert airwatch("ctl", "stop", "--connect", daemon.endpoint).returncode == 0


def test_neither_a_log_that_nobody_reads_nor_a_lens_that_does_not_fit_stops_the_daemon(tmp_path):
    lens = "format = 1\nwidth = 640\nheight = 512\nfx = 1500\nfy = 1500\ncx = 320\ncy = 256\n"
    (tmp_path / "lens.toml").write_text(lens)
    with ExitStack() as held:
        _, log = map(held.enter_context, map(open, os.pipe(), ("rb", "wb")))
        os.write(log.fileno(), bytes(fcntl.fcntl(log, fcntl.F_GETPIPE_SZ)))
        tables = held.enter_context(payload(tmp_path, ["nose"]))[1]
        tables = re.sub("hfov_deg.*", 'calibration = "lens.toml"', tables)
        (tmp_path / "config.toml").write_text(f'{tables}[publish]\nbind = "ipc://{tmp_path}/pub"\n')
        client = held.enter_context(Client(f"ipc://{tmp_path}/pub", stale_after_s=10))
        process = held.enter_context(subprocess.Popen([AIRWATCH, "run"], cwd=tmp_path, stderr=log))
        held.callback(process.kill)
        daemon = Daemon(process, client, Path(os.devnull))
        (nose,) = daemon.wait_for(
            Health, lambda h: h.sensors[0].counters.get("engine_errors", 0) > 25
        ).sensors
        assert nose.state == "blind" and "640x512" in nose.reason and "engine_restarts" not in nose.counters
        process.terminate()
        assert process.wait(PATIENCE_S) == 0


def test_a_wrap_of_the_ins_clock_and_steps_of_the_wall_clock_change_only_the_published_offset(tmp_path):
    library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)
    (clock := tmp_path / "clock").write_text("+0")
    environment = os.environ | {
        "LD_PRELOAD": str(library or ""),
        "FAKETIME_TIMESTAMP_FILE": str(clock),
        "FAKETIME_CACHE_DURATION": "1",
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        "NO_FAKE_STAT": "1",
    }
    (flights := tmp_path / "flights").mkdir()
    (flights / "flight-00001.mcap").write_text("flown twenty years later, by the clock")
    os.utime(flights / "flight-00001.mcap", ns=(time.time_ns() + 20 * YEAR_NS,) * 2)
    with (
        payload(tmp_path, ("radio", "ins")) as (devices, tables),
        running_daemon(tmp_path, tables + record_table(), env=environment) as daemon,
    ):
        (first,) = daemon.wait_for(Tracks, alerted).alerts
        devices["ins"].wrap_in(1.0)
        began_ns = daemon.wait_for(Ownship).t_ns
        snapshots = daemon.watch(Tracks, lambda snapshot: snapshot.t_ns > began_ns + 2 * SECOND)
        assert all(snapshot.ownship.lat_deg == pytest.approx(47, abs=0.05) for snapshot in snapshots)
        assert {alert.track_id for snapshot in snapshots for alert in snapshot.alerts} == {first.track_id}
        health = daemon.wait_for(Health)
        assert health.sensors[1].counters.get("reopens", 0) == 0
        if library is None:
            pytest.skip("the wall clock's part needs libfaketime")
        for years in (9, -20):
            clock.write_text(f"{years:+}y")
            daemon.wait_for(
                Health, lambda h, y=years: round((h.utc_offset_ns - health.utc_offset_ns) / YEAR_NS) == y
            )
            assert [alert.track_id for alert in daemon.wait_for(Tracks, alerted).alerts] == [first.track_id]
        devices["ins"].fail("silent")
        daemon.wait_for(Health, lambda health: working(health) == {"radio"})
    steps_ns = [
        e.now_ns for e in Recording(flights / "flight-00002.mcap").entries() if isinstance(e, Stepped)
    ]
    assert steps_ns == sorted(steps_ns) and steps_ns[0] < began_ns < health.t_ns < steps_ns[-1]
