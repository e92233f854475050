"""Drawn backgrounds and overlays for training: everything here is something to ignore."""

import cv2
import numpy as np
from numpy.random import Generator

from airwatch.core.arrays import Array, Floats32
from airwatch.sim.textures import fractal, log_uniform

TILE_PX = 512


def cloud_field(rng: Generator) -> Floats32:
    return fractal(
        (TILE_PX, TILE_PX), rng, log_uniform(rng, 16, 128), log_uniform(rng, 1, 5), rng.uniform(0.4, 0.7)
    )


def lone_cloud(rng: Generator) -> Floats32:
    """A puff or a wisp. It thins out over pixels, where an aircraft ends within one."""
    w = int(log_uniform(rng, 12, 130))
    h = max(int(w / log_uniform(rng, 1.2, 5)), 8)
    down, across = np.mgrid[-1 : 1 : h * 1j, -1 : 1 : w * 1j].astype(np.float32)
    down = np.where(down > 0, down * rng.uniform(1, 1.6), down)  # a flat base
    radius = np.hypot(across, down * (1 + across * rng.uniform(-0.5, 0.5)))
    lumps = fractal((h, w), rng, h / rng.uniform(2, 4) + 1, rng.uniform(1, 2.5), rng.uniform(0.35, 0.7))
    depth = np.maximum(1 - radius / rng.uniform(0.55, 0.85) + rng.uniform(0.08, 0.35) * lumps, 0)
    depth *= np.clip(4 * (1 - radius), 0, 1)
    depth = (depth / max(depth.max(), 1e-6)) ** rng.uniform(0.9, 1.8)
    cloud = cv2.GaussianBlur(np.tanh(depth * log_uniform(rng, 0.7, 3.5)), (0, 0), rng.uniform(0.6, 1.3))
    return np.asarray(cloud / max(cloud.max(), 1e-6), np.float32)


def terrain(rng: Generator) -> Floats32:
    """Fields, roads, roofs, cars and people of all sizes on top of each other, in units of their spread."""
    tile = 0.5 * cloud_field(rng)
    flatten = log_uniform(rng, 1, 5)
    for size in np.sort(1.5 / rng.uniform(0.008, 1, int(log_uniform(rng, 150, 2500))))[::-1]:
        x, y = rng.integers(TILE_PX, size=2).tolist()
        warmth, shape = rng.normal(0.4 * (size < 8), 1), rng.random()
        w, h = int(size * rng.uniform(0.5, 2)), int(size * rng.uniform(0.5, 2) / flatten)
        if shape < 0.4:
            cv2.rectangle(tile, (x, y), (x + w, y + h), warmth, -1)
        elif shape < 0.8:
            cv2.ellipse(tile, (x, y), (w, h), rng.normal(0, 40 / flatten), 0, 360, warmth, -1)
        else:
            end = (x + int(rng.normal(0, 8 * size)), y + int(rng.normal(0, 8 * size / flatten)))
            cv2.line(tile, (x, y), end, warmth, 1 + int(size / 6))
    hot = rng.integers(TILE_PX, size=(2, int(log_uniform(rng, 5, 200))))
    tile[hot[0], hot[1]] += rng.exponential(6, hot.shape[1])
    grain = fractal(tile.shape, rng, log_uniform(rng, 4, 32), flatten, rng.uniform(0.6, 1))
    return np.asarray(
        cv2.GaussianBlur(tile + log_uniform(rng, 0.05, 0.7) * grain, (0, 0), rng.uniform(0.5, 1.4))
    )


def skyline(rng: Generator) -> Floats32:
    """How much of each pixel is ground. It fills the lower half, and things stand on it."""
    size, level = TILE_PX, TILE_PX // 2
    height = np.arange(size, dtype=np.float32)[:, None] - level
    hills = fractal((2, size), rng, 128, 1, 0.5)[0] * log_uniform(rng, 0.5, 25)
    leaves = fractal((size, size), rng, log_uniform(rng, 6, 48), 1, rng.uniform(0.55, 0.85))
    cover: Array = (height + hills + log_uniform(rng, 0.3, 25) * leaves > 0).astype(np.float32)
    for _ in range(rng.integers(8)):
        left, top, span = (
            int(rng.integers(size)),
            level - int(log_uniform(rng, 4, 120)),
            int(rng.integers(8, 110)),
        )
        cv2.rectangle(cover, (left, top), (left + span, size), 1.0, -1)
    for _ in range(rng.integers(3, 22)):  # masts, lamps, aerials, turbines and bare trees
        x, tip = int(rng.integers(size)), level - int(log_uniform(rng, 8, 170))
        top = x + int(rng.normal(0, 3))
        cv2.line(cover, (x, size), (top, tip), rng.uniform(0.3, 1), int(rng.integers(1, 4)))
        reach = log_uniform(rng, 1, 16)
        for _ in range(rng.integers(5)):
            y = tip + int(rng.exponential(6))
            end = (top + int(rng.normal(0, reach)), y + int(rng.normal(0, reach / 2)))
            cv2.line(cover, (top, y), end, rng.uniform(0.5, 1), int(rng.integers(1, 4)))
    return np.asarray(cv2.GaussianBlur(cover, (0, 0), rng.uniform(0.5, 1)))


def add_contrail(
    scene: Floats32, start: tuple[int, int], warmth: float, lumps: Floats32, rng: Generator
) -> None:
    layer = np.zeros_like(scene)
    cv2.line(layer, start, point(scene, rng), warmth, int(rng.integers(1, 4)))
    scene += cv2.GaussianBlur(layer * np.maximum(1 + 0.4 * lumps, 0), (7, 7), rng.uniform(0.8, 2))


def add_sun(scene: Floats32, rng: Generator) -> None:
    layer, radius = np.zeros(scene.shape, np.uint8), log_uniform(rng, 6, 22)
    x, y = point(scene, rng)
    cv2.circle(layer, (16 * x, 16 * y), int(16 * radius), 255, -1, cv2.LINE_AA, 4)
    disc = layer.astype(np.float32)
    glow = cv2.blur(cv2.blur(disc, (int(2 * radius) | 1,) * 2), (int(2 * radius) | 1,) * 2)
    scene += cv2.GaussianBlur(disc, (5, 5), 0.8) * rng.uniform(1, 3) + glow * rng.uniform(0, 1)


def add_overlay(scene: Array, rng: Generator) -> None:
    """Burnt-in text, with the cross-hairs and icons that come with it."""
    layer = np.zeros(scene.shape, np.uint8)
    style = int(rng.choice([cv2.LINE_AA, cv2.LINE_8]))
    for _ in range(rng.integers(1, 4)):
        text = "".join(
            rng.choice(list("0123456789::..-/()%   ABCDEFHILMNORSTWXZaeimox"), rng.integers(2, 16))
        )
        thickness = 1 + int(rng.random() < 0.2)
        cv2.putText(
            layer, text, point(scene, rng), int(rng.integers(5)), rng.uniform(0.3, 0.8), 255, thickness, style
        )
    x, y = point(scene, rng)
    reach, shape = int(rng.integers(6, 30)), rng.random()
    if shape < 0.3:
        cv2.drawMarker(layer, (x, y), 255, cv2.MARKER_CROSS, 2 * reach)
        cv2.circle(layer, (x, y), int(rng.integers(reach // 2)), 0, -1)
    elif shape < 0.5:
        cv2.rectangle(layer, (x, y), (x + reach, y + reach // 2), 255, int(rng.choice([-1, 1, 2])))
    scene += layer * np.float32(1 / 255) * (rng.uniform(180, 255) - scene)


def point(scene: Floats32, rng: Generator) -> tuple[int, int]:
    return int(rng.integers(scene.shape[1])), int(rng.integers(scene.shape[0]))
