"""`detect` for either kind of range sensor."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from airwatch.cli.text import print_frame
from airwatch.core.observations.ranging import RangeObservation
from airwatch.core.settings.depth import DepthSettings, LidarSettings
from airwatch.lab.depth.drawing import draw_observation, picture_of
from airwatch.lab.offline import observe_file, source_of
from airwatch.lab.render import Renderer


def detect_in_files(
    paths: list[Path],
    settings_of: Callable[..., DepthSettings | LidarSettings],
    render: Path | None,
    json: bool,
) -> None:
    renderer = Renderer(render, paths)
    for path in paths:
        settings = settings_of(source=source_of(path))
        with renderer.open(path, settings.rate_hz) as write:
            for sample, seen in observe_file(settings, RangeObservation):
                if render:
                    picture, origin = picture_of(sample.data, settings)
                    write(picture, partial(draw_observation, seen, origin))
                _report(path, seen, json, boxes=isinstance(settings, DepthSettings))


def _report(path: Path, seen: RangeObservation, json: bool, *, boxes: bool) -> None:
    found, words = [], []
    for point, sighting in zip(seen.points, seen.sightings, strict=True):
        fields = {
            "label": point.label,
            "score": round(point.score, 4),
            "position_m": [round(value, 3) for value in sighting.position_m],
            "size_m": round(point.size_m or 0, 2),
        }
        found.append({"box": sighting.box, **fields} if boxes else fields)
        place = ", ".join(f"{value:.2f}" for value in sighting.position_m)
        words.append(f"{point.label} {point.score:.2f} at {place} m")
    print_frame(path, seen.frame, seen, found, words, json)
