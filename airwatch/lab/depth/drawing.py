"""Range samples as pictures, with what was found drawn in."""

import math

import cv2
import numpy as np

from airwatch.core.arrays import Array, Floats32
from airwatch.core.observations.ranging import RangeObservation
from airwatch.core.ranging import split_depth_sample
from airwatch.core.settings.depth import DepthSettings, LidarSettings
from airwatch.engines.depth.image import NO_MEASUREMENT, OUT_OF_VIEW
from airwatch.engines.depth.scans import CELL_RAD, COLUMNS, MARGIN, from_scan
from airwatch.lab.render import put_text

_NEAR_M, _FAR_M = 0.7, 60.0
_WHITE, _RED = (255, 255, 255), (60, 60, 255)


def _colour(metres: Floats32) -> Array:
    """Red is near and blue is far, on a logarithmic scale. Black is no measurement, grey the airframe."""
    measured = (metres > OUT_OF_VIEW) & (metres < NO_MEASUREMENT)
    nearness = np.log(_FAR_M / np.clip(np.where(measured, metres, _FAR_M), _NEAR_M, _FAR_M))
    picture = cv2.applyColorMap(
        (nearness * 255 / math.log(_FAR_M / _NEAR_M)).astype(np.uint8), cv2.COLORMAP_TURBO
    )
    picture[~measured] = 0
    picture[metres == OUT_OF_VIEW] = 90
    return np.asarray(picture)


def picture_of(data: Floats32, settings: DepthSettings | LidarSettings) -> tuple[Array, tuple[int, int]]:
    """A map as it is, or a scan as the whole sphere about the nose; and the point that boxes count from."""
    if isinstance(settings, DepthSettings):
        return _colour(split_depth_sample(data)[0]), (0, 0)
    image = from_scan(data, settings.airframe_m)
    sphere = np.full((COLUMNS // 2, COLUMNS), NO_MEASUREMENT)
    top = round((math.pi / 2 - image.top_rad) / CELL_RAD)
    sphere[top : top + len(image.metres)] = image.metres[:, MARGIN:-MARGIN]
    return _colour(sphere), (-MARGIN, top)


def draw_observation(seen: RangeObservation, origin: tuple[int, int], canvas: Array, zoom: float) -> None:
    for point, sighting in zip(seen.points, seen.sightings, strict=True):
        x, y, w, h = (np.add(sighting.box, (*origin, 0, 0)) * zoom).round().astype(int).tolist()
        cv2.rectangle(canvas, (x - 3, y - 3), (x + w + 2, y + h + 2), _WHITE)
        words = f"{math.hypot(*sighting.position_m):.1f} m {point.score:.2f}"
        put_text(
            canvas, words, min(max(x - 3, 0), canvas.shape[1] - 100), y - 8 if y > 24 else y + h + 17, _WHITE
        )
    if seen.state != "ok":
        put_text(canvas, f"{seen.state}: {seen.reason}", 8, 18, _RED)
