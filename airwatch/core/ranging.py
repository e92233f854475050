"""The samples of range sensors.

A depth map is float32 metres along the optical axis, NaN where there is no measurement. Its lens
is known only to the driver, and only once the camera is open, so it travels in one extra row.

A scan is float32 rows of x, y, z and time. Axes are the LIDAR's own: x forward, y left, z up, in
metres. Time is in seconds from the sample's `t_ns`, and 0 where the source gives none.
"""

from typing import NamedTuple

import numpy as np

from airwatch.core.arrays import Floats32
from airwatch.core.errors import InputError

MAX_SCAN_POINTS = 600_000  # a 128-beam scan of 2048 columns has 262,144
NEAREST_MATCH_M = 1.3  # of our own stereo matcher, whose search, and so its time, grows as this shrinks
FLIP = np.array([1, -1, -1], np.float32)  # between forward-right-down and a scan's forward-left-up


class DepthLens(NamedTuple):
    """A pinhole, as OpenCV has it: pixel centres lie on whole numbers."""

    fx: float
    fy: float
    cx: float
    cy: float
    baseline_m: float  # with `fx`, it says how fast the error grows with depth

    def check_fits(self, width: int, height: int, origin: str) -> None:
        """Catch intrinsics of another resolution, in another order, or not in pixels."""
        centred = abs(self.cx / width - 0.5) < 0.14 and abs(self.cy / height - 0.5) < 0.14
        if not (centred and 0.13 < self.fx / width < 12 and self.fx / 1.5 < self.fy < self.fx * 1.5):
            raise InputError(
                f"The intrinsics {', '.join(f'{value:g}' for value in self[:4])} do not fit the {width}x{height} "
                f"image of {origin}; give fx, fy, cx, cy in its pixels."
            )


def depth_sample_bytes(width: int, height: int) -> int:
    return 4 * width * (height + 1)


def new_depth_sample(height: int, width: int, lens: DepthLens) -> tuple[Floats32, Floats32]:
    """A sample's data, and the view of it into which the depth map is to be written."""
    data = np.empty((height + 1, width), np.float32)
    data[-1] = 0
    data[-1, : len(lens)] = lens
    return data, data[:-1]


def split_depth_sample(data: Floats32) -> tuple[Floats32, DepthLens]:
    return data[:-1], DepthLens(*data[-1, : len(DepthLens._fields)].tolist())
