"""GeoTIFF elevation models, read whole at the start so that fusion never waits for a disk."""

import math
import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from airwatch.core.arrays import Floats32
from airwatch.core.errors import InputError
from airwatch.core.files import check_readable
from airwatch.core.geodesy import FOOT_M
from airwatch.core.settings.landing import HIGHEST_GROUND_M, LOWEST_GROUND_M, LandingSettings
from airwatch.core.terrain import Grid, Terrain

MAX_CELLS = 25_000_000  # 100 MB; a one-degree tile at 30 m has 13 million


def load_terrain(settings: LandingSettings) -> Terrain | None:
    if settings.terrain and settings.terrain_datum:
        return Terrain(read_grid(settings.terrain), settings.terrain_datum, settings.ground_sigma_m)
    if settings.ground_msl_m is not None:
        return Terrain(settings.ground_msl_m, "msl", settings.ground_sigma_m)
    return None


def read_grid(path: Path) -> Grid:
    check_readable(path)
    try:
        import rasterio
        from rasterio._err import CPLE_BaseError
    except ImportError:
        raise InputError(
            f"Reading {path} needs rasterio; install airwatch with its `terrain` extra."
        ) from None
    try:
        # GeoTIFF alone: some of GDAL's other formats name files and addresses of their own.
        with warnings.catch_warnings(action="ignore"), rasterio.open(path.absolute(), driver="GTiff") as file:
            _check(file, path)
            return _on_wgs84(file, _heights_m(file, path), path)
    except (rasterio.errors.RasterioError, rasterio.errors.CRSError, CPLE_BaseError):
        raise InputError(f"{path} is not a whole GeoTIFF on a known map; export it again as one.") from None


def _check(file: Any, path: Path) -> None:
    if file.width * file.height > MAX_CELLS:
        raise InputError(
            f"{path} has {file.width}x{file.height} cells, over {MAX_CELLS:,}; crop it, or make its cells larger."
        )
    bands = sum(kind.name != "alpha" for kind in file.colorinterp)
    if bands != 1 or (file.dtypes[0] == "uint8" and file.scales[0] == 1) or "complex" in file.dtypes[0]:
        raise InputError(f"{path} is a picture, not heights; give one band of 16-bit or float numbers.")
    if file.crs is None or file.transform.is_identity:
        raise InputError(f"{path} does not say where it lies; export it with its coordinate system.")


def _heights_m(file: Any, path: Path) -> Floats32:
    heights: Floats32 = file.read(1, out_dtype=np.float32)
    heights[file.read_masks(1) == 0] = np.nan
    unit_m = _unit_m(file, path)
    heights *= file.scales[0] * unit_m
    heights += file.offsets[0] * unit_m
    # Voids are often -32768 or -9999 without the file saying so.
    heights[(heights < LOWEST_GROUND_M) | (heights > HIGHEST_GROUND_M)] = np.nan
    if np.isnan(heights).all():
        raise InputError(
            f"{path} has no height from {LOWEST_GROUND_M} to {HIGHEST_GROUND_M} m; check its area and its unit."
        )
    return heights


def _unit_m(file: Any, path: Path) -> float:
    unit = (file.units[0] or "").strip().lower()
    if re.search(r"f(oo|ee)?t", unit):
        return FOOT_M
    if re.fullmatch(r"m|met(er|re)s?", unit):
        return 1.0
    if not unit and not (file.crs.is_projected and file.crs.linear_units_factor[1] != 1):
        return 1.0
    cause = f"gives heights in {unit!r}" if unit else "is mapped in feet and gives its heights no unit"
    raise InputError(f"{path} {cause}; set `m` or `ft`, as with `gdal_edit -units ft`.")


def _on_wgs84(file: Any, heights_m: Floats32, path: Path) -> Grid:
    from rasterio import Affine, warp

    old = file.transform
    if file.crs.to_epsg() == 4326 and old.is_rectilinear and old.a > 0 > old.e:
        return Grid(heights_m, old.f, old.c, -old.e, old.a)
    # Round its edge, since a projection's straight lines are curves here.
    along, ends = np.linspace(0, 1, 33), np.repeat([0, 1], 33)
    across, down = np.r_[along, along, ends] * file.width, np.r_[ends, along, along] * file.height
    lon_deg, lat_deg = map(
        np.array, warp.transform(file.crs, "EPSG:4326", *file.xy(down, across, offset="ul"))
    )
    lon_deg = (lon_deg - lon_deg[0] + 180) % 360 - 180 + lon_deg[0]
    tall_deg, wide_deg = float(np.ptp(lat_deg)), float(np.ptp(lon_deg))
    if not (0 < tall_deg < 90 and 0 < wide_deg < 90):
        raise InputError(f"{path} holds a pole, or spans 90 degrees or more; crop it to the area flown.")
    aspect = wide_deg * math.cos(math.radians(lat_deg.mean())) / tall_deg
    rows = math.ceil(math.sqrt(heights_m.size / aspect))
    heights = np.full((rows, math.ceil(heights_m.size / rows)), np.nan, np.float32)
    north_deg, west_deg = float(lat_deg.max()), float(lon_deg.min())
    grid = Grid(heights, north_deg, west_deg, tall_deg / rows, wide_deg / heights.shape[1])
    warp.reproject(
        heights_m,
        heights,
        src_transform=old,
        src_crs=file.crs,
        src_nodata=np.nan,
        dst_transform=Affine(grid.cell_lon_deg, 0, west_deg, 0, -grid.cell_lat_deg, north_deg),
        dst_crs="EPSG:4326",
        dst_nodata=np.nan,
        resampling=warp.Resampling.bilinear,
    )
    return grid
