from msgspec import Struct

from airwatch.core.messages.base import Box, Vector
from airwatch.core.observations.points import PointsObservation


class Sighting(Struct, kw_only=True, frozen=True):
    """A point as the sensor itself saw it."""

    box: Box  # in a depth map's pixels, or the cells of a scan's range image
    position_m: Vector  # in the sample's axes: right, down, forward, or a LIDAR's forward, left, up


class RangeObservation(PointsObservation, kw_only=True, frozen=True):
    sightings: list[Sighting] = []  # one for each of `points`
