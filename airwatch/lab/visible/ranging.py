"""Range from apparent width, against the truth of rendered multirotors."""

import math
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np

from airwatch.core.arrays import Array
from airwatch.core.camera import Camera
from airwatch.core.clock import SECOND
from airwatch.core.geometry import as_vector, rotation_from_euler
from airwatch.core.messages import OwnshipState
from airwatch.core.observations.base import Cue
from airwatch.core.observations.leader import LeaderCue
from airwatch.core.samples import Sample
from airwatch.drivers.images import read_picture, to_colour
from airwatch.lab.progress import progress
from airwatch.lab.scoring import Scores, ratio
from airwatch.lab.visible.chase import HFOV_DEG, RATE_HZ, WIDTH_M, open_engine, verdict
from airwatch.sim.colour import ColourRenderer
from airwatch.sim.flyers import HELD_OUT_MULTIROTORS, MULTIROTORS, Flyer, draw_flyer, make_model, paste

_RANGE_M = (3.0, 15.0)
_FRAMES = 4  # three to lock, and one that is scored
_WORLDS = 12


def score_range(
    model: Path | None, photographs: list[Path], views: int = 400, size: tuple[int, int] = (1280, 720)
) -> Scores:
    """One frame's reading from each view, at any yaw and from 80 degrees above to 80 below. The lock is told
    the leader's direction to two degrees, and not its range. With `photographs`, those are the background."""
    rng, camera = np.random.default_rng(7), Camera.from_hfov(*size, HFOV_DEG)
    worlds = [] if photographs else [ColourRenderer(camera, seed) for seed in range(_WORLDS)]
    own_m, errors = np.array([0, 0, -40.0]), defaultdict[str, list[tuple[float, float]]](list)
    with open_engine(model) as engine:
        for view in progress(range(views), "Ranging"):
            shapes = HELD_OUT_MULTIROTORS if view % 2 else MULTIROTORS
            euler_rad = rng.normal(0, 0.15), math.asin(rng.uniform(-0.985, 0.985)), rng.uniform(-3, 3)
            attitude, range_m = rotation_from_euler(*euler_rad), rng.uniform(*_RANGE_M)
            leader_m = range_m * camera.directions_body(rng.uniform(0.2, 0.8, 2) * size)[0]
            pose = rotation_from_euler(rng.normal(0, 0.15), rng.normal(0, 0.15), rng.uniform(0, math.tau))
            flyer = Flyer(
                make_model(str(rng.choice(shapes)), rng), WIDTH_M, own_m + attitude @ leader_m, pose
            )
            if photographs:
                image = _filling(to_colour(read_picture(photographs[view % len(photographs)])), size)
                if sprite := draw_flyer(flyer, camera, own_m, attitude, 0):
                    paste(image, sprite)
            else:
                image = worlds[view // 2 % _WORLDS].frame(own_m, attitude, [flyer], 0)
            told = attitude @ leader_m / range_m + rng.normal(0, sigma_rad := math.radians(2), 3)
            order = LeaderCue(
                selection=view, width_m=WIDTH_M, direction_ned=as_vector(told), sigma_rad=sigma_rad
            )
            for n in range(_FRAMES):
                t_ns, image[0, 0] = (
                    10 * view * SECOND + n * SECOND // RATE_HZ,
                    n,
                )  # or it would count as frozen
                own = OwnshipState(
                    t_ns=t_ns, roll_rad=euler_rad[0], pitch_rad=euler_rad[1], yaw_rad=euler_rad[2]
                )
                seen = engine.observe(Sample(t_ns, image.copy(), n), Cue(ownship=own, leader=order))
            if (
                verdict(seen, leader_m) == "held"
                and seen.leader
                and seen.leader.range_m
                and seen.leader.range_sigma_m
            ):
                error_m = seen.leader.range_m - range_m
                groups = ["all", "new_shapes" if view % 2 else "trained_shapes"]
                groups += [] if photographs else ["ground" if attitude[2] @ leader_m > 0 else "sky"]
                for group in groups:
                    errors[group].append((error_m / range_m, error_m / seen.leader.range_sigma_m))
    scores: Scores = {"views": views, "share_ranged": ratio(len(errors["all"]), views)}
    for group, rows in sorted(errors.items()):
        shares, sigmas = np.reshape(rows, (-1, 2)).T
        scores[f"{group}_views"], scores[f"{group}_rms"] = len(rows), _rms(shares)
        if group == "all":
            scores["all_bias"], scores["error_over_sigma_rms"] = ratio(shares.sum(), len(rows)), _rms(sigmas)
            scores["share_within_2_sigma"] = ratio(int((abs(sigmas) < 2).sum()), len(rows))
    return {
        name: value if value is None or isinstance(value, int) else float(value)
        for name, value in scores.items()
    }


def _rms(values: Array) -> float | None:
    return ratio(math.hypot(*values), math.sqrt(len(values)))


def _filling(photograph: Array, size: tuple[int, int]) -> Array:
    """Mirrored to fill the frame, since enlarging would make it smoother than a camera's picture."""
    return cv2.warpAffine(
        photograph, np.eye(2, 3), size, flags=cv2.INTER_NEAREST, borderMode=cv2.BORDER_REFLECT
    )
