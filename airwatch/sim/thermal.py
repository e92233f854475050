"""What a microbolometer sees of the world, in 16-bit counts."""

import math
from collections.abc import Callable

import cv2
import numpy as np

from airwatch.core.arrays import Array, Floats32
from airwatch.core.camera import Camera
from airwatch.sim.world import Aircraft, Flight

NOISE_COUNTS = 4.0

_ZENITH, _HAZE, _GROUND, _AIRFRAME = 6000.0, 7100.0, 7900.0, 7900.0
_VISIBILITY_M = 9000.0
_COARSE = 4  # the background is smooth, so it is drawn at a quarter of the size
_GROUND_TEXEL_M = 12.0
_OPTICS_SIGMA_PX = 0.65
_LAG_S = 0.008  # a bolometer's time constant
_LAG_SAMPLES = 4


class ThermalRenderer:
    def __init__(self, camera: Camera, seed: int = 0, hazy_ground: bool = False) -> None:
        """With `hazy_ground`, far ground fades as aircraft do. Without, it is the worst background for them."""
        self._hazy_ground = hazy_ground
        self._camera, self._rng = camera, np.random.default_rng(seed)
        height, width = camera.height, camera.width
        centres = (np.mgrid[: height // _COARSE, : width // _COARSE][::-1].reshape(2, -1).T + 0.5) * _COARSE
        self._rays_body = camera.directions_body(centres).astype(np.float32).reshape(height // _COARSE, -1, 3)
        terrain = cv2.GaussianBlur(self._rng.standard_normal((256, 256), np.float32), (0, 0), 2)
        self._terrain = terrain * (120 / terrain.std())
        self._noise = NOISE_COUNTS * self._rng.standard_normal((2 * height, 2 * width), np.float32)
        self._stripes = 0.4 * NOISE_COUNTS * self._rng.standard_normal(width, np.float32)

    def frame(self, flight: Flight, traffic: list[Aircraft], t_s: float) -> Array:
        return self.read_out(self.radiance(flight, traffic, t_s))

    def lagged_frame(self, flight: Callable[[float], Flight], traffic: list[Aircraft], t_s: float) -> Array:
        """As `frame`, but each pixel still remembers the last few milliseconds, so that vibration smears it."""
        ages_s = -_LAG_S * np.log((np.arange(_LAG_SAMPLES) + 0.5) / _LAG_SAMPLES)
        scenes = [self.radiance(flight(t_s - age_s), traffic, t_s - age_s) for age_s in ages_s.tolist()]
        return self.read_out(np.mean(scenes, axis=0))

    def radiance(self, flight: Flight, traffic: list[Aircraft], t_s: float) -> Floats32:
        """The scene as the lens casts it, before the sensor adds its faults."""
        scene = self._background(flight)
        for aircraft in traffic:
            offset_m = aircraft.position_ned_m(t_s) - flight.position_ned_m
            x, y = self._camera.pixels(offset_m @ flight.ned_from_body)[0]
            if 0 <= x < self._camera.width and 0 <= y < self._camera.height:
                self._draw(
                    scene, x, y, float(np.linalg.norm(offset_m)), aircraft.span_m, -flight.euler_rad[0]
                )
        return scene

    def read_out(self, scene: Floats32) -> Array:
        height, width = scene.shape
        top, left = self._rng.integers(height), self._rng.integers(width)
        return np.asarray(
            scene + self._noise[top : top + height, left : left + width] + self._stripes, np.uint16
        )

    def _background(self, flight: Flight) -> Floats32:
        north, east, down = cv2.split(cv2.transform(self._rays_body, flight.ned_from_body.astype(np.float32)))
        x_m, y_m, z_m = flight.position_ned_m.tolist()
        sky = _ZENITH + (_HAZE - _ZENITH) * np.exp(4 * np.minimum(down, 0))
        range_m = -z_m / np.maximum(down, 0.003)
        texels = [
            (start_m + range_m * ray) / _GROUND_TEXEL_M % 256 for start_m, ray in ((x_m, north), (y_m, east))
        ]
        terrain = cv2.remap(self._terrain, texels[0], texels[1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
        ground = _GROUND + terrain * np.exp(-range_m / 2500)
        if self._hazy_ground:
            ground = _HAZE + (ground - _HAZE) * np.exp(-range_m / _VISIBILITY_M)
        share = np.clip(0.5 + down * (self._camera.fy / _COARSE / 2), 0, 1)
        size = (self._camera.width, self._camera.height)
        return np.asarray(
            cv2.resize(sky + share * (ground - sky), size, interpolation=cv2.INTER_LINEAR), np.float32
        )

    def _draw(
        self, scene: Floats32, x: float, y: float, range_m: float, span_m: float, tilt_rad: float
    ) -> None:
        """Wings, fuselage and fin, seen from ahead."""
        span_px = min(span_m * self._camera.fx / range_m, 300)
        half = int(span_px / 2) + 4
        left, top, size = int(x) - half, int(y) - half, 2 * half + 1
        fine = max(2, 256 // size)
        outline = np.zeros((size * fine, size * fine), np.uint8)
        for length, thickness, rise in ((1.0, 0.045, 0.0), (0.14, 0.16, 0.0), (0.03, 0.2, 0.1)):
            cx = x - left + rise * span_px * math.sin(tilt_rad)
            cy = y - top - rise * span_px * math.cos(tilt_rad)
            axes = (length * span_px * fine, thickness * span_px * fine)
            cv2.ellipse(outline, ((cx * fine - 0.5, cy * fine - 0.5), axes, math.degrees(tilt_rad)), 255, -1)
        cover = cv2.resize(outline.astype(np.float32) / 255, (size, size), interpolation=cv2.INTER_AREA)
        cover = cv2.GaussianBlur(cover, (0, 0), _OPTICS_SIGMA_PX) * math.exp(-range_m / _VISIBILITY_M)
        patch = scene[max(top, 0) : top + size, max(left, 0) : left + size]
        patch += cover[max(-top, 0) :, max(-left, 0) :][: patch.shape[0], : patch.shape[1]] * (
            _AIRFRAME - patch
        )
