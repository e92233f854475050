"""What a check reports."""

from typing import Literal

from msgspec import Struct

from airwatch.core.errors import AirwatchError


class Finding(Struct, frozen=True):
    check: str
    result: Literal["ok", "warning", "fault"]  # any fault is a no-go
    text: str
    fix: str | None = None


def ok(check: str, text: str) -> Finding:
    return Finding(check, "ok", text)


def warning(check: str, text: str, fix: str) -> Finding:
    return Finding(check, "warning", text, fix)


def fault(check: str, text: str, fix: str) -> Finding:
    return Finding(check, "fault", text, fix)


def explained(
    check: str, problem: AirwatchError | str, otherwise: str = "see docs/troubleshooting.md"
) -> Finding:
    """The daemon's own errors end in their fix, after the last semicolon."""
    text, _, fix = str(problem).removesuffix(".").rpartition("; ")
    return fault(check, text, fix) if text else fault(check, fix, otherwise)
