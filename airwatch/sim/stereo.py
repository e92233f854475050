"""A rectified stereo camera among solids, which are given in its left eye's forward-right-down frame."""

import math
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from numpy.random import Generator

from airwatch.core.arrays import Array, Floats, Floats32, kernel
from airwatch.core.ranging import DepthLens
from airwatch.sim.solids import CENTRE, PAINT, cast, corners, moved

Window = tuple[int, int, int, int]  # left, top, right, bottom

_FINE = 3  # rays across a pixel near a drone, whose disparity is wanted to a fraction of one


@dataclass(frozen=True)
class StereoRig:
    lens: DepthLens
    width: int
    height: int

    @classmethod
    def centred(cls, width: int, height: int, fx: float, baseline_m: float = 0.12) -> "StereoRig":
        return cls(DepthLens(fx, fx, (width - 1) / 2, (height - 1) / 2, baseline_m), width, height)

    def ray(self, x: float, y: float) -> Floats:
        """Through a point of the image, of unit depth. Pixel (0, 0) covers 0 to 1."""
        return np.array([1, (x - 0.5 - self.lens.cx) / self.lens.fx, (y - 0.5 - self.lens.cy) / self.lens.fy])

    def windows(self, scene: Floats) -> Array:
        """Where each solid can show."""
        lens, points = self.lens, corners(scene)
        ahead, size = points[..., :1], np.array([self.width, self.height])
        scaled = points[..., 1:] * (lens.fx, lens.fy) + ahead * (lens.cx + 0.5, lens.cy + 0.5)
        pixels = scaled / np.maximum(ahead, 1e-3)
        partly_behind = ahead.min(axis=1) <= 0
        low = np.where(partly_behind, 0, pixels.min(axis=1))
        high = np.where(partly_behind, size, pixels.max(axis=1) + 1)
        high[((scaled.max(axis=1) < 0) | ((scaled - ahead * size).min(axis=1) > 0)).any(axis=1)] = 0
        return np.asarray(np.clip(np.hstack([low, high]), 0, np.tile(size, 2)), int)

    def window(self, scene: Floats) -> Window | None:
        each = self.windows(scene)
        each = each[(each[:, 2:] > each[:, :2]).all(axis=1)]
        return (*each[:, :2].min(axis=0).tolist(), *each[:, 2:].max(axis=0).tolist()) if len(each) else None

    def part(self, window: Window, zoom: int = 1) -> "StereoRig":
        (left, top, right, bottom), (fx, fy, cx, cy, baseline_m) = window, self.lens
        centre = (cx + 0.5 - left) * zoom - 0.5, (cy + 0.5 - top) * zoom - 0.5
        return StereoRig(
            DepthLens(fx * zoom, fy * zoom, *centre, baseline_m), (right - left) * zoom, (bottom - top) * zoom
        )

    def depth_m(self, scene: Floats) -> Floats32:
        """The truth. Infinite in the sky."""
        return cast(scene, self._rays(), self.windows(scene))[0]

    def picture(self, scene: Floats, eye: int) -> tuple[Floats32, Floats32]:
        """Grey levels and depths, for eye 0 (left) or 1."""
        shift_m = eye * self.lens.baseline_m
        seen, rays = moved(scene, np.eye(3), (0, -shift_m, 0)), self._rays()
        depth_m, which = cast(seen, rays, self.windows(seen))
        grey = np.zeros_like(depth_m)
        looks = np.column_stack([seen[:, CENTRE], seen[:, PAINT]]).astype(np.float32)
        _shade(rays, depth_m, which, looks, _noise(), np.float32(1 / self.lens.fx), grey)
        return grey, depth_m

    def add_drone(self, grey: Floats32, drone: Floats, eye: int) -> None:
        """Paint it over a picture, with smooth edges."""
        if window := self.window(moved(drone, np.eye(3), (0, -eye * self.lens.baseline_m, 0))):
            left, top, right, bottom = window
            zoom = _FINE if right - left < 120 else 1
            fine, depth_m = self.part(window, zoom).picture(drone, eye)
            paint, cover = (
                cv2.resize(layer, (right - left, bottom - top), interpolation=cv2.INTER_AREA)
                for layer in (fine, np.isfinite(depth_m).astype(np.float32))
            )
            grey[top:bottom, left:right] = grey[top:bottom, left:right] * (1 - cover) + paint

    def _rays(self) -> Floats32:
        rays = np.ones((self.height, self.width, 3), np.float32)
        rays[..., 1] = (np.arange(self.width) - self.lens.cx) / self.lens.fx
        rays[..., 2] = ((np.arange(self.height) - self.lens.cy) / self.lens.fy)[:, None]
        return rays


def make_sky(width: int, height: int, rng: Generator) -> Floats32:
    """Burnt out, clear or cloudy. It is the same for both eyes."""
    clouds = sum(
        cv2.resize(
            rng.standard_normal((height // grain + 2, width // grain + 2), np.float32),
            (width, height),
            interpolation=cv2.INTER_CUBIC,
        )
        * math.sqrt(grain / 160)
        for grain in (160, 40, 10)
    )
    return np.asarray(rng.uniform(140, 275) + rng.choice([0, 1.5, 6, 16]) * clouds, np.float32)


def expose(grey: Floats32, blur_px: float, noise: float, rng: Generator) -> Array:
    """Through a lens and onto an 8-bit sensor."""
    grain = np.resize(rng.standard_normal(100_003, np.float32), grey.shape)
    gain = np.float32(rng.uniform(0.98, 1.02))
    return np.clip(cv2.GaussianBlur(grey, (5, 5), blur_px) * gain + np.float32(noise) * grain, 0, 255).astype(
        np.uint8
    )


@cache
def _noise() -> Floats32:
    return np.random.default_rng(0).standard_normal((256, 256), np.float32)


@kernel
def _shade(
    rays: Floats32,
    depth_m: Floats32,
    which: Array,
    looks: Floats32,
    noise: Floats32,
    pixel_rad: np.float32,
    grey: Floats32,
) -> None:
    """Three octaves of a texture that is fixed to the solid. Those finer than a pixel fade out."""
    for y in range(grey.shape[0]):
        for x in range(grey.shape[1]):
            index, z = which[y, x], depth_m[y, x]
            if index < 0:
                continue
            ahead = z - looks[index, 0]
            right, down = z * rays[y, x, 1] - looks[index, 1], z * rays[y, x, 2] - looks[index, 2]
            value, grain, repeat = (
                looks[index, 3],
                4 * abs(looks[index, 5]),
                255 if looks[index, 5] > 0 else 3,
            )
            for _ in range(3):
                weight = min(grain / (z * pixel_rad) - 1, 2.0) / 2
                if weight > 0:
                    u, v = (right + 0.23 * ahead) / grain + 65536, (down + 0.37 * ahead) / grain + 65536
                    i, j = int(u), int(v)
                    a, b, c, d = i & repeat, (i + 1) & repeat, j & repeat, (j + 1) & repeat
                    upper = noise[c, a] + (u - i) * (noise[c, b] - noise[c, a])
                    lower = noise[d, a] + (u - i) * (noise[d, b] - noise[d, a])
                    value += 0.7 * weight * looks[index, 4] * (upper + (v - j) * (lower - upper))
                grain /= 4
            grey[y, x] = value
