"""The threads that compute: one for each engine, and one for fusion."""

import logging
import os
import threading
from collections import deque
from concurrent.futures import Future
from contextlib import closing
from typing import NamedTuple

from airwatch.core.clock import SECOND, now_ns
from airwatch.core.errors import AirwatchError, InputError
from airwatch.core.messages.commands import Order, Record
from airwatch.core.observations.base import Observation
from airwatch.core.ring import RingReader
from airwatch.core.samples import Sample
from airwatch.daemon.backlog import Backlog
from airwatch.daemon.cores import RANKS, Cores
from airwatch.daemon.pipeline import SNAPSHOT_PERIOD_NS, Pipeline
from airwatch.daemon.supervision import Inlet, describe
from airwatch.engines.base import Engine

log = logging.getLogger(__name__)

MAX_ENGINE_RESTARTS = 3
_STUCK_NS = 2 * SECOND
_LONGEST_REST_NS = SECOND // 4  # or it would seem to have stalled
_LAST_WORK_NS = SECOND // 4  # for what is waiting when the daemon stops


class _Errand(NamedTuple):
    order: Order | Record
    answer: Future[str]


class FusionWorker:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        kinds = [channel.settings.kind for channel in pipeline.channels.values()]
        self.cores = Cores(kinds, os.sched_getaffinity(0))
        self._put_off: list[tuple[str, Observation]] = []
        self._backlog, self._errands = Backlog(pipeline.channels), deque[_Errand]()
        self._arrival = threading.Condition(threading.Lock())
        self._finish_by_ns: int | None = None
        self.advanced_ns = now_ns()

    def submit(self, sensor: str, observation: Observation) -> bool:
        """False if fusion is too far behind with that sensor to take it."""
        with self._arrival:
            self._arrival.notify()
            return self._backlog.add(sensor, observation, now_ns())

    def order(self, order: Order | Record) -> Future[str]:
        """Have fusion obey on its own thread. An order whose answer is cancelled in time is not carried out."""
        with self._arrival:
            self._arrival.notify()
            self._errands.append(errand := _Errand(order, Future()))
        return errand.answer

    def finish(self) -> None:
        with self._arrival:
            self._arrival.notify()
            self._finish_by_ns = now_ns() + _LAST_WORK_NS

    def run(self, _: threading.Event) -> None:
        pipeline = self._pipeline
        self.cores.settle("fusion")
        try:
            while self._finish_by_ns is None or (self._backlog and now_ns() < self._finish_by_ns):
                with self._arrival:
                    if not (self._backlog or self._errands or self._finish_by_ns):
                        self._arrival.wait(max(pipeline.next_tick_ns - now_ns(), 0) / SECOND)
                while self._errands:
                    self._obey(self._errands.popleft())
                self._catch_up()
                if now_ns() >= pipeline.next_tick_ns:
                    self._fuse_put_off()
                self.advanced_ns = now_ns()
                pipeline.tick(self.advanced_ns)
            self._fuse_put_off()
        finally:
            pipeline.finish(now_ns())

    def _catch_up(self) -> None:
        until_ns = now_ns() + SNAPSHOT_PERIOD_NS  # late is better than silent
        while self._backlog and (began_ns := now_ns()) < until_ns:
            with self._arrival:
                sensor, observation = self._backlog.take()
            self._fuse(sensor, observation)
            with self._arrival:
                self._backlog.charge(sensor, now_ns() - began_ns)

    def _fuse(self, sensor: str, observation: Observation) -> None:
        """Fusion shares the thermal engine's core and the GIL, so other engines' frames wait for its frame."""
        if not self.cores.thermal_is_busy:
            self._fuse_put_off()
        elif self._pipeline.channels[sensor].settings.kind in RANKS:
            self._put_off.append((sensor, observation))
            return
        self._pipeline.fuse(sensor, observation, now_ns(), publish=False)

    def _fuse_put_off(self) -> None:
        while self._put_off:
            self._pipeline.fuse(*self._put_off.pop(0), now_ns(), publish=False)

    def _obey(self, errand: _Errand) -> None:
        if errand.answer.set_running_or_notify_cancel():
            try:
                errand.answer.set_result(self._pipeline.obey(errand.order, now_ns()))
            except AirwatchError as error:
                errand.answer.set_exception(error)


class EngineWorker:
    """Runs a sensor's engine on its ring. A thread that is stuck is abandoned for a fresh one."""

    def __init__(self, inlet: Inlet, engine: Engine, fusion: FusionWorker) -> None:
        self._inlet, self._fusion, self._monitor = inlet, fusion, inlet.channel.monitor
        self._unanswered_since_ns: int | None = None
        self._logged_ns = 0
        self._done = 0  # samples of the ring that have been dealt with
        self.given_up = False
        self._start(engine)

    @property
    def idle(self) -> bool:
        return self._done >= self._inlet.ring.written or self.given_up

    def check(self) -> None:
        """Replace an engine that has hung, or failed on every sample, for too long."""
        since_ns = self._unanswered_since_ns
        if (
            since_ns is None
            or now_ns() - since_ns < max(_STUCK_NS, 2 * self._monitor.timeout_ns)
            or self.given_up
        ):
            return
        self.stop()
        cause = self._monitor.engine_fault or "Its engine has hung."
        self.given_up = self._monitor.counters["engine_restarts"] >= MAX_ENGINE_RESTARTS
        log.error(
            "%s: %s %s",
            self._monitor.name,
            cause,
            "Giving up." if self.given_up else "Restarting the engine.",
        )
        self._monitor.engine_fault = cause
        if not self.given_up:
            self._monitor.counters["engine_restarts"] += 1
            self._start(None)
            written = self._inlet.ring.written  # the fresh thread starts after these
            self._inlet.lose(max(written - self._done, 0))
            self._done = max(self._done, written)

    def stop(self) -> None:
        self._retired.set()
        self._inlet.written.set()

    def _start(self, engine: Engine | None) -> None:
        self._retired = threading.Event()
        # Making an engine may take much longer than running it.
        self._unanswered_since_ns = None if engine else now_ns() + 30 * SECOND
        arguments = (engine, RingReader(str(self._inlet.ring.path)), self._retired)
        threading.Thread(
            target=self._run, args=arguments, name=f"{self._monitor.name}-engine", daemon=True
        ).start()

    def _run(self, engine: Engine | None, ring: RingReader, retired: threading.Event) -> None:
        self._fusion.cores.settle(self._monitor.kind)
        try:
            with ring, closing(engine or self._inlet.channel.make_engine()) as ready:
                if not retired.is_set():
                    self._unanswered_since_ns = None
                self._consume(ready, ring, retired)
        except Exception as error:
            if not retired.is_set():
                self._fail(error)
                self._unanswered_since_ns = now_ns()

    def _consume(self, engine: Engine, ring: RingReader, retired: threading.Event) -> None:
        read = ring.read_newest if self._inlet.channel.kind.newest_only else ring.read_next
        observed_seq, rested_ns = -2, 0
        while not retired.is_set():
            self._inlet.written.clear()
            missed = ring.missed
            if (sample := read()) is None:
                if now_ns() - (self._monitor.received_ns or 0) > self._monitor.timeout_ns:
                    self._unanswered_since_ns = None  # with nothing to answer, it is not stuck
                self._inlet.written.wait(0.1)
                continue
            skipped, waiting = ring.missed - missed, self._inlet.ring.written - sample.seq - 1
            self._inlet.lose(skipped)
            self._monitor.taken(now_ns(), skipped, waiting)
            began_ns = now_ns()
            resting = sample.seq == observed_seq + 1 or began_ns < rested_ns
            if self._monitor.shed == "all" or (self._monitor.shed and resting):
                self._monitor.counters["shed"] += 1
            else:
                self._observe(engine, sample, retired)
                # At half, it rests as long as it worked: a slow engine skips every second frame anyway.
                observed_seq, rested_ns = sample.seq, now_ns() + min(now_ns() - began_ns, _LONGEST_REST_NS)
            self._done = max(self._done, sample.seq + 1)

    def _observe(self, engine: Engine, sample: Sample, retired: threading.Event) -> None:
        if self._monitor.device_blind:
            return
        self._unanswered_since_ns = self._unanswered_since_ns or now_ns()
        try:
            with self._fusion.cores.turn(self._monitor.kind, self._inlet.channel.source.period_ns):
                observation = engine.observe(sample, self._inlet.cue)
        except Exception as error:
            if not retired.is_set():
                self._fail(error)
                if isinstance(error, InputError):  # a fresh engine would refuse the sample too
                    self._unanswered_since_ns = None
            return
        if not retired.is_set():
            self._unanswered_since_ns = self._monitor.engine_fault = None
            if not self._fusion.submit(self._monitor.name, observation):
                self._inlet.lose(1)

    def _fail(self, error: Exception) -> None:
        self._monitor.engine_fault = describe(error)
        self._monitor.counters["engine_errors"] += 1
        if now_ns() - self._logged_ns > 10 * SECOND:  # it may repeat at frame rate
            self._logged_ns = now_ns()
            log.error("%s: %s", self._monitor.name, self._monitor.engine_fault)
