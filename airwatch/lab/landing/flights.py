"""Approaches through the pipeline in simulated time, with the paper's camera."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from msgspec.structs import replace

from airwatch.core.camera import Camera, Lens
from airwatch.core.clock import SECOND
from airwatch.core.geometry import (
    as_vector,
    direction_from_angles,
    euler_from_rotation,
    ned_from_body,
    rotation_from_vector,
)
from airwatch.core.messages import Landing, Message
from airwatch.core.messages.base import Box
from airwatch.core.observations.base import Cue, Observation, PoseObservation
from airwatch.core.observations.smoke import SmokeObservation
from airwatch.core.settings.ins import InsSettings
from airwatch.core.settings.landing import LandingSettings
from airwatch.core.settings.smoke import SmokeSettings
from airwatch.daemon.config import Config
from airwatch.daemon.pipeline import Pipeline
from airwatch.outputs.base import Output
from airwatch.sim.approach import Approach, Ins, misaligned, random_approach
from airwatch.sim.plume import random_smoke

SIZE = 3384, 2704
SETTINGS = SmokeSettings(source="ring:eye", hfov_deg=43, pitch_deg=-10, rate_hz=1, mount_sigma_deg=0.1)
LAST_M = 500.0

_INS_HZ = 4


class Setup(NamedTuple):
    """Each errs by as much as fusion is told."""

    ground_sigma_m: float | None  # None where no ground is configured
    mount_sigma_deg: float = SETTINGS.mount_sigma_deg
    ins_scale: float = 1.0


SETUPS = {
    "surveyed": Setup(1.0, ins_scale=0.2),
    "flat": Setup(3.0),
    "parallax": Setup(None),
    "uncalibrated": Setup(None, mount_sigma_deg=0.5),
}


Kind = Literal["smoke", "clear", "drifting"]
_KINDS: tuple[Kind, ...] = ("smoke", "smoke", "clear", "smoke", "smoke", "drifting")

Eye = Callable[[int, Cue], tuple[SmokeObservation, Box | None]]  # by time: what is found, and what is there


@dataclass(frozen=True)
class Case:
    seed: tuple[int, int]
    kind: Kind
    snow: bool
    approach: Approach
    camera: Camera  # as it really sits


def make_case(seed: int, number: int) -> Case:
    rng, kind = np.random.default_rng([seed, number]), _KINDS[number % len(_KINDS)]
    snow, smoke = (number + number // len(_KINDS)) % 3 == 0, random_smoke(rng)
    while snow and np.ptp(smoke.colour_bgr) < 0.15 and min(smoke.colour_bgr) > 0.5:
        smoke = random_smoke(rng)  # nobody marks snow with white or grey
    approach = random_approach(rng, None if kind == "clear" else smoke)
    if kind == "drifting":  # as plain as any plume, so that only its motion gives it away
        drift_mps = rng.uniform(3, 10) * direction_from_angles(smoke.towards_rad, 0)
        approach = dataclasses.replace(approach, drift_ned_mps=as_vector(drift_mps))
    return Case((seed, number), kind, snow, approach, misaligned(Lens(SETTINGS).camera(*SIZE), rng))


class Frame(NamedTuple):
    range_m: float  # over the ground, to the site
    found: list[Box]
    truth: Box | None
    landings: dict[str, Landing]  # by set-up


class _Aircraft(Output):
    """One set-up's INS and pipeline."""

    def __init__(self, case: Case, setup: Setup) -> None:
        rng, world, landing = np.random.default_rng([*case.seed, 1]), case.approach.world, LandingSettings()
        self._ins, self._mount_sigma_rad = (
            Ins(world, rng, setup.ins_scale),
            math.radians(setup.mount_sigma_deg),
        )
        # Turning the INS on the airframe is the same as turning the camera, and needs no new frames.
        slip_rad = math.sqrt(self._mount_sigma_rad**2 - case.camera.mount_sigma_rad**2)
        self._slip = rotation_from_vector(rng.normal(0, slip_rad, 3))
        if setup.ground_sigma_m:
            ground_msl_m = rng.normal(world.origin[2] - world.undulation_m, setup.ground_sigma_m)
            landing = LandingSettings(ground_msl_m=ground_msl_m, ground_sigma_m=setup.ground_sigma_m)
        config = Config(sensors={"eye": SETTINGS, "ins": InsSettings(source="ring:ins")}, landing=landing)
        self.pipeline = Pipeline(config, [self], "demo", "landing")
        self.landing = Landing(t_ns=0, state="unavailable")
        self._navigate(0)

    def see(self, seen: SmokeObservation) -> Landing:
        """What it publishes by the time of the next frame."""
        camera = seen.camera and replace(seen.camera, mount_sigma_rad=self._mount_sigma_rad)
        self._fuse("eye", replace(seen, camera=camera))
        for step in range(1, _INS_HZ + 1):
            self._navigate(seen.t_ns + step * SECOND // _INS_HZ)
        return self.landing

    def send(self, message: Message) -> None:
        if isinstance(message, Landing):
            self.landing = message

    def close(self) -> None:
        pass

    def _navigate(self, t_ns: int) -> None:
        state = self._ins.state(t_ns / SECOND)
        attitude = ned_from_body(state)
        assert attitude is not None
        roll, pitch, yaw = euler_from_rotation(attitude @ self._slip)
        state = replace(state, t_ns=t_ns, roll_rad=roll, pitch_rad=pitch, yaw_rad=yaw)
        self._fuse("ins", PoseObservation(t_ns=t_ns, pose=state))

    def _fuse(self, name: str, observation: Observation) -> None:
        self.pipeline.channels[name].monitor.received(observation.t_ns)
        self.pipeline.fuse(name, observation, observation.t_ns)


def fly(case: Case, eye: Eye) -> Iterator[Frame]:
    """Every set-up fuses the same frames, one a second, down to 500 m."""
    fleet = {name: _Aircraft(case, setup) for name, setup in SETUPS.items()}
    for second in itertools.count():
        range_m = math.hypot(*case.approach.flight(second).position_ned_m[:2])
        if range_m < LAST_M:
            return
        seen, truth = eye(second * SECOND, fleet["flat"].pipeline.cue_for("eye"))
        landings = {name: aircraft.see(seen) for name, aircraft in fleet.items()}
        yield Frame(range_m, [plume.box for plume in seen.plumes], truth, landings)
