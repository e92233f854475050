"""A smoke detector that knows the truth and errs as it states, and fusion to give its plumes to."""

import math

import numpy as np
from msgspec.structs import replace

from airwatch.core.camera import Lens
from airwatch.core.clock import SECOND
from airwatch.core.geometry import as_vector, direction_from_angles
from airwatch.core.messages import SensorHealth
from airwatch.core.observations.base import PoseObservation
from airwatch.core.observations.smoke import Plume, SmokeObservation
from airwatch.core.settings.alerts import AlertSettings
from airwatch.core.settings.tracking import TrackingSettings
from airwatch.fusion.picture import Picture
from airwatch.lab.landing.flights import SETTINGS, SIZE
from airwatch.sim.approach import Ins

CAMERA = Lens(SETTINGS).camera(*SIZE)
NOISE_PX = 3.0


def plume_of(smoke, source_ned_m, flight, camera, rng, swap=False):
    """`camera` is the true one. None if the plume is out of its sight."""
    axis = direction_from_angles(smoke.towards_rad, math.atan2(smoke.rise_mps, smoke.wind_mps))
    tip_m = 0.85 * smoke.length_m * (axis + rng.normal(0, 0.7 * smoke.meander, 3) * (1, 1, 0.6))
    offset_m = source_ned_m - flight.position_ned_m
    ends = camera.pixels(np.array([offset_m, offset_m + tip_m]) @ flight.ned_from_body)
    if not ((ends > 0) & (ends < SIZE)).all():
        return None
    origin, tip = ends + rng.normal(0, NOISE_PX, (2, 2))
    length_px = math.dist(origin, tip)
    radius_px = 0.85 * smoke.spread * smoke.length_m * camera.fx / math.hypot(*offset_m)
    along = (tip - origin) / length_px
    tip = origin + along * math.hypot(length_px, 2.9 * radius_px)
    origin = origin + (tip - origin) * rng.uniform(0, 0.04)  # the thinnest smoke is not seen
    origin, tip = (tip, origin) if swap else (origin, tip)
    middle, aside = (origin + tip) / 2, radius_px * along[::-1] * (1, -1)
    rays = list(map(as_vector, CAMERA.directions_body([origin, tip, middle - aside, middle + aside])))
    size = np.abs(tip - origin) + radius_px
    return Plume(
        box=(*(middle - size / 2).tolist(), *size.tolist()),
        score=0.9,
        origin_px=tuple(origin.tolist()),
        tip_px=tuple(tip.tolist()),
        origin_body=rays[0],
        tip_body=rays[1],
        sides_body=(rays[2], rays[3]),
        sigma_rad=NOISE_PX / camera.fx,
        axis_sigma_rad=5 * NOISE_PX / length_px,
        origin_confidence=0.8,
        elongation=(length_px / radius_px / 2) ** 2,
        wind="unknown",
    )


def health(name, kind, state="ok", reason=None):
    return SensorHealth(name=name, kind=kind, state=state, reason=reason)


class Trial:
    """One case of `airwatch eval landing`, a frame a second."""

    def __init__(self, case, terrain=None, kinds=None, director=None):
        self.case, self.rng, self.second = case, np.random.default_rng(case.seed), -1
        kinds = {"eye": "smoke", "ins": "ins", **(kinds or {})}
        self.picture = Picture(kinds, TrackingSettings(), AlertSettings(), director, terrain)
        self.sensors = [health(name, kind) for name, kind in kinds.items()]
        self.ins = Ins(case.approach.world, self.rng)

    @property
    def range_m(self):
        return math.hypot(*self.case.approach.flight(self.second).position_ned_m[:2])

    def plumes(self, sources_ned_m=None, swap=False):
        approach, second = self.case.approach, self.second + 1
        sources_ned_m = [approach.source_ned_m(second)] if sources_ned_m is None else sources_ned_m
        flight = approach.flight(second)
        found = [plume_of(approach.smoke, s, flight, self.case.camera, self.rng, swap) for s in sources_ned_m]
        return [plume for plume in found if plume]

    def step(self, plumes=None, **pose):
        plumes = self.plumes() if plumes is None else plumes
        self.second += 1
        t_ns = self.second * SECOND
        state = replace(self.ins.state(self.second), **pose)
        self.picture.add("ins", PoseObservation(t_ns=t_ns, pose=state))
        self.picture.add("eye", SmokeObservation(t_ns=t_ns, frame=self.second, camera=CAMERA, plumes=plumes))
        return self.picture.landing(t_ns, self.sensors)

    def fly(self, to_m=540, plumes=lambda: None, **pose):
        landings = [self.step(plumes(), **pose)]
        while self.range_m > to_m:
            landings.append(self.step(plumes(), **pose))
        return landings
