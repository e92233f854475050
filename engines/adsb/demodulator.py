"""Mode S frames from a stream of IQ."""

from typing import Literal, NamedTuple

import numpy as np

from airwatch.core.arrays import Array
from airwatch.engines.adsb.signal.addresses import KnownAddresses
from airwatch.engines.adsb.signal.levels import level, tame
from airwatch.engines.adsb.signal.pulses import BLOCK
from airwatch.engines.adsb.signal.search import FRAME_BLOCKS, Found, Searcher

# The stream is worked on in chunks of one size, so how it was cut into blocks cannot matter.
CHUNK = 65_536
# The end of each chunk is searched again with the next, since a frame there may lie under one that is not yet whole.
_HELD = 2 * FRAME_BLOCKS * BLOCK
_ECHO_US = 60


class RawFrame(NamedTuple):
    sample: float  # where it starts, counted from the first sample of the block just fed; may be negative
    data: bytes  # 7 or 14 bytes whose parity is good, or, for a reply, fits an address heard lately
    corrected_bits: int = 0


class SignalStatus(NamedTuple):
    state: Literal["ok", "degraded", "blind"] = "ok"
    reason: str | None = None
    readings: dict[str, float] = {}  # noise floor, clipping, ...


class Demodulator:
    status = SignalStatus()

    def __init__(self, rate_hz: float) -> None:
        self._rate_hz = rate_hz
        size = _HELD + CHUNK + _HELD
        self._iq = np.zeros((size, 2), np.float32)
        self._power, self._floor = np.zeros(size // BLOCK, np.float32), np.ones(size // BLOCK, np.float32)
        self._searcher, self._known = Searcher(rate_hz, size // BLOCK), KnownAddresses()
        self._done = self._filled = 0
        self._scale, self._dtype = 1.0, np.dtype(np.uint8)
        self._waiting: list[Found] = []
        self._last = Found(0, b"", 0, 0, 0)
        level(self._iq[:BLOCK].ravel(), self._power[:1], 0, 0)
        self._searcher.search(self._iq.ravel(), self._power, self._floor)

    def feed(self, iq: Array) -> list[RawFrame]:
        origin, taken = self._done + self._filled, 0
        found = [] if len(iq) else self._process(last=True)
        while taken < len(iq):
            count, self._dtype = min(len(iq) - taken, CHUNK - self._filled), iq.dtype
            self._iq[_HELD + self._filled :][:count] = iq[taken : taken + count]
            self._filled, taken = self._filled + count, taken + count
            if self._filled == CHUNK:
                found += self._process(last=False)
        return [RawFrame(f.sample - origin, f.data, f.corrected_bits) for f in found]

    def _process(self, last: bool) -> list[Found]:
        held, blocks = _HELD // BLOCK, self._filled // BLOCK
        end = held + blocks
        if blocks:
            values = self._iq[_HELD : end * BLOCK].ravel()
            if self._dtype.kind == "f":
                scale, _ = tame(values)
                if (change := scale / self._scale) != 1:
                    change = change if 1e-3 < change < 1e3 else 0
                    self._iq[:_HELD] *= change
                    self._power[:held] *= change**2
                    self._floor[:held] *= change**2
                self._scale = scale
            levels = level(values, self._power[held:end], 0, 255)
            self._floor[held:] = levels.noise + 1e-6
        if last:
            self._iq[end * BLOCK :], self._power[end:] = 0, 0
            end += held
        base = self._done - _HELD
        found = self._searcher.search(self._iq.ravel(), self._power[:end], self._floor)
        found = sorted(self._waiting + [Found(f.sample + base, *f[1:]) for f in found])
        self._iq[:_HELD] = self._iq[end * BLOCK - _HELD : end * BLOCK]
        self._power[:held], self._floor[:held] = self._power[end - held : end], self._floor[end - held : end]
        self._done, self._filled = self._done + self._filled, 0
        self._waiting = [f for f in found if not last and f.sample >= self._done - _HELD]
        accepted = []
        for f in found[: len(found) - len(self._waiting)]:
            if f.data == self._last.data and f.sample - self._last.sample < _ECHO_US * self._rate_hz / 1e6:
                continue
            if self._known.admits(f, f.sample / self._rate_hz):
                accepted.append(f)
                self._last = f
        return accepted
