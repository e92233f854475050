from cyclopts import App

from airwatch.cli.text import Connect, printable
from airwatch.client import send_command
from airwatch.core.messages import DEFAULT_ENDPOINT
from airwatch.core.messages.commands import Ping, Reopen, Stop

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
