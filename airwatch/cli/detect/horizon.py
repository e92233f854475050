import math
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter, validators

from airwatch.cli.text import Json, file_name, print_json, printable


def detect(
    inputs: list[Path],
    /,
    *,
    method: Literal["line", "convnet"] = "line",
    model: Path | None = None,
    hfov_deg: Annotated[float | None, Parameter(validator=validators.Number(gte=0.5, lt=170))] = None,
    render: Path | None = None,
    json: Json = False,
) -> None:
    """Find the horizon in thermal or colour videos and pictures.

    Parameters
    ----------
    inputs
        Videos, pictures, or folders of them. In a video, earlier frames steady the line.
    method
        Follow the edge through columns of the picture, or take it from the network.
    model
        A model from `airwatch train horizon`, in place of the shipped one.
    hfov_deg
        The lens's horizontal field of view. Pitch is unknown without it.
    render
        Draw the sky and the horizon into this video, picture or folder.
    """
    from airwatch.drivers.images import read_frames
    from airwatch.lab.horizon.viewing import camera_of, draw_sky, look, open_finder
    from airwatch.lab.offline import image_inputs
    from airwatch.lab.render import Renderer

    paths = image_inputs(inputs)
    renderer = Renderer(render, paths)
    with closing(open_finder(method, model)) as finder:
        for path in paths:
            with renderer.open(path) as write:
                for frame, (t_s, image) in enumerate(read_frames(path, 1)):
                    sky = look(finder, image, camera_of(image, hfov_deg) if hfov_deg else None, t_s)
                    write(image, partial(draw_sky, sky))
                    line = sky.horizon and {
                        "slope": sky.horizon.slope,
                        "intercept": sky.horizon.intercept,
                        "confidence": sky.horizon.confidence,
                        "roll_deg": math.degrees(sky.horizon.roll_rad),
                        "pitch_deg": math.degrees(sky.horizon.pitch_rad) if hfov_deg else None,
                    }
                    share = float(sky.mask.mean())
                    if json:
                        print_json(
                            {"input": file_name(path), "frame": frame, "horizon": line, "sky_share": share}
                        )
                    else:
                        words = [
                            f"{name} {value:.3f}" for name, value in (line or {}).items() if value is not None
                        ]
                        print(
                            printable(f"{path} {frame}: {', '.join(words) or 'no horizon'}; {share:.0%} sky")
                        )
