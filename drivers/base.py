"""What a driver is. A file is read as an iterator; a device is read by a task that the daemon supervises."""

import asyncio
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from itertools import chain, islice
from pathlib import Path
from typing import Protocol

from airwatch.core.arrays import Array
from airwatch.core.clock import SECOND
from airwatch.core.observations.base import Cue
from airwatch.core.samples import Sample

LONGEST_GAP_NS = 600 * SECOND  # between a file's stamps; a longer one is its recorder's clock being set


class Link(Protocol):
    """A driver's side of the daemon. It may be used from any one thread."""

    @property
    def cue(self) -> Cue: ...

    def put(self, t_ns: int, data: Array) -> None:
        """Copy a sample into the sensor's ring."""

    def lose(self, samples: int) -> None:
        """Report samples that never arrived."""

    def set_blind(self, reason: str | None) -> None:
        """Say that the device itself knows that it sees nothing. Its samples go unused until this is lifted."""

    def set_degraded(self, reason: str | None) -> None:
        """Say that the device still delivers, but that a part of it has failed."""


class Source:
    slot_bytes: int  # the largest sample
    period_ns: int  # expected time between samples
    opening_ns = 5 * SECOND  # how long a device may take over its first sample
    endless = False  # it is there for as long as the run lasts, and does not keep the run going

    @cached_property
    def counters(self) -> dict[str, float]:
        """Its own totals, for the health report."""
        return {}


class FileSource(Source, ABC):
    """Samples from time 0, as fast as they are asked for. Bad files are refused on construction."""

    @abstractmethod
    def samples(self) -> Iterator[Sample]: ...


class PeekedFile(FileSource):
    """A file whose first samples are needed on construction, and too costly to make twice."""

    _begun: Iterator[Sample] | None = None

    @abstractmethod
    def _read(self) -> Iterator[Sample]: ...

    def _peek(self, count: int) -> list[Sample]:
        rest = self._read()
        first = list(islice(rest, count))
        self._begun = chain(first, rest)
        return first

    def samples(self) -> Iterator[Sample]:
        begun, self._begun = self._begun, None
        return begun or self._read()


class DeviceSource(Source, ABC):
    @abstractmethod
    async def read(self, link: Link) -> None:
        """Open the device and feed `link` until cancelled. Raise DeviceError or OSError when it fails.

        Silence needs no deadline here: the supervisor cancels a task that delivers nothing.
        """


class BlockingSource(DeviceSource):
    """A device whose library has only calls that block, and which is therefore read on a thread."""

    async def read(self, link: Link) -> None:
        await run_blocking(partial(self.read_until_stopped, link), type(self).__name__)

    @abstractmethod
    def read_until_stopped(self, link: Link, stop: threading.Event) -> None:
        """As `read`, but it must return once `stop` is set."""


def is_device(path: Path) -> bool:
    """True even while it is unplugged, so that the daemon waits for it."""
    return path.is_char_device() or (path.is_relative_to("/dev") and not path.is_relative_to("/dev/shm"))


async def run_blocking(work: Callable[[threading.Event], None], name: str) -> None:
    """Run `work` on a thread of its own. Cancelling sets its event and leaves without waiting.

    A native read cannot be interrupted, and an executor's threads would hold up the exit.
    """
    loop, stop = asyncio.get_running_loop(), threading.Event()
    done, errors = asyncio.Event(), []

    def run() -> None:
        try:
            work(stop)
        except Exception as error:
            errors.append(error)
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(done.set)

    threading.Thread(target=run, name=name, daemon=True).start()
    try:
        await done.wait()
    finally:
        stop.set()
    if errors:
        raise errors[0]
