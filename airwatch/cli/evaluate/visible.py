from functools import partial
from pathlib import Path
from typing import Literal

from airwatch.cli.text import Effort, Json, print_scores
from airwatch.core.errors import InputError


def evaluate(
    folder: Path | None = None,
    /,
    *,
    trial: Literal["labelled", "shaken", "erased", "empty", "range", "lock"] = "labelled",
    model: Path | None = None,
    effort: Effort = 1.0,
    json: Json = False,
) -> None:
    """Score the colour detector, its range and its lock.

    Parameters
    ----------
    folder
        Videos or pictures. The first three trials need a labels.csv beside them.
    trial
        `labelled`: the footage as it is. `shaken`: panned, shaken and rolled. `erased`: false tracks, with
        the labelled objects painted out. `empty`: the same, on footage that shows nothing flying.
        `range`: rendered drones from 3 to 15 m, against the folder's photographs if one is given.
        `lock`: rendered crossings and hidings, with no folder.
    model
        A model from `airwatch train visible`, in place of the shipped one.
    effort
        Scales the number of runs in `range` and `lock`.
    """
    from airwatch.core.settings.visible import VisibleSettings
    from airwatch.lab.imaging.evaluate import score_footage
    from airwatch.lab.imaging.watch import file_settings
    from airwatch.lab.offline import image_inputs
    from airwatch.lab.visible.chase import score_locks
    from airwatch.lab.visible.ranging import score_range

    if trial == "range":
        scores = score_range(model, image_inputs([folder] if folder else []), max(round(400 * effort), 1))
    elif (folder is None) != (trial == "lock"):
        raise InputError(
            "Give a folder of footage, or else `--trial lock` or `--trial range`, which are rendered."
        )
    elif folder is None:
        scores = score_locks(model, max(round(12 * effort), 1))
    else:
        scores = score_footage(trial, folder, partial(file_settings, model=model, kind=VisibleSettings))
    print_scores(scores, json)
