"""The Boson's control port, against an emulator on a pseudo-terminal."""

import asyncio
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from airwatch.core.clock import MS, SECOND
from airwatch.core.observations.base import Cue
from airwatch.core.settings.thermal import ThermalSettings
from airwatch.drivers import boson, boson_codec
from airwatch.drivers.base import DeviceSource
from airwatch.drivers.boson import ControlledBoson, FfcPolicy
from airwatch.drivers.boson_codec import FfcMode, FfcState, Frame, Framer, encode
from airwatch.drivers.camera import open_camera
from airwatch.sim.boson import BosonPort
from driver_rig import reading, until

WORDS = st.integers(0, 2**32 - 1) | st.just(0x8E9EAE81)
FRAMES = st.builds(Frame, WORDS, WORDS, WORDS, st.binary(max_size=12) | st.just(b"\x9e\x81\xae\x8e\x9e\x91"))


class Video(DeviceSource):
    slot_bytes, period_ns = 1, 10 * MS

    async def read(self, link):
        while True:
            link.put(0, None)
            await asyncio.sleep(0.01)


def controlled(port, delay_s=60):
    return reading(ControlledBoson(Video(), Path(port), delay_s))


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(boson, "_RETRY_S", 0.05)


def test_run_ffc_has_the_known_bytes():
    assert encode(Frame(0, boson_codec.RUN_FFC)).hex() == "8e000000000000050007ffffffffc97fae"


@given(st.lists(FRAMES, max_size=4), st.binary(max_size=10), st.integers(1, 40))
def test_frames_survive_stuffing_noise_and_any_chunking(frames, noise, chunk):
    assert all(not {0x8E, 0xAE} & set(encode(frame)[1:-1]) for frame in frames)
    stream, framer = b"".join(noise + encode(frame) for frame in frames), Framer()
    assert [f for at in range(0, len(stream), chunk) for f in framer.feed(stream[at : at + chunk])] == frames


def test_a_damaged_frame_is_counted_and_the_next_is_read():
    good, framer = encode(Frame(7, 9)), Framer()
    assert framer.feed(good[:5] + b"\x01" + good[6:] + good) == [Frame(7, 9)]
    assert framer.bad_frames == 1


@pytest.mark.parametrize("alert", [lambda t: True, lambda t: t % 4 < 3], ids=["steady", "flickering"])
def test_correction_is_postponed_for_the_limit_and_then_gets_its_rest(alert):
    policy = FfcPolicy(30 * SECOND)
    held = [t for t in range(45) if policy.postpones(t * SECOND, alert(t))]
    assert [t for t in held if t < 30] == [t for t in range(30) if alert(t)]
    assert min(t for t in held if t >= 30) == 34


def test_a_delay_of_zero_never_postpones():
    policy = FfcPolicy(0)
    assert not any(policy.postpones(t * SECOND, True) for t in range(20))


@pytest.mark.parametrize("answers_late", [False, True])
def test_a_closed_shutter_is_blind_time(answers_late):
    with BosonPort(warning_ns=SECOND, shutter_ns=1000 * SECOND) as camera, controlled(camera.source) as link:
        camera.answers_late = answers_late
        until(lambda: camera.requests)
        assert link.blind is None
        camera.wanted = True
        until(lambda: link.blind and camera.state == FfcState.RUNNING)
        camera.shutter_ns = 0
        until(lambda: link.blind is None and link.degraded is None and camera.corrections == 1)


def test_a_shutter_reported_closed_for_ever_does_not_cost_the_video(monkeypatch):
    monkeypatch.setattr(boson, "_MAX_FFC_NS", 100 * MS)
    with BosonPort(warning_ns=0, shutter_ns=1000 * SECOND) as camera, controlled(camera.source) as link:
        camera.wanted = True
        until(lambda: link.degraded and link.blind is None)


def test_an_alert_postpones_correction_until_it_ends():
    with BosonPort(warning_ns=0, shutter_ns=0) as camera, controlled(camera.source) as link:
        link.cue = Cue(alert_active=True)
        until(lambda: camera.mode == FfcMode.MANUAL)
        camera.wanted, asked = True, camera.requests
        until(lambda: camera.requests > asked + 5)
        assert camera.corrections == 0
        link.cue = Cue()
        until(lambda: camera.corrections == 1)


def test_an_alert_that_goes_on_cannot_postpone_it_for_ever():
    with BosonPort(warning_ns=0, shutter_ns=0) as camera, controlled(camera.source, delay_s=1) as link:
        link.cue = Cue(alert_active=True)
        until(lambda: camera.mode == FfcMode.MANUAL)
        camera.wanted = True
        until(lambda: camera.corrections == 1)


def test_stopping_during_an_alert_restores_automatic_mode():
    with BosonPort() as camera:
        with controlled(camera.source) as link:
            link.cue = Cue(alert_active=True)
            until(lambda: camera.mode == FfcMode.MANUAL)
        until(lambda: camera.mode == FfcMode.AUTOMATIC, patience_s=20)


@contextmanager
def guarded_process(port, limit_s):
    words = encode(Frame(0, boson_codec.SET_FFC_MODE, data=FfcMode.AUTOMATIC.to_bytes(4)))
    script = (
        "import os, time; from airwatch.drivers.last_words import LastWords\n"
        f"guard = LastWords(os.open({port!r}, os.O_RDWR | os.O_NOCTTY), {words!r}, {limit_s})\n"
        "while not guard.on_guard: time.sleep(0.01)\n"
        "print(guard._process.pid, flush=True); time.sleep(100)"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as process:
        try:
            yield process, int(process.stdout.readline())
        finally:
            process.kill()


def test_the_guard_outlives_a_signal_to_the_whole_service():
    with BosonPort(FfcMode.MANUAL) as camera, guarded_process(camera.source, 100) as (process, guard_pid):
        os.kill(guard_pid, signal.SIGTERM)
        time.sleep(0.1)
        assert camera.mode == FfcMode.MANUAL
        process.kill()
        until(lambda: camera.mode == FfcMode.AUTOMATIC, patience_s=20)


def test_the_guard_keeps_the_limit_for_a_daemon_that_hangs():
    with BosonPort(FfcMode.MANUAL) as camera, guarded_process(camera.source, 0.5) as (process, _):
        process.send_signal(signal.SIGSTOP)
        until(lambda: camera.mode == FfcMode.AUTOMATIC)


def test_the_next_start_restores_automatic_mode_even_if_the_video_is_missing():
    with BosonPort(FfcMode.MANUAL) as camera:
        settings = ThermalSettings(source="/dev/no-such-camera", hfov_deg=24, control=Path(camera.source))
        with reading(open_camera(settings)) as link:
            until(lambda: link.error and camera.mode == FfcMode.AUTOMATIC)


def test_a_failing_port_shows_but_costs_no_video_and_is_picked_up_again(tmp_path, monkeypatch):
    monkeypatch.setattr(boson, "_ANSWER_S", 0.3)
    port = tmp_path / "port"
    with controlled(port) as link:
        until(lambda: "Cannot open" in (link.degraded or ""))
        with BosonPort(warning_ns=0, shutter_ns=1000 * SECOND) as camera:
            port.symlink_to(camera.source)
            until(lambda: link.degraded is None)
            camera.silent = True
            until(lambda: "does not answer" in (link.degraded or ""))
            camera.silent, camera.wanted = False, True
            until(lambda: link.blind)
            port.unlink()
        until(lambda: link.degraded and link.blind is None)
        frames = len(link.samples)
        until(lambda: len(link.samples) > frames + 3)
        assert link.error is None
