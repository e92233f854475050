"""The cost of judging one picture, which is paid after every camera frame."""

from collections.abc import Iterator

import numpy as np

from airwatch.core.clock import SECOND
from airwatch.core.geometry import as_vector
from airwatch.core.messages import OwnshipState, Track
from airwatch.core.messages.base import Vector
from airwatch.core.settings.alerts import AlertSettings
from airwatch.fusion.alerts import Alerter
from airwatch.lab.bench import Figure
from airwatch.lab.bench.timing import in_ms, spent_ms

_RATE_HZ = 60


def measure(quick: bool) -> Iterator[Figure]:
    rng = np.random.default_rng(0)
    own = OwnshipState(lat_deg=47.0, lon_deg=8.0, velocity_ned_mps=(15.0, 0.0, 0.0))
    for count, threats, target_ms in ((20, 0, 0.05), (500, 0, 0.25), (500, 5, 1.0)):
        high = [
            (rng.uniform((-5e4, -5e4, -11_000), (5e4, 5e4, -1000)), rng.normal(0, (120, 120, 2)))
            for _ in range(count - threats)
        ]
        near = [(rng.normal((2000, 0, 0), (300, 100, 10)), np.array((-45, 0, 0))) for _ in range(threats)]
        tracks = [_track(number, *map(as_vector, motion)) for number, motion in enumerate(high + near)]
        alerter, frames = Alerter(AlertSettings()), range((2 if quick else 10) * _RATE_HZ)
        times_ms = [spent_ms(alerter.judge, n * SECOND // _RATE_HZ, own, tracks, [], []) for n in frames]
        name = f"alerts, {count} tracks, {threats} threats, 99th percentile"
        yield in_ms(name, np.percentile(times_ms, 99), target_ms)


def _track(number: int, position_m: Vector, velocity_mps: Vector) -> Track:
    return Track(
        id=number,
        sources=["adsb"],
        age_s=0.0,
        frame="ned",
        position_ned_m=position_m,
        velocity_ned_mps=velocity_mps,
        position_covariance_m2=((400, 0, 0), (0, 400, 0), (0, 0, 100)),
        velocity_covariance_m2ps2=((4, 0, 0), (0, 4, 0), (0, 0, 1)),
        altitude_datum="pressure",
    )
