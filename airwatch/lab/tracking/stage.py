"""The tracker fed with observations made straight from the truth, with no pixels or radio in between."""

import math
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike

from airwatch.core.arrays import Floats
from airwatch.core.camera import Camera
from airwatch.core.clock import SECOND
from airwatch.core.geodesy import GRAVITY_MPS2, ecef_from_geodetic, ecef_from_ned, geodetic_from_ecef
from airwatch.core.geometry import as_vector, rotation_from_euler, rotation_from_vector
from airwatch.core.messages import Detection, OwnshipState, Track
from airwatch.core.messages.base import Vector
from airwatch.core.observations.adsb import AdsbObservation, AdsbReport, Position, Velocity
from airwatch.core.observations.camera import CameraObservation, View
from airwatch.core.settings.tracking import TrackingSettings
from airwatch.fusion.ownship import OwnshipHistory
from airwatch.fusion.tracker import Tracker

_ROLL_RADPS = 0.5


class Eye:
    """A camera with a mounting error that it knows only the size of."""

    def __init__(
        self,
        name: str,
        rng: np.random.Generator,
        *,
        yaw_deg: float = 0.0,
        hfov_deg: float = 50.0,
        noise_rad: float = 0.002,
        bias_rad: float = 0.003,
        seen: float = 0.8,
        range_m: float = 2000.0,
        width: int = 640,
    ) -> None:
        self.name, self._rng, self._noise_rad, self._seen = name, rng, noise_rad, seen
        mount_rad = (0.0, 0.0, math.radians(yaw_deg))
        camera = replace(
            Camera.from_hfov(width, width * 4 // 5, hfov_deg), mount_rad=mount_rad, mount_sigma_rad=bias_rad
        )
        self.view = View(camera=camera, searched=["1"], range_m=range_m)
        self._error = rotation_from_vector(rng.normal(0, bias_rad, 3))

    def detect(self, offsets_body_m: Floats, span_m: float = 11.0, **fields: Any) -> list[Detection]:
        camera, count = self.view.camera, len(offsets_body_m)
        ranges_m = np.linalg.norm(offsets_body_m, axis=1)
        directions = offsets_body_m / ranges_m[:, None] @ self._error.T + self._rng.normal(
            0, self._noise_rad, (count, 3)
        )
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        pixels = camera.pixels(directions)
        seen = ((pixels >= 0) & (pixels < (camera.width, camera.height))).all(1)
        seen &= (self._rng.random(count) < self._seen) & (ranges_m <= self.view.range_m)
        sizes_rad = np.maximum(span_m / ranges_m + self._rng.normal(0, 0.5 / camera.fx, count), 1 / camera.fx)
        fields = {"label": "unknown", "score": 0.9, "sigma_rad": self._noise_rad, **fields}
        return [
            Detection(box=(0, 0, 1, 1), direction_body=as_vector(direction), size_rad=size_rad, **fields)
            for direction, size_rad in zip(directions[seen], sizes_rad[seen].tolist(), strict=True)
        ]


class Stage:
    """Own-ship flies level, banking as it turns. Positions are north, east and down from where it began."""

    def __init__(
        self,
        seed: int = 0,
        speed_mps: float = 15.0,
        origin: Vector = (47.0, 8.0, 600.0),
        settings: TrackingSettings = TrackingSettings(),  # noqa: B008 (it is frozen)
    ) -> None:
        self.rng, self._ownship = np.random.default_rng(seed), OwnshipHistory(["ins"])
        self.tracker = Tracker(settings, self._ownship)
        self._origin_m, self._ecef_from_ned = ecef_from_geodetic(*origin), ecef_from_ned(*origin[:2])
        self.speed_mps, self.heading_rad, self.roll_rad = speed_mps, 0.0, 0.0
        self.position_m, self.t_ns = np.zeros(3), 0
        self.pressure_offset_m = -110.0  # pressure altitude less ellipsoid height
        self.own = OwnshipState()

    @property
    def t_s(self) -> float:
        return self.t_ns / SECOND

    @property
    def velocity_mps(self) -> Floats:
        return np.multiply((math.cos(self.heading_rad), math.sin(self.heading_rad), 0), self.speed_mps)

    def geodetic(self, position_m: ArrayLike) -> Vector:
        return geodetic_from_ecef(self._origin_m + self._ecef_from_ned @ np.asarray(position_m, float))

    def fly(
        self, dt_s: float, turn_radps: float = 0.0, heading_error_rad: float = 0.0, **believed: Any
    ) -> None:
        """One step. `believed` replaces fields of the pose that the tracker is given."""
        before_mps = self.velocity_mps
        self.t_ns += round(dt_s * SECOND)
        self.heading_rad += turn_radps * dt_s
        self.position_m = self.position_m + (before_mps + self.velocity_mps) * dt_s / 2
        bank_rad = math.atan(self.speed_mps * turn_radps / GRAVITY_MPS2)
        roll_radps = min(max((bank_rad - self.roll_rad) / dt_s, -_ROLL_RADPS), _ROLL_RADPS)
        self.roll_rad += roll_radps * dt_s
        lat_deg, lon_deg, height_m = self.geodetic(self.position_m)
        own = OwnshipState(
            t_ns=self.t_ns,
            roll_rad=self.roll_rad,
            pitch_rad=0.0,
            yaw_rad=math.remainder(self.heading_rad + heading_error_rad, math.tau),
            tilt_sigma_rad=0.001,
            yaw_sigma_rad=0.002,
            rate_body_radps=(
                roll_radps,
                turn_radps * math.sin(self.roll_rad),
                turn_radps * math.cos(self.roll_rad),
            ),
            lat_deg=lat_deg,
            lon_deg=lon_deg,
            alt_ellipsoid_m=height_m,
            alt_pressure_m=height_m + self.pressure_offset_m,
            position_sigma_m=(1.2, 1.2, 2.0),
            velocity_ned_mps=as_vector(self.velocity_mps + self.rng.normal(0, 0.03, 3)),
        )
        self.own = replace(own, **believed)
        self._ownship.add("ins", self.own)

    def in_body(self, positions_m: ArrayLike) -> Floats:
        offsets_m = np.asarray(positions_m, float).reshape(-1, 3) - self.position_m
        return np.asarray(offsets_m @ rotation_from_euler(self.roll_rad, 0.0, self.heading_rad))

    def frame(self, eye: Eye, positions_m: ArrayLike, **fields: Any) -> CameraObservation:
        detections = eye.detect(self.in_body(positions_m), **fields)
        return CameraObservation(t_ns=self.t_ns, frame=0, view=eye.view, detections=detections)

    def look(self, eye: Eye, positions_m: ArrayLike, **fields: Any) -> None:
        self.tracker.add_camera(eye.name, "thermal", self.frame(eye, positions_m, **fields))

    def report(
        self, address: str, position_m: ArrayLike, velocity_mps: ArrayLike, **fields: Any
    ) -> AdsbReport:
        """With 5 m and 0.5 m/s of noise, stated as the common accuracy categories would."""
        lat_deg, lon_deg, height_m = self.geodetic(np.add(position_m, self.rng.normal(0, 5, 3)))
        turn = ecef_from_ned(lat_deg, lon_deg).T @ self._ecef_from_ned
        north, east, down = as_vector(turn @ np.asarray(velocity_mps, float) + self.rng.normal(0, 0.5, 3))
        report = AdsbReport(
            t_ns=self.t_ns,
            address=address,
            position=Position(t_ns=self.t_ns, lat_deg=lat_deg, lon_deg=lon_deg, sigma_m=12.3),
            velocity=Velocity(t_ns=self.t_ns, north_mps=north, east_mps=east, down_mps=down, sigma_mps=1.2),
            alt_pressure_m=height_m + self.pressure_offset_m,
            alt_ellipsoid_m=height_m,
            alt_t_ns=self.t_ns,
        )
        return replace(report, **fields)

    def hear(self, *reports: AdsbReport, sensor: str = "radio") -> None:
        self.tracker.add_adsb(sensor, AdsbObservation(t_ns=self.t_ns, reports=list(reports)))

    def tracks(self) -> list[Track]:
        return self.tracker.tracks(self.t_ns, self.own)
