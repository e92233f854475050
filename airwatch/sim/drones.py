"""Drones as solids, forward-right-down about their own centre. Each shape is a family of random proportions."""

import math
from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from airwatch.core.arrays import Floats
from airwatch.sim.solids import BOX, CYLINDER, ELLIPSOID, PAINT, corners, moved, rods, upright

_PAINT = (0, 0, 0)  # chosen last


def _ring(count: int, radius: float, down: float = 0, turn: float = 0.5) -> Floats:
    angles = (np.arange(count) + turn) * math.tau / count
    return np.column_stack([radius * np.cos(angles), radius * np.sin(angles), np.full(count, down)])


def _rotors(rng: Generator, hubs: Floats, radius: float) -> Floats:
    """Motors, under blades that a short exposure freezes or a long one smears into discs."""
    motors = upright(CYLINDER, hubs, np.array([0.04, 0.04, 0.05]) * rng.uniform(0.7, 1.5), _PAINT)
    above = hubs - (0, 0, 0.07)
    if rng.random() < 0.4:
        return np.vstack(
            [motors, upright(CYLINDER, above, (radius, radius, rng.uniform(0.005, 0.02)), _PAINT)]
        )
    angles = rng.uniform(0, math.pi, len(hubs))
    blades = radius * np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
    return np.vstack([motors, rods(above - blades, above + blades, 0.014, _PAINT)])


def _body(rng: Generator, length: float, width: float, height: float, down: float = 0) -> Floats:
    half_sizes = np.array([length, width, height]) * rng.uniform(0.75, 1.3, 3)
    return upright(int(rng.choice([BOX, ELLIPSOID, ELLIPSOID])), (0, 0, down), half_sizes, _PAINT)


def _spokes(rng: Generator, count: int) -> list[Floats]:
    hubs, radius = _ring(count, 0.7, -rng.uniform(0, 0.1)), min(0.66 * math.sin(math.pi / count), 0.4)
    return [rods((0, 0, 0), hubs, rng.uniform(0.02, 0.055), _PAINT), _rotors(rng, hubs, radius)]


def _skids(rng: Generator) -> list[Floats]:
    drop = rng.uniform(0.3, 0.7)
    feet = _ring(4, 0.4, drop)
    return [rods(_ring(4, 0.15), feet, 0.02, _PAINT), rods(feet[[0, 3]], feet[[1, 2]], 0.02, _PAINT)]


def _hoops(rng: Generator, hubs: Floats, radius: float) -> list[Floats]:
    rim = _ring(8, radius)
    starts, ends = hubs[:, None] + rim, hubs[:, None] + np.roll(rim, 1, axis=0)
    return [rods(starts, ends, rng.uniform(0.02, 0.06), _PAINT)]


def _quad(rng: Generator) -> list[Floats]:
    return [_body(rng, 0.3, 0.22, 0.14), *_spokes(rng, 4)]


def _camera_quad(rng: Generator) -> list[Floats]:
    return [_body(rng, 0.26, 0.24, 0.16), _body(rng, 0.1, 0.1, 0.1, 0.27), *_spokes(rng, 4), *_skids(rng)]


def _hexa(rng: Generator) -> list[Floats]:
    return [_body(rng, 0.25, 0.25, 0.15), *_spokes(rng, 6), *(_skids(rng) if rng.random() < 0.6 else [])]


def _ducted(rng: Generator) -> list[Floats]:
    return [_body(rng, 0.45, 0.16, 0.13), *_spokes(rng, 4), *_hoops(rng, _ring(4, 0.7), 0.44)]


def _tricopter(rng: Generator) -> list[Floats]:
    return [_body(rng, 0.3, 0.18, 0.14), *_spokes(rng, 3)]


def _helicopter(rng: Generator) -> list[Floats]:
    boom, rotor = (
        rods((0, 0, 0), (-1.1, 0, -0.05), 0.035, _PAINT),
        _rotors(rng, np.array([[0, 0, -0.25]]), 0.9),
    )
    return [_body(rng, 0.42, 0.16, 0.2), boom, rotor, *_skids(rng)]


def _wing(rng: Generator) -> list[Floats]:
    return [_body(rng, 0.5, 0.13, 0.12), _body(rng, 0.25, 1.0, 0.04)]


def _pod(rng: Generator) -> list[Floats]:
    """Fully enclosed, or any drone as a coarse sensor sees it."""
    return [_body(rng, 0.8, 0.8, rng.uniform(0.16, 0.45))]


def _octo(rng: Generator) -> list[Floats]:
    return [_body(rng, 0.27, 0.27, 0.1), _body(rng, 0.16, 0.14, 0.13, 0.25), *_spokes(rng, 8), *_skids(rng)]


def _h_frame(rng: Generator) -> list[Floats]:
    hubs = _ring(4, 0.7) * (rng.uniform(0.8, 1.1), 1, 1)
    return [_body(rng, 0.55, 0.15, 0.14), rods(hubs[:2], hubs[:1:-1], 0.04, _PAINT), _rotors(rng, hubs, 0.36)]


def _coaxial_y6(rng: Generator) -> list[Floats]:
    legs = rods(_ring(3, 0.4), _ring(3, 0.5, 0.45), 0.025, _PAINT)
    return [_body(rng, 0.33, 0.22, 0.18), *_spokes(rng, 3), _rotors(rng, _ring(3, 0.7, 0.17), 0.4), legs]


def _stacked(rng: Generator) -> list[Floats]:
    """A research platform: a tower of boards inside a guard ring."""
    boards = upright(BOX, [(0, 0, -0.1 * level) for level in range(4)], (0.2, 0.2, 0.035), _PAINT)
    return [boards, _body(rng, 0.22, 0.12, 0.09, 0.13), *_spokes(rng, 4), *_hoops(rng, np.zeros((1, 3)), 1.1)]


def _assorted(rng: Generator) -> list[Floats]:
    """Three to seven rotors on a stretched ring, with any of the fittings that a builder might add."""
    count = int(rng.choice([3, 4, 4, 4, 4, 5, 6, 6, 7]))
    hubs = _ring(count, 0.7, rng.uniform(-0.2, 0.12), float(rng.choice([0, 0.5])))
    hubs[:, 0] *= rng.uniform(0.8, 1.15)
    room = np.linalg.norm(hubs - np.roll(hubs, 1, axis=0), axis=1).min() / 2
    radius = max(min(room, 0.46) * rng.uniform(0.72, 0.98), 0.21)
    roots = hubs * (rng.uniform(0, 0.5), 0, 0)
    parts = [rods(roots, hubs, rng.uniform(0.02, 0.055), _PAINT), _rotors(rng, hubs, radius)]
    parts.append(_body(rng, *rng.uniform((0.16, 0.1, 0.05), (0.5, 0.32, 0.2))))
    for _ in range(rng.integers(4)):
        size = rng.uniform(0.04, 0.2)
        parts.append(moved(_body(rng, size, size, 0.7 * size), np.eye(3), rng.normal(0, (0.12, 0.02, 0.18))))
    if (choice := rng.random()) < 0.3:
        parts += _skids(rng)
    elif choice < 0.6:
        knees = hubs * rng.uniform(0.3, 1)
        feet = knees * rng.uniform(1, 1.3) + (0, 0, rng.uniform(0.12, 0.55))
        parts.append(rods(knees, feet, 0.021, _PAINT))
    if rng.random() < 0.25:
        parts.append(rods((-0.1, 0, 0), (-0.1, 0, -rng.uniform(0.25, 0.5)), 0.02, _PAINT))
    return parts + (_hoops(rng, hubs, 1.1 * radius) if rng.random() < 0.15 else [])


SHAPES: dict[str, Callable[[Generator], list[Floats]]] = {
    shape.__name__[1:]: shape
    for shape in (
        *(_quad, _camera_quad, _hexa, _ducted, _tricopter, _helicopter, _wing, _pod),
        *(_octo, _h_frame, _coaxial_y6, _stacked),
    )
}
TRAINING_SHAPES, HELD_OUT_SHAPES = tuple(SHAPES)[:8], tuple(SHAPES)[8:]
FAMILIES = SHAPES | {"assorted": _assorted}  # the last is only for learning widths from


def make_drone(shape: str, span_m: float, rng: Generator) -> Floats:
    """`span_m` is its greatest length or width, rotors included."""
    parts = np.vstack(SHAPES[shape](rng))
    grey = rng.choice([rng.uniform(15, 70), rng.uniform(15, 240)])
    parts[:, PAINT] = 0, rng.uniform(3, 25), 0.04
    parts[:, PAINT.start] = np.clip(grey + rng.normal(0, 18, len(parts)), 5, 250)
    extent = corners(parts).reshape(-1, 3)
    scale = span_m / np.ptp(extent[:, :2], axis=0).max()
    return moved(parts, scale * np.eye(3), (0, 0, -scale * (extent[:, 2].min() + extent[:, 2].max()) / 2))
