from pathlib import Path

from airwatch.cli.detect.cameras import detect_in_files
from airwatch.cli.text import Json
from airwatch.core.settings.visible import VisibleSettings


def detect(
    inputs: list[Path], /, *, model: Path | None = None, render: Path | None = None, json: Json = False
) -> None:
    """Find drones and other aircraft in colour videos and pictures.

    Parameters
    ----------
    inputs
        Each video is a sequence, and each picture stands alone.
    model
        A model from `airwatch train visible`, in place of the shipped one.
    render
        A video, picture or folder to draw what was seen into.
    """
    detect_in_files(VisibleSettings, inputs, model, render, json)
