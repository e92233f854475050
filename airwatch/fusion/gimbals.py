"""Cameras on gimbals. To its engine, such a camera is fixed to an aircraft whose body is the platform."""

import math
from bisect import bisect_right
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from airwatch.core.arrays import Floats
from airwatch.core.clock import MS, SECOND
from airwatch.core.geometry import (
    as_vector,
    euler_from_rotation,
    rotation_from_euler,
    rotation_from_vector,
    vector_from_rotation,
)
from airwatch.core.messages import OwnshipState
from airwatch.core.observations.camera import CameraObservation
from airwatch.core.observations.gimbal import Base, GimbalObservation
from airwatch.core.settings.gimbal import GimbalSettings

MAX_READINGS = 256  # 5 s at 50 Hz
_LIFE_NS = 300 * MS
_LONGEST_CARRY_NS = 100 * MS
_UNSEEN_ACCELERATION_RADPS2 = 4.0
_TIMING_S = 0.005  # between a camera's clock and the gimbal's
_ANYWHERE_RAD = math.pi / 2


class Platform(NamedTuple):
    body_from_platform: Floats
    rate_radps: Floats  # against north and level, in its own axes
    sigma_rad: float  # beyond the configured error


class _Reading(NamedTuple):
    t_ns: int
    base: Base
    rotation: Floats
    rate_radps: Floats  # since the reading before
    sigma_rad: float


class Mount:
    """One gimbal's recent angles."""

    def __init__(self, name: str, settings: GimbalSettings) -> None:
        self.name, self.sigma_rad = name, math.radians(settings.sigma_deg)
        self._readings: list[_Reading] = []

    def add(self, observation: GimbalObservation) -> None:
        if (reading := observation.reading) is None:
            self._readings.clear()
            return
        rotation, rate_radps = rotation_from_euler(*reading.euler_rad), np.zeros(3)
        if self._readings:
            last = self._readings[-1]
            if (step_ns := observation.t_ns - last.t_ns) < MS:
                return
            if step_ns < _LIFE_NS and last.base == reading.base:
                rate_radps = vector_from_rotation(last.rotation.T @ rotation) * (SECOND / step_ns)
        self._readings.append(
            _Reading(observation.t_ns, reading.base, rotation, rate_radps, observation.sigma_rad)
        )
        del self._readings[:-MAX_READINGS]

    def at(self, t_ns: int, own: OwnshipState | None) -> Platform | None:
        """`own` is the pose at that time."""
        if (reading := self._reading_for(t_ns)) is None:
            return None
        ahead_s = min(t_ns - reading.t_ns, _LONGEST_CARRY_NS) / SECOND
        rotation = reading.rotation @ rotation_from_vector(reading.rate_radps * ahead_s)
        own_radps = np.array(own.rate_body_radps if own and own.rate_body_radps else (0.0, 0.0, 0.0))
        if reading.base != "body":
            if own is None or own.roll_rad is None or own.pitch_rad is None:
                return None
            if (yaw_rad := own.yaw_rad if reading.base == "ned" else 0.0) is None:
                return None
            base_from_body = rotation_from_euler(own.roll_rad, own.pitch_rad, yaw_rad)
            rotation, down = base_from_body.T @ rotation, base_from_body[2]
            own_radps = down * (down @ own_radps) * (reading.base == "heading")
        unseen_rad = _UNSEEN_ACCELERATION_RADPS2 * ((t_ns - reading.t_ns) / SECOND) ** 2 / 2
        sigma_rad = math.hypot(reading.sigma_rad, unseen_rad, _TIMING_S * math.hypot(*reading.rate_radps))
        return Platform(rotation, reading.rate_radps + own_radps @ rotation, sigma_rad)

    def carried(self, own: OwnshipState | None) -> OwnshipState | None:
        """Own pose, with the platform's attitude in place of the airframe's."""
        if own is None or own.roll_rad is None or own.pitch_rad is None:
            return own
        if (platform := self.at(own.t_ns, own)) is None:
            return None
        roll_rad, pitch_rad, yaw_rad = euler_from_rotation(
            rotation_from_euler(own.roll_rad, own.pitch_rad, own.yaw_rad or 0.0) @ platform.body_from_platform
        )
        sigma_rad = math.hypot(self.sigma_rad, platform.sigma_rad)
        return replace(
            own,
            roll_rad=roll_rad,
            pitch_rad=pitch_rad,
            yaw_rad=None if own.yaw_rad is None else yaw_rad,
            tilt_sigma_rad=math.hypot(own.tilt_sigma_rad or 0.0, sigma_rad),
            yaw_sigma_rad=own.yaw_sigma_rad and math.hypot(own.yaw_sigma_rad, sigma_rad),
            rate_body_radps=as_vector(platform.rate_radps),
        )

    def in_body(self, seen: CameraObservation, own: OwnshipState | None) -> CameraObservation:
        """What the camera saw, in the airframe's axes. Its horizon tells of the platform, and is left out."""
        if seen.view is None:
            return seen
        if (platform := self.at(seen.t_ns, own)) is None:
            cause = "no own attitude" if self._reading_for(seen.t_ns) else "no angles"
            return replace(
                seen,
                state="blind",
                reason=f"it is not known where it points, with {cause} for gimbal {self.name}",
                view=None,
                horizon=None,
                leader=None,
                detections=[replace(found, sigma_rad=_ANYWHERE_RAD) for found in seen.detections],
            )
        rotation, camera, leader = platform.body_from_platform, seen.view.camera, seen.leader
        camera = replace(
            camera,
            mount_rad=euler_from_rotation(rotation @ camera.body_from_camera),
            mount_sigma_rad=math.hypot(camera.mount_sigma_rad, self.sigma_rad),
        )
        detections = [
            replace(
                found,
                direction_body=as_vector(rotation @ found.direction_body),
                sigma_rad=math.hypot(found.sigma_rad, platform.sigma_rad),
            )
            for found in seen.detections
        ]
        if leader and leader.direction_body:
            leader = replace(
                leader,
                direction_body=as_vector(rotation @ leader.direction_body),
                sigma_rad=math.hypot(leader.sigma_rad, platform.sigma_rad),
            )
        view = replace(seen.view, camera=camera)
        return replace(seen, view=view, detections=detections, leader=leader, horizon=None)

    def _reading_for(self, t_ns: int) -> _Reading | None:
        """The first after `t_ns`, since its rate leads back there, or else the newest."""
        after = bisect_right(self._readings, t_ns, key=itemgetter(0))
        around = self._readings[max(after - 1, 0) : after + 1]
        return next((r for r in reversed(around) if abs(r.t_ns - t_ns) <= _LIFE_NS), None)
