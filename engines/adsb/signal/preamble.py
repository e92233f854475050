"""Where a frame may start."""

import math

from numpy import float32 as f32
from numpy import uintp as at

from airwatch.core.arrays import Floats32
from airwatch.engines.adsb.signal.compiling import step
from airwatch.engines.adsb.signal.pulses import BLOCK, PREAMBLE_PHASES, SLOTS

_SPAN = 5 * BLOCK
_LEAST_MATCH = 0.35
_SILENCE = 9  # samples: longer than any gap within a frame


@step
def best_preamble(
    iq: Floats32, block: int, ceiling: float, shapes: Floats32, work: Floats32
) -> tuple[float, float]:
    """The score and first sample of the block's best candidate among those that score under `ceiling`.

    The score adds two cosines between magnitude and preamble. One is taken about their own means, and the other
    about the level of the data that follows, because data has no gaps as long as a preamble's.
    """
    length = shapes.shape[1]
    level = f32(0)
    for n in range(4 * BLOCK):
        i = 2 * (block * BLOCK + n)
        work[0, n] = math.sqrt(iq[at(i)] * iq[at(i)] + iq[at(i + 1)] * iq[at(i + 1)])
    for n in range(3 * BLOCK):
        level += work[0, n + BLOCK]
    level /= f32(3 * BLOCK)
    for n in range(_SPAN):
        work[1, n] = 0
    for k in range(length):
        first, second, third = shapes[0, k], shapes[1, k], shapes[2, k]
        for n in range(BLOCK):
            value = work[0, at(n + k)] - level
            work[1, n] += first * value
            work[1, n + BLOCK] += second * value
            work[1, n + 2 * BLOCK] += third * value
            work[1, n + 3 * BLOCK] += value
            work[1, n + 4 * BLOCK] += value * value
    root = f32(1 / math.sqrt(length))
    for n in range(BLOCK):
        dip, energy = -work[1, n + 3 * BLOCK] * root, work[1, n + 4 * BLOCK]
        own, whole = f32(1) / math.sqrt(energy - dip * dip), f32(1) / math.sqrt(energy)
        for phase in range(PREAMBLE_PHASES):
            match = work[1, n + phase * BLOCK]
            score = match * own + (f32(0.85) * match + f32(0.53) * dip) * whole
            work[2, n * PREAMBLE_PHASES + phase + 1] = score if match * own > _LEAST_MATCH else f32(0)
    best, where = f32(0), 0
    work[2, 0] = work[2, BLOCK * PREAMBLE_PHASES + 1] = 0
    for n in range(BLOCK * PREAMBLE_PHASES):
        score = work[2, n + 1]
        if best < score < ceiling and work[2, n] <= score >= work[2, n + 2]:
            best, where = score, n
    return float(best), block * BLOCK + where / PREAMBLE_PHASES


@step
def start_from_end(iq: Floats32, block: int, level: float, per_us: float) -> float:
    """Where in the block a long frame starts, going by the silence after it and a last bit of 0; else -1.

    `level` is its mean power. This finds a frame whose preamble was lost.
    """
    first, quiet = block * BLOCK + int(SLOTS * per_us), 0
    for back in range(BLOCK + _SILENCE):
        n = first + BLOCK + _SILENCE - 1 - back
        if iq[at(2 * n)] ** 2 + iq[at(2 * n + 1)] ** 2 < 0.4 * level:
            quiet += 1
        elif quiet >= _SILENCE:
            return n + 0.4 - SLOTS * per_us
        else:
            quiet = 0
    return -1.0
