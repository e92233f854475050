"""Progress of long work, on standard error so that `--json` output stays clean."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from rich.console import Console
from rich.progress import track

_Item = TypeVar("_Item")


def progress(items: Sequence[_Item], description: str) -> Iterable[_Item]:
    console = Console(stderr=True)
    return track(items, description, console=console, transient=True, disable=not console.is_terminal)
