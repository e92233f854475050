"""What each sensor is watching."""

from collections.abc import Sequence

import numpy as np

from airwatch.core.arrays import Array, Floats
from airwatch.core.geometry import angles_from_direction, direction_from_angles, ned_from_body
from airwatch.core.messages import Coverage, SensorHealth
from airwatch.core.observations.base import Observation
from airwatch.core.observations.camera import CameraObservation
from airwatch.core.observations.points import PointsObservation, was_searched
from airwatch.fusion.ownship import OwnshipHistory

_USEFUL_RANGE_M = 300.0  # sky searched to less than this may hold an aircraft that is seconds away


def describe_coverage(sensor: SensorHealth, last: Observation | None, ownship: OwnshipHistory) -> Coverage:
    coverage = Coverage(
        sensor=sensor.name, kind=sensor.kind, state=sensor.state, t_ns=last.t_ns if last else None
    )
    if sensor.state in ("ok", "degraded") and isinstance(last, CameraObservation) and last.view:
        camera, rotation = last.view.camera, ned_from_body(ownship.at(last.t_ns))
        corners = camera.directions_body(
            [(0, 0), (camera.width, 0), (camera.width, camera.height), (0, camera.height)]
        )
        coverage.frame = "body" if rotation is None else "ned"
        coverage.corners_rad = list(
            map(angles_from_direction, corners if rotation is None else corners @ rotation.T)
        )
        coverage.searched, coverage.range_m = last.view.searched, last.view.range_m
    if sensor.state in ("ok", "degraded") and isinstance(last, PointsObservation) and last.volume:
        volume = last.volume
        coverage.sector_rad, coverage.mount_rad = (
            (*volume.azimuth_rad, *volume.elevation_rad),
            volume.mount_rad,
        )
        coverage.searched, coverage.range_m = list(volume.searched), volume.range_m
    return coverage


def is_searched(coverage: Sequence[Coverage], directions_ned: Floats) -> Array:
    """Whether a working camera searched the sky for aircraft in each direction, given along the last axis."""
    searched = np.zeros(directions_ned.shape[:-1], bool)
    for view in coverage:
        watching = view.state in ("ok", "degraded") and (view.range_m or 0) >= _USEFUL_RANGE_M
        if watching and view.frame == "ned" and view.corners_rad and view.searched:
            # The corners of a centred lens are equally far from its axis, so they span the image's plane.
            origin, right, _, down = (direction_from_angles(*corner) for corner in view.corners_rad)
            depth, x, y = np.moveaxis(
                directions_ned @ np.linalg.pinv([origin, right - origin, down - origin]), -1, 0
            )
            depth = np.where(depth > 0, depth, np.nan)
            searched |= was_searched(view.searched, x / depth, y / depth)
    return searched
