"""The track manager's speed: beside its peers on a crowd, and per camera frame."""

import math
import statistics
import sys
from collections.abc import Iterator

import numpy as np

from airwatch.core.clock import MS
from airwatch.lab.bench import Figure, figure
from airwatch.lab.bench.timing import in_ms, spent_ms
from airwatch.lab.tracking import peers
from airwatch.lab.tracking.crowd import Airwatch, Case, Contender, make_crowd
from airwatch.lab.tracking.stage import Eye, Stage

_SETTLING_SCANS = 6  # until every tracker has confirmed its tracks


def measure(quick: bool) -> Iterator[Figure]:
    for targets in (10, 200):
        yield from _crowd(targets, quick)
    for targets, target_ms in ((10, 1.0), (200, 5.0)):
        frame_ms, report_ms = _flight_ms(targets, 120 if quick else 600)
        yield in_ms(f"tracking.frame_and_snapshot.{targets}", frame_ms, target_ms)
    yield in_ms("tracking.adsb_report", report_ms)


def _crowd(targets: int, quick: bool) -> Iterator[Figure]:
    """Scan by scan in turn, so that a busy machine slows all alike."""
    case = Case(targets, 0.9, targets, _SETTLING_SCANS + (10 if quick else 40))
    crowd, ours = make_crowd(case, seed=0), Airwatch()
    contenders: dict[str, tuple[Contender, range]] = {"update": (ours, range(_SETTLING_SCANS, case.scans))}
    if peers.installed("norfair"):
        contenders["norfair"] = peers.Norfair(case), range(_SETTLING_SCANS, case.scans)
    if peers.installed("stonesoup"):
        contenders["stonesoup"] = peers.StoneSoup(case, crowd.truth[0]), range(1, 3 if quick else 8)
    if len(contenders) < 3 and targets == 200:
        print(f"To compare side by side, {peers.MISSING}.", file=sys.stderr)
    times_ms: dict[str, list[float]] = {name: [] for name in (*contenders, "snapshot")}
    for scan, detections in enumerate(crowd.detections):
        for name, (contender, timed) in contenders.items():
            if scan < timed.stop:
                update_ms = spent_ms(contender.prepare(scan, detections))
                times_ms[name] += [update_ms] * (scan in timed)
        times_ms["snapshot"] += [spent_ms(ours.snapshot)] * (scan >= _SETTLING_SCANS)
    median_ms = {name: statistics.median(values) for name, values in times_ms.items()}
    for name, value in median_ms.items():
        yield in_ms(f"tracking.{name}.{targets}", value)
    for name, target in (("norfair", 5), ("stonesoup", 100)):
        if name in median_ms and targets == 200:
            yield figure(
                f"tracking.faster_than_{name}", median_ms[name] / median_ms["update"], "times", ">=", target
            )


def _flight_ms(targets: int, frames: int) -> tuple[float, float]:
    """The mean cost of a frame at 60 Hz with its snapshot, and of an ADS-B report.

    Half the targets are seen, and the others heard. The snapshot is later than the frame, as it is live.
    """
    stage = Stage()
    eye, rng = Eye("nose", stage.rng, noise_rad=0.0005, range_m=5000), stage.rng
    starts_m = rng.uniform((2500, -800, -700), (4000, 800, 0), (targets, 3))
    starts_m[::2] += rng.uniform((-30e3, -30e3, -5000), (30e3, 30e3, 0), (targets // 2, 3))
    velocities_mps = rng.uniform((-30, -10, 0), (30, 10, 0), (targets, 3))
    frames_ms, reports_ms = [], []
    for index in range(60 + frames):
        stage.fly(1 / 60, 0.05 * math.sin(stage.t_s))
        places_m = starts_m + stage.t_s * velocities_mps
        for row in np.arange(0, targets, 2)[index % 30 :: 30].tolist():
            report = stage.report(f"{row:06X}", places_m[row], velocities_mps[row])
            reports_ms.append(spent_ms(stage.hear, report))
        frame_ms = spent_ms(stage.tracker.add_camera, eye.name, "thermal", stage.frame(eye, places_m[1::2]))
        frames_ms.append(frame_ms + spent_ms(stage.tracker.tracks, stage.t_ns + 5 * MS, stage.own))
    return statistics.fmean(frames_ms[60:]), statistics.fmean(reports_ms)
