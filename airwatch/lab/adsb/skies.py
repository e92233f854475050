"""Endless simulated signal, quick enough to render by the hour: fresh noise, and frames drawn from a bank."""

from collections.abc import Iterator
from statistics import NormalDist

import numpy as np

from airwatch.core.arrays import Array, kernel
from airwatch.drivers.iq import BLOCK_SAMPLES
from airwatch.lab.adsb.trials import amplitude_lsb
from airwatch.sim import squitters
from airwatch.sim.radio import NOISE_LSB, Flaws, modulate, quantise, reply

RATE_HZ = 2_400_000
CENTRE_DEG = (47.0, 8.0)

_BURST_SAMPLES = 304
_MODE_AC_PER_FRAME = 1.5


class Sky:
    """Aircraft that hover, so that every frame they send is known beforehand. Each also sends Mode A/C replies."""

    def __init__(
        self, aircraft: int, frames_per_s: float, snr_db: tuple[float, float], seed: int = 0
    ) -> None:
        self._rng = rng = np.random.default_rng(seed)
        self._frames_per_block = frames_per_s * BLOCK_SAMPLES / RATE_HZ
        self._noise = np.array(
            [NormalDist(0, NOISE_LSB).inv_cdf((k + 0.5) / 65_536) for k in range(65_536)], "f4"
        )
        self.places: dict[str, tuple[float, float]] = {}
        self.frames: set[str] = set()
        self.sent = 0
        bursts, mode_ac = [], []
        for icao in rng.choice(1 << 24, aircraft, replace=False).tolist():
            lat_deg, lon_deg = self.places[f"{icao:06X}"] = tuple(rng.uniform(-1, 1, 2) + CENTRE_DEG)
            alt_m, carrier_hz, level_db = (
                rng.uniform(500, 12e3),
                rng.uniform(-100e3, 100e3),
                rng.uniform(*snr_db),
            )
            flaws = Flaws(
                rng.uniform(0.45, 0.55), rng.uniform(0, 0.1), rng.normal(0, 5e3), rng.uniform(0, 0.2)
            )
            for frame in (
                *(squitters.airborne_position(icao, lat_deg, lon_deg, alt_m, odd) for odd in (False, True)),
                *[squitters.airborne_velocity(icao, (0, 0, 0), 30)] * 2,
                squitters.identification(icao, f"T{icao:06X}"),
                reply(icao, 11),
                reply(icao, 5, icao & 0x1FBF),
            ):
                self.frames.add(frame.hex().upper())
                for delay in rng.random(3):
                    burst = amplitude_lsb(level_db) * modulate(frame, RATE_HZ, delay, carrier_hz, flaws=flaws)
                    bursts.append(np.pad(burst, (0, _BURST_SAMPLES - len(burst))))
            t_us = np.arange(_BURST_SAMPLES) * 1e6 / RATE_HZ
            starts_us = 2 + 1.45 * np.array([0, *rng.choice(np.arange(1, 14), 6, replace=False), 14])
            pulses = np.exp(-(((t_us - starts_us[:, None]) / 0.3) ** 2)).sum(axis=0)
            mode_ac.append(
                amplitude_lsb(level_db) * pulses * np.exp(2e-6j * np.pi * rng.uniform(-1e6, 1e6) * t_us)
            )
        self._mode_ac = np.array(mode_ac, np.complex64)
        self._bank = np.array(bursts, np.complex64).reshape(-1, _BURST_SAMPLES)

    def blocks(self, duration_s: float) -> Iterator[Array]:
        rng = self._rng
        for _ in range(round(duration_s * RATE_HZ / BLOCK_SAMPLES)):
            signal = np.empty(2 * BLOCK_SAMPLES, np.float32)
            _look_up(self._noise, rng.bit_generator.random_raw(BLOCK_SAMPLES // 2).view(np.uint16), signal)
            self.sent += self._scatter(self._bank, self._frames_per_block, signal)
            self._scatter(self._mode_ac, _MODE_AC_PER_FRAME * self._frames_per_block, signal)
            yield quantise(signal)

    def _scatter(self, bank: Array, mean_count: float, signal: Array) -> int:
        rng = self._rng
        if count := rng.poisson(mean_count):
            gains = np.exp(rng.normal(0, 0.15, count) + 2j * np.pi * rng.random(count)).astype(np.complex64)
            bursts = bank[rng.integers(len(bank), size=count)] * gains[:, None]
            _add(
                bursts.view(np.float32), 2 * rng.integers(BLOCK_SAMPLES - _BURST_SAMPLES, size=count), signal
            )
        return count


@kernel
def _look_up(table: Array, indices: Array, values: Array) -> None:
    for n in range(len(values)):
        values[n] = table[indices[n]]


@kernel
def _add(bursts: Array, starts: Array, signal: Array) -> None:
    for k, start in enumerate(starts):
        for n in range(bursts.shape[1]):
            signal[start + n] += bursts[k, n]
