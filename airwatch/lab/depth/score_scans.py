"""`airwatch eval lidar`. The drones' shapes and the simulated places are ones that training never sees."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.random import Generator

from airwatch.core.arrays import Array, Floats, Floats32
from airwatch.core.errors import InputError
from airwatch.core.geometry import direction_from_angles
from airwatch.core.observations.base import Cue
from airwatch.core.ranging import FLIP
from airwatch.core.samples import Sample
from airwatch.core.settings.depth import LidarSettings
from airwatch.core.settings.inference import InferenceSettings
from airwatch.engines.depth.engine import LidarEngine
from airwatch.lab.depth.backgrounds import lidar_recordings, read_scans
from airwatch.lab.depth.maps import Flock, viewpoint
from airwatch.lab.depth.runs import Run, run_recording
from airwatch.lab.depth.scans import Rays, Target, scan_with_drones
from airwatch.lab.progress import progress
from airwatch.lab.scoring import Scores, ratio
from airwatch.lab.tables import read_table
from airwatch.sim.drones import HELD_OUT_SHAPES
from airwatch.sim.lidar import LIDARS, Lidar
from airwatch.sim.scenery import HELD_OUT_PLACES, make_place

_SEED = 2027
_FLIGHT_GATE_M = 0.2
_TRACK_GATE_M = 0.5

Labelled = tuple[Floats32, list[Target]]


class _Label(Struct):
    sensor: str
    frame: int
    x: float | None = None
    y: float | None = None
    z: float | None = None


def score_simulated(model: Path | None, effort: float) -> Scores:
    rng = np.random.default_rng(_SEED)
    scores: Scores = {}
    for beams, lidar in LIDARS.items():
        scans = simulated_scans(lidar, math.ceil(250 * effort), rng)
        scores |= _score_drones(f"{beams}_beams", scans, lidar.spacing_rad, model)
    return scores


def score_real(folders: Sequence[Path], model: Path | None, effort: float) -> Scores:
    """Flights against their labels. On other recordings, false alarms, and then simulated drones laid over them."""
    if not (recordings := lidar_recordings(folders)):
        raise InputError(
            f"{folders[0]} holds no recording; give a folder of .pcap, .npz, .bin or .npy files."
        )
    scores: Scores = {}
    backgrounds, false, tracks = list[Floats32](), 0, 0
    for recording in progress(recordings, "Scoring"):
        path, run = Path(recording.source), run_recording(replace(recording, model=model))
        if labels := _read_labels(path):
            scores |= {f"{path.stem}_{key}": value for key, value in _score_flight(run, labels).items()}
        else:
            scores[f"{path.stem}_false_alarms"] = alarms = sum(len(seen.points) for seen in run.observations)
            false, tracks = false + alarms, tracks + len(run.tracks)
            backgrounds += read_scans(recording)
    if backgrounds:
        scores |= {
            "drone_free_scans": len(backgrounds),
            "false_alarms_per_scan": ratio(false, len(backgrounds)),
        }
        scores["confirmed_tracks"] = tracks
        rng, spacing_rad = np.random.default_rng(_SEED), LIDARS[64].spacing_rad
        rays = [Rays.of_scan(scan) for scan in backgrounds if len(scan)]
        count = math.ceil(100 * effort) if rays else 0
        scans = (
            scan_with_drones(rays[i % len(rays)], _flock(spacing_rad, rng), rng, 0.01, 0)
            for i in range(count)
        )
        scores |= _score_drones("composite", scans, spacing_rad, model)
    return scores


def simulated_scans(lidar: Lidar, count: int, rng: Generator) -> Iterator[Labelled]:
    for index in progress(range(count), "Simulating"):
        place = make_place(HELD_OUT_PLACES[index % len(HELD_OUT_PLACES)], rng)
        rays = Rays.of_scene(viewpoint(place, rng, indoors=False), lidar, rng)
        yield scan_with_drones(rays, _flock(lidar.spacing_rad, rng), rng)


def _flock(spacing_rad: float, rng: Generator) -> Flock:
    """Out to where the tallest of them meets a beam."""
    far_m = min(0.3 / spacing_rad, 30)
    return Flock(HELD_OUT_SHAPES, 4, lambda: rng.uniform(0.4, 0.9), lambda: rng.uniform(1.3, far_m))


def _score_drones(name: str, scans: Iterator[Labelled], spacing_rad: float, model: Path | None) -> Scores:
    """A drone counts if it is within the range of the thesis's equation 5.10 and gave an echo, even one.

    A detection is right within half the drone's span and 0.1 m of its centre. One on a drone that does not
    count is left out.
    """
    settings = LidarSettings(source="simulated", model=model)
    engine = LidarEngine(replace(settings, min_score=0.0001), InferenceSettings())
    ranked, errors, drones, silent, count = [], [], 0, 0, 0
    for scan, targets in scans:
        count += 1
        in_range = [
            np.linalg.norm(t.drone.position_m) <= t.drone.height_m / (2 * math.tan(spacing_rad / 2))
            for t in targets
        ]
        counts = [bool(near and len(t.returns_m)) for near, t in zip(in_range, targets, strict=True)]
        drones, silent = drones + sum(counts), silent + int(sum(in_range)) - sum(counts)
        free = dict(enumerate(target.drone for target in targets))
        for point in engine.observe(Sample(0, scan), Cue()).points:
            apart_m = {
                i: float(np.linalg.norm(point.position_body_m - d.position_m)) for i, d in free.items()
            }
            hit = next((i for i, drone in free.items() if apart_m[i] < drone.span_m / 2 + 0.1), None)
            if hit is None:
                ranked.append((point.score, False))
            elif counts[hit]:
                ranked.append((point.score, True))
                errors.append(apart_m[hit] / float(np.linalg.norm(free[hit].position_m)))
            free.pop(-1 if hit is None else hit, None)
    right = np.array([is_right for _, is_right in sorted(ranked, reverse=True)], bool)
    reported = right[: sum(score >= settings.min_score for score, _ in ranked)]
    scores = {
        "drones": drones,
        "drones_with_no_echo": silent,
        "average_precision": average_precision(right, drones),
        "precision": ratio(int(reported.sum()), len(reported)),
        "recall": ratio(int(reported.sum()), drones),
        "false_alarms_per_scan": ratio(int((~reported).sum()), count),
        "position_error_mean": ratio(sum(errors), len(errors)),
    }
    return {f"{name}_{key}": value for key, value in scores.items()}


def average_precision(right: Array, labels: int) -> float | None:
    """The area under the precision-recall curve of detections, best first, without interpolation."""
    return ratio(float((right.cumsum() / np.arange(1, len(right) + 1))[right].sum()), labels)


def _read_labels(recording: Path) -> dict[int, Floats]:
    """The drone's position by frame, from the rows of a labels.csv whose `sensor` is this recording's name."""
    path = recording.with_name("labels.csv")
    rows = read_table(path, _Label) if path.exists() else []
    return {
        row.frame: np.array([row.x, row.y, row.z])
        for row in rows
        if row.sensor == recording.stem and None not in (row.x, row.y, row.z)
    }


def _score_flight(run: Run, labels: dict[int, Floats]) -> Scores:
    errors_m, false = [], 0
    for seen in run.observations:
        apart_m = [
            np.linalg.norm(s.position_m - labels.get(seen.frame, np.full(3, np.inf))) for s in seen.sightings
        ]
        found = min(apart_m, default=np.inf) <= _FLIGHT_GATE_M
        errors_m += [float(min(apart_m))] if found else []
        false += len(apart_m) - int(found)
    times_ns = [seen.t_ns for seen in run.observations if seen.frame in labels]
    path_m = np.array([labels[seen.frame] * FLIP for seen in run.observations if seen.frame in labels])
    true_tracks = 0
    for states in run.tracks.values():
        misses_m = [
            np.linalg.norm(
                direction_from_angles(track.azimuth_rad or 0, track.elevation_rad or 0) * (track.range_m or 0)
                - [np.interp(t_ns, times_ns, axis) for axis in path_m.T]
            )
            for t_ns, track in states
        ]
        true_tracks += bool(np.median(misses_m) < _TRACK_GATE_M)
    return {
        "labelled_scans": len(labels),
        "recall": ratio(len(errors_m), len(labels)),
        "position_error_mean_m": ratio(sum(errors_m), len(errors_m)),
        "false_alarms_per_scan": ratio(false, len(run.observations)),
        "tracks": true_tracks,
        "false_tracks": len(run.tracks) - true_tracks,
    }
