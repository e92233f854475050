from typing import Literal

from msgspec import Struct

from airwatch.core.camera import Camera
from airwatch.core.messages.base import Box, Vector
from airwatch.core.observations.base import Observation

Wind = Literal["calm", "strong", "unknown"]


class Plume(Struct, kw_only=True, frozen=True):
    """One plume in one picture. Directions are unit vectors: forward, right, down."""

    box: Box
    score: float
    origin_px: tuple[float, float]  # where the smoke comes from
    tip_px: tuple[float, float]  # the other end of its principal axis
    origin_body: Vector
    tip_body: Vector
    sides_body: tuple[Vector, Vector]  # its two edges, across the middle of the axis
    sigma_rad: float  # of the origin, if it is at the right end; without attitude and mounting errors
    axis_sigma_rad: float  # of the angle in the picture from the origin to the tip
    origin_confidence: float  # that the two ends are not swapped, from 0.5 to 1
    elongation: float  # the ratio of its variances along and across, as seen
    wind: Wind  # `unknown` where the shape fits both, as when it points along the line of sight
    clipped: bool = False  # it touches the picture's edge, so either end may lie outside


class SmokeObservation(Observation, kw_only=True, frozen=True):
    frame: int
    camera: Camera | None = None  # what was looked at; None when blind
    plumes: list[Plume] = []  # best first
