"""The last word on where a gimbal is sent: within its travel, and no faster than its limit."""

import math

from airwatch.core.clock import SECOND
from airwatch.core.observations.base import Aim
from airwatch.core.settings.gimbal import GimbalSettings

READING_BYTES = 128

_LONGEST_STEP_S = 0.1  # also the longest that an aim is carried on, should fusion stall


class Slew:
    def __init__(self, settings: GimbalSettings) -> None:
        self._travel_rad, self._rate_radps = settings.travel_rad, math.radians(settings.max_rate_dps)
        self._t_ns: int | None = None
        self.angles_rad = [math.radians(angle) for angle in settings.park_deg]  # pan and tilt

    def step(self, t_ns: int, aim: Aim | None) -> list[float]:
        """With no aim it stays where it is."""
        step_s = 0.0 if self._t_ns is None else min((t_ns - self._t_ns) / SECOND, _LONGEST_STEP_S)
        self._t_ns, reach_rad = t_ns, self._rate_radps * step_s
        for axis, (low, high) in enumerate(self._travel_rad):
            wanted = now = self.angles_rad[axis]
            if aim is not None:
                age_s = min(max(t_ns - aim.t_ns, 0) / SECOND, _LONGEST_STEP_S)
                wanted = aim.angles_rad[axis] + aim.rates_radps[axis] * age_s
            if math.isfinite(wanted):
                self.angles_rad[axis] = min(max(wanted, now - reach_rad), now + reach_rad)
            self.angles_rad[axis] = min(max(self.angles_rad[axis], low), high)
        return self.angles_rad
