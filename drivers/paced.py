"""A few frames a second for a slow engine, from a camera of its own or from another sensor's."""

import asyncio
from collections.abc import Iterator

from airwatch.core.arrays import Array
from airwatch.core.clock import SECOND
from airwatch.core.observations.base import Cue
from airwatch.core.samples import Sample
from airwatch.drivers.base import DeviceSource, FileSource, Link, Source


def paced(camera: Source, rate_hz: float) -> Source:
    if isinstance(camera, FileSource):
        return _PacedFile(camera, rate_hz)
    assert isinstance(camera, DeviceSource)
    return PacedDevice(camera, rate_hz)


class SharedCamera(DeviceSource):
    """Opens nothing. The daemon offers it the frames of the sensor that owns the camera."""

    def __init__(self, slot_bytes: int, period_ns: int) -> None:
        self.slot_bytes, self.period_ns = slot_bytes, period_ns
        self._link: Link | None = None

    async def read(self, link: Link) -> None:
        self._link = link
        await asyncio.Event().wait()

    def offer(self, t_ns: int, data: Array) -> None:
        if self._link:
            self._link.put(t_ns, data)


class _Pace:
    def __init__(self, camera: Source, rate_hz: float) -> None:
        self.period_ns = max(camera.period_ns, round(SECOND / rate_hz))
        self._step_ns = round(SECOND / rate_hz)
        self._slack_ns = min(camera.period_ns, self._step_ns) // 2  # frames seldom fall on the beat
        self._due_ns: int | None = None

    def admits(self, t_ns: int) -> bool:
        if self._due_ns is not None and t_ns < self._due_ns - self._slack_ns:
            return False
        self._due_ns = t_ns + self._step_ns
        return True


class _PacedFile(FileSource):
    def __init__(self, camera: FileSource, rate_hz: float) -> None:
        self._camera, self._rate_hz = camera, rate_hz
        self.slot_bytes, self.period_ns = camera.slot_bytes, _Pace(camera, rate_hz).period_ns

    def samples(self) -> Iterator[Sample]:
        pace = _Pace(self._camera, self._rate_hz)
        return (sample for sample in self._camera.samples() if pace.admits(sample.t_ns))


class PacedDevice(DeviceSource):
    def __init__(self, camera: DeviceSource, rate_hz: float) -> None:
        self.camera, self._pace = camera, _Pace(camera, rate_hz)
        self.slot_bytes, self.period_ns = camera.slot_bytes, self._pace.period_ns
        self.opening_ns, self.counters = camera.opening_ns, camera.counters

    async def read(self, link: Link) -> None:
        await self.camera.read(_PacedLink(link, self._pace))


class _PacedLink:
    def __init__(self, link: Link, pace: _Pace) -> None:
        self._link, self._pace = link, pace

    @property
    def cue(self) -> Cue:
        return self._link.cue

    def put(self, t_ns: int, data: Array) -> None:
        if self._pace.admits(t_ns):
            self._link.put(t_ns, data)

    def lose(self, samples: int) -> None:
        """The next frame does as well."""

    def set_blind(self, reason: str | None) -> None:
        self._link.set_blind(reason)

    def set_degraded(self, reason: str | None) -> None:
        self._link.set_degraded(reason)
