"""FLIR Boson, Lepton on PureThermal, analog grabbers and UVC colour cameras, through OpenCV's V4L2 backend."""

import math
import os
import threading
from collections.abc import Callable

import cv2
import numpy as np

from airwatch.core.arrays import Array
from airwatch.core.clock import SECOND, now_ns
from airwatch.core.errors import DeviceError
from airwatch.core.settings.thermal import ThermalSettings
from airwatch.core.settings.visible import VisibleSettings
from airwatch.drivers.base import BlockingSource, Link

# With telemetry on, these cameras add rows that are not picture.
_PICTURE_ROWS = {(640, 514): 512, (320, 258): 256, (160, 122): 120, (80, 63): 60}
_EIGHT_BIT_FOURCCS = {"boson": ("YU12", "NV12"), "lepton": ("GREY",), "analog": ("YUYV", "UYVY")}
# USB 2 carries 1280x720 at 30 Hz only if it is compressed.
_COLOUR_FOURCCS = {"auto": ("MJPG", "YUYV", "UYVY"), "mjpeg": ("MJPG",), "yuyv": ("YUYV", "UYVY")}
_TO_BGR = {"YUYV": cv2.COLOR_YUV2BGR_YUYV, "UYVY": cv2.COLOR_YUV2BGR_UYVY}
_LUMA_BYTE = {"YUYV": 0, "UYVY": 1}
_MAX_SHORT_FRAMES = 10  # in a row


class V4l2Camera(BlockingSource):
    def __init__(
        self,
        settings: ThermalSettings | VisibleSettings,
        slot_bytes: int,
        period_ns: int,
        prepare: Callable[[Array], Array],
    ) -> None:
        self._settings, self._prepare = settings, prepare
        self.slot_bytes, self.period_ns = slot_bytes, period_ns
        self._colour = isinstance(settings, VisibleSettings)
        self._fourccs: tuple[str, ...]
        if isinstance(settings, VisibleSettings):
            self._fourccs = _COLOUR_FOURCCS[settings.encoding]
        else:
            wide = settings.bit_depth == 16 and settings.device != "analog"
            self._fourccs = ("Y16 ",) if wide else _EIGHT_BIT_FOURCCS[settings.device]
        # A read that waits on a stalled camera keeps the device busy, by default for 10 s.
        os.environ.setdefault(
            "OPENCV_VIDEOIO_V4L_SELECT_TIMEOUT", str(max(3, math.ceil(3 / settings.rate_hz)))
        )

    def read_until_stopped(self, link: Link, stop: threading.Event) -> None:
        device = self._settings.source
        if not os.access(device, os.F_OK):
            raise DeviceError(f"{device} does not exist; plug the camera in, or correct `source`.")
        if not os.access(device, os.R_OK | os.W_OK):
            raise DeviceError(f"{device} is closed to this user; add the user to the `video` group.")
        capture = cv2.VideoCapture(device, cv2.CAP_V4L2)
        try:
            self._stream(capture, link, stop)
        finally:
            capture.release()

    def _stream(self, capture: cv2.VideoCapture, link: Link, stop: threading.Event) -> None:
        settings, clock, short_frames = self._settings, _FrameClock(), 0
        fourcc, width, height = self._configure(capture)
        # Which end holds a Boson's telemetry is a setting of the camera, so `crop` sees every row.
        whole = settings.crop or isinstance(settings, VisibleSettings) or settings.device == "analog"
        rows = height if whole else _PICTURE_ROWS.get((width, height), height)
        decode = _decode_colour if self._colour else decode_buffer
        while True:
            delivered, buffer = capture.read()
            if stop.is_set():
                return
            if not delivered:
                raise DeviceError(f"{settings.source} stopped sending frames; check its cable and power.")
            t_ns = clock.capture_ns(capture.get(cv2.CAP_PROP_POS_MSEC), now_ns())
            if (image := decode(buffer, fourcc, width, height)) is not None:
                link.put(t_ns, self._prepare(image[:rows]))
                short_frames = 0
            elif (short_frames := short_frames + 1) < _MAX_SHORT_FRAMES:
                link.lose(1)
            else:
                raise DeviceError(f"{settings.source} sends frames cut short; check its USB cable and hub.")

    def _configure(self, capture: cv2.VideoCapture) -> tuple[str, int, int]:
        device = self._settings.source
        if not capture.isOpened():
            raise DeviceError(
                f"{device} is busy or is not a V4L2 camera; close other programs, or correct `source`."
            )
        # V4L2 answers a request that it cannot meet with something else, not with an error.
        for fourcc in self._fourccs:
            capture.set(cv2.CAP_PROP_FOURCC, code := cv2.VideoWriter.fourcc(*fourcc))
            if int(capture.get(cv2.CAP_PROP_FOURCC)) == code:
                break
        capture.set(cv2.CAP_PROP_CONVERT_RGB, 0)
        if self._settings.size:
            capture.set(cv2.CAP_PROP_FRAME_WIDTH, self._settings.size[0])
            capture.set(cv2.CAP_PROP_FRAME_HEIGHT, self._settings.size[1])
        if self._colour:
            capture.set(cv2.CAP_PROP_FPS, self._settings.rate_hz)
        size = int(capture.get(cv2.CAP_PROP_FRAME_WIDTH)), int(capture.get(cv2.CAP_PROP_FRAME_HEIGHT))
        if int(capture.get(cv2.CAP_PROP_FOURCC)) != code:
            formats = " or ".join(map(str.strip, self._fourccs))
            keys = "`encoding`" if self._colour else "`device` and `bit_depth`"
            raise DeviceError(f"{device} does not offer {formats}; check {keys}.")
        if size != (self._settings.size or size):
            raise DeviceError(
                f"{device} offers {size[0]}x{size[1]}, not the configured size; correct `size`."
            )
        return fourcc, *size


def decode_buffer(buffer: Array, fourcc: str, width: int, height: int) -> Array | None:
    """The grey picture in a raw buffer, which OpenCV returns flat or shaped. None if it is cut short."""
    raw = _as_bytes(buffer)
    size = width * height * (2 if fourcc == "Y16 " or fourcc in _LUMA_BYTE else 1)
    if len(raw) < size:
        return None
    if fourcc in _LUMA_BYTE:
        return raw[_LUMA_BYTE[fourcc] : size : 2].reshape(height, width)
    return raw[:size].view("<u2" if fourcc == "Y16 " else np.uint8).reshape(height, width)


def _decode_colour(buffer: Array, fourcc: str, width: int, height: int) -> Array | None:
    """As `decode_buffer`, but BGR."""
    raw, size = _as_bytes(buffer), 2 * width * height
    if fourcc == "MJPG":
        image = cv2.imdecode(raw, cv2.IMREAD_COLOR) if len(raw) else None
        return image if image is not None and image.shape[:2] == (height, width) else None
    return cv2.cvtColor(raw[:size].reshape(height, width, 2), _TO_BGR[fourcc]) if len(raw) >= size else None


def _as_bytes(buffer: Array) -> Array:
    return np.ascontiguousarray(buffer).reshape(-1).view(np.uint8)


class _FrameClock:
    """The kernel's stamps if they are on the monotonic clock, as they are for UVC; otherwise times of arrival."""

    def __init__(self) -> None:
        self._trusted = False

    def capture_ns(self, stamp_ms: float, arrival_ns: int) -> int:
        stamp_ns = round(stamp_ms * 1e6)
        self._trusted = self._trusted or 0 <= arrival_ns - stamp_ns < SECOND
        # Once trusted, an old stamp is an old frame, which waited in the driver while we were held up.
        return stamp_ns if self._trusted and 0 < stamp_ns <= arrival_ns else arrival_ns
