from typing import ClassVar

from msgspec import Struct

from airwatch.core.messages.base import Alerting, Message


class Alert(Struct, kw_only=True, frozen=True):
    """One track that is, or soon may be, too close."""

    track_id: int
    """The `id` of the track."""
    level: int
    """1 preventive, 2 corrective, 3 warning."""


class Advice(Struct, kw_only=True, frozen=True):
    """How to stay clear of every track."""


class Alerts(Message, kw_only=True):
    """Sent when the alerts, or the ability to give them, change."""

    topic: ClassVar[str] = "alerts"

    alerting: Alerting
    """As in `tracks`."""
    alerting_reasons: list[str]
    """As in `tracks`."""
    alerts: list[Alert] = []
    """As in `tracks`."""
    advice: Advice | None = None
    """As in `tracks`."""
