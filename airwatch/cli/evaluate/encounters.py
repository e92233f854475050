from typing import Annotated, Literal

from cyclopts import Parameter, validators

from airwatch.cli.text import Json, Seed, print_scores

_Count = Annotated[int | None, Parameter(validator=validators.Number(gte=1, lte=100_000))]
_Passes = Annotated[int | None, Parameter(validator=validators.Number(gte=0, lte=100_000))]


def evaluate(
    *sensors: Literal["adsb", "thermal", "rendered", "hazy"],
    count: _Count = None,
    passes: _Passes = None,
    seed: Seed = 1,
    json: Json = False,
) -> None:
    """Fly simulated encounters, following the advice, and count the near collisions that are left.

    Parameters
    ----------
    sensors
        What own-ship sees with. `rendered` draws frames for the thermal engine, and `hazy` also lets distant
        ground fade. By default, each in turn.
    count
        Encounters on a collision course. By default 1,000, or 30 with frames.
    passes
        Passes that stay well clear, to count nuisance alerts. By default a third as many.
    seed
        Picks the encounters and the noise.
    """
    from airwatch.lab.alerts.encounters import evaluate

    for index, sensor in enumerate(sensors or ("adsb", "thermal", "rendered", "hazy")):
        conflicts = count or (1000 if sensor in ("adsb", "thermal") else 30)
        scores = evaluate(sensor, conflicts, conflicts // 3 if passes is None else passes, seed)
        if index and not json:
            print()
        print_scores(scores, json)
