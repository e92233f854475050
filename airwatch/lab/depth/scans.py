"""Labelled LIDAR scans: drones placed among the rays of a simulated or real one."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from airwatch.core.arrays import Array, Floats, Floats32
from airwatch.core.ranging import FLIP
from airwatch.lab.depth.maps import Flock, Placed
from airwatch.sim.lidar import Lidar, measure
from airwatch.sim.solids import cast

_CLEAR_M = 0.6


class Rays(NamedTuple):
    """Forward-right-down, one row each."""

    directions: Floats32
    ranges_m: Floats32  # infinite where there is no echo

    @classmethod
    def of_scan(cls, scan: Floats32) -> "Rays":
        ranges_m = np.linalg.norm(scan[:, :3], axis=1)
        return cls(scan[:, :3] * FLIP / ranges_m[:, None], ranges_m)

    @classmethod
    def of_scene(cls, scene: Floats, lidar: Lidar, rng: Generator) -> "Rays":
        """Some surfaces are dark or glass, and far ones answer less often."""
        ranges_m, which = lidar.ranges_m(scene)
        ranges_m, which = ranges_m.ravel(), which.ravel()
        reach_m = lidar.reach_m * np.where(
            rng.random(len(scene) + 1) < 0.1, rng.random(len(scene) + 1) ** 2, 1
        )
        reach_m[0] = lidar.reach_m * rng.uniform(0.15, 1)  # the ground, at a grazing angle
        ranges_m[ranges_m > reach_m[which] * (0.5 + rng.random(len(which), np.float32))] = np.inf
        fired = rng.random(len(which), np.float32) < lidar.kept
        return cls(lidar.rays.reshape(-1, 3)[fired], ranges_m[fired])


class Target(NamedTuple):
    drone: Placed
    returns_m: Floats32  # its points in the scan, forward-right-down


def scan_with_drones(
    rays: Rays, flock: Flock, rng: Generator, sigma_m: float = 0.02, loss: float = 0.02
) -> tuple[Floats32, list[Target]]:
    """Each in plain view, 0.6 m clear of everything else. `loss` is the share of echoes that go missing."""
    directions, ranges_m = rays.directions, rays.ranges_m.copy()
    hits: list[tuple[Placed, Array]] = []
    for _ in range(flock.size * 4):
        direction = directions[rng.integers(len(directions))] + rng.normal(0, 0.012, 3)
        direction, range_m = direction / np.linalg.norm(direction), flock.range_m()
        cosines = directions @ direction.astype(np.float32)
        if ranges_m[cosines.argmax()] < range_m:
            continue
        drone = flock.drone(direction * range_m, rng)
        clear_m = drone.span_m / 2 + _CLEAR_M
        near = np.flatnonzero(cosines > np.sqrt(max(1 - (clear_m / range_m) ** 2, 0)))
        points_m = directions[near] * np.minimum(ranges_m[near], 1e4)[:, None]
        if (np.linalg.norm(points_m - drone.position_m, axis=1) < clear_m).any():
            continue
        near = near[cosines[near] > np.sqrt(max(1 - (0.75 * drone.span_m / range_m) ** 2, 0))]
        own_m = cast(
            drone.solids, directions[None, near], np.tile((0, 0, len(near), 1), (len(drone.solids), 1))
        )[0][0]
        hit, own_m = near[own_m < np.inf], own_m[own_m < np.inf]
        if (ranges_m[hit] < own_m).any() or any(np.isin(near, other).any() for _, other in hits):
            continue
        ranges_m[hit] = own_m
        hits.append((drone, hit))
        if len(hits) == flock.size:
            break
    ranges_m[rng.random(len(ranges_m), np.float32) < loss] = np.inf
    echoes = [(drone, hit[ranges_m[hit] < np.inf]) for drone, hit in hits]
    targets = [Target(drone, directions[hit] * ranges_m[hit, None]) for drone, hit in echoes]
    return measure(directions, ranges_m, sigma_m, rng), targets
