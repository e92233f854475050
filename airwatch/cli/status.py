from airwatch.cli.text import Connect, Json, print_message
from airwatch.client import Client
from airwatch.core.messages import DEFAULT_ENDPOINT, Health, Landing, Tracks


def status(*, connect: Connect = DEFAULT_ENDPOINT, json: Json = False) -> int:
    """Show health, tracks and any landing site once. The exit status is 1 unless the daemon is healthy."""
    with Client(connect, [Health.topic, Tracks.topic, Landing.topic], stale_after_s=2) as client:
        health = snapshot = landing = None
        while health is None or snapshot is None or (landing is None and _looks_for_smoke(health)):
            message = client.receive().message
            health = message if isinstance(message, Health) else health
            snapshot = message if isinstance(message, Tracks) else snapshot
            landing = message if isinstance(message, Landing) else landing
    if json:
        print_message(health)
        print_message(snapshot)
        if landing:
            print_message(landing)
    else:
        from rich.console import Console, Group

        from airwatch.cli.landing_view import landing_lines
        from airwatch.cli.view import render

        Console().print(Group(render(health, snapshot), *(landing_lines(landing) if landing else ())))
    return 0 if health.healthy else 1


def _looks_for_smoke(health: Health) -> bool:
    return any(sensor.kind == "smoke" for sensor in health.sensors)
