"""Cutting and blending training tiles."""

import math

import cv2
import numpy as np

from airwatch.core.arrays import Array
from airwatch.engines.smoke.tiles import TILE_PX

SIZE = (TILE_PX, TILE_PX)
ROWS, COLUMNS = np.mgrid[:TILE_PX, :TILE_PX].astype(np.float32)


def pyramid(image: Array) -> list[Array]:
    levels = [image]
    while min(levels[-1].shape[:2]) > TILE_PX:
        levels.append(cv2.resize(levels[-1], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    return levels


def cut(levels: list[Array], axes: Array, centre: Array) -> Array:
    """The tile around `centre` whose pixels step by the columns of `axes` through the first level."""
    level = int(np.clip(math.log2(abs(np.linalg.det(axes))) / 2 + 0.35, 0, len(levels) - 1))
    to_source = np.column_stack([axes, centre - axes.sum(axis=1) * (TILE_PX - 1) / 2]) / 2**level
    to_source[:, 2] -= 0.5
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(levels[level], to_source, SIZE, flags=flags, borderMode=cv2.BORDER_REFLECT)


def blend(under: Array, over: Array, cover: Array) -> Array:
    """`over` is a tile or one colour."""
    if over.ndim == 1:
        over = cv2.add(np.zeros_like(under), np.maximum(over, 0).astype(float))
    weight = np.asarray(cover, np.float32)
    return cv2.blendLinear(over, under, weight, 1 - weight)
