"""The server as a process: in the foreground, or as the child of a daemon, demo or replay."""

import asyncio
import gc
import logging
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import msgspec

from airwatch.core.errors import AirwatchError
from airwatch.core.settings.web import WebSettings
from airwatch.outputs.web.access import Gate, listen

log = logging.getLogger(__name__)

_NICENESS = 10
_RESTART_S = 1.0


class Orders(msgspec.Struct, frozen=True):
    settings: WebSettings
    endpoint: str


def serve(orders: Orders, announce: Callable[[str], None]) -> None:
    """Until SIGTERM or SIGINT. Once all is checked, `announce` is given the page's address."""
    run = _prepare(orders)
    listener, url = listen(orders.settings)
    with listener:
        announce(url)
        run(listener)


@contextmanager
def serve_in_child(settings: WebSettings, endpoint: str) -> Iterator[str]:
    """Serve the page for the daemon at `endpoint` from a child of low priority. Gives the page's address.

    A taken port or a bad token file raises here. The child is started again if it fails, and
    ends with this process, however that ends.
    """
    Gate(settings)
    listener, url = listen(settings)
    lifeline, our_end = os.pipe()  # nothing is written: the child watches for it to close
    orders = msgspec.json.encode(Orders(settings, endpoint), enc_hook=str).decode()
    command = [sys.executable, "-P", "-m", __name__, orders, str(listener.fileno())]
    leaving = threading.Event()
    environment = os.environ | {"AIRWATCH_KEY": ""}  # a user's key is for some other machine's daemon

    def keep_running() -> None:
        with listener, os.fdopen(lifeline) as watched:
            while not leaving.is_set():
                # Its own group keeps Ctrl-C from it, so that it lasts as long as its parent.
                status = subprocess.call(
                    command, stdin=watched, env=environment, pass_fds=[listener.fileno()], process_group=0
                )
                if not leaving.wait(_RESTART_S):
                    log.warning("The page's server ended with status %d; starting it again.", status)

    keeper = threading.Thread(target=keep_running, name="web", daemon=True)
    keeper.start()
    try:
        yield url
    finally:
        leaving.set()
        os.close(our_end)
        keeper.join(0.5)


def _prepare(orders: Orders) -> Callable[[socket.socket], None]:
    # Here, so that the parent of a child server never loads them.
    import uvloop

    from airwatch.client import AsyncClient
    from airwatch.outputs.web.feed import SUBSCRIBED, Feed
    from airwatch.outputs.web.server import Site

    site = Site(Gate(orders.settings), Feed(partial(AsyncClient, orders.endpoint, SUBSCRIBED)))
    # Each snapshot is thousands of short-lived objects. Collecting among them would triple the cost of decoding it.
    gc.freeze()
    gc.set_threshold(50_000)
    return lambda listener: uvloop.run(site.serve(listener, _signalled))


async def _signalled() -> None:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    await stop.wait()


def _end_with_parent() -> None:
    os.read(0, 1)
    os._exit(0)


def _run_as_child(orders: str, descriptor: str) -> None:
    with suppress(PermissionError):  # a service's sandbox may forbid it
        os.nice(max(_NICENESS - os.nice(0), 0))  # the service itself runs above normal
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        run = _prepare(msgspec.json.decode(orders, type=Orders, dec_hook=lambda _, text: Path(text)))
    except AirwatchError as error:
        sys.exit(str(error))
    run(socket.socket(fileno=int(descriptor)))


if __name__ == "__main__":
    _run_as_child(*sys.argv[1:])
