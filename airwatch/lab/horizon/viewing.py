"""The finder that flies, on pictures from files, and its answer drawn in."""

from pathlib import Path
from typing import Literal

import cv2
import numpy as np

from airwatch.core.arrays import Array
from airwatch.core.camera import Camera
from airwatch.core.clock import SECOND
from airwatch.core.observations.base import Cue
from airwatch.core.settings.inference import InferenceSettings
from airwatch.core.settings.thermal import ThermalSettings
from airwatch.engines.horizon.finder import Sky, SkyFinder
from airwatch.lab.offline import NOMINAL_HFOV_DEG
from airwatch.lab.render import put_text

Method = Literal["line", "convnet"]
METHODS: tuple[Method, ...] = ("line", "convnet")

_SKY_TINT = np.array([255, 140, 0])
_LINE_COLOUR = (0, 255, 255)


def open_finder(method: Method, model: Path | None = None) -> SkyFinder:
    settings = ThermalSettings(source="files", hfov_deg=NOMINAL_HFOV_DEG, horizon=method, horizon_model=model)
    return SkyFinder(settings, InferenceSettings())


def camera_of(image: Array, hfov_deg: float = NOMINAL_HFOV_DEG) -> Camera:
    return Camera.from_hfov(image.shape[1], image.shape[0], hfov_deg)


def look(finder: SkyFinder, image: Array, camera: Camera | None = None, t_s: float | None = None) -> Sky:
    """With `t_s` as a frame of a video, and without it alone."""
    return finder.find(image, camera or camera_of(image), Cue(), None if t_s is None else round(t_s * SECOND))


def full_mask(sky: Sky, shape: tuple[int, ...]) -> Array:
    return np.asarray(cv2.resize(sky.mask.astype(np.float32), shape[1::-1]) > 0.5)


def draw_sky(sky: Sky, canvas: Array, zoom: float) -> None:
    mask, horizon = full_mask(sky, canvas.shape), sky.horizon
    canvas[mask] = (3 * canvas[mask].astype(int) + _SKY_TINT) // 4
    if horizon:
        ends = [(x, round(horizon.slope * x + horizon.intercept * zoom)) for x in (0, canvas.shape[1])]
        cv2.line(canvas, ends[0], ends[1], _LINE_COLOUR, 1, cv2.LINE_AA)
    put_text(canvas, f"confidence {horizon.confidence:.2f}" if horizon else "no horizon", 6, 16, _LINE_COLOUR)
