"""Time to contact from the growth of an image: a Kalman filter on the logarithm of size, and its rate.

It is kept apart from the bearing filter because an image smaller than the lens's blur does not grow, and
would there pass for proof that the range is steady.
"""

import numpy as np

from airwatch.core.arrays import Array, Floats
from airwatch.fusion.tracker.rows import Rows

_SIZE_SIGMA = 0.08  # of the size, beside half a pixel
_ERROR_LASTS_S = 0.15  # a box is wrong in the same way for several frames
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

    @classmethod
    def start(cls, size: Floats) -> "Growth":
        zero = np.zeros(len(size))
        return cls(np.log(size), zero, zero + 0.25, zero.copy(), zero + _FIRST_RATE_SIGMA_PS**2)

    def predict(self, dt_s: float) -> None:
        # At a steady closing speed the time to contact falls by a second each second, until it is all but over.
        rate = self.rate_ps
        gain = np.where(rate < _FASTEST_PS, 1 / np.maximum(1 - rate * dt_s, 0.5), 1.0)
        self.log_size = np.minimum(self.log_size + rate * dt_s, 5.0)
        self.size_variance = self.size_variance + dt_s * (
            2 * self.cross + dt_s * self.rate_variance + _ASPECT_NOISE
        )
        self.cross = (self.cross + dt_s * self.rate_variance) * gain**2
        self.rate_variance = self.rate_variance * gain**4 + dt_s * (_RATE_NOISE + 0.05 * np.abs(rate) ** 3)
        self.rate_ps = rate * gain

    def correct(self, rows: Array, size: Floats, pixel: float, dt_s: float) -> None:
        noise = (_SIZE_SIGMA**2 + (0.5 * pixel / size) ** 2) * max(1.0, _ERROR_LASTS_S / max(dt_s, 1e-3))
        variance, cross = self.size_variance[rows], self.cross[rows]
        residual = np.log(size) - self.log_size[rows]
        total = np.maximum(variance + noise, residual**2 / 9)  # two blobs that touch are not one that grew
        self.log_size[rows] += variance / total * residual
        self.rate_ps[rows] = np.clip(self.rate_ps[rows] + cross / total * residual, -_FASTEST_PS, _FASTEST_PS)
        self.size_variance[rows] -= variance * variance / total
        self.cross[rows] -= variance * cross / total
        self.rate_variance[rows] -= cross * cross / total
