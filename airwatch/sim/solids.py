"""Scenes made of boxes, ellipsoids and cylinders, and rays cast against them.

A solid is a row of floats: its kind, its centre, a matrix whose columns are its half-axes, and its paint.
"""

import itertools

import numpy as np
from numpy.typing import ArrayLike

from airwatch.core.arrays import Array, Floats, Floats32, kernel

BOX, ELLIPSOID, CYLINDER = range(3)  # a cylinder lies along its third axis
KIND, CENTRE, AXES, PAINT = 0, slice(1, 4), slice(4, 13), slice(13, 16)
NOTHING: Floats = np.zeros((0, 16))

Paint = tuple[float, float, float]  # grey level, contrast of its texture, and that texture's grain in metres

_CORNERS = np.array(list(itertools.product((-1.0, 1.0), repeat=3)))


def solids(kind: int, centres: ArrayLike, axes: ArrayLike, paint: ArrayLike) -> Floats:
    centres = np.reshape(centres, (-1, 3))
    rows = np.empty((len(centres), 16))
    rows[:, KIND], rows[:, CENTRE], rows[:, AXES], rows[:, PAINT] = (
        kind,
        centres,
        np.reshape(axes, (-1, 9)),
        paint,
    )
    return rows


def upright(kind: int, centres: ArrayLike, half_sizes_m: ArrayLike, paint: ArrayLike) -> Floats:
    return solids(kind, centres, np.reshape(half_sizes_m, (-1, 1, 3)) * np.eye(3), paint)


def rods(starts: ArrayLike, ends: ArrayLike, radius_m: ArrayLike, paint: ArrayLike) -> Floats:
    starts, ends = np.broadcast_arrays(np.reshape(starts, (-1, 3)), np.reshape(ends, (-1, 3)))
    along = (ends - starts) / 2
    first = np.cross(along, (0.31, 0.53, 0.79))  # any direction that no rod takes
    second = np.cross(along, first)
    radius = np.reshape(radius_m, (-1, 1))
    sides = [radius * side / np.linalg.norm(side, axis=1, keepdims=True) for side in (first, second)]
    return solids(CYLINDER, starts + along, np.stack([*sides, along], axis=2), paint)


def moved(scene: Floats, matrix: ArrayLike, offset_m: ArrayLike = (0, 0, 0)) -> Floats:
    """Turned or scaled about the origin, and then shifted."""
    out, matrix = scene.copy(), np.asarray(matrix)
    out[:, CENTRE] = scene[:, CENTRE] @ matrix.T + offset_m
    out[:, AXES] = (matrix @ scene[:, AXES].reshape(-1, 3, 3)).reshape(-1, 9)
    return out


def seen_from(scene: Floats, position_m: Floats, world_from_sensor: Floats) -> Floats:
    return moved(scene, world_from_sensor.T, -position_m @ world_from_sensor)


def corners(scene: Floats) -> Floats:
    """Of the box around each solid: solids x 8 x 3."""
    return np.asarray(scene[:, None, CENTRE] + _CORNERS @ scene[:, AXES].reshape(-1, 3, 3).transpose(0, 2, 1))


def cast(scene: Floats, rays: Floats32, windows: Array) -> tuple[Floats32, Array]:
    """For a grid of rays from the origin: how many ray lengths away the first solid is, and which (-1: none).

    A solid is tried only in its window of left, top, right and bottom, which wraps round at the sides.
    """
    distance, which = np.full(rays.shape[:2], np.inf, np.float32), np.full(rays.shape[:2], -1, np.int32)
    shown = np.flatnonzero((windows[:, 2] > windows[:, 0]) & (windows[:, 3] > windows[:, 1]))
    scene = scene[shown]
    unit_from_world = np.linalg.inv(scene[:, AXES].reshape(-1, 3, 3))
    origins = -(unit_from_world @ scene[:, CENTRE, None])[..., 0]
    table = np.column_stack([unit_from_world.reshape(-1, 9), origins, scene[:, KIND], shown])
    _cast(table, windows[shown].astype(np.int64), rays, distance, which)
    return distance, which


@kernel
def _cast(table: Floats, windows: Array, rays: Floats32, distance: Floats32, which: Array) -> None:
    width = rays.shape[1]
    for index in range(len(table)):
        m = table[index]
        ox, oy, oz, kind = m[9], m[10], m[11], m[12]
        for y in range(windows[index, 1], windows[index, 3]):
            for column in range(windows[index, 0], windows[index, 2]):
                x = column + width if column < 0 else column - width if column >= width else column
                rx, ry, rz = rays[y, x, 0], rays[y, x, 1], rays[y, x, 2]
                dx, dy = m[0] * rx + m[1] * ry + m[2] * rz, m[3] * rx + m[4] * ry + m[5] * rz
                dz = m[6] * rx + m[7] * ry + m[8] * rz
                if kind == BOX:
                    px, py = 1 / (dx + 1e-30), 1 / (dy + 1e-30)
                    near = max(-ox * px - abs(px), -oy * py - abs(py))
                    far = min(-ox * px + abs(px), -oy * py + abs(py))
                else:
                    round_z = kind == ELLIPSOID
                    a, b = dx * dx + dy * dy + round_z * dz * dz, ox * dx + oy * dy + round_z * oz * dz
                    square = b * b - a * (ox * ox + oy * oy + round_z * oz * oz - 1)
                    if square <= 0:
                        continue
                    near, far = (-b - np.sqrt(square)) / a, (-b + np.sqrt(square)) / a
                if kind != ELLIPSOID:
                    pz = 1 / (dz + 1e-30)
                    near, far = max(near, -oz * pz - abs(pz)), min(far, -oz * pz + abs(pz))
                if 0 < near < far and near < distance[y, x]:
                    distance[y, x], which[y, x] = near, m[13]
