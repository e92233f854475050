"""Engines that raise or hang."""

import math
import threading
import time
from contextlib import closing

import pytest

from airwatch.core.clock import MS, now_ns
from airwatch.core.messages import OwnshipState
from airwatch.core.ring import RingWriter
from airwatch.core.samples import pack
from airwatch.core.settings.ins import InsSettings
from airwatch.daemon import workers
from airwatch.daemon.config import Config
from airwatch.daemon.pipeline import Pipeline
from airwatch.daemon.supervision import Inlet
from airwatch.engines.pose import PoseEngine
from support import PATIENCE_S

SETTINGS = InsSettings(source="fixed", roll_deg=0, pitch_deg=0, yaw_deg=0)


class Faulty(PoseEngine):
    def __init__(self, fault):
        super().__init__(SETTINGS)
        self._fault = fault

    def observe(self, sample, cue):
        self._fault()
        return super().observe(sample, cue)


def crash():
    raise RuntimeError("CUDA error: illegal address")


@pytest.fixture
def run_until(tmp_path, monkeypatch):
    """Feeds a sensor whose engines come from a list, until a condition holds. Returns each report on the way."""
    monkeypatch.setattr(workers, "_STUCK_NS", 100 * MS)

    def run(engines, condition, samples=math.inf):
        pipeline = Pipeline(Config(sensors={"ins": SETTINGS}), [], "live", "test")
        channel, fusion, reports = pipeline.channels["ins"], workers.FusionWorker(pipeline), []
        channel.make_engine, channel.monitor.timeout_ns = lambda: engines.pop(0), 150 * MS
        threading.Thread(target=fusion.run, args=(None,), daemon=True).start()
        with closing(Inlet(channel, pipeline, RingWriter(str(tmp_path / "ring"), slot_bytes=1024))) as inlet:
            worker, deadline_s = (
                workers.EngineWorker(inlet, channel.make_engine(), fusion),
                time.monotonic() + PATIENCE_S,
            )
            while not (reports and condition(worker, reports[-1])):
                assert time.monotonic() < deadline_s
                if inlet.ring.written < samples:
                    inlet.put(now_ns(), pack(OwnshipState(roll_rad=0.0, pitch_rad=0.0)))
                worker.check()
                reports.append(channel.monitor.report(now_ns()))
                time.sleep(0.01)
            worker.stop()
        fusion.finish()
        return reports

    return run


@pytest.mark.parametrize("fault", [crash, threading.Event().wait], ids=["raises", "hangs"])
def test_a_failed_engine_is_blind_until_a_fresh_one_takes_over(run_until, fault):
    reports = run_until([Faulty(fault), PoseEngine(SETTINGS)], lambda _, report: report.state != "blind")
    assert reports[-1].counters["engine_restarts"] == 1
    assert reports[-1].state in ("ok", "degraded")


def test_after_three_fresh_engines_the_daemon_gives_up(run_until, caplog):
    reports = run_until([Faulty(crash) for _ in range(4)], lambda worker, _: worker.given_up)
    assert reports[-1].counters["engine_restarts"] == 3
    assert (reports[-1].state, reports[-1].reason) == ("blind", "RuntimeError: CUDA error: illegal address")
    assert len(caplog.records) < 10 < reports[-1].counters["engine_errors"]


def test_a_file_can_end_though_its_last_samples_went_with_a_hung_engine(run_until):
    engines = [Faulty(threading.Event().wait), PoseEngine(SETTINGS)]
    assert run_until(engines, lambda worker, _: worker.idle, samples=3)[-1].counters["dropped"] == 3
