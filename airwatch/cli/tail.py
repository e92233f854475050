import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from airwatch.cli.text import Connect, Json, print_message, printable
from airwatch.client import Client, StaleError
from airwatch.core.messages import DEFAULT_ENDPOINT, TOPICS, Gimbal, Health, Landing, Leader, Message, Tracks


def tail(*topic: str, connect: Connect = DEFAULT_ENDPOINT, json: Json = False) -> None:
    """Watch a daemon: a live view of health and tracks, or the messages of the topics named.

    Parameters
    ----------
    topic
        Any of tracks, alerts, detections, ownship, leader, gimbal, landing and health.
    """
    follow(connect, topic, json)


def follow(
    endpoint: str,
    topics: Sequence[str],
    json: bool,
    going: Callable[[], bool] = lambda: True,
    footer: str = "",
) -> None:
    """Show what arrives, until interrupted or until `going` is false. The live view ends with `footer`."""
    wanted = topics or (
        TOPICS if json else [kind.topic for kind in (Health, Tracks, Leader, Gimbal, Landing)]
    )
    # Health is passed on as well, so that `going` is asked even while the wanted topics are quiet.
    with Client(endpoint, {*wanted, Health.topic}) as client, suppress(KeyboardInterrupt):
        events = _events(client, going)
        if not json and not topics:
            return _show_view(events, footer)
        silent = False
        for event in events:
            if isinstance(event, StaleError):
                if not silent:
                    print(printable(str(event)), file=sys.stderr)
            elif event.topic in wanted:
                print_message(event) if json else print(printable(repr(event)), flush=True)
            silent = isinstance(event, StaleError)
    return None


def _events(client: Client, going: Callable[[], bool]) -> Iterator[Message | StaleError]:
    while going():
        try:
            yield client.receive().message
        except StaleError as error:
            yield error


def _show_view(events: Iterator[Message | StaleError], footer: str) -> None:
    from rich.console import Console, Group
    from rich.live import Live
    from rich.text import Text

    from airwatch.cli.formation_view import formation_line
    from airwatch.cli.landing_view import landing_lines
    from airwatch.cli.view import render, render_silence

    console, health, due_s = Console(), None, 0.0
    formation: dict[str, Leader | Gimbal] = {}
    landing: list[Text] = []
    with Live(console=console, auto_refresh=False) as live:
        for event in events:
            if isinstance(event, StaleError):
                view, health, landing = render_silence(str(event)), None, []
                formation.clear()
            elif isinstance(event, Leader | Gimbal):
                formation[event.sensor if isinstance(event, Gimbal) else ""] = event
                continue
            elif isinstance(event, Landing):
                landing = landing_lines(event)
                continue
            elif isinstance(event, Tracks) and health and time.monotonic() >= due_s:
                others = len(formation) + len(landing) + len(health.sensors) + len(event.alerting_reasons)
                rows = max(console.height - 9 - others - bool(footer), 3)
                view = render(health, event, rows if console.is_terminal else None)
                view = Group(view, *map(formation_line, formation.values()), *landing)
                due_s = time.monotonic() + (0.2 if console.is_terminal else 1.0)
            else:
                health = event if isinstance(event, Health) else health
                continue
            view = Group(view, Text(footer)) if footer else view
            live.update(view, refresh=True) if console.is_terminal else console.print(view, "")
