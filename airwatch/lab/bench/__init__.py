"""Speed, each figure beside its target. A suite is a module with `measure(quick) -> Iterator[Figure]`."""

from typing import Literal

from msgspec import Struct

SUITES = (
    "daemon",
    "payload",
    "thermal",
    "visible",
    "horizon",
    "adsb",
    "depth",
    "tracking",
    "alerts",
    "links",
    "smoke",
    "detect",
    "recording",
    "subscribers",
    "startup",
    "web",
)


class Figure(Struct, frozen=True):
    name: str
    value: float
    unit: str
    target: float | None = None  # None for a peer's figure, or one that is only reported
    met: bool | None = None


def figure(name: str, value: float, unit: str, bound: Literal["<=", ">="], target: float) -> Figure:
    return Figure(
        name, round(value, 4), unit, target, bool(value <= target if bound == "<=" else value >= target)
    )
