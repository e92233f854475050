"""Progress of long work, on standard error so that `--json` output stays clean."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager

_Show = Callable[[str, float | None], None]  # given how far it is in words, and as a share if that is known

_BAR_PERIOD_S, _LINE_PERIOD_S = 0.1, 30.0


def progress[T](
    items: Iterable[T], description: str, share: Callable[[], float] | None = None
) -> Iterator[T]:
    """A bar on a terminal, and elsewhere a line now and then. Items of unknown number may say their `share`."""
    total = len(items) if isinstance(items, Sized) else None
    meter, period_s = (_bar, _BAR_PERIOD_S) if sys.stderr.isatty() else (_lines, _LINE_PERIOD_S)
    due_s = time.monotonic() + period_s
    with meter(description) as show:
        for count, item in enumerate(items, 1):
            yield item
            if (now_s := time.monotonic()) >= due_s:
                done, due_s = share() if share else count / total if total else None, now_s + period_s
                show(str(count) if done is None else f"{done:.0%}", done)


@contextmanager
def _lines(description: str) -> Iterator[_Show]:
    yield lambda words, _: print(f"{description}: {words}", file=sys.stderr)


@contextmanager
def _bar(description: str) -> Iterator[_Show]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeRemainingColumn

    columns = "{task.description}", BarColumn(), "{task.fields[words]}", TimeRemainingColumn()
    # What is printed meanwhile goes above the bar, unless it is bound for a file.
    with Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()
    ) as bar:
        task = bar.add_task(description, total=None, words="")
        yield lambda words, done: bar.update(
            task, total=None if done is None else 1, completed=done, words=words
        )
