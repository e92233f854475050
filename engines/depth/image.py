"""The range image, which is all that the detector knows of either kind of sensor."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from airwatch.core.arrays import Array, Floats, Floats32

OUT_OF_VIEW = np.float32(0)  # own airframe too
NO_MEASUREMENT = np.float32(1e6)  # farther than anything, so that taking the nearest needs no test


@dataclass(frozen=True)
class RangeImage(ABC):
    """Cell (0, 0) covers 0 to 1 on both axes."""

    metres: Floats32
    across_rad: Floats32  # the width of a cell, in each row
    down_rad: float  # its height
    link_m: tuple[float, float, float]  # a + b z + c z^2: the largest step within one surface at range z
    reach_m: float  # nothing farther is examined
    useful_m: float  # how far a half-metre drone is seen, and so how far the search is claimed to reach
    period: int = 0  # columns in a whole turn, if the image goes all the way round
    spacing: tuple[int, int] = (1, 1)  # columns and rows that one measurement fills

    @abstractmethod
    def points(self, x: Array, y: Array, metres: Array) -> Floats:
        """Rows of forward, right and down in the sensor's frame."""

    @abstractmethod
    def sigma_m(self, position_m: Floats) -> float:
        """The sensor's own error along the ray."""
