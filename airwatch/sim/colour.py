"""What a colour camera sees: drones and birds over a cloudy sky and flat, patterned ground."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from airwatch.core.arrays import Array, Floats
from airwatch.core.camera import Camera
from airwatch.sim.flyers import Flyer, draw_flyer, paste
from airwatch.sim.textures import fractal, log_uniform

_COARSE = 4  # the sky, and where on the ground each pixel falls, are worked out at a quarter of the size
_TILE_PX = 512
_PERIOD_PX = 2 * (_TILE_PX - 1)
_GROUND_TEXEL_M, _CLOUD_TEXEL_M, _CLOUD_BASE_M = 0.25, 25.0, 1200.0
_SHARP_HEIGHTS = 7.0  # further off than this many heights, the ground's pattern blends into its mean
_VISIBILITY_M = 4000.0
_NOISE_GREYS = 1.5
_FIELDS = np.array(
    [(50, 105, 70), (70, 125, 135), (35, 65, 40), (95, 125, 150), (60, 80, 95), (125, 125, 125)]
)


class ColourRenderer:
    """The ground lies at a `down` of 0. The seed picks the weather and the land."""

    def __init__(self, camera: Camera, seed: int = 0) -> None:
        rng = self._rng = np.random.default_rng(seed)
        self._camera, self._size = camera, (camera.width, camera.height)
        shape = camera.height // _COARSE, camera.width // _COARSE
        centres = (np.indices(shape)[::-1].reshape(2, -1).T + 0.5) / shape[::-1] * self._size
        self._rays_body = camera.directions_body(centres).astype(np.float32).reshape(*shape, 3)
        self._land = land_tile(rng)
        clouds = fractal((_TILE_PX, _TILE_PX), rng, 96, 1, 0.55) - rng.uniform(-0.5, 1.2)
        self._clouds = np.tanh(np.maximum(clouds, 0) * np.float32(1.2))
        zenith, haze, cloud = rng.uniform((190, 120, 60), (230, 160, 110)), (215, 200, 185), (232, 226, 222)
        # From the shares of: height in the sky, cloud, ground's mean colour, and 1.
        blends = np.vstack([zenith, cloud, self._land.mean(axis=(0, 1))])
        self._palette = np.column_stack([(blends - haze).T, haze])
        noise = rng.normal(4 * _NOISE_GREYS, _NOISE_GREYS, (camera.height + 64, camera.width + 64, 3))
        self._noise = np.clip(np.rint(noise), 0, 255).astype(np.uint8)

    def frame(
        self, position_ned_m: Floats, ned_from_body: Floats, flyers: Sequence[Flyer], t_s: float
    ) -> Array:
        """8-bit BGR. The camera sits on that body as its `mount_rad` says."""
        image = self._background(position_ned_m, ned_from_body)
        for flyer in sorted(flyers, key=lambda f: -float(np.linalg.norm(f.position_ned_m - position_ned_m))):
            if sprite := draw_flyer(flyer, self._camera, position_ned_m, ned_from_body, t_s):
                paste(image, sprite)
        top, left = self._rng.integers(64, size=2)
        return cv2.add(image, self._noise[top:, left:][: len(image), : image.shape[1]], image)

    def _background(self, position_ned_m: Floats, ned_from_body: Floats) -> Array:
        north, east, down = cv2.split(cv2.transform(self._rays_body, ned_from_body.astype(np.float32)))
        north_m, east_m, down_m = position_ned_m.tolist()
        slant = 1 / np.maximum(np.abs(down), 0.01)  # range over height, to a level plane
        over, up = cv2.merge([north * slant, east * slant]), np.maximum(-down, 0)
        texels = over * (_CLOUD_BASE_M / _CLOUD_TEXEL_M) + _TILE_PX / 2
        cloud = _look_up(self._clouds, texels, up.shape[::-1]) * np.minimum(6 * up, 1)
        height_m = max(-down_m, 0.5)
        ground = np.clip(0.5 + down * (self._camera.fy / _COARSE), 0, 1)
        ground *= 0.5 + 0.5 * np.exp(slant * (-height_m / _VISIBILITY_M))
        shares = cv2.merge([(1 - np.exp(-3 * up)) * (1 - cloud), cloud, ground])
        image = cv2.resize(cv2.convertScaleAbs(cv2.transform(shares, self._palette)), self._size)
        sharp = ground * np.clip(1.5 - slant / (2 * _SHARP_HEIGHTS), 0, 1)
        if sharp.any():
            start = np.array([north_m, east_m]) / _GROUND_TEXEL_M % _PERIOD_PX
            texels = cv2.transform(over, np.column_stack([np.eye(2) * height_m / _GROUND_TEXEL_M, start]))
            land, weight = _look_up(self._land, texels, self._size), cv2.resize(sharp, self._size)
            image = cv2.blendLinear(land, image, weight, 1 - weight)
        return image


def land_tile(rng: Generator) -> Array:
    """Fields, tracks, bushes, stones and roofs from above."""
    tile = np.empty((_TILE_PX, _TILE_PX, 3), np.uint8)
    tile[:] = _FIELDS[rng.integers(2)]
    for size in np.sort(1.2 / rng.uniform(0.005, 0.8, int(log_uniform(rng, 300, 1500))))[::-1]:
        (x, y), choice = rng.integers(_TILE_PX, size=2).tolist(), rng.random()
        colour = _FIELDS[rng.integers(len(_FIELDS))] * log_uniform(rng, 0.6, 1.4 if size > 10 else 1.9)
        colour = (colour * rng.uniform(0.85, 1.15, 3)).tolist()
        w, h = (size * rng.uniform(0.5, 1.5, 2)).astype(int).tolist()
        if choice < 0.4:
            cv2.rectangle(tile, (x, y), (x + w, y + h), colour, -1)
        elif choice < 0.9:
            cv2.ellipse(tile, (x, y), (w // 2, h // 2), 180 * rng.random(), 0, 360, colour, -1)
        else:
            dx, dy = rng.normal(0, 6 * size, 2).astype(int).tolist()
            cv2.line(tile, (x, y), (x + dx, y + dy), colour, 1 + int(size / 12), cv2.LINE_AA)
    grain = fractal(tile.shape[:2], rng, 32, 1, rng.uniform(0.7, 1))
    return np.asarray(cv2.convertScaleAbs(tile * np.exp(rng.uniform(0.08, 0.25) * grain)[..., None]))


def _look_up(tile: Array, texels: Array, size: tuple[int, ...]) -> Array:
    """The tile repeats, mirrored, without end. Far outside it, OpenCV's own mirroring is slow and wrong."""
    mirrored = np.abs(texels - _PERIOD_PX * np.rint(texels * (1 / _PERIOD_PX)))
    across, down = (cv2.resize(plane, size) for plane in cv2.split(mirrored))
    return cv2.remap(tile, across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
