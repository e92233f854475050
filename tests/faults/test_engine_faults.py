"""Engines that hang, raise, lose their GPU or fall behind, as a subscriber and systemd see it."""

import os
import socket
import sys
from contextlib import contextmanager, suppress

import pytest

from airwatch.core.clock import SECOND, now_ns
from airwatch.core.files import write_atomically
from airwatch.core.messages import Health, Tracks
from faulty import alerted, payload
from support import ROOT, running_daemon, sensor, working

CORE = ("nose", "radio", "ins")
soak = pytest.mark.soak


@contextmanager
def sabotaged(folder, names=CORE):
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
            tables += f'[inference]\ncache_dir = "{folder}/engines"\n'
            with running_daemon(folder, tables, program, env=environment) as daemon:
                daemon.wait_for(Health, lambda health: working(health) == set(names))
                daemon.wait_for(Tracks, alerted)
                yield daemon, feeds


def order(folder, kind, fault):
    write_atomically(folder / kind, fault.encode())
    return now_ns()


def nose(snapshot):
    return next(entry for entry in snapshot.coverage if entry.sensor == "nose")


@pytest.mark.parametrize(
    ("target", "fault"),
    [("thermal", "hangs"), pytest.param("thermal", "raises", marks=soak), ("gpu", "fails")],
)
def test_a_failed_engine_is_flagged_and_replaced_while_adsb_alerts_go_on(tmp_path, target, fault):
    with sabotaged(tmp_path) as (daemon, feeds):
        assert sensor(daemon.wait_for(Health), "nose").backend.startswith("tensorrt")
        order(tmp_path, target, fault)
        snapshots = daemon.watch(Tracks, lambda snapshot: nose(snapshot).state == "blind")
        assert snapshots[-1].alerting == "degraded"
        daemon.wait_for(Tracks, lambda snapshot: alerted(snapshot) and nose(snapshot).state == "blind")
        daemon.wait_for(Health, lambda health: sensor(health, "nose").counters.get("engine_restarts"))
        (tmp_path / target).unlink()
        daemon.wait_for(Health, lambda health: "nose" in working(health))
        feeds()
        daemon.wait_for(Health, lambda _: feeds())
    assert len(daemon.log.splitlines()) < 12  # the error came with every frame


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


def test_an_engine_at_half_speed_is_flagged_and_has_colour_frames_shed_for_it(tmp_path):
    with sabotaged(tmp_path, ("eye", "radio", "ins")) as (daemon, _):
        order(tmp_path, "adsb", "is slow")
        daemon.wait_for(Health, lambda health: sensor(health, "radio").state == "degraded")
        health = daemon.wait_for(Health, lambda health: sensor(health, "eye").counters.get("shed"))
        assert "overloaded" in sensor(health, "eye").reason
        assert "shed" not in sensor(health, "radio").counters
