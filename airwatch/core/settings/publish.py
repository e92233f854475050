import ipaddress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from airwatch.core.messages import DEFAULT_ENDPOINT
from airwatch.core.settings.base import Table


class Remote(NamedTuple):
    """A TCP address that admits only those whose keys are listed."""

    endpoint: str
    keys: Path


class PublishSettings(Table, kw_only=True, frozen=True):
    bind: str = DEFAULT_ENDPOINT
    command_bind: str | None = None
    remote_bind: str | None = None
    keys: Path | None = None
    remote_commands: bool = False

    def __post_init__(self) -> None:
        if not (self.bind.startswith("ipc://") or ((host := _host(self.bind)) and host.is_loopback)):
            raise ValueError(
                f"`bind` must be an ipc:// path or a loopback address such as {DEFAULT_ENDPOINT}; "
                "other machines need `remote_bind` and CURVE `keys`, from `airwatch keys`"
            )
        # Any local user can reach a TCP port, while a socket file has an owner.
        if self.command_bind is not None and not self.command_bind.startswith("ipc:///"):
            raise ValueError(
                "`command_bind` must be an absolute ipc:// path such as ipc:///run/airwatch/commands; "
                "over TCP, use `remote_commands`"
            )
        if self.remote_bind is None:
            if self.keys or self.remote_commands:
                raise ValueError("`keys` and `remote_commands` apply only to `remote_bind`; add that")
        elif _host(self.remote_bind.replace("//*:", "//0.0.0.0:")) is None:
            raise ValueError("`remote_bind` must be an IP address and a port, such as tcp://0.0.0.0:5557")
        elif self.keys is None:
            raise ValueError("`remote_bind` needs `keys`, the folder that `airwatch keys` makes")

    @property
    def for_subscribers(self) -> Remote | None:
        return Remote(self.remote_bind, self.keys) if self.remote_bind and self.keys else None

    @property
    def for_commanders(self) -> Remote | None:
        remote = self.for_subscribers
        return Remote(next_port(remote.endpoint), remote.keys) if remote and self.remote_commands else None


def next_port(endpoint: str) -> str:
    """Where a daemon that publishes at this TCP address takes remote commands."""
    host, _, port = endpoint.rpartition(":")
    return f"{host}:{int(port) + 1}"


def _host(endpoint: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    """Of tcp://ADDRESS:PORT, with nothing else in it."""
    try:
        url = urlsplit(endpoint)
        plain = endpoint == f"tcp://{url.netloc}" and url.username is None and 0 < (url.port or 0) < 65_535
        return ipaddress.ip_address(url.hostname or "") if plain else None
    except ValueError:
        return None
