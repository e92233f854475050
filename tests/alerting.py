"""Constructed tracks for the alerter, with no tracker in between."""

import math

import numpy as np

from airwatch.core.geometry import angles_from_direction
from airwatch.core.messages import OwnshipState, SensorHealth, Track
from airwatch.core.settings.alerts import AlertSettings
from airwatch.fusion.alerts import Alerter

SENSORS = [SensorHealth(name=kind, kind=kind, state="ok") for kind in ("ins", "adsb", "thermal")]
NORTH = (15.0, 0.0, 0.0)


def own(velocity=NORTH, alt_msl_m=500.0):
    return OwnshipState(
        roll_rad=0.0,
        pitch_rad=0.0,
        yaw_rad=0.0,
        lat_deg=47.0,
        lon_deg=8.0,
        alt_msl_m=alt_msl_m,
        alt_pressure_m=alt_msl_m,
        velocity_ned_mps=velocity,
    )


def covariance(*sigmas):
    return tuple(map(tuple, np.diag(np.square(sigmas, dtype=float)).tolist()))


def heard(position, velocity=(-45.0, 0.0, 0.0), id=1, **fields):
    azimuth, elevation = angles_from_direction(position)
    known = {
        "sources": ["adsb"],
        "age_s": 0.1,
        "icao": f"{id:06X}",
        "altitude_datum": "pressure",
        "alt_pressure_m": 500 - position[2],
        "frame": "ned",
        "azimuth_rad": azimuth,
        "elevation_rad": elevation,
        "range_m": math.hypot(*position),
    }
    return Track(id=id, position_ned_m=position, velocity_ned_mps=velocity, **known | fields)


def seen(contact_s, id=1, closing_mps=60, **fields):
    """An 11 m aircraft dead ahead on a steady bearing."""
    known = {
        "sources": ["thermal"],
        "age_s": 0.0,
        "frame": "ned",
        "azimuth_rad": 0.0,
        "elevation_rad": 0.0,
        "azimuth_rate_radps": 0.0,
        "elevation_rate_radps": 0.0,
        "bearing_sigma_rad": 0.003,
        "bearing_rate_sigma_radps": 0.0003,
        "size_rad": 11 / (closing_mps * (contact_s or 30)),
    }
    return Track(id=id, time_to_contact_s=contact_s, **known | fields)


class Judge:
    def __init__(self, **settings):
        self.alerter = Alerter(AlertSettings(**settings))
        self.announced = []

    def at(self, t_s, *tracks, state=own(), coverage=(), sensors=SENSORS):  # noqa: B008
        message, news = self.alerter.judge(round(t_s * 1e9), state, tracks, coverage, sensors)
        if news:
            self.announced.append(message)
        return message

    def level(self, t_s, *tracks, **options):
        return max((alert.level for alert in self.at(t_s, *tracks, **options).alerts), default=0)
