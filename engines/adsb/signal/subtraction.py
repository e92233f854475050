"""Take a decoded frame out of the signal, to uncover what lies under it."""

import math

from numpy import float32 as f32
from numpy import uintp as at

from airwatch.core.arrays import Array, Floats32
from airwatch.engines.adsb.signal.carrier import COSINE, IN_PHASE, QUADRATURE, SINE, WEIGHT
from airwatch.engines.adsb.signal.compiling import step
from airwatch.engines.adsb.signal.pulses import EARLY, LATE, PHASES, PREAMBLE_US, TAPS, TAPS_BEFORE, WINDOW

_FIT_TAPS = 5
_SIDE = _FIT_TAPS // 2
# Fits lean on the modulation more than on the carrier, which another transponder may share.
_CARRIER_DISCOUNT = 0.4


@step
def draw(
    bits: Array, count: int, start: float, per_us: float, shapes: Floats32, model: Floats32, frame: Floats32
) -> None:
    """The frame with nominal pulses, in `model` from `_SIDE` on, and the WEIGHT that picks out its carrier."""
    for n in range(WINDOW + _FIT_TAPS):
        model[n] = 0
    for slot in range(PREAMBLE_US + count):
        if slot == 2 or 4 < slot < PREAMBLE_US:
            continue
        early = slot < 2 if slot < PREAMBLE_US else bits[at(slot - PREAMBLE_US)] > 0
        fine = int((start + slot * per_us) * PHASES + 0.5)
        for k in range(TAPS):
            model[at((fine >> 4) - TAPS_BEFORE + _SIDE + k)] += shapes[
                at(EARLY if early else LATE), at(fine & PHASES - 1), k
            ]
    data, end = start + PREAMBLE_US * per_us, start + (PREAMBLE_US + count) * per_us
    for n in range(WINDOW):
        frame[WEIGHT, n] = model[n + _SIDE] - f32(_CARRIER_DISCOUNT) if data <= n < end else f32(0)


@step
def subtract(iq: Floats32, first: int, gap: int, model: Floats32, frame: Floats32, work: Floats32) -> None:
    """Fit the short complex filter that turns `model` into the projected frame, and take the result from `iq`.

    The filter stands for the transponder's pulse shape, the receiver's passband and any error of timing.
    Leaves what was taken in the frame's IN_PHASE and QUADRATURE, as I and Q. `gap` lies between preamble and data.
    """
    re = im = f32(0)
    for n in range(gap):
        re += model[n + _SIDE] * frame[IN_PHASE, n]
        im += model[n + _SIDE] * frame[QUADRATURE, n]
    if re < abs(im):  # the preamble has a phase of its own
        size = math.sqrt(re * re + im * im + f32(1e-20))
        for n in range(gap):
            cosine, sine = frame[COSINE, n] / size, frame[SINE, n] / size
            frame[COSINE, n], frame[SINE, n] = cosine * re - sine * im, sine * re + cosine * im
    for tap in range(_FIT_TAPS):
        overlap = re = im = f32(0)
        for n in range(WINDOW - _FIT_TAPS):
            weight = frame[WEIGHT, at(n + tap)]
            overlap += frame[WEIGHT, n] * model[at(n + _SIDE + tap)]
            re += weight * frame[IN_PHASE, n + _SIDE]
            im += weight * frame[QUADRATURE, n + _SIDE]
        work[0, tap], work[1, tap], work[2, tap], work[3, tap], work[4, tap] = overlap, re, im, 0, 0
    for sweep in range(6 * _FIT_TAPS):  # Gauss-Seidel
        tap = sweep % _FIT_TAPS
        re, im = work[1, tap] / work[0, 0], work[2, tap] / work[0, 0]
        work[3, tap] += re
        work[4, tap] += im
        for other in range(_FIT_TAPS):
            work[1, other] -= re * work[0, at(abs(tap - other))]
            work[2, other] -= im * work[0, at(abs(tap - other))]
    for n in range(WINDOW):
        re = im = f32(0)
        for tap in range(_FIT_TAPS):
            re += work[3, tap] * model[n + tap]
            im += work[4, tap] * model[n + tap]
        frame[IN_PHASE, n] = re * frame[COSINE, n] - im * frame[SINE, n]
        frame[QUADRATURE, n] = im * frame[COSINE, n] + re * frame[SINE, n]
    for n in range(WINDOW):
        iq[at(2 * (first + n))] -= frame[IN_PHASE, n]
        iq[at(2 * (first + n) + 1)] -= frame[QUADRATURE, n]
