"""Things to put in a training sky: drawn aircraft and birds, real ones cut from clips, and lone clouds."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from airwatch.core.arrays import Array, Floats32
from airwatch.core.geometry import rotation_from_euler
from airwatch.lab.imaging.clutter import TILE_PX, cloud_field, lone_cloud
from airwatch.lab.labels import Label
from airwatch.sim.textures import fractal, log_uniform

_FINE = 4  # shapes are drawn at this many times their size
_SHAPELESS_PX = 7  # below this, nothing tells the kinds apart

# A part is a rod: its two ends (forward, right, down), its thickness and its warmth, in spans.
_Rod = tuple[tuple[float, float, float], tuple[float, float, float], float, float]


class Sprite(NamedTuple):
    warmth: Floats32  # from 0 to 1
    name: str


def speck(rng: Generator, width_px: float, blur_px: float, offset_px: Array | None = None) -> Floats32:
    """An unresolved object as a lens casts it on 9 x 9 pixels, with its brightest pixel at 1."""
    offset_px = rng.uniform(-0.5, 0.5, 2) if offset_px is None else offset_px
    sigma_px = np.hypot(blur_px, np.array([width_px, max(width_px * rng.uniform(0.4, 1), 1)]) / 12**0.5)
    across, down = np.exp(-0.5 * ((np.arange(-4, 5) - offset_px[:, None]) / sigma_px[:, None]) ** 2)
    return np.outer(down / down.max(), across / across.max()).astype(np.float32)


def drawn_target(rng: Generator) -> Sprite:
    name = str(rng.choice(list(_SHAPES)))
    span_px = log_uniform(rng, 3, 30) if rng.random() < 0.7 else log_uniform(rng, 25, 170)
    view = rotation_from_euler(rng.normal(0, 0.3), rng.normal(0, 0.4), 0) @ rotation_from_euler(
        rng.normal(0, 0.2), rng.normal(0, 0.1), rng.uniform(0, 2 * np.pi)
    )
    fine = _FINE if span_px < 40 else 2
    size = int(1.5 * span_px) + 8
    canvas = np.zeros((size * fine, size * fine), np.float32)
    for start, end, thickness, warmth in sorted(_SHAPES[name](rng), key=lambda rod: rod[3]):
        a, b = ((np.array([start, end]) @ view.T)[:, 1:] * span_px + size / 2) * fine
        width = max(round(thickness * span_px * fine), 1)
        cv2.line(canvas, (int(a[0]), int(a[1])), (int(b[0]), int(b[1])), warmth * rng.uniform(0.8, 1), width)
    small = cv2.resize(canvas, (size, size), interpolation=cv2.INTER_AREA)
    return _trimmed(
        cv2.GaussianBlur(small, (0, 0), rng.uniform(0.35, 0.8)), name if span_px > _SHAPELESS_PX else ""
    )


def oncoming_target(rng: Generator) -> Sprite:
    """An airplane from ahead, as it is on a collision course: a thin line with a knot, and very like a wisp."""
    span_px = log_uniform(rng, 2.5, 22)
    size, fine = int(span_px) + 8, 16
    canvas, bank = np.zeros((size * fine, size * fine), np.float32), rng.normal(0, 0.3)
    centre, body = (size / 2 + rng.uniform(-0.5, 0.5, 2)) * fine, rng.uniform(0.08, 0.2)
    for width, height, rise, warmth in (
        (1, rng.uniform(0.025, 0.08), rng.uniform(-0.05, 0.07), rng.uniform(0.4, 1)),  # wings
        (0.03, 0.2, 0.1, rng.uniform(0.4, 1)),  # fin
        (body * log_uniform(rng, 0.8, 2.5), body, 0, 1),  # fuselage, perhaps from a little to one side
    ):
        x, y = centre + rise * span_px * fine * np.array([np.sin(bank), -np.cos(bank)])
        axes = (width * span_px * fine, height * span_px * fine)
        cv2.ellipse(canvas, ((x, y), axes, np.degrees(bank)), warmth, -1)
    small = cv2.resize(canvas, (size, size), interpolation=cv2.INTER_AREA)
    return _trimmed(
        cv2.GaussianBlur(small, (0, 0), rng.uniform(0.4, 0.85)), "airplane" if span_px > _SHAPELESS_PX else ""
    )


def cut_target(image: Array, label: Label, rng: Generator) -> Sprite | None:
    """A labelled object without its sky, if that is calm enough to be told from it. Half are banked and scaled."""
    x, y, w, h = (round(value) for value in label.box)
    if min(x, y, image.shape[1] - x - w, image.shape[0] - y - h) < 2 or min(w, h) < 3:
        return None
    patch = image[y - 2 : y + h + 2, x - 2 : x + w + 2].astype(np.float32)
    sky = np.median(np.concatenate([patch[:, :2], patch[:, -2:]], axis=1), axis=1, keepdims=True)
    patch -= sky
    rim = np.abs(np.concatenate([patch[0], patch[-1], patch[:, 0], patch[:, -1]])).max()
    if patch.max() < 8 * max(rim, 2):
        return None
    warmth: Array = np.maximum(patch - 0.7 * rim, 0)
    if rng.random() < 0.5:
        side = 2 * max(patch.shape)
        warp: Array = cv2.getRotationMatrix2D((w / 2, h / 2), rng.normal(0, 25), log_uniform(rng, 0.65, 1.4))
        warp[:, 2] += ((side - w) / 2, (side - h) / 2)
        warmth = np.maximum(cv2.warpAffine(warmth, warp, (side, side), flags=cv2.INTER_CUBIC), 0)
    return _trimmed(warmth, label.name)


def far_cloud(rng: Generator) -> Floats32:
    """A ragged cloud so far off that only the lens softens its edge. Any smaller, and it would pass for an aircraft."""
    cloud, w = lone_cloud(rng), int(log_uniform(rng, 19, 40))
    h = max(int(w / log_uniform(rng, 1.3, 3.5)), 10)
    cloud = cv2.resize(cloud, (2 * w, 2 * h), interpolation=cv2.INTER_AREA).astype(np.float32)
    cloud *= np.maximum(1 + rng.uniform(0.15, 0.5) * fractal(cloud.shape, rng, 8, rng.uniform(1, 2), 0.6), 0)
    small = np.pad(cv2.resize(cloud, (w, h), interpolation=cv2.INTER_AREA), 1)
    small = cv2.GaussianBlur(small, (0, 0), rng.uniform(0.5, 0.9))
    return np.asarray(small / max(small.max(), 1e-6), np.float32)


def shredded_cloud(rng: Generator) -> Floats32:
    """A tile of far, broken cloud. Each shred is as small and sharp as an aircraft, but none is alone."""
    shape = (TILE_PX, TILE_PX)
    grain = fractal(shape, rng, log_uniform(rng, 4, 16), log_uniform(rng, 1, 6), rng.uniform(0.6, 0.95))
    banks = np.clip(cloud_field(rng) + rng.uniform(-0.6, 0.6), 0, 1)
    tile = banks * (np.maximum(grain - rng.uniform(-0.5, 0.8), 0) + rng.uniform(0, 1))
    bank = cv2.getRotationMatrix2D((TILE_PX / 2, TILE_PX / 2), rng.normal(0, 15), 1)
    tile = cv2.warpAffine(tile, bank, shape, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
    return np.asarray(cv2.GaussianBlur(tile, (0, 0), rng.uniform(0.4, 0.8)), np.float32)


def _trimmed(warmth: Array, name: str) -> Sprite:
    warmth = warmth / warmth.max()
    x, y, w, h = cv2.boundingRect((warmth > 0.03).astype(np.uint8))
    return Sprite(np.pad(warmth[y : y + h, x : x + w], 1).astype(np.float32), name)


def _mirrored(*rods: _Rod) -> list[_Rod]:
    return [
        ((a[0], side * a[1], a[2]), (b[0], side * b[1], b[2]), thickness, warmth)
        for a, b, thickness, warmth in rods
        for side in (-1, 1)
    ]


def _airplane(rng: Generator) -> list[_Rod]:
    length, sweep, skin = rng.uniform(0.33, 0.52), rng.uniform(0, 0.25), rng.uniform(0.3, 1)
    engine = float(rng.choice([0.0, 0.17]))
    ahead = 0.12 if engine else length
    return _mirrored(
        ((length, 0, 0), (-0.3 * length, 0, 0), rng.uniform(0.07, 0.14), skin),
        ((0, 0, 0), (-length, 0, -0.02), 0.06, skin),
        ((0.08, 0, 0), (0.08 - sweep, 0.5, -0.04), rng.uniform(0.02, 0.07), skin * rng.uniform(0.5, 1)),
        ((0.05 - length, 0, 0), (-length, 0.18, -0.02), 0.03, 0.8 * skin),
        ((0.08 - length, 0, 0), (-length, 0, -0.17), 0.045, 0.8 * skin),
        ((ahead, engine, 0.04), (ahead - 0.1, engine, 0.04), 0.06, 1),
    )


def _helicopter(rng: Generator) -> list[_Rod]:
    skin, blades, phase = rng.uniform(0.35, 1), int(rng.integers(2, 6)), rng.uniform(0, 6)
    angles = phase + 2 * np.pi * np.arange(blades) / blades
    rotor: list[_Rod] = [
        ((0.1, 0, -0.19), (0.1 + 0.5 * np.cos(a), 0.5 * np.sin(a), -0.2), 0.015, 0.4 * skin) for a in angles
    ]
    return rotor + _mirrored(
        ((0.28, 0, 0.02), (0, 0, 0), rng.uniform(0.15, 0.23), skin),
        ((0, 0, -0.03), (-0.5, 0, -0.06), 0.05, 0.8 * skin),
        ((-0.48, 0, 0), (-0.54, 0, -0.18), 0.04, 0.7 * skin),
        ((0.14, 0, -0.12), (-0.04, 0, -0.1), 0.08, 1),
        ((0.3, 0.1, 0.17), (-0.03, 0.1, 0.17), 0.015, 0.6 * skin),
    )


def _drone(rng: Generator) -> list[_Rod]:
    skin, legs, body = rng.uniform(0.35, 1), rng.uniform(0, 0.35), rng.uniform(0.12, 0.28)
    rods: list[_Rod] = [((0.1, 0, 0), (-0.1, 0, 0), body, rng.uniform(0.6, 1))]
    rods.append(((0.05, 0, 0), (0.05, 0, 0.6 * legs), 0.6 * body, rng.uniform(0.5, 1)))
    for end in (-0.35, 0.35):
        rods += _mirrored(
            ((0, 0, 0), (end, 0.35, -0.03), 0.05, skin),
            ((end, 0.35, 0), (end, 0.35, -0.07), 0.08, 1),
            ((end / 3, 0.1, 0), (end / 2.5, 0.18, legs), 0.025, 0.7 * skin),
        )
    return rods


def _bird(rng: Generator) -> list[_Rod]:
    beat, wing = rng.uniform(-0.7, 1.1), rng.uniform(0.35, 0.8)
    tip = beat - rng.uniform(0, 0.9)
    wrist = (0.05, 0.22 * np.cos(beat), -0.22 * np.sin(beat))
    return _mirrored(
        ((0.06, 0, 0), (-0.08, 0, 0), rng.uniform(0.09, 0.15), 0.9),
        ((0.17, 0, -0.01), (0.1, 0, 0), 0.06, 1),
        ((0, 0, 0), (-0.23, 0.02, 0), 0.05, wing),
        ((0, 0, 0), wrist, rng.uniform(0.05, 0.11), wing),
        (wrist, (-0.06, wrist[1] + 0.28 * np.cos(tip), wrist[2] - 0.28 * np.sin(tip)), 0.04, 0.7 * wing),
    )


_SHAPES = {"airplane": _airplane, "helicopter": _helicopter, "drone": _drone, "bird": _bird}
