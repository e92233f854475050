"""The table of outputs that a configuration turns on."""

from contextlib import ExitStack, closing

from airwatch.daemon.config import Config
from airwatch.outputs.base import Output
from airwatch.outputs.publisher import Publisher


def open_outputs(config: Config, held: ExitStack, *, flying: bool) -> list[Output]:
    """Only a `flying` daemon, one that `airwatch run` started in real time, talks to anything but subscribers."""
    return [held.enter_context(closing(Publisher(config.publish.bind)))]
