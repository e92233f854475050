"""Country to fly over, pieced together from pictures that lie still on flat ground.

Axes are along the track, to its right and down, from the landing site. Each picture is stretched over
the ground so that, from `SHARPEST_M` before the site, it looks as it did to the camera that took it.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from airwatch.core.arrays import Array, Floats
from airwatch.core.camera import Camera
from airwatch.sim.colour import land_tile
from airwatch.sim.textures import fractal, log_uniform

START_M, SHARPEST_M = 2500.0, 1250.0
SMALLEST_PIECE_PX = 64

_STEEPEST_RAD, _SKYLINE_RAD = 0.33, 0.01  # depressions
_ROW_PX = 110
_NOISE_GREYS, _BLUR_PX = 2.0, 0.6


class Pictures(NamedTuple):
    """8-bit BGR."""

    lands: list[Array]  # each as seen from a shallow angle
    skies: list[Array]  # each with the horizon along its foot


def drawn_pictures(rng: Generator) -> Pictures:
    lands = [cv2.resize(land_tile(rng), (512, 160), interpolation=cv2.INTER_AREA) for _ in range(8)]
    muted = np.full((3, 3), 0.15) + 0.55 * np.eye(3)
    return Pictures([cv2.transform(land, muted) for land in lands], [_drawn_sky(rng)])


def _drawn_sky(rng: Generator) -> Array:
    clear = np.linspace((215, 165, 115), (225, 212, 200), 128)[:, None]
    cloud = np.clip(fractal((128, 512), rng, 24, 4, 0.6) - 0.2, 0, 1)[..., None]
    return np.asarray(clear + cloud * (235 - clear), np.uint8)


def under_snow(pictures: Pictures, rng: Generator) -> Pictures:
    """Open ground turns white, and what was darkest stands out of it as bare trees and bushes."""
    lands, bare, white = [], rng.uniform(0.2, 0.45), rng.uniform(190, 235)
    for land in pictures.lands:
        grey = cv2.cvtColor(land, cv2.COLOR_BGR2GRAY).astype(np.float32)
        relief = grey - 0.6 * cv2.blur(grey, (61, 31))
        relief = ((relief - np.quantile(relief, bare)) / (relief.std() + 1))[..., None]
        cover = np.clip(0.5 + 1.3 * relief, 0, 1)
        snow = (white + 9 * relief) * (1.03, 1.0, 0.97)
        wood = (75 + 20 * relief) * (0.92, 0.96, 1.05) + 0.2 * (land - grey[..., None])
        lands.append(np.clip(wood + cover * (snow - wood), 0, 255).astype(np.uint8))
    skies = [
        cv2.convertScaleAbs(cv2.transform(sky, np.full((3, 3), 0.1) + 0.1 * np.eye(3)), beta=white - 80)
        for sky in pictures.skies
    ]
    return Pictures(lands, skies)


@dataclass
class _Piece:
    picture: Array
    shrunk: tuple[tuple[int, int], Array] | None = None  # the size last needed


class Landscape:
    def __init__(self, pictures: Pictures, camera: Camera, height_m: float, rng: Generator) -> None:
        """`height_m` is how high the camera will fly at `SHARPEST_M`."""
        self._camera, self._rng = camera, rng
        self.visibility_m = log_uniform(rng, 5000, 20_000)  # at which the air has replaced 63% of a colour
        sky = pictures.skies[rng.integers(len(pictures.skies))] if pictures.skies else _drawn_sky(rng)
        low = np.array(cv2.mean(sky[len(sky) // 2 :])[:3])
        self._air = 0.4 * low + 0.6 * low.mean()
        self._sky = np.hstack([sky, sky[:, ::-1]] * 2)
        laid = list(_lay(pictures.lands, camera.fx, height_m, rng))[::-1]
        self._pieces = [_Piece(picture) for picture, _ in laid]
        self._corners_m = np.array([corners for _, corners in laid])
        self._noise = np.empty((camera.height + 64, camera.width + 64, 3), np.int8)
        cv2.setRNGSeed(int(rng.integers(2**31)))
        cv2.randn(self._noise, np.zeros(3), np.full(3, _NOISE_GREYS))

    def haze(self, range_m: float) -> float:
        return 1 - math.exp(-range_m / self.visibility_m)

    def draw(self, position_m: Floats, track_from_body: Floats) -> Array:
        camera = self._camera
        image = np.empty((camera.height, camera.width, 3), np.uint8)
        cv2.rectangle(image, (0, 0), (camera.width, camera.height), self._air.tolist(), -1)
        lens = np.array([[camera.cx - 0.5, camera.fx, 0], [camera.cy - 0.5, 0, camera.fy], [1, 0, 0]])
        project = lens @ (track_from_body @ camera.body_from_camera).T
        skyline = np.array([(1, -0.9, -0.35), (1, 0.9, -0.35), (1, 0.9, 0.02), (1, -0.9, 0.02)])
        _paste(image, self._sky, skyline @ project.T)
        offsets_m = self._corners_m - position_m
        seen = offsets_m @ project.T
        pixels = seen[..., :2] / np.maximum(seen[..., 2:], 1.0)
        inside = (pixels.max(axis=1) > 0) & (pixels.min(axis=1) < (camera.width, camera.height))
        for index in np.flatnonzero(inside.all(axis=1) & (seen[..., 2].min(axis=1) > 1)):
            picture = _shrunk(self._pieces[index], pixels[index])
            far_m, near_m = np.linalg.norm(offsets_m[index, 1:3], axis=1).tolist()
            _paste(image, self._hazed(picture, far_m, near_m), seen[index])
        return image

    def _hazed(self, picture: Array, far_m: float, near_m: float) -> Array:
        if self.haze(far_m) - (haze := self.haze(near_m)) < 0.03:
            return cv2.transform(picture, np.c_[np.eye(3) * (1 - haze), haze * self._air])
        ranges_m = 1 / np.linspace(1 / far_m, 1 / near_m, len(picture), dtype=np.float32)
        clear = np.exp(-ranges_m / np.float32(self.visibility_m))[:, None]
        air = np.tile(self._air.astype(np.float32), picture.shape[1])
        rows = cv2.convertScaleAbs((picture.reshape(len(picture), -1) - air) * clear + air)
        return np.asarray(rows).reshape(picture.shape)

    def expose(self, image: Array) -> Array:
        """One lens and one sensor for the land and for all that was drawn on it."""
        top, left = self._rng.integers(64, size=2)
        noise = self._noise[top:, left:][: len(image), : image.shape[1]]
        return cv2.add(cv2.GaussianBlur(image, (3, 3), _BLUR_PX), noise, dtype=cv2.CV_8U)


def _lay(
    lands: list[Array], focal_px: float, height_m: float, rng: Generator
) -> Iterator[tuple[Array, Floats]]:
    """Rows from near to far. Each piece's corners run clockwise from its far left."""

    def step(along_m: float, rows: float) -> float:
        """The place that appears that many pixels higher."""
        depression_rad = min(math.atan2(height_m, along_m + SHARPEST_M), _STEEPEST_RAD)
        higher_rad = max(depression_rad - rows / focal_px, _SKYLINE_RAD / 2)
        return along_m + height_m * (1 / math.tan(higher_rad) - 1 / math.tan(depression_rad))

    def pixel_m(along_m: float) -> float:
        return math.hypot(height_m, max(along_m + SHARPEST_M, height_m / math.tan(_STEEPEST_RAD))) / focal_px

    near_m = -START_M
    while near_m < height_m / _SKYLINE_RAD:
        reach = (0.65 * (near_m + START_M) + 400) / pixel_m(near_m)
        column = -reach - rng.uniform(0, 300)
        while column < reach:
            piece = _cut(lands[rng.integers(len(lands))], rng)
            zoom = max(rng.uniform(1, 1.4), 1.05 * _ROW_PX / len(piece))
            far_m, right = step(near_m, zoom * len(piece)), column + zoom * piece.shape[1]
            corners = [(far_m, column), (far_m, right), (near_m, right), (near_m, column)]
            yield piece, np.array([(x, y * pixel_m(x), 0.0) for x, y in corners])
            column = right - 12
        near_m = step(near_m, _ROW_PX)


def _cut(land: Array, rng: Generator) -> Array:
    rows, columns = (
        min(side, int(rng.uniform(*span)))
        for side, span in zip(land.shape, [(110, 220), (250, 520)], strict=False)
    )
    top, left = rng.integers(land.shape[0] - rows + 1), rng.integers(land.shape[1] - columns + 1)
    piece = land[top : top + rows, left : left + columns]
    if rng.random() < 0.05:  # a painted roof or a tarpaulin, as bright as any smoke
        piece, corner = piece.copy(), rng.uniform((0, 0), (columns, rows))
        box = cv2.boxPoints((corner.tolist(), rng.uniform((15, 6), (60, 18)).tolist(), rng.normal(0, 10)))
        cv2.fillConvexPoly(piece, box.astype(np.int32), rng.uniform(40, 230, 3).tolist(), cv2.LINE_AA)
    return piece


def _shrunk(piece: _Piece, corners_px: Floats) -> Array:
    """Near the size at which it appears, so that distant ground does not sparkle."""
    (rows, columns), (_, _, near_right, near_left) = piece.picture.shape[:2], corners_px
    shown = (
        math.dist(near_left, near_right),
        abs(float(np.diff(corners_px[:, 1].reshape(2, 2).mean(axis=1))[0])),
    )
    width, height = (
        max(side >> max(round(math.log2(side / (seen_px + 1))), 0), 2)
        for side, seen_px in zip((columns, rows), shown, strict=True)
    )
    if piece.shrunk is None or piece.shrunk[0] != (width, height):
        piece.shrunk = (
            (width, height),
            cv2.resize(piece.picture, (width, height), interpolation=cv2.INTER_AREA),
        )
    return piece.shrunk[1]


def _paste(image: Array, picture: Array, corners: Floats) -> None:
    """`corners` are pixels times their depth, and that depth."""
    corners_px = corners[:, :2] / corners[:, 2:]
    low = np.clip(np.floor(corners_px.min(axis=0)), 0, image.shape[1::-1]).astype(int)
    high = np.clip(np.ceil(corners_px.max(axis=0)) + 1, 0, image.shape[1::-1]).astype(int)
    if (high > low).all():
        own = np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * np.subtract(picture.shape[1::-1], 1)
        warp = cv2.getPerspectiveTransform(own.astype(np.float32), (corners_px - low).astype(np.float32))
        window = image[low[1] : high[1], low[0] : high[0]]
        cv2.warpPerspective(picture, warp, (high - low).tolist(), window, borderMode=cv2.BORDER_TRANSPARENT)
