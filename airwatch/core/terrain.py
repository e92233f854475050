"""The height of the ground: one for everywhere, or a grid of them."""

from dataclasses import dataclass

import numpy as np

from airwatch.core.arrays import Floats, Floats32
from airwatch.core.settings.landing import Datum


@dataclass(frozen=True)
class Grid:
    """Rows run south and columns east, from the outer corner of the first cell."""

    heights_m: Floats32  # NaN where there is no data
    north_deg: float
    west_deg: float
    cell_lat_deg: float
    cell_lon_deg: float

    def at(self, lat_deg: Floats, lon_deg: Floats) -> Floats:
        """Blended between the cells' centres. NaN outside the grid, and beside a cell with no data."""
        rows, columns = self.heights_m.shape
        y = (self.north_deg - lat_deg) / self.cell_lat_deg
        x = (lon_deg - self.west_deg) % 360 / self.cell_lon_deg
        inside = (y >= 0) & (y <= rows) & (x <= columns)
        y, x = np.clip(y - 0.5, 0, rows - 1), np.clip(x - 0.5, 0, columns - 1)
        top, left = y.astype(int), x.astype(int)
        bottom, right = np.minimum(top + 1, rows - 1), np.minimum(left + 1, columns - 1)
        upper, lower = (
            self.heights_m[row, left] * (left + 1 - x) + self.heights_m[row, right] * (x - left)
            for row in (top, bottom)
        )
        return np.where(inside, upper * (top + 1 - y) + lower * (y - top), np.nan)


@dataclass(frozen=True)
class Terrain:
    heights: Grid | float
    datum: Datum
    sigma_m: float

    def heights_m(self, lat_deg: Floats, lon_deg: Floats) -> Floats:
        if isinstance(self.heights, Grid):
            return self.heights.at(lat_deg, lon_deg)
        return np.full(lat_deg.shape, self.heights, float)
