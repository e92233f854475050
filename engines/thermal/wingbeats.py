"""Wingbeats, as one tone in the heat that an object shows."""

from collections.abc import Sequence

import numpy as np

_BEATS_HZ = np.arange(2.5, 8.1, 0.25)
_NOISE_HZ = np.arange(9.5, 15.1, 0.5)
_NOISE_MARGIN = 4.0
_LEAST_DEPTH = 0.07  # of the log of its heat; no aircraft in the training footage passes 0.05


def beats_wings(times_s: Sequence[float], log_fluxes: Sequence[float]) -> bool:
    """Noise, a jump and a slow change have no such tone. Too slow a camera takes the tone for noise."""
    ages_s = np.subtract(times_s, times_s[0])
    powers = np.vander(ages_s, 3)
    wobble = log_fluxes - powers @ np.linalg.lstsq(powers, log_fluxes)[0]
    wobble = np.clip(wobble, *np.percentile(wobble, (8, 92)))
    window = np.sin(np.pi * ages_s / ages_s[-1]) ** 2
    beats, noise = (
        np.abs(np.exp(-2j * np.pi * np.outer(rates_hz, ages_s)) @ (wobble * window)) * 2 / window.sum()
        for rates_hz in (_BEATS_HZ, _NOISE_HZ)
    )
    return bool(beats.max() - _NOISE_MARGIN * np.sqrt(np.mean(noise**2)) >= _LEAST_DEPTH)
