"""What either detector finds."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from airwatch.core.arrays import Array, Floats, Floats32
from airwatch.core.messages.base import Box


class Region(NamedTuple):
    """The cells of a grid that one plume covers."""

    score: float
    centres_px: Floats  # rows of (x, y)
    cell_px: Floats  # width and height
    origin_odds: Floats | None = None  # each cell's share of the belief that the source lies there

    @property
    def box(self) -> Box:
        low, high = self.centres_px.min(axis=0), self.centres_px.max(axis=0)
        x, y, w, h = np.r_[low - self.cell_px / 2, high - low + self.cell_px].round(1).tolist()
        return x, y, w, h


class Findings(NamedTuple):
    regions: list[Region]  # best first
    heat: Floats32  # a small map of the whole picture, from 0 to 1
    dropped: int = 0  # likely places that there was no time or room for


class Detector(Protocol):
    backend: str | None

    def find(self, image: Array, expected: Sequence[Box] = ()) -> Findings:
        """`expected` are places that deserve a look, and no favour."""

    def close(self) -> None: ...


def share_inside(box: Box, other: Box) -> float:
    """How much of `box` lies in `other`."""
    width = min(box[0] + box[2], other[0] + other[2]) - max(box[0], other[0])
    height = min(box[1] + box[3], other[1] + other[3]) - max(box[1], other[1])
    return max(width, 0) * max(height, 0) / (box[2] * box[3])
