"""Requests on the command socket. Each is one MessagePack map whose `command` names it."""

from msgspec import Struct


class Command(Struct, tag_field="command", frozen=True, forbid_unknown_fields=True):
    pass


class Ping(Command, tag="ping", frozen=True):
    """Check that the daemon answers."""


class Reopen(Command, tag="reopen", frozen=True):
    """Close a sensor's device and open it again."""

    sensor: str


class Stop(Command, tag="stop", frozen=True):
    """Stop the daemon, as SIGTERM does."""


AnyCommand = Ping | Reopen | Stop


class Reply(Struct, frozen=True):
    ok: bool
    text: str
