"""Things on the ground that resemble smoke, drawn into tiles."""

import math

import cv2
import numpy as np

from airwatch.core.arrays import Array
from airwatch.engines.smoke.tiles import TILE_PX
from airwatch.lab.smoke.canvas import COLUMNS, ROWS, SIZE, blend
from airwatch.lab.smoke.scenes import Scene, Scenes

# Blue, green and red of asphalt, worn asphalt, concrete, gravel and sand.
_SURFACES = [(1.06, 1, 0.97), (1.02, 0.99, 1.02), (1, 1, 1), (0.92, 0.97, 1.02), (0.78, 0.92, 1.03)]


def make_scene(scenes: Scenes, decoy: bool, things: bool = True) -> Scene:
    """A decoy has something in its middle, as has every tile of a close look."""
    if decoy and scenes.chance(0.35):
        (image, sky), decoy = scenes.crop(on_blob=True), False
    elif scenes.chance(0.15):
        image, sky = scenes.ridges()
    else:
        image, sky = scenes.ground() if scenes.chance(0.7) else scenes.crop()
    if not sky.any() and scenes.chance(0.2):
        image = _with_boundary(scenes, image)
    season = scenes.rng.random()
    if season < 0.6:
        graded = scenes.recoloured if season < 0.18 else scenes.snowed if season < 0.33 else scenes.lush
        image = blend(graded(image), image, sky)
    if things and scenes.chance(0.3):
        for _ in range(int(scenes.between(1, 9))):
            image = add_thing(scenes, image, sky)
    if decoy or scenes.chance(0.25):
        add = scenes.pick([_add_road] * 5 + [_add_cutting, add_thing, _add_vehicles] * 2 + [_add_clearing])
        image = add(scenes, image, sky, decoy)
    if things and scenes.chance(0.35):  # a close look magnifies, and then everything is as soft as smoke
        image = cv2.GaussianBlur(image, (0, 0), scenes.between(0.7, 2.2))
    if scenes.chance(0.3):
        cover = scenes.rng.uniform(0.1, 0.6) * (1 - ROWS * (scenes.rng.random() / TILE_PX))
        image = blend(image, scenes.air(), cover)
    if scenes.chance(0.04):  # glare, or dirt on the lens
        (x, y), radius = scenes.rng.uniform(0, TILE_PX, 2).tolist(), scenes.between(4, 50)
        spot = np.exp(-((((COLUMNS - x) ** 2 + (ROWS - y) ** 2) / radius**2) ** scenes.between(1, 4)))
        image = blend(image, scenes.air() * scenes.pick([0.3, 1.3, 1.3]), spot * scenes.rng.uniform(0.2, 1))
    return Scene(image, sky)


def add_thing(scenes: Scenes, image: Array, sky: Array, central: bool = False) -> Array:
    """A roof, a field, a road or a row of trees. Unlike smoke, it has an outline all round."""
    rng, outline = scenes.rng, np.zeros(SIZE, np.uint8)
    centre, size = _spot(scenes, central)
    turn_rad = rng.normal(0, 0.3) if scenes.chance(0.6) else rng.uniform(0, math.tau)
    along = np.array([math.cos(turn_rad), math.sin(turn_rad)])
    across, kind = np.array([-along[1], along[0]]) * scenes.between(0.15, 1), rng.random()
    if kind < 0.45:
        corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) + rng.normal(
            0, scenes.between(0.05, 0.5), (4, 2)
        )
        points = centre + size / 2 * corners @ [along, across]
        cv2.fillPoly(outline, [(16 * points).astype(np.int32)], 255, cv2.LINE_AA, 4)
    elif kind < 0.65:
        steps = np.linspace(-1, 1, 12)[:, None]
        middle = centre + 1.5 * size * (steps * along + steps**2 * across * rng.normal())
        half = across * size * scenes.between(0.03, 0.2) * (1 + steps * rng.uniform(-1, 1))
        points = np.r_[middle + half, (middle - half)[::-1]]
        cv2.fillPoly(outline, [(16 * points).astype(np.int32)], 255, cv2.LINE_AA, 4)
    else:
        for step in rng.uniform(-0.6, 0.6, rng.integers(1, 25)):
            x, y = centre + size * (step * along + 0.15 * rng.normal() * across)
            cv2.circle(
                outline, (int(x), int(y)), int(size * scenes.between(0.03, 0.14)) + 1, 255, -1, cv2.LINE_AA
            )
    if scenes.chance(0.45) or kind >= 0.65:
        paint: Array = scenes.pick(scenes.lands)
        if scenes.chance(0.5):
            paint = cv2.convertScaleAbs(scenes.recoloured(paint), None, scenes.between(0.4, 1.7))
    else:
        paint = rng.uniform(0, 255, 3) if scenes.chance(0.5) else rng.uniform(0.1, 1.25) * scenes.air()
    cover = cv2.GaussianBlur(outline, (3, 3), 0.5) * (1 - sky) * np.float32(1 / 255)
    if scenes.chance(0.5):  # its shadow
        image = blend(
            image, np.zeros(3), 0.6 * np.roll(cover, (int(size / 12) + 1, rng.integers(-2, 3)), (0, 1))
        )
    return blend(image, paint, cover)


def _spot(scenes: Scenes, central: bool) -> tuple[Array, float]:
    if central:
        return scenes.rng.normal(TILE_PX / 2, 8, 2), scenes.between(14, 95)
    return scenes.rng.uniform(0, TILE_PX, 2), scenes.between(3, 60)


def _add_clearing(scenes: Scenes, image: Array, sky: Array, central: bool) -> Array:
    """Bare soil, rock, water or old snow: ragged like smoke, but opaque up to its edge."""
    rng, (centre, size) = scenes.rng, _spot(scenes, central)
    x, y = COLUMNS - float(centre[0]), ROWS - float(centre[1])
    inside = 1 - np.hypot(x, (y + x * rng.normal(0, 0.4)) * scenes.between(0.7, 4)) / (0.6 * size)
    inside += scenes.field(size / 100) * scenes.between(0.1, 0.45) + _grain(image) * scenes.between(0.05, 0.6)
    cover = np.clip(inside * size * scenes.between(0.15, 0.6), 0, 1) * (1 - sky)
    tint = scenes.pick(
        [(0.72, 0.9, 1), (0.72, 0.9, 1), (0.9, 0.96, 1), (1, 1, 1), (1, 0.9, 0.75), (0.4, 0.9, 0.8)]
    )
    land = scenes.pick(scenes.lands)
    texture = (land - land.mean(axis=(0, 1), dtype=np.float32)) * scenes.between(0.25, 1.2)
    colour = rng.normal(tint, 0.03) * rng.uniform(110, 245)
    return blend(image, np.clip(texture + colour.astype(np.float32), 0, 255).astype(np.uint8), cover)


def _add_road(scenes: Scenes, image: Array, sky: Array, central: bool) -> Array:
    """A road, a track or a beach. Trees hide its ends and shade it, so that what shows tapers like a plume."""
    rng, (centre, size) = scenes.rng, _spot(scenes, central)
    size, (along, across) = 50 + size, _turned(scenes, centre)
    reach = along / size
    half_px = size * scenes.between(0.04, 0.24) * np.maximum(1 + reach * rng.uniform(0, 1.8), 0.05)
    aside = (across - along * reach * (rng.normal(0, 0.35) + reach * rng.normal(0, 0.3))) / half_px
    out = np.abs(aside)
    if scenes.chance(0.25):  # a fork
        out = np.minimum(out, np.abs(across - np.maximum(along, 0) * rng.normal(0, 1)) / half_px)
    grain, grey = _grain(image), scenes.between(105, 220)
    out += scenes.field(size / 150) * scenes.between(0.02, 0.3) + grain * scenes.between(0.02, 0.3)

    shade = 1 + scenes.field(size / 100) * scenes.between(0.015, 0.12) + reach * rng.normal(0, 0.12)
    shade += _grain(scenes.pick(scenes.lands)) * scenes.between(0.01, 0.12)
    if scenes.chance(0.5):  # where the wheels run
        shade += np.cos(aside * rng.uniform(3, 9)) * rng.normal(0, 0.05)
    if scenes.chance(0.2):
        shade += np.maximum(1 - np.abs(aside) * half_px, 0) * rng.uniform(0.1, 0.5)
    colour = rng.normal(scenes.pick(_SURFACES), 0.015) * grey
    surface = cv2.merge([cv2.convertScaleAbs(shade, None, value) for value in colour.tolist()])
    road = image
    if scenes.chance(0.5):  # a verge of gravel, which thins out into the grass
        verge = np.clip((scenes.between(1.2, 2.2) - out) * scenes.between(0.8, 3), 0, 1) * rng.uniform(
            0.3, 0.9
        )
        road = blend(road, np.multiply(scenes.pick(_SURFACES[2:]), grey * rng.uniform(0.8, 1.3)), verge)
    road = blend(road, surface, np.clip((1 - out) * half_px * scenes.between(0.12, 0.8) + 0.5, 0, 1))
    if scenes.chance(0.15):
        road = _add_vehicles(scenes, road, sky, False)

    crowns = scenes.field(scenes.between(0.15, 0.8)) * scenes.between(0.04, 0.25)
    gap = scenes.between(0.3, 0.8 if central else 2) - np.abs(reach + rng.normal(0, 0.06)) + crowns
    gap = np.minimum(gap, (rng.uniform(0.6, 3) - out) * 0.2 + crowns) - grain * scenes.between(0.02, 0.2)
    shows = np.clip(gap * size * scenes.between(0.05, 0.5) + 0.5, 0, 1)
    if scenes.chance(0.5):
        shadow = np.roll(1 - shows, rng.integers(-6, 7, 2), (0, 1))
        shaded = cv2.transform(road, np.diag(np.array([1.25, 1, 0.85]) * rng.uniform(0.25, 0.65)))
        road = blend(road, shaded, shadow)
    return blend(image, road, shows * (1 - sky))


def _add_cutting(scenes: Scenes, image: Array, sky: Array, central: bool) -> Array:
    """The palest part of another photograph, which is often a road, with its own outline and texture."""
    rng, (centre, size), other = scenes.rng, _spot(scenes, central), scenes.crop(on_blob=True)
    along, across = _turned(scenes, centre)
    grey = cv2.cvtColor(other.image, cv2.COLOR_BGR2GRAY)
    paleness = (grey - np.float32(grey.mean())) / np.float32(grey.std() + 2)
    inside = paleness + 1.2 - (along**2 + (across * scenes.between(1, 2.5)) ** 2) * (6 / (40 + size) ** 2)
    cover = (
        np.clip((inside - rng.uniform(0.3, 1.2)) * scenes.between(0.8, 4), 0, 1) * (1 - other.sky) * (1 - sky)
    )
    bleached = rng.random()
    paint = cv2.addWeighted(other.image, 1 - bleached, cv2.merge([grey] * 3), bleached, rng.uniform(0, 50))
    return blend(image, paint, cover)


def _add_vehicles(scenes: Scenes, image: Array, sky: Array, central: bool) -> Array:
    """Cars, boats, tents and tarpaulins: a few pixels of any dye's colour, with a lit side and a shadow."""
    rng, (centre, _), drawn = scenes.rng, _spot(scenes, central), image.copy()
    length, turn_deg = scenes.between(*(14, 45) if central else (6, 18)), rng.normal(0, 25)
    for _ in range(int(scenes.between(1, 5))):
        colour = rng.uniform(20, 255, 3) if scenes.chance(0.7) else rng.uniform(0.6, 1.3) * scenes.air()
        sides, rounded = length * np.array([1, rng.uniform(0.25, 0.7)]), scenes.chance(0.4)
        for shift, share, paint in (
            (0.12, 1.05, 0.25 * scenes.air()),
            (0, 1, colour),
            (-0.1, rng.uniform(0.3, 0.7), colour * rng.uniform(0.5, 1.2) + rng.uniform(0, 50)),
        )[rng.integers(2) :]:
            box = (
                (centre + shift * length * rng.normal((0, 1))).tolist(),
                (share * sides).tolist(),
                turn_deg,
            )
            if rounded:
                cv2.ellipse(drawn, box, paint.tolist(), -1, cv2.LINE_AA)
            else:
                cv2.fillConvexPoly(drawn, cv2.boxPoints(box).astype(np.int32), paint.tolist(), cv2.LINE_AA)
        centre = centre + rng.normal(0, (0.8, 0.3)) * length
    hidden = np.clip(_grain(image) * scenes.between(0.1, 1.5) + rng.uniform(-0.4, 0.2), 0, 1)
    return cv2.GaussianBlur(blend(drawn, image, np.maximum(sky, hidden)), (0, 0), scenes.between(0.5, 1.6))


def _with_boundary(scenes: Scenes, image: Array) -> Array:
    """Another field or wood begins."""
    _, across = _turned(scenes, scenes.rng.uniform(0, TILE_PX, 2))
    return blend(image, scenes.pick(scenes.lands), np.clip(across, 0, 1))


def _turned(scenes: Scenes, centre: Array) -> tuple[Array, Array]:
    """Each pixel's place along and across a line on the ground, which a low view turns towards the level."""
    turn_rad = scenes.rng.uniform(0, math.tau)
    turn_rad = math.atan2(math.sin(turn_rad) / scenes.between(1, 3), math.cos(turn_rad))
    cos, sin, x, y = (
        math.cos(turn_rad),
        math.sin(turn_rad),
        COLUMNS - float(centre[0]),
        ROWS - float(centre[1]),
    )
    return x * cos + y * sin, y * cos - x * sin


def _grain(image: Array) -> Array:
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    return np.asarray((grey - cv2.blur(grey, (15, 15)).astype(np.float32)) / np.float32(grey.std() + 2))
