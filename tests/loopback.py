"""Ports for a test's own servers."""

import socket
from contextlib import suppress


def free_ports():
    """An address whose port, and the next, are free."""
    while True:
        with socket.create_server(("127.0.0.1", 0)) as first, suppress(OSError, OverflowError):
            port = first.getsockname()[1]
            socket.create_server(("127.0.0.1", port + 1)).close()
            return f"tcp://127.0.0.1:{port}"
