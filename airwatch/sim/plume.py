"""A smoke plume as a few hundred lit puffs that the wind carries from one point, drawn over any picture.

The puffs are placed in three dimensions and persist in time, so one plume can be flown around.
"""

import functools
import math
from typing import NamedTuple

import cv2
import numpy as np
from msgspec import Struct
from numpy.typing import ArrayLike

from airwatch.core.arrays import Array, Floats, Floats32, kernel
from airwatch.core.camera import Camera
from airwatch.core.messages.base import Box, Vector

# Blue, green and red of sunlit smoke, from 0 to 1.
COLOURS: dict[str, Vector] = {
    "white": (0.93, 0.92, 0.91),
    "grey": (0.66, 0.64, 0.63),
    "black": (0.20, 0.19, 0.19),
    "red": (0.28, 0.25, 0.88),
    "orange": (0.22, 0.50, 0.96),
    "yellow": (0.32, 0.84, 0.93),
    "green": (0.42, 0.74, 0.33),
    "blue": (0.86, 0.56, 0.28),
    "purple": (0.74, 0.38, 0.60),
    "pink": (0.72, 0.48, 0.94),
}
STRONG_WIND_MPS = 3.0

_PUFFS = 900  # in the air at once, before the older ones are thinned out
_SPRITES, _SPRITE_PX = 24, 64
_MAX_SIDE_PX = 384  # a larger plume is drawn at this size and enlarged
_BOX_OPACITY = 0.15


class Smoke(Struct, kw_only=True, frozen=True):
    colour_bgr: Vector = COLOURS["orange"]
    wind_mps: float = 5.0
    towards_rad: float = math.pi / 2  # where the wind blows to, clockwise from north
    length_m: float = 40.0  # along its path, to where it has faded
    rise_mps: float = 0.8
    spread: float = 0.13  # radius over distance travelled
    meander: float = 0.08  # sideways wander over distance travelled
    density: float = 1.0  # 0.3 is a veil, and 3 is opaque to its end
    softness: float = 0.4  # from 0, crisp billows, to 1, a smooth haze
    shading: float = 0.35  # from 0, under cloud, to 0.7, in a low sun
    light_rad: float = 0.5  # where the light comes from in the picture, clockwise from its top
    seed: int = 0


class Drawn(NamedTuple):
    """A plume in a picture."""

    corner: tuple[int, int]  # of `opacity`, which covers only the plume's surroundings
    opacity: Floats32
    box: Box  # around what is at least 15% opaque
    origin_px: tuple[float, float]
    tip_px: tuple[float, float]

    def mask(self, shape: tuple[int, ...]) -> Floats32:
        """The opacity over a whole picture of that shape."""
        whole = np.zeros(shape[:2], np.float32)
        (x, y), (height, width) = self.corner, self.opacity.shape
        whole[y : y + height, x : x + width] = self.opacity
        return whole


class Layer(NamedTuple):
    """A plume before it has a colour or a background."""

    corner: tuple[int, int]
    brightness: Array  # 1 where it is evenly lit
    opacity: Array
    origin_px: tuple[float, float]
    tip_px: tuple[float, float]


def random_smoke(rng: np.random.Generator) -> Smoke:
    """The smoke of a signal grenade, of any colour, in any wind."""
    name = str(rng.choice([*COLOURS, "white", "white"]))
    tint = 0.015 if name in ("white", "grey", "black") else 0.07
    blue, green, red = np.clip(COLOURS[name] + rng.normal(0, tint, 3), 0.03, 1).tolist()
    wind_mps = rng.uniform(0, 1.5) if rng.random() < 0.3 else rng.uniform(1.5, 10)
    return Smoke(
        colour_bgr=(blue, green, red),
        wind_mps=wind_mps,
        towards_rad=rng.uniform(0, math.tau),
        length_m=rng.uniform(16, 28) + min(wind_mps, 6) * rng.uniform(2, 5),
        rise_mps=rng.uniform(0.5, 1.2),
        spread=rng.uniform(0.09, 0.15) * (1 + 1.2 / (1 + wind_mps)),
        meander=rng.uniform(0.03, 0.11),
        density=math.exp(rng.uniform(-0.3, 0.9)),
        softness=rng.uniform(0.1, 0.8),
        shading=rng.uniform(0.1, 0.6),
        light_rad=rng.normal(0, 0.8),
        seed=int(rng.integers(2**31)),
    )


def draw_plume(
    image: Array,
    smoke: Smoke,
    camera: Camera,
    ned_from_body: Floats,
    origin_ned_m: ArrayLike,
    t_s: float = 0.0,
    *,
    haze: float = 0.0,
    blur_px: float = 0.7,
    grain: float = 1.0,
) -> Drawn | None:
    """Draw into an 8-bit BGR `image` the plume whose source lies at `origin_ned_m` from the camera.

    `haze` is the share of its colour that the air has replaced. `blur_px` and `grain`, in grey
    levels, should be the picture's own. None if nothing of it shows.
    """
    layer = plume_layer(smoke, camera, ned_from_body, origin_ned_m, t_s, blur_px)
    if layer is None:
        return None
    composite(image, layer, smoke.colour_bgr, haze, grain)
    x, y, w, h = cv2.boundingRect((layer.opacity >= _BOX_OPACITY).astype(np.uint8))
    box = (float(layer.corner[0] + x), float(layer.corner[1] + y), float(w), float(h))
    return Drawn(layer.corner, layer.opacity, box, layer.origin_px, layer.tip_px) if w else None


def plume_layer(
    smoke: Smoke, camera: Camera, ned_from_body: Floats, origin_ned_m: ArrayLike, t_s: float, blur_px: float
) -> Layer | None:
    puffs = _puffs(smoke, t_s)
    places_body = (puffs.places_ned_m + np.asarray(origin_ned_m, float)) @ ned_from_body
    pixels, ranges_m = camera.pixels(places_body), np.linalg.norm(places_body, axis=1)
    radii_px = puffs.radii_m * camera.fx / ranges_m
    height, width = camera.height, camera.width
    seen = np.flatnonzero(
        (np.abs(pixels - (width / 2, height / 2)) < radii_px[:, None] + (width / 2, height / 2)).all(axis=1)
    )
    if not len(seen):
        return None
    seen = seen[np.argsort(-ranges_m[seen])]
    reach = radii_px[seen, None] + 3 * blur_px + 1
    x0, y0 = np.maximum((pixels[seen] - reach).min(axis=0), 0).astype(int).tolist()
    x1, y1 = np.minimum((pixels[seen] + reach).max(axis=0) + 1, (width, height)).astype(int).tolist()
    size = np.array([x1 - x0, y1 - y0])
    # A distant plume is drawn larger than it appears, so that no puff falls between pixels.
    columns, rows = np.ceil(size * np.clip(size.max(), 96, _MAX_SIDE_PX) / size.max()).astype(int)
    zoom = np.array([columns, rows]) / size
    layer = np.zeros((rows, columns, 2), np.float32)
    table = np.c_[(pixels[seen] - (x0, y0)) * zoom, radii_px[seen] * zoom.mean(), puffs.looks[seen]]
    light = (math.sin(smoke.light_rad), -math.cos(smoke.light_rad))
    _splat(layer, table, _sprites(), light[0], light[1], smoke.shading, smoke.softness)
    resized = cv2.resize(
        layer, (x1 - x0, y1 - y0), interpolation=cv2.INTER_AREA if zoom[0] > 1 else cv2.INTER_LINEAR
    )
    lit, opacity = cv2.split(cv2.GaussianBlur(resized, (0, 0), max(blur_px, 0.1)))
    source = np.asarray(origin_ned_m, float)
    ends = camera.pixels(np.array([source, source + puffs.tip_ned_m]) @ ned_from_body)
    (origin_x, origin_y), (tip_x, tip_y) = ends.tolist()
    return Layer((x0, y0), lit / np.maximum(opacity, 1e-4), opacity, (origin_x, origin_y), (tip_x, tip_y))


class _Puffs(NamedTuple):
    places_ned_m: Floats  # from the source
    radii_m: Floats
    looks: Floats  # rows of optical depth, brightness, sprite and its turn
    tip_ned_m: Floats


@functools.cache
def _chances() -> Floats:
    return np.random.default_rng(0).random((8191, 9))


def _puffs(smoke: Smoke, t_s: float) -> _Puffs:
    life_s = smoke.length_m / math.hypot(smoke.wind_mps, smoke.rise_mps)
    released = t_s / life_s * _PUFFS
    serials = math.floor(released) - np.arange(_PUFFS)
    ages, chances = (released - serials) / _PUFFS, _chances()[(serials + smoke.seed) % 8191]
    # Old puffs are large, so fewer of them are needed: each fades out at an age of its own.
    last_ages = np.minimum(0.06 / (chances[:, 0] + 1e-3), 1.0)
    alive = ages < last_ages
    serials, ages, chances, last_ages = serials[alive], ages[alive], chances[alive], last_ages[alive]

    rng = np.random.default_rng(smoke.seed)
    phases, rates = rng.uniform(0, math.tau, (4, 3)), rng.uniform(0.6, 1.4, (4, 3)) * (4, 9, 19)
    gusts = (np.sin(serials[:, None, None] / _PUFFS * rates + phases) * (1, 0.6, 0.35)).sum(axis=2)
    travelled_m, climb = ages * smoke.length_m, rng.uniform(0.6, 1.0)
    downwind = np.array([math.cos(smoke.towards_rad), math.sin(smoke.towards_rad), 0.0])
    radii_m = smoke.length_m * (0.006 + smoke.spread * ages ** rng.uniform(0.7, 1.0))
    places = life_s * (
        ages[:, None] * smoke.wind_mps * downwind - ages[:, None] ** climb * (0, 0, smoke.rise_mps)
    )
    places += travelled_m[:, None] * smoke.meander * gusts[:, :3] * (1, 1, 0.6)
    scatter = (chances[:, 1:4] - 0.5) * 1.5
    places += radii_m[:, None] * scatter
    places[:, 2] = np.minimum(places[:, 2], -0.3 * radii_m)  # the ground is in the way

    fade = np.minimum(4 * (1 - ages / last_ages), 1) * (1 - ages) ** 0.7
    depths = smoke.density * fade * 0.36 / (ages + 0.12) * np.exp(0.3 * gusts[:, 3])
    brightness = 1 + smoke.shading * (-0.5 * scatter[:, 2] + 0.35 * (chances[:, 5] - 0.5))
    looks = np.c_[depths, brightness, chances[:, 6] * _SPRITES, chances[:, 7] * math.tau + 2 * ages]
    tip = life_s * (0.85 * smoke.wind_mps * downwind - np.array([0, 0, 0.85**climb * smoke.rise_mps]))
    return _Puffs(places, radii_m * (0.45 + 0.55 * chances[:, 4]), looks, tip)


@functools.cache
def _sprites() -> Floats32:
    """Lumpy balls. Per pixel: its thickness with a crisp edge and with a soft one, and its slopes."""
    rng, side = np.random.default_rng(1), _SPRITE_PX
    y, x = (np.mgrid[:side, :side] + 0.5) / (side / 2) - 1
    ball, sprites = 1 - x * x - y * y, []
    for _ in range(_SPRITES):
        octaves = [
            cv2.resize(rng.normal(size=(cells, cells)), (side, side), interpolation=cv2.INTER_CUBIC)
            for cells in (4, 7, 13, 24)
        ]
        lumps = np.tensordot((0.3, 0.22, 0.12, 0.05), np.abs(octaves), 1)
        wisps = np.tensordot((0.35, 0.3, 0.2, 0.12), np.array(octaves), 1)
        body = np.maximum(ball - 0.75 + lumps, 0) * np.clip(5 * ball, 0, 1)
        down, right = np.gradient(cv2.GaussianBlur(np.sqrt(body + 0.05), (0, 0), 1.0))
        soft = np.maximum(ball, 0) ** 2 * np.exp(wisps)
        sprites.append(np.dstack([np.sqrt(body), soft, np.tanh(-12 * right), np.tanh(-12 * down)]))
    return np.array(sprites, np.float32)


@kernel
def _splat(
    layer: Floats32,
    puffs: Floats,
    sprites: Floats32,
    light_x: float,
    light_y: float,
    shading: float,
    softness: float,
) -> None:
    """Lay each puff over `layer`, whose channels are brightness times opacity, and opacity."""
    half = sprites.shape[1] / 2
    for i in range(len(puffs)):
        x, y, radius = puffs[i, 0], puffs[i, 1], max(puffs[i, 2], 0.7)
        sprite, cos, sin = int(puffs[i, 5]), math.cos(puffs[i, 6]), math.sin(puffs[i, 6])
        relief = shading * (1 - 0.8 * softness)
        light_u, light_v = relief * (light_x * cos + light_y * sin), relief * (light_y * cos - light_x * sin)
        cos, sin = cos * half / radius, sin * half / radius
        for row in range(max(int(y - radius), 0), min(int(y + radius) + 1, layer.shape[0])):
            for column in range(max(int(x - radius), 0), min(int(x + radius) + 1, layer.shape[1])):
                dx, dy = column + 0.5 - x, row + 0.5 - y
                if dx * dx + dy * dy >= 0.98 * radius * radius:
                    continue
                u, v = int(half + dx * cos + dy * sin), int(half + dy * cos - dx * sin)
                thickness = sprites[sprite, v, u, 0] * (1 - softness) + sprites[sprite, v, u, 1] * softness
                depth = thickness * puffs[i, 3]
                cover = 1 - 1 / (1 + depth + 0.5 * depth * depth)
                lit = puffs[i, 4] + 0.6 * (
                    sprites[sprite, v, u, 2] * light_u + sprites[sprite, v, u, 3] * light_v
                )
                layer[row, column, 0] += cover * (lit - layer[row, column, 0])
                layer[row, column, 1] += cover * (1 - layer[row, column, 1])


def composite(image: Array, layer: Layer, colour_bgr: Vector, haze: float, grain: float) -> None:
    opacity = layer.opacity
    (x, y), (height, width) = layer.corner, opacity.shape
    window = image[y : y + height, x : x + width]
    # The smoke stands in the scene's light, and takes the colour of its air.
    scene = image[:: len(image) // 24 + 1, :: image.shape[1] // 24 + 1].reshape(-1, 3)
    air = scene[np.argsort(scene.sum(axis=1))[-len(scene) // 10 - 1 :]].mean(axis=0) / 255
    light = 0.55 + 0.45 * (0.7 * air.mean() + 0.3 * air)
    colour = np.asarray(colour_bgr)
    # Dye absorbs on each bounce, so shaded and dense smoke is the deeper in colour.
    deeper = (colour / colour.max()) ** 0.35
    levels = np.arange(256)[:, None] / 128
    palette = colour * light * levels**0.8 * deeper ** (2 * (1 - np.minimum(levels, 1.3)))
    palette = (255 * ((1 - haze) * np.minimum(palette, 1) + haze * air)).astype(np.float32)
    shade = cv2.convertScaleAbs(layer.brightness, alpha=128)
    front: Array = cv2.LUT(cv2.merge([shade] * 3), palette[None])
    if grain:  # the smoke hides the picture's own, and must not be known by the lack of it
        noise = np.random.default_rng(int(shade.sum())).standard_normal(opacity.shape, np.float32)
        front += grain * noise[..., None]
    mixed = cv2.blendLinear(front, window.astype(np.float32), opacity, 1 - opacity)
    window[:] = cv2.convertScaleAbs(np.maximum(mixed, 0))
