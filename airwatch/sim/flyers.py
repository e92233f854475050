"""Painted drones, aircraft and birds, and how one looks to a colour camera."""

import math
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from airwatch.core.arrays import Array, Floats, Floats32
from airwatch.core.camera import Camera
from airwatch.sim import drones
from airwatch.sim.solids import (
    AXES,
    CENTRE,
    CYLINDER,
    ELLIPSOID,
    KIND,
    NOTHING,
    PAINT,
    cast,
    corners,
    moved,
    rods,
    solids,
    upright,
)
from airwatch.sim.textures import log_uniform

MULTIROTORS = ("quad", "camera_quad", "ducted", "hexa", "tricopter")
HELD_OUT_MULTIROTORS = ("h_frame", "octo", "coaxial_y6", "stacked")  # no model is trained on these

_BARE = (0, 0, 0)  # here a solid's paint is its blue, green and red
_RIM = np.array([(math.cos(a), math.sin(a)) for a in np.arange(24) * math.tau / 24])
_SUN = np.array([-0.4, 0.3, -0.87])


class Model(NamedTuple):
    """Forward-right-down about its centre, and 1 across at its widest, rotor tips included."""

    parts: Callable[[float], tuple[Floats, Floats]]  # at a time: the opaque solids, and the rotors
    rotor_opacity: float


class Flyer(NamedTuple):
    model: Model
    width_m: float
    position_ned_m: Floats
    ned_from_body: Floats


class Sprite(NamedTuple):
    colour: Floats32  # BGR, already multiplied by `cover`
    cover: Floats32
    left: int
    top: int


def make_model(shape: str, rng: Generator) -> Model:
    """`shape` is a multirotor's, `airplane`, `helicopter` or `bird`. Proportions and paint are random."""
    if shape == "bird":
        return _bird(rng)
    body, discs = {"airplane": _airplane, "helicopter": _helicopter}.get(shape, _multirotor(shape))(rng)
    shrink = np.eye(3) / _greatest_width(np.vstack([body, discs]))
    body, discs = moved(body, shrink), moved(discs, shrink)
    main, trim = _colour(rng), _colour(rng)
    sizes = np.linalg.norm(body[:, AXES], axis=1).round(3)  # like parts are painted alike
    trimmed = np.isin(sizes, rng.permutation(np.unique(sizes))[: rng.integers(3)])
    body[:, PAINT] = np.where((trimmed ^ (rng.random(len(body)) < 0.06))[:, None], trim, main)
    discs[:, PAINT] = main if rng.random() < 0.4 else _colour(rng)
    if not len(discs) or rng.random() < 0.6:  # a long exposure smears blades into discs
        return Model(lambda _: (body, discs), log_uniform(rng, 0.06, 0.5))
    phases, chord = rng.uniform(0, math.tau, len(discs)), rng.uniform(0.06, 0.25)

    def parts(t_s: float) -> tuple[Floats, Floats]:
        blades, angles = discs.copy(), phases + t_s * (611 + 7 * phases)
        cos, sin, radius = np.cos(angles), np.sin(angles), discs[:, AXES.start]
        blades[:, KIND] = ELLIPSOID
        blades[:, AXES.start + np.array([0, 3, 1, 4])] = (radius * [cos, sin, -chord * sin, chord * cos]).T
        return body, blades

    return Model(parts, min(0.07 / chord, 1))


def draw_flyer(
    flyer: Flyer,
    camera: Camera,
    position_ned_m: Floats,
    ned_from_body: Floats,
    t_s: float,
    sun_ned: Floats = _SUN,
) -> Sprite | None:
    """As the camera sees it from that pose. None if it is out of view, or so near that it surrounds the lens."""
    offset_m = (flyer.position_ned_m - position_ned_m) @ ned_from_body
    turn = flyer.width_m * ned_from_body.T @ flyer.ned_from_body
    body, rotors = flyer.model.parts(t_s)
    scene = moved(np.vstack([body, rotors]), turn, offset_m)
    pixels = camera.pixels(corners(scene)).reshape(-1, 8, 2)
    if not np.isfinite(pixels).all():
        return None
    low, high = pixels.min(axis=1), pixels.max(axis=1)
    corner = np.maximum(np.floor(low.min(axis=0)) - 2, 0)
    size = (np.minimum(np.ceil(high.max(axis=0)) + 2, (camera.width, camera.height)) - corner).astype(int)
    if size.min() <= 0:
        return None
    fine = int(np.clip(150 // size.max(), 1, 5))
    rays = _rays(camera, corner, size, fine)
    bounds = np.hstack([np.floor((low - corner) * fine), np.ceil((high - corner) * fine)])
    windows = np.clip(bounds, 0, np.tile(size * fine, 2)).astype(int)
    distance, which = cast(scene[: len(body)], rays, windows[: len(body)])
    picture = np.zeros((*which.shape, 4), np.float32)
    hit = np.nonzero(which >= 0)
    picture[hit] = _shade(scene, which[hit], rays[hit] * distance[hit][:, None], sun_ned @ ned_from_body)
    if len(rotors):
        over = np.nonzero(cast(scene[len(body) :], rays, windows[len(body) :])[0] < distance)
        picture[over] += flyer.model.rotor_opacity * (np.append(0.8 * rotors[0, PAINT], 1) - picture[over])
    small = np.asarray(cv2.resize(picture, size.tolist(), interpolation=cv2.INTER_AREA), np.float32)
    return Sprite(small[..., :3], small[..., 3], int(corner[0]), int(corner[1]))


def paste(image: Array, sprite: Sprite, blur_px: float = 0.55) -> None:
    """Into an 8-bit picture that holds the whole sprite, through a lens's blur."""
    height, width = sprite.cover.shape
    patch = image[sprite.top : sprite.top + height, sprite.left : sprite.left + width]
    change = cv2.GaussianBlur(sprite.colour - patch * sprite.cover[..., None], (5, 5), blur_px)
    patch[:] = np.clip(patch + change + 0.5, 0, 255)


def _rays(camera: Camera, corner: Floats, size: Array, fine: int) -> Floats32:
    """Through a patch, `fine` to a pixel. Over so little of a lens they change linearly."""
    through = camera.directions_body(corner + size * np.array([(0, 0), (1, 0), (0, 1)]))
    first, right, below = (through / (through @ camera.body_from_camera[:, :1])).astype(np.float32)
    across, down = ((np.arange(n * fine, dtype=np.float32)[:, None] + 0.5) / float(n * fine) for n in size)
    return np.asarray((first + across * (right - first)) + (down * (below - first))[:, None], np.float32)


def _shade(scene: Floats, which: Array, points_m: Floats32, sun: Floats) -> Floats:
    """Rows of blue, green, red and 1. Every solid is lit as the ellipsoid inside it would be."""
    inverse = np.linalg.inv(scene[:, AXES].reshape(-1, 3, 3))
    normals = np.einsum("nij,nj->ni", (inverse.mT @ inverse)[which], points_m - scene[which, CENTRE])
    lit = normals @ sun / np.sqrt(np.einsum("ni,ni->n", normals, normals))
    light = 0.55 + 0.1 * lit + 0.5 * np.maximum(lit, 0)
    return np.column_stack([scene[which, PAINT] * light[:, None], np.ones(len(which))])


def _colour(rng: Generator) -> Floats:
    if (choice := rng.random()) < 0.25:
        return np.asarray(
            rng.uniform(10, 90, 3) + 150 * np.eye(3)[rng.choice([0, 1, 2, 2, 2])] * rng.random()
        )
    grey = (
        rng.uniform(10, 70)
        if choice < 0.6
        else rng.uniform(220, 330)
        if choice < 0.9
        else rng.uniform(70, 220)
    )
    return np.asarray(grey * rng.uniform(0.94, 1.06, 3))


def _greatest_width(scene: Floats) -> float:
    """Seen from above."""
    reach = np.linalg.norm(_RIM @ scene[:, AXES].reshape(-1, 3, 3)[:, :2], axis=2)
    outermost = (scene[:, CENTRE][:, :2] @ _RIM.T + reach).max(axis=0)
    return float((outermost + np.roll(outermost, len(_RIM) // 2)).max())


def _multirotor(shape: str) -> Callable[[Generator], tuple[Floats, Floats]]:
    def make(rng: Generator) -> tuple[Floats, Floats]:
        parts = np.vstack(drones.FAMILIES[shape](rng))
        half = np.linalg.norm(parts[:, AXES].reshape(-1, 3, 3), axis=1)
        # A rotor comes as a thin disc, or as a blade, which is thinner than any other rod.
        rotor = (parts[:, KIND] == CYLINDER) & (half.min(axis=1) < 0.0199) & (half.max(axis=1) > 0.2)
        radii = half[rotor].max(axis=1, keepdims=True)
        discs = upright(CYLINDER, parts[rotor, CENTRE], radii * (1, 1, rng.uniform(0.03, 0.07)), _BARE)
        body = parts[~rotor]
        if rng.random() < 0.4:  # arms in a moulded shell
            body[:, AXES] *= np.where(half[~rotor] < 0.06, rng.uniform(1, 1.8), 1)[:, [0, 1, 2] * 3]
        return body, discs

    return make


def _wings(root: tuple[float, ...], tip: tuple[float, ...], chord: float) -> Floats:
    """A panel and its mirror image."""
    along = np.subtract(tip, root) * 0.55
    normal = np.cross(along, (1, 0, 0))
    axes = np.column_stack([(chord / 2, 0, 0), along, normal * (0.09 * chord / np.linalg.norm(normal))])
    right = solids(ELLIPSOID, np.add(root, tip) / 2, axes, _BARE)
    return np.vstack([right, moved(right, np.diag([1, -1, 1]))])


def _airplane(rng: Generator) -> tuple[Floats, Floats]:
    length, girth, sweep = rng.uniform(0.35, 0.55), rng.uniform(0.04, 0.07), rng.uniform(0, 0.25)
    high = girth * rng.choice([-0.8, 0.6])
    parts = [
        upright(ELLIPSOID, (0, 0, 0), (length, girth, 1.15 * girth), _BARE),
        _wings((0.1, -0.1, high), (0.1 - sweep, 0.5, high - 0.04), rng.uniform(0.1, 0.18)),
        _wings((0.07 - length, 0, 0), (0.02 - length, 0.18, -0.01), 0.09),
        _wings((0.1 - length, 0, 0), (-length, 0, -0.19), 0.13),
    ]
    if rng.random() < 0.5:
        parts.append(
            upright(ELLIPSOID, [(0.1, y, high + 0.03) for y in (-0.17, 0.17)], (0.08, 0.03, 0.03), _BARE)
        )
    return np.vstack(parts), NOTHING


def _helicopter(rng: Generator) -> tuple[Floats, Floats]:
    cabin = np.array([0.26, 0.09, 0.11]) * rng.uniform(0.8, 1.2, 3)
    parts = [
        upright(ELLIPSOID, [(0.1, 0, 0), (0.05, 0, -0.1)], [cabin, 0.5 * cabin], _BARE),
        rods((0, 0, -0.02), (-0.52, 0, -0.05), 0.025, _BARE),
        _wings((-0.48, 0, 0), (-0.56, 0, -0.2), 0.07),
    ]
    return np.vstack(parts), upright(CYLINDER, (0.08, 0, -0.18), (0.48, 0.48, 0.01), _BARE)


def _bird(rng: Generator) -> Model:
    chord, girth, beat_hz, phase = rng.uniform((0.13, 0.05, 2.5, 0), (0.24, 0.08, 6, math.tau))
    plumage = rng.choice([rng.uniform(10, 80), rng.uniform(10, 280)]) * rng.uniform((0.8, 0.9, 1), 1.1)
    trunk = upright(
        ELLIPSOID, [(0, 0, 0), (0.17, 0, -0.02), (-0.2, 0, 0)],
        [(0.17, girth, girth), (0.06, 0.035, 0.035), (0.1, 0.06, 0.015)], _BARE,
    )  # fmt: skip

    def parts(t_s: float) -> tuple[Floats, Floats]:
        inner, outer = (0.2 + 0.85 * math.sin(math.tau * beat_hz * t_s + phase - lag) for lag in (0, 0.9))
        wrist = (0.06, 0.24 * math.cos(inner), -0.24 * math.sin(inner))
        tip = (-0.06, wrist[1] + 0.26 * math.cos(outer - 0.3), wrist[2] - 0.26 * math.sin(outer - 0.3))
        bird = np.vstack([trunk, _wings((0.03, 0, 0), wrist, chord), _wings(wrist, tip, 0.75 * chord)])
        bird[:, PAINT] = plumage
        return bird, NOTHING

    return Model(parts, 0.0)
