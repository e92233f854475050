"""Every frame in a stretch of signal: try the best preamble nearby, subtract what decodes, and look again."""

import math
from typing import NamedTuple

import numpy as np
from numpy import float32 as f32
from numpy import uintp as at

from airwatch.core.arrays import Array, Floats32
from airwatch.engines.adsb.signal import carrier, correction, pulses
from airwatch.engines.adsb.signal.carrier import IN_PHASE, QUADRATURE, WEIGHT, project, strongest_line
from airwatch.engines.adsb.signal.compiling import entry
from airwatch.engines.adsb.signal.correction import MOST_DOUBT, decide, repair
from airwatch.engines.adsb.signal.equaliser import equalise, synchronise
from airwatch.engines.adsb.signal.preamble import best_preamble, start_from_end
from airwatch.engines.adsb.signal.pulses import BLOCK, LEAD, LONG_BITS, PREAMBLE_US, SHORT_BITS, WINDOW
from airwatch.engines.adsb.signal.subtraction import draw, subtract

FRAME_BLOCKS = 11  # a window that starts in one block ends within this many
MOST_TRIES = 3000  # in one search, which bounds the time that it takes
_SPARE_TRIES = 200
_MOST_FOUND = 1024

_LEAST_SCORE, _PLAIN_SCORE, _CLEAR_SCORE = 1.05, 1.3, 1.4  # of a preamble, out of 2
# The carrier's share of the power, which is about 0.5 for a lone coherent frame.
_LEAST_PURITY, _CLEAR_PURITY = 0.15, 0.3
_MOST_SWING = 6.0
_GATE, _PLAIN, _STRONG = 1.4, 3.0, 6.0  # times the noise; a strong frame should have decoded
_RESIDUE = 0.01  # the share of a frame's power that subtraction may leave
_REPLY_DOUBT = 1.2  # a reply's parity hides its address, so its bits must vouch for themselves
_REPLY_CONTRAST = 0.6
_RETIMING_GAIN = 2.5  # the most doubt that better timing is likely to remove
_SHORT_REPLIES = 1 << 0 | 1 << 4 | 1 << 5 | 1 << 11
_LONG_REPLIES = 1 << 16 | 1 << 20 | 1 << 21

_COHERENT, _RETIMED, _MAGNITUDE = range(3)  # the second takes its timing from the bits of the first
# Last resorts. A guess takes out a frame that failed, errors and all, to reach another under it, and is then put
# back. The others time a frame by its end, which depends on its last bit.
_GUESS, _FROM_END_0, _FROM_END_1 = range(3)
_GUESS_TRIES = 2

# The rows of each block's state, and those of a frame's workspace after the carrier's.
_SCORE, _START, _CEILING, _FAILED, _RESORT = range(5)
_ODDS, _MODEL, _GUESS_I, _GUESS_Q = range(WEIGHT + 1, WEIGHT + 5)
_UNSCORED, _QUIET, _NO_CEILING = -2.0, -1.0, 9.0


class Found(NamedTuple):
    sample: float
    data: bytes
    remainder: int  # of the parity: 0 for a squitter, the address for most replies
    corrected_bits: int
    margin: float  # the log odds of the least certain parity bit

    @property
    def checked(self) -> bool:
        """Its parity is good as it was received."""
        return not self.remainder and not self.corrected_bits and self.data[0] >> 3 in (11, 17, 18)


class Searcher:
    def __init__(self, rate_hz: float, blocks: int) -> None:
        per_us = rate_hz / 1e6
        self._facts = np.zeros((_MOST_FOUND, 5))
        self._bits = np.zeros((_MOST_FOUND, LONG_BITS), np.uint8)
        self._fixed = (
            *(per_us, pulses.preamble_shapes(per_us), pulses.slot_shapes(per_us), pulses.leakage(per_us)),
            *(carrier.twiddles(), correction.syndromes(), self._facts, self._bits),
            *(np.zeros((5, blocks)), np.zeros((9, carrier.BINS), f32), np.zeros((7, carrier.BINS), f32)),
            np.zeros((3, 32), np.int64),
        )
        self.tries, self.overloaded = 0, False  # of the last search

    def search(self, iq: Floats32, power: Floats32, floor: Floats32, origin: int = 0) -> list[Found]:
        """Frames in order of discovery. They are taken out of `iq` and of its blocks' `power`, and raise `floor`."""
        count, self.tries = _search(iq, power, floor, *self._fixed)
        self.overloaded = self.tries >= MOST_TRIES or count == _MOST_FOUND
        packed = np.packbits(self._bits[:count]).tobytes()
        return [
            Found(
                origin + sample,
                packed[14 * k : 14 * k + int(length) // 8],
                int(remainder),
                int(flips),
                margin,
            )
            for k, (sample, length, remainder, flips, margin) in enumerate(self._facts[:count].tolist())
        ]


@entry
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
    state: Array,
    frame: Floats32,
    work: Floats32,
    integers: Array,
) -> tuple[int, int]:
    """A cursor crosses the blocks. It leaves one when its preambles and then its last resorts are spent."""
    wave, quadrature, odds, model = frame[IN_PHASE], frame[QUADRATURE], frame[_ODDS], frame[_MODEL]
    end, data = len(power) - FRAME_BLOCKS, LEAD + int(PREAMBLE_US * per_us)
    for block in range(end):
        state[_SCORE, block] = _UNSCORED if power[block + 2] > _GATE * floor[block + 2] else _QUIET
        state[_CEILING, block] = _NO_CEILING
        state[_FAILED, block], state[_RESORT, block] = -1, _GUESS
    cursor, found, tries = 1, 0, 0
    guessed, guess_tries = -1, 0  # the window from which a guess has been taken, and the tries left under it
    while guessed >= 0 or (cursor < end and found < _MOST_FOUND and tries < MOST_TRIES):
        if guessed >= 0 and guess_tries == 0:
            for n in range(WINDOW):
                iq[at(2 * (guessed + n))] += frame[_GUESS_I, n]
                iq[at(2 * (guessed + n) + 1)] += frame[_GUESS_Q, n]
            guessed = -1
            continue
        while guessed < 0 and cursor < end - 1 and state[_SCORE, at(cursor)] == _QUIET:
            cursor += 1
        horizon = min(cursor + FRAME_BLOCKS, end)
        for block in range(cursor, horizon):
            if state[_SCORE, at(block)] == _UNSCORED:
                a = power[at(block + 1)] / floor[at(block + 1)]
                b = power[at(block + 2)] / floor[at(block + 2)]
                c = power[at(block + 3)] / floor[at(block + 3)]
                score, rough = _QUIET, 0.0
                # A frame is above the noise, and steady; a Mode A/C reply or a DME pulse is over too soon.
                if a + b + c > 3.7 * _GATE and min(b, c) > max(_GATE, max(a, b, c) / _MOST_SWING):
                    score, rough = best_preamble(iq, block, state[_CEILING, at(block)], preambles, work)
                state[_SCORE, at(block)], state[_START, at(block)] = score, rough
        if guessed < 0 and state[_SCORE, at(cursor)] == _QUIET:
            cursor += 1
            continue

        # When tries are going too fast to last, only clear preambles get one.
        least_score = _LEAST_SCORE if tries < _SPARE_TRIES + cursor // 2 else _CLEAR_SCORE
        best, resort, score = cursor, -1, 0.0
        if guessed >= 0 or state[_SCORE, at(cursor)] >= least_score:
            for block in range(cursor, horizon):
                if state[_SCORE, at(block)] > score:
                    best, score = block, state[_SCORE, at(block)]
            if score < least_score:
                guess_tries = 0
                continue
            rough, guess_tries = state[_START, at(best)], max(guess_tries - 1, 0)
            state[_CEILING, at(best)], state[_SCORE, at(best)] = score, _UNSCORED
        else:
            resort, rough = int(state[_RESORT, at(cursor)]), -1.0
            state[_RESORT, at(cursor)] += 1
            level = min(power[at(cursor + 2)], power[at(cursor + 4)], power[at(cursor + 6)])
            if resort == _GUESS:
                rough = state[_FAILED, at(cursor)]
            elif resort <= _FROM_END_1 and level > _STRONG * floor[at(cursor + 4)]:
                rough = start_from_end(iq, cursor, level, per_us)
                rough += 0.5 * per_us * (resort - _FROM_END_0)
            else:
                cursor += 1
            if rough < LEAD:
                continue
        first = int(rough) - LEAD
        rough -= first
        tries += 1

        bits, decoded = frames[at(found)], False
        line, purity = strongest_line(iq, first + data, int(SHORT_BITS * per_us), turns, work)
        start, count, doubt, wary = rough, 0, 0.0, resort < 0 and score < _CLEAR_SCORE
        # Magnitude needs 2 dB more, and by then a preamble or an end is plain to see.
        plain = (score > _PLAIN_SCORE or resort >= 0) and power[at(best + 2)] > _PLAIN * floor[at(best + 2)]
        for path in range(_COHERENT if purity > _LEAST_PURITY else _MAGNITUDE, _MAGNITUDE + int(plain)):
            if path != _RETIMED:
                start, count = rough, 0
            elif count == 0 or doubt > (MOST_DOUBT if count == LONG_BITS else _REPLY_DOUBT) + _RETIMING_GAIN:
                continue
            if path == _COHERENT:
                for n in range(WINDOW):
                    frame[WEIGHT, n] = n >= data
                project(iq, first, line, turns, frame, work)
            elif path == _MAGNITUDE:
                for n in range(WINDOW):
                    a, b = iq[at(2 * (first + n))], iq[at(2 * (first + n) + 1)]
                    wave[n] = math.sqrt(a * a + b * b)
            start, count, contrast = synchronise(wave, start, wary, odds, count, per_us, shapes, leaks, work)
            if count == 0:
                if purity > _CLEAR_PURITY:
                    break
                continue
            equalise(start, count, leaks, work, odds)
            remainder, doubt = decide(odds, count, syndromes, bits)
            if resort == _GUESS:
                decoded = True
                break
            flips = 0
            if count == LONG_BITS and remainder and doubt < MOST_DOUBT:
                flips = repair(odds, remainder, doubt, syndromes, bits, integers)
            kind = 0
            for k in range(5):
                kind = 2 * kind + int(bits[k] > 0)
            if count == LONG_BITS and 17 <= kind <= 18:
                decoded, remainder = flips > 0 or (remainder == 0 and doubt < MOST_DOUBT), 0
            elif (_LONG_REPLIES if count == LONG_BITS else _SHORT_REPLIES) >> kind & 1:
                decoded = (
                    score > _PLAIN_SCORE
                    and flips == 0
                    and doubt < _REPLY_DOUBT
                    and contrast > _REPLY_CONTRAST
                )
            if decoded:
                break
            strong = power[at(best + 2)] > _STRONG * floor[at(best + 2)]
            if (
                strong
                and path == _COHERENT
                and score > _CLEAR_SCORE
                and guessed < 0
                and state[_FAILED, at(best)] < 0
            ):
                state[_FAILED, at(best)] = first + rough
        if not decoded:
            continue

        # A frame that has no carrier to fit, or that outlived its subtraction, is cut out with all that is under it.
        stubborn = purity < _LEAST_PURITY
        for earlier in range(max(found - 4, 0), found):
            stubborn |= abs(facts[at(earlier), 0] - first - start) < 1
        if stubborn and resort == _GUESS:
            continue
        if stubborn:
            for n in range(2 * int((PREAMBLE_US + count) * per_us + 2)):
                iq[at(2 * (first + int(start)) + n)] = 0
        else:
            draw(bits, count, start, per_us, shapes, model, frame)
            project(iq, first, line, turns, frame, work)
            subtract(iq, first, int(start + (PREAMBLE_US - 1) * per_us), model, frame, work)
        behind = best - FRAME_BLOCKS + 2
        if resort == _GUESS:
            guessed, guess_tries, behind = first, _GUESS_TRIES, cursor + 1
            for n in range(WINDOW):
                frame[_GUESS_I, n], frame[_GUESS_Q, n] = wave[n], quadrature[n]
        else:
            margin, guess_tries = f32(99), 0
            for k in range(24):
                margin = min(margin, abs(odds[at(count - 1 - k)]))
            facts[at(found), 0], facts[at(found), 1], facts[at(found), 2] = first + start, count, remainder
            facts[at(found), 3], facts[at(found), 4] = flips, margin
            found += 1
            for block in range(first // BLOCK, (first + WINDOW - 1) // BLOCK + 1):
                left = f32(0)
                for n in range(BLOCK):
                    i, under = block * BLOCK + n, block * BLOCK + n - guessed
                    a, b = iq[at(2 * i)], iq[at(2 * i + 1)]
                    if guessed >= 0 and 0 <= under < WINDOW:
                        a, b = a + frame[_GUESS_I, at(under)], b + frame[_GUESS_Q, at(under)]
                    left += (a * a + b * b) / f32(BLOCK)
                floor[at(block)] += _RESIDUE * max(power[at(block)] - left, 0)
                power[at(block)] = left
            behind = min(behind, cursor) if guessed >= 0 else behind
        behind = max(behind, 1)
        cursor = min(cursor, behind)
        for block in range(behind, min(best + FRAME_BLOCKS, end)):
            state[_SCORE, at(block)], state[_CEILING, at(block)] = _UNSCORED, _NO_CEILING
    return found, tries
