"""The links to an autopilot and to cockpit displays."""

import ipaddress
from pathlib import Path
from typing import Annotated, Literal, NamedTuple
from urllib.parse import urlsplit

from msgspec import Meta

from airwatch.core.settings.base import Table

Baud = Annotated[int, Meta(ge=1200, le=4_000_000)]
SystemId = Annotated[int, Meta(ge=1, le=255)]

DEFAULT_BAUD = 115_200
_SCHEMES = ("udp", "udpin", "udpout", "tcp")


class Endpoint(NamedTuple):
    """Where an autopilot is. Two spellings of one place compare equal."""

    scheme: str  # serial, udpin, udpout or tcp
    host: str  # or the device
    port: int = 0


def is_network(text: str) -> bool:
    return ":" in text and text.partition(":")[0].lower() in _SCHEMES


def parse_endpoint(text: str) -> Endpoint:
    """Takes both udp://HOST:PORT, as MAVSDK writes it, and udp:HOST:PORT, as MAVProxy does."""
    if not is_network(text) and "://" not in text:
        return Endpoint("serial", str(Path(text).resolve()))
    scheme, _, address = text.lower().partition(":")
    try:
        url = urlsplit("//" + address.removeprefix("//"))
        host, port = url.hostname, url.port
    except ValueError:
        host = port = None
    if scheme not in _SCHEMES or not host or not port:
        raise ValueError(
            f"{text} is not a serial port, udpin://HOST:PORT, udpout://HOST:PORT or tcp://HOST:PORT"
        )
    return Endpoint(
        "udpin" if scheme == "udp" else scheme, "127.0.0.1" if host == "localhost" else host, port
    )


class MavlinkSettings(Table, kw_only=True, frozen=True):
    """What is left unset comes from the sensor that reads the same autopilot."""

    send: Annotated[tuple[Literal["traffic", "obstacles", "text", "follow"], ...], Meta(min_length=1)]
    endpoint: Annotated[str, Meta(min_length=1)] | None = None
    baud: Baud | None = None
    system_id: SystemId | None = None
    leader_system_id: SystemId = 200  # ArduPilot ignores a FOLLOW_TARGET that bears its own

    def __post_init__(self) -> None:
        if self.endpoint is not None:
            parse_endpoint(self.endpoint)


class Gdl90Settings(Table, kw_only=True, frozen=True):
    host: str
    port: Annotated[int, Meta(ge=1, le=65_535)] = 4000

    def __post_init__(self) -> None:
        try:
            ipaddress.IPv4Address(self.host)  # looking a name up would block
        except ValueError:
            raise ValueError(
                "`host` must be the display's IPv4 address, or its network's broadcast address"
            ) from None
