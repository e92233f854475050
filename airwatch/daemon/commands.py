"""The command socket."""

import os
import stat
import tempfile
from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import msgspec
import zmq
import zmq.asyncio

from airwatch.core.errors import AirwatchError
from airwatch.core.messages.commands import AnyCommand, Reply
from airwatch.core.settings.publish import Remote
from airwatch.outputs.sockets import Gate, bind_exclusively

MAX_COMMAND_BYTES = 4096


def default_command_endpoint(instance: str) -> str:
    """A socket file in a folder that only this user, or the service's group, can enter."""
    if service_folder := os.environ.get("RUNTIME_DIRECTORY"):
        return f"ipc://{service_folder}/{instance}.commands"
    folder = Path(tempfile.gettempdir(), f"airwatch-{os.getuid()}")
    folder.mkdir(0o700, exist_ok=True)
    status = folder.lstat()
    if status.st_uid != os.getuid() or status.st_mode != stat.S_IFDIR | 0o700:
        raise AirwatchError(f"{folder} is open to other users; remove it, or set `command_bind`.")
    return f"ipc://{folder}/{instance}.commands"


@contextmanager
def command_socket(endpoint: str, remote: Remote | None = None) -> Iterator[zmq.asyncio.Socket]:
    """Open to the daemon's user, to the service's group, and at `remote` to those listed as commanders."""
    with ExitStack() as held:
        context = held.enter_context(zmq.asyncio.Context())
        gate = Gate(context, remote, "commanders", held) if remote else None
        socket = held.enter_context(context.socket(zmq.REP))
        socket.linger, socket.maxmsgsize = 100, MAX_COMMAND_BYTES
        bind_exclusively(socket, endpoint, held, 0o660 if "RUNTIME_DIRECTORY" in os.environ else 0o600)
        if gate:
            gate.bind(socket, held)
        yield socket


async def serve_commands(socket: zmq.asyncio.Socket, obey: Callable[[AnyCommand], Awaitable[str]]) -> None:
    """Answer until cancelled. `obey` returns what it did, or raises AirwatchError."""
    decode = msgspec.msgpack.Decoder(AnyCommand).decode
    while True:
        request = b"".join(await socket.recv_multipart())
        try:
            reply = Reply(True, await obey(decode(request)))
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            reply = Reply(False, f"That is not a command ({error}); see `airwatch ctl --help`.")
        except AirwatchError as error:
            reply = Reply(False, str(error))
        await socket.send(msgspec.msgpack.encode(reply))
