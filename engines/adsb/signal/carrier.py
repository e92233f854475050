"""A frame's carrier, at any offset: pulses that are never negative leave half of their power in one line."""

import math

import numpy as np
from numpy import float32 as f32
from numpy import int32
from numpy import uintp as at

from airwatch.core.arrays import Floats32
from airwatch.engines.adsb.signal.compiling import step
from airwatch.engines.adsb.signal.pulses import WINDOW

STAGES = 9
BINS = 1 << STAGES
_HALF = BINS // 2
_GROUP = 8  # samples that share a phase
_GROUPS = WINDOW // _GROUP
_REACH = 8  # groups to either side that the phase is averaged over

# The rows of a frame's workspace.
IN_PHASE, QUADRATURE, COSINE, SINE, WEIGHT = range(5)


def twiddles() -> Floats32:
    """Cosines and sines: a row for each stage of the transform, then one whole turn."""
    steps = [np.arange(BINS) >> stage << stage for stage in range(STAGES)] + [np.arange(BINS)]
    angles = 2 * np.pi * np.array(steps) / BINS
    return np.array([np.cos(angles), np.sin(angles)], np.float32)


@step
def _butterflies(
    re: Floats32, im: Floats32, to_re: Floats32, to_im: Floats32, turns: Floats32, stage: int
) -> None:
    """One stage of a constant-geometry FFT, whose every stage is the same long loop. numba has no FFT."""
    for n in range(_HALF):
        a, b, c, d = re[n], im[n], re[n + _HALF], im[n + _HALF]
        cosine, sine = turns[0, at(stage), n], turns[1, at(stage), n]
        to_re[2 * n], to_re[2 * n + 1] = a + c, (a - c) * cosine + (b - d) * sine
        to_im[2 * n], to_im[2 * n + 1] = b + d, (b - d) * cosine - (a - c) * sine


@step
def strongest_line(
    iq: Floats32, first: int, count: int, turns: Floats32, work: Floats32
) -> tuple[int, float]:
    """Its frequency in bins, and its share of the power of these samples."""
    re, im, to_re, to_im = work[0], work[1], work[2], work[3]
    energy = f32(0)
    for n in range(BINS):
        re[n] = im[n] = 0
    for n in range(count):
        a, b = iq[at(2 * (first + n))], iq[at(2 * (first + n) + 1)]
        re[n], im[n] = a, b
        energy += a * a + b * b
    for stage in range(STAGES):
        _butterflies(re, im, to_re, to_im, turns, stage)
        re, im, to_re, to_im = to_re, to_im, re, im
    # Positive floats sort like their bits, so with the bin in the lowest of them the search vectorises.
    top, line = int32(0), 0
    for n in range(BINS):
        top = max(top, int32(f32(re[n] * re[n] + im[n] * im[n]).view(int32) & -BINS | n))
    where = at(top & BINS - 1)
    best = re[where] ** 2 + im[where] ** 2
    for bit in range(STAGES):  # the transform leaves its bins in bit-reversed order
        line = line << 1 | int(top) >> bit & 1
    return line, best / (energy * count)


@step
def project(iq: Floats32, first: int, line: int, turns: Floats32, frame: Floats32, work: Floats32) -> None:
    """Turn a window so that its carrier lies along IN_PHASE, following the drift of the WEIGHTed samples' phase."""
    for n in range(_GROUPS + 2 * _REACH):
        work[0, n] = work[1, n] = work[2, n] = work[3, n] = 0
    for group in range(_GROUPS):
        re = im = f32(0)
        for k in range(_GROUP):
            n = group * _GROUP + k
            angle, i = at(line * (group * _GROUP + k) & BINS - 1), 2 * (first + group * _GROUP + k)
            cosine, sine, a, b = turns[0, STAGES, angle], turns[1, STAGES, angle], iq[at(i)], iq[at(i + 1)]
            frame[COSINE, n], frame[SINE, n] = cosine, sine
            re += frame[WEIGHT, n] * (a * cosine + b * sine)
            im += frame[WEIGHT, n] * (b * cosine - a * sine)
        work[0, group + _REACH], work[1, group + _REACH] = re, im
    for k in range(2 * _REACH + 1):
        weight = f32(_REACH + 1 - abs(k - _REACH))
        for group in range(_GROUPS + 1):
            work[2, group] += weight * work[0, at(group + k)]
            work[3, group] += weight * work[1, at(group + k)]
    for group in range(_GROUPS):
        re, im = work[2, group], work[3, group]
        scale = f32(1) / math.sqrt(re * re + im * im + f32(1e-20))
        for k in range(_GROUP):
            work[0, at(group * _GROUP + k)], work[1, at(group * _GROUP + k)] = re * scale, im * scale
    for n in range(WINDOW):
        cosine = frame[COSINE, n] * work[0, n] - frame[SINE, n] * work[1, n]
        sine = frame[SINE, n] * work[0, n] + frame[COSINE, n] * work[1, n]
        a, b = iq[at(2 * (first + n))], iq[at(2 * (first + n) + 1)]
        frame[COSINE, n], frame[SINE, n] = cosine, sine
        frame[IN_PHASE, n], frame[QUADRATURE, n] = a * cosine + b * sine, b * cosine - a * sine
