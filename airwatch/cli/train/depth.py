from pathlib import Path

from airwatch.cli.text import TrainingEffort
from airwatch.cli.train import training


def train(*backgrounds: Path, out: Path = Path("depth.onnx"), effort: TrainingEffort = 1.0) -> None:
    """Train the drone detector of depth cameras and LIDARs, on simulated drones.

    Parameters
    ----------
    backgrounds
        Folders of real depth scenes or LIDAR recordings that hold no drone, to use beside simulated places.
    out
        Where the model goes.
    effort
        Scales the number of scenes and steps.
    """
    with training(out):
        from airwatch.lab.depth.train import train

        train(backgrounds, out, effort)
