"""The thermal engine, detector and horizon together, on simulated 640x512 16-bit frames."""

from collections.abc import Iterator
from contextlib import closing

import numpy as np

from airwatch.core.camera import Lens
from airwatch.core.clock import SECOND
from airwatch.core.observations.base import Cue
from airwatch.core.samples import Sample
from airwatch.core.settings.inference import InferenceSettings
from airwatch.core.settings.thermal import ThermalSettings
from airwatch.engines.thermal.engine import ThermalEngine
from airwatch.lab.bench import Figure
from airwatch.lab.bench.timing import in_ms, spent_ms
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
        times_ms = []
        with closing(ThermalEngine(settings, InferenceSettings())) as engine:
            for n, (t_s, frame) in enumerate(zip(times_s, frames, strict=True)):
                cue = Cue(ownship=world.ownship(t_s) if has_ins else None)
                sample, on_gpu = Sample(round(t_s * SECOND), frame, n), engine.backend != "onnxruntime"
                times_ms.append(spent_ms(engine.observe, sample, cue, on_gpu=on_gpu))
        yield in_ms(f"thermal.frame_{name}_mean", np.mean(times_ms), _TARGET_MS)
        yield in_ms(f"thermal.frame_{name}_p99", np.percentile(times_ms, 99))
