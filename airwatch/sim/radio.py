"""1090 MHz as an RTL-SDR delivers it."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from airwatch.core.arrays import Array
from airwatch.sim import squitters
from airwatch.sim.world import Aircraft, World

NOISE_LSB = 3.0

_PREAMBLE = (1, 0, 1, 0, 0, 0, 0, 1, 0, 1, 0, 0, 0, 0, 0, 0)
_FINE = 10  # pulses are drawn at this multiple of the sample rate


class Flaws(NamedTuple):
    """How a transponder, and the path from it, depart from the ideal."""

    pulse_us: float = 0.5
    tail_us: float = 0.0  # the time constant of its edges
    drift_hz: float = 0.0  # of the carrier, over 120 microseconds
    jitter_rad: float = 0.0  # of each pulse's phase; 3 is an oscillator that starts afresh every time
    droop: float = 0.0  # the share of its amplitude that is gone after 120 microseconds
    echo: float = 0.0  # the amplitude of a reflection
    echo_us: float = 0.7
    preamble_rad: float = 0.0  # its phase against that of the data


IDEAL = Flaws()


def modulate(
    frame: bytes,
    rate_hz: float,
    delay_samples: float = 0.0,
    carrier_hz: float = 0.0,
    bandwidth_hz: float = 1.2e6,
    flaws: Flaws = IDEAL,
) -> Array:
    """Complex baseband with pulses of amplitude 1. The preamble starts at sample 4 + `delay_samples`."""
    bits = np.unpackbits(np.frombuffer(frame, np.uint8))
    chips = np.concatenate([[0], _PREAMBLE, np.stack([bits, 1 - bits], axis=1).ravel(), [0]])
    step_us = 1e6 / rate_hz / _FINE
    t_us = (np.arange((int(len(chips) * rate_hz / 2e6) + 10) * _FINE) - (4 + delay_samples) * _FINE) * step_us
    rising, falling = (
        np.clip(np.floor(2 * (t_us - late_us)).astype(int) + 1, 0, len(chips) - 1)
        for late_us in (0, flaws.pulse_us - 0.5)
    )
    pulses = (np.maximum if flaws.pulse_us > 0.5 else np.minimum)(chips[rising], chips[falling])
    if flaws.tail_us:
        tail = np.exp(-np.arange(8 * _FINE) * step_us / flaws.tail_us)
        pulses = np.convolve(pulses, tail / tail.sum())[: len(t_us)]
    phase_rad = math.tau * 1e-6 * t_us * (carrier_hz + flaws.drift_hz * t_us / 240)
    phase_rad += flaws.preamble_rad * (t_us < 7)
    if flaws.jitter_rad or flaws.echo:
        rng = np.random.default_rng([*frame, round(delay_samples * 1e6) % 2**32])
        pulse_number = np.cumsum(np.diff(chips, prepend=0) > 0)
        phase_rad += rng.normal(0, flaws.jitter_rad, len(chips))[pulse_number[rising]]
    wave = pulses * (1 - flaws.droop * t_us / 120) * np.exp(1j * phase_rad)
    if flaws.echo:
        wave += (
            flaws.echo * np.exp(1j * math.tau * rng.random()) * np.roll(wave, round(flaws.echo_us / step_us))
        )
    taps = np.arange(-4 * _FINE, 4 * _FINE + 1)
    low_pass = np.sinc(2 * bandwidth_hz / rate_hz / _FINE * taps) * np.hamming(len(taps))
    windows = sliding_window_view(np.pad(wave, 4 * _FINE), len(taps))[::_FINE]
    return np.asarray(windows @ (low_pass / low_pass.sum()), np.complex64)


def reply(address: int, kind: int, content: int = 0) -> bytes:
    """A Mode S reply of that downlink format. In DF11, `content` is the interrogator's code."""
    width = 83 if kind >= 16 else 27
    body, overlay = (5 << 24 | address, content) if kind == 11 else (content % (1 << width), address)
    remainder = bits = (kind << width | body) << 24
    while remainder >> 24:
        remainder ^= 0x1FFF409 << remainder.bit_length() - 25
    return (bits | remainder ^ overlay).to_bytes((width + 29) // 8)


def quantise(signal: Array) -> Array:
    """Rows of unsigned 8-bit I and Q."""
    return np.asarray(np.clip(signal.view(np.float32) + 127.9, 0, 255), np.uint8).reshape(-1, 2)


class RadioRenderer:
    def __init__(self, world: World, rate_hz: float, seed: int = 0) -> None:
        self._world, self.rate_hz, self._rng = world, rate_hz, np.random.default_rng(seed)
        self._noise = (NOISE_LSB * self._rng.standard_normal(1 << 21, np.float32)).view(np.complex64)

    def block(self, first: int, count: int) -> Array:
        """Samples from number `first`. A squitter that would straddle the end comes a little early."""
        start = self._rng.integers(len(self._noise) - count)
        signal = self._noise[start : start + count].copy()
        for t_s, frame, range_m in self._transmissions(first / self.rate_hz, (first + count) / self.rate_hz):
            burst = modulate(frame, self.rate_hz, self._rng.random(), self._rng.uniform(-60e3, 60e3))
            at = max(min(int(t_s * self.rate_hz) - first, count - len(burst)), 0)
            signal[at : at + len(burst)] += (
                min(4e5 / range_m, 100) * np.exp(1j * math.tau * self._rng.random()) * burst
            )
        return quantise(signal)

    def _transmissions(self, start_s: float, end_s: float) -> Iterator[tuple[float, bytes, float]]:
        for aircraft in self._world.traffic(start_s):
            if aircraft.icao is None:
                continue
            phase_s = aircraft.icao * 0.0137 % 0.125
            for slot in range(math.ceil((start_s - phase_s) * 8), math.ceil((end_s - phase_s) * 8)):
                t_s = phase_s + slot / 8
                if frame := self._frame(aircraft, aircraft.icao, slot, t_s):
                    offset_m = aircraft.position_ned_m(t_s) - self._world.flight(t_s).position_ned_m
                    yield t_s, frame, float(np.linalg.norm(offset_m))

    def _frame(self, aircraft: Aircraft, icao: int, slot: int, t_s: float) -> bytes | None:
        """Position and velocity twice a second, status and callsign every 2.5 s."""
        if slot % 4 == 0:
            lat_deg, lon_deg, alt_m = self._world.geodetic(aircraft.position_ned_m(t_s))
            return squitters.airborne_position(
                icao, lat_deg, lon_deg, alt_m + self._world.pressure_offset_m, slot % 8 > 0
            )
        if slot % 4 == 2:
            return squitters.airborne_velocity(
                icao, aircraft.velocity_ned_mps, -self._world.pressure_offset_m
            )
        if slot % 20 == 5:
            return squitters.identification(icao, aircraft.callsign)
        return squitters.operational_status(icao) if slot % 20 == 7 else None
