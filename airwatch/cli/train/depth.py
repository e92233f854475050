from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from airwatch.cli.train import training


def train(
    *backgrounds: Path,
    out: Path = Path("depth.onnx"),
    effort: Annotated[float, Parameter(validator=validators.Number(gt=0, lte=10))] = 1.0,
) -> None:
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
