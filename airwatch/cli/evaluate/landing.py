from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter, validators

from airwatch.cli.text import Json, Seed, print_scores


def evaluate(
    folder: Path | None = None,
    /,
    *,
    count: Annotated[int, Parameter(validator=validators.Number(gte=1, lte=10_000))] = 12,
    seed: Seed = 1,
    method: Literal["network", "radhog"] = "network",
    model: Path | None = None,
    render: Path | None = None,
    json: Json = False,
) -> None:
    """Fly rendered approaches to a smoke grenade, and score the detections, the site and the wind. It takes minutes.

    Parameters
    ----------
    folder
        Photographs without smoke to fly over, or a folder of them for each kind of country. Without it, land is drawn.
    count
        Approaches. Of every six, one has no smoke, and one has smoke whose source drifts.
    seed
        Picks the flights, the smoke and the errors.
    method
        The detector, as for a sensor.
    model
        One from `airwatch train smoke`, instead of the shipped one.
    render
        A folder in which to save every tenth frame, with its detections.
    """
    from msgspec.structs import replace

    from airwatch.lab.landing.evaluate import evaluate
    from airwatch.lab.landing.flights import SETTINGS

    print_scores(evaluate(folder, count, seed, replace(SETTINGS, method=method, model=model), render), json)
