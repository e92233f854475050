"""Level, carried from frame to frame by the land itself.

A rough skyline's best line depends on which stretch is in view, so it wanders as the camera banks.
But each tree keeps its height above level. Following the trees gives the turn between two frames,
and the lines that single frames give are averaged along that turn.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from airwatch.core.arrays import Array, Floats, Floats32
from airwatch.core.camera import Camera
from airwatch.core.clock import SECOND
from airwatch.core.geometry import rotation_from_euler
from airwatch.core.observations.camera import Horizon
from airwatch.engines.horizon.line import horizon_through

_MEMORY_S = 10.0
_ROUGH_SIGMA_RAD = math.radians(1)  # a better line than this needs less memory, and so takes on less drift
_LONGEST_GAP_S = 1.0  # a shutter's freeze
_FURTHEST_SIGMAS = 3.0  # from the frame's own line; past that, the memory is dropped

# Lengths are in pixels of the working copy.
_MARKS, _LEAST_MARKS = 16, 6
_WINDOW_PX = (16, 11)
_REACH_PX = 24
_MARGIN_PX = 6
_STRAY_PX = 0.3
_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.02)


class _Frame(NamedTuple):
    t_ns: int
    camera: Camera
    detail: Array
    marks: Floats  # places on the skyline, as x + iy in the working copy
    own_down: Floats  # in the camera's axes, from this frame alone
    down: Floats  # with the frames before it
    frames: float  # how many of those it stands for


class Carrier:
    def __init__(self) -> None:
        self._last: _Frame | None = None

    def steady(self, t_ns: int, small: Floats32, skyline: Floats, seen: Horizon, camera: Camera) -> Horizon:
        """`seen` was fitted to `skyline`, which is in fractions of the working copy `small`."""
        own_down = rotation_from_euler(seen.roll_rad, seen.pitch_rad, 0)[2] @ camera.body_from_camera
        marks = skyline @ (small.shape[1], 1j * small.shape[0]) - (0.5 + 0.5j)
        marks = marks[_inside(marks, small.shape)]
        marks = marks[:: max(round(len(marks) / _MARKS), 1)]
        now = _Frame(t_ns, camera, _detail(small), marks, own_down, own_down, 1)
        last, self._last = self._last, now
        if last is None or last.camera != camera or not 0 < t_ns - last.t_ns < _LONGEST_GAP_S * SECOND:
            return seen
        carried, shared = _carry(last, now)
        if carried is None or math.dist(carried, own_down) > _FURTHEST_SIGMAS * seen.sigma_rad:
            return seen
        # What was learnt of land that has left the view fades with it.
        memory_s = _MEMORY_S * min(seen.sigma_rad / _ROUGH_SIGMA_RAD, 1) ** 2
        frames = 1 + last.frames * shared * math.exp((last.t_ns - t_ns) / SECOND / memory_s)
        down = carried + (own_down - carried) / frames
        self._last = now._replace(down=down / math.hypot(*down), frames=frames)
        foot, along = _line(down)
        along_rad = math.atan2(along.imag, along.real)
        return horizon_through(foot.real, foot.imag, along_rad, camera, seen.confidence, seen.sigma_rad)


def _carry(last: _Frame, now: _Frame) -> tuple[Floats | None, float]:
    """Where the last frame's level lies now, and the share of the view that the two have in common."""
    if len(last.marks) < _LEAST_MARKS:
        return None, 0.0
    camera, (height, width) = now.camera, now.detail.shape
    # The two lines take out the bank, which leaves a shift that optical flow can follow.
    (start, before), (end, after) = (_line_px(f.own_down, camera, width, height) for f in (last, now))
    turn = after / before
    shift = end - turn * start
    expected = turn * last.marks + shift
    rows = expected.imag.tolist()
    top = max(int(min(rows)) - _REACH_PX, 0)
    band = now.detail[top : max(int(max(rows)) + _REACH_PX, 0)]  # most of the cost is by area
    if len(band) < _WINDOW_PX[1]:
        return None, 0.0
    matrix = np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag - top]])
    earlier = cv2.warpAffine(last.detail, matrix, band.shape[::-1], borderValue=(128,))
    starts = (expected - 1j * top).astype(np.complex64).view(np.float32).reshape(-1, 2)
    ends, followed, _ = cv2.calcOpticalFlowPyrLK(
        earlier,
        band,
        starts,
        starts.copy(),
        winSize=_WINDOW_PX,
        maxLevel=2,
        criteria=_STOP,
        minEigThreshold=0,
    )
    found = ends.view(np.complex64).ravel() + np.complex128(1j * top)
    kept = followed.ravel().view(bool) & _inside(found, now.detail.shape)
    if (count := int(np.count_nonzero(kept))) < _LEAST_MARKS:
        return None, 0.0
    places = np.concatenate([last.marks[kept], found[kept]]).view(float).reshape(-1, 2) + 0.5
    rays = camera.directions_body(places * (camera.width / width, camera.height / height))
    rays = rays @ camera.body_from_camera
    depths, rays = rays[:count] @ last.down, rays[count:]
    down = _level_of(rays, depths, now.own_down, _STRAY_PX * camera.width / width / camera.fx)
    slid_px = abs(np.sort(((found - expected)[kept] / after).real)[count // 2])
    return down, max(1 - slid_px / width, 0.0)


def _level_of(rays: Floats, depths: Floats, near: Floats, stray: float) -> Floats | None:
    """The down, close to `near`, along which most of the rays reach those depths."""
    forward, right, down = near.tolist()
    axes = np.array([[1 - forward * forward, 0], [-forward * right, down], [-forward * down, -right]])
    design, gaps = rays @ axes, depths - rays @ near
    errors = gaps - np.sort(gaps)[len(gaps) // 2]
    for scale in (8 * stray, 3 * stray, stray):
        weighted = design.T / (1 + (errors / scale) ** 2)
        step = cv2.solve(weighted @ design, weighted @ gaps[:, None])[1].ravel()
        errors = gaps - design @ step
    agreed = np.count_nonzero(np.abs(errors) < stray) >= max(_LEAST_MARKS, 0.6 * len(gaps))
    return near + axes @ step if agreed else None


def _detail(small: Floats32) -> Array:
    """Free of gain and offset, which change between frames and would pass for motion across an edge."""
    grey = small if small.ndim == 2 else np.ascontiguousarray(small[..., 0])
    detail = cv2.subtract(grey, cv2.GaussianBlur(grey, (13, 13), 2.5))
    gain = 14 * math.sqrt(detail.size) / (cv2.norm(detail) + 1e-9)
    return np.asarray(cv2.addWeighted(detail, gain, detail, 0, 128, dtype=cv2.CV_8U))


def _line(down: Floats) -> tuple[complex, complex]:
    """On the undistorted plane: the horizon's nearest point to the axis, and its direction."""
    normal = complex(down[1], down[2])
    return -float(down[0]) / normal.conjugate(), -1j * normal / abs(normal)


def _line_px(down: Floats, camera: Camera, width: int, height: int) -> tuple[complex, complex]:
    """The same in the working copy, roughly."""
    foot, along = _line(down)
    sx, sy = width / camera.width, height / camera.height
    x, y = (camera.cx + foot.real * camera.fx) * sx, (camera.cy + foot.imag * camera.fy) * sy
    along = complex(along.real * camera.fx * sx, along.imag * camera.fy * sy)
    return complex(x - 0.5, y - 0.5), along / abs(along)


def _inside(places: Array, shape: tuple[int, ...]) -> Array:
    x, y = places.real - (shape[1] - 1) / 2, places.imag - (shape[0] - 1) / 2
    return np.asarray((np.abs(x) < shape[1] / 2 - _MARGIN_PX) & (np.abs(y) < shape[0] / 2 - _MARGIN_PX))
