"""What each sensor is watching."""

from airwatch.core.geometry import angles_from_direction, ned_from_body
from airwatch.core.messages import Coverage, SensorHealth
from airwatch.core.observations.base import Observation
from airwatch.core.observations.camera import CameraObservation
from airwatch.fusion.ownship import OwnshipHistory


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
    return coverage
