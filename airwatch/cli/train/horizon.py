from pathlib import Path
from typing import Annotated

from airwatch.cli.text import Several, TrainingEffort
from airwatch.cli.train import training


def train(
    folders: list[Path],
    /,
    *,
    flights: Annotated[list[str] | None, Several] = None,
    sky: Annotated[list[Path] | None, Several] = None,
    ground: Annotated[list[Path] | None, Several] = None,
    out: Path = Path("horizon.onnx"),
    effort: TrainingEffort = 1.0,
) -> None:
    """Train the network that marks the sky.

    Parameters
    ----------
    folders
        Each holds labels.csv, images/ and sky-masks/, or else videos and pictures for the line method to label.
    flights
        Of the labelled pictures, use only these flights.
    sky
        Videos and pictures that show only sky.
    ground
        Videos and pictures that show only ground.
    out
        Where the model goes.
    effort
        Scales the number of steps.
    """
    with training(out):
        from airwatch.lab.horizon.train import train

        train(folders, flights, sky or [], ground or [], out, effort)
