"""Network cameras over RTSP, through OpenCV's FFmpeg backend."""

import threading
import time
from collections.abc import Callable

import cv2

from airwatch.core.arrays import Array
from airwatch.core.clock import MS, SECOND, now_ns
from airwatch.core.device_clock import DeviceClock
from airwatch.core.errors import DeviceError
from airwatch.core.passwords import with_password
from airwatch.drivers.base import BlockingSource, Link

SCHEMES = ("rtsp", "rtsps")

_OPEN_MS, _READ_MS = 8000, 3000
_WAITED_NS, _STALE_NS = 2 * MS, 250 * MS


class RtspCamera(BlockingSource):
    opening_ns = 12 * SECOND  # the first picture waits for a key frame

    def __init__(self, url: str, slot_bytes: int, period_ns: int, prepare: Callable[[Array], Array]) -> None:
        """`url` has its password hidden."""
        self._url, self._prepare = url, prepare
        self.slot_bytes, self.period_ns = slot_bytes, period_ns

    def read_until_stopped(self, link: Link, stop: threading.Event) -> None:
        scheme, _, rest = with_password(self._url).partition(":")
        # Each further decoding thread would hold a frame back.
        options = [cv2.CAP_PROP_N_THREADS, 1]
        options += [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, _OPEN_MS, cv2.CAP_PROP_READ_TIMEOUT_MSEC, _READ_MS]
        capture = cv2.VideoCapture(f"{scheme.lower()}:{rest}", cv2.CAP_FFMPEG, options)
        try:
            if not capture.isOpened():
                raise DeviceError(f"{self._url} gives no video; check its address, path, user and password.")
            self._stream(capture, link, stop)
        finally:
            capture.release()

    def _stream(self, capture: cv2.VideoCapture, link: Link, stop: threading.Event) -> None:
        clock, live = DeviceClock(), False
        while not stop.is_set():
            asked_ns, busy_ns = now_ns(), time.thread_time_ns()
            if not capture.grab():
                raise DeviceError(f"{self._url} stopped sending frames; check the camera and its network.")
            arrival_ns = now_ns()
            t_ns = clock.map(round(capture.get(cv2.CAP_PROP_POS_MSEC) * MS), arrival_ns)
            # Frames queue up while the stream is opened. Their age shows only once one has had to be waited for.
            live = live or arrival_ns - asked_ns - (time.thread_time_ns() - busy_ns) > _WAITED_NS
            if not live:
                continue
            if arrival_ns - t_ns > _STALE_NS or not (decoded := capture.retrieve())[0]:
                link.lose(1)
            else:
                link.put(t_ns, self._prepare(decoded[1]))
