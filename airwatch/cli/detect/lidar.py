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
    from airwatch.cli.detect.ranging import expand, report
    from airwatch.core.observations.ranging import RangeObservation
    from airwatch.core.settings.depth import LidarSettings
    from airwatch.drivers.lidar import SCAN_SUFFIXES
    from airwatch.lab.depth.drawing import draw_observation, panorama
    from airwatch.lab.offline import observe_file, source_of
    from airwatch.lab.render import Renderer

    paths = expand(inputs, SCAN_SUFFIXES | {".pcap", ".npz"})
    renderer = Renderer(render, paths)
    for path in paths:
        settings = LidarSettings(source=source_of(path), metadata=metadata, model=model)
        with renderer.open(path, settings.rate_hz) as write:
            for sample, seen in observe_file(settings, RangeObservation):
                if render:
                    picture, origin = panorama(sample.data, settings.airframe_m)
                    write(picture, partial(draw_observation, seen, origin))
                report(path, seen, json, boxes=False)
