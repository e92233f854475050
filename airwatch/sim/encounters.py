"""Encounters between own-ship and one intruder: their geometry, a vehicle that takes advice, and its sensors."""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from airwatch.core.camera import Camera
from airwatch.core.clock import SECOND
from airwatch.core.geodesy import FOOT_M, GRAVITY_MPS2
from airwatch.core.geometry import as_vector, wrap_rad
from airwatch.core.messages import Advice, Detection
from airwatch.core.observations.adsb import AdsbObservation, AdsbReport, Position, Velocity
from airwatch.core.observations.camera import CameraObservation, View
from airwatch.sim.world import Aircraft, Flight, World

SPEED_MPS = 15.0
HEIGHT_M = 150.0
REACTION_S = 2.0
TURN_RADPS = math.radians(10)
CLIMB_MPS = 3.0
START_RANGE_M = 3000.0
HFOV_DEG = 50.0
SIGHT_M = 2000.0
CAMERA = Camera.from_hfov(640, 512, HFOV_DEG)

_RECEIVED = 0.8  # of frames that show the intruder, and of its squitters
_BEARING_NOISE_RAD, _BEARING_BIAS_RAD = 0.002, 0.003
_BLUR_PX, _SIZE_NOISE_PX = 1.5, 0.5
_GNSS_SIGMA_M, _GNSS_STEP_M, _GNSS_SIGMA_MPS = 12.3, 3.0, 1.0  # NACp 9: a steady error, and one that varies
_ALTITUDE_SIGMA_M, _ALTITUDE_STEP_M = 10.0, 25 * FOOT_M


@dataclass(frozen=True)
class Encounter:
    heading_rad: float  # own-ship's
    intruder: Aircraft
    closest_s: float  # if nobody manoeuvres
    horizontal_miss_m: float
    vertical_miss_m: float  # above own-ship

    @property
    def is_below(self) -> bool:
        """Lower than own-ship 20 s before they meet, and so seen against the ground."""
        return bool(self.intruder.position_ned_m(self.closest_s - 20)[2] > -HEIGHT_M)


def draw_conflict(rng: np.random.Generator) -> Encounter:
    return _aim(rng, rng.uniform(-150, 150), rng.uniform(-30, 30))


def draw_pass(rng: np.random.Generator, radius_m: float, half_height_m: float) -> Encounter:
    """Outside that cylinder by up to twice its size: half of them beside it, and half above."""
    volumes = rng.uniform(1, 3)
    if rng.random() < 0.5:
        return _aim(rng, volumes * radius_m * rng.choice((-1, 1)), rng.uniform(-30, 30))
    return _aim(rng, rng.uniform(-150, 150), volumes * half_height_m, level=True)


def _aim(rng: np.random.Generator, across_m: float, above_m: float, level: bool = False) -> Encounter:
    heading_rad, speed_mps = rng.uniform(-math.pi, math.pi), rng.uniform(30, 70)
    bearing_rad = heading_rad + math.radians(HFOV_DEG) * rng.uniform(-0.5, 0.5)
    climb_mps = 0.0 if level or rng.random() < 0.5 else rng.uniform(-1.5, 1.5)
    path_rad = bearing_rad + math.pi + math.asin(across_m / START_RANGE_M)
    # The speed along the relative path that gives the intruder its own speed over the ground.
    along_mps, abeam_mps = (SPEED_MPS * f(heading_rad - path_rad) for f in (math.cos, math.sin))
    relative_mps = math.sqrt(speed_mps**2 - abeam_mps**2) - along_mps
    closest_s = math.sqrt(START_RANGE_M**2 - across_m**2) / relative_mps
    intruder = Aircraft(
        start_ned_m=(
            START_RANGE_M * math.cos(bearing_rad),
            START_RANGE_M * math.sin(bearing_rad),
            -(HEIGHT_M + above_m - climb_mps * closest_s),
        ),
        velocity_ned_mps=(
            SPEED_MPS * math.cos(heading_rad) + relative_mps * math.cos(path_rad),
            SPEED_MPS * math.sin(heading_rad) + relative_mps * math.sin(path_rad),
            -climb_mps,
        ),
        span_m=rng.uniform(8, 14),
    )
    return Encounter(heading_rad, intruder, closest_s, abs(across_m), above_m)


class Vehicle:
    """Flies the advice of two seconds ago. With none, it levels off and turns back to its first heading."""

    def __init__(self, heading_rad: float) -> None:
        self._first_rad = self._heading_rad = heading_rad
        self._position_m = np.array([0.0, 0.0, -HEIGHT_M])
        self._t_s = self._turn_radps = self._climb_mps = 0.0
        self._told: deque[tuple[float, Advice | None]] = deque()
        self._following: Advice | None = None

    def tell(self, advice: Advice | None) -> None:
        self._told.append((self._t_s + REACTION_S, advice))

    def flight(self, t_s: float) -> Flight:
        """Now, or a moment from now."""
        ahead_s = t_s - self._t_s
        heading_rad = self._heading_rad + self._turn_radps * ahead_s
        velocity = np.array(
            [SPEED_MPS * math.cos(heading_rad), SPEED_MPS * math.sin(heading_rad), -self._climb_mps]
        )
        bank_rad = math.atan(SPEED_MPS * self._turn_radps / GRAVITY_MPS2)
        return Flight(self._position_m + velocity * ahead_s, velocity, (bank_rad, 0.0, wrap_rad(heading_rad)))

    def fly_until(self, t_s: float) -> None:
        while self._told and self._told[0][0] <= self._t_s + 1e-9:
            self._following = self._told.popleft()[1]
        advice, step_s = self._following, t_s - self._t_s
        wanted_rad = self._first_rad if advice is None or advice.heading_rad is None else advice.heading_rad
        self._turn_radps = max(
            -TURN_RADPS, min(wrap_rad(wanted_rad - self._heading_rad) / step_s, TURN_RADPS)
        )
        self._climb_mps = max(-CLIMB_MPS, min((advice and advice.climb_mps) or 0.0, CLIMB_MPS))
        self._position_m = self._position_m + self.flight(self._t_s + step_s / 2).velocity_ned_mps * step_s
        self._heading_rad, self._t_s = self._heading_rad + self._turn_radps * step_s, t_s


def misaligned(camera: Camera, rng: np.random.Generator) -> Camera:
    """The camera as it is really mounted."""
    angle_rad = rng.uniform(0, math.tau)
    pitch_rad, yaw_rad = _BEARING_BIAS_RAD * math.cos(angle_rad), _BEARING_BIAS_RAD * math.sin(angle_rad)
    return replace(camera, mount_rad=(0.0, pitch_rad, yaw_rad))


class SimulatedCamera:
    """What a thermal engine would report, with no pixels drawn."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng, self._frames = rng, 0
        self._camera = replace(CAMERA, mount_sigma_rad=_BEARING_BIAS_RAD)
        self._view = View(camera=self._camera, searched=["1"], range_m=SIGHT_M)
        self._bias = misaligned(CAMERA, rng).body_from_camera.T

    def observe(self, world: World, t_s: float) -> CameraObservation:
        flight, camera, detections = world.flight(t_s), self._camera, []
        for aircraft in world.traffic(t_s):
            offset_m = (aircraft.position_ned_m(t_s) - flight.position_ned_m) @ flight.ned_from_body
            range_m = math.hypot(*offset_m)
            if range_m > SIGHT_M or self._rng.random() > _RECEIVED:
                continue
            direction = self._bias @ offset_m / range_m + self._rng.normal(0, _BEARING_NOISE_RAD, 3)
            x, y = camera.pixels(direction)[0].tolist()
            if 0 <= x < camera.width and 0 <= y < camera.height:
                width_px = math.hypot(aircraft.span_m / range_m * camera.fx, _BLUR_PX)
                width_px = max(width_px + self._rng.normal(0, _SIZE_NOISE_PX), 1.0)
                detections.append(
                    Detection(
                        box=(x - width_px / 2, y - width_px / 2, width_px, width_px),
                        label="unknown",
                        score=0.9,
                        direction_body=as_vector(direction / math.hypot(*direction)),
                        sigma_rad=_BEARING_NOISE_RAD,
                        size_rad=width_px / camera.fx,
                    )
                )
        self._frames += 1
        return CameraObservation(
            t_ns=round(t_s * SECOND), frame=self._frames - 1, view=self._view, detections=detections
        )


class SimulatedReceiver:
    """What the ADS-B engine would report of a transponder that gives only its pressure altitude."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._error_m = rng.normal(0, (_GNSS_SIGMA_M, _GNSS_SIGMA_M, _ALTITUDE_SIGMA_M))

    def observe(self, world: World, t_s: float) -> AdsbObservation:
        rng, t_ns, reports = self._rng, round(t_s * SECOND), []
        for number, aircraft in enumerate(world.traffic(t_s)):
            if rng.random() > _RECEIVED:
                continue
            error_m = self._error_m + rng.normal(0, _GNSS_STEP_M, 3)
            lat_deg, lon_deg, alt_m = world.geodetic(aircraft.position_ned_m(t_s) + error_m)
            north, east, down = as_vector(
                rng.normal(aircraft.velocity_ned_mps, _GNSS_SIGMA_MPS * np.array((1, 1, 0.5)))
            )
            reports.append(
                AdsbReport(
                    t_ns=t_ns,
                    address=f"{0x4B0001 + number:06X}",
                    on_ground=False,
                    position=Position(t_ns=t_ns, lat_deg=lat_deg, lon_deg=lon_deg, sigma_m=_GNSS_SIGMA_M),
                    velocity=Velocity(
                        t_ns=t_ns, north_mps=north, east_mps=east, down_mps=down, sigma_mps=_GNSS_SIGMA_MPS
                    ),
                    alt_pressure_m=round((alt_m + world.pressure_offset_m) / _ALTITUDE_STEP_M)
                    * _ALTITUDE_STEP_M,
                    alt_t_ns=t_ns,
                )
            )
        return AdsbObservation(t_ns=t_ns, reports=reports)
