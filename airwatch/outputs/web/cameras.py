"""Camera frames from the daemon's rings, encoded only when a browser asks for one."""

import asyncio
import time
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from airwatch.core.clock import SECOND
from airwatch.core.errors import DeviceError
from airwatch.core.messages import Coverage
from airwatch.core.ring import RingReader
from airwatch.core.samples import Sample
from airwatch.outputs.web.feed import Feed, Look
from airwatch.outputs.web.frames import Mark, marks, to_jpeg
from airwatch.outputs.web.pictures import HEARTBEAT_S

_KINDS = frozenset({"thermal", "visible", "smoke", "depth"})
_PERIOD_S = 0.09
_POLL_S = 0.015
_ENGINE_S = 1.0  # with no frame examined for this long, frames are shown without marks
_HELD_FRAMES, _HELD_BYTES = 32, 64 << 20
_ELSEWHERE = "Pictures are only to be had on the daemon's machine, as its user or group."


class Frame(NamedTuple):
    jpeg: bytes
    marks: list[Mark] | None  # None if no engine has looked at it
    coverage: Coverage | None
    captured_s: float  # on this process's clock


class _Camera:
    """Shared by all who watch one sensor. It holds frames back until one's own detections arrive."""

    def __init__(self, feed: Feed, name: str) -> None:
        self._feed, self._name = feed, name
        self._ring: RingReader | None = None
        self._source: tuple[str, str | None] = ("", None)  # the run, and its ring
        self._held = deque[tuple[Sample, float]]()  # each with its time of capture
        self._busy, self._due_s = asyncio.Lock(), 0.0
        self.frame: Frame | None = None
        self.problem: str | None = None

    def close(self) -> None:
        if self._ring:
            self._ring.close()
        self._ring = self.frame = None
        self._held.clear()

    async def refresh(self) -> None:
        sensor = self._feed.sensors.get(self._name)
        if sensor is None or self._busy.locked() or time.monotonic() < self._due_s:
            return
        async with self._busy:
            self._attach(sensor.ring)
            self._hold_newest()
            if chosen := self._choose():
                sample, captured_s, look = chosen
                self._due_s = captured_s + _PERIOD_S
                jpeg = await asyncio.to_thread(to_jpeg, sample.data, sensor.kind)
                seen = marks(sample.data, sensor.kind, look) if look else None
                self.frame = Frame(jpeg, seen, look.coverage if look else None, captured_s)

    def _attach(self, ring: str | None) -> None:
        if (self._feed.run_id, ring) != self._source or (self._ring and self._ring.replaced):
            self.close()
            self._source = self._feed.run_id, ring
        if ring is None or "/" in ring:  # the daemon's own rings have plain names
            self.problem = "There are no pictures now. A replay has them only where they were recorded."
            return
        try:
            self._ring, self.problem = self._ring or RingReader(ring), None
        except DeviceError:
            self.problem, self._due_s = _ELSEWHERE, time.monotonic() + 1

    def _hold_newest(self) -> None:
        if self._ring and (snapshot := self._feed.snapshot) and (sample := self._ring.read_newest()):
            captured_s = snapshot.sent_s + (sample.t_ns - snapshot.message.t_ns) / SECOND
            self._held.append((sample, min(captured_s, time.monotonic())))
            while len(self._held) > min(max(_HELD_BYTES // sample.data.nbytes, 2), _HELD_FRAMES):
                self._held.popleft()

    def _choose(self) -> tuple[Sample, float, Look | None] | None:
        """The newest frame that its engine has examined; or, if the engine has fallen silent, just the newest.

        The first frame must be an examined one. That shows that the ring is this daemon's, and not one of the
        same name on this machine while the daemon is on another.
        """
        looks = {look.seen.t_ns: look for look in self._feed.looks.get(self._name, ())}
        examined = [index for index, (sample, _) in enumerate(self._held) if sample.t_ns in looks]
        if examined:
            sample, captured_s = [self._held.popleft() for _ in range(examined[-1] + 1)][-1]
            return sample, captured_s, looks[sample.t_ns]
        if self.frame and self._held:
            sample, captured_s = self._held[-1]
            patience_s = _PERIOD_S if self.frame.marks is None else _ENGINE_S
            if captured_s - self.frame.captured_s >= patience_s:
                return sample, captured_s, None
        return None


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
