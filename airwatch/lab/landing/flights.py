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
from airwatch.core.geometry import as_vector, direction_from_angles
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
SETTINGS = SmokeSettings(source="ring:eye", hfov_deg=43, pitch_deg=-10, rate_hz=1)
LAST_M = 500.0
GROUNDS = ("parallax", "flat")

_INS_HZ = 5
_GROUND_ERROR_M = 4.0  # of the height that the user configures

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
    ground_msl_m: float  # as the user believes it


def make_case(seed: int, number: int) -> Case:
    rng, kind = np.random.default_rng([seed, number]), _KINDS[number % len(_KINDS)]
    snow, smoke = (number + number // len(_KINDS)) % 3 == 0, random_smoke(rng)
    while snow and np.ptp(smoke.colour_bgr) < 0.15 and min(smoke.colour_bgr) > 0.5:
        smoke = random_smoke(rng)  # nobody marks snow with white or grey
    approach = random_approach(rng, None if kind == "clear" else smoke)
    if kind == "drifting":  # as plain as any plume, so that only its motion gives it away
        drift_mps = rng.uniform(3, 10) * direction_from_angles(smoke.towards_rad, 0)
        approach = dataclasses.replace(approach, drift_ned_mps=as_vector(drift_mps))
    camera, world = misaligned(Lens(SETTINGS).camera(*SIZE), rng), approach.world
    ground_msl_m = rng.normal(world.origin[2] - world.undulation_m, _GROUND_ERROR_M)
    return Case((seed, number), kind, snow, approach, camera, ground_msl_m)


class Frame(NamedTuple):
    range_m: float  # over the ground, to the site
    found: list[Box]
    truth: Box | None
    landings: dict[str, Landing]  # by what is known of the ground


class _Listener(Output):
    def __init__(self, landing: LandingSettings) -> None:
        config = Config(sensors={"eye": SETTINGS, "ins": InsSettings(source="ring:ins")}, landing=landing)
        self.pipeline = Pipeline(config, [self], "demo", "landing")
        self.landing = Landing(t_ns=0, state="unavailable")

    def fuse(self, name: str, observation: Observation) -> None:
        self.pipeline.channels[name].monitor.received(observation.t_ns)
        self.pipeline.fuse(name, observation, observation.t_ns)

    def send(self, message: Message) -> None:
        if isinstance(message, Landing):
            self.landing = message

    def close(self) -> None:
        pass


def fly(case: Case, eye: Eye) -> Iterator[Frame]:
    """Two pipelines fuse the same frames, one of which knows the ground's height. The last is the last beyond 500 m."""
    ins = Ins(case.approach.world, np.random.default_rng([*case.seed, 1]))
    grounds = LandingSettings(), LandingSettings(ground_msl_m=case.ground_msl_m)
    listeners = [_Listener(ground) for ground in grounds]

    def fuse_pose(t_ns: int) -> None:
        pose = PoseObservation(t_ns=t_ns, pose=replace(ins.state(t_ns / SECOND), t_ns=t_ns))
        for listener in listeners:
            listener.fuse("ins", pose)

    fuse_pose(0)
    for second in itertools.count():
        range_m = math.hypot(*case.approach.flight(second).position_ned_m[:2])
        if range_m < LAST_M:
            return
        seen, truth = eye(second * SECOND, listeners[0].pipeline.cue_for("eye"))
        for listener in listeners:
            listener.fuse("eye", seen)
        for step in range(1, _INS_HZ + 1):
            fuse_pose(second * SECOND + step * SECOND // _INS_HZ)
        landings = {name: listener.landing for name, listener in zip(GROUNDS, listeners, strict=True)}
        yield Frame(range_m, [plume.box for plume in seen.plumes], truth, landings)
