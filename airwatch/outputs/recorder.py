"""The flight recorder: all that fusion reads and publishes. Its thread only encodes; others compress and write."""

import logging
import threading
from collections import Counter, deque
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from typing import TYPE_CHECKING

from msgspec import DecodeError
from msgspec.structs import replace

from airwatch.core.clock import MS, SECOND, now_ns
from airwatch.core.encoding import to_msgpack
from airwatch.core.errors import AirwatchError
from airwatch.core.messages import TOPICS, Message, Mode, SensorHealth, Tracks
from airwatch.core.messages.commands import AnyCommand, Record
from airwatch.core.observations.base import Observation
from airwatch.core.recording import entries
from airwatch.core.recording.samples import StoredSample
from airwatch.core.samples import Sample
from airwatch.core.settings.record import RecordSettings
from airwatch.outputs.base import Output
from airwatch.outputs.sampler import RingTap, Sampler

if TYPE_CHECKING:
    from airwatch.outputs.flight_file import FlightFile

log = logging.getLogger(__name__)

MAX_WAITING_BYTES = 32_000_000  # of all but samples: about a minute's worth
MAX_SAMPLE_BACKLOG_BYTES = 64_000_000  # that wait or are not yet synced, beyond one alert's earlier pixels

_TRACKS_PERIOD_NS = 200 * MS  # the snapshots between are kept as checksums, and replay makes them again
_FLUSH_NS = 800 * MS
_WRITE_PERIOD_S = 0.1
_RAW_POLL_S = 0.01
_LOSS_SHOWN_NS = 5 * SECOND
_UNFIT = (DecodeError, NotImplementedError, ValueError, OverflowError)
_SLOW_DISK = "its disk is too slow"


class Recorder(Output):
    """In real time a slow disk costs samples and then entries, which are counted. Offline it only slows the run."""

    def __init__(self, settings: RecordSettings, flight: entries.Flight, imaging: Mapping[str, bool]) -> None:
        """`imaging` says of each sensor whether its samples are wanted around an alert."""
        from airwatch.outputs.flight_file import Folder  # mcap is slow to import

        self._sampler = Sampler(settings, imaging, self._keep, self._shed)
        self._ring_tap = RingTap(self._sampler, self._shed)
        self._folder, self._flight, self._in_real_time = Folder(settings), flight, False
        self._topics = [
            *(entries.FLIGHT, entries.STEPS, entries.CHECKSUMS, entries.COMMANDS),
            *(family + name for family in (entries.OBSERVATIONS, entries.SAMPLES) for name in imaging),
            *(entries.PUBLISHED + topic for topic in TOPICS),
        ]
        self._backlog_bytes = (
            MAX_SAMPLE_BACKLOG_BYTES + settings.alert_mb_per_s * settings.alert_margin_s * 1e6
        )
        self._decode = entries.observation_decoder()
        self._file: FlightFile | None = None
        self._lock = threading.Lock()  # over what waits, and what is counted
        self._waiting = deque[tuple[str, int, int, bytes]]()
        self._waiting_bytes = self._waiting_sample_bytes = self._number = 0
        self._counters = Counter[str](recording_lost=0, recorded_samples=0, recording_samples_shed=0)
        self._loss: tuple[int, str] | None = None
        self._stopped: str | None = None
        self._now_ns = self._flushed_ns = self._tracks_due_ns = 0
        self._alerts: object = None
        self._rings: dict[str, str] = {}
        self._closing, self._tapped = threading.Event(), threading.Event()
        # Set just after a snapshot: until the next frame, work here delays nothing.
        self._may_tap, self._may_write = threading.Event(), threading.Event()
        self._threads: list[threading.Thread] = []

    def begin(self, run_id: str, mode: Mode, *, in_real_time: bool) -> None:
        self._flight, self._in_real_time = replace(self._flight, run_id=run_id, mode=mode), in_real_time
        for work in (self._write, self._tap, self._sync) if self._in_real_time else ():
            self._threads.append(
                threading.Thread(target=self._guard, args=[work], name="recorder", daemon=True)
            )
            self._threads[-1].start()

    def observed(self, sensor: str, observation: Observation, now_ns: int) -> Observation:
        """Returns it as a replay will read it. Fuse that: a 32-bit float in its place would round otherwise."""
        self._now_ns = now_ns
        if self._stopped:
            return observation
        data = None
        with suppress(*_UNFIT):  # one that breaks its own types must not cost the flight its alerts
            observation, data = self._decode(encoded := to_msgpack(observation)), encoded
        self._queue(entries.OBSERVATIONS + sensor, now_ns, data)
        return observation

    def stepped(self, now_ns: int, sensors: list[SensorHealth] | None) -> None:
        """Before the step, so that one that fails can be replayed."""
        self._now_ns = now_ns
        self._add(entries.STEPS, now_ns, sensors)
        if sensors and not self._rings:
            self._rings = {sensor.name: sensor.ring for sensor in sensors if sensor.ring}

    def checked(self, messages: list[Message]) -> None:
        """After a step that published these."""
        if self._stopped:
            return
        self._add(entries.CHECKSUMS, self._now_ns, entries.checksum(messages))
        if not self._in_real_time:
            self._sampler.settle(self._now_ns)
            self._guard(lambda: self._drain(self._now_ns))
            return
        self._may_write.set()
        if self._sampler.due(self._now_ns):
            self._may_tap.set()

    def commanded(self, command: AnyCommand, now_ns: int) -> None:
        """From any thread."""
        self._add(entries.COMMANDS, now_ns, command)

    def sampled(self, sensor: str, sample: Sample, now_ns: int) -> None:
        """Offline, where there are no rings."""
        if not self._stopped:
            self._sampler.offer(sensor, sample, now_ns)

    def examined(self, sensor: str, sample: Sample) -> None:
        """From a camera engine's thread. It only keeps a reference, to the newest."""
        self._ring_tap.examined(sensor, sample)

    def obey(self, order: Record, now_ns: int) -> str:
        if self._stopped:
            raise AirwatchError(self._stopped)
        return self._sampler.obey(order, now_ns)

    def send(self, message: Message) -> None:
        if isinstance(message, Tracks):
            self._sampler.watch(message.alerts, self._now_ns)
            earlier, self._alerts = self._alerts, [(a.track_id, a.level) for a in message.alerts]
            if self._now_ns < self._tracks_due_ns and earlier == self._alerts:
                return
            self._tracks_due_ns = self._now_ns - self._now_ns % _TRACKS_PERIOD_NS + _TRACKS_PERIOD_NS
        self._add(entries.PUBLISHED + message.topic, self._now_ns, message)

    def close(self) -> None:
        self._closing.set()
        self._may_tap.set()
        if self._threads:
            self._threads[0].join(0.5)  # a dead disk must not hold up the exit
        else:
            self._guard(lambda: self._drain(self._now_ns))
            self._finish()

    @property
    def fault(self) -> str | None:
        recent = self._loss and self._now_ns - self._loss[0] < _LOSS_SHOWN_NS
        return self._stopped or (self._loss[1] if self._loss and recent else None)

    @property
    def counters(self) -> dict[str, float]:
        if not self._in_real_time:  # a run's output does not depend on whether it is recorded
            return {}
        return {
            **dict(self._counters),
            "recorded_bytes": self._file.size if self._file else 0,
            "recording_raw_sensors": 0 if self._stopped else len(self._sampler.raw(self._now_ns)),
        }

    def _add(self, topic: str, now_ns: int, value: object) -> None:
        if not self._stopped:
            data = None
            with suppress(*_UNFIT):
                data = to_msgpack(value)
            self._queue(topic, now_ns, data)

    def _queue(self, topic: str, now_ns: int, data: bytes | None) -> None:
        with self._lock:
            self._number += 1  # a gap tells a reader of a loss
            if data and self._waiting_bytes < MAX_WAITING_BYTES:
                self._waiting.append((topic, now_ns, self._number, data))
                self._waiting_bytes += len(data)
            else:
                self._counters["recording_lost"] += 1
                cause = _SLOW_DISK if data else f"one of {topic} cannot be encoded"
                self._loss = now_ns, f"The recording is losing entries, because {cause}."

    def _keep(self, sensor: str, stored: StoredSample) -> None:
        unsynced = self._file.size - self._file.synced if self._file else 0
        late = self._waiting_bytes > MAX_WAITING_BYTES / 8
        if self._in_real_time and (late or self._waiting_sample_bytes + unsynced > self._backlog_bytes):
            return self._shed(1, _SLOW_DISK)
        data = to_msgpack(stored)
        with self._lock:
            self._waiting.append((entries.SAMPLES + sensor, stored.t_ns, stored.seq, data))
            self._waiting_sample_bytes += len(data)
        return None

    def _shed(self, samples: int, cause: str = "they exceed `raw_mb_per_s` or the processor") -> None:
        with self._lock:
            self._counters["recording_samples_shed"] += samples
            if samples and "losing" not in (self.fault or ""):  # which is the worse news
                self._loss = self._now_ns, f"The recording is shedding samples, because {cause}."

    def _drain(self, clock_ns: int) -> None:
        from airwatch.outputs.flight_file import FlightFile

        if self._stopped or not (self._file or self._waiting):  # a start that is refused leaves no file
            return
        if self._file is None:
            self._file = FlightFile(self._folder, self._topics, self._flight.version)
            self._file.add(entries.FLIGHT, self._waiting[0][1], 0, to_msgpack(self._flight))
            self._flushed_ns = clock_ns - _FLUSH_NS
            log.info("Recording to %s.", self._file.path)
        for _ in range(len(self._waiting)):
            topic, _, _, data = entry = self._waiting.popleft()
            is_sample = topic.startswith(entries.SAMPLES)
            if kept := not is_sample or self._file.claim(len(data)):
                self._file.add(*entry)
            else:
                self._shed(1, "`quota_mb` or `min_free_mb` is nearly reached")
            with self._lock:
                self._counters["recorded_samples"] += is_sample and kept
                self._waiting_sample_bytes -= len(data) * is_sample
                self._waiting_bytes -= len(data) * (not is_sample)
        if clock_ns - self._flushed_ns >= _FLUSH_NS:
            self._flushed_ns = clock_ns
            self._file.flush()

    def _write(self) -> None:
        try:
            while not (self._closing.wait(_WRITE_PERIOD_S) or self._stopped):
                self._may_write.clear()
                self._may_write.wait(_WRITE_PERIOD_S / 2)
                self._drain(now_ns())
            self._tapped.wait(0.1)
            self._drain(now_ns())
        except Exception as error:
            self._stop(error)
        self._finish()

    def _tap(self) -> None:
        with closing(self._ring_tap) as tap:
            while not (self._closing.is_set() or self._stopped):
                self._may_tap.wait(_RAW_POLL_S if self._sampler.raw(now_ns()) else _WRITE_PERIOD_S)
                self._may_tap.clear()
                tap.poll(self._rings, now_ns())
        self._tapped.set()

    def _sync(self) -> None:
        """Apart from the writer, because a card can take seconds over it, which a kill would then lose."""
        while not (self._closing.wait(2 * _WRITE_PERIOD_S) or self._stopped):
            if self._file and self._file.synced < self._file.size:
                self._file.sync()

    def _finish(self) -> None:
        if self._file:
            self._guard(self._file.close)
        self._waiting.clear()

    def _guard(self, work: Callable[[], None]) -> None:
        try:
            work()
        except Exception as error:  # whatever it is, the flight goes on
            self._stop(error)

    def _stop(self, error: Exception) -> None:
        if not self._stopped:
            self._stopped = f"Recording has stopped: {getattr(error, 'strerror', None) or error}."
            log.error("%s", self._stopped)
