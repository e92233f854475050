"""Recorded multirotor flights, as paths for the simulation. Their tables are east-north-up."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d

from airwatch.core.arrays import Floats
from airwatch.core.errors import InputError
from airwatch.core.geometry import as_vector
from airwatch.lab.tables import read_table
from airwatch.sim.quadrotor import Target
from airwatch.sim.world import Flight

_LIFT_M = 10.0  # a flight that starts on the ground is flown this much higher
_LEAST_ROWS, _LONGEST_S = 100, 3600
_FINE_S = 0.02


class _Place(Struct, kw_only=True):
    t_s: float
    e_m: float
    n_m: float
    u_m: float


class _Motion(_Place, kw_only=True):
    ve_mps: float
    vn_mps: float
    vu_mps: float
    ae_mps2: float
    an_mps2: float
    au_mps2: float


class _Pose(_Place, kw_only=True):
    roll_deg: float
    pitch_deg: float
    yaw_deg: float


class Recorded(NamedTuple):
    t_s: Floats  # from 0
    columns: Floats

    def since(self, start_s: float) -> "Recorded":
        kept = self.t_s >= start_s
        return Recorded(self.t_s[kept] - self.t_s[kept][0], self.columns[kept])

    def moving(self, lead_in_s: float) -> "Recorded":
        """From shortly before it first moves by a metre."""
        moved = np.linalg.norm(self.columns[:, :3] - self.columns[0, :3], axis=1) > 1
        return self.since(self.t_s[moved.argmax()] - lead_in_s)

    def steadied(self, sigma_s: float) -> "Recorded":
        """With its positions, and nothing else, smoothed over time."""
        even_s = np.arange(0, self.t_s[-1] + _FINE_S, _FINE_S)
        columns = self.columns.copy()
        for position_m in columns.T[:3]:
            even_m = gaussian_filter1d(
                np.interp(even_s, self.t_s, position_m), sigma_s / _FINE_S, mode="nearest"
            )
            position_m[:] = np.interp(self.t_s, even_s, even_m)
        return Recorded(self.t_s, columns)


def read_motion(path: Path) -> Recorded:
    """Position, velocity and acceleration, north-east-down."""
    return _recorded(
        path,
        [
            (r.t_s, r.n_m, r.e_m, -r.u_m, r.vn_mps, r.ve_mps, -r.vu_mps, r.an_mps2, r.ae_mps2, -r.au_mps2)
            for r in read_table(path, _Motion)
        ],
    )


def read_poses(path: Path) -> Recorded:
    """Position, and roll, pitch and yaw in radians."""
    rows = read_table(path, _Pose)
    recorded = _recorded(
        path, [(r.t_s, r.n_m, r.e_m, -r.u_m, r.roll_deg, r.pitch_deg, r.yaw_deg) for r in rows]
    )
    recorded.columns[:, 3:] = np.unwrap(np.radians(recorded.columns[:, 3:]), axis=0)
    return recorded


def _recorded(path: Path, rows: list[tuple[float, ...]]) -> Recorded:
    table = np.array(list({row[0]: row for row in sorted(rows)}.values()))
    if len(table) < _LEAST_ROWS:
        raise InputError(f"{path} has under {_LEAST_ROWS} times; give a longer flight.")
    if table[-1, 0] - table[0, 0] > _LONGEST_S:
        raise InputError(f"{path} lasts over an hour; give `t_s` in seconds, and one flight.")
    table[:, 3] -= table[:, 3].max() + _LIFT_M
    return Recorded(table[:, 0] - table[0, 0], table[:, 1:])


def leader_path(motion: Recorded) -> Callable[[float], Target]:
    """The table has no heading, so the leader turns slowly, and shows every side."""
    spline = CubicSpline(*motion)

    def path(t_s: float) -> Target:
        position_m, velocity_mps, acceleration_mps2 = spline(t_s).reshape(3, 3)
        return Target(position_m, velocity_mps, acceleration_mps2, 0.1 * t_s)

    return path


def own_flight(poses: Recorded) -> Callable[[float], Flight]:
    spline = CubicSpline(*poses)

    def flight(t_s: float) -> Flight:
        pose = spline(t_s)
        roll, pitch, yaw = as_vector(pose[3:])
        return Flight(pose[:3], spline(t_s, 1)[:3] * (t_s > 0), (roll, pitch, math.remainder(yaw, math.tau)))

    return flight
