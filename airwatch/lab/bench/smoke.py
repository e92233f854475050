"""The time for the smoke engine to answer one frame that shows a plume, by each method."""

import math
import time
from collections.abc import Iterator
from contextlib import closing

import cv2
import numpy as np

from airwatch.core.arrays import Array
from airwatch.core.camera import Camera
from airwatch.core.geometry import rotation_from_euler
from airwatch.lab.bench import Figure, figure
from airwatch.lab.smoke.viewing import HFOV_DEG, METHODS, look, open_engine
from airwatch.sim.colour import land_tile
from airwatch.sim.plume import draw_plume, random_smoke

_TARGETS_MS = {(1920, 1080): 50.0, (3384, 2704): 200.0}
_DEPRESSION_RAD = math.radians(12)


def measure(quick: bool) -> Iterator[Figure]:
    rng = np.random.default_rng(0)
    for (width, height), target_ms in _TARGETS_MS.items():
        frames = [_frame(width, height, range_m, rng) for range_m in (200, 500, 1000, 1500)]
        for method in METHODS:
            with closing(open_engine(method)) as engine:
                times_ms = []
                for frame in frames * (1 if quick else 5):
                    start_s = time.process_time()  # of all threads
                    look(engine, frame)
                    times_ms.append(1e3 * (time.process_time() - start_s))
            name, median_ms = f"smoke_{method}_{width}x{height}", float(np.median(times_ms))
            yield (
                figure(name, median_ms, "ms", "<=", target_ms)
                if method == "network"
                else Figure(name, round(median_ms, 4), "ms")
            )


def _frame(width: int, height: int, range_m: float, rng: np.random.Generator) -> Array:
    image = cv2.resize(np.vstack([land_tile(rng) for _ in range(2)]), (width, height))
    attitude = rotation_from_euler(0, -_DEPRESSION_RAD, 0)
    camera = Camera.from_hfov(width, height, HFOV_DEG)
    draw_plume(image, random_smoke(rng), camera, attitude, attitude[:, 0] * range_m)
    return image
