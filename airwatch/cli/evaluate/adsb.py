import math
from pathlib import Path

from airwatch.cli.text import Json, print_scores
from airwatch.core.errors import InputError


def evaluate(
    folder: Path | None = None, /, *, false_minutes: float | None = None, json: Json = False
) -> None:
    """Score the ADS-B demodulator. With no arguments, on simulated transponders and receivers of many kinds.

    Parameters
    ----------
    folder
        Score the .cu8 recordings under this folder instead. Those with 2000k in their name are at 2.0 MS/s.
    false_minutes
        Count false aircraft instead, in this much noise and as much weak, colliding traffic.
    """
    from airwatch.lab.adsb.evaluate import score_folder, score_invention, score_trials

    if false_minutes is not None and not 0 < false_minutes < math.inf:
        raise InputError("--false-minutes must be more than 0; try 60.")
    scores = (score_folder(folder) if folder else {}) | (
        score_invention(false_minutes) if false_minutes else {}
    )
    print_scores(scores or score_trials(), json)
