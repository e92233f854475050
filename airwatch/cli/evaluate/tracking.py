from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from airwatch.cli.text import Flag, Json, print_scores


def evaluate(
    folder: Path | None = None,
    /,
    *,
    seeds: Annotated[int, Parameter(validator=validators.Number(gte=1))] = 20,
    peers: Flag = False,
    json: Json = False,
) -> None:
    """Score the track manager: on recorded flights if a folder is given, and otherwise in simulation.

    Parameters
    ----------
    folder
        CSV tables of flights, as docs/tracking.md describes them.
    seeds
        Simulated runs for each GOSPA figure. Each consistency figure has twice as many.
    peers
        Score Norfair and Stone Soup on the same runs, which takes minutes.
    """
    from airwatch.lab.tracking.evaluate import evaluate

    print_scores(evaluate(folder, seeds, peers), json)
