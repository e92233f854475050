"""Where the page listens, and who may look."""

import hmac
import ipaddress
import os
import re
import secrets
import socket
from contextlib import suppress
from pathlib import Path

from airwatch.core.errors import AirwatchError, InputError
from airwatch.core.files import read_text
from airwatch.core.settings.web import WebSettings

_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d{1,5})?", re.ASCII)


class Gate:
    def __init__(self, settings: WebSettings) -> None:
        self._local = settings.on_loopback and not settings.hosts
        machine = () if self._local else (socket.gethostname(), f"{socket.gethostname()}.local")
        self._names = {name.lower().removesuffix(".") for name in ("localhost", *machine, *settings.hosts)}
        self._token = _read_token(settings.token_file).encode() if settings.token_file else None

    def knows_host(self, host: str) -> bool:
        """Another site can point its own name at this machine (DNS rebinding), but cannot pose as an address."""
        if not (found := _HOST.fullmatch(host.lower())):
            return False
        try:
            return ipaddress.ip_address(found[1] or found[2]).is_loopback or not self._local
        except ValueError:
            return (found[2] or "").removesuffix(".") in self._names

    def knows_origin(self, origin: str | None, host: str) -> bool:
        """A browser names the page that opens a socket. Other programs name none."""
        return origin is None or origin.lower() in (f"http://{host.lower()}", f"https://{host.lower()}")

    def knows_token(self, token: str) -> bool:
        return self._token is None or hmac.compare_digest(self._token, token.encode())


def listen(settings: WebSettings) -> tuple[socket.socket, str]:
    """The listening socket, and the address to open on this machine."""
    host, port = settings.address
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise AirwatchError(
            f"Cannot serve the page at {settings.bind} ({os.strerror(error.errno or 0)}); choose another address."
        ) from None
    if ipaddress.ip_address(host).is_unspecified:
        host = "::1" if ":" in host else "127.0.0.1"
    return listener, f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/"


def _read_token(path: Path) -> str:
    try:
        with suppress(FileExistsError), open(path, "x", opener=_private) as file:
            file.write("-".join(secrets.token_hex(2) for _ in range(6)) + "\n")  # to be typed on a tablet
    except OSError as error:
        raise InputError(f"Cannot make {path} ({error.strerror}); choose another token file.") from None
    token = read_text(path).strip()
    if not re.fullmatch(r"[!-~]{16,128}", token):
        raise InputError(
            f"{path} must hold one word of 16 to 128 ASCII characters; remove the file to have one made."
        )
    return token


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
