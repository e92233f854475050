"""A user's photographs, levelled and parted into land and sky."""

import math
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np

from airwatch.core.arrays import Array
from airwatch.core.camera import Camera
from airwatch.core.errors import InputError
from airwatch.core.observations.base import Cue
from airwatch.core.settings.inference import InferenceSettings
from airwatch.core.settings.visible import VisibleSettings
from airwatch.drivers.images import IMAGE_SUFFIXES, list_files, read_picture, to_colour
from airwatch.engines.horizon.finder import SkyFinder
from airwatch.lab.offline import NOMINAL_HFOV_DEG
from airwatch.sim.landscape import SMALLEST_PIECE_PX, Pictures

MAX_PICTURES = 64  # of one country, spread over its folder
_WIDEST_PX = 1280
_MARGIN = 0.1  # of the width, at each side, where a wide lens is dark
_LEAST_SKY = 0.15
_DARKEST = 35  # mean grey; below it the land is a silhouette


def read_countries(folder: Path) -> dict[str, Pictures]:
    """Each folder in it is one country. With none, it is one itself."""
    inner = sorted(p for p in folder.glob("*/") if not p.name.startswith(".") and any(p.iterdir()))
    listed = {path: list_files(path, IMAGE_SUFFIXES) for path in inner or [folder.absolute()]}
    settings = VisibleSettings(source="ring:none", hfov_deg=NOMINAL_HFOV_DEG)
    with closing(SkyFinder(settings, InferenceSettings())) as finder:
        return {path.name: _read_country(paths, finder) for path, paths in listed.items()}


def _read_country(paths: list[Path], finder: SkyFinder) -> Pictures:
    pictures = Pictures([], [])
    for path in paths[:: math.ceil(len(paths) / MAX_PICTURES)]:
        image = to_colour(read_picture(path))
        image = cv2.convertScaleAbs(image, alpha=1 / 257) if image.itemsize == 2 else image
        if (scale := _WIDEST_PX / image.shape[1]) < 1:
            image = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        land, sky = _part(image, finder)
        if min(land.shape[:2]) >= SMALLEST_PIECE_PX and land.mean() > _DARKEST:
            pictures.lands.append(land)
            pictures.skies.extend([sky] * (len(sky) >= SMALLEST_PIECE_PX))
    if not pictures.lands:
        raise InputError(
            f"No picture in {paths[0].parent} shows {SMALLEST_PIECE_PX} pixels of land by daylight; add larger ones."
        )
    # One flight has one light.
    means = np.array([cv2.mean(land)[:3] for land in pictures.lands]) + 1
    gains = (np.median(means, axis=0) / means) ** 0.85
    lands = [cv2.transform(land, np.diag(gain)) for land, gain in zip(pictures.lands, gains, strict=True)]
    return pictures._replace(lands=lands)


def _part(image: Array, finder: SkyFinder) -> tuple[Array, Array]:
    height, width = image.shape[:2]
    sky, horizon = finder.find(image, Camera.from_hfov(width, height, NOMINAL_HFOV_DEG), Cue())
    if horizon is None and sky.mean() < _LEAST_SKY:  # taken from above, so it is foreshortened here
        return cv2.resize(image, (width // 2, height // 4), interpolation=cv2.INTER_AREA), image[:0]
    slope, middle = 0.0, height * np.quantile(sky.mean(axis=0), 0.8)
    if horizon:
        slope, middle = horizon.slope, horizon.slope * width / 2 + horizon.intercept
    row = min(max(round(middle), 0), height)
    turn = cv2.getRotationMatrix2D((width / 2, row), math.degrees(math.atan(slope)), 1)
    level = cv2.warpAffine(image, turn, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
    level = level[:, round(_MARGIN * width) : round((1 - _MARGIN) * width)]
    return level[row + height // 16 :], level[row // 5 : row + height // 80]
