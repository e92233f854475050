from functools import partial
from pathlib import Path
from typing import Literal

from airwatch.cli.text import Json, print_scores
from airwatch.core.errors import InputError


def evaluate(
    folder: Path | None = None,
    /,
    *,
    trial: Literal["labelled", "shaken", "erased", "empty", "faint", "approach"] = "labelled",
    model: Path | None = None,
    json: Json = False,
) -> None:
    """Score the thermal detector.

    Parameters
    ----------
    folder
        Videos or pictures. The first three trials need a labels.csv beside them.
    trial
        `labelled`: the footage as it is. `shaken`: panned, shaken and rolled. `erased`: false tracks, with
        the labelled objects painted out. `empty`: the same, on footage that shows nothing flying.
        `faint`: specks added to its sky. `approach`: a simulated light aircraft, with no folder.
    model
        A model from `airwatch train thermal`, in place of the shipped one.
    """
    from airwatch.lab.imaging.evaluate import score_footage
    from airwatch.lab.imaging.watch import file_settings
    from airwatch.lab.thermal.approach import score_approach
    from airwatch.lab.thermal.faint import score_faint

    if (folder is None) != (trial == "approach"):
        raise InputError("Give a folder of footage, or else `--trial approach`, which is simulated.")
    if folder is None:
        scores = score_approach(model)
    elif trial == "faint":
        scores = score_faint(folder, model)
    else:
        scores = score_footage(trial, folder, partial(file_settings, model=model))
    print_scores(scores, json)
