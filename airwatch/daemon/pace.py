"""Holding a replay to its flight's clock."""

from msgspec.structs import replace

from airwatch.core.clock import MS
from airwatch.core.messages import Message

_SLIP_NS = 500 * MS  # half of what makes a message stale to a subscriber


class Pace:
    """Time is an argument. A `fast` replay never waits."""

    def __init__(self, fast: bool) -> None:
        self._fast, self._slips = fast, 0
        self._lag_ns: int | None = None  # of the flight's clock behind this machine's

    def wait_ns(self, flight_ns: int, now_ns: int) -> int:
        lag_ns = now_ns - flight_ns
        if self._lag_ns is None or (self._fast and lag_ns < self._lag_ns):
            self._lag_ns = lag_ns
        elif lag_ns - self._lag_ns > _SLIP_NS:
            self._lag_ns, self._slips = lag_ns, self._slips + 1
        return max(self._lag_ns - lag_ns, 0)

    def stamp(self, message: Message) -> Message:
        """A subscriber discards what lags behind the start of its run, so each slip begins a new one."""
        return replace(message, run_id=f"{message.run_id}-{self._slips}") if self._slips else message
