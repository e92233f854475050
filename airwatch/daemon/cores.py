"""Sharing too few cores among the engines, so that a thermal frame is not kept waiting.

Threads that outnumber the cores take turns by the kernel's time slice, often while they hold the GIL. So thermal
engines and fusion keep cores of their own, and the other heavy engines queue for the rest. A lower priority would
not do: on a busy machine, its thread would hold the GIL for even longer.
"""

import os
import threading
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

from airwatch.core.clock import MS, SECOND, now_ns
from airwatch.engines.backends.onnx_runtime import before_batch

RANKS = {"depth": 0, "lidar": 0, "visible": 1, "smoke": 2}  # of those that queue; the lowest goes first
_LEASE_NS = 50 * MS  # an engine that keeps a core for longer may have hung
_LONGEST_WAIT_NS = 150 * MS
_THERMAL_FRAME_NS = 20 * MS  # a slower one is not waited for


class Cores:
    """It does nothing where each heavy engine can have a core."""

    def __init__(self, kinds: Sequence[str], cores: Collection[int]) -> None:
        thermal, queueing = kinds.count("thermal"), sum(kind in RANKS for kind in kinds)
        self._scarce = 0 < thermal < len(cores) < thermal + queueing
        self._kept, self._shared = sorted(cores)[:thermal], sorted(cores)[thermal:]
        self._changed = threading.Condition()
        self._leases_ns: dict[int, int] = {}  # when each thread's turn runs out
        self._waiting = Counter[int]()  # by rank
        self._thermal_until_ns = 0

    def settle(self, kind: str) -> None:
        """Keep the calling thread, which is fusion's or an engine's of that kind, to its cores."""
        if self._scarce and kind in {"fusion", "thermal", *RANKS}:
            os.sched_setaffinity(0, self._shared if kind in RANKS else self._kept)

    @property
    def thermal_is_busy(self) -> bool:
        return now_ns() < self._thermal_until_ns

    @contextmanager
    def turn(self, kind: str, period_ns: int) -> Iterator[None]:
        """For one sample. It waits for a period at most, and gives way before each batch of a network."""
        if self._scarce and kind == "thermal":
            self._thermal_until_ns = now_ns() + _THERMAL_FRAME_NS
            try:
                yield
            finally:
                self._thermal_until_ns = 0
        elif self._scarce and kind in RANKS:
            rank, deadline_ns = RANKS[kind], now_ns() + min(period_ns, _LONGEST_WAIT_NS)
            self._queue(rank, deadline_ns)
            before_batch.set(lambda: self._queue(rank, deadline_ns))
            try:
                yield
            finally:
                with self._changed:
                    self._leave()
        else:
            yield

    def _queue(self, rank: int, deadline_ns: int) -> None:
        with self._changed:
            if threading.get_ident() not in self._leases_ns or self._is_outranked(rank):
                self._leave()
                self._waiting[rank] += 1
                while (now := now_ns()) < deadline_ns:
                    ends_ns = [end_ns for end_ns in self._leases_ns.values() if end_ns > now]
                    if len(ends_ns) < len(self._shared) and not self._is_outranked(rank):
                        break
                    self._changed.wait((min([deadline_ns, *ends_ns]) - now) / SECOND)
                self._waiting[rank] -= 1
                self._changed.notify_all()
            self._leases_ns[threading.get_ident()] = now_ns() + _LEASE_NS

    def _is_outranked(self, rank: int) -> bool:
        return any(self._waiting[better] for better in range(rank))

    def _leave(self) -> None:
        self._leases_ns.pop(threading.get_ident(), None)
        self._changed.notify_all()
