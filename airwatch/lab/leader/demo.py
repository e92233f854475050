"""The formation in real time: the daemon reads emulated devices, and a subscriber flies the follower."""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from subprocess import Popen

from airwatch.client import Client, send_command
from airwatch.core.arrays import Array
from airwatch.core.clock import SECOND, now_ns
from airwatch.core.errors import AirwatchError
from airwatch.core.messages import Leader
from airwatch.core.settings.leader import LeaderSettings
from airwatch.lab.leader.log import Log, next_order
from airwatch.lab.rig import start_daemon
from airwatch.sim.devices import RingCamera, SerialDevice
from airwatch.sim.ellipse import encode_epoch
from airwatch.sim.formation import FRAME_HZ, INS_HZ, WIDTH_M, Formation, Plan, tables
from airwatch.sim.maestro import MaestroPort


class _Live:
    """The world, which whichever thread comes first moves on to the present."""

    def __init__(self, plan: Plan) -> None:
        self.world, self._lock = Formation(plan), threading.Lock()
        self.first_frame = self.world.exposure()()
        self.start_ns = now_ns()

    @contextmanager
    def now(self) -> Iterator[Formation]:
        with self._lock:
            self.world.advance((now_ns() - self.start_ns) / SECOND)
            yield self.world

    def talk(self, _: float, heard: bytes) -> bytes:
        with self.now() as world:
            return world.board.feed(heard)


class _Camera(RingCamera):
    def __init__(self, live: _Live) -> None:
        super().__init__(
            lambda _: live.first_frame, SECOND / FRAME_HZ, live.start_ns, f"airwatch-sim-{os.getpid()}"
        )
        self._live, self._taken_s = live, 0.0

    def _deliver(self, t_ns: int, data: Array) -> None:
        with self._live.now() as world:
            t_s, render = world.t_s, world.exposure()
        if t_s - self._taken_s > 0.5 / FRAME_HZ:  # a camera that has fallen behind skips
            self._taken_s = t_s
            super()._deliver(self._live.start_ns + round(t_s * SECOND), render())


class _Ins(SerialDevice):
    def __init__(self, live: _Live) -> None:
        super().__init__(lambda _: b"", SECOND / INS_HZ, live.start_ns)
        self._live, self._taken_ns = live, -1

    def _deliver(self, t_ns: int, data: bytes) -> None:
        with self._live.now() as world:
            state = world.ownship()
        if state.t_ns > self._taken_ns:
            self._taken_ns = state.t_ns
            super()._deliver(t_ns, encode_epoch(state))


@contextmanager
def fly_formation(endpoint: str | None) -> Iterator[tuple[Popen[bytes], str, Log]]:
    live, stop = _Live(Plan()), threading.Event()
    log = Log(live.world, LeaderSettings(width_m=WIDTH_M))
    with ExitStack() as held:
        camera, ins = held.enter_context(_Camera(live)), held.enter_context(_Ins(live))
        gimbal = held.enter_context(MaestroPort(live.talk, live.start_ns))
        daemon, address = held.enter_context(
            start_daemon(tables(camera.source, ins.source, gimbal.source), endpoint)
        )
        pilot = threading.Thread(target=_fly, args=(live, log, address, stop), daemon=True)
        pilot.start()
        held.callback(pilot.join)
        held.callback(stop.set)
        yield daemon, address, log


def _fly(live: _Live, log: Log, endpoint: str, stop: threading.Event) -> None:
    """It also plays the operator until the formation is under way. From then on, `airwatch ctl` has the say."""
    with Client(endpoint, [Leader.topic]) as client:
        while not stop.is_set():
            with suppress(
                AirwatchError
            ):  # silence, which the follower answers by holding, or a refused order
                message = client.newest(Leader, 0.2).message
                with live.now() as world:
                    world.order(message, (now_ns() - message.t_ns) / SECOND)
                    if message.command == "follow":
                        world.go()
                    log.add(message)
                if not message.following and not world.flown_s and (order := next_order(message)):
                    send_command(order, endpoint)
