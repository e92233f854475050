from importlib import import_module

from airwatch.cli.text import Flag, Json, print_json
from airwatch.core.errors import InputError
from airwatch.lab.bench import SUITES


def bench(*suite: str, quick: Flag = False, json: Json = False) -> int:
    """Measure speed. The exit status is 1 if a target is missed.

    Parameters
    ----------
    suite
        The suites to run. By default, all of them.
    quick
        Measure for seconds, not minutes. Tails are then less certain.
    """
    if unknown := set(suite) - set(SUITES):
        raise InputError(f"There is no suite {min(unknown)!r}; the suites are {', '.join(SUITES)}.")
    missed = False
    for name in suite or SUITES:
        for figure in import_module(f"airwatch.lab.bench.{name}").measure(quick):
            missed |= figure.met is False
            verdict = (
                "" if figure.met is None else f"target {figure.target:g}: {'met' if figure.met else 'MISSED'}"
            )
            line = f"{figure.name:44}{figure.value:12.4g} {figure.unit:12}{verdict}"
            print_json(figure) if json else print(line.rstrip(), flush=True)
    return int(missed)
