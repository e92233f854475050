from pathlib import Path

from airwatch.cli.text import TrainingEffort
from airwatch.cli.train import training


def train(
    folder: Path,
    /,
    *,
    out: Path = Path("thermal.onnx"),
    effort: TrainingEffort = 1.0,
) -> None:
    """Train the thermal detector on a labelled folder.

    Parameters
    ----------
    folder
        Videos or pictures beside a labels.csv.
    out
        Where the model goes.
    effort
        Scales the number of scenes and steps.
    """
    with training(out):
        from airwatch.lab.thermal.train import train

        train(folder, out, effort)
