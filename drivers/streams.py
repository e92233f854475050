"""Serial ports and TCP connections, opened with errors that say what to do."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

import serialx

from airwatch.core.errors import DeviceError, InputError

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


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
        raise DeviceError(f"Cannot connect to {host}:{port} ({_cause(error)}); start its server.") from None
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
        raise DeviceError(
            f"Cannot open {device} ({_cause(error)}); plug it in, or correct its path."
        ) from None
    try:
        yield reader, writer
    finally:
        writer.transport.abort()


def _cause(error: Exception) -> str:
    number = getattr(error, "errno", None) or 0
    return os.strerror(number) if number > 0 else str(error)
