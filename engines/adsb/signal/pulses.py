"""The layout of a Mode S frame, and a nominal pulse to start from. The true shape is fitted frame by frame."""

import numpy as np

from airwatch.core.arrays import Array, Floats32

PREAMBLE_US, SHORT_BITS, LONG_BITS = 8, 56, 112
SLOTS = PREAMBLE_US + LONG_BITS  # microseconds, each with a pulse in its early half, its late half or neither

BLOCK = 32  # samples that share one reading of power
LEAD = 8  # samples before a frame's start in the window that is worked on
WINDOW = 312  # room for a long frame at 2.4 MS/s

PHASES, TAPS, TAPS_BEFORE = 16, 8, 2  # a slot is drawn on 8 samples, at 16 delays within a sample
EARLY, LATE, DIFFERENCE, SUM = range(4)
PREAMBLE_PHASES = 3

_PASSBAND = 0.48  # of the sample rate, to either side


def slot_shapes(per_us: float) -> Floats32:
    """By kind, delay and sample. DIFFERENCE is a bit's matched filter; SUM reads 1 for a pulse in either half."""
    t_us = (np.arange(TAPS) - TAPS_BEFORE - np.arange(PHASES)[:, None] / PHASES) / per_us
    early, late = _pulse(t_us, per_us), _pulse(t_us - 0.5, per_us)
    difference, both = early - late, early + late
    difference[:, 1:-1] -= difference[:, 1:-1].mean(axis=1, keepdims=True)
    difference[:, [0, -1]] = both[:, [0, -1]] = 0  # the filters skip these, which hold next to nothing
    difference /= np.linalg.norm(difference, axis=1, keepdims=True)
    return np.array([early, late, difference, 2 * both / both.sum(axis=1, keepdims=True)], np.float32)


def leakage(per_us: float) -> Floats32:
    """By delay: how much of a bit shows in its neighbour's matched filter. It varies only at 2.0 MS/s."""
    t_us = (np.arange(-12, 24) - np.arange(PHASES)[:, None] / PHASES) / per_us
    this, following = (
        _pulse(t_us, per_us) - _pulse(t_us - 0.5, per_us),
        _pulse(t_us - 1, per_us) - _pulse(t_us - 1.5, per_us),
    )
    share = (this * following).sum(axis=1) / (this * this).sum(axis=1)
    return np.asarray(share if per_us == 2 else np.full(PHASES, share.mean()), np.float32)


def preamble_shapes(per_us: float) -> Floats32:
    """By delay and sample, with no mean and a norm of 1."""
    delays = np.arange(PREAMBLE_PHASES)[:, None] / PREAMBLE_PHASES
    t_us = (np.arange(int(PREAMBLE_US * per_us)) - delays) / per_us
    shapes = np.abs(sum(_pulse(t_us - start_us, per_us) for start_us in (0, 1, 3.5, 4.5)))
    shapes -= shapes.mean(axis=1, keepdims=True)
    return np.asarray(shapes / np.linalg.norm(shapes, axis=1, keepdims=True), np.float32)


def _pulse(t_us: Array, per_us: float) -> Array:
    """Half a microsecond from time 0, through a gentle low-pass filter."""
    half_mhz, lag_us = _PASSBAND * per_us, t_us[..., None] - np.linspace(0.0125, 0.4875, 20)
    return np.asarray(half_mhz * (np.sinc(2 * half_mhz * lag_us) * np.exp(-(lag_us**2))).mean(axis=-1))
