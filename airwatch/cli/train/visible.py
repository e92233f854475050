from pathlib import Path
from typing import Annotated

from airwatch.cli.text import Several, TrainingEffort
from airwatch.cli.train import training


def train(
    folder: Path,
    /,
    *,
    ground: Annotated[list[Path] | None, Several] = None,
    out: Path = Path("visible.onnx"),
    effort: TrainingEffort = 1.0,
) -> None:
    """Train the colour detector on a labelled folder and rendered flyers.

    Parameters
    ----------
    folder
        Videos or pictures beside a labels.csv.
    ground
        Photographs of the ground with nothing flying, or folders of them, to render flyers against.
    out
        Where the model goes.
    effort
        Scales the number of scenes and steps.
    """
    with training(out):
        from airwatch.lab.offline import image_inputs
        from airwatch.lab.visible.train import train

        train(folder, image_inputs(ground or []), out, effort)
