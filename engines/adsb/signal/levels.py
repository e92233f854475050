"""Raw samples made ready for the search: finite, of a workable size, without DC, and with their noise measured."""

import math
from typing import NamedTuple

import numpy as np
from numpy import float32 as f32
from numpy import uintp as at

from airwatch.core.arrays import Floats32, kernel
from airwatch.engines.adsb.signal.pulses import BLOCK

_QUIETEST = 0.02  # so small a share of blocks is free of frames even under the busiest sky
_QUIET_SPREAD = 2.3  # nearly every block of pure noise lies within this factor of those
_HEADROOM = 1e5  # over a typical sample; anything larger would overflow once it is squared twice


class Levels(NamedTuple):
    noise: float  # the power of a complex sample between frames; 0 for a constant stream
    clipped: float  # the share of values at the converter's limits
    balance: float  # of the power, the share that is in I


def tame(values: Floats32) -> tuple[float, float]:
    """Scale floats of any size to about 1. Returns the factor, and the share of values that were not finite."""
    finite = np.isfinite(values)
    broken = 1 - np.count_nonzero(finite) / len(values)
    if broken:
        values[~finite] = 0
    sizes = np.abs(values[::61])
    sizes = sizes[sizes > 1e-36]
    typical = float(np.partition(sizes, len(sizes) // 2)[len(sizes) // 2]) if len(sizes) else 1.0
    scale = 2.0 ** -min(round(math.log2(typical)), 110)
    np.clip(values, -_HEADROOM / scale, _HEADROOM / scale, out=values)
    values *= f32(scale)
    return scale, broken


def level(values: Floats32, power: Floats32, low: float, high: float) -> Levels:
    """Remove the DC of interleaved I and Q in place, and fill in the `power` of each block."""
    sums = np.empty((3, len(power)), f32)
    clipped, balance = _survey(values, f32(low), f32(high), sums)
    rank = int(_QUIETEST * len(power))
    quietest = np.partition(sums[2], rank)[rank]
    if quietest <= 0 < sums[2].max():  # part of it is digital silence
        live = sums[2][sums[2] > 0]
        quietest = np.quantile(live, _QUIETEST) if len(live) > len(power) / 2 else 0
    return Levels(_centre(values, sums, f32(_QUIET_SPREAD * quietest), power), clipped / len(values), balance)


@kernel
def _survey(values: Floats32, low: float, high: float, sums: Floats32) -> tuple[int, float]:
    """The mean I, the mean Q and the variance of each block."""
    clipped, in_phase, total = 0, 0.0, 1e-30
    for block in range(sums.shape[1]):
        first = 2 * BLOCK * block
        origin_i, origin_q = values[at(first)], values[at(first + 1)]  # keeps rounding out of the variance
        i = q = ii = qq = limits = f32(0)
        for n in range(BLOCK):
            a, b = values[at(first + 2 * n)], values[at(first + 2 * n + 1)]
            limits += f32((a <= low) | (a >= high)) + f32((b <= low) | (b >= high))
            a, b = a - origin_i, b - origin_q
            i, q, ii, qq = i + a, q + b, ii + a * a, qq + b * b
        i, q = i / f32(BLOCK), q / f32(BLOCK)
        ii, qq = ii / f32(BLOCK) - i * i, qq / f32(BLOCK) - q * q
        sums[0, block], sums[1, block], sums[2, block] = origin_i + i, origin_q + q, ii + qq
        clipped, in_phase, total = clipped + int(limits), in_phase + ii, total + ii + qq
    return clipped, in_phase / total


@kernel
def _centre(values: Floats32, sums: Floats32, quiet: float, power: Floats32) -> float:
    """DC and noise are read from the quiet blocks alone, since a frame on the tuned frequency looks like DC."""
    count, sum_i, sum_q, noise = 0, 0.0, 0.0, 0.0
    for block in range(len(power)):
        if sums[2, block] <= quiet and (sums[2, block] > 0 or quiet == 0):
            count, sum_i, sum_q = count + 1, sum_i + sums[0, block], sum_q + sums[1, block]
    i, q = f32(sum_i / count), f32(sum_q / count)
    for block in range(len(power)):
        power[block] = sums[2, block] + (sums[0, block] - i) ** 2 + (sums[1, block] - q) ** 2
        noise += power[block] if 0 < sums[2, block] <= quiet else 0
    for n in range(len(values) // 2):
        values[2 * n] -= i
        values[2 * n + 1] -= q
    return noise / count
