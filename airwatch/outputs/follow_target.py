"""The leader as FOLLOW_TARGET. An autopilot flies towards it, so nothing else may ever be sent as one."""

import math

from airwatch.core.clock import MS
from airwatch.core.messages import Leader
from airwatch.drivers.mavlink.codec import Packet, dialect

_PERIOD_NS = 85 * MS
_POSITION_VELOCITY_ACCELERATION = 0b111


class FollowTargets:
    def __init__(self) -> None:
        self._due_ns = 0
        self.unplaced = False  # following, but with no place on the Earth to report

    def due(self, leader: Leader) -> list[Packet]:
        self.unplaced = False
        if leader.command != "follow":
            return []
        if leader.lat_deg is None or leader.lon_deg is None or leader.alt_msl_m is None:
            self.unplaced = True
            return []
        if leader.t_ns < self._due_ns:
            return []
        self._due_ns = leader.t_ns + _PERIOD_NS
        assert leader.position_sigma_m and leader.velocity_ned_mps and leader.acceleration_ned_mps2
        north_m, east_m, down_m = leader.position_sigma_m
        return [
            dialect.MAVLink_follow_target_message(
                timestamp=leader.t_ns // MS,
                est_capabilities=_POSITION_VELOCITY_ACCELERATION,
                lat=round(leader.lat_deg * 1e7),
                lon=round(leader.lon_deg * 1e7),
                alt=leader.alt_msl_m,
                vel=leader.velocity_ned_mps,
                acc=leader.acceleration_ned_mps2,
                attitude_q=(0, 0, 0, 0),
                rates=(0, 0, 0),
                position_cov=(math.hypot(north_m, east_m), down_m, 0),
                custom_state=0,
            )
        ]
