"""Time to contact from the growth of an image: a Kalman filter on the logarithm of size, and its rate.

It is kept apart from the bearing filter because an image smaller than the lens's blur does not grow, and
would there pass for proof that the range is steady.
"""

import numpy as np

from airwatch.core.arrays import Array, Floats
from airwatch.fusion.tracker.rows import Rows

_SIZE_SIGMA = 0.08  # of the size, beside half a pixel
_ERROR_LASTS_S = 0.15  # a box is wrong in the same way for several frames
_RECENT_S, _SWING_LASTS_S, _SCATTER_MEMORY_S = 0.4, 1.0, 1.5
_ASPECT_NOISE = 0.015**2  # per second: an aircraft that turns changes size too
_RATE_NOISE = 0.002**2
_FIRST_RATE_SIGMA_PS = 0.15
_FASTEST_PS = 2.0


class Growth(Rows):
    log_size: Floats
    rate_ps: Floats  # the inverse of the time to contact
    size_variance: Floats
    cross: Floats
    rate_variance: Floats
    # A running mean of the measured logarithms, and their mean square about it. The filter's own residuals
    # would not do: it would take its errors for noise, and stop listening.
    recent: Floats
    scatter: Floats

    @classmethod
    def start(cls, size: Floats) -> "Growth":
        zero = np.zeros(len(size))
        return cls(
            np.log(size),
            zero,
            zero + 1.0,
            zero.copy(),
            zero + _FIRST_RATE_SIGMA_PS**2,
            np.log(size),
            zero.copy(),
        )

    def predict(self, dt_s: float) -> None:
        # At a steady closing speed the time to contact falls by a second each second, until it is all but over.
        rate = self.rate_ps
        gain = np.where(rate < _FASTEST_PS, 1 / np.maximum(1 - rate * dt_s, 0.5), 1.0)
        self.log_size = np.minimum(self.log_size + rate * dt_s, 5.0)
        self.size_variance = self.size_variance + dt_s * (
            2 * self.cross + dt_s * self.rate_variance + _ASPECT_NOISE
        )
        self.rate_ps = rate * gain
        gain = np.maximum(gain, 1)  # an image that shrank a moment ago is no proof that it will not grow
        self.cross = (self.cross + dt_s * self.rate_variance) * gain**2
        self.rate_variance = self.rate_variance * gain**4 + dt_s * (_RATE_NOISE + 0.05 * np.abs(rate) ** 3)

    def correct(self, rows: Array, size: Floats, pixel: float, dt_s: float) -> None:
        variance, cross = self.size_variance[rows], self.cross[rows]
        residual = np.log(size) - self.log_size[rows]
        swing = np.log(size) - self.recent[rows]
        self.recent[rows] += swing * min(dt_s / _RECENT_S, 1.0)
        self.scatter[rows] += (swing**2 - self.scatter[rows]) * min(dt_s / _SCATTER_MEMORY_S, 0.2)
        # A real image's size can swing severalfold as glints and wing beats come and go. Trust it that much less.
        plain = _SIZE_SIGMA**2 + (0.5 * pixel / np.exp(self.recent[rows])) ** 2
        excess = np.maximum(self.scatter[rows] - 1.5 * plain - (_RECENT_S * self.rate_ps[rows]) ** 2, 0)
        dt_s = max(dt_s, 1e-3)
        noise = plain * max(1.0, _ERROR_LASTS_S / dt_s) + excess * max(1.0, _SWING_LASTS_S / dt_s)
        total = np.maximum(variance + noise, residual**2 / 9)  # two blobs that touch are not one that grew
        self.log_size[rows] += variance / total * residual
        self.rate_ps[rows] = np.clip(self.rate_ps[rows] + cross / total * residual, -_FASTEST_PS, _FASTEST_PS)
        self.size_variance[rows] -= variance * variance / total
        self.cross[rows] -= variance * cross / total
        self.rate_variance[rows] -= cross * cross / total
