"""How far off a simulated light aircraft on a collision course gets its track, through each lens."""

import math
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

from airwatch.core.camera import Lens
from airwatch.core.clock import SECOND
from airwatch.core.geometry import as_vector, direction_from_angles
from airwatch.core.samples import Sample
from airwatch.core.settings.thermal import ThermalSettings
from airwatch.lab.imaging.watch import watch
from airwatch.lab.progress import progress
from airwatch.lab.scoring import Scores
from airwatch.sim.scenarios import swaying_north
from airwatch.sim.thermal import ThermalRenderer
from airwatch.sim.world import Aircraft, Flight, World

_LENSES = ((640, 512, 24), (640, 512, 50), (640, 512, 95), (320, 256, 24), (320, 256, 50), (160, 120, 57))
_CLOSING_MPS = 70.0
# In the haze just above the horizon, and at our own height, where it straddles the horizon.
_ELEVATIONS_RAD = {"above": math.radians(1.5), "level": 0.0}
_RANGES_M = (300.0, 12_000.0)
_HALVINGS = 6
_FRAMES, _RATE_HZ = 45, 30
_TRIES = 2  # all must succeed
_VIBRATION_RAD = math.radians(0.05)  # amplitude on each axis, too fast for the INS to report
_VIBRATION_HZ = np.array([47.0, 83.0, 109.0])
_ON_TARGET_RAD = math.radians(0.7)


def score_approach(model: Path | None) -> Scores:
    scores: Scores = {}
    for (width, height, hfov_deg), place in progress(list(product(_LENSES, _ELEVATIONS_RAD)), "Flying"):
        settings = ThermalSettings(source="simulated", hfov_deg=hfov_deg, model=model)
        near_m, far_m = _RANGES_M
        reached_m = None
        for _ in range(_HALVINGS):
            range_m = math.sqrt(near_m * far_m)
            if all(
                _gets_a_track(settings, width, height, range_m, _ELEVATIONS_RAD[place], seed)
                for seed in range(_TRIES)
            ):
                near_m = reached_m = range_m
            else:
                far_m = range_m
        name = f"{width}x{height}_{hfov_deg}deg_{place}"
        scores[f"{name}_range_m"] = reached_m and round(reached_m, -1)
        scores[f"{name}_warning_s"] = reached_m and round(reached_m / _CLOSING_MPS)
    return scores


def _gets_a_track(
    settings: ThermalSettings, width: int, height: int, range_m: float, elevation_rad: float, seed: int
) -> bool:
    """Whether a track is confirmed in the second and a half before the aircraft is at this range."""
    rng = np.random.default_rng(seed)
    bearing, phases = (
        direction_from_angles(rng.uniform(-0.05, 0.05), elevation_rad),
        rng.uniform(0, math.tau, 3),
    )
    own = swaying_north(0)
    start_m = own.position_ned_m + bearing * (range_m + _CLOSING_MPS * _FRAMES / _RATE_HZ)
    traffic = [Aircraft(as_vector(start_m), as_vector(own.velocity_ned_mps - _CLOSING_MPS * bearing))]

    def vibrating(t_s: float) -> Flight:
        flight = swaying_north(t_s)
        shake_rad = _VIBRATION_RAD * np.sin(math.tau * _VIBRATION_HZ * t_s + phases)
        return replace(flight, euler_rad=as_vector(flight.euler_rad + shake_rad))

    renderer = ThermalRenderer(Lens(settings).camera(width, height), seed)
    samples = (
        Sample(round(n / _RATE_HZ * SECOND), renderer.lagged_frame(vibrating, traffic, n / _RATE_HZ), n)
        for n in range(_FRAMES)
    )
    return any(
        direction_from_angles(track.azimuth_rad or 0.0, track.elevation_rad or 0.0) @ bearing
        > math.cos(_ON_TARGET_RAD)
        for _, tracks in watch(settings, samples, World(swaying_north, lambda _: traffic).ownship)
        for track in tracks
    )
