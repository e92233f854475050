"""How soon a frame must reach a snapshot. A snapshot costs more than fusing a frame, so they are shared."""

from airwatch.core.clock import MS

FAST_PERIOD_NS = 21 * MS  # 50 Hz, with jitter
_STILL_FAST_NS = 100 * MS  # so that a fast sensor that misses a frame is not kept waiting


class Cadence:
    """Each frame has a snapshot at once, unless a sensor of 50 Hz or more is about to bring one."""

    def __init__(self) -> None:
        self._captured_ns: dict[str, int] = {}
        self._fast_until_ns: dict[str, int] = {}

    def patience_ns(self, sensor: str, captured_ns: int, now_ns: int) -> int:
        if 0 < captured_ns - self._captured_ns.get(sensor, captured_ns) <= FAST_PERIOD_NS:
            self._fast_until_ns[sensor] = now_ns + _STILL_FAST_NS
        self._captured_ns[sensor] = captured_ns
        fast = [name for name, until_ns in self._fast_until_ns.items() if now_ns < until_ns]
        return FAST_PERIOD_NS if fast and sensor not in fast else 0
