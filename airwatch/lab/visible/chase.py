"""A rendered leader ahead of a rocking camera, with a second flyer crossing or the leader hidden for a time."""

import math
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Literal, NamedTuple, get_args

import numpy as np

from airwatch.core.arrays import Array, Floats
from airwatch.core.camera import Camera
from airwatch.core.clock import SECOND
from airwatch.core.geometry import as_vector, rotation_from_euler
from airwatch.core.messages import OwnshipState
from airwatch.core.observations.base import Cue
from airwatch.core.observations.camera import CameraObservation
from airwatch.core.observations.leader import LeaderCue
from airwatch.core.samples import Sample
from airwatch.core.settings.inference import InferenceSettings
from airwatch.core.settings.visible import VisibleSettings
from airwatch.engines.visible.engine import VisibleEngine
from airwatch.lab.progress import progress
from airwatch.lab.scoring import Scores, ratio
from airwatch.sim.colour import ColourRenderer
from airwatch.sim.flyers import HELD_OUT_MULTIROTORS, MULTIROTORS, Flyer, make_model

Case = Literal["alone", "drone", "twin", "bird", "hidden", "hidden_beside_twin"]

HFOV_DEG, WIDTH_M, RATE_HZ = 60.0, 0.6, 30
HIDDEN_S = (1.0, 3.0)
_CROSSING_S, _DURATION_S = 2.0, 4.0
_OWN_MPS = np.array([2.0, 0, 0])


class Shot(NamedTuple):
    sample: Sample
    cue: Cue
    leader_body_m: Floats | None  # None while it is hidden


def chase(
    case: Case, seed: int, size: tuple[int, int] = (640, 360), duration_s: float = _DURATION_S
) -> Iterator[Shot]:
    """The leader is against the sky for an even seed, and against the ground for an odd one.

    The cue carries own attitude and no prediction, so the lock has only the picture to go by.
    """
    rng = np.random.default_rng(seed)
    renderer = ColourRenderer(Camera.from_hfov(*size, HFOV_DEG), seed)
    shapes = rng.choice(MULTIROTORS + HELD_OUT_MULTIROTORS, 2).tolist()
    leader = make_model(shapes[0], rng)
    other = leader if "twin" in case else make_model("bird" if case == "bird" else shapes[1], rng)
    pitch_rad, range_m = (-0.35 if seed % 2 else 0.17), rng.uniform(5, 9)
    axes, (yaw_rad, way_rad, *phases) = rotation_from_euler(0, pitch_rad, 0), rng.uniform(0, math.tau, 8)
    depth, crossing_mps = (
        rng.uniform(0.8, 1.25),
        rng.uniform(1.5, 4) * np.array([0, math.cos(way_rad), 0.4 * math.sin(way_rad)]),
    )

    def ahead_m(t_s: float) -> Floats:
        return np.asarray(
            [range_m, 0, 0] + (0.8, 0.8, 0.3) * np.sin(np.array([0.7, 1.3, 1.0]) * t_s + phases[:3])
        )

    for n in range(round(duration_s * RATE_HZ)):
        t_s, t_ns = n / RATE_HZ, n * SECOND // RATE_HZ
        own_m, hidden = _OWN_MPS * t_s - (0, 0, 20), "hidden" in case and HIDDEN_S[0] <= t_s < HIDDEN_S[1]
        euler_rad = (0.2, 0.07, 0.12) * np.sin(np.array([2.5, 3.1, 2.0]) * t_s + phases[3:]) + (
            0,
            pitch_rad,
            0,
        )
        pose = rotation_from_euler(0.2 * math.sin(1.3 * t_s), -0.1, yaw_rad + 0.4 * t_s)
        flyers = [Flyer(leader, WIDTH_M, own_m + axes @ ahead_m(t_s), pose)] * (not hidden)
        if case == "hidden_beside_twin" and t_s > 0.4:  # it drifts towards where the leader was
            flyers.append(
                Flyer(
                    other, WIDTH_M, own_m + axes @ (ahead_m(t_s) + np.array([0, 2 - 0.25 * t_s, 0.3])), pose
                )
            )
        elif case in ("drone", "twin", "bird") and t_s > 0.4:  # straight across the leader
            across_m = depth * ahead_m(_CROSSING_S) + crossing_mps * (t_s - _CROSSING_S)
            flyers.append(Flyer(other, WIDTH_M, own_m + axes @ across_m, rotation_from_euler(0, 0, way_rad)))
        attitude, (roll, pitch, yaw) = rotation_from_euler(*euler_rad), as_vector(euler_rad)
        own = OwnshipState(t_ns=t_ns, roll_rad=roll, pitch_rad=pitch, yaw_rad=yaw)
        yield Shot(
            Sample(t_ns, renderer.frame(own_m, attitude, flyers, t_s), n),
            Cue(ownship=own, leader=LeaderCue(selection=seed, width_m=WIDTH_M)),
            None if hidden else axes @ ahead_m(t_s) @ attitude,
        )


def open_engine(model: Path | None = None) -> closing[VisibleEngine]:
    settings = VisibleSettings(source="simulated", hfov_deg=HFOV_DEG, model=model)
    return closing(VisibleEngine(settings, InferenceSettings()))


def verdict(seen: CameraObservation, leader_body_m: Array | None) -> Literal["held", "wrong", "none"]:
    """A measurement is of the leader if it points within three quarters of its width."""
    if seen.leader is None or seen.leader.direction_body is None:
        return "none"
    if leader_body_m is None:
        return "wrong"
    return (
        "held"
        if np.linalg.norm(np.cross(seen.leader.direction_body, leader_body_m)) < 0.75 * WIDTH_M
        else "wrong"
    )


def score_locks(model: Path | None, runs: int = 12) -> Scores:
    """For each case, of the runs that had locked before anything happened: how many ended on the leader, and how
    many ever gave a measurement of something else."""
    counts = Counter[str]()
    cases = [(case, 100 * k + run) for k, case in enumerate(get_args(Case)) for run in range(runs)]
    for case, seed in progress(cases, "Chasing"):
        with open_engine(model) as engine:
            verdicts = [verdict(engine.observe(s.sample, s.cue), s.leader_body_m) for s in chase(case, seed)]
        if "held" in verdicts[: round(0.4 * RATE_HZ)]:
            counts.update(
                {
                    f"{case}_locked": 1,
                    f"{case}_kept": "held" in verdicts[-5:],
                    f"{case}_stolen": "wrong" in verdicts,
                }
            )
            if case == "alone":
                counts.update(frames=len(verdicts), held=verdicts.count("held"))
    names = [f"{case}_{outcome}" for case in get_args(Case) for outcome in ("locked", "kept", "stolen")]
    return {
        "runs_of_each": runs,
        **{name: int(counts[name]) for name in names},
        "alone_frames_measured": ratio(counts["held"], counts["frames"]),
    }
