"""What each sensor's filters say at the time of a snapshot, in one form."""

import numpy as np
from msgspec import Struct

from airwatch.core.arrays import Floats
from airwatch.core.messages import Track
from airwatch.fusion.tracker.rows import Rows

ADSB = ""  # the `sensor` of ADS-B parts: all receivers hear the same reports, so they share their filters
FRESH_S = 1.0
RANGE, ACROSS, UP, OPENING, ACROSS_RATE, UP_RATE = range(6)


class Part(Struct, gc=False):
    """One sensor's account of one object."""

    key: int  # names the filter for its life
    sensor: str
    track: Track  # all but the id and the geometry. Its `frame` is None if there is no geometry
    ranged: bool  # the state is in metres; if not, it has an unknown scale
    has_rates: bool  # own turning and own velocity are both accounted for
    life_s: float
    unseen_s: float  # since a position or a bearing of it was measured, less the lag of its sensor
    unowned_s: float = 0.0  # since it had a detection to itself
    reach_m: float = 0.0  # of the camera, for a bearing
    least_growth_ps: float = -np.inf
    least_size_rad: float = 0.0


class Geometry(Rows):
    """Position and velocity relative to own-ship, with attitude and mounting errors in the covariance."""

    state: Floats
    covariance: Floats


class Polar(Rows):
    """The same, along and across the line of sight: metres, radians, and both of those per second."""

    axes: Floats  # rows: towards it, to its right, above it
    value: Floats  # the two angles are azimuth and elevation; OPENING is range rate over range
    variance: Floats  # ACROSS is a true angle, so it stays finite overhead

    @classmethod
    def of(cls, geometry: Geometry) -> "Polar":
        count = len(geometry)
        north, east, down = geometry.state[:, :3].T
        level = np.hypot(north, east)
        value, axes, jacobian = np.empty((count, 6)), np.zeros((count, 3, 3)), np.zeros((count, 6, 6))
        value[:, RANGE] = range_m = np.maximum(np.hypot(level, down), 1e-6)
        value[:, ACROSS], value[:, UP] = np.arctan2(east, north), np.arctan2(-down, level)
        (sin_az, sin_el), (cos_az, cos_el) = np.sin(value[:, 1:3]).T, np.cos(value[:, 1:3]).T
        axes[:, 0, 0], axes[:, 0, 1], axes[:, 0, 2] = cos_el * cos_az, cos_el * sin_az, -sin_el
        axes[:, 1, 0], axes[:, 1, 1] = -sin_az, cos_az
        axes[:, 2, 0], axes[:, 2, 1], axes[:, 2, 2] = -sin_el * cos_az, -sin_el * sin_az, -cos_el
        scaled = axes / range_m[:, None, None]
        value[:, 3:] = rates = (scaled @ geometry.state[:, 3:, None])[..., 0]
        jacobian[:, :3, :3] = jacobian[:, 3:, 3:] = scaled
        jacobian[:, RANGE, :3] = axes[:, 0]
        jacobian[:, 3:, :3] = -rates[..., None] * scaled[:, :1]
        jacobian[:, 4:, :3] -= rates[:, :1, None] * scaled[:, 1:]
        variance = ((jacobian @ geometry.covariance) * jacobian).sum(2)
        return cls(axes, value, np.maximum(variance, 1e-14))


_CROSS = np.cross(np.eye(3)[:, None], np.eye(3)).reshape(3, 9)


def turning(vectors: Floats) -> Floats:
    """For each vector v, the matrix that takes a small turn t to the change that it makes, t x v."""
    return (vectors @ _CROSS).reshape(-1, 3, 3)
