"""What `detect depth` and `detect lidar` share."""

from collections.abc import Sequence
from pathlib import Path

from airwatch.cli.text import file_name, print_json, printable
from airwatch.core.observations.ranging import RangeObservation
from airwatch.drivers.images import list_files


def expand(inputs: Sequence[Path], suffixes: frozenset[str]) -> list[Path]:
    return [found for path in inputs for found in (list_files(path, suffixes) if path.is_dir() else [path])]


def report(path: Path, seen: RangeObservation, json: bool, *, boxes: bool) -> None:
    pairs = list(zip(seen.points, seen.sightings, strict=True))
    if json:
        found = [
            ({"box": sighting.box} if boxes else {})
            | {
                "label": point.label,
                "score": round(point.score, 4),
                "position_m": [round(value, 3) for value in sighting.position_m],
                "size_m": round(point.size_m or 0, 2),
            }
            for point, sighting in pairs
        ]
        state = {"state": seen.state, "reason": seen.reason}
        print_json({"input": file_name(path), "frame": seen.frame, **state, "detections": found})
    else:
        words = [
            f"{point.label} {point.score:.2f} at {', '.join(f'{value:.2f}' for value in sighting.position_m)} m"
            for point, sighting in pairs
        ] + [f"{seen.state}, {seen.reason}"] * (seen.state != "ok")
        print(printable(f"{path} {seen.frame}: {'; '.join(words) or 'nothing'}"))
