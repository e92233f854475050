"""A ring that another process writes: how users add a sensor of their own."""

import threading
from collections import deque
from collections.abc import Callable
from itertools import pairwise

from airwatch.core.arrays import Array
from airwatch.core.clock import MS, SECOND, now_ns
from airwatch.core.errors import DeviceError
from airwatch.core.ring import RingReader
from airwatch.core.samples import Sample
from airwatch.drivers.base import BlockingSource, Link

_POLL_NS, _LONGEST_NAP_NS = MS, 25 * MS
_REMEMBERED = 8  # samples


class RingSource(BlockingSource):
    def __init__(
        self,
        source: str,
        slot_bytes: int,
        period_ns: int,
        prepare: Callable[[Array], Array] = lambda data: data,
    ) -> None:
        self._name, self._prepare = source.removeprefix("ring:"), prepare
        self.slot_bytes, self.period_ns = slot_bytes, period_ns

    def read_until_stopped(self, link: Link, stop: threading.Event) -> None:
        with RingReader(self._name) as ring:
            missed, captured_ns = 0, deque[int](maxlen=_REMEMBERED)
            while not stop.is_set():
                if sample := ring.read_next():
                    if not -SECOND // 10 < now_ns() - sample.t_ns < 5 * SECOND:
                        raise DeviceError(
                            f"The times in {ring.path} are not current; stamp with time.monotonic_ns()."
                        )
                    link.lose(ring.missed - missed)
                    missed = ring.missed
                    captured_ns.append(sample.t_ns)
                    self._deliver(link, sample)
                elif ring.replaced:
                    raise DeviceError(f"The writer of {ring.path} has closed it; start that program again.")
                else:
                    stop.wait(_nap_ns(captured_ns) / SECOND)

    def _deliver(self, link: Link, sample: Sample) -> None:
        link.put(sample.t_ns, self._prepare(sample.data))


def _nap_ns(captured_ns: deque[int]) -> int:
    """Each poll takes the GIL from an engine, and the next sample cannot come before it is captured."""
    if len(captured_ns) < _REMEMBERED:
        return _POLL_NS
    due_ns = captured_ns[-1] + min(later - earlier for earlier, later in pairwise(captured_ns))
    return min(max(due_ns - now_ns(), 0), _LONGEST_NAP_NS) + _POLL_NS // 2
