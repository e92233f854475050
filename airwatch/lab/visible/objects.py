"""Things to put in a training scene: rendered flyers, and real ones cut from labelled frames."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from airwatch.core.arrays import Array, Floats32
from airwatch.core.camera import Camera
from airwatch.core.geometry import rotation_from_euler
from airwatch.engines.imaging.candidates import CLASSES
from airwatch.lab.labels import Label
from airwatch.sim.flyers import MULTIROTORS, Flyer, draw_flyer, make_model
from airwatch.sim.textures import log_uniform

_SHAPES = (*MULTIROTORS, "airplane", "helicopter", "bird")
_SHARES = (0.28, 0.2, 0.06, 0.11, 0.03, 0.1, 0.06, 0.16)
_LEADER_SHARES = (0.34, 0.28, 0.08, 0.18, 0.06, 0.04, 0.02)
_STAGE_PX = 512
_LOOSENESS = 1.3  # of a label's box, where the object cannot be told from its background


class Cutout(NamedTuple):
    layers: (
        Floats32  # blue, green and red, already multiplied by the fourth: how much of each pixel it covers
    )
    centre_px: tuple[float, float]  # from its top-left corner
    size_px: tuple[float, float]
    width_px: float  # its greatest width, as if seen square on; NaN for a real object
    name: str


def any_flyer(rng: Generator) -> Cutout:
    shape = str(rng.choice(_SHAPES, p=_SHARES))
    width_px = log_uniform(rng, 4, 22) if rng.random() < 0.25 else log_uniform(rng, 20, 100)
    return _rendered(shape, width_px, 0.15, rng)


def any_leader(rng: Generator) -> Cutout:
    """Near, and banking as in a chase."""
    shape = "assorted" if rng.random() < 0.55 else str(rng.choice(_SHAPES[:7], p=_LEADER_SHARES))
    return _rendered(
        shape, log_uniform(rng, 18, 45) if rng.random() < 0.2 else rng.uniform(45, 110), 0.22, rng
    )


def _rendered(shape: str, width_px: float, tilt_rad: float, rng: Generator) -> Cutout:
    """From any side, in any light."""
    range_m = log_uniform(rng, 4, 40)
    camera = Camera(width=_STAGE_PX, height=_STAGE_PX, fx=(f := width_px * range_m), fy=f, cx=256, cy=256)
    pitch_rad = rng.normal(0, 0.25) if rng.random() < 0.55 else rng.uniform(-1.4, 1.4)
    view = rotation_from_euler(rng.normal(0, 0.25), pitch_rad, 0)
    pose = rotation_from_euler(rng.normal(0, tilt_rad), rng.normal(0, tilt_rad), rng.uniform(0, math.tau))
    sun = rotation_from_euler(0, rng.uniform(0.1, 1.4), rng.uniform(0, math.tau))[:, 0]
    flyer = Flyer(make_model(shape, rng), 1.0, range_m * view[:, 0], pose)
    sprite = draw_flyer(flyer, camera, np.zeros(3), view, rng.random(), sun)
    assert sprite is not None
    x, y, w, h = cv2.boundingRect((sprite.cover > 0.04 * sprite.cover.max()).view(np.uint8))
    layers = np.dstack([sprite.colour, sprite.cover])[y : y + h, x : x + w].copy()
    centre_px = camera.cx - sprite.left - x, camera.cy - sprite.top - y
    return Cutout(layers, centre_px, (w, h), width_px, shape if shape in CLASSES else "drone")


def tighten(image: Array, label: Label) -> tuple[Label, Cutout | None]:
    """The box that a loosely labelled object really fills and, if its background is calm, the object alone."""
    (x, y, w, h), name = label
    guess = Label(
        (x + w / 2 * (1 - 1 / _LOOSENESS), y + h / 2 * (1 - 1 / _LOOSENESS), w / _LOOSENESS, h / _LOOSENESS),
        name,
    )
    left, top = max(round(x) - 3, 0), max(round(y) - 3, 0)
    patch = image[top : max(round(y + h) + 3, 0), left : max(round(x + w) + 3, 0)].astype(np.float32)
    if min(patch.shape[:2]) < 6:
        return guess, None
    first, last = (
        cv2.blur(side.mean(axis=1, keepdims=True), (1, 3)) for side in (patch[:, :2], patch[:, -2:])
    )
    background = first + (last - first) * np.linspace(0, 1, patch.shape[1], dtype=np.float32)[:, None]
    distance = cv2.GaussianBlur(np.abs(patch - background).max(axis=2), (3, 3), 0.6)
    floor, peak = max(float(np.median(distance)), 1.0), float(distance.max())
    if peak < 5 * floor or floor > 6:
        return guess, None
    least = max(0.15 * peak, 3.5 * floor)
    x, y, w, h = cv2.boundingRect((distance > least).view(np.uint8))
    tight = Label((left + x, top + y, w, h), name)
    if min(x, y, patch.shape[1] - x - w, patch.shape[0] - y - h) < 2:
        return tight, None
    near = cv2.dilate((distance > least).view(np.uint8), np.ones((3, 3), np.uint8))[..., None]
    cover = near * np.clip(distance[..., None] / max(0.5 * peak, 50), 0, 1)
    layers = np.dstack([near * (patch - background) + cover * background, cover]).astype(np.float32)
    return tight, Cutout(
        layers[y - 1 : y + h + 1, x - 1 : x + w + 1].copy(), (w / 2 + 1, h / 2 + 1), (w, h), math.nan, name
    )
