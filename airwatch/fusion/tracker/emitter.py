"""The filter of one aircraft that broadcasts.

It works in a plane that follows the aircraft, with the aircraft's own kind of altitude, so it needs nothing
from own-ship and no fault of own-ship's can upset it.
"""

import math
import statistics
from collections import deque

import numpy as np

from airwatch.core.arrays import Floats
from airwatch.core.clock import SECOND
from airwatch.core.observations.adsb import AdsbReport, Position, Velocity
from airwatch.fusion.tracker import motion
from airwatch.fusion.tracker.earth import Plane
from airwatch.fusion.tracker.imm import Fit, Forecast, Imm
from airwatch.fusion.tracker.scans import UNJUDGED_S

STALE_NS = 60 * SECOND  # a position, height or velocity older than this is unknown
_GATE = 36.0  # squared distance, in the mode that fits best
_SPEED_SIGMA_MPS, _CLIMB_SIGMA_MPS = 150.0, 5.0
_ENCODING_SIGMA_M, _HEIGHT_SIGMA_M, _CLIMB_REPORT_SIGMA_MPS = 3.0, 6.0, 1.5
_TIMING_SIGMA_S = 0.25  # from the fix to the squitter, which DO-260B lets be -0.2 to 0.4 s
_LATE_NOISE = 8.0  # m2/s3, over the time by which a measurement is late
_PLANE_REACH_M, _PLANE_TWIST_RAD = 2000.0, 0.002  # near a pole, north swings round within metres
_HEIGHT_DOUBTED_NS = 5 * SECOND  # after this much steady disagreement, it is the filter that is wrong
_ONLY = np.zeros(1, int)
_NORTH_EAST, _DOWN = [0, 1], [2]


class Emitter:
    def __init__(self, key: int, report: AdsbReport) -> None:
        self.key, self.report = key, report
        self.confirmed = True  # a stray position is not, until others follow it
        self.urgency_s = UNJUDGED_S
        self.born_ns = report.t_ns
        self.t_ns: int | None = None  # of the filter
        self.imm = _blank()
        self.plane: Plane | None = None
        self.position: Position | None = None  # the newest that was used
        self.positions = 0
        self.velocity: Velocity | None = None
        self.height_ns: int | None = None
        self.by_pressure = True
        self.offset_m: float | None = None  # ellipsoid height less pressure altitude
        self._offsets_m: deque[float] = deque(maxlen=5)
        self._heights = 0
        self._doubts: list[tuple[int, float]] = []  # the first and the last of a run of refused heights

    def misfit(self, position: Position) -> float:
        """Below 1 if the position could be this aircraft's."""
        if self.plane is None or self.position is None or position.t_ns - self.position.t_ns > STALE_NS:
            return 0.999
        return self._try_position(position, Plane(position.lat_deg, position.lon_deg))[0]

    def add_position(self, position: Position, *, restart: bool = False) -> bool:
        """False if it lies outside the gate."""
        there = Plane(position.lat_deg, position.lon_deg)
        if restart or self.position is None or position.t_ns - self.position.t_ns > STALE_NS:
            self._advance(position.t_ns)
            self.plane = there
            self._restart(_NORTH_EAST, 0.0, 1e8)
            if not self._has_told_velocity(position.t_ns):
                self._restart([3, 4], 0.0, _SPEED_SIGMA_MPS**2)
        if not self._accept(position.t_ns, *self._try_position(position, there)):
            return False
        self.positions += 1
        if self.position is None or position.t_ns > self.position.t_ns:
            self.position = position
        assert self.plane is not None
        offset_m = self.plane.offset_m(there)
        north, east, _ = (self.plane.ecef_from_ned[:, 0] @ there.ecef_from_ned).tolist()
        if math.hypot(*offset_m) > _PLANE_REACH_M or abs(math.atan2(east, north)) > _PLANE_TWIST_RAD:
            self.imm.mean[:, :, :2] -= offset_m
            self.imm.rotate(slice(None), np.array([[north, -east, 0], [east, north, 0], [0, 0, 1]]))
            self.plane = there
        return True

    def add_velocity(self, velocity: Velocity) -> bool:
        climbs = velocity.down_mps is not None
        matrix = np.eye(3, motion.SIZE, 3)
        matrix[2] *= climbs
        variance = velocity.sigma_mps**2 + 0.25
        noise = np.diag([variance, variance, variance + _CLIMB_REPORT_SIGMA_MPS**2])
        value = np.array([velocity.north_mps, velocity.east_mps, velocity.down_mps or 0.0])
        if not self._accept(velocity.t_ns, *self._try(velocity.t_ns, matrix, value, noise)):
            return False
        self.velocity = velocity
        return True

    def add_height(self, t_ns: int, pressure_m: float | None, ellipsoid_m: float | None) -> bool:
        height_m = ellipsoid_m if pressure_m is None else pressure_m
        assert height_m is not None
        if not math.isfinite(height_m + (ellipsoid_m or 0)):
            return False
        fresh = self.height_ns is not None and t_ns - self.height_ns < STALE_NS
        if fresh and self.by_pressure and pressure_m is None and self.offset_m is not None:
            height_m -= self.offset_m
        elif not fresh or self.by_pressure != (pressure_m is not None) or self._outvoted(t_ns, height_m):
            self._advance(t_ns)
            self._restart(_DOWN, -height_m, 1e6)
            if fresh or not self._has_told_velocity(t_ns):
                self._restart([5], float(self.imm.centre()[0, 5]) * fresh, _CLIMB_SIGMA_MPS**2)
            self.by_pressure, self._heights = pressure_m is not None, 0
            self._offsets_m.clear()
            self.offset_m = None
        matrix = np.zeros((3, motion.SIZE))
        matrix[2, 2] = 1
        trial = self._try(t_ns, matrix, np.array([0, 0, -height_m]), np.eye(3) * _HEIGHT_SIGMA_M**2)
        if not self._accept(t_ns, *trial):
            first = self._doubts[:1] if self._continues_doubt(t_ns, height_m) else []
            self._doubts = [*first, (t_ns, height_m)]
            return False
        self.height_ns, self._heights, self._doubts = t_ns, self._heights + 1, []
        if pressure_m is not None and ellipsoid_m is not None:
            self._offsets_m.append(ellipsoid_m - pressure_m)
            self.offset_m = statistics.median(self._offsets_m)
        return True

    def _has_told_velocity(self, t_ns: int) -> bool:
        return self.velocity is not None and t_ns - self.velocity.t_ns <= 5 * SECOND

    def _continues_doubt(self, t_ns: int, height_m: float) -> bool:
        return any(
            abs(height_m - last_m) < 40 + 30 * (t_ns - last_ns) / SECOND
            for last_ns, last_m in self._doubts[-1:]
        )

    def _outvoted(self, t_ns: int, height_m: float) -> bool:
        """Whether refused heights that agree with each other now outweigh those that were believed."""
        return self._continues_doubt(t_ns, height_m) and (
            self._heights < 2 or (len(self._doubts) > 1 and t_ns - self._doubts[0][0] > _HEIGHT_DOUBTED_NS)
        )

    def _try_position(self, position: Position, there: Plane) -> tuple[float, Imm, Forecast, Fit]:
        assert self.plane is not None
        matrix, value = np.eye(3, motion.SIZE), np.zeros(3)
        matrix[2, 2], value[:2] = 0, self.plane.offset_m(there)
        along_m = self.imm.centre()[0, 3:6] * (_TIMING_SIGMA_S, _TIMING_SIGMA_S, 0)
        noise = np.eye(3) * (position.sigma_m**2 + _ENCODING_SIGMA_M**2) + along_m * along_m[:, None]
        return self._try(position.t_ns, matrix, value, noise)

    def _try(
        self, t_ns: int, matrix: Floats, value: Floats, noise: Floats
    ) -> tuple[float, Imm, Forecast, Fit]:
        imm, late_s = self.imm, 0.0 if self.t_ns is None else (self.t_ns - t_ns) / SECOND
        if late_s < 0:
            imm = predicted(imm, np.array([-late_s]))
        elif late_s > 0:  # it measures the state as that was then, less surely for what has happened since
            of_position = matrix[:, :3].any()
            matrix[:, 3:6] -= late_s * matrix[:, :3]
            noise = noise + np.eye(3) * _LATE_NOISE * (late_s**3 / 3 if of_position else late_s)
        forecast = imm.forecast(matrix[None])
        fit = imm.fit(forecast, _ONLY, value[None], noise[None])
        return min(fit.distance2[0].tolist()) / _GATE, imm, forecast, fit

    def _accept(self, t_ns: int, misfit: float, imm: Imm, forecast: Forecast, fit: Fit) -> bool:
        if not misfit < 1:
            return False
        imm.correct(forecast, fit, np.ones(1), np.zeros(1))
        self.imm, self.t_ns = imm, t_ns if self.t_ns is None else max(t_ns, self.t_ns)
        return True

    def _advance(self, t_ns: int) -> None:
        if self.t_ns is not None and t_ns - self.t_ns > STALE_NS:
            self.imm, self.t_ns = _blank(), t_ns
        elif self.t_ns is not None and t_ns > self.t_ns:
            self.imm, self.t_ns = predicted(self.imm, np.array([(t_ns - self.t_ns) / SECOND])), t_ns

    def _restart(self, states: list[int], value: float, variance: float) -> None:
        self.imm.mean[:, :, states] = value
        self.imm.covariance[:, :, states] = self.imm.covariance[:, :, :, states] = 0
        self.imm.covariance[:, :, states, states] = variance


def predicted(imm: Imm, dt_s: Floats) -> Imm:
    # Recorded helicopters and airliners change their climb by 0.15 to 0.4 m2/s3, far less than their course.
    return motion.predicted(imm, dt_s, vertical_share=0.25)


def _blank() -> Imm:
    return motion.start(np.zeros((1, 3)), np.eye(3)[None], _SPEED_SIGMA_MPS, _CLIMB_SIGMA_MPS)
