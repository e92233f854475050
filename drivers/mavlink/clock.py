"""The autopilot's time since boot, mapped onto our clock."""

from collections import deque
from typing import NamedTuple

from airwatch.core.clock import MS, SECOND
from airwatch.core.device_clock import DeviceClock

_KEPT = 8  # requests, and answers
_LIFE_NS = 10 * SECOND  # by then, two poor crystals have drifted a millisecond apart
_MAX_DELAY_NS = 5 * SECOND


class _Exchange(NamedTuple):
    round_trip_ns: int
    offset_ns: int
    t_ns: int


class AutopilotClock:
    """By the quickest recent TIMESYNC exchange, or else by the least delay seen.

    The least delay alone is late by the link's fixed latency, which only a round trip can measure.
    """

    def __init__(self) -> None:
        self._asked = deque[int](maxlen=_KEPT)
        self._exchanges = deque[_Exchange](maxlen=_KEPT)
        self._fallback = DeviceClock()
        self.round_trip_ns: int | None = None  # of the exchange in use

    def ask(self, t_ns: int) -> None:
        self._asked.append(t_ns)

    def answer(self, asked_ns: int, boot_ns: int, arrival_ns: int) -> None:
        if asked_ns not in self._asked:  # every component on the link sees every answer
            return
        self._asked.remove(asked_ns)
        new = _Exchange(arrival_ns - asked_ns, (asked_ns + arrival_ns) // 2 - boot_ns, arrival_ns)
        if any(
            abs(old.offset_ns - new.offset_ns) > (old.round_trip_ns + new.round_trip_ns) // 2 + 5 * MS
            for old in self._exchanges
        ):  # both cannot be true, so its clock has stepped
            self._exchanges.clear()
        self._exchanges.append(new)

    def map(self, boot_ns: int, arrival_ns: int) -> int:
        """Never later than `arrival_ns`."""
        latest_ns = self._fallback.map(boot_ns, arrival_ns)
        best = min((e for e in self._exchanges if arrival_ns - e.t_ns < _LIFE_NS), default=None)
        # After a reboot, and from a bridge that answers on a clock of its own, the offset is not this clock's.
        if best is None or abs(latest_ns - boot_ns - best.offset_ns) > _MAX_DELAY_NS:
            self.round_trip_ns = None
            return latest_ns
        self.round_trip_ns = best.round_trip_ns
        return min(boot_ns + best.offset_ns, latest_ns)
