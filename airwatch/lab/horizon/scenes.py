"""Endless training scenes: real pictures turned and cropped, and made-up landscapes, through made-up cameras."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from airwatch.core.arrays import Array, Floats32
from airwatch.engines.horizon.network import SIDE_PX

_SIZE = (SIDE_PX, SIDE_PX)
_Y, _X = (np.mgrid[:SIDE_PX, :SIDE_PX].astype(np.float32) + 0.5) / SIDE_PX - 0.5
_MAX_BANK_RAD = math.radians(70)
_TEXTURE_PX = 256


class Marked(NamedTuple):
    image: Floats32  # grey or BGR, from 0 to 1
    sky: Floats32  # the share of each pixel that is sky


class Scenes:
    def __init__(self, sources: list[list[Marked]], rng: np.random.Generator) -> None:
        """Each source is drawn from equally often, however many pictures it has."""
        self._sources, self._rng = sources, rng
        self._clouds = [self._fractal(rng.uniform(1.5, 2.3)) for _ in range(24)]
        self._lands = [self._land() for _ in range(60)]
        self._noise = rng.standard_normal((4 * SIDE_PX, 4 * SIDE_PX), np.float32)
        self._real: dict[bool, list[Floats32]] = {True: [], False: []}  # crops of only sky, and only ground
        for _ in range(min(6000, 40 * sum(map(len, sources)))):
            image, sky = self._crop(0.2, 0.6)
            if np.ptp(sky) < 0.01 and image.std() > 0.004:
                self._real[bool(sky[0, 0] > 0.5)].append(_bgr(image))

    def draw(self) -> Marked:
        image, sky = self._crop(0.3, 1.3) if self._chance(0.5) else self._landscape()
        if self._chance(0.3):
            image = self._add_aircraft(image, sky)
        return Marked(self._photograph(image), sky)

    def _chance(self, share: float) -> bool:
        return self._rng.random() < share

    def _between(self, low: float, high: float) -> float:
        """As likely in each octave."""
        return float(low * (high / low) ** self._rng.random())

    def _pick(self, items: list[Floats32]) -> Floats32:
        return items[self._rng.integers(len(items))]

    def _crop(self, smallest: float, largest: float) -> Marked:
        rng = self._rng
        source = self._sources[rng.integers(len(self._sources))]
        image, sky = source[rng.integers(len(source))]
        height, width = sky.shape
        own_bank_rad = math.atan2((sky[:, -1] - sky[:, 0]).sum(), width)  # roughly
        bank_rad = rng.uniform(-1, 1) * (_MAX_BANK_RAD if self._chance(0.6) else 0.2)
        turn_rad = bank_rad + own_bank_rad if self._chance(0.8) else 0.0
        cos, sin = math.cos(turn_rad), math.sin(turn_rad)
        axes = np.array([[cos, -sin], [sin, cos]]) * (rng.choice([-1, 1]), rng.uniform(0.6, 1.1))
        room = np.array([width - 1, height - 1])
        axes *= min(rng.uniform(smallest, largest), 1) * (room / np.abs(axes).sum(axis=1)).min()
        reach = np.abs(axes).sum(axis=1)
        centre = reach / 2 + rng.random(2) * (room - reach)
        fine = 2 * SIDE_PX
        to_source = np.column_stack([axes / fine, centre - axes.sum(axis=1) / 2])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        turned = (
            cv2.warpAffine(plane, to_source, (fine, fine), flags=flags, borderMode=cv2.BORDER_REPLICATE)
            for plane in (image, sky)
        )
        return Marked(*(np.asarray(cv2.resize(plane, _SIZE), np.float32) for plane in turned))

    def _landscape(self) -> Marked:
        rng = self._rng
        bank_rad = rng.uniform(-1, 1) * (_MAX_BANK_RAD if self._chance(0.6) else 0.15)
        cos, sin, squash = math.cos(bank_rad), math.sin(bank_rad), rng.uniform(0.7, 1.1)
        offset = rng.uniform(-0.55, 0.6) if self._chance(0.7) else rng.choice([-1, 1]) * rng.uniform(0.7, 1.5)
        along = _X * cos + _Y * (sin * squash)
        below = _Y * (cos * squash) - _X * sin - float(offset)
        columns = np.linspace(-0.8, 0.8, 256)
        relief = np.interp(along, columns, self._relief(columns)).astype(np.float32)
        share = np.clip(0.5 - (below + relief) * SIDE_PX, 0, 1)
        sky, ground = self._sky(along, below), self._ground(along, below, share)
        if self._chance(0.5):  # haze: far land takes the colour of the sky
            haze = rng.uniform(0.2, 0.85) * np.exp(np.maximum(below, 0) * -self._between(4, 40))
            ground += haze[..., None] * (sky - ground)
        return Marked(ground + share[..., None] * (sky - ground), share)

    def _relief(self, columns: Array) -> Array:
        """The height of hills, trees and buildings above the level horizon."""
        rng = self._rng
        height = self._pick(self._clouds)[rng.integers(_TEXTURE_PX)] * self._between(0.0005, 0.03)
        if self._chance(0.25):
            height = height + rng.standard_normal(len(columns)) * self._between(0.001, 0.01)
        for _ in range(rng.integers(1, 8) if self._chance(0.35) else 0):
            across = (columns - rng.uniform(-0.7, 0.7)) / self._between(0.015, 0.3)
            crown = np.sqrt(np.maximum(1 - across**2, 0)) * (1 + 0.06 * rng.standard_normal(len(columns)))
            roof = (np.abs(across) < 1) * (1 + across * rng.uniform(-0.2, 0.2))
            height = np.maximum(height, (crown if self._chance(0.5) else roof) * self._between(0.02, 0.6))
        return np.asarray(height)

    def _sky(self, along: Floats32, below: Floats32) -> Floats32:
        rng = self._rng
        if self._real[True] and self._chance(0.35):
            return self._pick(self._real[True])
        glow = np.exp(np.minimum(below, 0) * self._between(0.7, 14)) * rng.uniform(0, 0.4)
        colour = rng.uniform(0.05, 0.8) * (1 + rng.uniform(-0.1, 0.35) * np.array([1, 0, -1], np.float32))
        sky = colour + glow[..., None]
        if self._chance(0.6):
            flat = self._between(1, 5)
            cloud = self._sample(self._pick(self._clouds), along, below * flat, self._between(30, 200))
            if self._chance(0.6):
                cloud = 3 / (1 + np.exp(np.clip((rng.uniform(-1, 1.5) - cloud) * self._between(1, 5), -9, 9)))
            sky += cloud[..., None] * (self._between(0.01, 0.12) * (1 if self._chance(0.75) else -1))
        return np.asarray(sky, np.float32)

    def _ground(self, along: Floats32, below: Floats32, share: Floats32) -> Floats32:
        rng = self._rng
        if self._real[False] and self._chance(0.45):
            return self._pick(self._real[False]) * rng.uniform(0.4, 1.4)
        u: Array = along
        v: Array = below
        if self._chance(0.7):  # in perspective, and upright where it rises above the horizon
            near = self._between(0.08, 0.6)
            distance = near / (np.maximum(below, 0) + near)
            u, v = along * distance * 2, distance * 3 + below
        texture = self._sample(self._pick(self._lands), u, v, self._between(50, 180))
        tint = 1 + rng.uniform(-1, 1, 3) * (0.2, 0.1, 0.2) + (-0.2, 0.05, 0)
        featureless = share.max() > 0.5 and self._chance(0.25)  # sea, or land under a much colder sky
        contrast = self._between(0.001, 0.02) if featureless else self._between(0.02, 0.2)
        level = rng.uniform(0.05, 1.2)
        if self._chance(0.3):  # a shore or a belt of trees
            texture += rng.uniform(-0.4, 0.4) / contrast * (below < self._between(0.03, 0.25))
        return np.asarray((level + contrast * texture)[..., None] * tint, np.float32)

    def _sample(self, texture: Floats32, u: Floats32, v: Floats32, scale: float) -> Floats32:
        x, y = self._rng.uniform(0, _TEXTURE_PX, 2).tolist()
        warped = cv2.remap(
            texture, u * scale + x, v * scale + y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP
        )
        return np.asarray(warped, np.float32)

    def _fractal(self, steepness: float) -> Floats32:
        frequencies = np.fft.fftfreq(_TEXTURE_PX)
        radius = np.hypot(frequencies[:, None], frequencies) + 2 / _TEXTURE_PX
        field = np.fft.ifft2(np.fft.fft2(self._rng.standard_normal(radius.shape)) / radius**steepness).real
        return np.asarray((field - field.mean()) / field.std(), np.float32)

    def _land(self) -> Floats32:
        """Fields, woods, roofs and roads."""
        rng = self._rng
        land = np.zeros((_TEXTURE_PX, _TEXTURE_PX), np.float32)
        for size in sorted((self._between(2, 90) for _ in range(int(self._between(20, 500)))), reverse=True):
            shape = (size, size * rng.uniform(0.3, 1)) if self._chance(0.95) else (400, self._between(1, 10))
            box = cv2.boxPoints((rng.uniform(0, _TEXTURE_PX, 2).tolist(), shape, rng.uniform(0, 180)))
            cv2.fillConvexPoly(land, box.astype(np.int32), rng.normal())
        land = land * rng.uniform(0.2, 1) + self._fractal(rng.uniform(0.8, 1.4)) * self._between(0.15, 1)
        return np.asarray(cv2.GaussianBlur(land / land.std(), (0, 0), 0.7), np.float32)

    def _add_aircraft(self, image: Floats32, sky: Floats32) -> Floats32:
        rng = self._rng
        outline = np.zeros(_SIZE, np.uint8)
        centre, span, angle = rng.uniform(0, SIDE_PX, 2), self._between(2, 36), rng.uniform(-40, 40)
        for length, width, turn in ((1, 0.12, 0), (0.5, rng.uniform(0.1, 0.35), rng.uniform(0, 180))):
            box = (centre.tolist(), (span * length, span * width), angle + turn)
            cv2.ellipse(outline, box, 255, -1, cv2.LINE_AA)
        cover = outline * sky * (rng.choice([-1, 1]) * self._between(0.1, 1) / 255)
        return np.asarray(image + (cover[..., None] if image.ndim == 3 else cover), np.float32)

    def _photograph(self, image: Array) -> Floats32:
        rng = self._rng
        if image.ndim == 3 and self._chance(0.6):
            image = image @ rng.dirichlet(np.ones(3)).astype(np.float32)
        image = np.maximum(image, 0.002) ** self._between(0.6, 1.6)
        colour = image.ndim == 3
        if colour:
            grey = image @ np.full((3, 1), 1 / 3, np.float32)
            image = (grey + (image - grey) * self._between(0.4, 1.5)) * rng.normal(1, 0.06, 3).astype(
                np.float32
            )
        elif self._chance(0.25):  # the halo of a thermal camera's local contrast
            image = image - rng.uniform(0.3, 0.9) * cv2.blur(cv2.blur(image, (11, 11)), (11, 11))
        if self._chance(0.2):
            image = np.asarray(cv2.GaussianBlur(image, (0, 0), rng.uniform(0.4, 0.9)), np.float32)
        if self._chance(0.15):
            image = np.minimum(image, image.mean() + rng.uniform(0.5, 1.5) * image.std())
        contrast = float(image.std()) + 0.003
        faults = (_X * _X + _Y * _Y) * (contrast * rng.normal(0, 2 if self._chance(0.3) else 0.2))
        x, y = rng.integers(3 * SIDE_PX, size=2)
        noise = self._noise[y : y + SIDE_PX, x : x + SIDE_PX]
        stripes = noise[:1] * self._between(0.05, 1.5) + noise[:, :1] * self._between(0.05, 1.5)
        faults += (noise + stripes * (not colour)) * self._between(0.0003, 0.008 if colour else 0.025)
        image = image + (faults[..., None] if colour else faults)
        return np.asarray(-image if self._chance(0.15 if colour else 0.5) else image, np.float32)


def _bgr(image: Floats32) -> Floats32:
    return image if image.ndim == 3 else np.repeat(image[..., None], 3, axis=2)
