"""Trouble in one place that must not spread to the rest of the daemon."""

import os

from airwatch.core.clock import SECOND
from airwatch.core.messages import Health
from faulty import payload
from support import PATIENCE_S, running_daemon, sensor, working


def test_a_terminal_that_stops_reading_holds_up_nothing(tmp_path):
    os.mkfifo(tmp_path / "log")
    with (
        os.fdopen(os.open(tmp_path / "log", os.O_RDWR | os.O_NONBLOCK), "wb", buffering=0) as pipe,
        payload(tmp_path, ["ins"]) as (devices, tables),
        running_daemon(tmp_path, tables) as daemon,
    ):
        daemon.wait_for(Health, working)
        while pipe.write(b"."):
            pass
        devices["ins"].fail("unplugged")
        daemon.wait_for(Health, lambda health: health.sensors[0].counters.get("reopens"))
        devices["ins"].fail(None)
        daemon.wait_for(Health, working)
        daemon.process.terminate()
        assert daemon.process.wait(PATIENCE_S) == 0


def test_frames_that_do_not_fit_their_calibration_blind_the_camera_and_restart_nothing(tmp_path):
    (tmp_path / "lens.toml").write_text(
        "format = 1\nwidth = 640\nheight = 512\nfx = 900.0\nfy = 900.0\ncx = 320.0\ncy = 256.0\n"
    )
    with (
        payload(tmp_path, ["nose"]) as (_, tables),
        running_daemon(tmp_path, tables.replace("hfov_deg = 32.0", 'calibration = "lens.toml"')) as daemon,
    ):
        first = daemon.wait_for(Health, lambda health: "640x512" in (sensor(health, "nose").reason or ""))
        (nose,) = daemon.wait_for(Health, lambda health: health.t_ns > first.t_ns + 2.6 * SECOND).sensors
    assert (nose.state, nose.counters.get("engine_restarts")) == ("blind", None)
