"""Every frame in a stretch of signal: try the best preamble nearby, subtract what decodes, and look again."""

import math
from typing import NamedTuple

import numpy as np
from numpy import float32 as f32
from numpy import uintp as at

from airwatch.core.arrays import Array, Floats32, kernel
from airwatch.engines.adsb.signal import carrier, correction, pulses
from airwatch.engines.adsb.signal.carrier import IN_PHASE, QUADRATURE, WEIGHT, project, strongest_line
from airwatch.engines.adsb.signal.correction import MOST_DOUBT, decide, repair
from airwatch.engines.adsb.signal.equaliser import equalise, synchronise
from airwatch.engines.adsb.signal.preamble import best_preamble
from airwatch.engines.adsb.signal.pulses import BLOCK, LEAD, LONG_BITS, PREAMBLE_US, SHORT_BITS, WINDOW
from airwatch.engines.adsb.signal.subtraction import draw, subtract

FRAME_BLOCKS = 11  # a window that starts in one block ends within this many
MOST_TRIES = 3000  # in one search, which bounds the time that it takes
_MOST_FOUND = 1024

_LEAST_SCORE = 1.05
_RESIDUE = 0.01  # the share of a frame's power that subtraction may leave
_REPLY_DOUBT = 1.2  # a reply's parity hides its address, so its bits must vouch for themselves
_REPLY_CONTRAST = 0.6
_SHORT_REPLIES = 1 << 0 | 1 << 4 | 1 << 5 | 1 << 11
_LONG_REPLIES = 1 << 16 | 1 << 20 | 1 << 21
_UNSCORED, _NO_CEILING = -1.0, 9.0


class Found(NamedTuple):
    sample: float
    data: bytes
    remainder: int  # of the parity: 0 for a squitter, the address for most replies
    corrected_bits: int
    margin: float  # the log odds of the least certain parity bit


class Searcher:
    def __init__(self, rate_hz: float, blocks: int) -> None:
        per_us = rate_hz / 1e6
        self._facts = np.zeros((_MOST_FOUND, 5))
        self._bits = np.zeros((_MOST_FOUND, LONG_BITS), np.uint8)
        self._fixed = (
            *(per_us, pulses.preamble_shapes(per_us), pulses.slot_shapes(per_us), pulses.leakage(per_us)),
            *(carrier.twiddles(), correction.syndromes(), self._facts, self._bits),
            *(np.zeros((3, blocks)), np.zeros((7, carrier.BINS), f32), np.zeros((6, carrier.BINS), f32)),
            np.zeros((3, 32), np.int64),
        )
        self.tries = 0  # in the last search

    def search(self, iq: Floats32, power: Floats32, floor: Floats32) -> list[Found]:
        """Frames in order of discovery. They are taken out of `iq` and of its blocks' `power`, and raise `floor`."""
        count, self.tries = _search(iq, power, floor, *self._fixed)
        packed = np.packbits(self._bits[:count]).tobytes()
        return [
            Found(sample, packed[14 * k : 14 * k + int(length) // 8], int(remainder), int(flips), margin)
            for k, (sample, length, remainder, flips, margin) in enumerate(self._facts[:count].tolist())
        ]


@kernel
def _search(
    iq: Floats32,
    power: Floats32,
    floor: Floats32,
    per_us: float,
    preambles: Floats32,
    shapes: Floats32,
    leaks: Floats32,
    turns: Floats32,
    syndromes: Array,
    facts: Array,
    frames: Array,
    candidates: Array,
    frame: Floats32,
    work: Floats32,
    integers: Array,
) -> tuple[int, int]:
    scores, starts, ceilings = candidates[0], candidates[1], candidates[2]
    wave, quadrature, odds, model = frame[IN_PHASE], frame[QUADRATURE], frame[5], frame[6]
    end = len(power) - FRAME_BLOCKS
    for block in range(end):
        scores[block], ceilings[block] = _UNSCORED, _NO_CEILING
    cursor, scored, found, tries = 1, 1, 0, 0
    while cursor < end and found < _MOST_FOUND and tries < MOST_TRIES:
        horizon = min(cursor + FRAME_BLOCKS, end)
        for block in range(scored, horizon):
            if scores[at(block)] == _UNSCORED:
                scores[at(block)] = 0
                a = power[at(block + 1)] / floor[at(block + 1)]
                b = power[at(block + 2)] / floor[at(block + 2)]
                c = power[at(block + 3)] / floor[at(block + 3)]
                if a + b + c > 4.8 and b > 1.4 and c > 1.3:
                    scores[at(block)], starts[at(block)] = best_preamble(
                        iq, block, ceilings[at(block)], preambles, work
                    )
        scored = horizon
        if scores[at(cursor)] < _LEAST_SCORE:
            cursor += 1
            continue
        best = cursor
        for block in range(cursor, horizon):
            if scores[at(block)] > scores[at(best)]:
                best = block
        first = int(starts[at(best)]) - LEAD
        rough = starts[at(best)] - first
        ceilings[at(best)], scores[at(best)], scored = scores[at(best)], _UNSCORED, best
        tries += 1

        bits, decoded = frames[found], False
        line, purity = strongest_line(iq, first + LEAD, int((PREAMBLE_US + SHORT_BITS) * per_us), turns, work)
        for coherent in range(1, -1, -1):
            if coherent:
                if not purity > 0.12:
                    continue
                for n in range(WINDOW):
                    frame[WEIGHT, n] = n >= LEAD
                project(iq, first, line, turns, frame, work)
            else:
                for n in range(WINDOW):
                    a, b = iq[at(2 * (first + n))], iq[at(2 * (first + n) + 1)]
                    wave[n], quadrature[n] = math.sqrt(a * a + b * b), 0
            start, count, contrast = synchronise(wave, rough, per_us, shapes, leaks, work)
            if count == 0:
                continue
            equalise(quadrature, start, count, per_us, shapes, leaks, work, odds)
            remainder, doubt = decide(odds, count, syndromes, bits)
            if not doubt < MOST_DOUBT:
                continue
            flips = 0
            if count == LONG_BITS and remainder:
                flips = repair(odds, remainder, doubt, syndromes, bits, integers)
            kind = 0
            for k in range(5):
                kind = 2 * kind + bits[k]
            if count == LONG_BITS and 17 <= kind <= 18:
                decoded, remainder = flips > 0 or remainder == 0, 0
            elif (_LONG_REPLIES if count == LONG_BITS else _SHORT_REPLIES) >> kind & 1:
                decoded = flips == 0 and doubt < _REPLY_DOUBT and contrast > _REPLY_CONTRAST
            if decoded:
                break
        if not decoded:
            continue

        margin = f32(99)
        for k in range(24):
            margin = min(margin, abs(odds[at(count - 1 - k)]))
        facts[found, 0], facts[found, 1], facts[found, 2] = first + start, count, remainder
        facts[found, 3], facts[found, 4] = flips, margin
        found += 1
        draw(bits, count, start, per_us, shapes, model, frame)
        project(iq, first, line, turns, frame, work)
        subtract(iq, first, model, frame, work)
        for block in range(first // BLOCK, (first + WINDOW - 1) // BLOCK + 1):
            left = f32(0)
            for n in range(2 * BLOCK):
                left += iq[at(2 * BLOCK * block + n)] ** 2
            left /= f32(BLOCK)
            floor[at(block)] += _RESIDUE * max(power[at(block)] - left, 0)
            power[at(block)] = left
        cursor = scored = max(min(cursor, best - FRAME_BLOCKS + 2), 1)
        for block in range(max(best - FRAME_BLOCKS + 2, 1), min(best + FRAME_BLOCKS, end)):
            scores[at(block)], ceilings[at(block)] = _UNSCORED, _NO_CEILING
    return found, tries
