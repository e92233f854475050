"""Any device unplugged, silent, hung, covered or sending garbage, as a subscriber sees it."""

import time
from pathlib import Path

import pytest

from airwatch.core.clock import SECOND
from airwatch.core.messages import Health, Tracks
from airwatch.core.ring import RingReader
from faulty import alerted, payload
from support import PATIENCE_S, running_daemon, sensor, working

FAULTS = ("unplugged", "silent", "hung", "covered", "garbage")
CORE = ("nose", "radio", "ins")
soak = pytest.mark.soak


def fails_and_returns(daemon, devices, name, fault):
    """Gives the seconds that the report took."""
    everything = set(devices)
    began_ns = daemon.wait_for(Health, lambda health: working(health) == everything).t_ns
    devices[name].fail(fault)
    reports = daemon.watch(Health, lambda health: name not in working(health))
    assert not reports[-1].healthy
    assert all(sensor(health, name).age_s <= 1 for health in reports[:-1])
    daemon.wait_for(Health, lambda health: working(health) == everything - {name})
    snapshot = daemon.wait_for(Tracks, lambda s: any(r.startswith(f"{name} is ") for r in s.alerting_reasons))
    assert snapshot.alerting != "full"
    assert all(entry.searched is None for entry in snapshot.coverage if entry.sensor == name)
    if name not in ("radio", "ins", "autopilot"):
        daemon.wait_for(Tracks, alerted)
    devices[name].fail(None)
    daemon.wait_for(Health, lambda health: working(health) == everything)
    return (reports[-1].t_ns - began_ns) / SECOND


def test_a_failed_device_is_reported_and_returns_while_the_others_go_on(tmp_path):
    """Each fault once. The long form tries each on every device."""
    cases = zip(("radio", "ins", "nose", "nose", "ins"), FAULTS, strict=True)
    with payload(tmp_path, CORE) as (devices, tables), running_daemon(tmp_path, tables) as daemon:
        for name, fault in cases:
            fails_and_returns(daemon, devices, name, fault)
        health = daemon.wait_for(Health)
        with RingReader(sensor(health, "nose").ring) as ring:
            daemon.wait_for(
                Health, lambda _: (frame := ring.read_newest()) and frame.data.shape == (256, 320)
            )
        daemon.process.terminate()
        last = daemon.wait_for(Tracks, lambda snapshot: {c.state for c in snapshot.coverage} == {"ended"})
        assert last.alerting == "unavailable"
        assert daemon.process.wait(PATIENCE_S) == 0
    assert not any(Path("/dev/shm", entry.ring).exists() for entry in health.sensors)
    assert "Traceback" not in daemon.log


@soak
@pytest.mark.parametrize(
    ("name", "fault"),
    [
        (name, fault)
        for name in (*CORE, "eye", "zed", "lidar", "autopilot", "gimbal")
        for fault in FAULTS
        # These two have nothing to cover, and a gimbal at rest rightly repeats itself.
        if (name, fault) not in (("autopilot", "covered"), ("gimbal", "covered"), ("gimbal", "hung"))
    ],
)
def test_every_fault_of_every_device_is_reported_in_time_and_holds_up_no_stop(tmp_path, name, fault):
    names = dict.fromkeys(("radio", "autopilot" if name == "autopilot" else "ins", name))
    with payload(tmp_path, names) as (devices, tables), running_daemon(tmp_path, tables) as daemon:
        daemon.wait_for(Tracks, alerted)
        assert fails_and_returns(daemon, devices, name, fault) < 1.5
        devices[name].fail(fault)
        daemon.wait_for(Health, lambda health: name not in working(health))
        began_s = time.monotonic()
        daemon.process.terminate()
        assert daemon.process.wait(PATIENCE_S) == 0
        assert time.monotonic() - began_s < 2
    assert "Traceback" not in daemon.log
