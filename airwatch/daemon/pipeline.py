"""The one pipeline: sources, engines, fusion and outputs, with no thread or clock of its own.

`live` drives it from devices in real time, and `lockstep` from files.
"""

from collections import Counter
from collections.abc import Callable, Sequence

from airwatch.core.clock import MS, SECOND
from airwatch.core.errors import InputError
from airwatch.core.messages import Detections, Health, Message, Mode, Ownship, SensorHealth
from airwatch.core.messages.commands import Order
from airwatch.core.observations.base import Cue, Observation
from airwatch.core.observations.camera import CameraObservation
from airwatch.core.observations.points import PointsObservation
from airwatch.daemon.config import Config
from airwatch.daemon.health import Monitor
from airwatch.daemon.sensors import KINDS
from airwatch.drivers.base import FileSource
from airwatch.engines.base import Engine
from airwatch.fusion.director import Director
from airwatch.fusion.picture import Picture
from airwatch.outputs.base import Output

SNAPSHOT_PERIOD_NS = 90 * MS  # at least ten a second, even when a wake-up is late
_HEALTH_PERIOD_NS = 2 * SNAPSHOT_PERIOD_NS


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

    def make_engine(self) -> Engine:
        engine = self.kind.make_engine(self.settings, self._inference)
        self.monitor.backend = engine.backend
        return engine


class Pipeline:
    """`fuse`, `obey` and `tick` belong to one thread. Any thread may ask for a cue."""

    def __init__(self, config: Config, outputs: Sequence[Output], mode: Mode, run_id: str) -> None:
        self.channels = {name: Channel(name, config) for name in config.sensors}
        kinds = {name: settings.kind for name, settings in config.sensors.items()}
        directed = config.leader is not None or "gimbal" in kinds.values()
        self._director = Director(config.sensors, config.leader) if directed else None
        self._picture = Picture(kinds, config.tracking, config.alerts, self._director)
        # Subscribers must be able to tell recorded traffic from the sky outside.
        recorded = any(channel.recorded for channel in self.channels.values())
        self._mode: Mode = "replay" if recorded and mode == "live" else mode
        self._outputs, self._run_id = outputs, run_id
        self._sequence = Counter[str]()
        self._start_ns: int | None = None
        self._snapshot_due_ns = self._ownship_due_ns = self._health_due_ns = 0
        self._states: list[str] = []
        self._cue = Cue()
        self._own_cues: dict[str, Cue] = {}
        self.counters = Counter[str]()
        self.command_endpoint: str | None = None
        self.utc_offset_ns: Callable[[], int | None] = lambda: None

    @property
    def next_tick_ns(self) -> int:
        return self._snapshot_due_ns

    def cue_for(self, sensor: str) -> Cue:
        return self._own_cues.get(sensor, self._cue)

    def obey(self, order: Order, now_ns: int) -> str:
        """Says what was done, or raises InputError. The next `tick` publishes the outcome."""
        if self._director is None:
            raise InputError("The daemon has no gimbal and no [leader] table; see docs/leader.md.")
        self._snapshot_due_ns = min(self._snapshot_due_ns, now_ns)
        return self._director.obey(now_ns, order)

    def fuse(self, sensor: str, observation: Observation, now_ns: int, *, publish: bool = True) -> None:
        """Take in an observation. A caller that has more waiting may put the snapshot off until `tick`."""
        observation = self._picture.add(sensor, observation)
        self.channels[sensor].monitor.observed(observation, now_ns)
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
            self._snapshot_due_ns = min(self._snapshot_due_ns, now_ns)
        if publish:
            self.tick(now_ns)

    def tick(self, now_ns: int) -> None:
        """Publish whatever is due."""
        if now_ns >= self.next_tick_ns:
            self._publish_picture(now_ns)
        self._cue = self._picture.cue(now_ns)
        if self._director:
            self._own_cues = self._picture.own_cues(now_ns, self._cue)

    def finish(self, now_ns: int) -> None:
        """Tell subscribers that nothing is watching any more."""
        for channel in self.channels.values():
            channel.monitor.ended = True
        self._publish_picture(now_ns)

    def _publish_picture(self, now_ns: int) -> None:
        sensors = [channel.monitor.report(now_ns) for channel in self.channels.values()]
        snapshot, alerts = self._picture.snapshot(now_ns, sensors)
        self._publish(snapshot)
        if alerts:
            self._publish(alerts)
        if self._director:
            for message in self._director.report(now_ns, snapshot.ownship, snapshot.tracks, sensors):
                self._publish(message)
        self._snapshot_due_ns = now_ns + SNAPSHOT_PERIOD_NS
        if now_ns >= self._ownship_due_ns:
            self._publish(Ownship(t_ns=now_ns, state=snapshot.ownship))
            self._ownship_due_ns = now_ns + SNAPSHOT_PERIOD_NS
        previous, self._states = self._states, [sensor.state for sensor in sensors]
        if now_ns >= self._health_due_ns or previous != self._states:
            self._publish(self._health(now_ns, sensors))
            self._health_due_ns = now_ns + _HEALTH_PERIOD_NS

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

    def _publish(self, message: Message) -> None:
        message.run_id, message.mode, message.seq = self._run_id, self._mode, self._sequence[message.topic]
        self._sequence[message.topic] += 1
        for output in self._outputs:
            output.send(message)
