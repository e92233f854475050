"""The image-plane Kalman filter: where an object will be in the next frame, and how wide."""

import math

import numpy as np

from airwatch.engines.imaging.candidates import Candidate
from airwatch.engines.imaging.motion import Motion

# An object's agility in pixels goes with its size in pixels, so these are in its own widths.
_MANOEUVRE_PS3 = 10.0  # the spectral density of its acceleration against ours, squared
_FIRST_SPEED_PS = 5.0
_LEAST_WIDTH_PX = 12.0
_TURN_ERROR = 0.2  # of the camera's measured turn: a gimbal's angles may be only modelled
_SHAKE_PX2_PS, _UNKNOWN_SHAKE_PX2_PS = 60.0, 500.0
_GROWTH_PS = 0.06  # the variance of its log width
_COAST_S = 2.0  # speed that no sighting renews fades over this time


class ImageFilter:
    """Constant velocity against the sky. Points are x + iy; both axes share one covariance."""

    def __init__(self, first: Candidate) -> None:
        self.place, self.velocity = complex(first.x, first.y), 0j
        self._log_width, self._log_width_variance = math.log(first.width_px), first.width_sigma**2
        # Of place, of place with velocity, and of velocity.
        self._pp, self._pv, self._vv = place_variance(first), 0.0, (_FIRST_SPEED_PS * self._unit_px) ** 2
        self.unseen_s = 0.0

    @property
    def width_px(self) -> float:
        return math.exp(self._log_width)

    @property
    def sigma_px(self) -> float:
        return math.sqrt(self._pp)

    @property
    def _unit_px(self) -> float:
        return max(self.width_px, _LEAST_WIDTH_PX)

    def predict(self, motion: Motion, dt_s: float, jolt_px: float) -> None:
        """The camera's turn is applied as a rotation, not as the paper's shift, so it holds at any tilt and roll."""
        here = np.array([self.place, self.place + 1]).view(float).reshape(2, 2)
        carried, beside = (complex(x, y) for x, y in motion.carry(here).tolist())
        turned_px, noise = abs(carried - self.place), _MANOEUVRE_PS3 * self._unit_px**2 * dt_s
        self.velocity *= (beside - carried) * math.exp(-dt_s / _COAST_S * (self.unseen_s > 0))
        self.place = carried + self.velocity * dt_s
        shake = (_SHAKE_PX2_PS if motion.known else _UNKNOWN_SHAKE_PX2_PS) * dt_s + (
            _TURN_ERROR * turned_px
        ) ** 2
        self._pp += dt_s * (2 * self._pv + dt_s * self._vv) + noise * dt_s**2 / 3 + shake + jolt_px**2
        self._pv += dt_s * self._vv + noise * dt_s / 2
        self._vv += noise
        self._log_width_variance += _GROWTH_PS * dt_s
        self.unseen_s += dt_s

    def distance(self, seen: Candidate) -> float:
        """In standard deviations, squared. NaN once the camera has turned its back on the prediction."""
        return abs(complex(seen.x, seen.y) - self.place) ** 2 / (self._pp + place_variance(seen))

    def size_distance(self, seen: Candidate) -> float:
        error = math.log(seen.width_px) - self._log_width
        return error**2 / (self._log_width_variance + seen.width_sigma**2 + 0.05**2)

    def spread(self, seen: Candidate) -> float:
        """What to add to the distances, to compare filters of unequal certainty."""
        return 2 * math.log(self._pp + place_variance(seen))

    def correct(self, seen: Candidate) -> None:
        error, total = complex(seen.x, seen.y) - self.place, self._pp + place_variance(seen)
        place_gain, velocity_gain = self._pp / total, self._pv / total
        self.place += place_gain * error
        self.velocity += velocity_gain * error
        self._vv -= velocity_gain * self._pv
        self._pp, self._pv = (1 - place_gain) * self._pp, (1 - place_gain) * self._pv
        gain = self._log_width_variance / (self._log_width_variance + seen.width_sigma**2)
        self._log_width += gain * (math.log(seen.width_px) - self._log_width)
        self._log_width_variance *= 1 - gain
        self.unseen_s = 0.0


def place_variance(seen: Candidate) -> float:
    return 0.5**2 + (0.5 * seen.width_sigma * seen.width_px) ** 2
