"""The one clock: integer nanoseconds of CLOCK_MONOTONIC. UTC is only an offset from it."""

import time

MS = 1_000_000
SECOND = 1_000_000_000


def now_ns() -> int:
    return time.monotonic_ns()


def utc_offset_ns() -> int:
    return time.time_ns() - time.monotonic_ns()
