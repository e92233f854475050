"""Extended squitters from the magnitude of an IQ stream."""

from typing import Literal, NamedTuple

import numpy as np

from airwatch.core.arrays import Array, Floats32, kernel

_FRAME_US = 121
_GENERATOR = 0xFFF409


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
        self._per_us = rate_hz / 1e6
        self._tail = np.zeros(int(_FRAME_US * self._per_us) + 2, np.float32)

    def feed(self, iq: Array) -> list[RawFrame]:
        """Frames with a valid CRC, each with its first sample counted from the start of this block."""
        centred = iq.astype(np.float32) - (127.4 if iq.dtype == np.uint8 else 0)
        magnitude = np.concatenate([self._tail, np.hypot(centred[:, 0], centred[:, 1])])
        held = len(self._tail)
        self._tail = magnitude[-held:]
        return [
            RawFrame(start - held, bytes(frame)) for start, frame in _search(magnitude, len(iq), self._per_us)
        ]


@kernel
def _at(magnitude: Floats32, position: float) -> float:
    index = int(position)
    return float(magnitude[index] + (position - index) * (magnitude[index + 1] - magnitude[index]))


@kernel
def _search(magnitude: Floats32, count: int, per_us: float) -> list[tuple[int, Array]]:
    found, resume = [], 0
    for start in range(count):
        if start < resume or magnitude[start] + magnitude[start + 1] < 3 * magnitude[start + int(6 * per_us)]:
            continue
        for phase in range(5):
            origin = start + phase / 5
            weakest = min([_at(magnitude, origin + us * per_us) for us in (0.0, 1.0, 3.5, 4.5)])
            if weakest < max([_at(magnitude, origin + us * per_us) for us in (2.25, 5.75, 6.5, 7.0)]) * 1.3:
                continue
            frame, remainder = np.zeros(14, np.uint8), 0
            for index in range(112):
                centre = origin + (8 + index) * per_us
                bit = int(_at(magnitude, centre) > _at(magnitude, centre + per_us / 2))
                frame[index // 8] |= bit << 7 - index % 8
                remainder = (remainder << 1 & 0xFFFFFF | bit) ^ (_GENERATOR if remainder >> 23 else 0)
            if remainder == 0 and frame[0] >> 3 == 17:
                found.append((start, frame))
                resume = start + int(100 * per_us)
                break
    return found
