import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from airwatch.core.clock import MS, SECOND
from airwatch.daemon import cores as module
from airwatch.daemon.cadence import FAST_PERIOD_NS, Cadence
from airwatch.daemon.cores import Cores
from airwatch.engines.backends.onnx_runtime import before_batch
from driver_rig import until

PAYLOAD = ["thermal", "adsb", "ins", "depth", "visible", "smoke"]
FOREVER_NS = 100 * SECOND


@pytest.fixture
def patient(monkeypatch):
    """No time limit runs out, however slow the machine."""
    for name in ("_LEASE_NS", "_LONGEST_WAIT_NS", "_THERMAL_FRAME_NS"):
        monkeypatch.setattr(module, name, FOREVER_NS)


def take_turn(cores, kind, order, period_ns=FOREVER_NS):
    with cores.turn(kind, period_ns):
        order.append(kind)


def test_smoke_gives_way_between_batches_and_depth_goes_before_colour(patient):
    cores, order, working, batch = Cores(PAYLOAD, {0, 1}), [], threading.Event(), threading.Event()

    def search():
        with cores.turn("smoke", FOREVER_NS):
            working.set()
            batch.wait()
            before_batch.get()()
            order.append("smoke")

    with ThreadPoolExecutor(3) as pool:
        pool.submit(search)
        working.wait()
        for kind in ("visible", "depth"):
            pool.submit(take_turn, cores, kind, order)
        until(lambda: cores._waiting.total() == 2)
        with cores.turn("thermal", FOREVER_NS):
            busy = cores.thermal_is_busy
        take_turn(cores, "adsb", order)
        batch.set()
    assert order == ["adsb", "depth", "visible", "smoke"]
    assert busy and not cores.thermal_is_busy


@pytest.mark.parametrize(("limit", "period_ns"), [("_LEASE_NS", FOREVER_NS), (None, 30 * MS)])
def test_an_engine_that_hangs_on_its_core_stops_no_other(patient, monkeypatch, limit, period_ns):
    if limit:
        monkeypatch.setattr(module, limit, 30 * MS)
    cores, order, began_s = Cores(PAYLOAD, {0, 1}), [], time.monotonic()
    with ThreadPoolExecutor(1) as pool, cores.turn("depth", FOREVER_NS):
        pool.submit(take_turn, cores, "visible", order, period_ns).result(10)
    assert order == ["visible"]
    assert time.monotonic() - began_s >= 0.03


@pytest.mark.parametrize(("kinds", "count"), [(PAYLOAD, 4), (PAYLOAD, 1), (PAYLOAD[1:], 2), (PAYLOAD[:4], 2)])
def test_nothing_queues_or_is_pinned_unless_that_frees_a_core_for_thermal(patient, monkeypatch, kinds, count):
    monkeypatch.delattr(os, "sched_setaffinity")
    cores, order = Cores(kinds, range(count)), []
    cores.settle("fusion")
    with ThreadPoolExecutor(1) as pool, cores.turn("depth", FOREVER_NS):
        pool.submit(take_turn, cores, "smoke", order).result(10)
    assert order == ["smoke"]


def test_thermal_and_fusion_keep_one_of_the_cores_that_the_daemon_may_use(monkeypatch):
    pinned, cores = [], Cores(PAYLOAD, {7, 2, 5})
    monkeypatch.setattr(os, "sched_setaffinity", lambda _, chosen: pinned.append(chosen))
    for kind in ("fusion", *PAYLOAD):
        cores.settle(kind)
    assert pinned == [[2], [2], [5, 7], [5, 7], [5, 7]]


def test_a_slow_sensor_shares_the_snapshots_of_a_fast_one_while_they_come():
    cadence = Cadence()

    def patience_ns(sensor, t_ms):
        return cadence.patience_ns(sensor, t_ms * MS, (t_ms + 8) * MS)

    assert [patience_ns(sensor, t) for t in (0, 33) for sensor in ("zed", "eye")] == [0] * 4
    assert [patience_ns("nose", t) for t in (40, 57, 90)] == [0] * 3  # the last after a missed frame
    assert patience_ns("zed", 99) == FAST_PERIOD_NS
    assert patience_ns("zed", 166) == 0
