"""Joint probabilistic data association: which detection came from which track, as probabilities."""

import numpy as np

from airwatch.core.arrays import Array, Floats, kernel
from airwatch.fusion.tracker.imm import Forecast

MAX_CANDIDATES = 8  # for each track, the nearest
_GATE = 12.0  # times the summed variances: 3.5 sigma along a thin error, 6 sigma for a round one
_MAX_ROUNDS = 50


def candidates(
    forecast: Forecast, probability: Floats, open_: Array, values: Floats, variance: Floats
) -> tuple[Array, Array, int]:
    """Pairs of track and detection that are worth weighing, and how many more were left out."""
    centre = (probability[:, None] @ forecast.value)[:, 0]
    spread = np.einsum("tmii->tm", forecast.covariance) + ((forecast.value - centre[:, None]) ** 2).sum(2)
    # An unlikely mode widens the gate only as far as it could still win a detection.
    reach2 = _GATE * (spread * np.minimum(probability * 1e3, 1)).max(1)
    order = np.argsort(values[:, 0], kind="stable")
    along, slack2 = values[order, 0], _GATE * variance[order]
    reach = np.sqrt(reach2 + slack2.max(initial=0))
    first = along.searchsorted(centre[:, 0] - reach)
    last = np.where(open_, along.searchsorted(centre[:, 0] + reach), first)
    found = np.full((len(centre), MAX_CANDIDATES), -1)
    crowded = _nearest(centre, reach2, first, last, values[order], slack2, found, np.empty(MAX_CANDIDATES))
    track, slot = np.divmod(np.flatnonzero(found >= 0), MAX_CANDIDATES)
    return track, order[found[track, slot]], crowded


def availability(track: Array, detection: Array, odds: Floats, detections: int) -> tuple[Floats, Floats]:
    """For each pair, how far the other tracks leave its detection free; and for each detection, how far all do.

    `odds` is a pair's weight against its track being missed and its detection being clutter. This is belief
    propagation (Williams and Lau, 2014): exact where gates form no loop, close otherwise, and linear in cost.
    """
    free, demand = np.ones(len(odds)), np.ones(detections)
    tracks = int(track[-1]) + 1 if len(track) else 0
    _propagate_beliefs(track, detection, odds, free, demand, np.empty(tracks), np.empty(len(odds)))
    return free, 1 / demand


@kernel
def _nearest(
    centre: Floats,
    reach2: Floats,
    first: Array,
    last: Array,
    z: Floats,
    slack2: Floats,
    found: Array,
    gaps: Floats,
) -> int:
    crowded = 0
    for t in range(len(centre)):
        count = 0
        for d in range(first[t], last[t]):
            north, east, down = z[d, 0] - centre[t, 0], z[d, 1] - centre[t, 1], z[d, 2] - centre[t, 2]
            gap = north * north + east * east + down * down
            if gap > reach2[t] + slack2[d]:
                continue
            slot = count
            if count < len(gaps):
                count += 1
            else:
                crowded, slot = crowded + 1, 0
                for other in range(count):
                    if gaps[other] > gaps[slot]:
                        slot = other
                if gap >= gaps[slot]:
                    continue
            found[t, slot], gaps[slot] = d, gap
    return crowded


@kernel
def _propagate_beliefs(
    track: Array, detection: Array, odds: Floats, free: Floats, demand: Floats, supply: Floats, claim: Floats
) -> None:
    for _ in range(_MAX_ROUNDS):
        for t in range(len(supply)):
            supply[t] = 0.0
        for d in range(len(demand)):
            demand[d] = 1.0
        for n in range(len(odds)):
            supply[track[n]] += odds[n] * free[n]
        for n in range(len(odds)):
            claim[n] = odds[n] / (1 + abs(supply[track[n]] - odds[n] * free[n]))
            demand[detection[n]] += claim[n]
        settled = True
        for n in range(len(odds)):
            new = 1 / (demand[detection[n]] - claim[n])
            if abs(new - free[n]) > 1e-3 * new:
                settled = False
            free[n] = new
        if settled:
            break
