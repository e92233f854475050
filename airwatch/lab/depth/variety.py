"""Training scenes. Every property of the sensor is drawn at random, so that the network learns none of them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from airwatch.core.arrays import Array, Floats, Floats32
from airwatch.core.geometry import rotation_from_euler
from airwatch.drivers.stereo import StereoMatcher
from airwatch.engines.depth.image import RangeImage
from airwatch.engines.depth.maps import from_depth_map
from airwatch.engines.depth.scans import from_scan
from airwatch.lab.depth.backgrounds import Backdrop
from airwatch.lab.depth.maps import (
    Flock,
    Placed,
    add_noise,
    blotches,
    overlay,
    photograph,
    place_drones,
    stereo_pair,
    viewpoint,
)
from airwatch.lab.depth.scans import Rays, scan_with_drones
from airwatch.sim.drones import TRAINING_SHAPES
from airwatch.sim.lidar import Lidar
from airwatch.sim.scenery import TRAINING_PLACES, make_place
from airwatch.sim.solids import moved, seen_from, upright
from airwatch.sim.stereo import StereoRig
from airwatch.sim.textures import log_uniform


class Label(NamedTuple):
    edges: Floats  # in cells
    metres: float  # as the image measures them
    span_m: float
    findable: bool  # if not, its islands teach nothing either way


Scene = tuple[RangeImage, list[Label]]


def _flock(rng: Generator, count: int, far_m: float) -> Flock:
    return Flock(
        TRAINING_SHAPES,
        count,
        lambda: float(np.clip(rng.lognormal(math.log(0.53), 0.38), 0.24, 1.3)),
        lambda: 1.2 + (far_m - 1.2) * rng.random() ** 1.3,
    )


def _surroundings(rng: Generator) -> Floats:
    name = str(rng.choice(TRAINING_PLACES, p=(0.2, 0.25, 0.37, 0.18)))
    return viewpoint(make_place(name, rng), rng, name == "hall")


def simulated_maps(rng: Generator) -> Iterator[Scene]:
    """A window of a larger picture, matched in two ways and as an active sensor would measure it."""
    baseline_m = 0.12 if rng.random() < 0.75 else log_uniform(rng, 0.06, 0.5)
    rig = StereoRig.centred(640, 320, log_uniform(rng, 400, 1450), baseline_m)
    backdrop = photograph(_surroundings(rng), rig, rng)
    if rng.random() < 0.4:
        _add_glints(backdrop, rng)
    drones = place_drones(backdrop, _flock(rng, 7, min(rig.lens.fx * min(baseline_m, 0.14) / 4.5, 26)), rng)
    pair = stereo_pair(backdrop, drones, rng)
    yield _map_scene(StereoMatcher(rig.lens).depth_m(*pair), rig, drones, rng, 64)
    yield _other_matcher(pair, rig, drones, rng)
    yield _map_scene(_degraded(overlay(backdrop, drones, rng, 0), rig, rng), rig, drones, rng)


def _add_glints(backdrop: Backdrop, rng: Generator) -> None:
    """Glass and wet paint show each eye something else, which a matcher then pairs with the wrong thing."""
    for grey in backdrop.pair or ():
        glossy = (blotches(grey.shape, 40, rng) > 0.7) & (backdrop.depth_m < np.inf)
        grey += (
            glossy * np.float32(rng.uniform(10, 60)) * blotches(grey.shape, int(rng.choice([3, 6, 14])), rng)
        )


def decoy_maps(rng: Generator) -> Iterator[Scene]:
    """Ledges, signs whose poles are lost, and patches matched a few pixels out: all float near something."""
    rig = StereoRig.centred(640, 256, log_uniform(rng, 450, 1000), log_uniform(rng, 0.1, 0.55))
    backdrop = photograph(viewpoint(make_place("street", rng), rng, indoors=True), rig, rng)
    _add_glints(backdrop, rng)
    drones = place_drones(backdrop, _flock(rng, 2, 16), rng)
    decoys = []
    for x, y in rng.uniform(0, (rig.width, rig.height), (16, 2)):
        behind_m = float(backdrop.depth_m[int(y), int(x)])
        beside = any(
            abs(x - d.box[0] - d.box[2] / 2) < d.box[2] + 40 and abs(y - d.box[1]) < 60 for d in drones
        )
        if 3 < behind_m < 40 and not beside:
            upright_plate = rng.random() < 0.35
            position_m = rig.ray(x, y) * behind_m * (1 - rng.uniform(0.04, 0.35 if upright_plate else 0.17))
            half_m = position_m[0] * log_uniform(rng, 7, 40) / rig.lens.fx
            half_sizes_m = (
                0.02,
                half_m,
                half_m * (rng.uniform(0.7, 1.4) if upright_plate else rng.uniform(0.15, 0.7)),
            )
            plate = upright(
                int(rng.integers(2)), (0, 0, 0), half_sizes_m, (rng.uniform(30, 220), 30, half_m / 4)
            )
            turn = rotation_from_euler(rng.normal(0, 0.6 if upright_plate else 0.06), 0, rng.normal(0, 0.5))
            decoys.append(Placed(moved(plate, turn, position_m), position_m, 0, 0))
    pair = stereo_pair(backdrop, decoys + drones, rng)
    yield _other_matcher(pair, rig, drones, rng)


def real_maps(backdrops: Sequence[Backdrop], rng: Generator) -> Iterator[Scene]:
    """A real scene, at another size."""
    rig, depth_m, pair = backdrops[int(rng.integers(len(backdrops)))]
    scale = np.float32(log_uniform(rng, 0.6, 6) if pair is None else log_uniform(rng, 0.7, 4))
    rig = StereoRig(
        rig.lens._replace(baseline_m=rig.lens.baseline_m * (float(scale) if pair else 1)),
        rig.width,
        rig.height,
    )
    rows, columns = (
        slice(None, None, -1 if rng.random() < chance else 1) for chance in (0.3, 0 if pair else 0.5)
    )
    pair = (pair[0][rows], pair[1][rows]) if pair else None
    backdrop = Backdrop(rig, np.ascontiguousarray(depth_m[rows, columns] * scale), pair)
    drones = place_drones(
        backdrop, _flock(rng, 3, min(float(np.nanpercentile(backdrop.depth_m, 90)), 16)), rng
    )
    if pair:
        yield _other_matcher(stereo_pair(backdrop, drones, rng), rig, drones, rng)
    yield _map_scene(overlay(backdrop, drones, rng, rng.uniform(0, 0.2)), rig, drones, rng)


def _other_matcher(pair: tuple[Array, Array], rig: StereoRig, drones: list[Placed], rng: Generator) -> Scene:
    disparities, block = int(rng.choice([48, 64, 128])), int(rng.choice([3, 5, 5, 5, 7]))
    matcher: cv2.StereoMatcher = cv2.StereoSGBM.create(
        numDisparities=disparities,
        blockSize=block,
        P1=8 * block**2,
        P2=int(rng.choice([32, 32, 96])) * block**2,
        disp12MaxDiff=1,
        uniquenessRatio=int(rng.choice([5, 10, 10, 15])),
        preFilterCap=int(rng.choice([0, 63])),
        mode=cv2.STEREO_SGBM_MODE_SGBM_3WAY,
    )
    if rng.random() < 0.2:  # the thesis's
        matcher = cv2.StereoBM.create(disparities, 2 * block + 1)
    matcher.setSpeckleWindowSize(int(rng.choice([12, 50, 100, 100])))
    matcher.setSpeckleRange(2 if isinstance(matcher, cv2.StereoSGBM) else 32)
    disparity = matcher.compute(*pair).astype(np.float32) / 16
    disparity[disparity <= 0] = np.nan
    return _map_scene(np.divide(rig.lens.fx * rig.lens.baseline_m, disparity), rig, drones, rng, disparities)


def _degraded(depth_m: Floats32, rig: StereoRig, rng: Generator) -> Floats32:
    """True depth with the faults of structured light and of learned stereo, each now and then."""
    depth_m = np.nan_to_num(depth_m, nan=1e4, posinf=1e4)
    if rng.random() < 0.35:
        depth_m = np.asarray(cv2.erode(depth_m, np.ones((int(rng.integers(2, 6)),) * 2, np.uint8)))
    if rng.random() < 0.25:  # flying pixels
        depth_m = np.reciprocal(cv2.GaussianBlur(1 / depth_m, (5, 5), rng.uniform(0.4, 1.2)))
    lost = depth_m > rng.choice([10, 20, 40, 65, 2000])
    if rng.random() < 0.35:  # shadows at edges
        lost |= (
            cv2.erode(depth_m, np.ones((int(rng.integers(1, 4)), int(rng.integers(2, 8))), np.uint8))
            < 0.85 * depth_m
        )
    if rng.random() < 0.4:
        lost |= blotches(depth_m.shape, int(rng.choice([1, 3, 8, 20])), rng) > rng.uniform(0.5, 1.6)
    depth_m = add_noise(depth_m, rig, float(rng.choice([0, rng.uniform(0, 0.3)])), rng)
    return np.where(lost, np.float32(rng.uniform(20, 65) if rng.random() < 0.07 else np.nan), depth_m)


def _map_scene(
    depth_m: Floats32, rig: StereoRig, drones: list[Placed], rng: Generator, band: int = 0
) -> Scene:
    stride = 1 if rig.lens.fx < 760 and rng.random() < 0.65 else 2
    lens = rig.lens._replace(baseline_m=0.12) if rng.random() < 0.5 else rig.lens  # users leave the default
    labels = []
    for drone in drones:
        x, y, w, h = drone.box
        too_near = band and rig.lens.fx * rig.lens.baseline_m / drone.position_m[0] > 0.9 * band
        findable = not too_near and drone.share * (x + w - max(x, band)) / w > 0.4
        edges = np.array([max(x, band), y, x + w, y + h]) / stride
        labels.append(Label(edges, drone.position_m[0], drone.span_m, findable))
    return from_depth_map(depth_m, lens, 0.4, stride), labels


def _any_lidar(rng: Generator) -> Lidar:
    reach_m, kind = log_uniform(rng, 30, 150), rng.random()
    if kind < 0.22:  # a Livox
        top_deg = float(rng.choice([52, 52, 38, 89]))
        lidar = Lidar(
            170, top_deg, top_deg - rng.uniform(59, 77), 1000, reach_m, log_uniform(rng, 0.08, 0.35)
        )
    else:
        beams = int(rng.choice([16, 32, 32, 32, 64, 64, 64, 128]))
        field_deg = rng.uniform(26, min(2.6 * beams, 92))
        top_deg = field_deg * rng.choice([0.5, 0.5, 0.25, 0.08]) + rng.uniform(-1, 1)
        columns = int(rng.choice([240, 360, 512, 900, 1024, 1024, 1024, 1800 if beams < 128 else 1024]))
        lidar = Lidar(beams, top_deg, top_deg - field_deg, columns, reach_m)
    return lidar


def simulated_scans(rng: Generator) -> Iterator[Scene]:
    lidar = _any_lidar(rng)
    rays = Rays.of_scene(_surroundings(rng), lidar, rng)
    yield _scan_scene(rays, min(0.3 / (lidar.spacing_rad / math.sqrt(lidar.kept)), 30), rng)


def low_scans(rng: Generator) -> Iterator[Scene]:
    """From near the ground, among small things whose feet are below the lowest beam, and puddles."""
    lidar, height_m = _any_lidar(rng), rng.uniform(0.3, 1.9)
    bottom_deg = -log_uniform(rng, 4, 25)
    lidar = replace(
        lidar, top_deg=min(lidar.top_deg - lidar.bottom_deg + bottom_deg, 89), bottom_deg=bottom_deg
    )
    bearings, away_m = rng.uniform(0, math.tau, 12), np.exp(rng.uniform(0, 2.2, 12))
    half_m = rng.uniform(0.04, 0.4, (12, 3))
    half_m[:, 2] = np.maximum(height_m + away_m * math.radians(bottom_deg), 0) / 2 + rng.uniform(
        0.02, 0.2, 12
    )
    centres_m = np.column_stack([away_m * np.cos(bearings), away_m * np.sin(bearings), -half_m[:, 2]])
    things = upright(int(rng.integers(3)), centres_m, half_m, (0, 0, 1))
    place = np.vstack([make_place(str(rng.choice(TRAINING_PLACES[:3])), rng), things])
    tilt = rotation_from_euler(rng.normal(0, 0.02), rng.normal(0, 0.02), 0)
    rays = Rays.of_scene(seen_from(place, np.array([0, 0, -height_m]), tilt), lidar, rng)
    for puddle in rays.directions[rng.integers(len(rays.directions), size=12)]:
        if puddle[2] > 0.05:  # it mirrors something far away, which then seems to lie underground
            rays.ranges_m[rays.directions @ puddle > math.cos(rng.uniform(0.005, 0.025))] *= rng.uniform(
                1.3, 4
            )
    yield _scan_scene(rays, 8, rng)


def real_scans(scans: Sequence[Floats32], rng: Generator) -> Iterator[Scene]:
    """A real scan: at another size, tilted, thinned and cropped."""
    directions, ranges_m = Rays.of_scan(scans[int(rng.integers(len(scans)))])
    kept = np.ones(len(ranges_m), bool)
    elevation_rad = np.arcsin(-directions[:, 2])
    if len(kept) > 80_000 and rng.random() < 0.7:
        step_rad = rng.uniform(0.01, 0.035)
        kept = (
            rng.random(len(kept)) < rng.uniform(0.1, 0.4)
            if rng.random() < 0.5
            else elevation_rad % step_rad < 0.007
        )
    if rng.random() < 0.5:
        kept &= (
            (elevation_rad < rng.uniform(0.03, 0.5))
            if rng.random() < 0.6
            else (elevation_rad > rng.uniform(-0.3, -0.05))
        )
    roll, pitch = rng.normal(0, rng.choice([0.002, 0.03]), 2)
    turn = rotation_from_euler(roll, pitch, rng.uniform(0, math.tau))
    scale = np.float32(1 if rng.random() < 0.3 else log_uniform(rng, 0.5, 2))
    yield _scan_scene(Rays((directions[kept] @ turn).astype(np.float32), ranges_m[kept] * scale), 18, rng)


def _scan_scene(rays: Rays, far_m: float, rng: Generator) -> Scene:
    if rng.random() < 0.25:  # dust, rain and sunlight
        strays = rng.integers(len(rays.ranges_m), size=int(log_uniform(rng, 3, 150)))
        rays.ranges_m[strays] = np.minimum(rays.ranges_m[strays], np.exp(rng.uniform(0, 4, len(strays))))
    loss = float(rng.choice([0, 0.02, rng.uniform(0, 0.25)]))
    scan, targets = scan_with_drones(
        rays, _flock(rng, int(rng.choice([1, 8, 14])), far_m), rng, rng.uniform(0, 0.035), loss
    )
    image = from_scan(scan, 0.6)
    labels = []
    for drone, returns_m in targets:
        if len(returns_m):
            # The whole drone, since a few returns may lie anywhere on it.
            (x, y), range_m = image.cell_of(drone.position_m), float(np.linalg.norm(drone.position_m))
            half_y = drone.span_m / range_m / image.down_rad / 5
            half_x = (
                2.3 * half_y * image.down_rad / image.across_rad[int(np.clip(y, 0, len(image.metres) - 1))]
            )
            for centre in (x - image.period, x, x + image.period):
                if -half_x < centre < image.metres.shape[1] + half_x:
                    edges = np.array([centre - half_x, y - half_y, centre + half_x, y + half_y])
                    labels.append(Label(edges, range_m, drone.span_m, len(returns_m) >= 2))
    return image, labels
