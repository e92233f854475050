"""`detect` for either kind of camera."""

from functools import partial
from pathlib import Path

from airwatch.cli.text import print_frame
from airwatch.core.settings.detector import DetectorSettings


def detect_in_files(
    kind: type[DetectorSettings], inputs: list[Path], model: Path | None, render: Path | None, json: bool
) -> None:
    from airwatch.core.observations.camera import CameraObservation
    from airwatch.lab.imaging.drawing import draw_observation
    from airwatch.lab.imaging.watch import file_settings
    from airwatch.lab.offline import image_inputs, observe_file
    from airwatch.lab.render import Renderer

    paths = image_inputs(inputs)
    renderer = Renderer(render, paths)
    for path in paths:
        with renderer.open(path) as write:
            for sample, seen in observe_file(file_settings(path, model, kind), CameraObservation):
                write(sample.data, partial(draw_observation, seen))
                found = [{"box": d.box, "label": d.label, "score": d.score} for d in seen.detections]
                words = [
                    f"{d.label} {d.score:.2f} at {d.box[0] + d.box[2] / 2:.0f},{d.box[1] + d.box[3] / 2:.0f}"
                    for d in seen.detections
                ]
                print_frame(path, seen.frame, seen, found, words, json)
