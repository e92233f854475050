"""A camera's mounting and latency from a flight: which detections are which aircraft, and what they agree on."""

import math
from typing import NamedTuple

import numpy as np

from airwatch.core.arrays import Array, Floats
from airwatch.lab.calibration.flight import Evidence, Pairs
from airwatch.lab.calibration.sightings import (
    AIRCRAFT_ERRORS,
    WANDER_S,
    aircraft_doubt_rad,
    aircraft_residuals,
    describe,
)
from airwatch.lab.calibration.solver import Solution, solve

_PRIORS = np.array([*np.radians([5.0, 5.0, 5.0]), 0.15, 0.02])
_STEPS = np.array([1e-4, 1e-4, 1e-4, 0.03, 1e-3])  # long in time, so that the INS's noise is no manoeuvre

_UNEXPLAINED_RAD = math.radians(0.02)

_LEAST_HORIZONS = 30
_LEAST_AIRCRAFT = 2  # any one speck matches one aircraft at some mounting
_LEAST_SIGHTINGS = 20
_WORST_AIRCRAFT_SIGMAS = 4.0
_VOTERS, _GUESSES = 3000, 150
_VOTE_SIGMA_RAD = math.radians(0.4)


class Boresight(NamedTuple):
    changes: Floats  # roll, pitch, yaw, latency and the focal length's log
    sigmas: Floats
    horizon_errors_rad: Floats  # of the rows that were used
    aircraft_errors_rad: Floats
    aircraft: int


def fit_boresight(evidence: Evidence) -> Boresight:
    horizons, pairs = len(evidence.horizons.t_s), evidence.pairs
    nothing = np.empty((0, 2))
    found = Boresight(np.zeros(5), _PRIORS, nothing, nothing, 0)
    if horizons >= _LEAST_HORIZONS:
        level = solve(describe(evidence, pairs.where(np.empty(0, int))), found.changes, _PRIORS, _STEPS, 30)
        sigmas = _widened(level.sigmas, evidence, evidence.horizons.t_s)
        found = Boresight(level.values, sigmas, level.residuals_rad[level.fitted], nothing, 0)
    if not len(pairs.t_s):
        return found
    start = _vote(evidence, found.changes, found.sigmas[3])
    misses = aircraft_residuals(evidence, pairs, start) / np.hypot(aircraft_doubt_rad(pairs), _VOTE_SIGMA_RAD)
    pairs = pairs.where(np.hypot(*misses.T) < 3)
    pairs = pairs.where(np.isin(pairs.aircraft, _followed(pairs)))
    while (count := len(np.unique(pairs.aircraft))) >= _LEAST_AIRCRAFT:
        both = solve(describe(evidence, pairs), start, _PRIORS, _STEPS, 16)
        kept = _believable(both, pairs.where(both.fitted[horizons:]))
        if len(kept) == count:
            lines, points = np.split(both.residuals_rad, [horizons])
            used = lines[both.fitted[:horizons]], points[both.fitted[horizons:]]
            t_s = np.union1d(evidence.horizons.t_s, pairs.t_s[both.fitted[horizons:]])
            return Boresight(both.values, _widened(both.sigmas, evidence, t_s), *used, count)
        pairs = pairs.where(np.isin(pairs.aircraft, kept))
    return found


def _widened(sigmas: Floats, evidence: Evidence, t_s: Floats) -> Floats:
    """A real INS's errors follow its manoeuvres, so they do not part from the mounting as neatly as the model's.

    No angle is better than the INS on average, and no latency better than the changes in turn rate allow.
    """
    ins_rad = np.median(evidence.attitudes.sigmas_rad(t_s), axis=0)[[0, 0, 1]]
    ins_rad /= math.sqrt(max(len(np.unique(t_s // 1)) / WANDER_S, 1))
    rates_radps = evidence.attitudes.rates_radps(t_s)
    timing_s = _UNEXPLAINED_RAD / max(math.hypot(*rates_radps.std(axis=0)), _UNEXPLAINED_RAD / _PRIORS[3])
    x, y, z = timing_s * rates_radps.mean(axis=0)  # in a steady turn, lateness looks like a turned mount
    steady_rad = math.hypot(x, y), math.hypot(x, y), z
    return np.hypot(sigmas, [*np.hypot(ins_rad, steady_rad), timing_s, 0])


def _vote(evidence: Evidence, start: Floats, latency_sigma_s: float) -> Floats:
    """The pitch, yaw and latency at which the most aircraft have a detection on them."""
    rng = np.random.default_rng(0)
    pairs = evidence.pairs.where(rng.permutation(len(evidence.pairs.t_s))[:_VOTERS])
    _, owner, counts = np.unique(pairs.aircraft, return_inverse=True, return_counts=True)
    chances = 1 / np.sqrt(counts[owner])
    guesses = rng.choice(len(owner), min(_GUESSES, len(owner)), replace=False, p=chances / chances.sum())
    sigmas = np.hypot(aircraft_doubt_rad(pairs), _VOTE_SIGMA_RAD)
    # A vague aircraft has a detection near it at any mounting.
    worth = np.eye(len(counts))[owner] * (_VOTE_SIGMA_RAD / np.sqrt(sigmas.prod(axis=1)))[:, None]
    base = aircraft_residuals(evidence, pairs, start)
    slopes = [(aircraft_residuals(evidence, pairs, start + 1e-4 * s) - base) / 1e-4 for s in np.eye(5)[1:3]]
    undo = -np.linalg.pinv(np.stack(slopes, axis=2), rcond=0.05)
    best, answer = -1.0, start
    for step in sorted(range(-(reach := min(int(latency_sigma_s / 0.01), 15)), reach + 1), key=abs):
        values = start + np.eye(5)[3] * 0.02 * step
        turns = np.einsum("nij,nj->ni", undo, residuals := aircraft_residuals(evidence, pairs, values))[
            guesses
        ]
        misses = (residuals + np.tensordot(turns, slopes, 1)) / sigmas
        scores = np.sqrt(np.exp(-0.5 * np.square(misses).sum(axis=2)) @ worth).sum(axis=1)
        if scores.max() > 1.02 * best:
            best, answer = scores.max(), values + np.pad(turns[scores.argmax()], (1, 2))
    return answer


def _followed(pairs: Pairs) -> Array:
    """The aircraft with enough sightings in quick runs. Chance gives only scattered ones."""
    followed = []
    for aircraft in np.unique(pairs.aircraft):
        t_s = np.unique(pairs.t_s[pairs.aircraft == aircraft])
        if np.count_nonzero(t_s[4:] - t_s[:-4] < 1) >= _LEAST_SIGHTINGS:
            followed.append(aircraft)
    return np.array(followed, int)


def _believable(solution: Solution, fitted: Pairs) -> Array:
    """Less the one that needs ADS-B to be the most wrong, if that is too wrong."""
    followed = _followed(fitted)
    sizes = [math.hypot(*(solution.shared[n].get(a, 0) for n in AIRCRAFT_ERRORS)) for a in followed.tolist()]
    return (
        np.delete(followed, np.argmax(sizes)) if sizes and max(sizes) > _WORST_AIRCRAFT_SIGMAS else followed
    )
