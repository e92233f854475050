"""Raw samples made ready for the search: finite, of a workable size, without DC, and with their noise measured."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy import float32 as f32
from numpy import uintp as at

from airwatch.core.arrays import Floats32
from airwatch.engines.adsb.signal.compiling import entry
from airwatch.engines.adsb.signal.pulses import BLOCK

_QUIETEST = 0.02  # so small a share of blocks is free of frames even under the busiest sky
_QUIET_SPREAD = 2.3  # nearly every block of pure noise lies within this factor of those
_HEADROOM = 1e5  # over a typical float; more could overflow in the search
_FEW_BLOCKS = 64  # too few to measure, so the last measurements stand


class Levels(NamedTuple):
    """Of one chunk, after it was multiplied by `scale`."""

    scale: float = 1.0
    full_scale: float | None = None  # floats have none
    dc: complex = 0j
    noise: float = 0.0  # the power of a complex sample between frames
    clipped: float = 0.0  # the share of values at the converter's limits
    wild: float = 0.0  # the share of floats that are not finite, or absurdly far in size from the rest
    constant: bool = False

    @property
    def floor(self) -> float:
        """The noise, or if there is none, that of rounding."""
        return max(self.noise, 1e-6 if self.full_scale is None else 1 / 6)


def level(values: Floats32, source: np.dtype[Any], power: Floats32, last: Levels | None) -> Levels:
    """Prepare interleaved I and Q that were of type `source`, in place, and fill in the `power` of each block."""
    kept = last if len(power) < _FEW_BLOCKS else None
    scale, wild, full_scale, low, high = 1.0, 0.0, None, -math.inf, math.inf
    if source.kind == "f":
        scale, wild = _tame(values, kept.scale if kept else None)
    else:
        low, high = np.iinfo(source).min, np.iinfo(source).max
        full_scale = (high - low + 1) / 2
    sums = np.empty((3, len(power)), f32)
    clipped = _survey(values, f32(low), f32(high), sums) / len(values)
    mean_i, mean_q, variance = sums
    dc, noise = (kept.dc, kept.noise) if kept else _quiet(sums)
    samples = values.view(np.complex64)
    samples -= dc
    power[:] = variance + (mean_i - dc.real) ** 2 + (mean_q - dc.imag) ** 2
    return Levels(scale, full_scale, dc, noise, clipped, wild, constant=not variance.any())


def _tame(values: Floats32, scale: float | None) -> tuple[float, float]:
    """Bring floats of any size to about 1. Returns the factor, and the share that were wild."""
    sizes = np.abs(values[::61])
    sound = np.sort(sizes[np.isfinite(sizes) & (sizes > 0)])
    if scale is None:
        # A signal with next to no noise is scaled by its frames instead.
        typical = max(float(sound[len(sound) // 2]), float(sound[-4]) / 1e3) if len(sound) > 4 else 1.0
        scale = 2.0 ** -max(round(math.log2(typical)), -120)
    limit = min(_HEADROOM / scale, float(np.finfo(f32).max))
    wild = np.count_nonzero(~np.isfinite(sizes)) + np.count_nonzero(sound < limit * 1e-30)
    values[~np.isfinite(values)] = 0
    np.clip(values, -limit, limit, out=values)
    values *= f32(scale)
    return scale, float(wild / len(sizes))


def _quiet(sums: Floats32) -> tuple[complex, float]:
    """DC and noise, from the quiet blocks alone, since a frame on the tuned frequency looks like DC."""
    variance = sums[2]
    live = variance > 0
    if np.count_nonzero(live) > len(live) / 2:  # then the rest is a dropout, not the sky
        rank = int(_QUIETEST * len(live)) + len(live) - np.count_nonzero(live)
        quiet = live & (variance <= _QUIET_SPREAD * np.partition(variance, rank)[rank])
    else:
        quiet = ~live
    i, q, noise = (sums @ quiet.astype(f32) / np.count_nonzero(quiet)).tolist()
    return complex(i, q), noise * BLOCK / (BLOCK - 1)


@entry
def _survey(values: Floats32, low: f32, high: f32, sums: Floats32) -> int:
    """Fill in the mean I, the mean Q and the variance of each block. Returns how many values are at the limits."""
    clipped = 0
    for block in range(sums.shape[1]):
        first = 2 * BLOCK * block
        origin_i, origin_q = values[at(first)], values[at(first + 1)]  # keeps rounding out of the variance
        i = q = energy = limits = f32(0)
        for n in range(BLOCK):
            a, b = values[at(first + 2 * n)], values[at(first + 2 * n + 1)]
            limits += f32((a <= low) | (a >= high)) + f32((b <= low) | (b >= high))
            a, b = a - origin_i, b - origin_q
            i, q, energy = i + a, q + b, energy + a * a + b * b
        i, q = i / f32(BLOCK), q / f32(BLOCK)
        sums[0, block], sums[1, block] = origin_i + i, origin_q + q
        sums[2, block] = energy / f32(BLOCK) - i * i - q * q
        clipped += int(limits)
    return clipped
