"""A track's label, settled over time. Calling an aircraft a bird hides it, so that takes the most evidence."""

from collections.abc import Iterable

import numpy as np

from airwatch.core.arrays import Array, Floats

LABELS = ("unknown", "airplane", "helicopter", "drone", "bird")  # from the most cautious
_INDEX = {label: index for index, label in enumerate(LABELS)}
_MEMORY_S = 6.0
_LONGEST_VOTE_S = 0.2  # so that a slow camera needs many frames too
_WEIGHT = np.array([1.0, 4.0, 4.0, 1.0, 1.0])  # one vote for a crewed aircraft offsets four against
_UNDECIDED_WEIGHT = 0.4  # of `unknown` while no label is held: an engine says that until it has decided
_NEEDED_S = np.array([np.inf, 0.5, 0.5, 1.0, 1.0])
_NEEDED_SHARE = np.array([1.0, 0.5, 0.5, 0.8, 0.8])
_KEPT = 0.8  # of both thresholds, for the label already held


def indices(labels: Iterable[str]) -> Array:
    return np.array([_INDEX.get(label, 0) for label in labels], int)


def vote(votes_s: Floats, held: Array, rows: Array, label: Array, score: Floats, dt_s: float) -> None:
    """Count one sighting for each of `rows`. Evidence fades only as newer evidence comes."""
    dt_s = min(dt_s, _LONGEST_VOTE_S)
    each = np.arange(len(rows))
    votes = votes_s[rows] * (1 - dt_s / _MEMORY_S)
    waiting = (label == 0) & (held[rows] == 0)
    votes[each, label] += np.where(waiting, _UNDECIDED_WEIGHT, _WEIGHT[label]) * score * dt_s
    votes_s[rows] = votes
    best = votes.argmax(1)
    needed = np.maximum(_NEEDED_S[best], _NEEDED_SHARE[best] * votes.sum(1))
    held[rows] = best * (votes[each, best] >= needed * np.where(best == held[rows], _KEPT, 1))


def agreed(labels: Iterable[str]) -> str:
    """The most cautious of what several sensors have settled on."""
    return min((label for label in labels if label != "unknown"), key=LABELS.index, default="unknown")
