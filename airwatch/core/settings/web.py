import ipaddress
import re
from pathlib import Path
from urllib.parse import urlsplit

from airwatch.core.settings.base import Table

DEFAULT_WEB_BIND = "127.0.0.1:8556"


class WebSettings(Table, kw_only=True, frozen=True):
    bind: str = DEFAULT_WEB_BIND
    token_file: Path | None = None
    hosts: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not all(re.fullmatch(r"[\w.-]{1,253}", name, re.ASCII) for name in self.hosts):
            raise ValueError("`hosts` takes names with no scheme or port, such as payload.example.org")
        # A name of its own means that a proxy passes the page on.
        if (not self.on_loopback or self.hosts) and self.token_file is None:
            raise ValueError(
                "a page that other machines can reach needs a token; name a `token_file`, which is made if missing"
            )

    @property
    def address(self) -> tuple[str, int]:
        try:
            url = urlsplit("//" + self.bind.strip().removeprefix("http://").removesuffix("/"))
            host = ipaddress.ip_address("127.0.0.1" if url.hostname == "localhost" else url.hostname or "")
            if url.port is not None and not url.path:
                return str(host), url.port
        except ValueError:
            pass
        raise ValueError(f"`bind` must be an IP address and a port, such as {DEFAULT_WEB_BIND}")

    @property
    def on_loopback(self) -> bool:
        return ipaddress.ip_address(self.address[0]).is_loopback
