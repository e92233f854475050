from functools import partial
from pathlib import Path

from airwatch.cli.text import Json


def detect(
    inputs: list[Path],
    /,
    *,
    metadata: Path | None = None,
    model: Path | None = None,
    render: Path | None = None,
    json: Json = False,
) -> None:
    """Find and locate drones in LIDAR scans. Positions are in the scan's own axes, in metres.

    Parameters
    ----------
    inputs
        Each .pcap or .npz file is a sequence, and each .bin or .npy file stands alone.
    metadata
        An Ouster's JSON file. Without one, a capture is taken for a Velodyne's.
    model
        A model from `airwatch train depth`, in place of the shipped one.
    render
        A picture, video or folder to draw what was seen into.
    """
    from airwatch.cli.detect.ranging import detect_in_files
    from airwatch.core.settings.depth import LidarSettings
    from airwatch.drivers.lidar import SCAN_SUFFIXES, SEQUENCE_SUFFIXES
    from airwatch.lab.offline import input_files

    paths = input_files(inputs, SCAN_SUFFIXES | SEQUENCE_SUFFIXES)
    detect_in_files(paths, partial(LidarSettings, metadata=metadata, model=model), render, json)
