from pathlib import Path
from typing import Annotated, Literal

from airwatch.cli.text import Json, Several, print_scores


def evaluate(
    folder: Path,
    /,
    *,
    method: Literal["line", "convnet"] | None = None,
    model: Path | None = None,
    flights: Annotated[list[str] | None, Several] = None,
    json: Json = False,
) -> None:
    """Score the horizon finders, against labels or by turning clips through known angles.

    Parameters
    ----------
    folder
        Either labels.csv beside images/, or clips of a level horizon. A scenes.csv in it or above it picks the clips.
    method
        By default, both.
    model
        A model from `airwatch train horizon`, in place of the shipped one.
    flights
        Of the labelled pictures, score only these flights.
    """
    from airwatch.lab.horizon.evaluate import evaluate
    from airwatch.lab.horizon.viewing import METHODS

    print_scores(evaluate(folder, (method,) if method else METHODS, model, flights), json)
