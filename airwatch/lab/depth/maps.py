"""Labelled depth maps: drones placed in simulated or real surroundings, and then measured."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from airwatch.core.arrays import Array, Floats, Floats32
from airwatch.core.geometry import rotation_from_euler
from airwatch.core.messages.base import Box
from airwatch.lab.depth.backgrounds import Backdrop
from airwatch.sim.drones import make_drone
from airwatch.sim.solids import corners, moved, seen_from
from airwatch.sim.stereo import StereoRig, expose, make_sky


class Placed(NamedTuple):
    """A drone, in the sensor's forward-right-down frame."""

    solids: Floats
    position_m: Floats
    span_m: float
    height_m: float  # when level
    box: Box = (0, 0, 0, 0)  # of what is in the picture
    share: float = 1.0  # of its outline that is in the picture


class Flock(NamedTuple):
    """What to place."""

    shapes: Sequence[str]
    size: int
    span_m: Callable[[], float]
    range_m: Callable[[], float]

    def drone(self, position_m: Floats, rng: Generator) -> Placed:
        span_m, (roll, pitch) = self.span_m(), rng.normal(0, 0.2, 2)
        attitude = rotation_from_euler(roll, pitch, 0) @ rotation_from_euler(0, 0, rng.uniform(0, math.tau))
        solids = make_drone(str(rng.choice(self.shapes)), span_m, rng)
        return Placed(
            moved(solids, attitude, position_m), position_m, span_m, float(np.ptp(corners(solids)[..., 2]))
        )


def viewpoint(place: Floats, rng: Generator, indoors: bool) -> Floats:
    """The place as a sensor sees it, from somewhere between the grass and the treetops."""
    height_m = rng.uniform(0.4, 2.5) if indoors else math.exp(rng.uniform(-0.7, 3.0))
    attitude = rotation_from_euler(rng.normal(0, 0.1), rng.normal(0.02, 0.13), rng.uniform(0, math.tau))
    return seen_from(place, np.array([*rng.uniform(-1.5, 1.5, 2), -height_m]), attitude)


def photograph(scene: Floats, rig: StereoRig, rng: Generator) -> Backdrop:
    sky = make_sky(rig.width, rig.height, rng)
    (left, depth_m), (right, right_m) = (rig.picture(scene, eye) for eye in (0, 1))
    return Backdrop(
        rig, depth_m, (np.where(depth_m < np.inf, left, sky), np.where(right_m < np.inf, right, sky))
    )


def place_drones(backdrop: Backdrop, flock: Flock, rng: Generator, first_column: int = 0) -> list[Placed]:
    """Anywhere in free air with their centres in the picture: in plain view, and clear of what is behind.

    Clear means 0.4 m all round, and behind them 0.7 m and one and a half pixels of disparity.
    """
    rig, placed = backdrop.rig, list[Placed]()
    surroundings_m = backdrop.depth_m.copy()
    for _ in range(flock.size * 6):
        x, y = rng.uniform((first_column, 0), (rig.width, rig.height))
        ray = rig.ray(x, y)
        position_m = ray * flock.range_m() / np.linalg.norm(ray)
        z = position_m[0]
        behind_m = z + 0.7 + 1.5 * z * z / (rig.lens.fx * rig.lens.baseline_m)
        if surroundings_m[int(y), int(x)] < behind_m:
            continue
        drone = flock.drone(position_m, rng)
        own, wide = (
            _around(surroundings_m, x, y, (np.array([0.5, 0.3]) * drone.span_m + margin_m) * rig.lens.fx / z)
            for margin_m in (0.05, 0.4)
        )
        # Where a real sensor measured nothing, there may be anything.
        if (
            (own < behind_m).any()
            or ((wide > z - 0.8) & (wide < behind_m)).any()
            or np.isnan(own).mean() > 0.6
        ):
            continue
        if labelled := _labelled(drone, rig, first_column):
            placed.append(labelled)
            own[...] = z
        if len(placed) == flock.size:
            break
    return placed


def _around(image: Array, x: float, y: float, half_px: Floats) -> Array:
    return image[
        max(int(y - half_px[1]), 0) : int(y + half_px[1]) + 1,
        max(int(x - half_px[0]), 0) : int(x + half_px[0]) + 1,
    ]


def _labelled(drone: Placed, rig: StereoRig, first_column: int) -> Placed | None:
    pad = 400
    outer = rig.part((-pad, -pad, rig.width + pad, rig.height + pad))
    window = outer.window(drone.solids)
    assert window
    y, x = np.nonzero(outer.part(window).depth_m(drone.solids) < np.inf)
    x, y = x + window[0] - pad, y + window[1] - pad
    shown = (x >= first_column) & (x < rig.width) & (y >= 0) & (y < rig.height)
    if not shown.any():
        return None
    x, y = x[shown], y[shown]
    box = float(x.min()), float(y.min()), float(np.ptp(x) + 1), float(np.ptp(y) + 1)
    return drone._replace(box=box, share=float(shown.mean()))


def stereo_pair(backdrop: Backdrop, drones: Sequence[Placed], rng: Generator) -> tuple[Array, Array]:
    """What the two eyes record. Real pictures have been through a lens already."""
    assert backdrop.pair
    real = backdrop.pair[0].dtype == np.uint8
    blur_px, noise = (0.4, 0.5) if real else (rng.uniform(0.45, 0.9), rng.uniform(0.4, 2.5))
    eyes = [picture.astype(np.float32) for picture in backdrop.pair]
    for eye, grey in enumerate(eyes):
        for drone in drones:
            backdrop.rig.add_drone(grey, drone.solids, eye)
    if not real:  # no rectification is perfect
        slip = np.float32(rng.uniform(0, 0.3))
        eyes[1][1:] += slip * (eyes[1][:-1] - eyes[1][1:])
    return expose(eyes[0], blur_px, noise, rng), expose(eyes[1], blur_px, noise, rng)


def overlay(backdrop: Backdrop, drones: Sequence[Placed], rng: Generator, sigma_px: float = 0.1) -> Floats32:
    """The drones' true depth, with some noise, laid over a depth map."""
    rig, depth_m = backdrop.rig, backdrop.depth_m.copy()
    for drone in drones:
        if window := rig.window(drone.solids):
            left, top, right, bottom = window
            own_m = rig.part(window).depth_m(drone.solids)
            own_m = np.where(own_m < np.inf, add_noise(own_m, rig, sigma_px, rng), np.nan)
            depth_m[top:bottom, left:right] = np.fmin(depth_m[top:bottom, left:right], own_m)
    return depth_m


def add_noise(depth_m: Floats32, rig: StereoRig, sigma_px: float, rng: Generator) -> Floats32:
    """In disparity, so that it grows with the square of depth."""
    scale = np.float32(rig.lens.fx * rig.lens.baseline_m)
    disparity = scale / depth_m + np.float32(sigma_px) * blotches(
        depth_m.shape, int(rng.choice([1, 2, 4, 8])), rng
    )
    return np.asarray(
        scale / np.where((disparity > 0.05) & (depth_m < np.inf), disparity, np.float32(np.nan))
    )


def blotches(shape: tuple[int, ...], grain_px: int, rng: Generator) -> Floats32:
    coarse = rng.standard_normal((shape[0] // grain_px + 2, shape[1] // grain_px + 2), np.float32)
    return np.asarray(cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_LINEAR if grain_px > 1 else 0))
