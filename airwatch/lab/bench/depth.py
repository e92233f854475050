"""The depth and LIDAR engines, from a sample to located drones, in cluttered simulated places."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from statistics import fmean

import numpy as np

from airwatch.core.arrays import Array
from airwatch.core.observations.base import Cue
from airwatch.core.samples import Sample
from airwatch.core.settings.depth import DepthSettings, LidarSettings
from airwatch.core.settings.inference import InferenceSettings
from airwatch.engines.base import Engine
from airwatch.engines.depth.engine import DepthEngine, LidarEngine
from airwatch.lab.bench import Figure
from airwatch.lab.bench.timing import in_ms, spent_ms
from airwatch.lab.depth.score_maps import (
    ZED_FULL_HD,
    ZED_HD,
    held_out_flock,
    matched_sample,
    simulated_backdrops,
)
from airwatch.lab.depth.score_scans import simulated_scans
from airwatch.sim.lidar import LIDARS
from airwatch.sim.scenarios import SCENARIOS

_MAP_TARGET_MS, _SCAN_TARGET_MS = 8, 10


def measure(quick: bool) -> Iterator[Figure]:
    rng, count, inference = np.random.default_rng(1), 6 if quick else 40, InferenceSettings()
    for rig, scenes, target_ms in ((ZED_HD, count, _MAP_TARGET_MS), (ZED_FULL_HD, count // 3, None)):
        backdrops = simulated_backdrops(rig, scenes, rng)
        maps = [
            matched_sample(backdrop, held_out_flock(3, 2, 10, rng), rng)[0].data for backdrop in backdrops
        ]
        yield from _timed(
            f"map_{rig.height}p", DepthEngine(DepthSettings(source="simulated"), inference), maps, target_ms
        )
    scans = [scan for scan, _ in simulated_scans(LIDARS[128], count, rng)]
    engine = LidarEngine(LidarSettings(source="simulated"), inference)
    yield from _timed("scan_128_beams", engine, scans, _SCAN_TARGET_MS)


def _timed(name: str, engine: Engine, samples: Sequence[Array], target_ms: float | None) -> Iterator[Figure]:
    cue, on_gpu = Cue(ownship=SCENARIOS["traffic"].ownship(0)), engine.backend != "onnxruntime"
    with closing(engine):
        times_ms = [spent_ms(engine.observe, Sample(0, data), cue, on_gpu=on_gpu) for data in [*samples] * 5]
    yield in_ms(f"depth.{name}_mean", fmean(times_ms), target_ms)
    yield in_ms(f"depth.{name}_p99", np.percentile(times_ms, 99))
