from typing import Annotated, Literal

import msgspec
from cyclopts import App, Parameter, validators

from airwatch.cli.text import Connect, printable
from airwatch.client import send_command
from airwatch.core.errors import InputError
from airwatch.core.messages import DEFAULT_ENDPOINT
from airwatch.core.messages.commands import Follow, Ping, Point, Record, Release, Reopen, Select, Stop
from airwatch.core.messages.leader import GimbalMode

TrackId = Annotated[int, Parameter(validator=validators.Number(gte=0, lt=2**63))]

app = App(name="ctl", help="Give one command to a running daemon.")


@app.command
def ping(*, connect: Connect = DEFAULT_ENDPOINT) -> None:
    """Check that the daemon answers."""
    print(printable(send_command(Ping(), connect)))


@app.command
def reopen(sensor: str, /, *, connect: Connect = DEFAULT_ENDPOINT) -> None:
    """Close a sensor's device and open it again."""
    print(printable(send_command(Reopen(sensor), connect)))


@app.command
def stop(*, connect: Connect = DEFAULT_ENDPOINT) -> None:
    """Stop the daemon."""
    print(printable(send_command(Stop(), connect)))


@app.command
def record(
    state: Literal["on", "off"],
    /,
    *sensor: str,
    duration: Annotated[float | None, Parameter(validator=validators.Number(gt=0, lte=1e6))] = None,
    connect: Connect = DEFAULT_ENDPOINT,
) -> None:
    """Start or stop recording raw samples, beside what is always recorded.

    Parameters
    ----------
    sensor
        Their names. By default, all of them.
    duration
        Stop by itself after this many seconds.
    """
    print(printable(send_command(Record(state == "on", sensor, duration), connect)))


@app.command
def leader(track: TrackId | None = None, /, *, connect: Connect = DEFAULT_ENDPOINT) -> None:
    """Lock on a leader. Following is then off.

    Parameters
    ----------
    track
        Its id. Without one, the drone nearest the middle of the picture is taken.
    """
    print(printable(send_command(Select(track), connect)))


@app.command
def release(*, connect: Connect = DEFAULT_ENDPOINT) -> None:
    """Let the leader go."""
    print(printable(send_command(Release(), connect)))


@app.command
def follow(state: Literal["on", "off"], /, *, connect: Connect = DEFAULT_ENDPOINT) -> None:
    """Start or stop following the leader."""
    print(printable(send_command(Follow(state == "on"), connect)))


@app.command
def point(
    mode: GimbalMode,
    track: TrackId | None = None,
    /,
    *,
    aircraft: str | None = None,
    pan: float | None = None,
    azimuth: float | None = None,
    tilt: float | None = None,
    gimbal: str | None = None,
    connect: Connect = DEFAULT_ENDPOINT,
) -> None:
    """Point a gimbal.

    Parameters
    ----------
    mode
        `track` stays on its target. `confirm` looks at it until a camera has seen it, and turns back.
    track
        The target's id.
    aircraft
        The target's ICAO address or callsign, in place of its id.
    pan
        To stabilise: degrees right of own heading.
    azimuth
        To stabilise: degrees from north, in place of a pan.
    tilt
        To stabilise: degrees above the horizon.
    gimbal
        Its name, if there are several.
    """
    order = {"mode": mode, "gimbal": gimbal, "track": track, "aircraft": aircraft}
    try:
        command = msgspec.convert(order | {"pan_deg": pan, "azimuth_deg": azimuth, "tilt_deg": tilt}, Point)
    except msgspec.ValidationError as error:
        raise InputError(f"That cannot point a gimbal ({error}); see `airwatch ctl point --help`.") from None
    print(printable(send_command(command, connect)))
