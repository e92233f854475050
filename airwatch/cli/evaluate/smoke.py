from pathlib import Path

from airwatch.cli.text import Json, print_json, print_scores
from airwatch.core.settings.smoke import Method


def evaluate(
    folder: Path, /, *, method: Method | None = None, model: Path | None = None, json: Json = False
) -> None:
    """Score the smoke detectors on labelled pictures.

    A plume is found if the centre of the picture's best detection lies in a labelled box.
    Pictures are grouped by the word before the first underscore in their names.

    Parameters
    ----------
    folder
        Holds labels.csv, with the columns image, x, y, w and h. An images.csv may add each picture's drift.
    method
        By default, both.
    model
        A model from `airwatch train smoke`, in place of the shipped one.
    """
    from airwatch.lab.smoke.evaluate import evaluate
    from airwatch.lab.smoke.viewing import METHODS, method_of

    methods = (method or method_of(model),) if method or model else METHODS
    rows = evaluate(folder, methods, model)
    if json:
        print_json(rows)
        return
    cells = {"": [*methods]} | {
        measure: [f"{row[m]} of {row['pictures']} ({row[m] / row['pictures']:.0%})" for m in methods]
        for measure, row in rows.items()
    }
    print_scores({name: "".join(f"{cell:22}" for cell in row).rstrip() for name, row in cells.items()}, False)
