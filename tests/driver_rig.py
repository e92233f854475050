"""Running a device's driver without a daemon."""

import asyncio

from airwatch.core.observations.base import Cue
from airwatch.core.samples import Sample
from support import PATIENCE_S


class KeptLink:
    cue = Cue()

    def __init__(self):
        self.samples, self.lost, self.blind, self.degraded = [], 0, None, None

    def put(self, t_ns, data):
        self.samples.append(Sample(t_ns, data.copy(), len(self.samples)))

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
