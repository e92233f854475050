from pathlib import Path

from airwatch.cli.text import Json, print_scores


def evaluate(folder: Path, /, *, model: Path | None = None, json: Json = False) -> None:
    """Score the thermal detector on a labelled folder.

    Parameters
    ----------
    folder
        Videos or pictures beside a labels.csv.
    model
        A model from `airwatch train thermal`, in place of the shipped one.
    """
    from airwatch.lab.thermal.evaluate import evaluate

    print_scores(evaluate(folder, model), json)
