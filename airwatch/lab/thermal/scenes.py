"""Training scenes: labelled frames made to look like other cameras, attitudes and skies, and wholly drawn ones."""

import math
from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from airwatch.core.arrays import Array, Floats32
from airwatch.lab.imaging import clutter
from airwatch.lab.imaging.clutter import TILE_PX, lone_cloud
from airwatch.lab.labels import Label, warp_labels
from airwatch.lab.thermal.sprites import (
    Sprite,
    drawn_target,
    far_cloud,
    shredded_cloud,
    speck,
)
from airwatch.sim.textures import log_uniform

_WIDTH, _HEIGHT = 320, 256
_RESOLVED_AREA_PX, _CLOUD_AREA_PX = 13, 22

_Pixel = tuple[int, int]


class Scenes:
    """Makes scenes of 8-bit range. The slow parts are drawn once, and then cut and mixed."""

    def __init__(
        self,
        cutouts: list[Sprite],
        variety: float,
        rng: Generator,
        draw: Callable[[Generator], Sprite] = drawn_target,
    ) -> None:
        def count(full: int) -> range:
            return range(max(int(full * variety), 2))

        self._rng, self._cutouts = rng, cutouts
        self._raw = (
            False  # whether the scene in hand is in raw counts: not clipped, rounded to 8 bits or compressed
        )
        self._fields = [clutter.cloud_field(rng) for _ in count(120)]
        self._shreds = [shredded_cloud(rng) for _ in count(150)]
        self._terrains = [clutter.terrain(rng) for _ in count(120)]
        self._skylines = [clutter.skyline(rng) for _ in count(200)]
        clouds = [lone_cloud(rng) for _ in count(6500)] + [far_cloud(rng) for _ in count(2000)]
        # To teach that a smaller blur is cloud is to teach that an oncoming airplane is.
        self._clouds = [cloud for cloud in clouds if cloud.sum() > _CLOUD_AREA_PX] or clouds
        self._targets = [draw(rng) for _ in count(10000)]
        self._noise = rng.standard_normal((2 * TILE_PX, 2 * TILE_PX), np.float32)
        self._down, self._across = np.mgrid[-1 : 1 : _HEIGHT * 1j, -1 : 1 : _WIDTH * 1j].astype(np.float32)

    def from_frame(self, image: Array, labels: list[Label]) -> tuple[Array, list[Label]]:
        rng = self._rng
        scene, labels = self._turn(image.astype(np.float32), labels)
        if rng.random() < 0.2:  # much as it was filmed
            return cv2.convertScaleAbs(scene), labels
        self._raw = rng.random() < 0.25
        real_ground, filmed = _below_anything_hot(scene), labels
        if (
            rng.random() < 0.08
        ):  # real texture that was never filmed: gaps in trees and clouds become hot points
            scene, labels, real_ground = 255 - scene, [], np.ones_like(scene)
        if rng.random() < 0.5:  # each camera shares its greys out between sky and ground in its own way
            knots = np.cumsum(np.exp(rng.normal(0, 0.5, 6)))
            curve = np.interp(np.arange(256), np.linspace(0, 255, 6), (knots - knots[0]) / np.ptp(knots))
            scene = np.asarray(cv2.LUT(cv2.convertScaleAbs(scene), (255 * curve).astype(np.float32)))
        if (
            rng.random() < 0.2
        ):  # or else all that is as crisp as this camera makes it, and in the sky, would fly
            scene += log_uniform(rng, 0.08, 0.5) * _texture(scene, filmed)[::-1]
        if rng.random() < 0.4:
            self._add_clouds(scene)
        ground = self._add_ground(scene, labels) if rng.random() < 0.15 else np.zeros_like(scene)
        ground = np.maximum(ground, real_ground)
        noise = log_uniform(rng, 0.7, 2.5) if self._raw else log_uniform(rng, 0.3, 2.5) * (rng.random() < 0.6)
        return self._finish(scene, labels, ground, noise)

    def drawn(self) -> tuple[Array, list[Label]]:
        rng = self._rng
        self._raw = rng.random() < 0.55
        noise = log_uniform(rng, 0.08, 2.5) if self._raw else log_uniform(rng, 0.3, 4)
        if rng.random() < 0.1:  # looking down
            scene = 128 + log_uniform(rng, 2, 30) * self._cut(self._terrains)
            scene -= rng.uniform(0, 30) * (self._across**2 + self._down**2)
            return self._finish(scene, [], np.ones_like(scene), noise)
        scene = rng.uniform(40, 110) + rng.uniform(-5, 35) * self._down + rng.normal(0, 6) * self._across
        for _ in range(rng.choice(3, p=(0.45, 0.3, 0.25))):
            self._add_clouds(scene)
        if rng.random() < 0.33:
            return self._over_horizon(scene, noise)
        ground = self._add_ground(scene, []) if rng.random() < 0.65 else np.zeros_like(scene)
        return self._finish(scene, [], ground, noise)

    def oncoming(self) -> tuple[Array, list[Label]]:
        """What matters most: the horizon from the air, in raw counts or a clean video, with aircraft all along it."""
        rng = self._rng
        self._raw = rng.random() < 0.75
        scene = rng.uniform(40, 90) + rng.uniform(0, 25) * self._down
        if rng.random() < 0.25:
            self._add_clouds(scene)
        return self._over_horizon(
            scene, log_uniform(rng, 0.1, 1.2) if self._raw else log_uniform(rng, 0.4, 2), 7
        )

    def _finish(
        self, scene: Floats32, labels: list[Label], ground: Floats32, noise: float
    ) -> tuple[Array, list[Label]]:
        rng, labels = self._rng, list(labels)
        for _ in range(rng.integers(7)):
            cloud = self._clouds[rng.integers(len(self._clouds))]
            if (patch := self._place(scene, cloud.shape, labels)[0]) is not None:
                patch += log_uniform(rng, 6, min(len(cloud.T) ** 1.75, 400)) * cloud  # small is thin
        if rng.random() < 0.15:
            start = clutter.point(scene, rng)
            clutter.add_contrail(scene, start, rng.uniform(8, 70), self._cut(self._fields), rng)
        if rng.random() < 0.03:
            clutter.add_sun(scene, rng)
        for _ in range(rng.integers(2, 8)):
            if label := self._add_target(scene, labels, ground, noise):
                labels.append(label)
        return self._read_out(scene, labels, noise)

    def _cut(self, tiles: list[Floats32]) -> Floats32:
        rng = self._rng
        tile = tiles[rng.integers(len(tiles))]
        top, left = rng.integers(len(tile) - _HEIGHT), rng.integers(len(tile) - _WIDTH)
        return tile[top : top + _HEIGHT, left : left + _WIDTH]

    def _turn(self, scene: Array, labels: list[Label]) -> tuple[Array, list[Label]]:
        """Cut a scene out of a frame of any size, about one of its objects."""
        rng, (height, width) = self._rng, scene.shape
        centre = np.array([width / 2, height / 2])
        slack = np.maximum(centre - (_WIDTH / 2, _HEIGHT / 2), 0)
        aim = np.array(labels[rng.integers(len(labels))].box[:2]) if labels else rng.uniform(0, 2 * centre)
        centre = np.rint(np.clip(aim + rng.normal(0, 40, 2), centre - slack, centre + slack))
        turned = rng.random() < 0.65
        zoom = log_uniform(rng, 0.55, 1.5) if turned else 1.0
        warp: Array = cv2.getRotationMatrix2D(tuple(centre), rng.normal(0, 22) * turned, zoom)
        warp[:, 2] += (_WIDTH / 2, _HEIGHT / 2) - centre + rng.uniform(-30, 30, 2) * turned
        if rng.random() < 0.5:
            warp[0] = (0, 0, _WIDTH - 1) - warp[0]
        border = cv2.BORDER_CONSTANT if rng.random() < 0.15 else cv2.BORDER_REPLICATE
        scene = cv2.warpAffine(scene, warp, (_WIDTH, _HEIGHT), flags=cv2.INTER_LINEAR, borderMode=border)
        return scene, warp_labels(labels, warp)

    def _add_clouds(self, scene: Floats32) -> None:
        rng = self._rng
        if rng.random() < 0.5:
            scene += log_uniform(rng, 4, 50) * self._cut(self._shreds) * (1 - scene / 330)
            return
        depth = np.maximum(self._cut(self._fields) * rng.choice([-1, 1]).item() - rng.uniform(-1, 1.6), 0)
        cover = cv2.GaussianBlur(np.tanh(depth * log_uniform(rng, 0.3, 3)), (5, 5), 0.9)
        scene += log_uniform(rng, 8, 170) * cover * (1 - scene / 330)

    def _add_ground(self, scene: Floats32, labels: list[Label]) -> Floats32:
        rng = self._rng
        warp: Array = cv2.getRotationMatrix2D(
            (TILE_PX / 2, TILE_PX / 2), rng.normal(0, 18), rng.uniform(0.8, 1.3)
        )
        warp[:, 2] += (rng.uniform(-170, -20), rng.uniform(-170, 0))
        tile = self._skylines[rng.integers(len(self._skylines))]
        cover: Array = cv2.warpAffine(tile, warp, (_WIDTH, _HEIGHT), borderMode=cv2.BORDER_REPLICATE)
        for (x, y, w, h), _ in labels:
            if cover[max(int(y), 0) : max(int(y + h), 0), max(int(x), 0) : max(int(x + w), 0)].any():
                return np.zeros_like(scene)
        warmth = float(scene.mean()) + rng.uniform(-10, 150)
        scene += cover * (warmth + log_uniform(rng, 5, 45) * self._cut(self._terrains) - scene)
        return cover

    def _over_horizon(self, scene: Floats32, noise: float, below: int = 3) -> tuple[Array, list[Label]]:
        """The horizon from the air, where aircraft on a collision course appear."""
        rng, bank_rad = self._rng, self._rng.normal(0, 0.35)
        below_px = self._down * (math.cos(bank_rad) * _HEIGHT / 2) + self._across * (
            math.sin(bank_rad) * _WIDTH / 2
        )
        below_px += rng.uniform(-70, 70) + log_uniform(rng, 0.05, 1.5) * cv2.blur(
            self._cut(self._fields)[:1], (9, 1)
        )
        soft_px, clear_px = log_uniform(rng, 1, 16), log_uniform(rng, 2, 40)
        # Objects go in before the edge does, since it is no clutter that they must outshine.
        band, labels = np.argwhere((below_px > -16) & (below_px < clear_px - 2)), list[Label]()
        ground = np.asarray(below_px > clear_px, np.float32)
        for y, x in rng.choice(band, 5).tolist():
            if label := self._add_target(scene, labels, ground, max(noise, 0.4 / soft_px), (x, y)):
                labels.append(label)
        edge = cv2.GaussianBlur(np.clip(0.5 + below_px / soft_px, 0, 1), (5, 5), 0.7)
        haze = np.exp(np.minimum(below_px, 0) / log_uniform(rng, 15, 150))
        near = np.clip((below_px - clear_px) / log_uniform(rng, 3, 150), 0, 1)
        scene += log_uniform(rng, 2, 100) * edge + rng.uniform(0, 90) * haze
        # Ground comes out of the haze as it nears: its warmth first, and then its texture.
        scene += rng.uniform(0, 60) * np.exp(-log_uniform(rng, 3, 40) / np.maximum(below_px, 0.1))
        tiles = self._terrains if rng.random() < 0.6 else self._fields
        scene += near * log_uniform(rng, 1.5, 25) * self._cut(tiles)
        for y, x in rng.choice(
            np.argwhere((below_px[::4, ::4] > 0) & (below_px[::4, ::4] < 60)), below
        ).tolist():
            if label := self._add_target(scene, labels, np.zeros_like(scene), noise, (4 * x, 4 * y), 2):
                labels.append(label)
        return self._finish(scene, labels, np.asarray(below_px > -4, np.float32), noise)

    def _place(
        self, scene: Floats32, shape: tuple[int, ...], labels: list[Label], centre: _Pixel | None = None
    ) -> tuple[Floats32 | None, int, int]:
        """A patch of the scene that holds no labelled object, and its corner."""
        h, w = shape
        if h >= _HEIGHT or w >= _WIDTH:
            return None, 0, 0
        x, y = int(self._rng.integers(_WIDTH - w)), int(self._rng.integers(_HEIGHT - h))
        if centre:
            x, y = min(max(centre[0] - w // 2, 0), _WIDTH - w), min(max(centre[1] - h // 2, 0), _HEIGHT - h)
        if any(
            x < b[0] + b[2] + 2 and b[0] < x + w + 2 and y < b[1] + b[3] + 2 and b[1] < y + h + 2
            for b, _ in labels
        ):
            return None, 0, 0
        return scene[y : y + h, x : x + w], x, y

    def _pick_target(self) -> Sprite:
        rng = self._rng
        sprites = self._cutouts if rng.random() < 0.45 and self._cutouts else self._targets
        warmth, name = sprites[rng.integers(len(sprites))]
        if rng.random() < 0.3:  # a little out of focus, or glowing in a poor lens
            warmth = np.pad(warmth, 3)
            glow = rng.uniform(0, 0.4) * cv2.GaussianBlur(warmth, (7, 7), 2)
            warmth = cv2.GaussianBlur(warmth, (5, 5), rng.uniform(0.3, 0.9)) + glow
            warmth /= warmth.max()
        return Sprite(warmth[:, ::-1] if rng.random() < 0.5 else warmth, name)

    def _add_target(
        self,
        scene: Floats32,
        labels: list[Label],
        ground: Floats32,
        noise: float,
        centre: _Pixel | None = None,
        margin: float = 1,
    ) -> Label | None:
        """Placed only off the `ground`, and where the background is calm enough for it to show by a `margin`."""
        rng = self._rng
        solid = rng.random() > (0.4 if self._raw else 0.27)
        warmth, name = (
            self._pick_target() if solid else (speck(rng, rng.uniform(1, 2.5), rng.uniform(0.3, 0.8)), "")
        )
        (h, w), (patch, x, y) = warmth.shape, self._place(scene, warmth.shape, labels, centre)
        if patch is None or ground[y + h // 4 : y + h - h // 4, x : x + w].max() > 0.1:
            return None
        around = scene[max(y - 5, 0) : y + h + 5, max(x - 5, 0) : x + w + 5]
        rough = cv2.meanStdDev(around - cv2.blur(around, (7, 7)))[1].item()
        room = 255 - cv2.mean(patch)[0]
        least = float(np.hypot(4 * noise, 6 * margin * rough))
        least = max(least, 0 if self._raw else 5 if noise < 0.5 else 3) + 0.4 * max(w - 9, 0) ** 0.9
        if solid:  # only what is smaller than a pixel can be as faint as it likes
            least = max(least, min(float(warmth.sum()), 20))
        if least > room or room < 50 or rough > 14:
            return None
        # What fills pixels is about as warm as the ground.
        if solid and warmth.sum() > _RESOLVED_AREA_PX and rng.random() < 0.85:
            patch += log_uniform(rng, max(least, 0.3 * room), 2.5 * room) * warmth
        else:
            patch += log_uniform(rng, least, 2 * least if rng.random() < 0.4 else 1.6 * room) * warmth
        left, top, w, h = cv2.boundingRect((warmth > 0.15).astype(np.uint8))
        if w < 20 and rng.random() < 0.04:
            clutter.add_contrail(
                scene, (x + left + w // 2, y + top + h // 2), 0.5 * least, self._cut(self._fields), rng
            )
        return Label((x + left - 4, y + top - 3, w + 8, h + 6), name)

    def _read_out(self, scene: Array, labels: list[Label], noise: float) -> tuple[Array, list[Label]]:
        """A sensor's faults, then a camera's gain control, sharpening, overlay and compression."""
        rng = self._rng
        if rng.random() < 0.3:
            scene += rng.normal(0, 10) * (self._across**2 + self._down**2)
        if noise:
            grain = self._cut([self._noise])
            if rng.random() < 0.3:
                grain = 1.6 * cv2.GaussianBlur(grain, (3, 3), rng.uniform(0.5, 0.7))
            scene += noise * grain
            scene += noise * rng.uniform(0, 0.9) * rng.standard_normal((1, _WIDTH), np.float32)
            scene += noise * rng.uniform(0, 0.6) * rng.standard_normal((_HEIGHT, 1), np.float32)
        # Only a stuck pixel so bright that its cold neighbours show. Fainter ones are known over time.
        if (
            rng.random() < (0.4 if self._raw else 0.1)
            and (patch := self._place(scene, (1, 1), labels)[0]) is not None
        ):
            patch += log_uniform(rng, 50 * noise if self._raw else 200, 300)
        if rng.random() < 0.3 and not self._raw:
            reach = int(rng.choice([3, 5, 9, 21]))
            scene += rng.uniform(0.2, 1) * (scene - cv2.blur(scene, (reach, reach)))
        if self._raw:
            return np.rint(30 * scene), labels
        if rng.random() < 0.4:
            low, high = np.sort(scene[::8, ::8], axis=None)[[5, -int(log_uniform(rng, 2, 150))]]
            scene = (scene - low) * (min(230 / max(high - low, 1), 8)) + 15
        scene = np.clip(scene, 0, 255)
        if rng.random() < 0.4:
            scene = 255 * cv2.pow(scene / 255, log_uniform(rng, 0.6, 1.7))
        if rng.random() < 0.1:  # a small sensor's picture, enlarged
            zoom = rng.uniform(1.3, 2.2)
            warp = np.array(
                [[zoom, 0, rng.uniform(1 - zoom, 0) * _WIDTH], [0, zoom, rng.uniform(1 - zoom, 0) * _HEIGHT]]
            )
            scene, labels = cv2.warpAffine(scene, warp, (_WIDTH, _HEIGHT)), warp_labels(labels, warp)
        if rng.random() < 0.2:
            clutter.add_overlay(scene, rng)
        scene = cv2.convertScaleAbs(scene)
        if rng.random() < 0.3:
            jpeg = cv2.imencode(".jpg", scene, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(50, 96))])[1]
            scene = np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE))
        return scene, labels


def _texture(scene: Floats32, labels: list[Label]) -> Floats32:
    """Fine detail, without the labelled objects."""
    detail = scene - cv2.blur(scene, (11, 11))
    for (x, y, w, h), _ in labels:
        cv2.rectangle(detail, (int(x) - 5, int(y) - 5), (int(x + w) + 5, int(y + h) + 5), 0, -1)
    return np.asarray(detail, np.float32)


def _below_anything_hot(scene: Floats32) -> Floats32:
    """A cautious guess at a real frame's ground, so that no target is put on a wall or a field."""
    small = cv2.resize(scene, (_WIDTH // 8, _HEIGHT // 8), interpolation=cv2.INTER_AREA)
    below = np.maximum.accumulate(small > 180).astype(np.float32)
    return np.asarray(cv2.resize(below, (_WIDTH, _HEIGHT), interpolation=cv2.INTER_NEAREST), np.float32)
