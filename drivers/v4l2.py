"""FLIR Boson, Lepton on PureThermal, and analog grabbers, through OpenCV's V4L2 backend."""

import os
import threading
from collections.abc import Callable
from functools import partial

import cv2
import numpy as np

from airwatch.core.arrays import Array
from airwatch.core.clock import SECOND, now_ns
from airwatch.core.errors import DeviceError
from airwatch.core.settings.camera import CameraSettings
from airwatch.drivers.base import DeviceSource, Link, run_blocking

# With telemetry on, these cameras add rows that are not picture.
_PICTURE_ROWS = {(640, 514): 512, (320, 258): 256, (160, 122): 120, (80, 63): 60}
_EIGHT_BIT_FOURCC = {"boson": "YU12", "lepton": "GREY", "analog": "YUYV"}


class V4l2Camera(DeviceSource):
    def __init__(
        self, settings: CameraSettings, slot_bytes: int, period_ns: int, prepare: Callable[[Array], Array]
    ) -> None:
        self._settings, self._prepare = settings, prepare
        self.slot_bytes, self.period_ns = slot_bytes, period_ns
        wide = settings.bit_depth == 16 and settings.device != "analog"
        self._fourcc = "Y16 " if wide else _EIGHT_BIT_FOURCC[settings.device]

    async def read(self, link: Link) -> None:
        await run_blocking(partial(self._capture, link), "v4l2")

    def _capture(self, link: Link, stop: threading.Event) -> None:
        device = self._settings.source
        if not os.access(device, os.F_OK):
            raise DeviceError(f"{device} does not exist; plug the camera in, or correct `source`.")
        if not os.access(device, os.R_OK | os.W_OK):
            raise DeviceError(f"{device} is closed to this user; add the user to the `video` group.")
        capture = cv2.VideoCapture(device, cv2.CAP_V4L2)
        try:
            width, height = self._configure(capture)
            while True:
                delivered, buffer = capture.read()
                if stop.is_set():
                    return
                if not delivered:
                    raise DeviceError(f"{device} stopped sending frames; check its cable and power.")
                t_ns = _capture_time_ns(capture.get(cv2.CAP_PROP_POS_MSEC), now_ns())
                link.put(t_ns, self._prepare(decode_buffer(buffer, self._fourcc, width, height)))
        finally:
            capture.release()

    def _configure(self, capture: cv2.VideoCapture) -> tuple[int, int]:
        device, fourcc = self._settings.source, cv2.VideoWriter.fourcc(*self._fourcc)
        if not capture.isOpened():
            raise DeviceError(
                f"{device} is busy or is not a V4L2 camera; close other programs, or correct `source`."
            )
        capture.set(cv2.CAP_PROP_FOURCC, fourcc)
        capture.set(cv2.CAP_PROP_CONVERT_RGB, 0)
        if self._settings.size:
            capture.set(cv2.CAP_PROP_FRAME_WIDTH, self._settings.size[0])
            capture.set(cv2.CAP_PROP_FRAME_HEIGHT, self._settings.size[1])
        # V4L2 answers a request that it cannot meet with something else, not with an error.
        size = int(capture.get(cv2.CAP_PROP_FRAME_WIDTH)), int(capture.get(cv2.CAP_PROP_FRAME_HEIGHT))
        if int(capture.get(cv2.CAP_PROP_FOURCC)) != fourcc:
            raise DeviceError(
                f"{device} does not offer {self._fourcc.strip()}; check `device` and `bit_depth`."
            )
        if size != (self._settings.size or size):
            raise DeviceError(
                f"{device} offers {size[0]}x{size[1]}, not the configured size; correct `size`."
            )
        return size


def decode_buffer(buffer: Array, fourcc: str, width: int, height: int) -> Array:
    """The grey picture in a raw buffer, which OpenCV returns flat or shaped depending on its version."""
    raw = np.ascontiguousarray(buffer).reshape(-1).view(np.uint8)
    size = width * height * (2 if fourcc in ("Y16 ", "YUYV") else 1)
    if len(raw) < size:
        raise DeviceError(
            f"The camera sent {len(raw)} of a frame's {size} bytes; check its USB cable and hub."
        )
    grey = raw[:size].view("<u2") if fourcc == "Y16 " else raw[:size:2] if fourcc == "YUYV" else raw[:size]
    return grey.reshape(height, width)[: _PICTURE_ROWS.get((width, height), height)]


def _capture_time_ns(stamp_ms: float, arrival_ns: int) -> int:
    """The kernel's stamp if it is on the monotonic clock, as it is for UVC; otherwise the time of arrival."""
    stamp_ns = round(stamp_ms * 1e6)
    return stamp_ns if 0 <= arrival_ns - stamp_ns < SECOND else arrival_ns
