"""Interacting multiple models for a batch of tracks, with a probabilistic-data-association update.

A state starts with three positions and their three rates. A measurement is three numbers, linear in the
state. A mode of probability zero is skipped everywhere, and its numbers mean nothing.
"""

import math
from typing import NamedTuple

import numpy as np

from airwatch.core.arrays import Array, Floats, kernel
from airwatch.fusion.tracker.rows import Rows

MODES = 3
_NEGLIGIBLE = 1e-9
_SAME_MODE = np.eye(MODES)


class Forecast(NamedTuple):
    """What each mode of each track expects to measure."""

    value: Floats  # track, mode, 3
    covariance: Floats  # track, mode, 3, 3
    cross: Floats  # track, mode, 3, state: H P


class Fit(NamedTuple):
    """How measurements fit the tracks that they are paired with. Pairs are sorted by track."""

    track: Array
    distance2: Floats  # pair, mode: Mahalanobis, squared
    density: Floats  # pair, mode: the likelihood times the mode's probability
    pull: Floats  # pair, mode, 3: the inverse of the residual's covariance, times the residual
    inverse: Floats  # pair, mode, 3, 3


class Imm(Rows):
    mean: Floats  # track, mode, state
    covariance: Floats  # track, mode, state, state
    probability: Floats  # track, mode

    @classmethod
    def start(cls, mean: Floats, covariance: Floats, probability: Floats) -> "Imm":
        """Tracks whose modes all begin alike."""
        return cls(
            mean[:, None].repeat(MODES, 1),
            covariance[:, None].repeat(MODES, 1),
            probability[None].repeat(len(mean), 0),
        )

    def mixed(self, dt_s: Floats, dwell_s: Floats, share: Floats) -> "Imm":
        """After each mode, lasting `dwell_s` on average, may have given way to one drawn by `share`."""
        stay = np.exp(dt_s[:, None] / -dwell_s) * self.probability
        flow = share[..., None] * (self.probability - stay)[:, None] + stay[:, None] * _SAME_MODE
        return self._blend(flow)

    def combined(self) -> tuple[Floats, Floats]:
        """One mean and covariance for each track."""
        one = self._blend(self.probability.reshape(-1, 1, MODES))
        return one.mean[:, 0], one.covariance[:, 0]

    def centre(self) -> Floats:
        return np.asarray((self.probability[:, None] @ self.mean)[:, 0])

    def propagate(self, matrix: Floats, shift: Floats, noise: Floats, dt_s: Floats) -> None:
        """x = matrix x + shift, given for each mode or once for all. `noise` is each state's spectral density."""
        scratch = np.empty((self.mean.shape[2] + 1, self.mean.shape[2]))
        _propagate(self.mean, self.covariance, self.probability, matrix, shift, noise, dt_s, scratch)

    def rotate(self, rows: Array | slice, rotation: Floats) -> None:
        """Express positions and rates in other axes."""
        matrix = np.eye(self.mean.shape[2])
        matrix[:3, :3] = matrix[3:6, 3:6] = rotation
        self.mean[rows] = self.mean[rows] @ matrix.T
        self.covariance[rows] = matrix @ self.covariance[rows] @ matrix.T

    def forecast(self, matrix: Floats) -> Forecast:
        """`matrix` turns a state into a measurement, for each track or once for all."""
        count, _, size = self.mean.shape
        forecast = Forecast(
            np.zeros((count, MODES, 3)), np.zeros((count, MODES, 3, 3)), np.zeros((count, MODES, 3, size))
        )
        _forecast(self.mean, self.covariance, self.probability, matrix, *forecast)
        return forecast

    def fit(self, forecast: Forecast, track: Array, values: Floats, noises: Floats) -> Fit:
        shape = (len(track), MODES)
        fit = Fit(
            track, np.full(shape, np.inf), np.zeros(shape), np.zeros((*shape, 3)), np.zeros((*shape, 3, 3))
        )
        _fit(self.probability, forecast.value, forecast.covariance, values, noises, *fit)
        return fit

    def correct(self, forecast: Forecast, fit: Fit, weight: Floats, unseen: Floats) -> None:
        """A pair counts as `weight` times its density, against its track's `unseen` for no measurement."""
        count, _, size = self.mean.shape
        total = self.probability * unseen[:, None]
        pull, spread = np.zeros((count, MODES, 3)), np.zeros((count, MODES, 3, 3))
        _gather(fit.track, fit.density * weight[:, None], fit.pull, fit.inverse, total, pull, spread)
        _correct(self.mean, self.covariance, forecast.cross, total, pull, spread, np.empty((3, size)))
        self.probability = total / total.sum(1, keepdims=True)

    def _blend(self, flow: Floats) -> "Imm":
        count, modes, _ = flow.shape
        size = self.mean.shape[2]
        out = Imm(
            np.zeros((count, modes, size)), np.zeros((count, modes, size, size)), np.zeros((count, modes))
        )
        _blend(self.mean, self.covariance, flow, out.mean, out.covariance, out.probability)
        return out


@kernel
def _blend(x: Floats, p: Floats, flow: Floats, new_x: Floats, new_p: Floats, total: Floats) -> None:
    size = x.shape[2]
    for t in range(len(x)):
        for to in range(flow.shape[1]):
            mass = flow[t, to, 0] + flow[t, to, 1] + flow[t, to, 2]
            if mass < _NEGLIGIBLE:
                continue
            total[t, to] = mass
            a, b, c = flow[t, to, 0] / mass, flow[t, to, 1] / mass, flow[t, to, 2] / mass
            for i in range(size):
                new_x[t, to, i] = a * x[t, 0, i] + b * x[t, 1, i] + c * x[t, 2, i]
            for i in range(size):
                centre = new_x[t, to, i]
                da, db, dc = a * (x[t, 0, i] - centre), b * (x[t, 1, i] - centre), c * (x[t, 2, i] - centre)
                for j in range(i + 1):
                    value = a * p[t, 0, i, j] + b * p[t, 1, i, j] + c * p[t, 2, i, j]
                    value += da * x[t, 0, j] + db * x[t, 1, j] + dc * x[t, 2, j]  # da, db and dc sum to zero
                    new_p[t, to, i, j] = new_p[t, to, j, i] = value


@kernel
def _propagate(
    x: Floats,
    p: Floats,
    probability: Floats,
    f: Floats,
    shift: Floats,
    noise: Floats,
    dt_s: Floats,
    fp: Floats,
) -> None:
    size = x.shape[2]
    for t in range(len(x)):
        dt = dt_s[t]
        for m in range(MODES):
            if probability[t, m] == 0:
                continue
            model = m % f.shape[1]
            for i in range(size):
                fp[size, i] = shift[t, model, i]
                for j in range(size):
                    fp[i, j] = 0.0
                for k in range(size):
                    factor = f[t, model, i, k]
                    if factor != 0:
                        fp[size, i] += factor * x[t, m, k]
                        for j in range(size):
                            fp[i, j] += factor * p[t, m, k, j]
            for i in range(size):
                x[t, m, i] = fp[size, i]
                for j in range(i + 1):
                    value = 0.0
                    for k in range(size):
                        value += f[t, model, i, k] * fp[j, k]
                    p[t, m, i, j] = p[t, m, j, i] = value
                p[t, m, i, i] += noise[t, m, i] * dt
            for i in range(3):  # white acceleration moves the position too
                half = noise[t, m, i + 3] * dt * dt / 2
                p[t, m, i, i] += half * dt * 2 / 3
                p[t, m, i, i + 3] = p[t, m, i + 3, i] = p[t, m, i, i + 3] + half


@kernel
def _forecast(x: Floats, p: Floats, probability: Floats, h: Floats, z: Floats, s: Floats, hp: Floats) -> None:
    size = x.shape[2]
    for t in range(len(x)):
        model = t % len(h)
        for m in range(MODES):
            if probability[t, m] == 0:
                continue
            for i in range(z.shape[2]):
                for k in range(size):
                    factor = h[model, i, k]
                    if factor != 0:
                        z[t, m, i] += factor * x[t, m, k]
                        for j in range(size):
                            hp[t, m, i, j] += factor * p[t, m, k, j]
                for j in range(i + 1):
                    value = 0.0
                    for k in range(size):
                        value += hp[t, m, i, k] * h[model, j, k]
                    s[t, m, i, j] = s[t, m, j, i] = value


@kernel
def _fit(
    probability: Floats,
    expected: Floats,
    s: Floats,
    z: Floats,
    r: Floats,
    track: Array,
    distance2: Floats,
    density: Floats,
    pull: Floats,
    inverse: Floats,
) -> None:
    for n in range(len(track)):
        t = track[n]
        for m in range(MODES):
            a, b, c = s[t, m, 0, 0] + r[n, 0, 0], s[t, m, 0, 1] + r[n, 0, 1], s[t, m, 0, 2] + r[n, 0, 2]
            d, e, f = s[t, m, 1, 1] + r[n, 1, 1], s[t, m, 1, 2] + r[n, 1, 2], s[t, m, 2, 2] + r[n, 2, 2]
            determinant = a * (d * f - e * e) + b * (c * e - b * f) + c * (b * e - c * d)
            if probability[t, m] == 0 or not determinant > 0:
                continue
            inverse[n, m, 0, 0] = (d * f - e * e) / determinant
            inverse[n, m, 1, 1] = (a * f - c * c) / determinant
            inverse[n, m, 2, 2] = (a * d - b * b) / determinant
            inverse[n, m, 0, 1] = inverse[n, m, 1, 0] = (c * e - b * f) / determinant
            inverse[n, m, 0, 2] = inverse[n, m, 2, 0] = (b * e - c * d) / determinant
            inverse[n, m, 1, 2] = inverse[n, m, 2, 1] = (b * c - a * e) / determinant
            total = 0.0
            for i in range(z.shape[1]):
                for j in range(z.shape[1]):
                    pull[n, m, i] += inverse[n, m, i, j] * (z[n, j] - expected[t, m, j])
                total += pull[n, m, i] * (z[n, i] - expected[t, m, i])
            distance2[n, m] = total
            density[n, m] = probability[t, m] * math.exp(-total / 2) / math.sqrt(math.tau**3 * determinant)


@kernel
def _gather(
    track: Array, weight: Floats, pull: Floats, inverse: Floats, total: Floats, mean: Floats, spread: Floats
) -> None:
    for n in range(len(track)):
        t = track[n]
        for m in range(weight.shape[1]):
            total[t, m] += weight[n, m]
            for i in range(pull.shape[2]):
                mean[t, m, i] += weight[n, m] * pull[n, m, i]
                for j in range(pull.shape[2]):
                    spread[t, m, i, j] += weight[n, m] * (pull[n, m, i] * pull[n, m, j] - inverse[n, m, i, j])


@kernel
def _correct(
    x: Floats, p: Floats, hp: Floats, total: Floats, pull: Floats, spread: Floats, gain: Floats
) -> None:
    """The moments of the mixture of Kalman updates: x += (HP)' a, and P += (HP)' (E[a a' - 1/S] - a a') HP."""
    size = x.shape[2]
    for t in range(len(x)):
        for m in range(MODES):
            if total[t, m] < 1e-200 or spread[t, m, 0, 0] == 0:
                continue
            scale = 1 / total[t, m]
            for k in range(len(gain)):
                mean = pull[t, m, k] * scale
                a = (spread[t, m, k, 0] - mean * pull[t, m, 0]) * scale
                b = (spread[t, m, k, 1] - mean * pull[t, m, 1]) * scale
                c = (spread[t, m, k, 2] - mean * pull[t, m, 2]) * scale
                for i in range(size):
                    x[t, m, i] += mean * hp[t, m, k, i]
                    gain[k, i] = a * hp[t, m, 0, i] + b * hp[t, m, 1, i] + c * hp[t, m, 2, i]
            for i in range(size):
                a, b, c = hp[t, m, 0, i], hp[t, m, 1, i], hp[t, m, 2, i]
                for j in range(i + 1):
                    value = p[t, m, i, j] + a * gain[0, j] + b * gain[1, j] + c * gain[2, j]
                    p[t, m, i, j] = p[t, m, j, i] = value
