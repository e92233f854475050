"""Engines that hang, raise, lose their GPU or fall behind, as a subscriber and systemd see it."""

import os
import socket
import sys
from contextlib import contextmanager, suppress

import pytest
from flights import record_table

from airwatch.core.clock import SECOND, now_ns
from airwatch.core.files import write_atomically
from airwatch.core.messages import Health, Tracks
from airwatch.core.recording.reader import Recording
from faulty import alerted, payload
from support import ROOT, running_daemon, sensor, working

CORE = ("nose", "radio", "ins")
soak = pytest.mark.soak


@contextmanager
def sabotaged(folder, names=CORE, more=""):
    """The daemon, and a call that counts how often its watchdog has been fed since the last call."""
    program = (sys.executable, ROOT / "tests" / "sabotaged.py", folder)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as manager:
        manager.bind(str(folder / "notify"))

        def feeds():
            words = []
            with suppress(BlockingIOError):
                while True:
                    words.append(manager.recv(64))
            return words.count(b"WATCHDOG=1")

        environment = os.environ | {"NOTIFY_SOCKET": str(folder / "notify")}
        with payload(folder, names) as (_, tables):
            tables += f'[inference]\ncache_dir = "{folder}/engines"\n{more}'
            with running_daemon(folder, tables, program, env=environment) as daemon:
                daemon.wait_for(Health, lambda health: working(health) == set(names))
                daemon.wait_for(Tracks, alerted)
                yield daemon, feeds


def order(folder, kind, fault):
    write_atomically(folder / f"{kind}.order", fault.encode())
    return now_ns()


def nose(snapshot):
    return next(entry for entry in snapshot.coverage if entry.sensor == "nose")


def fails_and_is_replaced(daemon, feeds, folder, target, fault):
    def restarts(health):
        return sensor(health, "nose").counters.get("engine_restarts", 0)

    before = restarts(daemon.wait_for(Health))
    order(folder, target, fault)
    snapshots = daemon.watch(Tracks, lambda snapshot: nose(snapshot).state == "blind")
    assert snapshots[-1].alerting == "degraded"
    daemon.wait_for(Tracks, lambda snapshot: alerted(snapshot) and nose(snapshot).state == "blind")
    daemon.wait_for(Health, lambda health: restarts(health) > before)
    (folder / f"{target}.order").unlink()
    daemon.wait_for(Health, lambda health: "nose" in working(health))
    feeds()
    daemon.wait_for(Health, lambda _: feeds())


def test_an_engine_that_hangs_or_loses_its_gpu_is_flagged_and_replaced_while_adsb_alerts_go_on(tmp_path):
    with sabotaged(tmp_path) as (daemon, feeds):
        assert sensor(daemon.wait_for(Health), "nose").backend.startswith("tensorrt")
        fails_and_is_replaced(daemon, feeds, tmp_path, "thermal", "hangs")
        fails_and_is_replaced(daemon, feeds, tmp_path, "gpu", "fails")
        assert "engine_errors" not in sensor(daemon.wait_for(Health), "ins").counters
    assert len(daemon.log.splitlines()) < 12  # the error came with every frame


def test_an_engine_at_half_speed_is_flagged_and_has_colour_frames_shed_for_it(tmp_path):
    with sabotaged(tmp_path, ("eye", "radio", "ins")) as (daemon, _):
        order(tmp_path, "adsb", "is slow")
        daemon.wait_for(Health, lambda health: sensor(health, "radio").state == "degraded")
        health = daemon.wait_for(Health, lambda health: sensor(health, "eye").counters.get("shed"))
        assert "overloaded" in sensor(health, "eye").reason
        assert "shed" not in sensor(health, "radio").counters


@soak
def test_an_engine_that_raises_is_replaced(tmp_path):
    with sabotaged(tmp_path) as (daemon, feeds):
        fails_and_is_replaced(daemon, feeds, tmp_path, "thermal", "raises")


@soak
@pytest.mark.parametrize("fault", ["hangs", "raises", "is slow"])
@pytest.mark.parametrize(("name", "kind"), [("nose", "thermal"), ("radio", "adsb"), ("ins", "ins")])
def test_it_is_flagged_within_a_second(tmp_path, name, kind, fault):
    with sabotaged(tmp_path) as (daemon, _):
        daemon.wait_for(Health, lambda health: sensor(health, name).state == "ok")
        began_ns = order(tmp_path, kind, fault)
        flagged = daemon.watch(Health, lambda health: sensor(health, name).state != "ok")[-1]
        assert flagged.t_ns - began_ns < SECOND
        assert daemon.wait_for(Tracks).alerting != "full"


@soak
def test_a_gpu_that_stays_broken_starves_the_watchdog_and_no_cpu_stands_in(tmp_path):
    with sabotaged(tmp_path) as (daemon, feeds):
        order(tmp_path, "gpu", "fails")
        given_up_ns = daemon.wait_for(Health, lambda _: "Giving up" in daemon.log).t_ns
        daemon.wait_for(Health, lambda health: health.t_ns > given_up_ns + SECOND // 2)
        feeds()
        health = daemon.wait_for(Health, lambda health: health.t_ns > given_up_ns + 2 * SECOND)
        assert feeds() == 0
        assert (sensor(health, "nose").state, sensor(health, "nose").backend[:8]) == ("blind", "tensorrt")
        assert alerted(daemon.wait_for(Tracks))


@soak
def test_a_late_engine_has_the_frames_that_it_examined_recorded(tmp_path):
    order(tmp_path, "thermal", "is slow")
    with sabotaged(tmp_path, more=record_table()) as (daemon, _):
        health = daemon.wait_for(Health, lambda health: health.counters["recorded_samples"] > 20)
    recording = Recording(tmp_path / "flights/flight-00001.mcap")
    examined = {entry.observation.frame for entry in recording.observations("nose")}
    pictures = [entry.stored.seq for entry in recording.samples("nose")]
    assert sensor(health, "nose").counters["dropped"] > 10
    assert sum(seq in examined for seq in pictures) > 0.9 * len(pictures) > 0
