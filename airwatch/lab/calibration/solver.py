"""Least squares in which whole groups of rows share an error.

A thousand frames of one hillside, or of one transponder, are not a thousand witnesses. Each shared error
is an unknown with a prior, so what only it could explain stays uncertain, however long the flight.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from airwatch.core.arrays import Array, Floats

_BLOCK_S = 2.0  # errors that last longer belong among the shared ones
_STRAY_SIGMAS = 3.0
_ROUNDS = 10


class Shared(NamedTuple):
    """An error with its own value at each whole `place`, and a blend of two in between."""

    name: str
    place: Floats
    effect: Floats  # of one unit of it, on each row's two residuals
    sigma: Floats | float
    period: int = 0


class Rows(NamedTuple):
    """Measurements of two angles each. A row's shared errors are 0 where they have no effect."""

    t_s: Floats
    kind: Array  # rows of one kind have the same scatter, in units of their `sigma_rad`
    sigma_rad: Floats
    least_scatter: Floats  # by kind
    most_scatter: Floats
    residuals: Callable[[Floats], Floats]
    shared: list[Shared]


class Solution(NamedTuple):
    values: Floats
    sigmas: Floats
    residuals_rad: Floats  # less the shared errors
    fitted: Array  # False for strays
    shared: dict[str, dict[int, float]]  # by name and place, in sigmas of their priors


def solve(rows: Rows, start: Floats, priors: Floats, steps: Floats, first_scatter: float) -> Solution:
    """The unknowns are 0 with sigmas `priors` beforehand. `steps` are for their derivatives."""
    columns, keys = zip(*(_columns(shared) for shared in rows.shared), strict=True)
    effects, count = sparse.hstack(columns, format="csr"), len(start)
    values, shared = start.copy(), np.zeros(effects.shape[1])
    residuals = raw = rows.residuals(values)
    scatter, persistence = np.full((len(rows.least_scatter), 2), first_scatter), 1.0 + 0 * raw
    for turn in range(_ROUNDS):
        sigmas = rows.sigma_rad[:, None] * scatter[rows.kind]
        strayness = ((residuals / sigmas) ** 2).sum(axis=1, keepdims=True) / _STRAY_SIGMAS**2
        weights = (1 / (1 + strayness) ** 2 / (sigmas**2 * persistence)).ravel()
        slopes = [(rows.residuals(values + s) - rows.residuals(values - s)).ravel() for s in np.diag(steps)]
        slope = np.transpose(slopes) * (priors / (2 * steps))
        design = sparse.hstack([sparse.csr_matrix(-slope), effects], format="csr")
        weighted = design.T.multiply(weights)
        covariance = np.linalg.inv((weighted @ design).toarray() + np.eye(design.shape[1]))
        answer = covariance @ (weighted @ (raw.ravel() - slope @ (values / priors)))
        values, shared = answer[:count] * priors, answer[count:]
        raw = rows.residuals(values)
        residuals = raw - (effects @ shared).reshape(-1, 2)
        # Narrowing step by step lets the many good rows win before the strays are cut off.
        scatter, persistence = _noise(rows, residuals, first_scatter / 2 ** (turn + 1))
    fitted = ((residuals / (rows.sigma_rad[:, None] * scatter[rows.kind])) ** 2).sum(axis=1) < 4**2
    # Where the shared errors came out larger than their priors, so would what is left of them.
    learnt = (1 - np.diag(covariance)[count:]).sum()
    excess = max((shared @ shared + 2) / (learnt + 2), 1)
    parts = np.split(shared, np.cumsum([len(places) for places in keys])[:-1])
    named = {
        error.name: dict(zip(places.tolist(), part.tolist(), strict=True))
        for error, places, part in zip(rows.shared, keys, parts, strict=True)
    }
    return Solution(values, priors * np.sqrt(excess * np.diag(covariance)[:count]), residuals, fitted, named)


def _columns(shared: Shared) -> tuple[sparse.csr_matrix, Array]:
    """One for each place that has rows, in units of the mean sigma there."""
    rows = np.flatnonzero(shared.effect.any(axis=1))
    lower, share = np.divmod(shared.place[rows], 1)
    places, shares = np.concatenate([lower, lower + 1]).astype(int), np.concatenate([1 - share, share])
    used = shares > 0
    rows, places, shares = np.tile(rows, 2)[used], places[used], shares[used]
    keys, column = np.unique(places % shared.period if shared.period else places, return_inverse=True)
    sigmas = np.broadcast_to(shared.sigma, shared.place.shape)[rows]
    sizes = shares * (np.bincount(column, shares * sigmas) / np.bincount(column, shares))[column]
    cells = (2 * rows[:, None] + (0, 1)).ravel(), np.repeat(column, 2)
    values = (sizes[:, None] * shared.effect[rows]).ravel()
    return sparse.csr_matrix((values, cells), shape=(shared.effect.size, len(keys))), keys


def _noise(rows: Rows, residuals: Floats, at_least: float) -> tuple[Floats, Floats]:
    """Each kind's scatter, and for each row, how many in a run count as one."""
    scatter, persistence = np.ones((len(rows.least_scatter), 2)), np.ones_like(residuals)
    for kind in np.unique(rows.kind).tolist():
        own = rows.kind == kind
        errors = residuals[own] / rows.sigma_rad[own, None]
        typical = 1.48 * np.median(np.abs(errors), axis=0)
        scatter[kind] = np.maximum(
            np.clip(typical, rows.least_scatter[kind], rows.most_scatter[kind]), at_least
        )
        errors *= (np.abs(errors) < _STRAY_SIGMAS * scatter[kind]).all(axis=1, keepdims=True)
        blocks = np.unique(rows.t_s[own] // _BLOCK_S, return_inverse=True)[1]
        sums = np.array([np.square(np.bincount(blocks, axis)).sum() for axis in errors.T])
        persistence[own] = np.maximum(sums / (np.square(errors).sum(axis=0) + 1e-12), 1)
    return scatter, persistence
