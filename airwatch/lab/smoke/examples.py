"""Training tiles: rendered plumes over scenes, and cuts from the user's labelled pictures."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from msgspec.structs import replace

from airwatch.core.arrays import Array
from airwatch.core.camera import Camera
from airwatch.core.geometry import as_vector, rotation_from_euler
from airwatch.engines.smoke.tiles import CELLS, LOOK_SHARE, TILE_PX
from airwatch.lab.progress import progress
from airwatch.lab.smoke.canvas import COLUMNS, ROWS, SIZE, blend, cut, pyramid
from airwatch.lab.smoke.decoys import add_thing, make_scene
from airwatch.lab.smoke.labelled import Labelled
from airwatch.lab.smoke.scenes import Scene, Scenes
from airwatch.sim.plume import COLOURS, Layer, Smoke, composite, plume_layer, random_smoke

# The planes of a tile's truth, each from 0 to 255.
OPACITY, SMOKE_KNOWN, ORIGIN, ORIGIN_KNOWN = range(4)
KNOWN_TO_SEARCH = 0.5  # a value of SMOKE_KNOWN: too small to judge, but it must get a closer look

_CAMERA = Camera.from_hfov(TILE_PX, TILE_PX, 12)
_FAR_SHARE, _SMOKE_SHARE = 0.15, 0.5
_PLAIN_GREYS = 7  # smoke that changes a pixel by less is not asked for


class Examples(NamedTuple):
    tiles: Array  # 8-bit BGR
    truths: Array  # for each tile, four planes of cells


def make_examples(scenes: Scenes, labelled: list[Labelled], count: int) -> Examples:
    """Half come from the labelled pictures, if any of them shows smoke."""
    examples = Examples(np.empty((count, *SIZE, 3), np.uint8), np.empty((count, 4, CELLS, CELLS), np.uint8))
    smoky = [picture for picture in labelled if picture.boxes]
    real, index = count // 2 if smoky else 0, 0
    for picture, share in zip(
        progress(smoky, "Cutting"), np.array_split(range(real), len(smoky) or 1), strict=False
    ):
        levels, truth = pyramid(picture.read()), pyramid(picture.outline())
        for index in share:
            examples.tiles[index], examples.truths[index] = _real(scenes, picture, levels, truth)
    for index in progress(range(real, count), "Rendering"):
        examples.tiles[index], examples.truths[index] = (_far if scenes.chance(_FAR_SHARE) else _rendered)(
            scenes
        )
    return examples


def _cells(*planes: Array) -> Array:
    merged = cv2.merge([np.asarray(plane, np.float32) for plane in planes])
    small = cv2.resize(merged, (CELLS, CELLS), interpolation=cv2.INTER_AREA)
    return cv2.convertScaleAbs(small, None, 255).transpose(2, 0, 1)


def _real(scenes: Scenes, picture: Labelled, levels: list[Array], truth: list[Array]) -> tuple[Array, Array]:
    rng, (x, y, w, h) = scenes.rng, scenes.pick(picture.boxes)
    room = np.array(levels[0].shape[1::-1])
    side = np.minimum(max(w, h, 24) * scenes.between(1.2, 6), room)
    centre = (
        (x + w / 2, y + h / 2) + rng.normal(0, 0.2, 2) * side if scenes.chance(0.7) else rng.random(2) * room
    )
    axes, centre = np.diag(side / TILE_PX), np.clip(centre, side / 2, room - side / 2)
    marks = cut(truth, axes, centre) / 255
    smoke, known = marks[..., 0], marks[..., 1]
    return cut(levels, axes, centre), _cells(smoke, known, 0 * smoke, np.full(SIZE, smoke.max() == 0))


def _rendered(scenes: Scenes) -> tuple[Array, Array]:
    smoky = scenes.chance(_SMOKE_SHARE)
    scene, zeros = make_scene(scenes, decoy=not smoky and scenes.chance(0.85)), np.zeros(SIZE, np.float32)
    image, opacity, origin = scene.image.copy(), zeros, zeros
    known: Array = zeros + 1
    if scene.sky[: TILE_PX // 2].min() > 0.5 and scenes.chance(0.25):
        image = _with_cloud(scenes, scene)
    origin_known = True
    smoke, close = _varied(scenes), scenes.chance(0.65)
    length_px = LOOK_SHARE * TILE_PX * scenes.between(0.75, 3.4) if close else scenes.between(25, 260)
    if smoky and (layer := _place(scenes, scene, smoke, length_px, close)):
        clear, layer = image.copy(), _roughened(scenes, layer, length_px)
        composite(image, layer, smoke.colour_bgr, scenes.rng.uniform(0, 0.4) * scenes.chance(0.5), 0.0)
        opacity, (x, y) = layer.opacity, layer.origin_px
        origin = np.exp(-((COLUMNS + 0.5 - x) ** 2 + (ROWS + 0.5 - y) ** 2) / (2 * (3 + length_px / 60) ** 2))
        change = np.maximum.reduce(cv2.split(cv2.absdiff(image, clear)))
        shows = cv2.blur(change, (5, 5)) >= _PLAIN_GREYS
        clutter = cv2.meanStdDev(clear, mask=(opacity > 0.02).astype(np.uint8))[1].mean()
        plain = (
            np.count_nonzero((change > 2 * _PLAIN_GREYS + 0.7 * clutter) & (opacity > 0.25))
            > 20 + 1.5 * length_px
        )
        known, origin_known = (opacity < 0.04) | (shows & plain), bool(plain)
        if length_px > 40 and scenes.chance(0.3):  # the grenade or the fire, and whatever stands in the way
            colour = scenes.pick([(30, 30, 30), (40, 130, 255), (150, 220, 255)])
            cv2.circle(image, (int(x), int(y)), int(scenes.between(1, 3)), colour, -1, cv2.LINE_AA)
            for _ in range(scenes.rng.integers(3)):
                before, image = image, add_thing(scenes, image, scene.sky)
                known = known & ((opacity < 0.04) | (image == before).all(axis=2))
    return scenes.photograph(image), _cells(opacity, known, origin, zeros + origin_known)


def _far(scenes: Scenes) -> tuple[Array, Array]:
    """As the search meets distant plumes: a few pixels long, in sharp clutter, and cut by the tile's edge."""
    quarters = [make_scene(scenes, decoy=False, things=False) for _ in range(2)]
    image, sky = (
        (
            cv2.resize(np.vstack([np.hstack([a, b]), np.hstack([b[:, ::-1], a[:, ::-1]])]), SIZE)
            for a, b in zip(*quarters, strict=True)
        )
        if scenes.chance(0.5)
        else quarters[0]
    )
    scene, opacity, known = Scene(image, sky), np.zeros(SIZE, np.float32), np.ones(SIZE, np.float32)
    for _ in range(scenes.rng.integers(1, 5)):
        smoke = _grenade(scenes)
        if layer := _place(scenes, scene, smoke, scenes.between(12, 50), close=False):
            clear, added = image.copy(), _whole(layer)[..., 1]
            composite(image, layer, smoke.colour_bgr, scenes.rng.uniform(0, 0.35), 0.0)
            shows = np.count_nonzero(cv2.absdiff(image, clear) > 3 * _PLAIN_GREYS) > 12
            opacity, known[added > 0.04] = np.maximum(opacity, added), KNOWN_TO_SEARCH * shows
    return image, _cells(opacity, known, 0 * known, 0 * known)


def _grenade(scenes: Scenes) -> Smoke:
    """More often than chance, of a colour that grass and shadow have too."""
    smoke = random_smoke(scenes.rng)
    if not scenes.chance(0.15):
        return smoke
    dye = COLOURS[scenes.pick(["green", "green", "blue", "yellow"])]
    return replace(smoke, colour_bgr=as_vector(np.clip(scenes.rng.normal(dye, 0.07), 0.03, 1)))


def _varied(scenes: Scenes) -> Smoke:
    """Beyond what grenades do, and as far as the thin grey smoke of a fire."""
    rng, smoke = scenes.rng, _grenade(scenes)
    colour = np.array(smoke.colour_bgr)
    smoke = replace(
        smoke,
        spread=smoke.spread * scenes.between(0.7, 1.6),
        meander=smoke.meander * scenes.between(0.7, 1.7),
        density=smoke.density * scenes.between(0.65, 2.2),
        softness=rng.random(),
        shading=rng.uniform(0.05, 0.9),
        rise_mps=smoke.rise_mps * scenes.between(0.7, 4),
    )
    if scenes.chance(0.22):
        colour = rng.uniform(0.7, 1.15) * (1 + rng.uniform(-0.07, 0.08) * np.array([1, 0.2, -1]))
        smoke = replace(smoke, density=scenes.between(0.35, 2), softness=rng.uniform(0.3, 1))
    elif scenes.chance(0.4):
        colour += (colour.max() - colour) * rng.uniform(-0.4, 0.5)
    blue, green, red = np.maximum(colour * rng.uniform(0.8, 1.2), 0.02).tolist()
    return replace(smoke, colour_bgr=(blue, green, red))


def _place(scenes: Scenes, scene: Scene, smoke: Smoke, length_px: float, close: bool) -> Layer | None:
    """A plume that starts on the ground: anywhere, or in the middle, as a close look frames it."""
    rng = scenes.rng
    depression_rad = scenes.between(0.03, 0.4 if scene.sky.max() > 0.5 else 1.5)
    ned_from_body = rotation_from_euler(rng.normal(0, 0.12), -depression_rad, 0)
    range_m = smoke.length_m * _CAMERA.fx / length_px
    path = np.array([math.cos(smoke.towards_rad), math.sin(smoke.towards_rad), 0]) * smoke.wind_mps
    path[2] = -smoke.rise_mps
    half_px = (path @ ned_from_body)[1:] / np.linalg.norm(path) * length_px * 0.42
    for _ in range(8):
        middle = rng.normal(TILE_PX / 2, 12, 2) if close else rng.uniform(0, TILE_PX, 2)
        column, row = np.clip(middle - half_px, 0, TILE_PX - 1).astype(int)
        if scene.sky[row, column] < 0.5:
            origin_ned_m = ned_from_body @ _CAMERA.directions_body(middle - half_px)[0] * range_m
            return plume_layer(smoke, _CAMERA, ned_from_body, origin_ned_m, 0, rng.uniform(0.3, 0.7))
    return None


def _whole(layer: Layer) -> Array:
    (x, y), (height, width) = layer.corner, layer.opacity.shape
    planes = cv2.merge([layer.brightness, layer.opacity])
    return cv2.copyMakeBorder(planes, y, TILE_PX - y - height, x, TILE_PX - x - width, cv2.BORDER_CONSTANT)


def _roughened(scenes: Scenes, layer: Layer, length_px: float) -> Layer:
    """Torn by eddies, and with the texture of real clouds, so that the puffs' own texture is no clue."""
    rng, planes, zoom = scenes.rng, _whole(layer), length_px / 100
    planes[..., 0] *= planes[..., 1]
    (x, y), (tip_x, tip_y) = layer.origin_px, layer.tip_px
    away = np.minimum(np.hypot(COLUMNS - x, ROWS - y) / length_px, 1)
    if length_px > 40 and scenes.chance(0.25):  # a fire burns along a line
        for _ in range(rng.integers(1, 4)):
            warp: Array = cv2.getRotationMatrix2D((x, y), rng.normal(0, 12), rng.uniform(0.4, 1.1))
            warp[:, 2] += rng.normal(0, (0.12, 0.03)) * length_px
            planes = planes + cv2.warpAffine(planes, warp, SIZE) * (1 - planes[..., 1:]) * rng.uniform(0.4, 1)
    if scenes.chance(0.7):
        reach = away * (length_px * scenes.between(0.015, 0.08))
        across, down = (grid + reach * scenes.field(zoom) for grid in (COLUMNS, ROWS))
        planes = cv2.remap(planes, across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    opacity = planes[..., 1]
    brightness = planes[..., 0] / np.maximum(opacity, 1e-4)
    if scenes.chance(0.6):
        cloud = np.rot90(scenes.pick(scenes.clouds), int(rng.integers(4)))
        own = rng.random()
        brightness = 1 + own * (brightness - 1) + cloud * scenes.between(0.03, 0.16)
        depth = -np.log(1.001 - np.minimum(opacity, 1)) * np.exp(cloud * rng.uniform(0, 0.6))
        opacity = np.maximum(1 - np.exp(-depth), 0)
    if scenes.chance(0.3):  # the shade on one side of the whole plume
        smooth = cv2.blur(opacity, (int(length_px / 6) + 1,) * 2)
        shift = (int(length_px / 16) + 1, int(rng.normal(0, length_px / 16)))
        brightness = brightness + (smooth - np.roll(smooth, shift, (0, 1))) * rng.uniform(0.2, 0.8) - 0.08
    if scenes.chance(0.3):  # what has lingered downwind
        veil = cv2.blur(cv2.blur(opacity, (int(length_px / 3) + 1,) * 2), (int(length_px / 5) + 1,) * 2)
        added = (1 - opacity) * np.minimum(veil * away * rng.uniform(0.5, 2), 0.6)
        brightness = (brightness * opacity + added) / np.maximum(opacity + added, 1e-4)
        opacity = opacity + added
    if length_px > 30 and tip_y < y - 0.3 * length_px and scenes.chance(0.15):  # from behind a ridge
        y -= rng.uniform(0.05, 0.2) * length_px
        x += (tip_x - x) * (layer.origin_px[1] - y) / (layer.origin_px[1] - tip_y)
        opacity = opacity * np.clip(y + rng.normal(0, 0.2) * (COLUMNS - x) - ROWS, 0, 1)
    return Layer((0, 0), brightness, opacity.astype(np.float32), (x, y), layer.tip_px)


def _with_cloud(scenes: Scenes, scene: Scene) -> Array:
    """Made of the same puffs, but with no source, and high in the sky."""
    rng, image = scenes.rng, scene.image.copy()
    grey, length_px = rng.uniform(0.6, 1.15), scenes.between(25, 130)
    smoke = replace(_varied(scenes), wind_mps=9, towards_rad=math.pi / 2, rise_mps=0.1)
    start = _CAMERA.directions_body((64 - length_px * rng.uniform(0.2, 0.4), rng.uniform(5, 40)))[0]
    layer = plume_layer(smoke, _CAMERA, np.eye(3), start * smoke.length_m * _CAMERA.fx / length_px, 0, 0.7)
    if layer:
        half = _roughened(scenes, layer, length_px)
        for flip in (1, -1):
            halves = half._replace(
                brightness=half.brightness[:, ::flip].copy(), opacity=half.opacity[:, ::flip].copy()
            )
            composite(image, halves, (grey, 0.98 * grey, 0.96 * grey), 0.2, 0.0)
    return blend(scene.image, image, scene.sky)
