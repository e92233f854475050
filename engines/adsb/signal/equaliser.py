"""Soft bits from a real waveform, be it the in-phase part or the magnitude."""

import math

from numpy import float32 as f32
from numpy import int64
from numpy import uintp as at

from airwatch.core.arrays import Floats32
from airwatch.engines.adsb.signal.compiling import step
from airwatch.engines.adsb.signal.pulses import (
    DIFFERENCE,
    LONG_BITS,
    PHASES,
    PREAMBLE_US,
    SHORT_BITS,
    SUM,
    TAPS,
    TAPS_BEFORE,
)

_TIMING_STEP_US = 0.1
_LEAST_EYE = 0.8  # the share of the matched filter's power that two levels explain; 0.64 for noise
_LEAST_CONTRAST = 0.25
_CONFIDENCE = 1.7  # 2 in theory, but noise measured against our own decisions reads low
_PRIOR_BITS = 15.0  # the nominal leakage counts for this many measured bits


@step
def _filter(
    wave: Floats32, start: float, per_us: float, slots: int64, shape: Floats32, out: Floats32
) -> None:
    for slot in range(slots):
        fine = int((start + slot * per_us) * PHASES + 0.5)
        first, phase, total = (fine >> 4) - TAPS_BEFORE, at(fine & PHASES - 1), f32(0)
        for k in range(1, TAPS - 1):
            total += shape[phase, k] * wave[at(first + k)]
        out[slot] = total


@step
def synchronise(
    wave: Floats32,
    start: float,
    wary: bool,
    guide: Floats32,
    guided: int,
    per_us: float,
    shapes: Floats32,
    leaks: Floats32,
    work: Floats32,
) -> tuple[float, int, float]:
    """The refined start, the frame's length in bits (0 if it is no frame), and the contrast of its preamble.

    If `wary`, gives up early on what does not look like a frame.
    The first `guided` bits are taken to be as in `guide`, the odds of an earlier try.
    Leaves each slot's matched filter in the first row of `work`, and its level in the second.
    """
    soft, levels, signs, fits = work[0], work[1], work[2], work[3]
    signs[0] = 1
    slots = int64(PREAMBLE_US + LONG_BITS)  # not a literal, for which `_filter` would compile again
    _filter(wave, start, per_us, slots, shapes[SUM], levels)
    front = back = f32(0)
    for k in range(SHORT_BITS):
        front += levels[PREAMBLE_US + k]
        back += levels[PREAMBLE_US + SHORT_BITS + k]
    pulses = levels[0] + levels[1] + levels[3] + levels[4]
    gaps = levels[2] + levels[5] + levels[6] + levels[7]
    polarity = f32(1 if pulses > 0 else -1)  # many real transponders send the preamble in antiphase
    contrast = polarity * (pulses - gaps) / 4 / (front / SHORT_BITS)
    if wary and not contrast > _LEAST_CONTRAST:
        return start, 0, 0.0
    if back < 0.5 * front:
        slots -= SHORT_BITS
    leak = f32(0)
    stride = _TIMING_STEP_US * per_us
    for trial in range(4):
        offset = stride * (trial - 3 * (trial == 2))  # on time, late, early
        if trial == 3:  # the top of the parabola through the other three
            bend = max(2 * fits[0] - fits[1] - fits[2], 1e-20)
            offset = stride * min(max(0.5 * (fits[1] - fits[2]) / bend, -1.2), 1.2)
            start += 0.0 if math.isnan(offset) else offset  # it will index an array
            offset = 0.0
        _filter(wave, start + offset, per_us, slots, shapes[DIFFERENCE], soft)
        total, runs = polarity * (soft[0] + soft[1] - soft[3] - soft[4]), f32(0)
        for k in range(slots - PREAMBLE_US):
            signs[k + 1] = 1 if (guide[k] if k < guided else soft[k + PREAMBLE_US]) > 0 else -1
        energy = soft[0] ** 2 + soft[1] ** 2 + soft[3] ** 2 + soft[4] ** 2
        for k in range(slots - PREAMBLE_US):
            energy += soft[k + PREAMBLE_US] ** 2
            total += signs[k + 1] * soft[k + PREAMBLE_US]
            runs += signs[k + 1] * signs[k]
        if wary and trial == 3 and total * total < _LEAST_EYE * (1 + leak) * energy * (slots - 4):
            return start, 0, 0.0
        leak = leaks[int((start + offset) * PHASES + 0.5) & PHASES - 1]
        fits[trial] = total * total / (slots - 4 + 2 * leak * runs)
    # The first bit says whether the frame is long.
    first_bit = soft[PREAMBLE_US] * (slots - 4) / total
    return start, SHORT_BITS if first_bit < -0.5 else int(slots) - PREAMBLE_US, contrast


@step
def equalise(start: float, bits: int, leaks: Floats32, work: Floats32, odds: Floats32) -> None:
    """The log odds that each bit is 1, from what `synchronise` left in `work`.

    A bit leaks into its neighbours, so the bits form a chain that one pass each way solves. The size of the leak
    is then measured, and so is the interference around each bit, and the chain is solved again.
    """
    soft, levels, signs, trust = work[0], work[1], work[2], work[3]
    field, bound, spare = work[4], work[5], work[6]
    gain = level = f32(0)
    trust[at(bits)] = math.inf
    for k in range(bits):
        gain += abs(soft[k + PREAMBLE_US])
        level += levels[k + PREAMBLE_US]
        trust[k] = 1
    gain, level = gain / f32(bits), level / f32(bits)
    nominal = leaks[int(start * PHASES + 0.5) & PHASES - 1]
    leak = nominal * gain
    for solved in range(2):
        for k in range(bits):
            field[k] = soft[k + PREAMBLE_US] * trust[k]
            bound[k] = -leak * min(trust[k], trust[k + 1])
        # The gap before the first bit is like the end of a 1, and the silence after the last like the start of a 0.
        onward, backward = -leak * trust[0], leak * trust[at(bits - 1)]
        for k in range(bits):  # both ways in one loop, so that neither waits on itself
            back = at(bits - 1 - k)
            onward += field[k]
            odds[k], onward = onward, min(max(onward, -bound[k]), bound[k])
            backward = min(max(backward, -bound[back]), bound[back])
            spare[back], backward = backward, backward + field[back]
        for k in range(bits):
            odds[k] += spare[k]
        if solved:
            break
        signs[0], signs[at(bits + 1)] = 1, -1
        for k in range(bits):
            signs[k + 1] = 1 if odds[k] > 0 else -1
        own = beside = both = spread = f32(0)
        for k in range(bits):
            neighbours = signs[k] + signs[k + 2]
            own += signs[k + 1] * soft[k + PREAMBLE_US]
            beside += neighbours * soft[k + PREAMBLE_US]
            both += neighbours * signs[k + 1]
            spread += neighbours * neighbours
        beside, spread = beside + f32(2 * _PRIOR_BITS) * leak, spread + f32(2 * _PRIOR_BITS)
        leak = min((beside * f32(bits) - own * both) / (spread * f32(bits) - both * both), f32(0))
        gain = (own - leak * both) / f32(bits)
        noise = unrest = f32(1e-12)
        for k in range(bits):
            error = soft[k + PREAMBLE_US] - gain * signs[k + 1] - leak * (signs[k] + signs[k + 2])
            excess = levels[k + PREAMBLE_US] - level
            spare[k + 1] = error * error + f32(0.5) * excess * excess
            noise += error * error
            unrest += spare[k + 1]
        spare[0], spare[at(bits + 1)] = spare[1], spare[at(bits)]
        for k in range(bits):
            local = (spare[k] + f32(2) * spare[k + 1] + spare[k + 2]) * f32(bits / 4) / unrest
            trust[k] = f32(_CONFIDENCE * bits) * gain / (noise * (f32(0.5) + f32(0.5) * local))
