"""The colour engine on rendered 1280x720 frames of sky and of ground, searching and locked on a leader."""

import time
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from airwatch.core.clock import MS
from airwatch.lab.bench import Figure, figure
from airwatch.lab.visible.chase import chase, open_engine

_SEARCHING_MS, _LOCKED_MS = 25, 3


def measure(quick: bool) -> Iterator[Figure]:
    spent_ms = defaultdict[str, list[float]](list)
    for seed in range(2 if quick else 6):
        shots = list(chase("alone", seed, (1280, 720), 1.5 if quick else 3))
        for mode in ("searching", "locked", "locked_without_ins"):
            with open_engine() as engine:
                # A GPU's work is not this thread's, so there only the wall clock will do.
                clock_ns = time.thread_time_ns if engine.backend == "onnxruntime" else time.perf_counter_ns
                holding, sweeps = False, 0.0
                for sample, cue, _ in shots:
                    cue = {"searching": replace(cue, leader=None), "locked": cue}.get(
                        mode, replace(cue, ownship=None)
                    )
                    start_ns = clock_ns()
                    seen = engine.observe(sample, cue)
                    frame_ms = (clock_ns() - start_ns) / MS
                    if holding or mode == "searching":
                        spent_ms[mode].append(frame_ms)
                    if mode == "locked" and seen.counters["sweeps"] == sweeps:
                        spent_ms["between"].append(frame_ms)
                    sweeps = seen.counters["sweeps"]
                    holding = seen.leader is not None and seen.leader.lock in ("detect", "track")
    means_ms = {mode: float(np.mean(times_ms)) for mode, times_ms in spent_ms.items()}
    yield figure("visible.searching_mean", means_ms["searching"], "ms", "<=", _SEARCHING_MS)
    yield Figure("visible.searching_p99", round(float(np.percentile(spent_ms["searching"], 99)), 2), "ms")
    yield figure("visible.locked_between_sweeps_mean", means_ms["between"], "ms", "<=", _LOCKED_MS)
    yield figure("visible.locked_with_sweeps_mean", means_ms["locked"], "ms", "<=", _LOCKED_MS)
    yield Figure(
        "visible.locked_with_sweeps_without_ins_mean", round(means_ms["locked_without_ins"], 2), "ms"
    )
