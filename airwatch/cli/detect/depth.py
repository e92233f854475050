import math
from functools import partial
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from airwatch.cli.text import Json
from airwatch.core.errors import InputError
from airwatch.core.settings.depth import DepthSettings, Locate


def detect(
    inputs: list[Path],
    /,
    *,
    intrinsics: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    depth_scale: Annotated[float | None, Parameter(validator=validators.Number(gt=0, lte=1000))] = None,
    baseline: Annotated[float, Parameter(validator=validators.Number(gte=0.01, lte=5))] = 0.12,
    calibration: Path | None = None,
    locate: Locate = "island",
    model: Path | None = None,
    render: Path | None = None,
    json: Json = False,
) -> None:
    """Find and locate drones in depth maps. Positions are right, down and forward, in metres.

    Parameters
    ----------
    inputs
        16-bit or float depth maps, which each stand alone, or ZED recordings.
    intrinsics
        FX,FY,CX,CY in pixels.
    depth_scale
        Metres in one unit of depth. By default integers are millimetres, and floats are metres.
    baseline
        Of the stereo camera, in metres. It says how fast the error grows with depth.
    calibration
        A ZED's SN<serial>.conf. The inputs are then side-by-side pictures or videos.
    locate
        How a box becomes a position.
    model
        A model from `airwatch train depth`, in place of the shipped one.
    render
        A picture, video or folder to draw what was seen into.
    """
    from airwatch.cli.detect.ranging import detect_in_files
    from airwatch.drivers.depth import DEPTH_SUFFIXES
    from airwatch.lab.offline import input_files

    settings_of = partial(
        DepthSettings,
        intrinsics=None if intrinsics is None else _parse_intrinsics(intrinsics),
        depth_scale=depth_scale,
        baseline_m=baseline,
        calibration=calibration,
        locate=locate,
        model=model,
    )
    detect_in_files(input_files(inputs, DEPTH_SUFFIXES), settings_of, render, json)


def _parse_intrinsics(text: str) -> tuple[float, float, float, float]:
    try:
        fx, fy, cx, cy = map(float, text.strip("[]() ").replace(",", " ").split())
        if not all(0 < value < math.inf for value in (fx, fy, cx, cy)):
            raise ValueError
    except ValueError:
        raise InputError(
            f"The intrinsics {text!r} are not four positive numbers; give FX,FY,CX,CY in pixels."
        ) from None
    return fx, fy, cx, cy
