from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from airwatch.cli.text import Json, print_frame
from airwatch.core.settings.smoke import Method


def detect(
    inputs: list[Path],
    /,
    *,
    method: Method | None = None,
    model: Path | None = None,
    hfov_deg: Annotated[float, Parameter(validator=validators.Number(gte=0.5, lt=170))] = 43.0,
    pitch_deg: Annotated[float | None, Parameter(validator=validators.Number(gte=-90, lte=90))] = None,
    render: Path | None = None,
    json: Json = False,
) -> None:
    """Find signal smoke, its origin and the wind in colour videos and pictures.

    Parameters
    ----------
    inputs
        Videos, pictures, or folders of them.
    method
        The network, which is the default, or the paper's RadHoG forest.
    model
        A model from `airwatch train smoke`, in place of the shipped one.
    hfov_deg
        The lens's horizontal field of view.
    pitch_deg
        Of the camera, negative below the horizon. With it, the wind is corrected for the viewing angle.
    render
        Draw the heat map, the origin and the wind's arrow into this video, picture or folder.
    """
    from airwatch.drivers.images import read_frames, to_colour
    from airwatch.lab.offline import image_inputs
    from airwatch.lab.render import Renderer
    from airwatch.lab.smoke.viewing import draw_smoke, drift, look, method_of, open_engine

    paths = image_inputs(inputs)
    renderer = Renderer(render, paths)
    with closing(open_engine(method or method_of(model), model, hfov_deg)) as engine:
        for path in paths:
            with renderer.open(path) as write:
                for frame, (t_s, stored) in enumerate(read_frames(path, 1)):
                    image = to_colour(stored)
                    seen = look(engine, image, t_s, frame, pitch_deg)
                    write(image, partial(draw_smoke, seen, engine.heat))
                    found = [
                        {"box": p.box, "label": "smoke", "score": p.score, "origin": p.origin_px}
                        | {"tip": p.tip_px, "drift": drift(p), "wind": p.wind, "clipped": p.clipped}
                        for p in seen.plumes
                    ]
                    words = [
                        f"smoke {p.score:.2f} from {p.origin_px[0]:.0f},{p.origin_px[1]:.0f} "
                        f"drifting {drift(p)}, wind {p.wind}"
                        for p in seen.plumes
                    ]
                    print_frame(path, frame, seen, found, words, json)
