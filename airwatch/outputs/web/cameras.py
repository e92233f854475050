"""Camera frames from the daemon's rings, encoded only when a browser asks for one."""

import asyncio
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from airwatch.core.clock import MS, SECOND
from airwatch.core.errors import DeviceError
from airwatch.core.messages import Coverage
from airwatch.core.ring import RingReader
from airwatch.core.samples import Sample
from airwatch.outputs.web.feed import Feed, Look
from airwatch.outputs.web.frames import Mark, marks, to_jpeg
from airwatch.outputs.web.pictures import HEARTBEAT_S

_KINDS = frozenset({"thermal", "visible", "smoke", "depth"})
_PERIOD_S = 0.1
_POLL_S = 0.02
_ENGINE_S = 0.2  # how long a frame waits for its detections
_SAME_SCENE_NS = 70 * MS  # a late engine skips frames; the marks of a neighbour still fit
_ELSEWHERE = "Pictures are only to be had on the daemon's machine, as its user or group."


class Frame(NamedTuple):
    jpeg: bytes
    marks: list[Mark] | None  # None if no engine has looked at it
    coverage: Coverage | None
    captured_s: float  # on this process's clock


class _Camera:
    """Shared by all who watch one sensor."""

    def __init__(self, feed: Feed, name: str) -> None:
        self._feed, self._name = feed, name
        self._ring: RingReader | None = None
        self._source: tuple[str, str | None] = ("", None)  # the run, and its ring
        self._proven = False
        self._busy, self._due_s = asyncio.Lock(), 0.0
        self.frame: Frame | None = None
        self.problem: str | None = None

    def close(self) -> None:
        if self._ring:
            self._ring.close()
        self._ring, self._proven, self.frame = None, False, None

    async def refresh(self) -> None:
        """Take the newest frame, if one is due."""
        if self._busy.locked() or time.monotonic() < self._due_s:
            return
        async with self._busy:
            sensor, snapshot = self._feed.sensors.get(self._name), self._feed.snapshot
            if not (sensor and snapshot and (sample := self._read(sensor.ring))):
                return
            self._due_s = time.monotonic() + _PERIOD_S
            captured_s = min(
                snapshot.sent_s + (sample.t_ns - snapshot.message.t_ns) / SECOND, time.monotonic()
            )
            look = await self._look_at(sample)
            # Another daemon's ring can have the same name, if ours is on another machine or a replay.
            self._proven |= look is not None and look.seen.t_ns == sample.t_ns
            if self._proven:
                jpeg = await asyncio.to_thread(to_jpeg, sample.data, sensor.kind)
                seen = marks(sample.data, sensor.kind, look) if look else None
                self.frame = Frame(jpeg, seen, look and look.coverage, captured_s)

    def _read(self, ring: str | None) -> Sample | None:
        if (self._feed.run_id, ring) != self._source or (self._ring and self._ring.replaced):
            self.close()
            self._source = self._feed.run_id, ring
        if ring is None or "/" in ring:  # the daemon's own rings have plain names
            self.problem = "There are no pictures now. A replay has them only where they were recorded."
            return None
        try:
            self._ring = self._ring or RingReader(ring)
        except DeviceError:
            self.problem, self._due_s = _ELSEWHERE, time.monotonic() + 1
            return None
        self.problem = None
        return self._ring.read_newest()

    async def _look_at(self, sample: Sample) -> Look | None:
        def looks() -> list[Look]:
            return [*self._feed.looks.get(self._name, ())]

        await self._feed.until(lambda: any(look.seen.t_ns >= sample.t_ns for look in looks()), _ENGINE_S)
        nearest = min(looks(), key=lambda look: abs(look.seen.t_ns - sample.t_ns), default=None)
        return nearest if nearest and abs(nearest.seen.t_ns - sample.t_ns) <= _SAME_SCENE_NS else None


class CameraView:
    """One browser's place in one camera's stream."""

    def __init__(self, camera: _Camera) -> None:
        self._camera = camera
        self._sent: Frame | None = None

    async def answer(self) -> tuple[dict[str, object], bytes]:
        camera, deadline_s = self._camera, time.monotonic() + HEARTBEAT_S
        await camera.refresh()
        while camera.frame is self._sent and time.monotonic() < deadline_s:
            await asyncio.sleep(_POLL_S)
            await camera.refresh()
        frame, fresh = camera.frame, camera.frame is not self._sent
        self._sent = frame
        if frame is None:
            return {"age_s": None, "problem": camera.problem}, b""
        return {
            "age_s": time.monotonic() - frame.captured_s,
            "marks": frame.marks and [mark._asdict() for mark in frame.marks],
            "coverage": frame.coverage,
        }, frame.jpeg if fresh else b""


class Cameras:
    def __init__(self, feed: Feed) -> None:
        self._feed = feed
        self._cameras: dict[str, _Camera] = {}
        self._watchers = Counter[str]()

    def __contains__(self, name: str) -> bool:
        return name in self._feed.sensors and self._feed.sensors[name].kind in _KINDS

    @contextmanager
    def watched(self, name: str) -> Iterator[CameraView]:
        camera = self._cameras.setdefault(name, _Camera(self._feed, name))
        self._watchers[name] += 1
        try:
            yield CameraView(camera)
        finally:
            self._watchers[name] -= 1
            if not self._watchers[name]:
                del self._watchers[name]
                self._cameras.pop(name).close()
