"""A depth map as a range image. Its "range" stays depth along the optical axis."""

from dataclasses import dataclass

import numpy as np

from airwatch.core.arrays import Array, Floats, Floats32, kernel
from airwatch.core.ranging import DepthLens
from airwatch.engines.depth.image import NO_MEASUREMENT, OUT_OF_VIEW, RangeImage

_HALVE_FROM_PIXELS = 500_000
_DISPARITY_SIGMA_PX = 0.25
_LINK_DISPARITY_PX = 0.27
_LEAST_DISPARITY_PX, _USEFUL_DISPARITY_PX = 3.0, 8.0
_REACH_M = 25.0


@dataclass(frozen=True, kw_only=True)
class DepthImage(RangeImage):
    lens: DepthLens
    stride: int  # pixels in a cell, each way

    def points(self, x: Array, y: Array, metres: Array) -> Floats:
        lens = self.lens
        right = (x * self.stride - 0.5 - lens.cx) / lens.fx
        down = (y * self.stride - 0.5 - lens.cy) / lens.fy
        return np.stack([metres, metres * right, metres * down], axis=-1, dtype=np.float64)

    def sigma_m(self, position_m: Floats) -> float:
        disparity_px = self.lens.fx * self.lens.baseline_m / position_m[0]
        return float(np.linalg.norm(position_m) * _DISPARITY_SIGMA_PX / disparity_px)


def from_depth_map(depth_m: Floats32, lens: DepthLens, airframe_m: float, stride: int = 0) -> DepthImage:
    stride = stride or (2 if depth_m.size >= _HALVE_FROM_PIXELS else 1)
    metres = np.empty((depth_m.shape[0] // stride, depth_m.shape[1] // stride), np.float32)
    _shrink(depth_m, stride == 2, np.float32(airframe_m), metres)
    # A matcher leaves a band empty where the other eye does not see. That is an edge, not sky.
    columns = np.flatnonzero(metres[::2].min(axis=0, initial=NO_MEASUREMENT) < NO_MEASUREMENT)
    if len(columns) > 0.6 * metres.shape[1]:
        metres[:, : columns[0]] = metres[:, columns[-1] + 1 :] = OUT_OF_VIEW
    disparity_m = lens.fx * lens.baseline_m
    return DepthImage(
        metres=metres,
        across_rad=np.full(len(metres), stride / lens.fx, np.float32),
        down_rad=stride / lens.fy,
        link_m=(0.05, 2 * stride / lens.fx, _LINK_DISPARITY_PX / disparity_m),
        reach_m=min(disparity_m / _LEAST_DISPARITY_PX, _REACH_M),
        useful_m=min(disparity_m / _USEFUL_DISPARITY_PX, _REACH_M),
        lens=lens,
        stride=stride,
    )


@kernel
def _shrink(depth_m: Floats32, halve: bool, airframe_m: np.float32, out: Floats32) -> None:
    for y in range(out.shape[0]):
        row = out[y]
        if halve:
            upper, lower = depth_m[2 * y], depth_m[2 * y + 1]
            for x in range(len(row)):
                a, b, c, d = upper[2 * x], upper[2 * x + 1], lower[2 * x], lower[2 * x + 1]
                a = a if a < NO_MEASUREMENT else NO_MEASUREMENT  # NaN fails every comparison
                nearest = b if b < a else a
                nearest = c if c < nearest else nearest
                nearest = d if d < nearest else nearest
                # The nearest keeps thin arms. On one surface it would only turn noise into a bias.
                row[x] = a if a < np.float32(1.1) * nearest else nearest
        else:
            whole = depth_m[y]
            for x in range(len(row)):
                row[x] = whole[x] if whole[x] < NO_MEASUREMENT else NO_MEASUREMENT
        for x in range(len(row)):
            row[x] = row[x] if row[x] >= airframe_m else OUT_OF_VIEW
