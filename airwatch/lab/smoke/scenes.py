"""Tiles without smoke: real pictures cut and turned, in other weather, with things that resemble smoke."""

import math
from collections import defaultdict
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TypeVar

import cv2
import numpy as np

from airwatch.core.arrays import Array
from airwatch.drivers.images import read_frames, to_colour
from airwatch.engines.smoke.tiles import TILE_PX
from airwatch.lab.horizon.viewing import look, open_finder
from airwatch.lab.imaging import clutter
from airwatch.lab.visible.backgrounds import Backgrounds
from airwatch.sim.textures import fractal, log_uniform

SIZE = (TILE_PX, TILE_PX)
ROWS, COLUMNS = np.mgrid[:TILE_PX, :TILE_PX].astype(np.float32)

_Item = TypeVar("_Item")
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


def pyramid(image: Array) -> list[Array]:
    levels = [image]
    while min(levels[-1].shape[:2]) > TILE_PX:
        levels.append(cv2.resize(levels[-1], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    return levels


def cut(levels: list[Array], axes: Array, centre: Array) -> Array:
    """The tile around `centre` whose pixels step by the columns of `axes` through the first level."""
    level = int(np.clip(math.log2(abs(np.linalg.det(axes))) / 2 + 0.35, 0, len(levels) - 1))
    to_source = np.column_stack([axes, centre - axes.sum(axis=1) * (TILE_PX - 1) / 2]) / 2**level
    to_source[:, 2] -= 0.5
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(levels[level], to_source, SIZE, flags=flags, borderMode=cv2.BORDER_REFLECT)


def blend(under: Array, over: Array, cover: Array) -> Array:
    """`over` is a tile or one colour."""
    if over.ndim == 1:
        over = cv2.add(np.zeros_like(under), np.maximum(over, 0).astype(float))
    weight = np.asarray(cover, np.float32)
    return cv2.blendLinear(over, under, weight, 1 - weight)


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
        self._lands = list(self._skies)
        self.clouds = [self.field()]  # the brightness of real clouds, with unit spread
        for _ in range(int(6000 * variety)):
            image, sky = self.crop()
            if sky.mean() < 0.1:
                self._lands.append(image)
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

    def pick(self, items: list[_Item]) -> _Item:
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

    def make(self, decoy: bool, things: bool = True) -> Scene:
        """A decoy has something in its middle, as has every tile of a close look."""
        if decoy and self.chance(0.5):
            (image, sky), decoy = self.crop(on_blob=True), False
        else:
            image, sky = (
                self._ridges() if self.chance(0.18) else self._ground() if self.chance(0.6) else self.crop()
            )
        if self.chance(0.25):
            image = blend(self._recoloured(image), image, sky)
        if self.chance(0.2):
            image = blend(self._snowed(image), image, sky)
        if things and self.chance(0.4):
            for _ in range(int(self.between(1, 9))):
                image = self.add_thing(image, sky)
        if decoy or self.chance(0.15):
            add = self._add_clearing if self.chance(0.55) else self.add_thing
            image = add(image, sky, decoy)
        if things and self.chance(0.3):  # a close look magnifies, and then everything is as soft as smoke
            image = cv2.GaussianBlur(image, (0, 0), self.between(0.7, 2.2))
        if self.chance(0.25):
            cover = self.rng.uniform(0.1, 0.6) * (1 - ROWS * (self.rng.random() / TILE_PX))
            image = blend(image, self._air(), cover)
        if self.chance(0.04):  # glare, or dirt on the lens
            (x, y), radius = self.rng.uniform(0, TILE_PX, 2).tolist(), self.between(4, 50)
            spot = np.exp(-((((COLUMNS - x) ** 2 + (ROWS - y) ** 2) / radius**2) ** self.between(1, 4)))
            image = blend(image, self._air() * self.pick([0.3, 1.3, 1.3]), spot * self.rng.uniform(0.2, 1))
        return Scene(image, sky)

    def add_thing(self, image: Array, sky: Array, central: bool = False) -> Array:
        """A roof, a field, a road or a row of trees. Unlike smoke, it has an outline all round."""
        rng, outline = self.rng, np.zeros(SIZE, np.uint8)
        centre, size = self._spot(central)
        turn_rad = rng.normal(0, 0.3) if self.chance(0.6) else rng.uniform(0, math.tau)
        along = np.array([math.cos(turn_rad), math.sin(turn_rad)])
        across, kind = np.array([-along[1], along[0]]) * self.between(0.15, 1), rng.random()
        if kind < 0.45:
            corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) + rng.normal(
                0, self.between(0.05, 0.5), (4, 2)
            )
            points = centre + size / 2 * corners @ [along, across]
            cv2.fillPoly(outline, [(16 * points).astype(np.int32)], 255, cv2.LINE_AA, 4)
        elif kind < 0.65:
            steps = np.linspace(-1, 1, 12)[:, None]
            middle = centre + 1.5 * size * (steps * along + steps**2 * across * rng.normal())
            half = across * size * self.between(0.03, 0.2) * (1 + steps * rng.uniform(-1, 1))
            points = np.r_[middle + half, (middle - half)[::-1]]
            cv2.fillPoly(outline, [(16 * points).astype(np.int32)], 255, cv2.LINE_AA, 4)
        else:
            for step in rng.uniform(-0.6, 0.6, rng.integers(1, 25)):
                x, y = centre + size * (step * along + 0.15 * rng.normal() * across)
                cv2.circle(
                    outline, (int(x), int(y)), int(size * self.between(0.03, 0.14)) + 1, 255, -1, cv2.LINE_AA
                )
        if self.chance(0.45) or kind >= 0.65:
            paint: Array = self.pick(self._lands)
            if self.chance(0.5):
                paint = cv2.convertScaleAbs(self._recoloured(paint), None, self.between(0.4, 1.7))
        else:
            paint = rng.uniform(0, 255, 3) if self.chance(0.5) else rng.uniform(0.1, 1.25) * self._air()
        cover = cv2.GaussianBlur(outline, (3, 3), 0.5) * (1 - sky) * np.float32(1 / 255)
        if self.chance(0.5):  # its shadow
            image = blend(
                image, np.zeros(3), 0.6 * np.roll(cover, (int(size / 12) + 1, rng.integers(-2, 3)), (0, 1))
            )
        return blend(image, paint, cover)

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

    def _spot(self, central: bool) -> tuple[Array, float]:
        if central:
            return self.rng.normal(TILE_PX / 2, 8, 2), self.between(14, 95)
        return self.rng.uniform(0, TILE_PX, 2), self.between(3, 60)

    def _add_clearing(self, image: Array, sky: Array, central: bool) -> Array:
        """Bare soil, rock, water or old snow: ragged like smoke, but opaque up to its edge."""
        rng, (centre, size) = self.rng, self._spot(central)
        x, y = COLUMNS - float(centre[0]), ROWS - float(centre[1])
        inside = 1 - np.hypot(x, (y + x * rng.normal(0, 0.4)) * self.between(0.7, 4)) / (0.6 * size)
        grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
        grain = (grey - cv2.blur(grey, (15, 15)).astype(np.float32)) / np.float32(grey.std() + 2)
        inside += self.field(size / 100) * self.between(0.1, 0.45) + grain * self.between(0.05, 0.6)
        cover = np.clip(inside * size * self.between(0.15, 0.6), 0, 1) * (1 - sky)
        tint = self.pick(
            [(0.72, 0.9, 1), (0.72, 0.9, 1), (0.9, 0.96, 1), (1, 1, 1), (1, 0.9, 0.75), (0.4, 0.9, 0.8)]
        )
        land = self.pick(self._lands)
        texture = (land - land.mean(axis=(0, 1), dtype=np.float32)) * self.between(0.25, 1.2)
        colour = rng.normal(tint, 0.03) * rng.uniform(110, 245)
        return blend(image, np.clip(texture + colour.astype(np.float32), 0, 255).astype(np.uint8), cover)

    def _air(self) -> Array:
        return np.asarray(
            self.rng.uniform(150, 235) * (1 + self.rng.uniform(-0.04, 0.15) * np.array([1, 0, -1]))
        )

    def _ground(self) -> Scene:
        for _ in range(5):
            scene = self.crop()
            if scene.sky.mean() < 0.2:
                break
        return scene

    def _ridges(self) -> Scene:
        """Hills behind hills, each hazier, some with mist at their feet."""
        rng, image, sky = self.rng, self.pick(self._skies), np.ones(SIZE, np.float32)
        level = rng.uniform(-0.1, 0.7) * TILE_PX
        air = (image[max(int(level), 0)].mean(axis=0) + self._air()) / 2
        for haze in np.sort(rng.uniform(0, 0.92, rng.integers(1, 5)))[::-1].tolist():
            relief = self.field(self.between(0.7, 3))[0] * self.between(0.3, 10) + COLUMNS[0] * rng.normal(
                0, 0.08
            )
            below = ROWS - float(level) - relief
            mist = rng.uniform(0, 0.7) * np.clip(below / self.between(8, 60), 0, 1) * (haze > 0.3)
            land = cv2.convertScaleAbs(self.pick(self._lands), None, rng.uniform(0.4, 1))
            cover = np.clip(below + 0.5, 0, 1)
            image = blend(image, blend(land, air, haze + (1 - haze) * mist), cover)
            sky, level = sky * (1 - cover), level + self.between(4, 40)
        return Scene(image, sky)

    def _recoloured(self, image: Array) -> Array:
        """Crops in flower and autumn woods: colour alone is not smoke."""
        hue, saturation, value = cv2.split(cv2.cvtColor(image, cv2.COLOR_BGR2HSV_FULL))
        hue += np.uint8(int(self.rng.normal(0, 45)) % 256)
        saturation = cv2.convertScaleAbs(saturation, None, self.between(0.4, 2.2))
        return cv2.cvtColor(cv2.merge([hue, saturation, value]), cv2.COLOR_HSV2BGR_FULL)

    def _snowed(self, image: Array) -> Array:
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
