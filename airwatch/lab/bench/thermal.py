"""The thermal engine, detector and horizon together, on simulated 640x512 16-bit frames."""

import time
from collections.abc import Iterator
from contextlib import closing

import numpy as np

from airwatch.core.camera import Lens
from airwatch.core.clock import MS, SECOND
from airwatch.core.observations.base import Cue
from airwatch.core.samples import Sample
from airwatch.core.settings.inference import InferenceSettings
from airwatch.core.settings.thermal import ThermalSettings
from airwatch.engines.thermal.engine import ThermalEngine
from airwatch.lab.bench import Figure, figure
from airwatch.sim.scenarios import SCENARIOS
from airwatch.sim.thermal import ThermalRenderer

_RATE_HZ = 30
_TARGET_MS = 8


def measure(quick: bool) -> Iterator[Figure]:
    world, settings = SCENARIOS["traffic"], ThermalSettings(source="simulated", hfov_deg=24)
    renderer = ThermalRenderer(Lens(settings).camera(640, 512))
    times_s = [n / _RATE_HZ for n in range(60 if quick else 300)]
    frames = [renderer.frame(world.flight(t_s), world.traffic(t_s), t_s) for t_s in times_s]
    for name, has_ins in (("with_ins", True), ("without_ins", False)):
        spent_ms = []
        with closing(ThermalEngine(settings, InferenceSettings())) as engine:
            for n, (t_s, frame) in enumerate(zip(times_s, frames, strict=True)):
                cue = Cue(ownship=world.ownship(t_s) if has_ins else None)
                # A GPU's work is not this thread's, so there only the wall clock will do.
                clock_ns = time.thread_time_ns if engine.backend == "onnxruntime" else time.perf_counter_ns
                start_ns = clock_ns()
                engine.observe(Sample(round(t_s * SECOND), frame, n), cue)
                spent_ms.append((clock_ns() - start_ns) / MS)
        yield figure(f"thermal.frame_{name}_mean", float(np.mean(spent_ms)), "ms", "<=", _TARGET_MS)
        yield Figure(f"thermal.frame_{name}_p99", round(float(np.percentile(spent_ms, 99)), 2), "ms")
