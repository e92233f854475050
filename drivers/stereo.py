"""Depth from a rectified stereo pair."""

import cv2
import numpy as np

from airwatch.core.arrays import Array, Floats32
from airwatch.core.ranging import DepthLens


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
            uniquenessRatio=10,
            speckleWindowSize=12,  # the usual 100 would erase a drone at 15 m
            speckleRange=2,
            mode=cv2.STEREO_SGBM_MODE_SGBM_3WAY,
        )

    def depth_m(self, left: Array, right: Array) -> Floats32:
        """In the left camera, from 8-bit grey images. NaN where nothing matched."""
        disparity = self._matcher.compute(left, right).astype(np.float32)
        disparity[disparity <= 0] = np.nan
        return np.divide(self._depth_times_disparity, disparity, out=disparity)
