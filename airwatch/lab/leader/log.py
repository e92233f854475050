"""A formation flight against the truth, and the operator who starts it."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from airwatch.core.arrays import Floats
from airwatch.core.geometry import rotation_from_euler
from airwatch.core.messages import Leader
from airwatch.core.messages.commands import Follow, Order, Select
from airwatch.core.settings.leader import LeaderSettings
from airwatch.fusion.leader.following import READY
from airwatch.fusion.leader.station import Station
from airwatch.sim.formation import Formation

MAX_ROWS = 54_000  # half an hour of frames; the oldest then go


class Row(NamedTuple):
    t_s: float  # since following was turned on
    leader_m: Floats
    follower_m: Floats
    error_m: Floats  # the follower from its true station: ahead, right and down in the formation's axes
    pointing_rad: float  # from the camera's axis to the leader
    tilt_rad: float  # of the follower
    message: Leader
    alerted: bool

    @property
    def separation_m(self) -> float:
        return math.dist(self.leader_m, self.follower_m)

    @property
    def misplaced_m(self) -> float:
        """How far the leader is from where it is said to be."""
        said_m = self.message.position_ned_m
        return math.inf if said_m is None else math.dist(said_m, self.leader_m - self.follower_m)


class Log:
    """The true station follows the true leader by the formation's rule, and owes nothing to any estimate."""

    def __init__(self, world: Formation, settings: LeaderSettings) -> None:
        self._world, self._settings = world, settings
        self._station: Station | None = None
        self.rows = deque[Row](maxlen=MAX_ROWS)

    def add(self, message: Leader, alerted: bool = False) -> None:
        world = self._world
        if not world.flown_s:
            return
        leader_m, follower_m = world.leader.position_ned_m, world.follower.position_ned_m
        self._station = station = self._station or Station(self._settings, leader_m - follower_m)
        step_s = world.flown_s - (self.rows[-1].t_s if self.rows else 0.0)
        station.advance(step_s, world.leader.velocity_ned_mps, np.zeros(3))
        error_m = (follower_m - leader_m - station.offset_m) @ rotation_from_euler(0, 0, station.heading_rad)
        ahead, right, down = (leader_m - follower_m) @ world.ned_from_camera
        self.rows.append(
            Row(
                world.flown_s,
                leader_m,
                follower_m,
                error_m,
                math.atan2(math.hypot(right, down), ahead),
                math.acos(world.follower.ned_from_body[2, 2]),
                message,
                alerted,
            )
        )


def next_order(message: Leader) -> Order | None:
    """What an operator would say to get the formation going."""
    if message.state in ("none", "lost"):
        return Select()
    return Follow(True) if message.reason == READY else None
