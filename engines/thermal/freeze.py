"""A shutter freeze seen through an analog grabber, whose own noise keeps any picture from repeating exactly."""

from collections import deque

import numpy as np

from airwatch.core.arrays import Array

_ROWS, _RUN_PX = 32, 16
_LIVE_FRAMES = 15
_FALL = 0.7  # of the quietest of those frames
_LEAST_GREYS = 0.5  # compression also stills a picture, and leaves less noise than this
_EVEN = 3.0  # noise is alike all over the picture, and movement is not
_MAX_FRAMES = 90  # longer than any shutter: the camera has become quieter, and must not stay blind


class FreezeWatch:
    """When the camera holds its picture, nothing moves and the sensor's share of the noise stops."""

    def __init__(self) -> None:
        self._live = deque[float](maxlen=_LIVE_FRAMES)
        self._frozen_frames = 0

    def is_frozen(self, image: Array, previous: Array) -> bool:
        if image.dtype != np.uint8:
            return False
        rows = np.s_[:: max(len(image) // _ROWS, 1), : image.shape[1] // _RUN_PX * _RUN_PX]
        change = np.subtract(image[rows], previous[rows], dtype=np.float32)
        if not change.size:
            return False
        change -= change.mean(axis=1, keepdims=True)  # a grabber clamps each line anew
        runs = np.sort(np.square(change).reshape(-1, _RUN_PX).mean(axis=1)) ** 0.5
        usual, most = float(runs[len(runs) // 2]), float(runs[-1 - len(runs) // 100])
        fell = len(self._live) == _LIVE_FRAMES and _LEAST_GREYS < usual < _FALL * min(self._live)
        if fell and most < _EVEN * usual and self._frozen_frames < _MAX_FRAMES:
            self._frozen_frames += 1
        else:
            self._frozen_frames = 0
            self._live.append(usual)
        return self._frozen_frames > 0
