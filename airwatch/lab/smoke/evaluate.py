"""Score the smoke detectors on labelled pictures."""

import re
from collections import Counter, defaultdict
from contextlib import closing
from pathlib import Path

from airwatch.core.messages.base import Box
from airwatch.core.observations.smoke import SmokeObservation
from airwatch.core.settings.smoke import Method
from airwatch.lab.progress import progress
from airwatch.lab.smoke.labelled import Labelled, read_labelled
from airwatch.lab.smoke.viewing import drift, look, open_engine


def evaluate(folder: Path, methods: tuple[Method, ...], model: Path | None) -> dict[str, dict[str, int]]:
    """For each measure, how many pictures it covers, and for how many of them it holds with each method."""
    pictures = read_labelled(folder)
    rows = defaultdict[str, Counter[str]](Counter)
    for method in methods:
        with closing(open_engine(method, model)) as engine:
            for picture in progress(pictures, f"Scoring {method}"):
                for measure, holds in _outcomes(picture, look(engine, picture.read())).items():
                    rows[measure]["pictures"] += method == methods[0]
                    rows[measure][method] += holds
    return {measure: dict(rows[measure]) for measure in sorted(rows)}


def _outcomes(picture: Labelled, seen: SmokeObservation) -> dict[str, bool]:
    prefix = re.match(r"[^\W\d_]+(?=_)", picture.path.stem)
    group, best = prefix[0].lower() if prefix else "other", seen.plumes[0] if seen.plumes else None
    outcomes = {"blind": seen.state == "blind"}
    if not picture.boxes:
        return outcomes | dict.fromkeys(("clear_flagged", f"clear_flagged_{group}"), best is not None)
    found = best is not None and any(_centre_in(best.box, box) for box in picture.boxes)
    outcomes[f"found_{group}"] = found
    if picture.drift in ("left", "right"):  # a plume that is missed counts as wrong
        outcomes["drift_correct"] = best is not None and found and drift(best) == picture.drift
    return outcomes


def _centre_in(box: Box, other: Box) -> bool:
    return all(0 <= box[i] + box[i + 2] / 2 - other[i] <= other[i + 2] for i in (0, 1))
