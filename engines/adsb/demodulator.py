"""Mode S frames from a stream of IQ."""

from typing import NamedTuple

import numpy as np

from airwatch.core.arrays import Array
from airwatch.engines.adsb.signal.addresses import KnownAddresses
from airwatch.engines.adsb.signal.health import SignalMonitor, SignalStatus
from airwatch.engines.adsb.signal.levels import Levels, level
from airwatch.engines.adsb.signal.pulses import BLOCK, WINDOW
from airwatch.engines.adsb.signal.search import FRAME_BLOCKS, Found, Searcher

__all__ = ["Demodulator", "RawFrame", "SignalStatus"]

# The stream is worked on in chunks of one size, so how it was cut into blocks cannot matter.
CHUNK = 65_536
# The end of each chunk is searched again with the next, since a frame there may lie under one that is not yet whole.
_HELD_BLOCKS = 2 * FRAME_BLOCKS
_HELD = _HELD_BLOCKS * BLOCK
_ECHO_S = 60e-6  # the same bits again this soon are a reflection, or what subtraction left
_LEAST_JUDGED = 8192  # a shorter last chunk leaves the status as it is


class RawFrame(NamedTuple):
    sample: float  # where it starts, counted from the first sample of the block just fed; may be negative
    data: bytes  # 7 or 14 bytes whose parity is good, or, for a reply, fits an address heard lately
    corrected_bits: int = 0


class Demodulator:
    def __init__(self, rate_hz: float) -> None:
        self._rate_hz, self.status = rate_hz, SignalStatus()
        # What is held of the last chunk, this chunk, and room for the silence that follows a stream.
        blocks = _HELD_BLOCKS + CHUNK // BLOCK + _HELD_BLOCKS
        self._iq = np.zeros((blocks * BLOCK, 2), np.float32)
        self._power, self._floor = np.zeros(blocks, np.float32), np.ones(blocks, np.float32)
        self._searcher, self._monitor = Searcher(rate_hz, blocks), SignalMonitor(rate_hz, blocks)
        self._known = KnownAddresses()
        self._done = self._filled = 0  # samples before this chunk, and in it
        self._source = np.dtype(np.uint8)
        self._levels: Levels | None = None
        self._waiting: list[Found] = []  # found in what is held, where an earlier frame may yet turn up
        self._last = Found(0, b"", 0, 0, 0)
        # Compile now, not at the first sample.
        level(self._iq[:BLOCK].ravel(), self._source, self._power[:1], None)
        self._searcher.search(self._iq.ravel(), self._power, self._floor)

    def feed(self, iq: Array) -> list[RawFrame]:
        """Frames in order of time, from rows of I and Q. An empty block ends the stream, or marks a gap in it."""
        origin, taken = self._done + self._filled, 0
        found = [] if len(iq) else self._process(ending=True)
        while taken < len(iq):
            count, self._source = min(len(iq) - taken, CHUNK - self._filled), iq.dtype
            self._iq[_HELD + self._filled :][:count] = iq[taken : taken + count]
            self._filled, taken = self._filled + count, taken + count
            if self._filled == CHUNK:
                found += self._process(ending=False)
        return [RawFrame(frame.sample - origin, frame.data, frame.corrected_bits) for frame in found]

    def _process(self, ending: bool) -> list[Found]:
        filled_end = end = self._prepare()
        if ending:
            self._iq[_HELD + self._filled :], self._power[end:] = 0, 0
            end += _HELD_BLOCKS
        found = self._searcher.search(self._iq.ravel(), self._power[:end], self._floor, self._done - _HELD)
        self._judge(found, filled_end)
        self._iq[:_HELD] = self._iq[end * BLOCK - _HELD : end * BLOCK]
        for by_block in (self._power, self._floor):
            by_block[:_HELD_BLOCKS] = by_block[end - _HELD_BLOCKS : end]
        self._done, self._filled = self._done + self._filled, 0
        found = sorted(self._waiting + found)
        self._waiting = [] if ending else [frame for frame in found if frame.sample >= self._done - _HELD]
        return [frame for frame in found[: len(found) - len(self._waiting)] if self._admits(frame)]

    def _prepare(self) -> int:
        """Level the new samples. Returns the block after them."""
        end = _HELD_BLOCKS - self._filled // -BLOCK
        if self._filled:
            fresh, last = self._iq[_HELD : end * BLOCK], self._levels
            fresh[self._filled :] = fresh[self._filled - 1]
            self._levels = level(fresh.ravel(), self._source, self._power[_HELD_BLOCKS:end], last)
            self._floor[_HELD_BLOCKS:] = self._levels.floor
            if last and (change := self._levels.scale / last.scale) != 1:
                if not 1e-4 < change < 1e4:  # no receiver's gain steps so far
                    change = 0
                self._iq[:_HELD] *= change
                self._power[:_HELD_BLOCKS] *= change**2
                self._floor[:_HELD_BLOCKS] = self._levels.floor
        return end

    def _judge(self, found: list[Found], end: int) -> None:
        if self._levels is None:
            return
        if self._done + self._filled < WINDOW and not found:
            self.status = SignalStatus("blind", "The signal is shorter than a frame; give a longer one.")
        elif self._filled >= _LEAST_JUDGED or not self._done:
            iq, power = self._iq[_HELD : end * BLOCK], self._power[_HELD_BLOCKS:end]
            self.status = self._monitor.judge(self._levels, found, self._searcher, iq, power)
            self.status.readings["reply_addresses_evicted"] = self._known.evicted

    def _admits(self, frame: Found) -> bool:
        if frame.data == self._last.data and frame.sample - self._last.sample < _ECHO_S * self._rate_hz:
            return False
        if admitted := self._known.admits(frame, frame.sample / self._rate_hz):
            self._last = frame
        return admitted
