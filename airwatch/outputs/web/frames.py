"""A camera's sample as a JPEG, and what was seen in it as boxes."""

from typing import NamedTuple

import cv2
import numpy as np

from airwatch.core.arrays import Array
from airwatch.core.camera import Camera
from airwatch.core.display import displayable
from airwatch.core.messages.base import Box
from airwatch.core.ranging import split_depth_sample
from airwatch.outputs.web.feed import Look

_MAX_WIDTH_PX = 960
_QUALITY = 75
_NEAR_M, _FAR_M = 1.0, 40.0  # the ends of a depth map's colours
_DRONE_M = 0.5


class Mark(NamedTuple):
    box: Box  # in shares of the picture's width and height
    label: str
    cued: bool


def to_jpeg(data: Array, kind: str, max_width_px: int = _MAX_WIDTH_PX) -> bytes:
    image = split_depth_sample(data)[0] if kind == "depth" else data
    if (step := -(-image.shape[1] // max_width_px)) > 1:
        # Averaging keeps a trace of a target of one pixel, but in a depth map it would spread the holes.
        how = cv2.INTER_NEAREST if kind == "depth" else cv2.INTER_AREA
        image = cv2.resize(image, None, fx=1 / step, fy=1 / step, interpolation=how)
    shown = _colour_depth(image) if kind == "depth" else displayable(image)
    return cv2.imencode(".jpg", shown, (cv2.IMWRITE_JPEG_QUALITY, _QUALITY))[1].tobytes()


def marks(data: Array, kind: str, look: Look) -> list[Mark]:
    if kind == "depth":
        return _point_marks(data, look)
    height, width = data.shape[:2]
    return [Mark(_shares(d.box, width, height), d.label, d.cued) for d in look.seen.detections]


def _point_marks(data: Array, look: Look) -> list[Mark]:
    depth_m, lens = split_depth_sample(data)
    height, width = depth_m.shape
    camera = Camera(
        width=width,
        height=height,
        fx=lens.fx,
        fy=lens.fy,
        cx=lens.cx + 0.5,
        cy=lens.cy + 0.5,
        mount_rad=(look.coverage and look.coverage.mount_rad) or (0, 0, 0),
    )
    found = []
    for point in look.seen.points:
        x, y = camera.pixels(point.position_body_m)[0].tolist()
        range_m = max(float(np.linalg.norm(point.position_body_m)), 0.1)
        side = lens.fx * (point.size_m or _DRONE_M) / range_m
        box = _shares((x - side / 2, y - side / 4, side, side / 2), width, height)
        found.append(Mark(box, f"{point.label} {range_m:.1f} m", point.cued))
    return found


def _shares(box: Box, width: int, height: int) -> Box:
    x, y, w, h = box
    return x / width, y / height, w / width, h / height


def _colour_depth(depth_m: Array) -> Array:
    """Near is bright, and black is no measurement."""
    nearness = np.log(_FAR_M / np.clip(depth_m, _NEAR_M, _FAR_M)) / np.float32(np.log(_FAR_M / _NEAR_M))
    levels = np.nan_to_num(nearness**0.6 * 185 + 70).astype(np.uint8)
    return np.asarray(cv2.applyColorMap(levels, cv2.COLORMAP_BONE))
