from typing import ClassVar, Literal

from msgspec import Struct

FORMAT_VERSION = 1

Mode = Literal["live", "replay", "demo"]
SensorState = Literal["ok", "degraded", "blind", "lost", "ended"]
Alerting = Literal["full", "degraded", "unavailable"]
Vector = tuple[float, float, float]
Box = tuple[float, float, float, float]


class Message(Struct, kw_only=True):
    """The fields of every message."""

    topic: ClassVar[str]

    v: int = FORMAT_VERSION
    """Version of the wire format."""
    run_id: str = ""
    """Changes when the daemon restarts. Sequence numbers and track ids start again with it."""
    mode: Mode = "live"
    """Act only on `live`."""
    seq: int = 0
    """Counts from 0 on each topic. A jump means that messages were missed."""
    t_ns: int
    """When this held, on the daemon's monotonic clock. On another machine, judge age by time of receipt."""
