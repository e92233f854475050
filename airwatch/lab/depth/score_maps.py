"""`airwatch eval depth`. The drones' shapes and the simulated places are ones that training never sees."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import get_args

import numpy as np
from msgspec.structs import replace
from numpy.random import Generator

from airwatch.core.arrays import Floats32
from airwatch.core.errors import InputError
from airwatch.core.observations.base import Cue
from airwatch.core.observations.ranging import RangeObservation
from airwatch.core.ranging import NEAREST_MATCH_M, new_depth_sample
from airwatch.core.samples import Sample
from airwatch.core.settings.depth import DepthSettings, Locate
from airwatch.core.settings.inference import InferenceSettings
from airwatch.drivers.stereo import StereoMatcher
from airwatch.engines.depth.engine import DepthEngine
from airwatch.lab.depth.backgrounds import Backdrop, depth_scenes, read_backdrops
from airwatch.lab.depth.maps import Flock, Placed, overlay, photograph, place_drones, stereo_pair, viewpoint
from airwatch.lab.depth.runs import run_recording
from airwatch.lab.progress import progress
from airwatch.lab.scoring import Scores, match, ratio
from airwatch.sim.drones import HELD_OUT_SHAPES
from airwatch.sim.scenery import HELD_OUT_PLACES, make_place
from airwatch.sim.stereo import StereoRig

ZED_HD, ZED_FULL_HD = StereoRig.centred(1280, 720, 700), StereoRig.centred(1920, 1080, 1400)

_SEED = 2027
_SPAN_M = 0.5
_WRONG_RANGE = 0.25  # a box in the right place, this far out in range, has not found the drone
_RINGS = 20


@dataclass
class _Tally:
    frames: int = 0
    false: int = 0
    drones: list[Placed] = field(default_factory=list)
    found: list[bool] = field(default_factory=list)
    errors: list[float] = field(default_factory=list)  # as shares of range
    squared_sigmas: list[float] = field(default_factory=list)

    def add(self, seen: RangeObservation, drones: Sequence[Placed]) -> None:
        right = set()
        for index, label in match([s.box for s in seen.sightings], [drone.box for drone in drones]):
            point, truth_m = seen.points[index], drones[label].position_m
            error_m = point.position_body_m - truth_m
            if (error := float(np.linalg.norm(error_m) / np.linalg.norm(truth_m))) < _WRONG_RANGE:
                right.add(label)
                self.errors.append(error)
                self.squared_sigmas.append(float(error_m @ np.linalg.solve(point.covariance_m2, error_m)))
        self.frames, self.false = self.frames + 1, self.false + len(seen.points) - len(right)
        self.drones += drones
        self.found += [label in right for label in range(len(drones))]

    def scores(self, name: str) -> Scores:
        right = sum(self.found)
        scores = {
            "drones": len(self.found),
            "precision": ratio(right, right + self.false),
            "recall": ratio(right, len(self.found)),
            "false_alarms_per_frame": ratio(self.false, self.frames),
            "position_error_mean": ratio(sum(self.errors), right),
            "position_error_95th": round(float(np.percentile(self.errors, 95)), 4) if right else None,
            "within_95_percent_ellipsoid": ratio(sum(bool(s < 7.815) for s in self.squared_sigmas), right),
        }
        return {f"{name}_{key}": value for key, value in scores.items()}


def score_simulated(model: Path | None, effort: float) -> Scores:
    rng = np.random.default_rng(_SEED)
    engines = {method: _engine(model, method) for method in get_args(Locate)}
    engine, by_method = engines["island"], {method: _Tally() for method in engines}
    near, far, crowd = _Tally(), _Tally(), _Tally()
    for rig, frames, tally, ranges_m in ((ZED_HD, 160, near, (2, 10)), (ZED_FULL_HD, 70, far, (10, 20))):
        for backdrop in simulated_backdrops(rig, math.ceil(frames * effort), rng):
            sample, drones = matched_sample(backdrop, held_out_flock(3, *ranges_m, rng), rng)
            for method, each in engines.items():
                by_method[method].add(seen := each.observe(sample, Cue()), drones)
                if each is engine:
                    tally.add(seen, drones)
            if tally is near:  # many more drones, to map the field of view
                sample, drones = matched_sample(backdrop, held_out_flock(10, 3, 10, rng), rng)
                crowd.add(engine.observe(sample, Cue()), drones)
    errors = {f"position_error_{name}": ratio(sum(t.errors), len(t.errors)) for name, t in by_method.items()}
    return near.scores("to_10_m") | far.scores("10_to_20_m") | _field_of_view(crowd, ZED_HD) | errors


def score_real(folders: Sequence[Path], model: Path | None, effort: float) -> Scores:
    """False alarms on the maps as they are, and then simulated drones laid over them."""
    if not (scenes := depth_scenes(folders)):
        raise InputError(f"{folders[0]} holds no scene; give a folder with depth/ and a camera.json.")
    rng, engine, overlaid, matched = np.random.default_rng(_SEED), _engine(model), _Tally(), _Tally()
    frames = false = tracks = 0
    scores: Scores = {}
    for scene in progress(scenes, "Scoring"):
        run = run_recording(replace(scene, model=model))
        alarms = sum(len(seen.points) for seen in run.observations)
        frames += sum(seen.state != "blind" for seen in run.observations)
        false, tracks = false + alarms, tracks + len(run.tracks)
        scores[f"{Path(scene.source).parent.name}_false_alarms"] = alarms
        backdrops = read_backdrops(scene)
        for index in range(math.ceil(60 * effort)):
            backdrop = backdrops[index % len(backdrops)]
            drones = place_drones(backdrop, _flock_for(backdrop, rng), rng)
            overlaid.add(engine.observe(_sample(overlay(backdrop, drones, rng), backdrop.rig), Cue()), drones)
            if backdrop.pair:
                backdrop = _as_by_zed(backdrop)
                sample, drones = matched_sample(backdrop, _flock_for(backdrop, rng), rng)
                matched.add(engine.observe(sample, Cue()), drones)
    totals = {"frames": frames, "false_alarms_per_frame": ratio(false, frames), "confirmed_tracks": tracks}
    return totals | scores | overlaid.scores("overlaid") | matched.scores("matched")


def simulated_backdrops(rig: StereoRig, count: int, rng: Generator) -> Iterator[Backdrop]:
    for index in progress(range(count), "Simulating"):
        place = make_place(HELD_OUT_PLACES[index % len(HELD_OUT_PLACES)], rng)
        yield photograph(viewpoint(place, rng, indoors=False), rig, rng)


def held_out_flock(count: int, near_m: float, far_m: float, rng: Generator) -> Flock:
    return Flock(HELD_OUT_SHAPES, count, lambda: _SPAN_M, lambda: near_m + (far_m - near_m) * rng.random())


def matched_sample(backdrop: Backdrop, flock: Flock, rng: Generator) -> tuple[Sample, list[Placed]]:
    """Drones wherever there is depth, through the matcher that flies."""
    rig = backdrop.rig
    disparities = 16 * math.ceil(rig.lens.fx * rig.lens.baseline_m / NEAREST_MATCH_M / 16)
    drones = place_drones(backdrop, flock, rng, first_column=disparities)
    drones = [drone for drone in drones if drone.position_m[0] > NEAREST_MATCH_M + drone.span_m / 2]
    depth_m = StereoMatcher(rig.lens, disparities).depth_m(*stereo_pair(backdrop, drones, rng))
    return _sample(depth_m, rig), drones


def _flock_for(backdrop: Backdrop, rng: Generator) -> Flock:
    return held_out_flock(3, NEAREST_MATCH_M, min(float(np.nanpercentile(backdrop.depth_m, 98)), 10), rng)


def _sample(depth_m: Floats32, rig: StereoRig) -> Sample:
    data, view = new_depth_sample(rig.height, rig.width, rig.lens)
    view[...] = depth_m
    return Sample(0, data)


def _engine(model: Path | None, method: Locate = "island") -> DepthEngine:
    return DepthEngine(DepthSettings(source="simulated", model=model, locate=method), InferenceSettings())


def _as_by_zed(backdrop: Backdrop) -> Backdrop:
    """A wide stereo pair is also what a ZED would see of a scene that much smaller."""
    rig, depth_m, pair = backdrop
    scale = min(0.12 / rig.lens.baseline_m, 1)
    lens = rig.lens._replace(baseline_m=rig.lens.baseline_m * scale)
    return Backdrop(StereoRig(lens, rig.width, rig.height), depth_m * np.float32(scale), pair)


def _field_of_view(tally: _Tally, rig: StereoRig) -> Scores:
    """The area with depth, as nested frames of equal area. It detects in those where recall is 0.8 or more."""
    if not tally.drones:
        return {}
    positions_m, found = np.array([drone.position_m for drone in tally.drones]), np.array(tally.found)
    pixels = positions_m[:, 1:] / positions_m[:, :1] * rig.lens[:2] + rig.lens[2:4] + 0.5
    low, high = np.array([80, 0]), np.array([rig.width, rig.height])
    rings = (abs(2 * (pixels - low) / (high - low) - 1).max(axis=1) ** 2 * _RINGS).astype(int)
    detects = [(rings == ring).any() and found[rings == ring].mean() >= 0.8 for ring in range(_RINGS)]
    cut = np.array([drone.share < 1 for drone in tally.drones])
    return {
        "field_of_view": ratio(int(np.sum(detects)), _RINGS),
        "recall_cut_by_edge": ratio(int(found[cut].sum()), int(cut.sum())),
    }
