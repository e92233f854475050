from pathlib import Path
from typing import Annotated

from airwatch.cli.text import Several, TrainingEffort
from airwatch.cli.train import training


def train(
    folder: Path,
    /,
    *,
    ground: Annotated[list[Path] | None, Several] = None,
    out: Path = Path("leader.onnx"),
    effort: TrainingEffort = 1.0,
) -> None:
    """Train the network that reads a leader's width, on rendered drones and a labelled folder.

    Parameters
    ----------
    folder
        Colour videos or pictures beside a labels.csv.
    ground
        Photographs of the ground with nothing flying, or folders of them, to render drones against.
    out
        Where the model goes.
    effort
        Scales the number of views and steps. At 1 it takes 7 GB of memory.
    """
    with training(out):
        from airwatch.lab.offline import image_inputs
        from airwatch.lab.visible.gauge_train import train

        train(folder, image_inputs(ground or []), out, effort)
