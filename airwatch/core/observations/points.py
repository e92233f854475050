"""What a depth camera or a LIDAR hands to fusion: objects with a position, and the volume that was searched."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from airwatch.core.arrays import Array, Floats
from airwatch.core.geometry import rotation_from_euler
from airwatch.core.messages.base import Vector
from airwatch.core.messages.detections import Point
from airwatch.core.observations.base import Observation


class Volume(Struct, kw_only=True, frozen=True):
    """What was looked at: a sector about the sensor's axis, between two ranges."""

    range_m: float  # how far a small drone is expected to be seen
    min_range_m: float = 0.0
    azimuth_rad: tuple[float, float] = (-math.pi, math.pi)  # left and right edges
    elevation_rad: tuple[float, float] = (-math.pi / 2, math.pi / 2)  # lower and upper edges
    searched: tuple[str, ...] = ("1",)  # rows of equal cells from the top left: "1" where searched
    mount_rad: Vector = (0.0, 0.0, 0.0)  # roll, pitch and yaw from looking along the nose
    mount_sigma_rad: float = 0.0

    @property
    def size_m3(self) -> float:
        """With the little that lies within `min_range_m`, so that it is positive even if that passes `range_m`."""
        (left, right), (low, high) = self.azimuth_rad, self.elevation_rad
        return (right - left) * (math.sin(high) - math.sin(low)) * self.range_m**3 / 3

    def holds(self, positions_body_m: Floats) -> Array:
        """For each row, whether an object there was looked for."""
        x, y, z = (positions_body_m @ rotation_from_euler(*self.mount_rad)).T
        (left, right), (low, high) = self.azimuth_rad, self.elevation_rad
        range_m = np.sqrt(x * x + y * y + z * z)
        across = (np.arctan2(y, x) - left) / (right - left)
        down = (high - np.arctan2(-z, np.hypot(x, y))) / (high - low)
        return np.asarray(
            (self.min_range_m <= range_m)
            & (range_m <= self.range_m)
            & was_searched(self.searched, across, down)
        )


class PointsObservation(Observation, kw_only=True, frozen=True):
    frame: int
    volume: Volume | None = None  # None when blind
    points: list[Point] = []


def was_searched(cells: Sequence[str], across: Floats, down: Floats) -> Array:
    """Look up places given as fractions of a grid's width and height. Outside it, and at NaN, is False."""
    inside = (across >= 0) & (across < 1) & (down >= 0) & (down < 1)
    if not cells or not cells[0]:
        return np.zeros_like(inside)
    grid = np.frombuffer("".join(cells).encode(), np.uint8).reshape(len(cells), -1)
    rows, columns = (down[inside] * len(grid)).astype(int), (across[inside] * grid.shape[1]).astype(int)
    inside[inside] = grid[rows, columns] == ord("1")
    return inside
