"""What `airwatch demo` can show. Each runs its emulated devices, and gives the TOML tables that read them."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from airwatch.sim.landing import emulate_landing
from airwatch.sim.payload import emulate, render_signals
from airwatch.sim.scenarios import SCENARIOS
from airwatch.sim.swarm import emulate_swarm


@contextmanager
def _traffic() -> Iterator[str]:
    with emulate(render_signals(SCENARIOS["traffic"])) as payload:
        yield payload.sensor_tables


DEMOS: dict[str, Callable[[], AbstractContextManager[str]]] = {
    "traffic": _traffic,
    "swarm": emulate_swarm,
    "landing": emulate_landing,
}
