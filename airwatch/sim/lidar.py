"""A spinning LIDAR among solids, which are given in its forward-right-down frame."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator

from airwatch.core.arrays import Array, Floats, Floats32
from airwatch.core.ranging import FLIP
from airwatch.sim.solids import CENTRE, cast, corners


@dataclass(frozen=True)
class Lidar:
    beams: int
    top_deg: float
    bottom_deg: float
    columns: int = 1024
    reach_m: float = 100.0
    kept: float = 1.0  # the share of rays that are fired; a small one makes a Livox's scatter

    @property
    def spacing_rad(self) -> float:
        return math.radians(self.top_deg - self.bottom_deg) / (self.beams - 1)

    @cached_property
    def rays(self) -> Floats32:
        elevation = np.radians(np.linspace(self.top_deg, self.bottom_deg, self.beams))[:, None]
        azimuth = (np.arange(self.columns) + 0.5) * math.tau / self.columns - math.pi
        parts = np.cos(elevation) * np.cos(azimuth), np.cos(elevation) * np.sin(azimuth), -np.sin(elevation)
        return np.stack(np.broadcast_arrays(*parts), axis=-1, dtype=np.float32)

    def ranges_m(self, scene: Floats) -> tuple[Floats32, Array]:
        """The truth for each ray, and which solid it meets."""
        points, centres = corners(scene), scene[:, CENTRE]
        middle = np.arctan2(centres[:, 1], centres[:, 0])[:, None]
        turn = (np.arctan2(points[..., 1], points[..., 0]) - middle + math.pi) % math.tau - math.pi
        columns = (middle + np.column_stack([turn.min(axis=1), turn.max(axis=1)]) + math.pi) / math.tau
        columns = np.floor(columns * self.columns) + np.arange(2)
        columns[np.ptp(turn, axis=1) > 3] = 0, self.columns
        level = np.hypot(points[..., 0], points[..., 1])
        # An edge can pass nearer than its corners do, and so stand higher or lower.
        nearest = level.min(axis=1) * np.cos(np.minimum(np.ptp(turn, axis=1) / 2, math.pi / 2))
        heights = -points[..., 2]
        extremes = [
            np.arctan2(h, d)
            for h in (heights.max(axis=1), heights.min(axis=1))
            for d in (nearest, level.max(axis=1))
        ]
        rows = (
            math.radians(self.top_deg) - np.array([np.max(extremes, axis=0), np.min(extremes, axis=0)])
        ) / self.spacing_rad
        top, bottom = np.clip(np.ceil(rows), 0, self.beams)
        return cast(scene, self.rays, np.column_stack([columns[:, 0], top, columns[:, 1], bottom]))


def measure(directions: Floats32, ranges_m: Floats32, sigma_m: float, rng: Generator) -> Floats32:
    """The sample that these rays give, without those that meet nothing."""
    echoes = np.flatnonzero(ranges_m < np.inf)
    measured_m = ranges_m.ravel()[echoes] + np.float32(sigma_m) * rng.standard_normal(len(echoes), np.float32)
    scan = np.zeros((len(echoes), 4), np.float32)
    scan[:, :3] = directions.reshape(-1, 3).take(echoes, axis=0) * measured_m[:, None] * FLIP
    return scan


# The thesis's two, with the 34 and 17 mrad that its table 5.6 implies, and an Ouster OS1-128.
LIDARS = {32: Lidar(32, 30.2, -30.2), 64: Lidar(64, 30.7, -30.7), 128: Lidar(128, 22.5, -22.5)}
