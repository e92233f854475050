"""The leader's width over time: the network gives its level, and the stretch of its picture gives its changes.

The network's reading moves by a third within a second as rotors vanish and return, which would pass for a dash
or hide a stop. The airframe's picture has no such jumps along its long axis, about which it tilts, but it drifts.
"""

import math

import cv2
import numpy as np

from airwatch.core.arrays import Floats32
from airwatch.core.clock import MS, SECOND
from airwatch.engines.imaging.candidates import Candidate
from airwatch.engines.visible.appearance import cut
from airwatch.engines.visible.contrast import ColourPyramid

_SPAN_PX, _RIM_PX, _REACH_PX = 52.0, 2, 4
_STEPS, _BLUR_PX = (cv2.TERM_CRITERIA_COUNT, 3, 0.0), 1
_KEPT_NS = 120 * MS  # each new picture adds its own error, and an old one has another aspect
_STALE_NS = 250 * MS
_LEAST_LIKENESS, _USUAL_MISMATCH = 0.85, 0.02
_SETTLING_S = 1.5  # on the network's level, while the pictures match well
_DOUBTING_LOGIT, _SURE_LOGIT, _LEAST_TRUST = 5.0, 10.0, 0.1
_MOST_NARROWER, _MOST_WIDER = 0.12, 0.6  # than the network says, in logs: too narrow is too far, and unsafe


class _Picture:
    def __init__(self, t_ns: int, pyramid: ColourPyramid, seen: Candidate) -> None:
        self.t_ns, self._scale = t_ns, seen.width_px / _SPAN_PX
        self._size = [round(min(side / self._scale, 2 * _SPAN_PX)) + 2 * _RIM_PX for side in (seen.w, seen.h)]
        self._grey = self._cut(pyramid, seen, 0)
        edges = cv2.moments(cv2.Laplacian(self._grey, -1, ksize=3) ** 2)
        angle_rad = math.atan2(2 * edges["mu11"], edges["mu20"] - edges["mu02"]) / 2
        self._long_axis = math.cos(angle_rad), math.sin(angle_rad)

    def stretch(self, pyramid: ColourPyramid, seen: Candidate) -> tuple[float, float] | None:
        """The log of its growth along its long axis, and how well it then matches."""
        warp = np.array([[1, 0, _REACH_PX], [0, 1, _REACH_PX]], np.float32)
        now = self._cut(pyramid, seen, _REACH_PX)
        try:
            likeness, _ = cv2.findTransformECC(  # type: ignore[call-overload]
                self._grey, now, warp, cv2.MOTION_AFFINE, _STEPS, None, _BLUR_PX
            )
        except cv2.error:  # how it says that the two have nothing in common
            return None
        growth = math.hypot(*warp[:, :2] @ self._long_axis)
        return (math.log(growth), likeness) if likeness > _LEAST_LIKENESS and growth > 0 else None

    def _cut(self, pyramid: ColourPyramid, seen: Candidate, rim_px: int) -> Floats32:
        size = tuple(side + 2 * rim_px for side in self._size)
        patch = cut(pyramid, complex(seen.x, seen.y), self._scale, size)
        return cv2.cvtColor(patch, cv2.COLOR_BGR2GRAY).astype(np.float32)


class Looming:
    def __init__(self) -> None:
        self._picture: _Picture | None = None
        self._log_width = self._growth = 0.0  # in that picture, and since
        self._t_ns, self._read_s = 0, 0.0

    def width_px(self, t_ns: int, pyramid: ColourPyramid, seen: Candidate) -> float:
        """Starts from the network's own reading, and again after any gap."""
        read, dt_s = math.log(seen.width_px), (t_ns - self._t_ns) / SECOND
        if self._picture is None or t_ns - self._t_ns >= _STALE_NS:
            self._read_s = 0.0
            return self._settle(t_ns, pyramid, seen, read, None)
        matched = self._picture.stretch(pyramid, seen)
        growth, likeness = matched or (self._growth, 0.0)
        self._read_s = min(self._read_s + dt_s, _SETTLING_S)  # at first, the plain mean of the readings
        gain = min(dt_s / (self._read_s + dt_s) * max((1 - likeness) / _USUAL_MISMATCH, 1), 1)
        carried = self._log_width + growth
        if read < carried:  # edge-on, the network both doubts that it is a drone and reads it too narrow
            trust = (seen.logit - _DOUBTING_LOGIT) / (_SURE_LOGIT - _DOUBTING_LOGIT)
            gain *= min(max(trust, _LEAST_TRUST), 1)
        log_width = min(max(carried + gain * (read - carried), read - _MOST_NARROWER), read + _MOST_WIDER)
        return self._settle(t_ns, pyramid, seen, log_width, growth if matched else None)

    def carried_px(self, t_ns: int, pyramid: ColourPyramid, seen: Candidate) -> float | None:
        """By the picture alone, where the network has no reading. None if it does not match a recent one."""
        if self._picture is None or t_ns - self._t_ns >= _STALE_NS:
            return None
        matched = self._picture.stretch(pyramid, seen)
        return matched and self._settle(t_ns, pyramid, seen, self._log_width + matched[0], matched[0])

    def _settle(
        self, t_ns: int, pyramid: ColourPyramid, seen: Candidate, log_width: float, growth: float | None
    ) -> float:
        if self._picture is None or growth is None or t_ns - self._picture.t_ns >= _KEPT_NS:
            self._picture, growth = _Picture(t_ns, pyramid, seen), 0.0
        self._t_ns, self._log_width, self._growth = t_ns, log_width - growth, growth
        return math.exp(log_width)
