"""Velocity obstacles for a vehicle that needs time to turn: every course is flown against every threat."""

import math

import numpy as np

from airwatch.core.arrays import Floats, kernel

ACCELERATION_MPS2 = 2.0  # what any multirotor can do

# A threat's row: its motion, its well-clear volume, how far ahead it is judged, and the volume of a collision.
THREAT_COLUMNS = 12
_NORTH, _EAST, _DOWN, _NORTH_MPS, _EAST_MPS, _DOWN_MPS = range(6)
_RADIUS, _HALF_HEIGHT, _TAU, _AHEAD, _HIT_RADIUS, _HIT_HALF_HEIGHT = range(6, THREAT_COLUMNS)


@kernel
def fly_courses(
    courses: Floats, heading_rad: float, speed_mps: float, turn_radps: float, times_s: Floats, paths_m: Floats
) -> None:
    """North and east at each time, for rows of: the turn, the speed, and the delay before either begins."""
    for course in range(len(courses)):
        turn_rad, gain_mps = courses[course, 0], courses[course, 1] - speed_mps
        north_m = east_m = cosine = sine = 0.0
        turned_rad = -1.0
        for step in range(1, len(times_s)):
            active_s = max((times_s[step - 1] + times_s[step]) / 2 - courses[course, 2], 0.0)
            if turned_rad < abs(turn_rad):
                turned_rad = min(abs(turn_rad), turn_radps * active_s)
                angle_rad = heading_rad + math.copysign(turned_rad, turn_rad)
                cosine, sine = math.cos(angle_rad), math.sin(angle_rad)
            gained_mps = math.copysign(min(abs(gain_mps), ACCELERATION_MPS2 * active_s), gain_mps)
            step_m = (speed_mps + gained_mps) * (times_s[step] - times_s[step - 1])
            north_m += cosine * step_m
            east_m += sine * step_m
            paths_m[0, step, course], paths_m[1, step, course] = north_m, east_m


@kernel
def _meet(threat: Floats, paths_m: Floats, step: int, start_s: float, step_s: float, out: Floats) -> None:
    """Each path's least squared distance in this step: plain, and as the volume sees it, tau included."""
    radius2, tau = threat[_RADIUS] * threat[_RADIUS], threat[_TAU] / step_s
    for course in range(paths_m.shape[2]):
        x = threat[_NORTH] + threat[_NORTH_MPS] * start_s - paths_m[0, step, course]
        y = threat[_EAST] + threat[_EAST_MPS] * start_s - paths_m[1, step, course]
        dx = threat[_NORTH_MPS] * step_s - (paths_m[0, step + 1, course] - paths_m[0, step, course])
        dy = threat[_EAST_MPS] * step_s - (paths_m[1, step + 1, course] - paths_m[1, step, course])
        a, b, c = dx * dx + dy * dy + 1e-9, x * dx + y * dy, x * x + y * y
        share = min(max(-b / a, 0.0), 1.0)
        least2 = c + share * (2 * b + share * a)
        within_tau = least2 - radius2 + tau * (b + share * a) < 0 < tau * -b
        out[0, course], out[1, course] = least2, c - b * b / a if within_tau else least2


@kernel
def judge_courses(
    threats: Floats, paths_m: Floats, downs_m: Floats, times_s: Floats, clearance2: Floats, danger: Floats
) -> None:
    """Fills two tables, by climb and course: the least squared separation in volumes, and time near collision."""
    distances2 = np.empty((2, paths_m.shape[2]))
    for index in range(len(threats)):
        threat = threats[index]
        per_radius2, per_collision2 = 1 / threat[_RADIUS] ** 2, 1 / threat[_HIT_RADIUS] ** 2
        for step in range(len(times_s) - 1):
            start_s, step_s = times_s[step], times_s[step + 1] - times_s[step]
            if start_s >= threat[_AHEAD]:
                break
            _meet(threat, paths_m, step, start_s, step_s, distances2)
            for climb in range(len(downs_m)):
                before_m = threat[_DOWN] + threat[_DOWN_MPS] * start_s - downs_m[climb, step]
                after_m = threat[_DOWN] + threat[_DOWN_MPS] * (start_s + step_s) - downs_m[climb, step + 1]
                apart_m = min(abs(before_m), abs(after_m)) if before_m * after_m > 0 else 0.0
                volumes, collisions = apart_m / threat[_HALF_HEIGHT], apart_m / threat[_HIT_HALF_HEIGHT]
                for course in range(paths_m.shape[2]):
                    separation2 = max(distances2[1, course] * per_radius2, volumes * volumes)
                    clearance2[climb, course] = min(clearance2[climb, course], separation2)
                    near2 = 0.25 + distances2[0, course] * per_collision2 + collisions * collisions
                    danger[climb, course] += step_s / (near2 * near2 * near2)
