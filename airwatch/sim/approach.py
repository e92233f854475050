"""An approach to a smoke grenade at the world's origin: the flight, an INS that errs, and what the camera sees."""

import math
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace
from numpy.random import Generator

from airwatch.core.arrays import Array, Floats
from airwatch.core.camera import Camera
from airwatch.core.geometry import as_vector, euler_from_rotation, rotation_from_euler, rotation_from_vector
from airwatch.core.messages import OwnshipState
from airwatch.core.messages.base import Vector
from airwatch.sim.landscape import SHARPEST_M, START_M, Landscape, Pictures
from airwatch.sim.plume import Drawn, Smoke, draw_plume
from airwatch.sim.world import Flight, World

_ERROR_S, _ERROR_SPAN_S = 30.0, 600  # how long the INS's errors last, and how many seconds of them are drawn


@dataclass(frozen=True, kw_only=True)
class Approach:
    smoke: Smoke | None
    drift_ned_mps: Vector = (0.0, 0.0, 0.0)  # of the smoke's source; a grenade has none
    track_rad: float = 0.0
    speed_mps: float = 40.0
    height_m: float = 150.0  # at the start
    last_height_m: float = 150.0  # abeam of the site
    aside_m: float = 0.0  # the track passes this far to its right
    crab_rad: float = 0.0
    sway_s: float = 8.0

    @property
    def ned_from_track(self) -> Floats:
        return rotation_from_euler(0, 0, self.track_rad)

    @property
    def world(self) -> World:
        return World(self.flight, lambda _: [])

    def flight(self, t_s: float) -> Flight:
        phase, sink = math.tau * t_s / self.sway_s, (self.height_m - self.last_height_m) / START_M
        velocity_mps = self.speed_mps * np.array([1, 0, sink])
        position_m = t_s * velocity_mps + (-START_M, self.aside_m, -self.height_m)
        roll, pitch, yaw = np.radians(
            [4 * math.sin(phase), math.sin(1.7 * phase), 1.5 * math.cos(0.6 * phase)]
        )
        return Flight(
            self.ned_from_track @ position_m,
            self.ned_from_track @ velocity_mps,
            (roll, pitch, math.remainder(self.track_rad + self.crab_rad + yaw, math.tau)),
        )

    def source_ned_m(self, t_s: float) -> Floats:
        """What drifts passes the origin when own-ship is about 1000 m off."""
        return np.multiply(self.drift_ned_mps, t_s - (START_M - 1000) / self.speed_mps)


def random_approach(rng: Generator, smoke: Smoke | None) -> Approach:
    height_m = rng.uniform(110, 220)
    return Approach(
        smoke=smoke,
        track_rad=rng.uniform(-math.pi, math.pi),
        speed_mps=rng.uniform(28, 45),
        height_m=height_m,
        last_height_m=height_m * rng.uniform(0.35, 1),
        aside_m=rng.uniform(-90, 90),
        crab_rad=rng.uniform(-0.09, 0.09),
        sway_s=rng.uniform(5, 11),
    )


class Ins:
    """It errs by as much as it states: half of the variance is constant, and half wanders."""

    def __init__(self, world: World, rng: Generator, scale: float = 1.0) -> None:
        """`scale` is the size of its errors, against those of an Ellipse-N."""
        self._world, self._scale, kept = world, scale, math.exp(-1 / _ERROR_S)
        errors = rng.standard_normal((_ERROR_SPAN_S + 1, 6))
        for second in range(1, len(errors)):
            errors[second] = kept * errors[second - 1] + math.sqrt(1 - kept**2) * errors[second]
        self._errors = (errors + rng.standard_normal(6)) / math.sqrt(2)

    def state(self, t_s: float) -> OwnshipState:
        true, flight = self._world.ownship(t_s), self._world.flight(t_s)
        assert true.tilt_sigma_rad and true.yaw_sigma_rad and true.position_sigma_m
        second, part = divmod(t_s % _ERROR_SPAN_S, 1)
        errors = np.array([1 - part, part]) @ self._errors[int(second) : int(second) + 2]
        tilt_rad, yaw_rad = self._scale * true.tilt_sigma_rad, self._scale * true.yaw_sigma_rad
        sigma_m = np.multiply(self._scale, true.position_sigma_m)
        turn = rotation_from_vector(errors[:3] * (tilt_rad, tilt_rad, yaw_rad))
        roll, pitch, yaw = euler_from_rotation(turn @ flight.ned_from_body)
        lat_deg, lon_deg, alt_m = self._world.geodetic(flight.position_ned_m + errors[3:] * sigma_m)
        return replace(
            true,
            roll_rad=roll,
            pitch_rad=pitch,
            yaw_rad=yaw,
            tilt_sigma_rad=tilt_rad,
            yaw_sigma_rad=yaw_rad,
            position_sigma_m=as_vector(sigma_m),
            lat_deg=lat_deg,
            lon_deg=lon_deg,
            alt_ellipsoid_m=alt_m,
            alt_msl_m=alt_m - self._world.undulation_m,
        )


def misaligned(camera: Camera, rng: Generator) -> Camera:
    """The camera as it really sits, where that one is what the configuration says."""
    return replace(camera, mount_rad=as_vector(rng.normal(camera.mount_rad, camera.mount_sigma_rad)))


class ApproachRenderer:
    def __init__(self, approach: Approach, camera: Camera, pictures: Pictures, rng: Generator) -> None:
        self._camera = camera
        height_m = -approach.flight((START_M - SHARPEST_M) / approach.speed_mps).position_ned_m[2]
        self._land = Landscape(pictures, camera, height_m, rng)

    def frame(self, approach: Approach, t_s: float) -> tuple[Array, Drawn | None]:
        flight, track_from_ned, drawn = approach.flight(t_s), approach.ned_from_track.T, None
        image = self._land.draw(track_from_ned @ flight.position_ned_m, track_from_ned @ flight.ned_from_body)
        if approach.smoke:
            source_m = approach.source_ned_m(t_s) - flight.position_ned_m
            haze = self._land.haze(math.hypot(*source_m))
            drawn = draw_plume(
                image, approach.smoke, self._camera, flight.ned_from_body, source_m, t_s, haze=haze, grain=0
            )
        return self._land.expose(image), drawn
