"""What gives way when the processor cannot keep up: smoke first, then colour frames, and collision sensing last."""

import logging
from collections.abc import Iterable

from airwatch.core.clock import SECOND
from airwatch.daemon.health import Monitor, Shed

log = logging.getLogger(__name__)

_ORDER: tuple[tuple[str, Shed], ...] = (("smoke", "all"), ("visible", "half"))
_SETTLING_NS = 2 * SECOND  # for one step to show its effect
_FIRST_CALM_NS, _LONGEST_CALM_NS = 5 * SECOND, 40 * SECOND


class Shedder:
    """Takes one step down `_ORDER` while an engine that ranks above it is overrun, and one back after a calm."""

    def __init__(self, monitors: Iterable[Monitor]) -> None:
        self._monitors = list(monitors)
        self._steps = [step for step in _ORDER if any(m.kind == step[0] for m in self._monitors)]
        self._taken = 0
        self._stepped_ns = self._overrun_ns = -_LONGEST_CALM_NS
        self._calm_ns = _FIRST_CALM_NS

    def check(self, now_ns: int) -> None:
        overrun = {monitor.kind for monitor in self._monitors if monitor.overrun(now_ns)}
        kinds = [kind for kind, _ in self._steps]
        if overrun - set(kinds[: self._taken]):
            self._overrun_ns = now_ns
        since_ns = now_ns - self._stepped_ns
        if self._taken < len(kinds) and overrun - set(kinds[: self._taken + 1]) and since_ns >= _SETTLING_NS:
            if self._taken == 0:  # a relapse waits longer before the next try
                relapse = since_ns < _LONGEST_CALM_NS
                self._calm_ns = min(2 * self._calm_ns, _LONGEST_CALM_NS) if relapse else _FIRST_CALM_NS
            log.warning("The processor is overloaded, so %s frames are shed.", kinds[self._taken])
            self._take(self._taken + 1, now_ns)
        elif self._taken and min(now_ns - self._overrun_ns, since_ns) >= self._calm_ns:
            self._take(self._taken - 1, now_ns)

    def _take(self, steps: int, now_ns: int) -> None:
        self._taken, self._stepped_ns = steps, now_ns
        for monitor in self._monitors:
            monitor.shed = dict(self._steps[:steps]).get(monitor.kind)
