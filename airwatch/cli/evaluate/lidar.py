from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from airwatch.cli.text import Json, print_scores


def evaluate(
    *folders: Path,
    model: Path | None = None,
    effort: Annotated[float, Parameter(validator=validators.Number(gt=0, lte=100))] = 1.0,
    json: Json = False,
) -> None:
    """Score the drone detector on real LIDAR scans, or, with no folder, on simulated ones.

    Parameters
    ----------
    folders
        Folders of real recordings. They hold no drone, unless a labels.csv beside them says where.
    model
        A model from `airwatch train depth`, in place of the shipped one.
    effort
        Scales the number of simulated drones.
    """
    from airwatch.lab.depth.score_scans import score_real, score_simulated

    print_scores(score_real(folders, model, effort) if folders else score_simulated(model, effort), json)
