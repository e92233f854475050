"""Tiles without smoke: real pictures cut and turned, in other seasons and weather."""

import math
from collections import defaultdict
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from airwatch.core.arrays import Array
from airwatch.drivers.images import read_frames, to_colour
from airwatch.engines.smoke.tiles import TILE_PX
from airwatch.lab.horizon.viewing import look, open_finder
from airwatch.lab.imaging import clutter
from airwatch.lab.smoke.canvas import COLUMNS, ROWS, SIZE, blend, cut, pyramid
from airwatch.lab.visible.backgrounds import Backgrounds
from airwatch.sim.textures import fractal, log_uniform

_MAX_SIDE_PX = 1600
_FRAME_STEP, _MAX_FRAMES = 200, 20  # of one video
_DRAWN_SHARE = 0.15


class Scene(NamedTuple):
    image: Array  # 8-bit BGR
    sky: Array  # from 0 to 1


class _Picture(NamedTuple):
    levels: list[Array]  # each half the one before; the fourth channel marks the sky
    has_sky: bool
    blobs: list[Array]  # for each level, rows of (x, y) where something stands out


def _plausible_sky(image: Array, found: Array) -> Array:
    """The sky finder expects a horizon, and these pictures may show anything."""
    small = cv2.resize(image, SIZE, interpolation=cv2.INTER_AREA)
    sky = cv2.resize(found.astype(np.uint8), SIZE)
    if sky.any() and cv2.mean(cv2.absdiff(small, cv2.blur(small, (3, 3))), sky)[1] > 4:
        sky[:] = 0
    blue = (small[..., 0] > 130) & (small[..., 0] > small[..., 2] + 25.0)
    return np.asarray((sky > 0) | (cv2.blur(blue.astype(np.float32), (21, 21)) > 0.35), np.uint8)


def _blobs(image: Array) -> Array:
    """Places a third of a tile wide that are brighter than their surroundings, or of another colour."""
    small = cv2.resize(image[..., :3], None, fx=1 / 8, fy=1 / 8, interpolation=cv2.INTER_AREA).astype(
        np.float32
    )
    excess = cv2.GaussianBlur(small, (0, 0), 0.8) - cv2.GaussianBlur(small, (0, 0), 3)
    strength = np.maximum(excess.mean(axis=2), -0.4 * excess.mean(axis=2)) + np.ptp(excess, axis=2)
    rows, columns = np.nonzero(strength == cv2.dilate(strength, np.ones((5, 5))))
    best = np.argsort(-strength[rows, columns])[: len(rows) // 3 + 1]
    return np.asarray(8 * np.column_stack([columns, rows])[best] + 4)


class Scenes:
    def __init__(self, clear: list[Path], variety: float, rng: np.random.Generator) -> None:
        """`clear` are pictures and videos. A folder of them counts as the square root of their number."""
        self.rng = rng
        folders = defaultdict[Path, list[list[_Picture]]](list)
        with closing(open_finder("convnet")) as finder:

            def marked(image: Array) -> _Picture:
                if (zoom := _MAX_SIDE_PX / max(image.shape)) < 1:
                    image = cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
                sky = _plausible_sky(image, look(finder, image).mask)
                whole = cv2.resize(sky * np.uint8(255), image.shape[1::-1])
                levels = pyramid(np.dstack([image, whole]))
                return _Picture(levels, bool(sky.mean() > 0.05), [_blobs(level) for level in levels])

            for path in clear:
                frames = islice(read_frames(path, 1), 0, _FRAME_STEP * _MAX_FRAMES, _FRAME_STEP)
                folders[path.parent].append([marked(to_colour(image)) for _, image in frames])
            backgrounds = Backgrounds([], 0.3 * variety, rng)
            self._drawn = [marked(backgrounds.make()) for _ in range(int(600 * variety) + 5)]
        self._folders = list(folders.values())
        weights = np.sqrt([len(files) for files in self._folders])
        self._ends = np.cumsum(weights / weights.sum())
        self._fields = [fractal((256, 256), rng, 64, 1, rng.uniform(0.4, 0.8)) for _ in range(40)]
        self._skies = [np.full((*SIZE, 3), 200, np.uint8)]
        self.lands = list(self._skies)
        self.clouds = [self.field()]  # the brightness of real clouds, with unit spread
        for _ in range(int(6000 * variety)):
            image, sky = self.crop()
            if sky.mean() < 0.1:
                self.lands.append(image)
            elif sky.min() > 0.5:
                self._skies.append(image)
                red = image[..., 2].astype(np.float32)
                detail = red - cv2.blur(red, (49, 49))
                if detail.std() > 6 and np.abs(detail).max() < 5 * detail.std():
                    self.clouds.append(detail / detail.std())

    def chance(self, share: float) -> bool:
        return self.rng.random() < share

    def between(self, low: float, high: float) -> float:
        """As likely in each octave."""
        return log_uniform(self.rng, low, high)

    def pick[T](self, items: list[T]) -> T:
        return items[self.rng.integers(len(items))]

    def field(self, zoom: float = 1.0, stretch: float = 1.0) -> Array:
        """Fractal noise of about unit spread."""
        width, height = (int(np.clip(TILE_PX / z, 6, 255)) for z in (zoom * stretch, zoom))
        x, y = self.rng.integers(256 - width), self.rng.integers(256 - height)
        return cv2.resize(self.pick(self._fields)[y : y + height, x : x + width], SIZE)

    def crop(self, on_blob: bool = False) -> Scene:
        rng = self.rng
        if not self._folders or self.chance(_DRAWN_SHARE):
            levels, has_sky, blobs = self.pick(self._drawn)
        else:
            folder = self._folders[int(np.searchsorted(self._ends[:-1], rng.random()))]
            levels, has_sky, blobs = self.pick(self.pick(folder))
        turn_rad = rng.normal(0, 0.12) if has_sky or self.chance(0.4) else rng.uniform(0, math.tau)
        squash = self.between(0.75, 1.33) if has_sky or self.chance(0.4) else self.between(1, 3.5)
        cos, sin = math.cos(turn_rad), math.sin(turn_rad)
        axes = np.array([[cos, -sin], [sin, cos]]) * (rng.choice([-1, 1]), squash)
        room = np.array(levels[0].shape[1::-1])
        widest = (room / np.abs(axes).sum(axis=1)).min() / TILE_PX
        axes *= max(
            self.between(min(0.35 if on_blob else 0.55, widest), widest),
            0 if on_blob else widest * rng.random() ** 2,
        )
        reach = np.abs(axes).sum(axis=1) * TILE_PX
        centre = rng.random(2) * (room - reach) + reach / 2
        if on_blob:
            level = int(np.clip(math.log2(reach.mean() / TILE_PX), 0, len(levels) - 1))
            centre = np.clip(rng.choice(blobs[level]) * 2**level, reach / 2, room - reach / 2)
        tile = cut(levels, axes, centre)
        return Scene(cv2.cvtColor(tile, cv2.COLOR_BGRA2BGR), tile[..., 3] * np.float32(1 / 255))

    def photograph(self, image: Array) -> Array:
        """Through a camera, which treats the smoke and its background alike."""
        rng = self.rng
        if self.chance(0.4):
            image = cv2.GaussianBlur(image, (5, 5), rng.uniform(0.4, 1.1))
        if self.chance(0.5):
            noise = rng.standard_normal(SIZE, np.float32) * self.between(0.7, 5)
            image = cv2.add(image, cv2.merge([noise] * 3), dtype=cv2.CV_8U)
        if self.chance(0.25):
            gain = rng.uniform(0.3, 1.2)
            image = cv2.addWeighted(image, 1 + gain, cv2.blur(image, (3, 3)), -gain, 0)
        if self.chance(0.05):
            text = np.zeros(SIZE, np.float32)
            clutter.add_overlay(text, rng)
            image = blend(image, np.full(3, 255 * self.chance(0.8)), np.abs(text) > 0.3 * np.abs(text).max())
        if self.chance(0.6):
            coded = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(45, 96))])[1]
            image = np.asarray(cv2.imdecode(coded, cv2.IMREAD_COLOR))
        return image

    def air(self) -> Array:
        return np.asarray(
            self.rng.uniform(150, 235) * (1 + self.rng.uniform(-0.04, 0.15) * np.array([1, 0, -1]))
        )

    def ground(self) -> Scene:
        for _ in range(5):
            scene = self.crop()
            if scene.sky.mean() < 0.2:
                break
        return scene

    def ridges(self) -> Scene:
        """Hills behind hills, each hazier, some with mist at their feet."""
        rng, image, sky = self.rng, self.pick(self._skies), np.ones(SIZE, np.float32)
        level = rng.uniform(-0.1, 0.7) * TILE_PX
        air = (image[max(int(level), 0)].mean(axis=0) + self.air()) / 2
        for haze in np.sort(rng.uniform(0, 0.92, rng.integers(1, 5)))[::-1].tolist():
            relief = self.field(self.between(0.7, 3))[0] * self.between(0.3, 10) + COLUMNS[0] * rng.normal(
                0, 0.08
            )
            below = ROWS - float(level) - relief
            mist = rng.uniform(0, 0.7) * np.clip(below / self.between(8, 60), 0, 1) * (haze > 0.3)
            land = cv2.convertScaleAbs(self.pick(self.lands), None, rng.uniform(0.4, 1))
            cover = np.clip(below + 0.5, 0, 1)
            image = blend(image, blend(land, air, haze + (1 - haze) * mist), cover)
            sky, level = sky * (1 - cover), level + self.between(4, 40)
        return Scene(image, sky)

    def recoloured(self, image: Array) -> Array:
        """Crops in flower and autumn woods: colour alone is not smoke."""
        hue, saturation, value = cv2.split(cv2.cvtColor(image, cv2.COLOR_BGR2HSV_FULL))
        hue += np.uint8(int(self.rng.normal(0, 45)) % 256)
        saturation = cv2.convertScaleAbs(saturation, None, self.between(0.4, 2.2))
        return cv2.cvtColor(cv2.merge([hue, saturation, value]), cv2.COLOR_HSV2BGR_FULL)

    def lush(self, image: Array) -> Array:
        """Green grass and leaves, with shadows that only the blue sky lights."""
        rng, grey = self.rng, cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
        lit = rng.uniform(85, 170) * np.array([rng.uniform(0.35, 0.8), 1, rng.uniform(0.6, 1.02)])
        shade = rng.uniform(15, 60) * np.array([rng.uniform(0.8, 1.6), 1, rng.uniform(0.55, 0.9)])
        steps = grey.mean() + (grey.std() + 3) * (np.array([-1.5, 0.3, 4]) + rng.normal(0, 0.5))
        ramps = zip(shade, lit, 0.6 * lit + 110, strict=True)
        palette = np.column_stack([np.interp(np.arange(256), steps, ramp) for ramp in ramps])
        graded = cv2.LUT(cv2.merge([grey] * 3), palette.astype(np.uint8)[None])
        own = rng.uniform(0, 0.4)
        return cv2.addWeighted(graded, 1 - own, image, own, 0)

    def snowed(self, image: Array) -> Array:
        """Snow lies on what was bright, and woods stay dark."""
        rng, grey = self.rng, cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
        lie = (grey - np.float32(grey.mean())) / np.float32(grey.std() + 2)
        depth = lie + self.field(self.between(0.5, 2), self.between(1, 4)) * self.between(0.1, 1.2)
        cover = np.clip((depth + rng.uniform(-1.2, 1.6)) * self.between(1, 6), 0, 1)
        shade = np.clip(
            0.1 - lie * self.between(0.01, 0.08) + self.field(2, 3) * self.between(0.005, 0.06), 0, 1
        )
        white = np.full_like(image, rng.integers(185, 256))
        bare = cv2.addWeighted(image, 0.4, cv2.merge([grey] * 3), rng.uniform(0.1, 0.6), 0)
        return blend(bare, blend(white, np.array([rng.uniform(90, 200), 90, 60]), shade), cover)
