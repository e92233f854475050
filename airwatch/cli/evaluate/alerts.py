import sys
from pathlib import Path

from airwatch.cli.text import Json, print_scores, printable

_SHOWN = 10


def evaluate(table: Path, /, *, json: Json = False) -> None:
    """Check the well-clear geometry against a table of encounters.

    The first cases that disagree are named on standard error.

    Parameters
    ----------
    table
        A CSV file with two aircraft and the expected answers on each row. See docs/alerts.md.
    """
    from airwatch.lab.alerts.reference import compare

    cases, faults = compare(table)
    for fault in faults[:_SHOWN]:
        print(printable(fault), file=sys.stderr)
    print_scores({"cases": cases, "agree": cases - len(faults)}, json)
