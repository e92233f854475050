"""Near traffic as a MAVLink OBSTACLE_DISTANCE scan, level and clockwise from the nose."""

import math
from collections.abc import Sequence

import numpy as np

from airwatch.core.clock import MS
from airwatch.core.messages import Coverage, Track, Tracks
from airwatch.drivers.mavlink.codec import Packet, dialect
from airwatch.fusion.coverage import is_searched
from airwatch.outputs.traffic import Target, clamp

SECTORS = 72
MIN_CM, MAX_CM = 100, 30_000
CLEAR, UNKNOWN = MAX_CM + 1, 65_535

_SECTOR_RAD = math.tau / SECTORS
_HALF_HEIGHT_M = 76.0  # of the ASTM F3442 volume
_MAX_VIEW_AGE_NS = 500 * MS


class ObstacleScans:
    """ArduPilot reads unknown as clear, and calls its sensor healthy for as long as scans arrive.

    So when nothing is known, one scan says so and then they stop, which both autopilots notice.
    """

    def __init__(self) -> None:
        self._silent = True

    def due(self, snapshot: Tracks, targets: Sequence[Target]) -> list[Packet]:
        yaw_rad = snapshot.ownship.yaw_rad if snapshot.ownship else None
        views = [view for view in snapshot.coverage if _is_current(view, snapshot.t_ns)]
        distances = [UNKNOWN] * SECTORS if yaw_rad is None else _scan(snapshot, targets, views, yaw_rad)
        informed = yaw_rad is not None and (bool(views) or min(distances) != UNKNOWN)
        was_silent, self._silent = self._silent, not informed
        if was_silent and not informed:
            return []
        return [
            dialect.MAVLink_obstacle_distance_message(
                time_usec=snapshot.t_ns // 1000,
                sensor_type=dialect.MAV_DISTANCE_SENSOR_UNKNOWN,
                distances=distances,
                increment=360 // SECTORS,
                min_distance=MIN_CM,
                max_distance=MAX_CM,
                increment_f=360 / SECTORS,
                angle_offset=0,
                frame=dialect.MAV_FRAME_BODY_FRD,
            )
        ]


def _is_current(view: Coverage, t_ns: int) -> bool:
    """A radio has no corners, and so clears nothing: it is deaf to whatever does not broadcast."""
    return bool(
        view.state in ("ok", "degraded")
        and view.frame == "ned"
        and view.corners_rad
        and (view.range_m or 0) * 100 >= MAX_CM
        and t_ns - (view.t_ns or 0) <= _MAX_VIEW_AGE_NS
    )


def _scan(
    snapshot: Tracks, targets: Sequence[Target], views: Sequence[Coverage], yaw_rad: float
) -> list[int]:
    # Each sector's left edge and middle. Its right edge is the next one's left.
    azimuths = yaw_rad + (np.arange(2 * SECTORS) - 1) * _SECTOR_RAD / 2
    seen = is_searched(views, np.stack([np.cos(azimuths), np.sin(azimuths), np.zeros_like(azimuths)], axis=1))
    distances: list[int] = np.where(seen[::2] & seen[1::2] & np.roll(seen[::2], -1), CLEAR, UNKNOWN).tolist()
    placed = {target.track.id for target in targets if target.track.position_ned_m}
    for track in snapshot.tracks:  # something is there, and it may be near
        if track.id not in placed and track.azimuth_rad is not None and track.label != "bird":
            ahead_rad = track.azimuth_rad - (yaw_rad if track.frame == "ned" else 0)
            for sector in _sectors(ahead_rad, track):
                distances[sector] = UNKNOWN
    for track in (target.track for target in targets if target.level or not target.is_grounded):
        if track.position_ned_m and (distance_cm := _distance_cm(track)):
            north, east, _ = track.position_ned_m
            for sector in _sectors(math.atan2(east, north) - yaw_rad, track):
                distances[sector] = min(distances[sector], distance_cm)
    return distances


def _distance_cm(track: Track) -> int | None:
    """One standard deviation nearer than the estimate. None if it is far off, or well above or below."""
    assert track.position_ned_m
    north, east, down = track.position_ned_m
    height_sigma_m = (
        math.sqrt(track.position_covariance_m2[2][2]) if track.position_covariance_m2 else math.inf
    )
    distance_cm = (math.hypot(north, east) - (track.range_sigma_m or 0)) * 100
    if distance_cm > MAX_CM or abs(down) > _HALF_HEIGHT_M + 2 * height_sigma_m:
        return None
    return clamp(distance_cm, MIN_CM + 1, MAX_CM - 1)


def _sectors(ahead_rad: float, track: Track) -> list[int]:
    spread_rad = min(2 * (track.bearing_sigma_rad or 0) + (track.size_rad or 0) / 2, math.pi)
    first, last = (round((ahead_rad + side * spread_rad) / _SECTOR_RAD) for side in (-1, 1))
    return [sector % SECTORS for sector in range(first, last + 1)]
