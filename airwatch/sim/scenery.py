"""Random places to fly in, north-east-down with the ground at 0. Nothing in them floats."""

import math
from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from airwatch.core.arrays import Floats
from airwatch.core.geometry import rotation_from_euler
from airwatch.core.messages.base import Vector
from airwatch.sim.solids import BOX, ELLIPSOID, PAINT, Paint, moved, rods, solids, upright


def _paint(rng: Generator) -> Paint:
    """One surface in five is too plain to match. A negative grain repeats, as tiles and railings do."""
    contrast = rng.uniform(0, 4) if rng.random() < 0.2 else rng.uniform(8, 50)
    return (
        rng.uniform(35, 210),
        contrast,
        math.exp(rng.uniform(-3.2, -0.7)) * (-1 if rng.random() < 0.15 else 1),
    )


def _foliage(rng: Generator, centres: Floats, spread_m: float, count: int) -> Floats:
    places = centres[rng.integers(len(centres), size=count)] + rng.normal(0, spread_m, (count, 3))
    axes = rng.normal(0, rng.uniform(0.03, 0.16), (count, 3, 3))
    leaves = solids(ELLIPSOID, places, axes, (0, 20, 0.08))
    leaves[:, PAINT.start] = rng.uniform(20, rng.uniform(60, 170), count)
    return leaves


def _tree(rng: Generator) -> list[Floats]:
    height_m, bark = rng.uniform(3, 14), _paint(rng)
    forks = np.outer(rng.uniform(0.3, 0.9, 10), (0, 0, -height_m))
    tips = forks + rng.normal(0, 0.16 * height_m, (10, 3)) * (1, 1, 0.5) - (0, 0, 0.1 * height_m)
    twigs = np.repeat(tips, 3, axis=0) + rng.normal(0, 0.05 * height_m, (30, 3))
    return [
        rods((0, 0, 0), (0, 0, -0.9 * height_m), height_m * rng.uniform(0.01, 0.025), bark),
        rods(forks, tips, rng.uniform(0.015, 0.06), bark),
        rods(np.repeat(tips, 3, axis=0), twigs, 0.012, bark),
        _foliage(
            rng, np.vstack([twigs, (forks + tips) / 2]), 0.03 * height_m, int(rng.choice([0, 250, 600]))
        ),
    ]


def _bush(rng: Generator) -> list[Floats]:
    return [_foliage(rng, rng.normal((0, 0, -0.5), (0.9, 0.4, 0.25), (6, 3)), 0.25, 150)]


def _pole(rng: Generator) -> list[Floats]:
    """With a sign, a lamp or nothing on it."""
    top, paint = np.array([0, 0, -rng.uniform(1.5, 9)]), _paint(rng)
    end = np.add(top, (float(rng.choice([0.01, rng.uniform(0.4, 2)])), 0, -0.2))
    head = upright(int(rng.integers(2)), end, rng.uniform(0.03, (0.45, 0.2, 0.4)), _paint(rng))
    return [rods([0 * top, top], [top, end], rng.uniform(0.025, 0.11), paint), head]


def _wires(rng: Generator) -> list[Floats]:
    along, height_m, paint = np.linspace(-1, 1, 13), rng.uniform(4, 10), _paint(rng)
    line = np.column_stack([along * rng.uniform(8, 20), 0 * along, 0.7 * (1 - along**2) - height_m])
    ends, radius_m = line[[0, -1]], rng.uniform(0.006, 0.025)
    wires = [rods(line[:-1] - (0, y, 0), line[1:] - (0, y, 0), radius_m, paint) for y in (0.6, -0.6)]
    return [
        *wires,
        rods(ends, ends * (1, 1, 0), 0.12, paint),
        rods(ends - (0, 0.7, 0), ends - (0, -0.7, 0), 0.05, paint),
    ]


def _building(rng: Generator) -> list[Floats]:
    half = rng.uniform((2, 2, 1.3), (9, 6, 8))
    fittings = rng.uniform(-1, 1, (14, 3)) * half
    fittings[:5, 2], fittings[5:, 1] = -half[2], half[1] * rng.choice([-1, 1], 9)
    return [
        upright(BOX, (0, 0, -half[2]), half, _paint(rng)),
        upright(BOX, fittings - (0, 0, half[2]), rng.uniform(0.05, 0.7, (14, 3)), _paint(rng)),
    ]


def _car(rng: Generator) -> list[Floats]:
    return [
        upright(BOX, [(0, 0, -0.55), (-0.2, 0, -1.2)], [(2.1, 0.85, 0.4), (1.1, 0.75, 0.28)], _paint(rng))
    ]


def _person(rng: Generator) -> list[Floats]:
    sizes = [(0.16, 0.25, 0.42), (0.1, 0.1, 0.13)]
    legs = rods([(0.15, 0.1, 0), (-0.15, -0.1, 0)], (0, 0, -0.9), 0.07, _paint(rng))
    return [legs, upright(ELLIPSOID, [(0, 0, -1.2), (0, 0, -1.68)], sizes, _paint(rng))]


def _fence(rng: Generator) -> list[Floats]:
    feet = np.outer(np.arange(-10, 11), (rng.uniform(0.12, 0.8), 0, 0))
    tops, paint = feet - (0, 0, rng.uniform(0.9, 2.5)), _paint(rng)
    return [rods(feet, tops, rng.uniform(0.01, 0.04), paint), rods(tops[:-1], tops[1:], 0.025, paint)]


def _table(rng: Generator) -> list[Floats]:
    """Or a chair, or a rack, with things on it."""
    half = rng.uniform((0.2, 0.2, 0.02), (1.0, 0.5, 0.04))
    top, paint = np.array([0, 0, -rng.uniform(0.45, 1.8)]), _paint(rng)
    legs = top + half * [(1, 1, 0), (1, -1, 0), (-1, 1, 0), (-1, -1, 0)]
    sizes = rng.uniform(0.03, 0.25, (3, 3))
    things = upright(BOX, top + half * rng.uniform(-1, 1, (3, 3)) - sizes * (0, 0, 1), sizes, _paint(rng))
    return [upright(BOX, top, half, paint), rods(legs, legs * (1, 1, 0), 0.02, paint), things]


def _mast(rng: Generator) -> list[Floats]:
    """A lattice tower."""
    levels = np.arange(9)[:, None, None]
    joints = np.array([(1, 1, 0), (1, -1, 0), (-1, -1, 0), (-1, 1, 0)]) * (1.3 - 0.13 * levels)
    joints, paint = joints - levels * (0, 0, rng.uniform(1, 2)), _paint(rng)
    return [
        rods(joints[:-1], np.roll(joints[1:], turn, axis=1), 0.05 - 0.02 * turn, paint) for turn in (0, 1)
    ]


def _crates(rng: Generator) -> list[Floats]:
    half = rng.uniform(0.2, 1.3, (4, 3))
    return [upright(BOX, rng.normal(0, 1.5, (4, 3)) * (1, 1, 0) - half * (0, 0, 1), half, _paint(rng))]


_Thing = Callable[[Generator], list[Floats]]

PLACES: dict[str, dict[_Thing, int]] = {
    "field": {_tree: 3, _bush: 4, _fence: 2, _wires: 1, _person: 2},
    "wood": {_tree: 26, _bush: 10},
    "street": {_building: 8, _tree: 8, _pole: 16, _car: 8, _person: 5, _wires: 2, _fence: 4, _bush: 5},
    "hall": {_table: 30, _person: 4, _fence: 2, _pole: 4},
    "works": {_mast: 4, _crates: 10, _building: 3, _wires: 3, _pole: 8, _tree: 3},
    "park": {_tree: 12, _bush: 6, _pole: 6, _table: 6, _person: 6, _mast: 1, _building: 1},
}
TRAINING_PLACES, HELD_OUT_PLACES = tuple(PLACES)[:4], tuple(PLACES)[4:]


def make_place(name: str, rng: Generator) -> Floats:
    """Things stand from 3 m to some tens of metres round the origin."""
    radius_m = rng.uniform(5, 18) if name == "hall" else rng.uniform(22, 45)
    parts = [upright(BOX, (0, 0, 1), (900, 900, 1), (rng.uniform(60, 150), rng.uniform(8, 40), 0.15))]
    for thing, count in PLACES[name].items():
        for _ in range(count):
            bearing, turn = rng.uniform(0, math.tau, 2)
            away_m = (
                rng.uniform(13, radius_m + 5)
                if thing is _building
                else 3 + (radius_m - 3) * rng.random() ** 0.7
            )
            place_m = (away_m * math.cos(bearing), away_m * math.sin(bearing), 0)
            parts.append(moved(np.vstack(thing(rng)), rotation_from_euler(0, 0, turn), place_m))
    if name == "hall":
        parts += _walls(rng, radius_m)
    return np.vstack(parts)


def _walls(rng: Generator, half_m: float) -> list[Floats]:
    height_m = rng.uniform(3.5, 9)
    sides: list[tuple[Vector, Vector]] = [
        ((half_m * sign, 0, 0), (0.1, half_m, height_m)) for sign in (-1, 1)
    ]
    sides += [((0, half_m * sign, 0), (half_m, 0.1, height_m)) for sign in (-1, 1)]
    sides.append(((0, 0, -height_m), (half_m, half_m, 0.1)))
    hooks = rng.uniform(-half_m, half_m, (8, 3)) * (1, 1, 0) - (0, 0, height_m)
    lamps = np.add(hooks, (0, 0, rng.uniform(0.2, 1)))
    hanging = [rods(hooks, lamps, 0.02, _paint(rng)), upright(BOX, lamps, (0.4, 0.15, 0.05), _paint(rng))]
    return [upright(BOX, centre, half, _paint(rng)) for centre, half in sides] + hanging
