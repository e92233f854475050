"""The smallest change of course that stays clear of every track, held steadily once it is given."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from airwatch.core.arrays import Array, Floats
from airwatch.core.clock import MS, SECOND
from airwatch.core.geometry import wrap_rad
from airwatch.core.messages import Advice, Coverage, Track
from airwatch.core.messages.base import Vector
from airwatch.core.settings.alerts import AlertSettings
from airwatch.fusion.coverage import is_searched
from airwatch.fusion.escapes import THREAT_COLUMNS, fly_courses, judge_courses
from airwatch.fusion.threats import Threat, within_reach
from airwatch.fusion.wellclear import STANDARDS

_PERIOD_NS = 200 * MS
_HEADINGS_RAD = np.radians(np.arange(-175.0, 181.0, 5.0))
_SHARES = np.array([1 / 3, 2 / 3, 1.0])  # of the greatest climb or descent
_TIMES_S: Floats = np.concatenate([np.arange(0.0, 10), np.arange(10.0, 60, 2), np.arange(60.0, 131, 5)])
_BEYOND_ALERT_S = 35.0  # a course must not merely put the conflict off until just after the alert time
_MAX_TURN_RAD = math.radians(161)  # past this, own-ship might take the other way round
_HOVER_MPS = 2.0  # below this, own-ship can leave in any direction

_SPARE = 1.15  # new advice clears the volume by this factor if it can, so that noise does not undo it
_TOWARD_MPS = 0.5  # the most that advice may add to own speed toward an alerted track
_UNSEARCHED_MPS = 4.0  # a course into searched sky is worth a change of velocity this much larger
_STRANGER_MPS = 8.0  # and one that does not point at a track whose motion is unknown, this much
_STRANGER_COSINE = math.cos(math.radians(10))
_LEFT_MPS = 0.2  # other things being equal, the rules of the air turn right
_DANGER_PER_MPS = 0.02  # with no clear option, a change of 1 m/s must cut the danger by this share
_SLIGHT_DANGER = 0.01  # about that of a pass at 500 m: less is worth no large manoeuvre
_RETHINK, _REVERSE = 1.5, 4.0  # how many times safer a new course must be, and one in the opposite sense
_SETTLE_S = 2.0  # beyond the reaction time, before a course that is not clear is thought over again

# The first columns and rows of the tables. The grid follows them.
_PRESENT, _STANDING, _GRID = 0, 1, 2


class _Course(NamedTuple):
    heading_rad: float
    speed_mps: float
    climb_mps: float


class _Plan(NamedTuple):
    course: _Course
    turn_sense: float
    begun_ns: int  # when advice in this sense was first given
    chosen_ns: int
    flown_ns: int  # by when own-ship should be on it
    searched: bool


class _Options(NamedTuple):
    """Every course on offer. The tables have a row for each climb and a column for each heading."""

    headings_rad: Floats
    turns_rad: Floats
    speeds_mps: Floats
    climbs_mps: Floats
    possible: Array  # within the floor, the ceiling and the vehicle's limits
    clearance: Floats  # at 1 and above, clear
    danger: Floats


class Adviser:
    def __init__(self, settings: AlertSettings) -> None:
        self._settings, self._turn_radps = settings, math.radians(settings.max_turn_degps)
        self._volume, within_s = STANDARDS[settings.well_clear].preventive
        self._ahead_s = within_s + self._volume.tau_s + _BEYOND_ALERT_S
        self._climbs_mps = np.unique(
            [*(-settings.max_descent_mps * _SHARES), 0, *(settings.max_climb_mps * _SHARES)]
        )
        self._plan: _Plan | None = None
        self._advice: Advice | None = None
        self._advised_ns = 0
        self._unclear_ns: int | None = None  # when the advised course was last not clear
        self._weigh(0, _Course(0.0, 0.0, 0.0), None, [])  # compile

    def forget(self) -> None:
        self._plan = self._advice = self._unclear_ns = None

    def standing(self, t_ns: int) -> Advice | None:
        """The last advice, unless it is time to think again."""
        return self._advice if t_ns - self._advised_ns < _PERIOD_NS else None

    def reachable(self, tracks: Sequence[Track], own_mps: Vector) -> Iterator[Track]:
        """Those that some course could meet."""
        settings, ahead_s = self._settings, self._ahead_s
        climb_m = ahead_s * max(settings.max_climb_mps, settings.max_descent_mps, abs(own_mps[2]))
        swerve_m = ahead_s * max(settings.escape_speed_mps, math.hypot(*own_mps))
        return within_reach(tracks, (0.0, 0.0, 0.0), ahead_s, self._volume, climb_m, swerve_m)

    def advise(
        self,
        t_ns: int,
        own_mps: Vector,
        alt_msl_m: float | None,
        alerted: list[Threat],
        others: list[Threat],
        coverage: Sequence[Coverage],
        strangers: list[Floats],
    ) -> Advice:
        """`strangers` are the directions of tracks that are known only by their bearing."""
        north, east, down = own_mps
        present = _Course(math.atan2(east, north), math.hypot(north, east), -down)
        options = self._weigh(t_ns, present, alt_msl_m, alerted + others)
        velocities_mps = np.empty((*options.danger.shape, 3))
        velocities_mps[..., 0] = options.speeds_mps * np.cos(options.headings_rad)
        velocities_mps[..., 1] = options.speeds_mps * np.sin(options.headings_rad)
        velocities_mps[..., 2] = -options.climbs_mps[:, None]
        toward_mps = _toward_mps(velocities_mps, own_mps, alerted)
        allowed = options.possible & (toward_mps <= _TOWARD_MPS)
        allowed[_PRESENT, _PRESENT] = True
        row = column = _STANDING
        if toward_mps[row, column] > 4 * _TOWARD_MPS or not self._keeps(t_ns, present, options, allowed):
            searched = is_searched(coverage, velocities_mps)
            change_mps = np.linalg.norm(velocities_mps - own_mps, axis=2)
            cost_mps = change_mps + _UNSEARCHED_MPS * ~searched + _LEFT_MPS * (options.turns_rad < 0)
            cost_mps += _STRANGER_MPS * _points_at(velocities_mps, strangers)
            cost_mps[_PRESENT, _PRESENT] = 0
            row, column = self._choose(options, allowed, cost_mps)
            self._adopt(t_ns, options, row, column, bool(searched[row, column]))
        self._advice, self._advised_ns = self._describe(t_ns, present, options, row, column), t_ns
        return self._advice

    def _weigh(self, t_ns: int, present: _Course, alt_msl_m: float | None, threats: list[Threat]) -> _Options:
        settings, plan, hovering = self._settings, self._plan, present.speed_mps < _HOVER_MPS
        standing = plan.course if plan else present
        # What goes on in the sense of the standing advice has had its reaction time running since then.
        waited_s = min((t_ns - plan.begun_ns) / SECOND, settings.reaction_s) if plan else 0.0

        headings_rad = np.concatenate([(present.heading_rad, standing.heading_rad), _HEADINGS_RAD])
        courses = np.empty((len(headings_rad), 3))
        turns_rad, speeds_mps, delays_s = courses.T
        turns_rad[:] = (headings_rad - present.heading_rad + math.pi) % math.tau - math.pi
        speeds_mps[:] = max(present.speed_mps, settings.escape_speed_mps)
        speeds_mps[:_GRID] = 0.0 if hovering else present.speed_mps, standing.speed_mps
        delays_s[:] = settings.reaction_s - waited_s * (turns_rad * (plan.turn_sense if plan else 0) > 0)
        delays_s[_STANDING] = settings.reaction_s - waited_s
        paths_m = np.zeros((2, len(_TIMES_S), len(courses)))
        turn_radps = 1e3 if hovering else self._turn_radps
        fly_courses(courses, present.heading_rad, float(present.speed_mps), turn_radps, _TIMES_S, paths_m)

        below_m, above_m = self._room_m(alt_msl_m)
        climbs_mps = np.concatenate([(present.climb_mps, standing.climb_mps), self._climbs_mps])
        # Level off in time: own-ship flies on for the reaction time, and a new climb must have a second to run.
        ends_m = present.climb_mps * settings.reaction_s + climbs_mps
        possible = np.where(
            climbs_mps > 0,
            (np.maximum(ends_m, climbs_mps) <= above_m) & (climbs_mps <= settings.max_climb_mps),
            (np.minimum(ends_m, climbs_mps) >= -below_m) & (climbs_mps >= -settings.max_descent_mps),
        )
        possible |= climbs_mps == 0
        if not possible[_PRESENT] or abs(present.climb_mps) < 0.3:
            climbs_mps[_PRESENT], possible[_PRESENT] = 0.0, True
        delays_s = settings.reaction_s - waited_s * (np.sign(climbs_mps) == np.sign(standing.climb_mps))
        waiting_s = np.minimum(_TIMES_S, delays_s[:, None])
        drift_m = present.climb_mps * waiting_s
        ups_m = drift_m + climbs_mps[:, None] * (_TIMES_S - waiting_s)
        ups_m = np.minimum(np.maximum(ups_m, np.minimum(drift_m, -below_m)), np.maximum(drift_m, above_m))

        clearance2 = np.full((len(climbs_mps), len(courses)), 1e6)
        danger = np.full_like(clearance2, _SLIGHT_DANGER)
        table = np.array([_row(threat) for threat in threats], float).reshape(-1, THREAT_COLUMNS)
        judge_courses(table, paths_m, -ups_m, _TIMES_S, clearance2, danger)
        clearance = np.sqrt(np.maximum(clearance2, 0))
        possible = possible[:, None] & (hovering | (np.abs(turns_rad) <= _MAX_TURN_RAD))
        return _Options(headings_rad, turns_rad, speeds_mps, climbs_mps, possible, clearance, danger)

    def _room_m(self, alt_msl_m: float | None) -> tuple[float, float]:
        """Below and above. A limit that cannot be placed may be anywhere, and so may the ground."""
        floor_m, ceiling_m = self._settings.floor_msl_m, self._settings.ceiling_msl_m
        if alt_msl_m is None:
            return 0.0, math.inf if ceiling_m is None else 0.0
        return (
            0.0 if floor_m is None else max(alt_msl_m - floor_m, 0.0),
            math.inf if ceiling_m is None else max(ceiling_m - alt_msl_m, 0.0),
        )

    def _keeps(self, t_ns: int, present: _Course, options: _Options, allowed: Array) -> bool:
        """Whether the standing advice still stands."""
        plan, clearance = self._plan, options.clearance
        if plan is None or not options.possible[_STANDING, _STANDING]:
            return False
        if clearance[_STANDING, _STANDING] >= 1:
            own_way = t_ns > plan.flown_ns and not _alike(present, plan.course, 2)
            return not (own_way and clearance[_PRESENT, _PRESENT] >= _SPARE)
        reverses, danger = self._reverses(options), options.danger
        if (allowed & ~reverses & (clearance >= 1)).any():
            return False
        if (t_ns - plan.chosen_ns) / SECOND < self._settings.reaction_s + _SETTLE_S:
            return bool(danger[_STANDING, _STANDING] < _REVERSE**2 * danger[allowed].min())
        if (allowed & (clearance >= _SPARE)).any():
            return False
        return bool(
            danger[_STANDING, _STANDING] <= (danger * np.where(reverses, _REVERSE, _RETHINK))[allowed].min()
        )

    def _reverses(self, options: _Options) -> Array:
        turn_sense, climb_mps = (self._plan.turn_sense, self._plan.course.climb_mps) if self._plan else (0, 0)
        return np.asarray(
            (options.climbs_mps * climb_mps < 0)[:, None] | (options.turns_rad * turn_sense < 0)
        )

    def _choose(self, options: _Options, allowed: Array, cost_mps: Floats) -> tuple[int, int]:
        reverses = self._reverses(options)
        spare, clear = options.clearance >= _SPARE, options.clearance >= 1
        for wanted in (spare & ~reverses, clear & ~reverses, spare, clear):
            if (wanted & allowed).any():
                scores = np.where(wanted, cost_mps, np.inf)
                break
        else:
            scores = np.log(options.danger) + _DANGER_PER_MPS * cost_mps + math.log(_REVERSE) * reverses
        return divmod(int(np.argmin(np.where(allowed, scores, np.inf))), len(options.turns_rad))

    def _adopt(self, t_ns: int, options: _Options, row: int, column: int, searched: bool) -> None:
        plan, turn_rad = self._plan, float(options.turns_rad[column])
        course = _Course(
            float(options.headings_rad[column]),
            float(options.speeds_mps[column]),
            float(options.climbs_mps[row]),
        )
        sense = float(np.sign(turn_rad)) if options.speeds_mps[_PRESENT] else 0.0
        begun_ns = t_ns
        if plan and not self._reverses(options)[row, column]:
            begun_ns, sense = plan.begun_ns, sense or plan.turn_sense
        needed_s = self._settings.reaction_s + abs(turn_rad) / self._turn_radps + 2 * _SETTLE_S
        self._plan = _Plan(course, sense, begun_ns, t_ns, t_ns + round(needed_s * SECOND), searched)

    def _is_clear(self, t_ns: int, clearance: float) -> bool:
        """A course that was not clear must have room to spare, or stay clear a while, or noise would flash it."""
        if clearance < 1:
            self._unclear_ns = t_ns
        elif clearance >= _SPARE or (t_ns - (self._unclear_ns or 0)) / SECOND >= _SETTLE_S:
            self._unclear_ns = None
        return self._unclear_ns is None

    def _describe(self, t_ns: int, present: _Course, options: _Options, row: int, column: int) -> Advice:
        assert self._plan is not None
        course, maintained = self._plan.course, self._advice is not None and self._advice.action == "maintain"
        on_course = _alike(present, course, 2 if maintained else 1)
        is_clear = self._is_clear(t_ns, options.clearance[row, column])
        clear = is_clear & options.possible & (options.clearance >= 1)
        moving = course.speed_mps > 0
        has_headings = moving and present.speed_mps >= _HOVER_MPS
        return Advice(
            action="no_clear_option" if not is_clear else "maintain" if on_course else "manoeuvre",
            heading_rad=course.heading_rad if moving else None,
            turn_rad=wrap_rad(course.heading_rad - present.heading_rad) if has_headings else None,
            speed_mps=course.speed_mps,
            climb_mps=course.climb_mps,
            searched=self._plan.searched,
            clear_headings_rad=_heading_bands(clear[row, _GRID:]),
            clear_climbs_mps=_bands(self._climbs_mps, clear[_GRID:, column]),
        )


def _row(threat: Threat) -> tuple[float, ...]:
    standard = threat.standard
    well_clear, within_s = standard.well_clear, standard.preventive.within_s
    ahead_s = within_s + well_clear.tau_s + (_BEYOND_ALERT_S if threat.size == "aircraft" else within_s / 2)
    radius_m, half_height_m, _ = threat.collision
    return (*threat.offset_m, *threat.velocity_mps, *well_clear, ahead_s, radius_m, half_height_m)


def _toward_mps(velocities_mps: Floats, own_mps: Vector, alerted: list[Threat]) -> Floats:
    """What each course would add to own speed toward an alerted track."""
    offsets_m = np.array([threat.offset_m for threat in alerted])
    directions = offsets_m.T / np.maximum(np.linalg.norm(offsets_m, axis=1), 1e-9)
    return np.asarray((velocities_mps @ directions - np.maximum(own_mps @ directions, 0)).max(axis=2))


def _points_at(velocities_mps: Floats, directions: list[Floats]) -> Array:
    along_mps = (velocities_mps @ np.reshape(directions, (-1, 3)).T).max(axis=2, initial=0.0)
    return np.asarray(along_mps > _STRANGER_COSINE * np.linalg.norm(velocities_mps, axis=2))


def _alike(a: _Course, b: _Course, slack: float) -> bool:
    turn_rad = abs(wrap_rad(a.heading_rad - b.heading_rad)) if b.speed_mps else 0.0
    return (
        turn_rad < slack * math.radians(2.5)
        and abs(a.speed_mps - b.speed_mps) < slack * _HOVER_MPS
        and abs(a.climb_mps - b.climb_mps) < slack * 0.4
    )


def _bands(values: Floats, clear: Array) -> list[tuple[float, float]]:
    edges = np.flatnonzero(np.diff(np.concatenate([[False], clear, [False]])))
    return list(zip(values[edges[::2]].tolist(), values[edges[1::2] - 1].tolist(), strict=True))


def _heading_bands(clear: Array) -> list[tuple[float, float]]:
    if clear.all():
        return [(-math.pi, math.pi)]
    bands = _bands(_HEADINGS_RAD, clear)
    return [*bands[1:-1], (bands[-1][0], bands[0][1])] if clear[0] and clear[-1] else bands
