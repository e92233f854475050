from airwatch.cli.text import Connect, Json, print_message
from airwatch.client import Client
from airwatch.core.messages import DEFAULT_ENDPOINT, Health, Tracks


def status(*, connect: Connect = DEFAULT_ENDPOINT, json: Json = False) -> int:
    """Show health and tracks once. The exit status is 1 unless the daemon is healthy."""
    with Client(connect, [Health.topic, Tracks.topic], stale_after_s=2) as client:
        health = snapshot = None
        while health is None or snapshot is None:
            message = client.receive().message
            health = message if isinstance(message, Health) else health
            snapshot = message if isinstance(message, Tracks) else snapshot
    if json:
        print_message(health)
        print_message(snapshot)
    else:
        from rich.console import Console

        from airwatch.cli.view import render

        Console().print(render(health, snapshot))
    return 0 if health.healthy else 1
