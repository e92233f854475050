"""Depth from a side-by-side stereo camera, such as a ZED without its SDK."""

import asyncio
import math
import queue
import threading
from contextlib import suppress
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from airwatch.core.arrays import Array, Floats32
from airwatch.core.clock import SECOND, now_ns
from airwatch.core.observations.base import Cue
from airwatch.core.ranging import NEAREST_MATCH_M, DepthLens, depth_sample_bytes, new_depth_sample
from airwatch.core.settings.ranging import DepthSourceSettings
from airwatch.core.settings.thermal import ThermalSettings
from airwatch.drivers.base import DeviceSource, Link, run_blocking
from airwatch.drivers.camera import open_camera
from airwatch.drivers.stereo_calibration import Rectifier, eye_size

_LEAST_TEXTURE = 12  # Sobel's answer to 1.5 grey levels a pixel


class StereoMatcher:
    """OpenCV's semi-global block matching."""

    def __init__(self, lens: DepthLens, disparities: int = 64) -> None:
        self._depth_times_disparity = np.float32(16 * lens.fx * lens.baseline_m)  # OpenCV counts sixteenths
        self._matcher = cv2.StereoSGBM.create(
            numDisparities=disparities,
            blockSize=5,
            P1=200,
            P2=800,
            disp12MaxDiff=1,
            preFilterCap=63,
            uniquenessRatio=10,
            speckleWindowSize=12,  # the usual 100 would erase a drone at 15 m
            speckleRange=2,
            mode=cv2.STEREO_SGBM_MODE_SGBM_3WAY,
        )

    def depth_m(self, left: Array, right: Array) -> Floats32:
        """In the left camera, from 8-bit grey images. NaN where nothing matched."""
        disparity = self._matcher.compute(left, right).astype(np.float32)
        # Matching fills plain sky, and a covered lens, with random disparities.
        texture = cv2.blur(cv2.convertScaleAbs(cv2.Sobel(left, cv2.CV_16S, 1, 0)), (5, 5))
        disparity[(disparity <= 0) | (texture < _LEAST_TEXTURE)] = np.nan
        return np.divide(self._depth_times_disparity, disparity, out=disparity)


class StereoDepth:
    """Side-by-side pictures in, depth samples out."""

    def __init__(self, calibration: Path, size: tuple[int, int]) -> None:
        self._rectifier = Rectifier(calibration, size)
        lens = self._rectifier.lens
        self._matcher = StereoMatcher(
            lens, 16 * min(math.ceil(lens.fx * lens.baseline_m / NEAREST_MATCH_M / 16), size[0] // 64)
        )

    def sample(self, pair: Array) -> Floats32:
        left, right = self._rectifier.rectify(pair)
        data, depth_m = new_depth_sample(left.shape[0], left.shape[1], self._rectifier.lens)
        depth_m[...] = self._matcher.depth_m(left, right)
        return data


class StereoCamera(DeviceSource):
    """Matching is slower than the camera. It has a thread of its own, and always takes the newest pair."""

    def __init__(self, settings: DepthSourceSettings, calibration: Path) -> None:
        width, height = eye_size(settings.resolution)
        self._depth = StereoDepth(calibration, (width, height))
        # To V4L2 it is a YUYV camera, as an analog grabber is. The lens is the calibration's affair.
        camera = open_camera(
            ThermalSettings(source=settings.source, device="analog", size=(2 * width, height), hfov_deg=90)
        )
        assert isinstance(camera, DeviceSource)
        self._camera = camera
        self.slot_bytes, self.period_ns = depth_sample_bytes(width, height), round(SECOND / settings.rate_hz)

    async def read(self, link: Link) -> None:
        pairs = _NewestPair(link)
        jobs = (self._camera.read(pairs), run_blocking(partial(self._match, pairs, link), "stereo"))
        tasks = [asyncio.create_task(job) for job in jobs]
        try:
            await next(iter(asyncio.as_completed(tasks)))
        finally:
            for task in tasks:
                task.cancel()

    def _match(self, pairs: "_NewestPair", link: Link, stop: threading.Event) -> None:
        while not stop.is_set():
            with suppress(queue.Empty):
                t_ns, pair = pairs.waiting.get(timeout=0.1)
                link.put(t_ns, self._depth.sample(pair))
                stop.wait((t_ns + 0.9 * self.period_ns - now_ns()) / SECOND)


class _NewestPair:
    """The camera's `Link`. Pairs passed over are not losses: `rate_hz` asks for fewer than the camera gives."""

    def __init__(self, link: Link) -> None:
        self._link, self.waiting = link, queue.Queue[tuple[int, Array]](1)
        self.lose, self.set_blind, self.set_degraded = link.lose, link.set_blind, link.set_degraded

    @property
    def cue(self) -> Cue:
        return self._link.cue

    def put(self, t_ns: int, data: Array) -> None:
        with suppress(queue.Empty):
            self.waiting.get_nowait()
        self.waiting.put((t_ns, data))
