"""A gimbal's angles: as it measured them, or, for servos that report nothing, from a model of their lag."""

import math

from msgspec.structs import replace

from airwatch.core.clock import MS, SECOND
from airwatch.core.observations.base import Cue
from airwatch.core.observations.gimbal import GimbalObservation, GimbalReading
from airwatch.core.samples import Sample, unpack
from airwatch.core.settings.gimbal import GimbalSettings
from airwatch.engines.base import Engine

_PULSE_DELAY_NS = 10 * MS  # a new width waits half a frame of 20 ms, on average
_LAG_DOUBT = 0.3  # of the way that a servo has still to go
_GAP_NS = 500 * MS  # after this silence it may have lost power, and drooped


class GimbalEngine(Engine):
    def __init__(self, settings: GimbalSettings) -> None:
        self._lag_s = settings.lag_s
        widest_deg = max(high - low for low, high in (settings.pan_deg, settings.tilt_deg))
        self._settling_ns = round((widest_deg / settings.max_rate_dps + 5 * settings.lag_s) * SECOND)
        self._t_ns: int | None = None
        self._settled_ns = 0
        self._tilt_rad = self._pan_rad = 0.0

    def observe(self, sample: Sample, cue: Cue) -> GimbalObservation:
        reading, t_ns = unpack(sample.data, GimbalReading), sample.t_ns
        if reading.measured:
            return GimbalObservation(t_ns=t_ns, reading=reading)
        _, tilt_rad, pan_rad = reading.euler_rad
        if self._t_ns is None or t_ns - self._t_ns > _GAP_NS:
            self._settled_ns, left = t_ns + self._settling_ns, 0.0
        else:
            left = math.exp(-max(t_ns - self._t_ns, 0) / SECOND / self._lag_s)
        self._t_ns = t_ns
        tilt_to_go, pan_to_go = left * (tilt_rad - self._tilt_rad), left * (pan_rad - self._pan_rad)
        self._tilt_rad, self._pan_rad = tilt_rad - tilt_to_go, pan_rad - pan_to_go
        if t_ns < self._settled_ns:
            return GimbalObservation(t_ns=t_ns, state="blind", reason="its servos may still be on their way")
        return GimbalObservation(
            t_ns=t_ns + _PULSE_DELAY_NS,
            reading=replace(reading, euler_rad=(0.0, self._tilt_rad, self._pan_rad)),
            sigma_rad=_LAG_DOUBT * math.hypot(tilt_to_go, pan_to_go),
        )
