"""A recording through fusion again. No source is opened here, and no link."""

import hashlib
import logging
from collections import Counter, defaultdict, deque
from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing

import msgspec
from msgspec.structs import replace

from airwatch.core.clock import MS, SECOND
from airwatch.core.errors import InputError
from airwatch.core.messages import Health, SensorHealth, Tracks
from airwatch.core.messages.commands import AnyCommand, Order
from airwatch.core.observations.base import Observation
from airwatch.core.recording.entries import Checked, Commanded, Entry, Observed, Published, Sampled, Stepped
from airwatch.core.recording.reader import Recording
from airwatch.core.recording.samples import StoredSample
from airwatch.core.ring import RingWriter
from airwatch.daemon.comparison import Comparison
from airwatch.daemon.config import Config
from airwatch.daemon.pipeline import Fuser
from airwatch.daemon.relations import camera_owners
from airwatch.daemon.sensors import KINDS
from airwatch.engines.base import Engine
from airwatch.outputs.base import Output

log = logging.getLogger(__name__)

_RECENT_SAMPLES = 256  # of each sensor: as many as can be captured before the first of them is observed
_STRETCH_NS = 500 * MS
_PICTURE_LIFE_NS = 3 * SECOND


class Views:
    """Recorded pictures in rings, where a viewer looks for a daemon's."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self._rings: dict[str, RingWriter] = {}
        self._written_ns: dict[str, int] = {}

    def show(self, entry: Sampled) -> None:
        sample, ring = entry.stored.load(), self._rings.get(entry.sensor)
        if ring and ring.slot_bytes < sample.data.nbytes:
            self._rings.pop(entry.sensor).close()
        if entry.sensor not in self._rings:
            name, size = f"{self._prefix}-{entry.sensor}", max(sample.data.nbytes, 1)
            self._rings[entry.sensor] = RingWriter(name, slot_bytes=size, slots=4)
        ring, self._written_ns[entry.sensor] = self._rings[entry.sensor], entry.now_ns
        ring.written = sample.seq  # so that it bears the number that its detections have
        ring.write(sample.t_ns, sample.data)

    def ring(self, sensor: str, now_ns: int) -> str | None:
        fresh = sensor in self._rings and now_ns - self._written_ns[sensor] < _PICTURE_LIFE_NS
        return self._rings[sensor].path.name if fresh else None

    def close(self) -> None:
        for ring in self._rings.values():
            ring.close()


class Replay:
    """`engines` names the sensors whose engines run again, wherever the recording has their samples."""

    def __init__(
        self,
        recording: Recording,
        config: Config,
        outputs: Sequence[Output] = (),
        engines: Sequence[str] = (),
        views: Views | None = None,
    ) -> None:
        self._recording, self._config, self._rerun, self._views = recording, config, engines, views
        run = (recording.flight.run_id, config.tracking, config.alerts, config.leader, list(engines))
        self._fuser = Fuser(
            config, outputs, "replay", hashlib.sha256(msgspec.msgpack.encode(run)).hexdigest()[:16]
        )
        self._comparison = Comparison(recording.start_ns)
        self.verdict = self._comparison.verdict
        self.observations, self.observed_again = Counter[str](), Counter[str]()
        self._engines: dict[str, Engine] = {}
        self._recent = defaultdict[str, deque[StoredSample]](lambda: deque(maxlen=_RECENT_SAMPLES))
        self._owners = camera_owners(config.sensors)
        self._stretch_ends_ns: dict[str, int] = {}
        self._sensors: list[SensorHealth] = []
        self._utc_offset_ns: int | None = None
        self._fuser.utc_offset_ns = lambda: self._utc_offset_ns

    def run(self) -> Generator[Entry, None, None]:
        """Yields each entry just before it takes effect, so that the caller sets the pace."""
        now_ns, config = self._recording.start_ns, self._config
        with ExitStack() as held:
            for name in self._rerun:
                engine = KINDS[config.sensors[name].kind].make_engine(config.sensors[name], config.inference)
                self._engines[name] = held.enter_context(closing(engine))
            try:
                for entry in self._recording.entries():
                    yield entry
                    now_ns = max(now_ns, entry.now_ns) if isinstance(entry, Stepped) else now_ns
                    self._apply(entry)
            except (GeneratorExit, KeyboardInterrupt, InputError):
                self._end(now_ns)
                raise
            self._end(now_ns)

    def sample_of(self, entry: Observed) -> StoredSample | None:
        """What it was made from, if that was recorded."""
        frame = getattr(entry.observation, "frame", None)
        for stored in reversed(self._recent[entry.sensor]):
            if stored.t_ns == entry.observation.t_ns if frame is None else stored.seq == frame:
                return stored
        # A shared camera's frames bear its owner's numbers.
        shared = self._recent.get(self._owners.get(entry.sensor, ""), ())
        return next((stored for stored in shared if stored.t_ns == entry.observation.t_ns), None)

    def _apply(self, entry: Entry) -> None:
        if isinstance(entry, Observed | Sampled) and entry.sensor not in self._config.sensors:
            raise InputError(
                f"{self._recording.path} names a sensor that it does not describe; use another copy."
            )
        match entry:
            case Stepped(now_ns, sensors):
                self._step(now_ns, sensors)
            case Observed():
                self.observations[entry.sensor] += 1
                if observation := self._observe(entry):
                    self._fuser.add(entry.sensor, observation)
            case Checked(now_ns, checksum):
                self._comparison.check(now_ns, checksum)
            case Published(_, Tracks() as snapshot):
                self._comparison.compare(snapshot)
            case Published(_, Health() as health):
                self._utc_offset_ns = health.utc_offset_ns
            case Commanded(now_ns, command):
                self._obey(now_ns, command)
            case Sampled(_, sensor, stored):
                recent = self._recent[sensor]
                recent.append(stored)
                while stored.t_ns - recent[0].t_ns > _PICTURE_LIFE_NS:
                    recent.popleft()
                if self._views and KINDS[self._config.sensors[sensor].kind].newest_only:
                    self._views.show(entry)

    def _step(self, now_ns: int, sensors: list[SensorHealth] | None) -> None:
        if sensors is not None:
            # The flight's own rings may now hold a running daemon's pictures.
            sensors = [
                replace(s, ring=self._views.ring(s.name, now_ns) if self._views else None) for s in sensors
            ]
            self._sensors = sensors
        self._comparison.replayed = self._fuser.step(now_ns, sensors)

    def _observe(self, entry: Observed) -> Observation | None:
        sensor, engine = entry.sensor, self._engines.get(entry.sensor)
        if engine is None:
            return entry.observation
        if (stored := self.sample_of(entry)) is None:
            # Between two recorded pictures, what the flight's engine saw would drown what this one sees.
            return None if entry.now_ns < self._stretch_ends_ns.get(sensor, 0) else entry.observation
        self._stretch_ends_ns[sensor] = entry.now_ns + _STRETCH_NS
        self.observed_again[sensor] += 1
        flown_s, latency_s = (
            self._recording.flight.config["sensors"][sensor].get("latency_s", 0),
            self._config.sensors[sensor].latency_s,
        )
        t_ns = stored.t_ns + round(flown_s * SECOND) - round(latency_s * SECOND)
        sample = stored.load()._replace(t_ns=t_ns, seq=getattr(entry.observation, "frame", stored.seq))
        return engine.observe(sample, self._fuser.cue_for(sensor))

    def _obey(self, now_ns: int, command: AnyCommand) -> None:
        try:
            answer = self._fuser.direct(command, now_ns) if isinstance(command, Order) else ""
        except InputError as error:
            answer = str(error)
        elapsed_s = (now_ns - self._recording.start_ns) / SECOND
        log.info("%9.1f s  %a%s", elapsed_s, command, answer and f" {answer!a}")

    def _end(self, now_ns: int) -> None:
        """Tell subscribers that nothing is watching any more, if the flight never could."""
        if any(sensor.state != "ended" for sensor in self._sensors):
            self._step(now_ns, [replace(sensor, state="ended", reason=None) for sensor in self._sensors])
