"""What an object is, settled over its trail.

Calling an aircraft a bird silences an alert. So `bird` takes a second or more of evidence on an
object large enough to have a shape, and lapses when that evidence stops.
"""

import math
from collections import deque
from collections.abc import Callable, Sequence
from statistics import median

import numpy as np

from airwatch.core.arrays import Floats
from airwatch.engines.imaging.candidates import CLASSES
from airwatch.engines.imaging.outline import Outline

_BIRD = CLASSES.index("bird")
_WINDOW_S = 1.2
_MAX_SIGHTINGS = 128
_MIN_SIGHTINGS = 9
_SHARE_MEMORY_S = 1.5
_NAMED_SHARE = 0.6
_HALF_BEAT_S = 0.1  # wings beat two to eight times a second
_BIRD_HOLD_S = 3.0  # between bursts of wingbeats a bird glides
_CLEAR_SIGMA = 20.0
# A bird must flutter as well as look like one: outlines alone make birds of some aircraft.
_FLUTTER, _FLUTTERING_SHARE, _FLUTTERING_PX = 0.11, 0.45, 4.0


Wingbeats = Callable[[Sequence[float], Sequence[float]], bool]  # from times and log fluxes


def flutters(times_s: Sequence[float], log_fluxes: Sequence[float]) -> bool:
    """Wings change how much of a bird shows; vibration only smears an aircraft. Noise shows at any lag."""
    lag = max(round(_HALF_BEAT_S * (len(times_s) - 1) / (times_s[-1] - times_s[0])), 1)
    return _wobble(log_fluxes, lag) - _wobble(log_fluxes, 1) >= _FLUTTER


class Namer:
    def __init__(self) -> None:
        self._shares: Floats = np.zeros(len(CLASSES))
        self._recent = deque[tuple[float, float, float, float]](maxlen=_MAX_SIGHTINGS)
        self._count, self._first_s, self._bird_until_s = 0, math.inf, -math.inf

    def name(self, t_s: float, shares: Floats, outline: Outline, beats: Wingbeats = flutters) -> str:
        """Take in one more sighting, with the verifier's share for each class."""
        recent, self._count, self._first_s = self._recent, self._count + 1, min(self._first_s, t_s)
        weight = max(1 / self._count, min((t_s - recent[-1][0]) / _SHARE_MEMORY_S, 0.1) if recent else 1)
        self._shares += weight * (shares - self._shares)
        recent.append((t_s, math.log(max(outline.flux, 1e-3)), outline.length_px, outline.contrast_sigma))
        while recent[0][0] < t_s - _WINDOW_S:
            recent.popleft()
        if self._shares[_BIRD] < _FLUTTERING_SHARE:
            self._bird_until_s = -math.inf
        elif t_s - self._first_s >= _WINDOW_S and len(recent) >= _MIN_SIGHTINGS and self._shows_a_bird(beats):
            self._bird_until_s = t_s + _BIRD_HOLD_S
        if t_s <= self._bird_until_s:
            return "bird"
        best = int(self._shares.argmax())
        return CLASSES[best] if best != _BIRD and self._shares[best] >= _NAMED_SHARE else "unknown"

    def _shows_a_bird(self, beats: Wingbeats) -> bool:
        times_s, log_fluxes, lengths_px, contrasts = zip(*self._recent, strict=True)
        length_px, span_s = median(lengths_px), times_s[-1] - times_s[0]
        if median(contrasts) < _CLEAR_SIGMA or length_px < _FLUTTERING_PX or span_s < 0.8 * _WINDOW_S:
            return False
        return beats(times_s, log_fluxes)


def _wobble(values: Sequence[float], lag: int) -> float:
    """How far a value typically lies from the mean of those `lag` before and after it."""
    return median(
        abs(b - (a + c) / 2) for a, b, c in zip(values, values[lag:], values[2 * lag :], strict=False)
    )
