"""Training scenes: real frames and drawn backgrounds, with flyers added, through many cameras."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from airwatch.core.arrays import Array
from airwatch.lab.imaging.clutter import add_overlay
from airwatch.lab.labels import Label, warp_labels
from airwatch.lab.visible.backgrounds import Backgrounds
from airwatch.lab.visible.objects import Cutout
from airwatch.sim.flyers import Sprite, paste
from airwatch.sim.textures import log_uniform

_WIDTH, _HEIGHT = 288, 208
_MARGIN_PX = 3  # around a cutout, for its blur
_SHAPELESS_PX = 8
_TRIES = 9
_USES_PER_BACKGROUND = 8


class Target(NamedTuple):
    x: float  # its centre, in pixel indices
    y: float
    w: float
    h: float
    width_px: float  # as in `Cutout`
    name: str


class Scenes:
    def __init__(
        self,
        cutouts: list[Cutout],
        rendered: list[Cutout],
        photographs: list[Array],
        variety: float,
        rng: Generator,
        faintest: float = 1.0,
    ) -> None:
        """`faintest` scales the contrast that an object needs against a rough background."""
        self._rng, self._cutouts, self._rendered, self._faintest = rng, cutouts, rendered, faintest
        self._backgrounds = Backgrounds(photographs, variety, rng)
        self._background, self._uses = self._backgrounds.make(), 0
        self._noise = rng.standard_normal((2 * _HEIGHT, 2 * _WIDTH, 1), np.float32).repeat(3, axis=2)
        self._noise += 0.5 * rng.standard_normal(self._noise.shape, np.float32)

    def drawn(self) -> tuple[Array, list[Target]]:
        self._uses += 1
        if self._uses % _USES_PER_BACKGROUND == 0:
            self._background = self._backgrounds.make()
        return self.from_frame(self._background, [])

    def from_frame(self, image: Array, labels: list[Label]) -> tuple[Array, list[Target]]:
        """`labels` are tight."""
        rng = self._rng
        scene, labels = self._turn(image, labels)
        targets = [
            Target(x + w / 2 - 0.5, y + h / 2 - 0.5, w, h, math.nan, name) for (x, y, w, h), name in labels
        ]
        if rng.random() < 0.75:
            scene = cv2.transform(scene, self._other_light())
        wanted = rng.integers(2, 7)
        for _ in range(_TRIES):
            if len(targets) < wanted and (target := self._add_target(scene, targets)):
                targets.append(target)
        return self._read_out(scene), targets

    def _turn(self, image: Array, labels: list[Label]) -> tuple[Array, list[Label]]:
        """Cut a scene from a frame of any size, half the time about one of its objects."""
        rng, size = self._rng, np.array(image.shape[1::-1])
        zoom = log_uniform(rng, 0.7, 1.5) if rng.random() < 0.6 else 1.0
        aim = rng.random(2) * size
        if labels and rng.random() < 0.5:
            aim = labels[rng.integers(len(labels))].box[:2] + rng.normal(0, 40, 2)
        elif labels and rng.random() < 0.6:
            aim[1] = size[1]  # what looks like an aircraft and is not mostly stands on the ground
        half = np.minimum(np.array([_WIDTH, _HEIGHT]) / 2 / zoom, size / 2)
        centre = np.rint(np.clip(aim, half, size - half))
        warp: Array = cv2.getRotationMatrix2D(tuple(centre), rng.normal(0, 15) * (rng.random() < 0.5), zoom)
        warp[:, 2] += (_WIDTH / 2, _HEIGHT / 2) - centre
        if rng.random() < 0.5:
            warp[0] = (0, 0, _WIDTH - 1) - warp[0]
        border = (
            cv2.BORDER_REPLICATE if labels else cv2.BORDER_REFLECT
        )  # a mirrored object would have no label
        return cv2.warpAffine(image, warp, (_WIDTH, _HEIGHT), borderMode=border), warp_labels(labels, warp)

    def _other_light(self) -> Array:
        rng = self._rng
        saturation = rng.uniform(0, 1.5)
        mix = saturation * np.eye(3) + (1 - saturation) / 3 + rng.normal(0, 0.03, (3, 3))
        gain = log_uniform(rng, 0.65, 1.4)
        return np.column_stack([gain * mix, np.full(3, rng.uniform(0, 130) * (1 - gain))])

    def _add_target(self, scene: Array, targets: list[Target]) -> Target | None:
        """Placed only where it shows: the rougher the background, the larger and bolder it must be."""
        rng = self._rng
        cutouts = self._cutouts if self._cutouts and rng.random() < 0.25 else self._rendered
        source, centre_px, size_px, width_px, name = cutouts[rng.integers(len(cutouts))]
        zoom, shape = log_uniform(rng, 0.7, 1.15), np.array(source.shape[1::-1])
        size = np.maximum(np.rint(zoom * shape), 2).astype(int)
        zooms, margin = size / shape, _MARGIN_PX
        layers: Array = cv2.resize(source, size.tolist(), interpolation=cv2.INTER_AREA)
        layers = np.asarray(
            cv2.copyMakeBorder(layers, margin, margin, margin, margin, cv2.BORDER_CONSTANT), np.float32
        )
        (w, h), centre_px = (zooms * size_px).tolist(), zooms * centre_px + _MARGIN_PX - 0.5
        room = np.array([_WIDTH, _HEIGHT]) - layers.shape[1::-1]
        corner, crossing = rng.random(2) * room, targets and rng.random() < 0.07
        if crossing:
            other = targets[rng.integers(len(targets))]
            corner = other[:2] + rng.normal(0, 0.6, 2) * (other.w + w) - centre_px
        left, top = corner.astype(int).tolist()
        x, y = left + centre_px[0], top + centre_px[1]
        gap = 0.2 if crossing else 0.6
        if not (0 <= left <= room[0] and 0 <= top <= room[1]) or any(
            abs(t.x - x) < gap * (t.w + w) + 4 and abs(t.y - y) < gap * (t.h + h) + 4 for t in targets
        ):
            return None
        if w < 36 and rng.random() < 0.5:  # far off, in haze
            layers *= log_uniform(rng, 0.25, 1)
        patch = scene[top : top + len(layers), left : left + layers.shape[1]]
        before = patch.copy()
        paste(
            patch,
            Sprite(layers[..., :3] * np.float32(log_uniform(rng, 0.7, 1.25)), layers[..., 3], 0, 0),
            log_uniform(rng, 0.35, 1.0),
        )
        around = scene[max(top - 6, 0) : top + 1, max(left - 6, 0) : left + len(before[0]) + 6]
        rough = max(_roughness(part, max(w, h)) for part in (before, around))
        change = np.sort(cv2.cvtColor(cv2.absdiff(patch, before), cv2.COLOR_BGR2GRAY), axis=None)
        boldness = change[-1 - int(w * h / 16)]
        if boldness < 9 + self._faintest * rough * (1.3 + 50 / max(w, h)) or (rough > 2.5 and max(w, h) < 15):
            patch[:] = before
            return None
        return Target(x, y, w, h, width_px * zooms[0], name if max(w, h) >= _SHAPELESS_PX else "")

    def _read_out(self, scene: Array) -> Array:
        """Motion blur, noise, sharpening, burnt-in text and compression."""
        rng = self._rng
        if rng.random() < 0.1:
            scene = cv2.blur(scene, (3, 1) if rng.random() < 0.7 else (1, 3))
        if rng.random() < 0.5:
            top, left = rng.integers((_HEIGHT, _WIDTH))
            grain = self._noise[top : top + _HEIGHT, left : left + _WIDTH]
            scene = cv2.addWeighted(scene, 1, grain, log_uniform(rng, 0.5, 3.5), 0, dtype=cv2.CV_8U)
        if rng.random() < 0.3:
            amount = rng.uniform(0.3, 1.2)
            scene = cv2.addWeighted(scene, 1 + amount, cv2.blur(scene, (3, 3)), -amount, 0)
        if rng.random() < 0.05:
            text = np.zeros((_HEIGHT, _WIDTH), np.float32)
            add_overlay(text, rng)
            ink = cv2.cvtColor(cv2.convertScaleAbs(text), cv2.COLOR_GRAY2BGR)
            scene = cv2.max(scene, ink) if rng.random() < 0.7 else cv2.min(scene, 255 - ink)
        if rng.random() < 0.6:
            jpeg = cv2.imencode(".jpg", scene, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(55, 96))])[1]
            scene = np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR))
        return scene


def _roughness(patch: Array, size_px: float) -> float:
    reach = max(int(size_px / 3), 5) | 1
    return float(np.mean(cv2.mean(cv2.absdiff(patch, cv2.blur(patch, (reach, reach))))[:3]))
