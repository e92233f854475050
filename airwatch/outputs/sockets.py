"""Binding ZeroMQ sockets, so that two daemons cannot share an address and strangers cannot connect."""

import fcntl
import logging
import socket as plain
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import zmq

from airwatch.core.errors import AirwatchError
from airwatch.core.keys import DAEMON_KEY, KeyPair, Role, is_admitted, read_key
from airwatch.core.settings.publish import Remote

log = logging.getLogger(__name__)

_UNHEARD_MS = 10_000  # a peer that has taken nothing for this long is dropped, and its queue with it


def bind_exclusively(
    socket: zmq.Socket[Any], endpoint: str, held: ExitStack, mode: int | None = None
) -> None:
    """Bind, and keep the address until `held` is closed. A socket file gets `mode`, whatever the umask."""
    try:
        if endpoint.startswith("ipc://"):
            # A second bind to a socket file would succeed, and steal it.
            path = Path(endpoint.removeprefix("ipc://"))
            lock = held.enter_context(Path(f"{path}.lock").open("a"))  # noqa: SIM115
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if path.exists() and not path.is_socket():  # ZeroMQ would delete it
                raise AirwatchError(f"{path} exists and is not a socket; choose another address.")
            if mode is not None:
                socket.use_fd = _listen(path, mode)
        socket.ipv6 = "[" in endpoint
        socket.bind(endpoint)
        socket.use_fd = -1
    except (OSError, zmq.ZMQError) as error:
        if isinstance(error, BlockingIOError) or error.errno == zmq.EADDRINUSE:
            raise AirwatchError(
                f"{endpoint} is in use; stop the other daemon, or choose another address."
            ) from None
        raise AirwatchError(
            f"Cannot bind {endpoint} ({error.strerror or error}); choose another address."
        ) from None


def _listen(path: Path, mode: int) -> int:
    """Nobody can connect before the file has its mode, as they could if ZeroMQ made it."""
    path.unlink(missing_ok=True)
    with plain.socket(plain.AF_UNIX) as listener:
        listener.bind(str(path))
        path.chmod(mode)
        listener.listen()
        return listener.detach()


class Gate:
    """Admits the keys of one role. Make it before the socket: with no handler left, ZeroMQ admits any key."""

    def __init__(self, context: zmq.Context[Any], remote: Remote, role: Role, held: ExitStack) -> None:
        from zmq.auth.thread import ThreadAuthenticator

        if not zmq.has("curve"):
            raise AirwatchError("This pyzmq was built without CURVE; install its wheel from PyPI.")
        self._remote, self._role = remote, role
        self._key = read_key(remote.keys / DAEMON_KEY, KeyPair)
        self.refused = 0
        handler = ThreadAuthenticator(zmq.Context.shadow(context.underlying))
        handler.start()
        held.callback(handler.stop)
        handler.configure_curve_callback(role, self)

    def bind(self, socket: zmq.Socket[Any], held: ExitStack) -> None:
        """A bind keeps the options of its moment, so the socket's earlier, local address stays as it is."""
        socket.curve_secretkey, socket.curve_server = self._key.secret_key.encode(), True
        socket.zap_domain, socket.tcp_maxrt = self._role.encode(), _UNHEARD_MS
        bind_exclusively(socket, self._remote.endpoint, held)
        log.info("Admitting the keys in %s on %s.", self._remote.keys / self._role, self._remote.endpoint)

    def callback(self, _domain: str, public_key: bytes) -> bool:
        """The authenticator calls this, on its own thread, for each connection."""
        admitted = is_admitted(self._remote.keys, self._role, public_key.decode())
        self.refused += not admitted
        return admitted
