"""Holding a replay to its flight's clock."""

from airwatch.core.clock import MS

_SLIP_NS = 500 * MS


class Pace:
    """Time is an argument. A replay that has fallen well behind goes on from there, and does not rush."""

    def __init__(self) -> None:
        self._lag_ns: int | None = None  # of the flight's clock behind this machine's

    def wait_ns(self, flight_ns: int, now_ns: int) -> int:
        lag_ns = now_ns - flight_ns
        if self._lag_ns is None or lag_ns - self._lag_ns > _SLIP_NS:
            self._lag_ns = lag_ns
        return max(self._lag_ns - lag_ns, 0)
