"""Soft bits from a real waveform, be it the in-phase part or the magnitude."""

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
    WINDOW,
)

_TIMING_STEP_US = 0.13
_PRIOR_BITS = 30.0  # the nominal leakage counts for this many measured bits


@step
def _filter(wave: Floats32, start: float, per_us: float, slots: int, shape: Floats32, out: Floats32) -> None:
    for slot in range(slots):
        fine = int((start + slot * per_us) * PHASES + 0.5)
        first, phase, total = (fine >> 4) - TAPS_BEFORE, at(fine & PHASES - 1), f32(0)
        for k in range(TAPS):
            total += shape[phase, k] * wave[at(first + k)]
        out[slot] = total


@step
def synchronise(
    wave: Floats32,
    start: float,
    least_contrast: float,
    per_us: float,
    shapes: Floats32,
    leaks: Floats32,
    work: Floats32,
) -> tuple[float, int, float]:
    """The refined start, the frame's length in bits (0 if it is no frame), and the contrast of its preamble.

    Leaves each slot's matched filter in the first row of `work`, and its level in the second.
    """
    soft, levels, fits = work[0], work[1], work[2]
    slots = int64(PREAMBLE_US + LONG_BITS)  # not a literal, for which `_filter` would compile again
    _filter(wave, start, per_us, slots, shapes[SUM], levels)
    front = back = f32(0)
    for k in range(SHORT_BITS):
        front += levels[PREAMBLE_US + k]
        back += levels[PREAMBLE_US + SHORT_BITS + k]
    pulses = levels[0] + levels[1] + levels[3] + levels[4]
    gaps = levels[2] + levels[5] + levels[6] + levels[7]
    contrast = (pulses - gaps) / 4 / (front / SHORT_BITS)
    if not contrast > least_contrast:
        return start, 0, 0.0
    if back < 0.5 * front:
        slots -= SHORT_BITS
    stride = _TIMING_STEP_US * per_us
    for trial in range(4):
        offset = stride * (trial - 1)
        if trial == 3:  # the top of the parabola through the other three
            bend = max(2 * fits[1] - fits[0] - fits[2], 1e-20)
            offset = stride * min(max(0.5 * (fits[2] - fits[0]) / bend, -1.5), 1.5)
            start += offset
            offset = 0.0
        _filter(wave, start + offset, per_us, slots, shapes[DIFFERENCE], soft)
        total, runs = soft[0] + soft[1] - soft[3] - soft[4], 0
        for k in range(slots - PREAMBLE_US):
            total += abs(soft[k + PREAMBLE_US])
            runs += 1 if soft[k + PREAMBLE_US] * soft[k + PREAMBLE_US - 1] > 0 else -1
        leak = leaks[int((start + offset) * PHASES + 0.5) & PHASES - 1]
        fits[trial] = total * total / (slots - 4 + 2 * leak * runs)
    # The first bit says whether the frame is long.
    first_bit = soft[PREAMBLE_US] * (slots - 4) / total
    return start, SHORT_BITS if first_bit < -0.5 else slots - PREAMBLE_US, contrast


@step
def equalise(
    quadrature: Floats32,
    start: float,
    bits: int,
    per_us: float,
    shapes: Floats32,
    leaks: Floats32,
    work: Floats32,
    odds: Floats32,
) -> None:
    """The log odds that each bit is 1, from what `synchronise` left in `work`.

    A bit leaks into its neighbours, so the bits form a chain that one pass each way solves. The size of the leak
    is then measured, and so is the interference around each bit, and the chain is solved again.
    """
    soft, levels, signs, stray, trust, forward = work[0], work[1], work[2], work[3], work[4], work[5]
    for n in range(WINDOW):
        signs[n] = quadrature[n] * quadrature[n]
    _filter(signs, start, per_us, PREAMBLE_US + bits, shapes[SUM], stray)
    gain = level = f32(0)
    for k in range(bits):
        gain += abs(soft[k + PREAMBLE_US])
        level += levels[k + PREAMBLE_US]
        trust[k] = 1
    gain, level = gain / f32(bits), level / f32(bits)
    nominal = leaks[int(start * PHASES + 0.5) & PHASES - 1]
    leak = nominal * gain
    for solved in range(2):
        message = -leak * trust[0]  # the gap before the first bit is like the end of a 1
        for k in range(bits):
            message += soft[k + PREAMBLE_US] * trust[k]
            forward[k] = message
            bound = -leak * min(trust[k], trust[k + 1] if k + 1 < bits else trust[k])
            message = min(max(message, -bound), bound)
        message = leak * trust[at(bits - 1)]
        for back in range(bits):
            k = bits - 1 - back
            odds[at(k)] = forward[at(k)] + message
            bound = -leak * min(trust[at(k)], trust[at(max(k - 1, 0))])
            message = min(max(message + soft[at(k + PREAMBLE_US)] * trust[at(k)], -bound), bound)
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
            forward[k + 1] = error * error + f32(0.5) * (excess * excess + abs(stray[k + PREAMBLE_US]))
            noise += error * error
            unrest += forward[k + 1]
        forward[0], forward[at(bits + 1)] = forward[1], forward[at(bits)]
        for k in range(bits):
            local = (forward[k] + f32(2) * forward[k + 1] + forward[k + 2]) * f32(bits / 4) / unrest
            trust[k] = f32(2 * bits) * gain / (noise * (f32(0.6) + f32(0.4) * local))
