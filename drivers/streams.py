"""Serial ports and TCP connections, opened with errors that say what to do."""

import asyncio
import errno
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from urllib.parse import urlsplit

import serialx

from airwatch.core.errors import DeviceError, InputError

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]

_CLOSING_S = 0.2


def host_and_port(url: str, default_port: int) -> tuple[str, int]:
    try:
        parts = urlsplit("//" + url.partition("://")[2])
        if parts.hostname:
            return parts.hostname, parts.port or default_port
    except ValueError:
        pass
    raise InputError(
        f"{url} is not an address; write it like {url.partition(':')[0]}://127.0.0.1:{default_port}."
    )


@asynccontextmanager
async def tcp_stream(host: str, port: int, limit: int = 65_536) -> AsyncIterator[Streams]:
    try:
        reader, writer = await asyncio.open_connection(host, port, limit=limit)
    except OSError as error:
        raise DeviceError(f"Cannot connect to {host}:{port} ({cause_of(error)}); start its server.") from None
    try:
        yield reader, writer
    finally:
        writer.transport.abort()


@asynccontextmanager
async def serial_stream(device: str, baud: int) -> AsyncIterator[Streams]:
    try:
        reader, writer = await serialx.open_serial_connection(url=device, baudrate=baud)
    except PermissionError:
        raise DeviceError(f"{device} is closed to this user; add the user to the `dialout` group.") from None
    except (OSError, serialx.SerialException) as error:
        busy = getattr(error, "errno", None) == errno.EBUSY
        fix = "close the program that holds it" if busy else "plug it in, or correct its path"
        raise DeviceError(f"Cannot open {device} ({cause_of(error)}); {fix}.") from None
    try:
        yield reader, writer
    finally:
        writer.transport.abort()
        with suppress(OSError):  # it closes in the background, and stays locked until then
            await asyncio.wait_for(writer.wait_closed(), _CLOSING_S)


def cause_of(error: Exception) -> str:
    number = getattr(error, "errno", None) or 0
    return os.strerror(number) if number > 0 else str(error)
