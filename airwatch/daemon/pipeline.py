"""The one pipeline: sources, engines, fusion and outputs, with no thread or clock of its own.

`live` drives it from devices in real time, and `lockstep` from files. `replay` drives its `Fuser` alone.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial

from airwatch.core.clock import MS, SECOND
from airwatch.core.errors import InputError
from airwatch.core.messages import Detections, Health, Message, Mode, Ownship, SensorHealth
from airwatch.core.messages.commands import AnyCommand, Order, Record
from airwatch.core.observations.base import Cue, Observation
from airwatch.core.observations.camera import CameraObservation
from airwatch.core.observations.points import PointsObservation
from airwatch.core.observations.smoke import SmokeObservation
from airwatch.core.samples import Sample
from airwatch.daemon.cadence import Cadence
from airwatch.daemon.config import Config
from airwatch.daemon.health import Monitor
from airwatch.daemon.sensors import KINDS
from airwatch.drivers.base import FileSource
from airwatch.drivers.terrain import load_terrain
from airwatch.engines.base import Engine
from airwatch.fusion.director import Director
from airwatch.fusion.landing.frames import smoke_detections
from airwatch.fusion.picture import Picture
from airwatch.outputs.base import Output
from airwatch.outputs.recorder import Recorder

SNAPSHOT_PERIOD_NS = 90 * MS  # at least ten a second, even when a wake-up is late
_HEALTH_PERIOD_NS = 2 * SNAPSHOT_PERIOD_NS


class _Overseen(Engine):
    def __init__(self, engine: Engine, tell: Callable[[Sample], None]) -> None:
        self._engine, self._tell, self.backend = engine, tell, engine.backend

    def observe(self, sample: Sample, cue: Cue) -> Observation:
        observation = self._engine.observe(sample, cue)
        self._tell(sample)
        return observation

    def close(self) -> None:
        self._engine.close()


class Channel:
    """One sensor's way through the pipeline."""

    def __init__(self, name: str, config: Config) -> None:
        self.name, self.settings, self._inference = name, config.sensors[name], config.inference
        self.kind = KINDS[self.settings.kind]
        self.source = self.kind.open_source(self.settings)
        self.monitor = Monitor(name, self.settings.kind, self.source, self.kind.newest_only)
        self.recorded = isinstance(self.source, FileSource) and not self.source.endless
        self.offset_ns = round(self.settings.offset_s * SECOND)
        self.latency_ns = round(self.settings.latency_s * SECOND)
        self.on_examined: Callable[[Sample], None] | None = None

    def make_engine(self) -> Engine:
        engine = self.kind.make_engine(self.settings, self._inference)
        self.monitor.backend = engine.backend
        return _Overseen(engine, self.on_examined) if self.on_examined else engine


class Fuser:
    """Fusion and the outputs. It opens no sensor, and its results follow from the calls made to it alone.

    So whatever fusion reads must come through `add`, `direct` or `step`, which is what a recording holds.
    """

    def __init__(self, config: Config, outputs: Sequence[Output], mode: Mode, run_id: str) -> None:
        kinds = {name: settings.kind for name, settings in config.sensors.items()}
        directed = config.leader is not None or "gimbal" in kinds.values()
        self._director = Director(config.sensors, config.leader) if directed else None
        self._picture = Picture(
            kinds, config.tracking, config.alerts, self._director, load_terrain(config.landing)
        )
        self._outputs, self._mode, self._run_id = outputs, mode, run_id
        self._sequence = Counter[str]()
        self._start_ns: int | None = None
        self._ownship_due_ns = self._health_due_ns = 0
        self._states: list[str] = []
        self._cue = Cue()
        self._own_cues: dict[str, Cue] = {}
        self.counters = Counter[str]()
        self.command_endpoint: str | None = None
        self.utc_offset_ns: Callable[[], int | None] = lambda: None

    def cue_for(self, sensor: str) -> Cue:
        return self._own_cues.get(sensor, self._cue)

    def direct(self, order: Order, now_ns: int) -> str:
        """Says what was done, or raises InputError."""
        if self._director is None:
            raise InputError("The daemon has no gimbal and no [leader] table; see docs/leader.md.")
        return self._director.obey(now_ns, order)

    def add(self, sensor: str, observation: Observation) -> Observation:
        """Returns it as it was fused."""
        observation = self._picture.add(sensor, observation)
        if isinstance(observation, CameraObservation | PointsObservation):
            self._publish(
                Detections(
                    t_ns=observation.t_ns,
                    sensor=sensor,
                    state=observation.state,
                    frame=observation.frame,
                    detections=observation.detections if isinstance(observation, CameraObservation) else [],
                    points=observation.points if isinstance(observation, PointsObservation) else [],
                )
            )
        elif isinstance(observation, SmokeObservation) and (found := smoke_detections(sensor, observation)):
            self._publish(found)
        return observation

    def step(self, now_ns: int, sensors: list[SensorHealth] | None) -> list[Message]:
        """Renew the cues. Given the sensors' health, publish the picture first, and return that."""
        messages = [] if sensors is None else self._publish_picture(now_ns, sensors)
        self._cue = self._picture.cue(now_ns)
        if self._director:
            self._own_cues = self._picture.own_cues(now_ns, self._cue)
        return messages

    def _publish_picture(self, now_ns: int, sensors: list[SensorHealth]) -> list[Message]:
        snapshot, alerts = self._picture.snapshot(now_ns, sensors)
        messages = [self._publish(message) for message in (snapshot, alerts) if message]
        if self._director:
            reports = self._director.report(now_ns, snapshot.ownship, snapshot.tracks, sensors)
            messages += map(self._publish, reports)
        if landing := self._picture.landing(now_ns, sensors):
            messages.append(self._publish(landing))
        if now_ns >= self._ownship_due_ns:
            self._publish(Ownship(t_ns=now_ns, state=snapshot.ownship))
            self._ownship_due_ns = now_ns + SNAPSHOT_PERIOD_NS
        previous, self._states = self._states, [sensor.state for sensor in sensors]
        if now_ns >= self._health_due_ns or previous != self._states:
            self._publish(self._health(now_ns, sensors))
            self._health_due_ns = now_ns + _HEALTH_PERIOD_NS
        return messages

    def _health(self, now_ns: int, sensors: list[SensorHealth]) -> Health:
        if self._start_ns is None:
            self._start_ns = now_ns
        warnings = self._picture.warnings(now_ns) + [
            fault for output in self._outputs if (fault := output.fault)
        ]
        counters: dict[str, float] = {**dict(self.counters), **self._picture.counters}
        for output in self._outputs:
            counters |= output.counters
        return Health(
            t_ns=now_ns,
            healthy=not warnings and all(sensor.state == "ok" for sensor in sensors),
            sensors=sensors,
            warnings=warnings,
            counters=counters,
            uptime_s=(now_ns - self._start_ns) / SECOND,
            utc_offset_ns=self.utc_offset_ns(),
            command_endpoint=self.command_endpoint,
        )

    def _publish(self, message: Message) -> Message:
        message.run_id, message.mode, message.seq = self._run_id, self._mode, self._sequence[message.topic]
        self._sequence[message.topic] += 1
        for output in self._outputs:
            output.send(message)
        return message


class Pipeline(Fuser):
    """`fuse`, `obey` and `tick` belong to one thread. Any thread may ask for a cue, or `note` a command."""

    def __init__(
        self, config: Config, outputs: Sequence[Output], mode: Mode, run_id: str, *, in_real_time: bool = True
    ) -> None:
        self.channels = {name: Channel(name, config) for name in config.sensors}
        # Subscribers must be able to tell recorded traffic from the sky outside.
        recorded = any(channel.recorded for channel in self.channels.values())
        super().__init__(config, outputs, "replay" if recorded and mode == "live" else mode, run_id)
        self._snapshot_due_ns, self._cadence = 0, Cadence()
        self.recorder = next((output for output in outputs if isinstance(output, Recorder)), None)
        if self.recorder:
            self.recorder.begin(run_id, self._mode, in_real_time=in_real_time)
            for name, channel in self.channels.items():
                if in_real_time and channel.kind.newest_only:
                    channel.on_examined = partial(self.recorder.examined, name)

    @property
    def next_tick_ns(self) -> int:
        return self._snapshot_due_ns

    def note(self, command: AnyCommand, now_ns: int) -> None:
        """Record a command. `obey` does so itself."""
        if self.recorder:
            self.recorder.commanded(command, now_ns)

    def obey(self, order: Order | Record, now_ns: int) -> str:
        """Says what was done, or raises AirwatchError. The next `tick` publishes the outcome."""
        self.note(order, now_ns)
        if not isinstance(order, Record):
            self._snapshot_due_ns = min(self._snapshot_due_ns, now_ns)
            return self.direct(order, now_ns)
        if self.recorder is None:
            raise InputError("The daemon does not record; add a [record] table, and restart it.")
        return self.recorder.obey(order, now_ns)

    def fuse(self, sensor: str, observation: Observation, now_ns: int, *, publish: bool = True) -> None:
        """Take in an observation. A caller that has more waiting may put the snapshot off until `tick`."""
        if self.recorder:
            observation = self.recorder.observed(sensor, observation, now_ns)
        observation = self.add(sensor, observation)
        self.channels[sensor].monitor.observed(observation, now_ns)
        if isinstance(observation, CameraObservation | PointsObservation):
            due_ns = now_ns + self._cadence.patience_ns(sensor, observation.t_ns, now_ns)
            self._snapshot_due_ns = min(self._snapshot_due_ns, due_ns)
        if publish:
            self.tick(now_ns)

    def tick(self, now_ns: int) -> None:
        """Publish whatever is due."""
        sensors = None
        if now_ns >= self._snapshot_due_ns:
            sensors = [channel.monitor.report(now_ns) for channel in self.channels.values()]
            self._snapshot_due_ns = now_ns + SNAPSHOT_PERIOD_NS
        if self.recorder:
            self.recorder.stepped(now_ns, sensors)
        if (messages := self.step(now_ns, sensors)) and self.recorder:
            self.recorder.checked(messages)

    def finish(self, now_ns: int) -> None:
        """Tell subscribers that nothing is watching any more."""
        for channel in self.channels.values():
            channel.monitor.ended = True
        self._snapshot_due_ns = now_ns
        self.tick(now_ns)
