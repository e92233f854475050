from typing import ClassVar

from msgspec import Struct

from airwatch.core.messages.base import Message, SensorState


class SensorHealth(Struct, kw_only=True, frozen=True):
    """One sensor, judged by the data that it delivers."""

    name: str
    """Its name in the configuration."""
    kind: str
    """Its kind in the configuration."""
    state: SensorState
    """Only `ok` and `degraded` sensors see anything."""
    reason: str | None = None
    """Why it is not `ok`."""
    age_s: float | None = None
    """Time since its last sample."""
    rate_hz: float | None = None
    """Frames, blocks or poses a second."""
    backend: str | None = None
    """`tensorrt` or `onnxruntime`, if it runs a model."""
    ring: str | None = None
    """The shared-memory ring that holds its latest samples."""
    counters: dict[str, float] = {}
    """Totals since the start, and the engine's current readings. See [health](health.md)."""


class Health(Message, kw_only=True):
    """The state of every sensor, five times a second."""

    topic: ClassVar[str] = "health"

    healthy: bool
    """Every sensor is `ok`, and there is no warning."""
    sensors: list[SensorHealth]
    """In the order of the configuration."""
    warnings: list[str] = []
    """Current faults that belong to no single sensor."""
    counters: dict[str, float] = {}
    """Totals of fusion and the outputs, among them every bound that was hit."""
    uptime_s: float
    """Time since the start."""
    utc_offset_ns: int | None = None
    """Add it to a `t_ns` for Unix time. Null offline."""
    command_endpoint: str | None = None
    """Where the daemon takes commands."""
