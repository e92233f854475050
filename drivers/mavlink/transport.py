"""The wires that carry MAVLink, behind one interface whose writes never wait."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, Protocol

from airwatch.core.errors import DeviceError
from airwatch.core.settings.links import Endpoint
from airwatch.drivers.streams import Streams, serial_stream, tcp_stream

_MAX_BACKLOG_BYTES = 1024  # beyond the kernel's buffer; traffic that waits longer is wrong when it arrives


class Wire(Protocol):
    async def read(self) -> bytes: ...

    def write(self, data: bytes) -> None:
        """Raises OSError or DeviceError if it cannot."""

    def keep_peer(self) -> None:
        """What was last read came from the autopilot."""


@asynccontextmanager
async def open_wire(endpoint: Endpoint, device: str, baud: int) -> AsyncIterator[Wire]:
    """`device` is a serial port as it was configured: the link by its id may lead elsewhere after a replug."""
    scheme, host, port = endpoint
    if scheme in ("serial", "tcp"):
        async with serial_stream(device, baud) if scheme == "serial" else tcp_stream(host, port) as streams:
            yield _Stream(streams)
        return
    found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_DGRAM)
    family, *_, address = found[0]
    with socket.socket(family, socket.SOCK_DGRAM) as sock:
        sock.setblocking(False)
        if scheme == "udpin":
            sock.bind(address)
        yield _Datagrams(sock, None if scheme == "udpin" else address)


class _Stream:
    def __init__(self, streams: Streams) -> None:
        self._reader, self._writer = streams

    async def read(self) -> bytes:
        if data := await self._reader.read(4096):
            return data
        raise ConnectionResetError("closed by the other end")

    def write(self, data: bytes) -> None:
        if self._writer.transport.get_write_buffer_size() > _MAX_BACKLOG_BYTES:
            raise DeviceError("The autopilot takes no more data; check the link's flow control.")
        self._writer.write(data)

    def keep_peer(self) -> None:
        pass


class _Datagrams:
    def __init__(self, sock: socket.socket, peer: Any) -> None:
        self._socket, self._peer, self._sender = sock, peer, peer
        self._listening = peer is None

    async def read(self) -> bytes:
        # A read that finds data waiting does not yield, and a flood would starve writes.
        await asyncio.sleep(0)
        data, self._sender = await asyncio.get_running_loop().sock_recvfrom(self._socket, 65_536)
        return data

    def write(self, data: bytes) -> None:
        if self._peer:
            self._socket.sendto(data, self._peer)

    def keep_peer(self) -> None:
        if self._listening:
            self._peer = self._sender
