"""Keeping a sensor's samples coming: devices reopened, and files played at their own pace."""

import asyncio
import logging
import threading
from contextlib import suppress
from functools import partial

from airwatch.core.arrays import Array
from airwatch.core.clock import SECOND, now_ns
from airwatch.core.errors import AirwatchError, DeviceError
from airwatch.core.observations.base import Cue
from airwatch.core.ring import RingWriter
from airwatch.daemon.pipeline import Channel, Pipeline
from airwatch.drivers.base import DeviceSource, FileSource, run_blocking
from airwatch.drivers.paced import SharedCamera

log = logging.getLogger(__name__)

FIRST_RETRY_S, LAST_RETRY_S = 0.2, 3.0


class Inlet:
    """A sensor's ring as its driver sees it. It implements `drivers.base.Link`."""

    def __init__(self, channel: Channel, pipeline: Pipeline, ring: RingWriter) -> None:
        self.channel, self._pipeline, self.ring = channel, pipeline, ring
        self.written = threading.Event()
        self.reopen = asyncio.Event()
        self._lock = threading.Lock()  # an abandoned driver thread may still wake up beside its successor
        self._open = True
        self.sharers: list[SharedCamera] = []

    @property
    def cue(self) -> Cue:
        return self._pipeline.cue_for(self.channel.name)

    def put(self, t_ns: int, data: Array) -> None:
        with self._lock:
            if self._open:
                self.ring.write(t_ns - self.channel.latency_ns, data)
                self.channel.monitor.received(now_ns())
        self.written.set()
        for sharer in self.sharers:
            sharer.offer(t_ns, data)

    def lose(self, samples: int) -> None:
        with self._lock:
            self.channel.monitor.counters["dropped"] += samples

    def set_blind(self, reason: str | None) -> None:
        self.channel.monitor.device_blind = reason

    def set_degraded(self, reason: str | None) -> None:
        self.channel.monitor.device_degraded = reason

    def close(self) -> None:
        with self._lock:
            self._open = False
            self.ring.close()


async def supervise(inlet: Inlet, source: DeviceSource) -> None:
    """Read a device until cancelled, opening it again whenever it fails or falls silent."""
    monitor, delay_s = inlet.channel.monitor, FIRST_RETRY_S
    while True:
        opened_ns = now_ns()
        try:
            await _read_while_flowing(inlet, source)
        except Exception as error:
            fault = describe(error)
            if fault != monitor.device_fault:
                log.error("%s: %s", monitor.name, fault)
            monitor.device_fault, monitor.device_blind, monitor.device_degraded = fault, None, None
        if (monitor.received_ns or 0) - opened_ns > SECOND:
            delay_s = FIRST_RETRY_S
        with suppress(TimeoutError):
            await asyncio.wait_for(inlet.reopen.wait(), delay_s)
        delay_s = min(2 * delay_s, LAST_RETRY_S)
        monitor.counters["reopens"] += 1


async def _read_while_flowing(inlet: Inlet, source: DeviceSource) -> None:
    monitor, opened_ns = inlet.channel.monitor, now_ns()
    patience_ns = max(source.opening_ns, 2 * monitor.timeout_ns)
    inlet.reopen.clear()
    reading = asyncio.create_task(source.read(inlet))
    try:
        while not (await asyncio.wait([reading], timeout=0.2))[0]:
            if inlet.reopen.is_set():
                inlet.reopen.clear()
                raise DeviceError("Reopening, as commanded.")
            heard_ns = monitor.received_ns or 0
            if now_ns() > (
                heard_ns + 2 * monitor.timeout_ns if heard_ns > opened_ns else opened_ns + patience_ns
            ):
                raise DeviceError(
                    f"{inlet.channel.settings.source} sends no data; check its power and settings."
                )
        reading.result()
        raise DeviceError(f"{inlet.channel.settings.source} has closed; check its connection.")
    finally:
        reading.cancel()


async def play(inlet: Inlet, source: FileSource, start_ns: int) -> None:
    """Feed a file at the pace at which it was recorded."""
    await run_blocking(partial(_play, inlet, source, start_ns + inlet.channel.offset_ns), inlet.channel.name)


def _play(inlet: Inlet, source: FileSource, start_ns: int, stop: threading.Event) -> None:
    for sample in source.samples():
        if stop.wait((start_ns + sample.t_ns - now_ns()) / SECOND):
            return
        inlet.put(start_ns + sample.t_ns, sample.data)


def describe(error: Exception) -> str:
    return str(error) if isinstance(error, AirwatchError) else f"{type(error).__name__}: {error}"
