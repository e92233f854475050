"""The newest of what the daemon publishes. It subscribes only while someone looks."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from airwatch.client import AsyncClient, StaleError, Update
from airwatch.core.errors import AirwatchError
from airwatch.core.messages import Coverage, Detections, Gimbal, Health, Message, SensorHealth, Tracks

SUBSCRIBED = ("tracks", "detections", "health", "leader", "gimbal", "landing")
_LOOKS_KEPT = 16  # for each camera: a quarter of a second at 60 Hz
_RETRY_S = 0.5
_CATCH_UP_S = 0.2
_SILENT = "The daemon at {} sends nothing. Check that it is running."


class Heard[T: Message](NamedTuple):
    message: T
    sent_s: float  # on this process's clock

    @property
    def age_s(self) -> float:
        return time.monotonic() - self.sent_s


class Look(NamedTuple):
    """What was seen in one frame, and what was searched."""

    seen: Detections
    coverage: Coverage | None  # None for a camera that does not watch for traffic


class Feed:
    def __init__(self, subscribe: Callable[[], AsyncClient]) -> None:
        subscribe().close()  # a bad address is refused now
        self._subscribe, self._news = subscribe, asyncio.Event()
        self._watchers = 0
        self._following: asyncio.Task[None] | None = None
        self._forget("")

    def _forget(self, run_id: str) -> None:
        self.run_id = run_id
        self.snapshot: Heard[Tracks] | None = None
        self.health: Heard[Health] | None = None
        self.sensors: dict[str, SensorHealth] = {}
        self.others: dict[tuple[str, str], Heard[Message]] = {}  # by topic and gimbal
        self.looks: dict[str, deque[Look]] = {}
        self.problem: str | None = None
        self._seen: dict[str, Detections] = {}

    @contextmanager
    def watched(self) -> Iterator[None]:
        self._watchers += 1
        self._following = self._following or asyncio.create_task(self._follow())
        try:
            yield
        finally:
            self._watchers -= 1
            if not self._watchers:
                self._following.cancel()
                self._following = None
                self._forget("")

    async def until(self, condition: Callable[[], bool], timeout_s: float) -> None:
        """Wait for a message after which the condition holds, or else for the time to pass."""
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout_s):
                while not condition():
                    await self._news.wait()

    async def _follow(self) -> None:
        try:
            client = self._subscribe()
        except AirwatchError as error:  # its key file has gone since the start
            self.problem = str(error)
            return
        async with client:
            while True:
                try:
                    await self._catch_up(client)
                except AirwatchError as error:
                    silent = type(error) is StaleError  # its text gives a time, which would go out of date
                    self.problem = _SILENT.format(client.endpoint) if silent else str(error)
                    await asyncio.sleep(0 if silent else _RETRY_S)

    async def _catch_up(self, client: AsyncClient) -> None:
        """Read all that waits before anyone is told, so that a server short of processor time sends the newest."""
        self._keep(await client.receive())
        deadline_s = time.monotonic() + _CATCH_UP_S
        with suppress(StaleError):
            while time.monotonic() < deadline_s:
                self._keep(await client.receive(0))
        self._news.set()
        self._news.clear()
        await asyncio.sleep(0)

    def _keep(self, update: Update[Message]) -> None:
        message, sent_s = update.message, time.monotonic() - update.age_s
        if message.run_id != self.run_id:
            self._forget(message.run_id)
        self.problem = None
        if isinstance(message, Tracks):
            self.snapshot = Heard(message, sent_s)
            while self._seen:  # a snapshot follows each frame, and says what was searched in it
                name, seen = self._seen.popitem()
                coverage = next((each for each in message.coverage if each.sensor == name), None)
                self.looks.setdefault(name, deque(maxlen=_LOOKS_KEPT)).append(Look(seen, coverage))
        elif isinstance(message, Health):
            self.health = Heard(message, sent_s)
            self.sensors = {sensor.name: sensor for sensor in message.sensors}
        elif isinstance(message, Detections):
            if message.sensor in self.sensors:
                self._seen[message.sensor] = message
        elif not isinstance(message, Gimbal):
            self.others[message.topic, ""] = Heard(message, sent_s)
        elif message.sensor in self.sensors:
            self.others[message.topic, message.sensor] = Heard(message, sent_s)
