"""Known frames in simulated signal, one to a slot, and the share of them that is decoded."""

import math
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from airwatch.core.arrays import Array
from airwatch.engines.adsb.demodulator import Demodulator, RawFrame
from airwatch.sim import squitters
from airwatch.sim.radio import IDEAL, NOISE_LSB, Flaws, modulate, quantise

SLOT_SAMPLES = 2400

Truth = Sequence[Sequence[bytes]]  # the frames in each slot


class Trial(NamedTuple):
    snr_db: float  # a pulse's power before the receiver's filter, over the noise in a complex sample
    rate_hz: float = 2_400_000
    bandwidth_hz: float = 1.2e6  # to either side
    offsets_hz: tuple[float, float] = (0, 100e3)  # the range of the carrier's distance from 1090 MHz
    flaws: Flaws = IDEAL
    second_db: float | None = None  # another frame, 10 to 100 microseconds before or after


TRIALS = {
    **{f"{db}db": Trial(db) for db in (6, 7, 8, 10)},
    "overlap_6db": Trial(24, second_db=18),
    "overlap_equal": Trial(18, second_db=18),
    "overlap_15db": Trial(29, second_db=14),
    "2000k_8db": Trial(8, 2_000_000, 1e6),
    "2000k_10db": Trial(10, 2_000_000, 1e6),
    "2000k_20db": Trial(20, 2_000_000, 1e6),
    "2000k_overlap_6db": Trial(24, 2_000_000, 1e6, second_db=18),
    "2000k_overlap_equal": Trial(18, 2_000_000, 1e6, second_db=18),
    "narrow_filter_10db": Trial(10, bandwidth_hz=0.9e6),
    "wide_filter_10db": Trial(10, bandwidth_hz=2.5e6),
    "wide_filter_overlap_6db": Trial(24, bandwidth_hz=2.5e6, second_db=18),
    "short_pulses_10db": Trial(10, flaws=Flaws(pulse_us=0.4)),
    "long_pulses_10db": Trial(10, flaws=Flaws(pulse_us=0.6)),
    "slow_edges_10db": Trial(10, flaws=Flaws(tail_us=0.15)),
    "flawed_overlap_6db": Trial(24, flaws=Flaws(0.55, 0.1, 20e3, 0.1, 0.15), second_db=18),
    "antiphase_preamble_8db": Trial(8, flaws=Flaws(preamble_rad=math.pi)),
    "antiphase_preamble_overlap_6db": Trial(24, flaws=Flaws(preamble_rad=math.pi), second_db=18),
    "echo_12db": Trial(12, flaws=Flaws(echo=0.4)),
    "drift_100khz_10db": Trial(10, flaws=Flaws(drift_hz=100e3)),
    "offset_300khz_10db": Trial(10, offsets_hz=(200e3, 400e3)),
    "offset_1mhz_14db": Trial(14, offsets_hz=(900e3, 1e6)),
    "incoherent_12db": Trial(12, flaws=Flaws(jitter_rad=3)),
    "clipped_40db": Trial(40),
}


def amplitude_lsb(snr_db: float) -> float:
    return float(NOISE_LSB * math.sqrt(2) * 10 ** (snr_db / 20))


def render(trial: Trial, slots: int, seed: int = 0) -> tuple[Array, Truth]:
    """Unsigned 8-bit IQ of squitters with random addresses and content."""
    rng = np.random.default_rng(seed)
    signal = (NOISE_LSB * rng.standard_normal(2 * slots * SLOT_SAMPLES, np.float32)).view(np.complex64)
    truth: list[list[bytes]] = [[] for _ in range(slots)]
    for slot, frames in enumerate(truth):
        origin = rng.uniform(800, 832)
        apart = rng.choice([-1, 1]) * rng.uniform(10e-6, 100e-6) * trial.rate_hz
        for snr_db, shift in ((trial.snr_db, 0), (trial.second_db, apart)):
            if snr_db is not None:
                frames.append(
                    squitters.squitter(int(rng.integers(1 << 24)), (int(rng.integers(1 << 56)), 56))
                )
                start = slot * SLOT_SAMPLES + origin + shift
                carrier_hz = rng.choice([-1, 1]) * rng.uniform(*trial.offsets_hz)
                burst = modulate(
                    frames[-1], trial.rate_hz, start % 1, carrier_hz, trial.bandwidth_hz, trial.flaws
                )
                signal[int(start) :][: len(burst)] += amplitude_lsb(snr_db) * 1j ** (4 * rng.random()) * burst
    return quantise(signal), truth


def demodulate(blocks: Iterable[Array], rate_hz: float) -> list[RawFrame]:
    """Every frame of a stream, with its sample counted from the stream's start."""
    demodulator, frames, fed = Demodulator(rate_hz), [], 0
    for block in chain(blocks, [np.zeros((0, 2), np.uint8)]):
        frames += [frame._replace(sample=fed + frame.sample) for frame in demodulator.feed(block)]
        fed += len(block)
    return frames


def score(frames: Sequence[RawFrame], truth: Truth) -> tuple[float, int]:
    """The percentage of slots whose every frame was decoded, and how many frames were never sent."""
    heard = {(int(frame.sample // SLOT_SAMPLES), frame.data) for frame in frames}
    sent = [{(slot, data) for data in contents} for slot, contents in enumerate(truth)]
    return round(100 * sum(slot <= heard for slot in sent) / len(sent), 1), len(heard.difference(*sent))
