"""The simulated world: own-ship and traffic as functions of time, north-east-down from an origin on the ground."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from airwatch.core.arrays import Floats
from airwatch.core.geodesy import ecef_from_geodetic, ecef_from_ned, geodetic_from_ecef
from airwatch.core.geometry import as_vector, rotation_from_euler, vector_from_rotation
from airwatch.core.messages import OwnshipState
from airwatch.core.messages.base import Vector


@dataclass(frozen=True)
class Aircraft:
    """Flies straight. With no address it has no transponder."""

    start_ned_m: Vector
    velocity_ned_mps: Vector
    span_m: float = 11.0
    icao: int | None = None
    callsign: str = ""

    def position_ned_m(self, t_s: float) -> Floats:
        return np.asarray(self.start_ned_m + t_s * np.array(self.velocity_ned_mps))


@dataclass(frozen=True)
class Flight:
    """Own-ship at one instant."""

    position_ned_m: Floats
    velocity_ned_mps: Floats
    euler_rad: Vector

    @property
    def ned_from_body(self) -> Floats:
        return rotation_from_euler(*self.euler_rad)


@dataclass(frozen=True)
class World:
    flight: Callable[[float], Flight]
    traffic: Callable[[float], list[Aircraft]]
    origin: Vector = (47.0, 8.0, 480.0)  # latitude, longitude, height above the ellipsoid
    undulation_m: float = 48.0
    pressure_offset_m: float = -110.0  # pressure altitude less ellipsoid height, in today's weather

    def geodetic(self, position_ned_m: Floats) -> Vector:
        return geodetic_from_ecef(
            ecef_from_geodetic(*self.origin) + ecef_from_ned(*self.origin[:2]) @ position_ned_m
        )

    def ownship(self, t_s: float) -> OwnshipState:
        """The truth, with the uncertainties that an Ellipse-N claims."""
        flight = self.flight(t_s)
        lat_deg, lon_deg, alt_m = self.geodetic(flight.position_ned_m)
        turn_rad = vector_from_rotation(flight.ned_from_body.T @ self.flight(t_s + 0.001).ned_from_body)
        return OwnshipState(
            t_ns=round(t_s * 1e9),
            roll_rad=flight.euler_rad[0],
            pitch_rad=flight.euler_rad[1],
            yaw_rad=flight.euler_rad[2],
            tilt_sigma_rad=math.radians(0.1),
            yaw_sigma_rad=math.radians(0.3),
            rate_body_radps=as_vector(turn_rad / 0.001),
            lat_deg=lat_deg,
            lon_deg=lon_deg,
            alt_ellipsoid_m=alt_m,
            alt_msl_m=alt_m - self.undulation_m,
            alt_pressure_m=alt_m + self.pressure_offset_m,
            position_sigma_m=(1.2, 1.2, 2.0),
            velocity_ned_mps=as_vector(flight.velocity_ned_mps),
            velocity_sigma_mps=0.05,
        )
