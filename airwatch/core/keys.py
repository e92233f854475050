"""CURVE keys, as small TOML files. docs/subscribing.md gives their layout."""

import os
import re
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import zmq
from msgspec import Meta, Struct

from airwatch.core.errors import InputError

Role = Literal["subscribers", "commanders"]  # each is a folder of the public keys that it admits
_Z85 = Annotated[str, Meta(pattern=r"^[0-9a-zA-Z.\-:+=^!/*?&<>()\[\]{}@%$#]{40}\Z")]

DAEMON_KEY = "daemon.key"


class PublicKey(Struct, kw_only=True, frozen=True):
    format: Literal[1] = 1
    public_key: _Z85


class KeyPair(PublicKey, kw_only=True, frozen=True):
    secret_key: _Z85


class ClientKey(KeyPair, kw_only=True, frozen=True):
    daemon_public_key: _Z85


def read_key[T: PublicKey](path: Path, kind: type[T]) -> T:
    try:
        key = msgspec.convert(tomllib.loads(path.read_text(encoding="utf-8-sig")), kind)
        if isinstance(key, KeyPair) and zmq.curve_public(key.secret_key.encode()) != key.public_key.encode():
            raise ValueError
    except OSError as error:
        raise InputError(
            f"Cannot read {path} ({error.strerror}); check the path and its permissions."
        ) from None
    except (
        ValueError,
        RecursionError,
        msgspec.ValidationError,
        zmq.ZMQError,
    ):  # their words could quote a secret
        whose = "a subscriber's" if kind is ClientKey else "a whole"
        raise InputError(f"{path} is not {whose} key file; make one with `airwatch keys NAME`.") from None
    return key


def is_admitted(folder: Path, role: Role, public_key: str) -> bool:
    """Reads the folder each time, so that keys come and go without a restart. A damaged file admits nobody."""
    with suppress(OSError):
        for path in (folder / role).glob("*.pub"):
            with suppress(InputError):
                if read_key(path, PublicKey).public_key == public_key:
                    return True
    return False


def make_keys(folder: Path, name: str, out: Path, *, may_command: bool) -> None:
    """Admit a new client, whose own file is `out`. The daemon's key is made the first time."""
    if not re.fullmatch(r"\w[\w-]{0,31}", name, re.ASCII) or f"{name}.key" == DAEMON_KEY:
        raise InputError(f"{name!r} cannot name a key; choose a short, plain name such as laptop.")
    lists = [folder / role / f"{name}.pub" for role in ("subscribers", "commanders")]
    for path in (out, *lists):
        if os.path.lexists(path):
            raise InputError(f"{path} exists, and keys are never overwritten; choose another name.")
    folder.mkdir(0o700, parents=True, exist_ok=True)
    if not (folder / DAEMON_KEY).exists():
        if any(folder.glob("*/*.pub")):
            raise InputError(f"{folder / DAEMON_KEY} is gone; restore it, or start again in an empty folder.")
        public, secret = map(bytes.decode, zmq.curve_keypair())
        _write(folder / DAEMON_KEY, KeyPair(public_key=public, secret_key=secret))
    daemon = read_key(folder / DAEMON_KEY, KeyPair)
    public, secret = map(bytes.decode, zmq.curve_keypair())
    _write(out, ClientKey(public_key=public, secret_key=secret, daemon_public_key=daemon.public_key))
    for path in lists[: 1 + may_command]:
        path.parent.mkdir(0o700, exist_ok=True)
        _inherit_owner(path.parent)
        _write(path, PublicKey(public_key=public))


def _write(path: Path, key: PublicKey) -> None:
    # Z85 has no quote or backslash, so Python's spelling of these values is also TOML's.
    text = "".join(f"{name} = {value!r}\n" for name, value in msgspec.structs.asdict(key).items())
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    _inherit_owner(path)


def _inherit_owner(path: Path) -> None:
    """Under sudo, a private file must still be readable by whoever's folder it is in."""
    if os.geteuid() == 0:
        folder = path.parent.stat()
        os.chown(path, folder.st_uid, folder.st_gid, follow_symlinks=False)
