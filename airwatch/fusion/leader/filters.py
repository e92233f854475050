"""Position, velocity and acceleration of a multirotor, from its positions."""

import math
from typing import Protocol

import numpy as np

from airwatch.core.arrays import Floats
from airwatch.fusion.tracker.imm import MODES, Imm

_SPEED_SIGMA_MPS, _ACCELERATION_SIGMA_MPS2 = 3.0, 2.0
_LONGEST_STEP_S = 0.25
_POSITION = np.eye(3, 9)[None].copy()
_ONLY = np.zeros(1, np.int64)


class LeaderFilter(Protocol):
    def advance(self, dt_s: float) -> None: ...

    def correct(self, position_m: Floats, covariance_m2: Floats, gate: float = math.inf) -> bool:
        """False, with nothing changed, if the squared Mahalanobis distance is beyond the gate."""

    def estimate(self) -> tuple[Floats, Floats]:
        """The mean of position, velocity and acceleration, and its covariance."""


# A multirotor hovers, cruises or manoeuvres. On each axis, jerk is noise less these shares of velocity and
# acceleration; the columns are for level flight and for climbing.
_VELOCITY_PULL_PS2 = np.array([[2.0, 2.0], [0.0, 0.1], [0.1, 0.3]])
_ACCELERATION_PULL_PS = np.array([[3.0, 3.0], [1.0, 1.5], [0.7, 1.0]])
_JERK_NOISE = np.array([[0.02, 0.05], [3.0, 0.3], [12.0, 5.0]])  # m2/s5
_DWELL_S = np.array([15.0, 5.0, 3.0])
_FIRST_GUESS = np.array([0.3, 0.4, 0.3])
_HOVER_SPEED_MPS = 0.7
_ORDERS = np.arange(6)


def _series() -> tuple[Floats, Floats]:
    """For each power of the time step: its term in each mode's transition matrix, and in its noise."""
    rates, noise = np.tile(np.eye(9, k=3), (MODES, 1, 1)), np.zeros((len(_ORDERS), MODES, 9, 9))
    for axis, column in enumerate((0, 0, 1)):
        rates[:, 6 + axis, 3 + axis] = -_VELOCITY_PULL_PS2[:, column]
        rates[:, 6 + axis, 6 + axis] = -_ACCELERATION_PULL_PS[:, column]
        for i, j in np.ndindex(3, 3):  # integrals of white jerk
            order, divisor = i + j + 1, math.factorial(i) * math.factorial(j)
            noise[order, :, 6 - 3 * i + axis, 6 - 3 * j + axis] = _JERK_NOISE[:, column] / (order * divisor)
    matrix = np.array([np.linalg.matrix_power(rates, n) / math.factorial(n) for n in _ORDERS.tolist()])
    return matrix.reshape(len(_ORDERS), -1), noise.reshape(len(_ORDERS), -1)


_MATRIX_TERMS, _NOISE_TERMS = _series()
_NOTHING = np.zeros((1, MODES, 9))


class MultipleModels:
    """The track manager's filter, with modes that know acceleration."""

    def __init__(self, position_m: Floats, covariance_m2: Floats) -> None:
        mean = np.concatenate([position_m, np.zeros(6)])
        covariance = np.diag(np.repeat([0.0, _SPEED_SIGMA_MPS**2, _ACCELERATION_SIGMA_MPS2**2], 3))
        covariance[:3, :3] = covariance_m2
        self._imm = Imm.start(mean[None], covariance[None], _FIRST_GUESS)

    def advance(self, dt_s: float) -> None:
        steps = math.ceil(dt_s / _LONGEST_STEP_S)
        for _ in range(steps):
            step_s, velocity = np.array([dt_s / steps]), self._imm.centre()[0, 3:6]
            hover = 0.6 * math.exp(velocity @ velocity / (-2 * _HOVER_SPEED_MPS**2))  # only what is slow can
            imm = self._imm.mixed(step_s, _DWELL_S, np.array([[hover, (1 - hover) / 2, (1 - hover) / 2]]))
            powers = step_s**_ORDERS
            imm.propagate((powers @ _MATRIX_TERMS).reshape(1, MODES, 9, 9), _NOTHING, _NOTHING, step_s)
            imm.covariance += (powers @ _NOISE_TERMS).reshape(MODES, 9, 9)
            self._imm = imm

    def correct(self, position_m: Floats, covariance_m2: Floats, gate: float = math.inf) -> bool:
        forecast = self._imm.forecast(_POSITION)
        fit = self._imm.fit(forecast, _ONLY, position_m[None], covariance_m2[None])
        if not (fit.distance2.min() <= gate and (total := fit.density.sum()) > 1e-280):
            return False
        self._imm.correct(forecast, fit, np.array([1 / total]), np.zeros(1))
        return True

    def estimate(self) -> tuple[Floats, Floats]:
        mean, covariance = self._imm.combined()
        return mean[0], covariance[0]


_QSS_NOISE = np.array([0, 0, 0, 0.7, 0.02, 0.05, 0.2, 0.001, 0.01])  # spectral density of each state


class QuasiSteady:
    """The leader-follower paper's EKF. Speed, path angle and azimuth change at steady rates.

    The angles mean nothing in a hover, so it is slow to leave one. Speed may go negative: holding it at
    zero makes that worse.
    """

    def __init__(self, position_m: Floats, covariance_m2: Floats) -> None:
        self._mean = np.concatenate([position_m, (0.5, 0, 0, 0, 0, 0)])
        self._covariance = np.diag(
            [0, 0, 0, _SPEED_SIGMA_MPS**2, 0.5, 3.0, _ACCELERATION_SIGMA_MPS2**2, 0.1, 0.3]
        )
        self._covariance[:3, :3] = covariance_m2

    def _jacobian(self) -> Floats:
        """Of velocity, by speed, path angle and azimuth."""
        speed, path, azimuth = self._mean[3:6].tolist()
        sp, cp, sa, ca = math.sin(path), math.cos(path), math.sin(azimuth), math.cos(azimuth)
        return np.array(
            [
                [cp * ca, -speed * sp * ca, -speed * cp * sa],
                [cp * sa, -speed * sp * sa, speed * cp * ca],
                [-sp, -speed * cp, 0.0],
            ]
        )

    def advance(self, dt_s: float) -> None:
        jacobian, matrix = self._jacobian(), np.eye(9) + dt_s * np.eye(9, k=3)
        matrix[:3, 3:6] = dt_s * jacobian
        self._mean[:3] += dt_s * self._mean[3] * jacobian[:, 0]
        self._mean[3:6] += dt_s * self._mean[6:]
        self._covariance = matrix @ self._covariance @ matrix.T + np.diag(dt_s * _QSS_NOISE)

    def correct(self, position_m: Floats, covariance_m2: Floats, gate: float = math.inf) -> bool:
        residual, inverse = (
            position_m - self._mean[:3],
            np.linalg.inv(self._covariance[:3, :3] + covariance_m2),
        )
        if not residual @ inverse @ residual <= gate:
            return False
        gain = self._covariance[:, :3] @ inverse
        self._mean += gain @ residual
        kept = np.eye(9) - gain @ _POSITION[0]
        self._covariance = kept @ self._covariance @ kept.T + gain @ covariance_m2 @ gain.T
        return True

    def estimate(self) -> tuple[Floats, Floats]:
        jacobian, matrix = self._jacobian(), np.eye(9)
        matrix[3:6, 3:6] = matrix[6:, 6:] = jacobian
        mean = np.concatenate([self._mean[:3], self._mean[3] * jacobian[:, 0], jacobian @ self._mean[6:]])
        return mean, matrix @ self._covariance @ matrix.T


FILTERS: dict[str, type[MultipleModels | QuasiSteady]] = {"imm": MultipleModels, "qss": QuasiSteady}
