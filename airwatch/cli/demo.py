import math
import signal
import time
from contextlib import suppress
from typing import Annotated

from cyclopts import Parameter, validators

from airwatch.cli.tail import follow
from airwatch.cli.text import Json
from airwatch.core.errors import AirwatchError, InputError


def demo(
    scenario: str = "traffic",
    /,
    *,
    duration: Annotated[float | None, Parameter(validator=validators.Number(gt=0))] = None,
    bind: str | None = None,
    json: Json = False,
) -> None:
    """Run the daemon on emulated devices, and watch it.

    Parameters
    ----------
    scenario
        `traffic`: aircraft, by thermal camera and ADS-B. `swarm`: three drones, by depth camera.
    duration
        Stop after this many seconds of flight.
    bind
        Publish here, for your own subscribers, instead of at a private address.
    """
    from airwatch.lab.rig import start_daemon
    from airwatch.sim.demos import DEMOS

    if scenario not in DEMOS:
        raise InputError(f"There is no scenario {scenario!r}; the scenarios are: {', '.join(DEMOS)}.")
    for number in (signal.SIGTERM, signal.SIGHUP):  # unwind, so that the daemon is stopped too
        signal.signal(number, signal.default_int_handler)
    with (
        suppress(KeyboardInterrupt),
        DEMOS[scenario]() as tables,
        start_daemon(tables, bind) as (daemon, endpoint),
    ):
        end_s = time.monotonic() + (duration or math.inf)
        follow(endpoint, (), json, going=lambda: time.monotonic() < end_s and daemon.poll() is None)
        if daemon.poll():
            raise AirwatchError("The daemon failed, for the reason printed above.")
