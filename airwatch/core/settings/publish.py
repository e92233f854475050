import ipaddress
from urllib.parse import urlsplit

from airwatch.core.messages import DEFAULT_ENDPOINT
from airwatch.core.settings.base import Table


class PublishSettings(Table, kw_only=True, frozen=True):
    bind: str = DEFAULT_ENDPOINT
    command_bind: str | None = None

    def __post_init__(self) -> None:
        if not (self.bind.startswith("ipc://") or _is_loopback(self.bind)):
            raise ValueError(
                f"`bind` must be an ipc:// path or a loopback address such as {DEFAULT_ENDPOINT}"
            )
        # Any local user can reach a TCP port, while a socket file has an owner.
        if self.command_bind is not None and not self.command_bind.startswith("ipc:///"):
            raise ValueError(
                "`command_bind` must be an absolute ipc:// path such as ipc:///run/airwatch/commands"
            )


def _is_loopback(endpoint: str) -> bool:
    try:
        url = urlsplit(endpoint)
        return url.scheme == "tcp" and bool(url.port) and ipaddress.ip_address(url.hostname or "").is_loopback
    except ValueError:
        return False
