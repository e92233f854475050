"""Logging that cannot hold the daemon up: a stalled terminal or journal loses lines instead."""

import logging
import os
import queue
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_MAX_WAITING_LINES = 256
_FLUSH_S = 0.2


@contextmanager
def log_without_blocking(counters: Counter[str]) -> Iterator[None]:
    lines = queue.SimpleQueue[str | None]()

    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if lines.qsize() < _MAX_WAITING_LINES:
                lines.put(self.format(record))
            else:
                counters["log_lines_dropped"] += 1

    def write() -> None:
        for line in iter(lines.get, None):
            with suppress(OSError):  # not through sys.stderr, whose lock would then hang the exit
                os.write(2, f"{line}\n".encode(errors="backslashreplace"))

    writer = threading.Thread(target=write, name="log", daemon=True)
    writer.start()
    blocking, logging.root.handlers = logging.root.handlers, [Handler()]
    try:
        yield
    finally:
        logging.root.handlers = blocking
        lines.put(None)
        writer.join(_FLUSH_S)
