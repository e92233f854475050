"""Observations that wait for fusion. Sensors share its time fairly, so one that floods it delays only itself."""

from collections import deque
from collections.abc import Iterable

from airwatch.core.clock import SECOND
from airwatch.core.observations.base import Observation

MAX_WAIT_NS = 2 * SECOND


class Backlog:
    """Start-time fair queueing: the next to be served is the sensor that has had least of fusion's time."""

    def __init__(self, sensors: Iterable[str]) -> None:
        self._waiting = {sensor: deque[tuple[int, Observation]]() for sensor in sensors}
        self._served_ns = dict.fromkeys(self._waiting, 0)
        self._level_ns = 0

    def __bool__(self) -> bool:
        return any(self._waiting.values())

    def add(self, sensor: str, observation: Observation, now_ns: int) -> bool:
        """False if that sensor is too far behind to take it."""
        waiting = self._waiting[sensor]
        if not waiting:  # time that it had no use for is not owed to it
            self._served_ns[sensor] = max(self._served_ns[sensor], self._level_ns)
        elif now_ns - waiting[0][0] > MAX_WAIT_NS:
            return False
        waiting.append((now_ns, observation))
        return True

    def take(self) -> tuple[str, Observation]:
        self._level_ns, _, sensor = min(
            (self._served_ns[name], waiting[0][0], name) for name, waiting in self._waiting.items() if waiting
        )
        return sensor, self._waiting[sensor].popleft()[1]

    def charge(self, sensor: str, spent_ns: int) -> None:
        self._served_ns[sensor] += spent_ns
