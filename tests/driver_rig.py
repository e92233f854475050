"""Running a device's driver without a daemon."""

import asyncio
import threading
import time
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from airwatch.core.observations.base import Cue
from support import PATIENCE_S


class Kept(NamedTuple):
    t_ns: int
    data: np.ndarray


class KeptLink:
    def __init__(self):
        self.cue, self.samples, self.lost = Cue(), [], 0
        self.blind = self.degraded = self.error = None

    def put(self, t_ns, data):
        self.samples.append(Kept(t_ns, np.copy(data)))

    def lose(self, samples):
        self.lost += samples

    def set_blind(self, reason):
        self.blind = reason

    def set_degraded(self, reason):
        self.degraded = reason


def read_until(source, done, link=None):
    """Read until `done(link)`, which is asked every few milliseconds. The driver's errors pass through."""
    link = link or KeptLink()

    async def read():
        reading = asyncio.create_task(source.read(link))
        async with asyncio.timeout(PATIENCE_S):
            while not (await asyncio.wait([reading], timeout=0.005))[0]:
                if done(link):
                    return reading.cancel()
        return reading.result()

    asyncio.run(read())
    return link


@contextmanager
def reading(source):
    """Calls `source.read` once, on a thread. What it raises is kept as the link's `error`."""
    link, stop = KeptLink(), threading.Event()

    async def read():
        try:
            await source.read(link)
        except Exception as error:
            link.error = error

    async def main():
        task = asyncio.create_task(read())
        await asyncio.to_thread(stop.wait)
        task.cancel()

    thread = threading.Thread(target=asyncio.run, args=(main(),))
    thread.start()
    try:
        yield link
    finally:
        stop.set()
        thread.join()


def until(condition, patience_s=PATIENCE_S):
    deadline_s = time.monotonic() + patience_s
    while not (result := condition()):
        assert time.monotonic() < deadline_s, "never met"
        time.sleep(0.01)
    return result
