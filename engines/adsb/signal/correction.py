"""Mode S parity, and the repair of a squitter's least certain bits."""

import math

import numpy as np
from numpy import uintp as at

from airwatch.core.arrays import Array, Floats32
from airwatch.engines.adsb.signal.compiling import step
from airwatch.engines.adsb.signal.pulses import LONG_BITS

# The false-frame budget. A reading is accepted only if the soft bits give it at least this probability, so at most
# 2^13 readings can be, and each has one chance in 2^24 of passing a parity check that it should fail.
MOST_DOUBT = 13 * math.log(2)
_SUSPECTS = 22
_ONE_FLIP_DOUBT = 7.0  # interference can make a wrong bit look certain, so one flip never costs more
_SAME_ODDS = (
    1e-4  # bits that leak into each other can only be wrong together; they share their odds, and count once
)
_SHARED_DOUBT = 0.5
_GENERATOR = 0x1FFF409


def syndromes() -> Array:
    """What each bit of a long frame adds to the parity remainder. A short frame's are the last 56."""
    values = [1]
    for _ in range(LONG_BITS - 1):
        values.append(values[-1] << 1 ^ (_GENERATOR if values[-1] >> 23 else 0))
    return np.array(values[::-1], np.int64)


@step
def decide(odds: Floats32, count: int, table: Array, bits: Array) -> tuple[int, float]:
    """Fill `bits`. Returns the parity remainder, and the doubt: -log of the chance that all of them are right."""
    remainder, against = 0, 1.0
    for k in range(count):
        bits[k] = odds[k] > 0
        remainder ^= table[at(k + LONG_BITS - count)] * bits[k]
    for k in range(count):
        if not abs(odds[k]) > 7 and not (k and abs(abs(odds[k]) - abs(odds[at(k - 1)])) < _SAME_ODDS):
            against *= 1 + math.exp(-abs(odds[k]))
    return remainder, math.log(against)


@step
def repair(odds: Floats32, remainder: int, doubt: float, table: Array, bits: Array, work: Array) -> int:
    """Flip the bits that clear a long frame's remainder, if the budget allows. Returns how many, or 0.

    Parity is linear, so elimination over the least certain bits tries all of their patterns at once.
    """
    for k in range(LONG_BITS):
        if table[k] == remainder and doubt + min(abs(odds[k]), _ONE_FLIP_DOUBT) < MOST_DOUBT:
            bits[k] ^= 1
            return 1
    suspects = 0
    for k in range(LONG_BITS):  # an insertion sort that keeps only the head
        if doubt + abs(odds[k]) < MOST_DOUBT:
            place = suspects
            while place > 0 and abs(odds[at(work[0, at(place - 1)])]) > abs(odds[k]):
                work[0, at(place)] = work[0, at(place - 1)]
                place -= 1
            work[0, at(place)] = k
            suspects = min(suspects + 1, _SUSPECTS)
    # Above its 24 bits of parity, each row notes which suspects it is the sum of.
    for k in range(suspects):
        row = table[at(work[0, k])] | 1 << 24 + k
        for earlier in range(k):
            row ^= work[1, earlier] if row & work[2, earlier] else 0
        work[1, k], work[2, k] = row, row & -row & 0xFFFFFF
        remainder ^= row if remainder & work[2, k] else 0
    paid = -1.0
    for k in range(suspects):
        cost = abs(odds[at(work[0, k])])
        if remainder >> 24 + k & 1:
            doubt, paid = doubt + (cost if cost - paid > _SAME_ODDS else _SHARED_DOUBT), cost
    if remainder & 0xFFFFFF or doubt > MOST_DOUBT:
        return 0
    flips = 0
    for k in range(suspects):
        bits[at(work[0, k])] ^= remainder >> 24 + k & 1
        flips += remainder >> 24 + k & 1
    return flips
