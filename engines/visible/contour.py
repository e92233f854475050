"""An object's contour, traced pixel by pixel. It works where the background is calm, and says where it is not."""

import math

import cv2
import numpy as np

from airwatch.engines.imaging.candidates import Candidate
from airwatch.engines.visible.appearance import cut
from airwatch.engines.visible.contrast import ColourPyramid

_MOST_WIDTH_PX = 128  # a wider object is traced on a coarser level
_WINDOW = 0.85  # half of it, in the object's expected widths
_LEAST_EDGE, _EDGE_OVER_NOISE = 3.0, 5.0
_LEAST_CONTRAST = 3.0  # its strongest edge, over the threshold: rotors are far fainter than the body
_BLUR_PX = 0.8
_GAP = 0.04  # of its width: arms and shafts that are too thin to show
_SPILL_PX = 3.5  # how far the edges of a blurred object reach beyond it, on both sides together


def contour_width(pyramid: ColourPyramid, seen: Candidate) -> float | None:
    """The greatest distance between two points of the contour, in pixels. None if it runs into the background."""
    scale = 2 ** max(math.ceil(math.log2(seen.width_px / _MOST_WIDTH_PX)), 0)
    width_px = seen.width_px / scale
    half = (
        round(_WINDOW * width_px) + 4,
        round(min(seen.h / scale / 2 + 0.3 * width_px, _WINDOW * width_px)) + 4,
    )
    # On a pixel's centre, so that nothing is blurred by interpolation.
    x, y = ((value // scale + 0.5) * scale - 0.5 for value in (seen.x + 0.5, seen.y + 0.5))
    patch = cut(pyramid, complex(x, y), scale, (2 * half[0] + 1, 2 * half[1] + 1))
    grey = cv2.GaussianBlur(cv2.cvtColor(patch, cv2.COLOR_BGR2GRAY).astype(np.float32), (0, 0), _BLUR_PX)
    # A second derivative: clouds and the sky's gradient have almost none, and a thin rotor has much.
    edges = np.abs(cv2.Laplacian(grey, cv2.CV_32F, ksize=3))
    rim = np.concatenate([edges[1], edges[-2], edges[:, 1], edges[:, -2]])
    least = max(
        _LEAST_EDGE, _EDGE_OVER_NOISE * float(np.partition(rim, len(rim) * 2 // 3)[len(rim) * 2 // 3])
    )
    if edges.max() < _LEAST_CONTRAST * least:
        return None
    strong, gap = (edges > least).view(np.uint8), 2 * round(_GAP * width_px / 2) + 3
    regions = cv2.connectedComponents(cv2.dilate(strong, np.ones((gap, gap), np.uint8)))[1]
    own = strong & (regions == np.bincount(regions[edges > least], edges[edges > least]).argmax())
    left, top, w, h = cv2.boundingRect(own)
    if min(left, top, own.shape[1] - left - w, own.shape[0] - top - h) < 2:
        return None
    contours = cv2.findContours(own, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    hull = cv2.convexHull(np.concatenate(contours)).reshape(-1, 2) @ np.array([1, 1j])
    return float((np.abs(hull[:, None] - hull).max() + 1 - _SPILL_PX) * scale)
