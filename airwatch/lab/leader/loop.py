"""The formation, closed through the pipeline and its engines in simulated time."""

import tempfile
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path

from airwatch.core.arrays import Array
from airwatch.core.clock import SECOND
from airwatch.core.messages import Leader, Message
from airwatch.core.observations.base import Cue, Observation
from airwatch.core.samples import Sample, pack
from airwatch.core.settings.gimbal import GimbalSettings
from airwatch.daemon.config import load_config
from airwatch.daemon.pipeline import Pipeline
from airwatch.drivers.maestro import Exchange
from airwatch.lab.leader.log import Log, next_order
from airwatch.outputs.base import Output
from airwatch.sim.formation import FRAME_HZ, INS_HZ, STEP_HZ, Formation, Plan, tables

_LATENCY_STEPS = 5  # 33 ms from a frame's capture until fusion has it
_START_S = 15.0  # for the operator to get following on

Eye = Callable[[Formation, int, Cue], Observation]  # stands in for the renderer and the colour engine


class _Newest(Output):
    def __init__(self) -> None:
        self.messages: dict[str, Message] = {}

    def send(self, message: Message) -> None:
        self.messages[message.topic] = message

    def close(self) -> None:
        pass


class Loop:
    """No device is opened: the gimbal's bytes go straight to the emulated board."""

    def __init__(self, plan: Plan, leader_keys: str = "", eye: Eye | None = None) -> None:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "formation.toml")
            path.write_text(tables("ring:eye", "ring:ins", "/dev/null", leader_keys))
            config = load_config(path)
        gimbal, self._output = config.sensors["head"], _Newest()
        assert config.leader and isinstance(gimbal, GimbalSettings)
        self.settings, self.world, self._eye = config.leader, Formation(plan), eye
        self.pipeline, self.messages = (
            Pipeline(config, [self._output], "demo", "formation"),
            self._output.messages,
        )
        self.log, self._exchange = Log(self.world, config.leader), Exchange(gimbal)
        self._held = ExitStack()
        self._engines = {
            name: self._held.enter_context(closing(channel.make_engine()))
            for name, channel in self.pipeline.channels.items()
            if name != "eye" or eye is None
        }
        self._frame: Observation | None = None
        self._obeyed: Message | None = None
        self._steps = 0
        self.gimbal_plugged = True

    @property
    def t_ns(self) -> int:
        return SECOND + self._steps * SECOND // STEP_HZ

    def start(self) -> bool:
        """Select the leader and turn following on, as an operator would. False if it cannot be locked."""
        while self.world.t_s < _START_S:
            self.fly(0.1)
            leader = self.messages[Leader.topic]
            assert isinstance(leader, Leader)
            if leader.command == "follow":
                self.world.go()
                return True
            if order := next_order(leader):
                self.pipeline.obey(order, self.t_ns)
        return False

    def fly(self, duration_s: float) -> None:
        for _ in range(round(duration_s * STEP_HZ)):
            self._step()

    def close(self) -> None:
        self._held.close()

    def _step(self) -> None:
        world, pipeline = self.world, self.pipeline
        self._steps += 1
        world.advance(self._steps / STEP_HZ)
        t_ns, phase = self.t_ns, self._steps % (STEP_HZ // INS_HZ)
        if phase == 0:
            self._fuse("ins", self._observe("ins", pack(world.ownship())))
        elif phase == 1 and self.gimbal_plugged:
            request = self._exchange.request(t_ns, pipeline.cue_for("head").aim)
            if reading := self._exchange.reply(world.board.feed(request)):
                self._fuse("head", self._observe("head", pack(reading)))
        if self._frame and self._steps % (STEP_HZ // FRAME_HZ) == _LATENCY_STEPS % (STEP_HZ // FRAME_HZ):
            self._fuse("eye", self._frame)
        if self._steps % (STEP_HZ // FRAME_HZ) == 0:
            self._frame = (
                self._eye(world, t_ns, pipeline.cue_for("eye"))
                if self._eye
                else self._observe("eye", world.exposure()())
            )
        if (leader := self.messages.get(Leader.topic)) is not self._obeyed and isinstance(leader, Leader):
            self._obeyed = leader
            world.order(leader)
            self.log.add(leader, pipeline.cue_for("ins").alert_active)

    def _observe(self, name: str, data: Array) -> Observation:
        count = self.pipeline.channels[name].monitor.counters["samples"]
        return self._engines[name].observe(Sample(self.t_ns, data, count), self.pipeline.cue_for(name))

    def _fuse(self, name: str, observation: Observation) -> None:
        self.pipeline.channels[name].monitor.received(self.t_ns)
        self.pipeline.fuse(name, observation, self.t_ns)
