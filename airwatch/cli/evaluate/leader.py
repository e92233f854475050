from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter, validators

from airwatch.cli.text import Json, print_scores

Part = Literal["velocity", "pointing", "paper", "flight", "hidden"]


def evaluate(
    folder: Path | None = None,
    /,
    *,
    part: Annotated[list[Part] | None, Parameter(negative="")] = None,
    seeds: Annotated[int, Parameter(validator=validators.Number(gte=1))] = 4,
    plots: Path | None = None,
    json: Json = False,
) -> None:
    """Score the leader's filters, the gimbal's pointing, and formation flight in closed loop. It takes minutes.

    Parameters
    ----------
    folder
        Recorded flights, as docs/leader.md describes them. Without it, only `paper` and `hidden` are flown.
    part
        Only this part. It may be given more than once.
    seeds
        Flights of each case, each with another leader, land and gusts. The leader is hidden in twice as many trials.
    plots
        A folder in which to draw the flights.
    """
    from airwatch.lab.leader.evaluate import evaluate

    print_scores(evaluate(folder, part or (), seeds, plots), json)
