"""Closed-loop encounters: simulated sensors, the real fusion, and a vehicle that flies the advice."""

import math
import statistics
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Literal

import numpy as np

from airwatch.core.arrays import Floats
from airwatch.core.clock import SECOND
from airwatch.core.geometry import as_vector
from airwatch.core.messages import Advice, SensorHealth
from airwatch.core.observations.base import Cue, Observation, PoseObservation
from airwatch.core.samples import Sample
from airwatch.core.settings.alerts import AlertSettings
from airwatch.core.settings.inference import InferenceSettings
from airwatch.core.settings.thermal import ThermalSettings
from airwatch.core.settings.tracking import TrackingSettings
from airwatch.fusion.picture import Picture
from airwatch.fusion.wellclear import NEAR_COLLISION, STANDARDS, Volume, conflict_s
from airwatch.lab.progress import progress
from airwatch.sim import encounters as sim
from airwatch.sim.world import World

Sensor = Literal["adsb", "thermal", "rendered", "hazy"]
_Observe = Callable[[World, float, Cue], Observation]

RATES_HZ: dict[Sensor, float] = {"adsb": 2, "thermal": 10, "rendered": 10, "hazy": 10}

_WELL_CLEAR = STANDARDS["astm-f3442"].well_clear
_LONGEST_S = 240.0
_PAST_M = 700.0  # an encounter ends once the intruder is drawing away beyond this
_CAMERA_ON_M = 2100.0  # the camera is taken to see nothing before this, so those frames are not simulated
_WIDE = 1.5  # volumes


@dataclass
class Outcome:
    near_collision: bool = False
    lost_well_clear: bool = False
    tracked: bool = False
    level: int = 0  # the highest
    warning_s: float | None = None  # from the first alert to the closest approach that nobody avoided
    courses: int = 0  # how many were advised
    reversals: int = 0  # from left to right, from climb to descent, or back
    alerts: int = 0  # how often the picture went from quiet to alerting


def evaluate(sensor: Sensor, count: int, passes: int, seed: int) -> dict[str, object]:
    conflicts = [(sim.draw_conflict(_rng(seed, 0, n)), _rng(seed, 1, n)) for n in range(count)]
    unavoided = [fly(encounter, None, rng) for encounter, rng in conflicts]
    avoided = [fly(encounter, sensor, rng) for encounter, rng in progress(conflicts, f"{sensor} conflicts")]
    before, after = (sum(outcome.near_collision for outcome in run) for run in (unavoided, avoided))
    warnings_s = [outcome.warning_s for outcome in avoided if outcome.warning_s is not None]
    below = [encounter.is_below for encounter, _ in conflicts]
    clear = [sim.draw_pass(_rng(seed, 2, n), *_WELL_CLEAR[:2]) for n in range(passes)]
    levels = [
        fly(clear[n], sensor, _rng(seed, 3, n), follow=False).level
        for n in progress(range(passes), f"{sensor} passes")
    ]
    wide = [level for level, encounter in zip(levels, clear, strict=True) if _volumes(encounter) >= _WIDE]
    return {
        "sensor": sensor,
        "encounters": count,
        "near_collisions_unavoided": before,
        "near_collisions": after,
        "risk_ratio": round(after / before, 4) if before else None,
        "near_collisions_never_tracked": sum(o.near_collision and not o.tracked for o in avoided),
        "below_horizon": sum(below),
        "near_collisions_below_horizon": sum(
            o.near_collision and b for o, b in zip(avoided, below, strict=True)
        ),
        "well_clear_lost": sum(outcome.lost_well_clear for outcome in avoided),
        "alerted": len(warnings_s),
        "median_warning_s": round(statistics.median(warnings_s), 1) if warnings_s else None,
        "median_courses_advised": statistics.median(outcome.courses for outcome in avoided),
        "with_reversal": sum(outcome.reversals > 0 for outcome in avoided),
        "with_second_alert": sum(outcome.alerts > 1 for outcome in avoided),
        "passes": passes,
        "passes_alerted": sum(level > 0 for level in levels),
        "passes_warned": sum(level == 3 for level in levels),
        "wide_passes": len(wide),
        "wide_passes_alerted": sum(level > 0 for level in wide),
    }


def fly(
    encounter: sim.Encounter,
    sensor: Sensor | None,
    rng: np.random.Generator,
    settings: AlertSettings | None = None,
    follow: bool = True,
) -> Outcome:
    """With no sensor, or unless `follow`, own-ship flies straight on."""
    vehicle, outcome = sim.Vehicle(encounter.heading_rad), Outcome()
    if sensor is None:
        for _ in _steps(encounter, vehicle, 1.0, outcome):
            pass
        return outcome
    world = World(vehicle.flight, lambda _: [encounter.intruder])
    kind = "adsb" if sensor == "adsb" else "thermal"
    picture = Picture({"ins": "ins", kind: kind}, TrackingSettings(), settings or AlertSettings())
    log = _AdviceLog(outcome)
    with _open(sensor, rng) as observe:
        for t_s, range_m in _steps(encounter, vehicle, 1 / RATES_HZ[sensor], outcome):
            if kind == "thermal" and range_m > _CAMERA_ON_M and not outcome.tracked:
                continue
            t_ns = round(t_s * SECOND)
            picture.add("ins", PoseObservation(t_ns=t_ns, pose=world.ownship(t_s)))
            observation = observe(world, t_s, picture.cue(t_ns))
            picture.add(kind, observation)
            sensors = [
                SensorHealth(name="ins", kind="ins", state="ok"),
                SensorHealth(name=kind, kind=kind, state=observation.state),
            ]
            snapshot, _ = picture.snapshot(t_ns, sensors)
            outcome.tracked |= bool(snapshot.tracks)
            if snapshot.alerts:
                outcome.level = max(outcome.level, snapshot.alerts[0].level)
                outcome.warning_s = outcome.warning_s or encounter.closest_s - t_s
            log.add(snapshot.advice)
            vehicle.tell(snapshot.advice if follow else None)
    return outcome


def _steps(
    encounter: sim.Encounter, vehicle: sim.Vehicle, step_s: float, outcome: Outcome
) -> Iterator[tuple[float, float]]:
    """The time and the true range. Between steps, own-ship flies on and the true separation is scored."""
    offset_m = encounter.intruder.position_ned_m(0) - vehicle.flight(0).position_ned_m
    for step in range(round(_LONGEST_S / step_s)):
        range_m = math.hypot(*offset_m)
        yield step * step_s, range_m
        t_s = (step + 1) * step_s
        vehicle.fly_until(t_s)
        start_m, offset_m = (
            offset_m,
            encounter.intruder.position_ned_m(t_s) - vehicle.flight(t_s).position_ned_m,
        )
        if _enters(_WELL_CLEAR, start_m, offset_m):
            outcome.lost_well_clear = True
            outcome.near_collision |= _enters(NEAR_COLLISION, start_m, offset_m)
        if _PAST_M < range_m < math.hypot(*offset_m):
            return


def _enters(volume: Volume, start_m: Floats, end_m: Floats) -> bool:
    conflict = conflict_s(volume, as_vector(start_m), as_vector(end_m - start_m))
    return conflict is not None and conflict[0] <= 1


class _AdviceLog:
    """Counts how steady the advice is."""

    def __init__(self, outcome: Outcome) -> None:
        self._outcome = outcome
        self._course: tuple[float | None, float | None] | None = None
        self._senses = [0.0, 0.0]

    def add(self, advice: Advice | None) -> None:
        previous, self._course = self._course, (advice.heading_rad, advice.climb_mps) if advice else None
        if advice is None or previous == self._course:
            return
        self._outcome.courses += 1
        self._outcome.alerts += previous is None
        for axis, change in enumerate((advice.turn_rad, advice.climb_mps)):
            if change:
                self._outcome.reversals += change * self._senses[axis] < 0
                self._senses[axis] = change


@contextmanager
def _open(sensor: Sensor, rng: np.random.Generator) -> Iterator[_Observe]:
    if sensor in ("adsb", "thermal"):
        device = sim.SimulatedReceiver(rng) if sensor == "adsb" else sim.SimulatedCamera(rng)
        yield lambda world, t_s, _: device.observe(world, t_s)
        return
    from airwatch.engines.thermal.engine import ThermalEngine
    from airwatch.sim.thermal import ThermalRenderer

    renderer = ThermalRenderer(
        sim.misaligned(sim.CAMERA, rng), int(rng.integers(2**31)), hazy_ground=sensor == "hazy"
    )
    settings = ThermalSettings(source="rendered", hfov_deg=sim.HFOV_DEG, rate_hz=RATES_HZ[sensor])
    with closing(ThermalEngine(settings, InferenceSettings())) as engine:

        def observe(world: World, t_s: float, cue: Cue) -> Observation:
            frame = renderer.frame(world.flight(t_s), world.traffic(t_s), t_s)
            return engine.observe(
                Sample(seq=round(t_s * settings.rate_hz), t_ns=round(t_s * SECOND), data=frame), cue
            )

        yield observe


def _volumes(encounter: sim.Encounter) -> float:
    return max(
        encounter.horizontal_miss_m / _WELL_CLEAR.radius_m,
        encounter.vertical_miss_m / _WELL_CLEAR.half_height_m,
    )


def _rng(seed: int, purpose: int, number: int) -> np.random.Generator:
    """Each encounter has its own stream, so a short run is the start of a long one."""
    return np.random.default_rng((seed, purpose, number))
