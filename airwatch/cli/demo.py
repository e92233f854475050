import math
import signal
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from subprocess import Popen
from typing import Annotated

from cyclopts import Parameter, validators

from airwatch.cli.tail import follow
from airwatch.cli.text import Flag, Json
from airwatch.cli.web import serve_page
from airwatch.core.errors import AirwatchError, InputError


def demo(
    scenario: str = "traffic",
    /,
    *,
    duration: Annotated[float | None, Parameter(validator=validators.Number(gt=0))] = None,
    bind: str | None = None,
    plot: Path | None = None,
    web: Flag = False,
    json: Json = False,
) -> None:
    """Run the daemon on emulated devices, and watch it.

    Parameters
    ----------
    scenario
        `traffic`: aircraft, by thermal camera and ADS-B. `swarm`: three drones, by depth camera.
        `formation`: flying behind a leader, by colour camera and gimbal. `landing`: an approach from 2.5 km
        to a smoke grenade.
    duration
        Stop after this many seconds of flight.
    bind
        Publish here, for your own subscribers, instead of at a private address.
    plot
        At the end, draw the formation's tracks and errors in this PNG file.
    web
        Also show it in a browser, at the address that is printed.
    """
    from airwatch.lab.rig import start_daemon
    from airwatch.sim.demos import DEMOS

    names = [*DEMOS, "formation"]
    if scenario not in names:
        raise InputError(f"There is no scenario {scenario!r}; the scenarios are: {', '.join(names)}.")
    if plot and not (scenario == "formation" and plot.suffix.lower() == ".png" and plot.parent.is_dir()):
        raise InputError(
            "--plot draws the scenario `formation`; give it a .png file in a folder that exists."
        )
    for number in (signal.SIGTERM, signal.SIGHUP):  # unwind, so that the daemon is stopped too
        signal.signal(number, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        if scenario == "formation":
            from airwatch.lab.leader.demo import fly_formation
            from airwatch.lab.leader.plot import plot_flight

            with fly_formation(bind) as (daemon, endpoint, log):
                _watch(daemon, endpoint, duration, json, web)
            if plot:
                plot_flight(log.rows, plot)
        else:
            with DEMOS[scenario]() as tables, start_daemon(tables, bind) as (daemon, endpoint):
                _watch(daemon, endpoint, duration, json, web)


def _watch(daemon: Popen[bytes], endpoint: str, duration_s: float | None, json: bool, web: bool) -> None:
    end_s = time.monotonic() + (duration_s or math.inf)
    with ExitStack() as held:
        footer = f"The page is at {serve_page(endpoint, held)}" if web else ""
        if footer and json:
            print(footer, file=sys.stderr)
        follow(endpoint, (), json, lambda: time.monotonic() < end_s and daemon.poll() is None, footer)
    if daemon.poll():
        raise AirwatchError("The daemon failed, for the reason printed above.")
