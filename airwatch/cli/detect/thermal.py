from pathlib import Path

from airwatch.cli.text import Json, file_name, print_json, printable


def detect(inputs: list[Path], /, *, model: Path | None = None, json: Json = False) -> None:
    """Find aircraft in thermal videos and pictures.

    Parameters
    ----------
    inputs
        Each video is a sequence, and each picture stands alone.
    model
        A model from `airwatch train thermal`, in place of the shipped one.
    """
    from airwatch.core.observations.camera import CameraObservation
    from airwatch.core.settings.thermal import ThermalSettings
    from airwatch.lab.offline import NOMINAL_HFOV_DEG, image_inputs, observe_file, source_of

    for path in image_inputs(inputs):
        settings = ThermalSettings(source=source_of(path), hfov_deg=NOMINAL_HFOV_DEG, model=model)
        for _, seen in observe_file(settings, CameraObservation):
            if json:
                found = [{"box": d.box, "label": d.label, "score": d.score} for d in seen.detections]
                print_json(
                    {"input": file_name(path), "frame": seen.frame, "state": seen.state, "detections": found}
                )
            else:
                words = [f"{d.label} {d.score:.2f} at {d.box[0]:.0f},{d.box[1]:.0f}" for d in seen.detections]
                print(printable(f"{path} {seen.frame}: {'; '.join(words) or seen.reason or 'nothing'}"))
