from functools import partial
from pathlib import Path

from airwatch.cli.text import Json, file_name, print_json, printable


def detect(
    inputs: list[Path], /, *, model: Path | None = None, render: Path | None = None, json: Json = False
) -> None:
    """Find aircraft in thermal videos and pictures.

    Parameters
    ----------
    inputs
        Each video is a sequence, and each picture stands alone.
    model
        A model from `airwatch train thermal`, in place of the shipped one.
    render
        A video, picture or folder to draw what was seen into.
    """
    from airwatch.core.observations.camera import CameraObservation
    from airwatch.lab.imaging.drawing import draw_observation
    from airwatch.lab.imaging.watch import file_settings
    from airwatch.lab.offline import image_inputs, observe_file
    from airwatch.lab.render import Renderer

    paths = image_inputs(inputs)
    renderer = Renderer(render, paths)
    for path in paths:
        with renderer.open(path) as write:
            for sample, seen in observe_file(file_settings(path, model), CameraObservation):
                write(sample.data, partial(draw_observation, seen))
                if json:
                    found = [{"box": d.box, "label": d.label, "score": d.score} for d in seen.detections]
                    state = {"state": seen.state, "reason": seen.reason}
                    print_json({"input": file_name(path), "frame": seen.frame, **state, "detections": found})
                else:
                    words = [
                        f"{d.label} {d.score:.2f} at {d.box[0] + d.box[2] / 2:.0f},{d.box[1] + d.box[3] / 2:.0f}"
                        for d in seen.detections
                    ] + [f"{seen.state}, {seen.reason}"] * (seen.state != "ok")
                    print(printable(f"{path} {seen.frame}: {'; '.join(words) or 'nothing'}"))
