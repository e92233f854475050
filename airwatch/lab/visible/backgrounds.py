"""Drawn colour backgrounds for training: skies of every weather, over skylines and land."""

import cv2
import numpy as np
from numpy.random import Generator

from airwatch.core.arrays import Array, Floats32
from airwatch.core.camera import Camera
from airwatch.core.geometry import rotation_from_euler
from airwatch.lab.imaging import clutter
from airwatch.lab.imaging.clutter import lone_cloud
from airwatch.sim.colour import ColourRenderer, land_tile
from airwatch.sim.textures import log_uniform

_SIDE_PX = 352


class Backgrounds:
    def __init__(self, photographs: list[Array], variety: float, rng: Generator) -> None:
        """`photographs` show ground, with nothing flying."""

        def count(full: int) -> range:
            return range(max(int(full * variety), 2))

        self._rng = rng
        self._fields = [clutter.cloud_field(rng) for _ in count(100)]
        self._skylines = [clutter.skyline(rng) for _ in count(250)]
        self._clouds = [lone_cloud(rng) for _ in count(3000)]
        self._lands = [land_tile(rng) for _ in count(40)] + [self._town() for _ in count(60)]
        self._photographs = photographs
        camera = Camera.from_hfov(_SIDE_PX, _SIDE_PX, 32)
        self._renderers = [ColourRenderer(camera, 1000 + seed) for seed in count(40)]

    def make(self) -> Array:
        rng, choice = self._rng, self._rng.random()
        if choice < 0.2:
            return self._land()
        if choice < 0.36:
            position_m = np.append(rng.uniform(0, 200, 2), -log_uniform(rng, 3, 80))
            attitude = rotation_from_euler(0, rng.normal(-0.15, 0.25), rng.uniform(0, 6.3))
            return self._renderers[rng.integers(len(self._renderers))].frame(position_m, attitude, [], 0)
        scene = self._sky()
        if choice < 0.75:
            self._add_skyline(scene)
        return scene

    def _cut(self, tiles: list[Array]) -> Array:
        tile = tiles[self._rng.integers(len(tiles))]
        top, left = (self._rng.integers(side - _SIDE_PX + 1) for side in tile.shape[:2])
        return tile[top : top + _SIDE_PX, left : left + _SIDE_PX]

    def _town(self) -> Array:
        """The thermal detector's clutter, in colour."""
        rng = self._rng
        tile = clutter.terrain(rng)
        patterns = cv2.merge([tile, np.sin(rng.uniform(0.5, 2) * tile), tile[::-1]])
        palette = np.column_stack(
            [
                np.full(3, log_uniform(rng, 10, 45)),
                rng.normal(0, 9, (3, 2)),
                rng.uniform(50, 140) * rng.uniform(0.8, 1.2, 3),
            ]
        )
        return _blended(patterns, palette)

    def _land(self) -> Array:
        rng = self._rng
        if not self._photographs or rng.random() < 0.55:
            return self._cut(self._lands).copy()
        photograph = self._photographs[rng.integers(len(self._photographs))]
        zoom = log_uniform(rng, 0.6, 1.4)
        warp = np.array([[zoom, 0, 0], [0, zoom * rng.uniform(0.55, 1), 0]])
        warp[:, 2] = -rng.random(2) * np.maximum(warp[:, :2] @ photograph.shape[1::-1] - _SIDE_PX, 0)
        return cv2.warpAffine(photograph, warp, (_SIDE_PX, _SIDE_PX), borderMode=cv2.BORDER_REFLECT)

    def _sky(self) -> Array:
        rng = self._rng
        grey = rng.uniform(110, 235) * rng.uniform((0.98, 0.97, 0.9), (1.08, 1.02, 1.02))
        top = (
            grey
            if rng.random() < 0.35
            else rng.uniform(0.7, 1.1) * rng.uniform((190, 115, 30), (235, 175, 135))
        )
        rise = np.linspace(0, rng.random(), _SIDE_PX, dtype=np.float32)[:, None].repeat(_SIDE_PX, axis=1)
        cover: Array = np.zeros_like(rise)
        for _ in range(rng.integers(3)):
            depth = np.maximum(
                self._cut(self._fields) * rng.choice([-1, 1]).item() - rng.uniform(-1.2, 1.5), 0
            )
            cover += (1 - cover) * np.tanh(depth * log_uniform(rng, 0.3, 4))
        for _ in range(rng.integers(22)):
            cloud = self._clouds[rng.integers(len(self._clouds))]
            y, x = (rng.integers(_SIDE_PX - side) for side in cloud.shape)
            patch: Array = cover[y : y + len(cloud), x : x + len(cloud.T)]
            patch += (1 - patch) * cloud * rng.uniform(0.2, 1) * min(len(cloud.T) / 20, 1)
        if rng.random() < 0.15:
            clutter.add_contrail(
                cover, clutter.point(cover, rng), rng.uniform(0.2, 0.8), self._cut(self._fields), rng
            )
        cover = cv2.GaussianBlur(cover, (5, 5), rng.uniform(0.7, 1.5))
        shade = cover * self._cut(self._fields)
        if rng.random() < 0.04:
            sun: Floats32 = np.zeros_like(cover)
            clutter.add_sun(sun, rng)
            cover = cv2.scaleAdd(sun, 1 / 60, cover)
        white = rng.uniform(0.55, 1.3) * max(top.max(), 190) * rng.uniform(0.95, 1.05, 3)
        palette = np.column_stack([grey - top, white - top, np.full(3, rng.uniform(0, 25)), top])
        return _blended(cv2.merge([rise * (1 - np.minimum(cover, 1)), cover, shade]), palette)

    def _add_skyline(self, scene: Array) -> None:
        """With wires, and lamps, cameras and signs on poles: the things in the sky that do not fly."""
        rng = self._rng
        cover = np.array(self._cut(self._skylines) * 255, np.uint8)
        for _ in range(rng.integers(7)):
            x, y, size = int(rng.integers(_SIDE_PX)), int(rng.integers(20, 260)), log_uniform(rng, 2, 14)
            cv2.line(
                cover,
                (x, y),
                (x + int(rng.normal(0, 8)), _SIDE_PX),
                int(rng.uniform(90, 255)),
                1 + int(size * rng.random() / 3),
                cv2.LINE_AA,
            )
            for _ in range(rng.integers(1, 4)):
                head = (x + int(rng.normal(0, 0.7 * size)), y + int(rng.normal(0, 0.5 * size)))
                cv2.line(cover, (x, y), head, 200, 1, cv2.LINE_AA)
                axes = (int(size * rng.uniform(0.3, 1)), int(size * rng.uniform(0.15, 0.6)))
                cv2.ellipse(cover, head, axes, rng.normal(0, 25), 0, 360, 255, -1, cv2.LINE_AA)
        for _ in range(rng.integers(4) * (rng.random() < 0.3)):
            ends = rng.integers(_SIDE_PX, size=2).tolist()
            cv2.line(cover, (0, ends[0]), (_SIDE_PX, ends[1]), int(rng.uniform(50, 255)), 1, cv2.LINE_AA)
        for _ in range(rng.integers(4) * (rng.random() < 0.4)):
            self._add_bare_tree(cover, complex(rng.integers(_SIDE_PX), 230), -1j * rng.uniform(15, 45), 6)
        land = cv2.convertScaleAbs(self._land(), None, log_uniform(rng, 0.25, 2.5))
        weight = cv2.GaussianBlur(cover, (3, 3), 0.6) * np.float32(rng.uniform(0.5, 1) ** 0.4 / 255)
        scene[:] = cv2.blendLinear(land, scene, weight, 1 - weight)

    def _add_bare_tree(self, cover: Array, root: complex, branch: complex, forks: int) -> None:
        tip = root + branch
        ends = [(int(end.real), int(end.imag)) for end in (root, tip)]
        cv2.line(cover, ends[0], ends[1], min(50 + 45 * forks, 255), 1 + forks // 5, cv2.LINE_AA)
        for turn in self._rng.normal(0, 0.5, 2 * bool(forks)).tolist():
            self._add_bare_tree(cover, tip, branch * complex(0.72, turn), forks - 1)


def _blended(patterns: Array, palette: Array) -> Array:
    """Three patterns, each with a colour, and a fourth colour under them all."""
    return cv2.convertScaleAbs(np.maximum(cv2.transform(patterns, palette), 0))
