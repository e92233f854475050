"""The time for one frame's sky mask and horizon, by each method."""

import math
from collections.abc import Iterator
from contextlib import closing

import cv2
import numpy as np

from airwatch.core.arrays import Array
from airwatch.core.camera import Camera
from airwatch.core.clock import MS
from airwatch.core.display import displayable
from airwatch.core.messages import OwnshipState
from airwatch.core.observations.base import Cue
from airwatch.lab.bench import Figure
from airwatch.lab.bench.timing import in_ms, spent_ms
from airwatch.lab.horizon.viewing import METHODS, camera_of, open_finder
from airwatch.sim.thermal import ThermalRenderer
from airwatch.sim.world import Flight

_TARGET_MS = 2.0


def measure(quick: bool) -> Iterator[Figure]:
    renderer = ThermalRenderer(Camera.from_hfov(640, 512, 50))
    attitudes = [(math.radians(roll), math.radians(roll / 10), 0.0) for roll in range(-60, 61, 15)]
    raw = [renderer.frame(Flight(np.array([0, 0, -120.0]), np.zeros(3), a), [], 0) for a in attitudes]
    cues = [Cue(ownship=OwnshipState(roll_rad=roll, pitch_rad=pitch)) for roll, pitch, _ in attitudes]
    colour = [displayable(frame) for frame in raw]
    inputs: dict[str, tuple[list[Array], float | None]] = {
        "640x512_16_bit": (raw, _TARGET_MS),
        "480x480_colour": ([cv2.resize(frame, (480, 480)) for frame in colour], _TARGET_MS),
        "1920x1080_colour": ([cv2.resize(frame, (1920, 1080)) for frame in colour], None),
    }
    for method in METHODS:
        with closing(open_finder(method)) as finder:
            for name, (frames, target_ms) in inputs.items():
                camera, times_ms = camera_of(frames[0], 50), []
                for index in range(45 if quick else 450):
                    shown = index // 5 % len(frames)  # a video, so that the line is carried too
                    times_ms.append(
                        spent_ms(finder.find, frames[shown], camera, cues[shown], index * 33 * MS)
                    )
                yield in_ms(f"horizon_{method}_{name}", np.median(times_ms), target_ms)
