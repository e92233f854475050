from typing import ClassVar

from msgspec import Struct

from airwatch.core.messages.base import Box, Message, SensorState, Vector


class Detection(Struct, kw_only=True, frozen=True):
    """One object in one frame."""

    box: Box
    """x, y, width and height in pixels, from the top-left corner of the image."""
    label: str
    """`airplane`, `helicopter`, `drone`, `bird` or `unknown`; from a smoke sensor, `smoke`."""
    score: float
    """Confidence, from 0 to 1."""
    direction_body: Vector
    """Unit vector towards it: forward, right, down."""
    sigma_rad: float
    """Standard deviation of the direction, without attitude and mounting errors."""
    size_rad: float
    """Apparent size."""
    cued: bool = False
    """Too faint to count by itself, but seen where a track predicted it. It starts no track."""


class Point(Struct, kw_only=True, frozen=True):
    """One object in one depth map or scan."""

    position_body_m: Vector
    """Forward, right, down."""
    covariance_m2: tuple[Vector, Vector, Vector]
    """In the body frame, without attitude and mounting errors."""
    score: float = 0.5
    """Confidence, from 0 to 1."""
    size_m: float | None = None
    """Its width."""
    label: str = "unknown"
    """As for a camera's detection."""
    cued: bool = False
    """As for a camera's detection."""


class Detections(Message, kw_only=True):
    """What one sensor saw in one frame or scan. `t_ns` is the time of capture."""

    topic: ClassVar[str] = "detections"

    sensor: str
    """The sensor's name in the configuration."""
    state: SensorState
    """If `blind`, an empty list says nothing about the sky."""
    frame: int
    """Counts the sensor's frames from 0, dropped ones included."""
    detections: list[Detection]
    """From a thermal, colour or smoke camera, best first."""
    points: list[Point] = []
    """From a depth camera or a LIDAR."""
