"""Binding ZeroMQ sockets so that two daemons cannot share an address."""

import fcntl
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import zmq

from airwatch.core.errors import AirwatchError


def bind_exclusively(socket: zmq.Socket[Any], endpoint: str, held: ExitStack) -> None:
    """Bind, and keep the address until `held` is closed."""
    try:
        if endpoint.startswith("ipc://"):
            # A second bind to a socket file would succeed, and steal it.
            lock = held.enter_context(Path(endpoint.removeprefix("ipc://") + ".lock").open("a"))  # noqa: SIM115
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        socket.ipv6 = "[" in endpoint
        socket.bind(endpoint)
    except (OSError, zmq.ZMQError) as error:
        if isinstance(error, BlockingIOError) or error.errno == zmq.EADDRINUSE:
            raise AirwatchError(
                f"{endpoint} is in use; stop the other daemon, or choose another address."
            ) from None
        raise AirwatchError(f"Cannot bind {endpoint} ({error.strerror}); choose another address.") from None
