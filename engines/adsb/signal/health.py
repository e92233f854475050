"""Whether a stream could show an aircraft at all. A quiet sky could; a dead, misread or mistimed stream could not."""

import math
from typing import Literal, NamedTuple

import numpy as np

from airwatch.core.arrays import Array, Floats32
from airwatch.engines.adsb.signal.levels import Levels
from airwatch.engines.adsb.signal.pulses import BLOCK
from airwatch.engines.adsb.signal.search import Found, Searcher

_State = Literal["ok", "degraded", "blind"]

_RATES_HZ = (2_000_000, 2_400_000, 2_048_000)  # the last is not supported, but it is rtl_sdr's default
_FORMAT_PROOF_S, _RATE_PROOF_S = 0.6, 5  # how long a frame with good parity vouches for each
_CLIPPING_S, _BURST_S = 1.0, 30.0  # time constants
_MOST_CLIPPED = 0.02
_MOST_BURSTS = 10
_LOUDEST_DBFS = -9
_LEAST_NOISE = 0.2  # in steps of the converter, squared
_FORMAT = "check that it is IQ and that `format` (--format) is right"


class SignalStatus(NamedTuple):
    state: _State = "ok"
    reason: str | None = None
    readings: dict[str, float] = {}  # listed in docs/adsb-signal.md


class SignalMonitor:
    def __init__(self, rate_hz: float, blocks: int) -> None:
        self._rate_hz = rate_hz
        self._probes = {other: Searcher(other, blocks) for other in _RATES_HZ if other != rate_hz}
        self._unproven_s = math.inf
        self._true_rate_hz: int | None = None
        self._clipped: float | None = None
        self._bursts = 0.0  # that did not decode, since the last frame that did
        self._overloads = 0

    def judge(
        self, levels: Levels, found: list[Found], searcher: Searcher, iq: Array, power: Floats32
    ) -> SignalStatus:
        """After a chunk's search. `iq` and `power` hold what it left of the chunk."""
        elapsed_s = len(iq) / self._rate_hz
        clipped = 0.0 if levels.constant else levels.clipped
        before = clipped if self._clipped is None else self._clipped
        self._clipped = before + (clipped - before) * elapsed_s / _CLIPPING_S
        self._overloads += searcher.overloaded
        self._unproven_s += elapsed_s
        if any(frame.checked for frame in found):
            self._unproven_s, self._true_rate_hz, self._bursts = 0.0, None, 0.0

        verdict: tuple[_State, str | None] | None = None
        if levels.wild > 0.2 and self._unproven_s:
            verdict = "blind", f"The samples are not sensible numbers; {_FORMAT}."
        elif levels.constant and self._unproven_s:
            verdict = "blind", "The samples never change; check the receiver."
        elif self._unproven_s > _FORMAT_PROOF_S:
            verdict = _misread(levels, iq, power)
            if not verdict and self._unproven_s > _RATE_PROOF_S:
                verdict = self._mistimed(levels, searcher, iq, power)
            if not verdict and levels.full_scale and levels.noise < _LEAST_NOISE:
                verdict = (
                    "degraded",
                    "The receiver hears not even noise; raise the gain and check the antenna.",
                )
        state, reason = verdict or self._strained(levels, searcher)

        readings = {"clipped_share": round(self._clipped, 5), "search_overloads": self._overloads}
        if levels.noise > 0:
            readings["noise_floor_dbfs"] = round(_noise_dbfs(levels), 1)
        return SignalStatus(state, reason, readings)

    def _mistimed(
        self, levels: Levels, searcher: Searcher, iq: Array, power: Floats32
    ) -> tuple[_State, str] | None:
        loud = power > 8 * levels.floor
        long = loud[:-3] & loud[1:-2] & loud[2:-1] & loud[3:]  # outlasts a Mode A/C reply or a DME pair
        bursts = np.count_nonzero(long[1:] & ~long[:-1])
        self._bursts = self._bursts * math.exp(-len(iq) / self._rate_hz / _BURST_S) + int(bursts)
        if (bursts or searcher.tries) and not searcher.overloaded and self._true_rate_hz is None:
            for rate_hz, probe in self._probes.items():
                found = probe.search(iq.flatten(), power.copy(), np.full_like(power, levels.floor))
                if any(frame.checked for frame in found):
                    self._true_rate_hz = rate_hz
        if self._true_rate_hz:
            fix = (
                "record at 2400000"
                if self._true_rate_hz == _RATES_HZ[-1]
                else "set `rate_hz` (--rate) to that"
            )
            return (
                "blind",
                f"The signal has {self._true_rate_hz} samples a second, not {self._rate_hz:.0f}; {fix}.",
            )
        if self._bursts > _MOST_BURSTS:
            return (
                "degraded",
                "Strong bursts arrive but none decodes; check the sample rate, format and tuning.",
            )
        return None

    def _strained(self, levels: Levels, searcher: Searcher) -> tuple[_State, str | None]:
        if (self._clipped or 0) > _MOST_CLIPPED:
            return "degraded", "The signal is clipping; lower the gain."
        if levels.wild > 0.01:
            return "degraded", "Some samples are not finite numbers; check what produces them."
        if searcher.overloaded:
            return "degraded", "There are more bursts than can be searched; check for interference."
        return "ok", None


def _noise_dbfs(levels: Levels) -> float:
    return 10 * math.log10(levels.noise) - 20 * math.log10(levels.full_scale or levels.scale)


def _misread(levels: Levels, iq: Array, power: Floats32) -> tuple[_State, str] | None:
    """A receiver's noise is small, centred, nearly white, and alike in I and Q. Other bytes are seldom all four."""
    if full := levels.full_scale:
        if levels.clipped > 0.2 or (levels.noise and _noise_dbfs(levels) > _LOUDEST_DBFS):
            return "blind", f"Noise fills the whole range; lower the gain, or {_FORMAT}."
        centre = complex(127.5, 127.5) if full == 128 else 0
        if abs(levels.dc - centre) > 0.3 * full:
            return "blind", f"The samples lie far from zero; {_FORMAT}."
        if levels.noise < 2:  # rounding shapes such faint noise
            return None
    quiet = np.flatnonzero(power <= np.partition(power, len(power) // 2)[len(power) // 2])
    noise = iq.view(np.complex64).reshape(-1, BLOCK)[quiet[:: len(quiet) // 32 + 1]]
    energy = np.vdot(noise, noise).real
    if len(noise) < 8 or not energy:
        return None
    if abs((noise * noise).sum()) > 0.6 * energy:
        return "blind", f"I and Q are not two sides of one signal; {_FORMAT}."
    if abs(np.vdot(noise[:, 1:], noise[:, :-1])) > 0.85 * energy:
        return "blind", f"The signal is too narrow to hold Mode S; check for interference, and {_FORMAT}."
    return None
