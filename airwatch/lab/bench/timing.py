"""How the suites take a time, and report it."""

import time
from collections.abc import Callable
from typing import SupportsFloat

from airwatch.core.clock import MS
from airwatch.lab.bench import Figure, figure


def spent_ms(work: Callable[..., object], *arguments: object, on_gpu: bool = False) -> float:
    """Processor time, which a busy machine does not inflate. A GPU's work shows only on the wall clock."""
    clock_ns = time.perf_counter_ns if on_gpu else time.thread_time_ns
    start_ns = clock_ns()
    work(*arguments)
    return (clock_ns() - start_ns) / MS


def in_ms(name: str, value_ms: SupportsFloat, target_ms: float | None = None) -> Figure:
    if target_ms is None:
        return Figure(name, round(float(value_ms), 4), "ms")
    return figure(name, float(value_ms), "ms", "<=", target_ms)
