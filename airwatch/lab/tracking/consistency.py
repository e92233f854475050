"""Whether the published uncertainties are true: the normalised estimation error squared (NEES).

Each figure is per degree of freedom, so 1 is exact, more is overconfident and less is cautious.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import chi2

from airwatch.core.arrays import Floats
from airwatch.core.geometry import angles_from_direction, rotation_from_euler, wrap_rad
from airwatch.core.messages import Track
from airwatch.lab.progress import progress
from airwatch.lab.tracking import crowd
from airwatch.lab.tracking.stage import Eye, Stage

Errors = Iterator[tuple[str, float, int]]  # what was estimated, its squared error, and its degrees of freedom
_FRAME_S, _JUDGED_EVERY = 0.1, 5
_DRIFT_M2PS3 = 0.5


def measure(runs: int) -> dict[str, object]:
    """A run's errors are correlated, so the test counts each run as a single sample."""
    scores: dict[str, object] = {}
    for scene, errors in progress(list(_SCENES.items()), "Consistency"):
        means: dict[tuple[str, int], list[float]] = defaultdict(list)
        for seed in range(runs):
            values: dict[tuple[str, int], list[float]] = defaultdict(list)
            for name, squared, freedom in errors(seed):
                values[name, freedom].append(squared / freedom)
            for key, run in values.items():
                means[key].append(float(np.mean(run)))
        for (name, freedom), run_means in means.items():
            mean, total = float(np.mean(run_means)), freedom * len(run_means)
            low, high = chi2.ppf((0.025, 0.975), total) / total
            scores[f"nees_{scene}_{name}"] = round(mean, 2)
            scores[f"nees_{scene}_{name}_test"] = (
                "cautious" if mean < low else "overconfident" if mean > high else "consistent"
            )
        if scene.startswith("bearing"):
            scores[f"{scene}_runs_with_range"] = len(means.get(("range", 1), ()))
    return scores


def _squared(error: ArrayLike, covariance: ArrayLike | None) -> float:
    return float(np.asarray(error) @ np.linalg.solve(np.asarray(covariance), np.asarray(error)))


def _cartesian(track: Track, offset_m: Floats, velocity_mps: Floats) -> Errors:
    if track.position_ned_m and track.velocity_ned_mps:
        yield "position", _squared(track.position_ned_m - offset_m, track.position_covariance_m2), 3
        yield "velocity", _squared(track.velocity_ned_mps - velocity_mps, track.velocity_covariance_m2ps2), 3


def _points(seed: int) -> Errors:
    scene, tracker = crowd.make_crowd(crowd.CASES["easy"]._replace(scans=40), seed), crowd.Airwatch()
    for scan, (truth, detections) in enumerate(zip(scene.truth, scene.detections, strict=True)):
        tracker.prepare(scan, detections)()
        tracks = tracker.snapshot() if scan % 4 == 3 else []
        _, pairs = crowd.match(
            truth[:, :3], np.array([track.position_ned_m for track in tracks]).reshape(-1, 3)
        )
        for target, index in pairs.items():
            yield from _cartesian(tracks[index], truth[target, :3], truth[target, 3:])


def _adsb(seed: int) -> Errors:
    """Half of each stated variance is a constant error, and half is noise."""
    stage = Stage(seed)
    rng, state = stage.rng, np.array([[3000, 1500, -200, -50, -10, 0.0]])
    bias_m, bias_mps = rng.normal(0, (8.7, 8.7, 12)), rng.normal(0, (0.85, 0.85, 0))
    for _ in range(60):
        stage.fly(0.5)
        state = crowd.drifted(state, 0.5, (1.0, 1.0, 0.3), rng)
        place_m = state[0, :3] + bias_m + rng.normal(0, (7, 7, 0)) + state[0, 3:] * rng.normal(0, 0.15)
        stage.hear(stage.report("4B0001", place_m, state[0, 3:] + bias_mps + rng.normal(0, (0.7, 0.7, 1.5))))
        for track in stage.tracks():
            yield from _cartesian(track, state[0, :3] - stage.position_m, state[0, 3:])


def _bearing(
    seed: int, own_turn: Callable[[float], float], hfov_deg: float = 50, target_turns: bool = False
) -> Errors:
    stage = Stage(seed)
    rng, eye = stage.rng, Eye("nose", stage.rng, hfov_deg=hfov_deg, range_m=3000, width=round(hfov_deg * 13))
    start_m = rng.uniform((1500, -400, -100), (2500, 400, 50))
    aim_m = rng.uniform((0, -400, -60), (400, 400, 60)) - start_m
    state = np.concatenate([start_m, aim_m / np.linalg.norm(aim_m) * rng.uniform(30, 60)])[None]
    heading_error_rad, turn_s, turn_radps = (
        rng.normal(0, 0.002),
        rng.uniform(2, 10),
        rng.choice((-0.05, 0.05)),
    )
    for frame in range(160):
        stage.fly(_FRAME_S, own_turn(stage.t_s), heading_error_rad)
        state = crowd.drifted(state, _FRAME_S, _DRIFT_M2PS3, rng)
        if target_turns and 0 < stage.t_s - turn_s < 5:
            state[0, 3:] = rotation_from_euler(0, 0, turn_radps * _FRAME_S) @ state[0, 3:]
        stage.look(eye, state[:, :3])
        for track in stage.tracks() if frame % _JUDGED_EVERY == 0 else ():
            offset_m = state[0, :3] - stage.position_m
            yield from _angular(track, offset_m, state[0, 3:] - stage.velocity_mps)
            if track.range_m and track.range_sigma_m:
                yield "range", ((track.range_m - np.linalg.norm(offset_m)) / track.range_sigma_m) ** 2, 1
                yield from _cartesian(track, offset_m, state[0, 3:])


def _angular(track: Track, offset_m: Floats, closing_mps: Floats) -> Errors:
    now, soon = angles_from_direction(offset_m), angles_from_direction(offset_m + 1e-3 * closing_mps)
    level = np.array([math.cos(now[1]), 1])
    assert track.azimuth_rad is not None and track.elevation_rad is not None
    error_rad = level * (wrap_rad(track.azimuth_rad - now[0]), track.elevation_rad - now[1])
    yield "direction", float(((error_rad / track.bearing_sigma_rad) ** 2).sum()), 2
    rates_radps = np.array([track.azimuth_rate_radps, track.elevation_rate_radps])
    error_radps = level * (rates_radps - np.subtract(soon, now) / 1e-3)
    yield "rate", float(((error_radps / track.bearing_rate_sigma_radps) ** 2).sum()), 2
    if track.growth_rate_ps is not None and track.growth_rate_sigma_ps:
        growth_ps = -float(offset_m @ closing_mps) / float(offset_m @ offset_m)
        yield "growth", ((track.growth_rate_ps - growth_ps) / track.growth_rate_sigma_ps) ** 2, 1


def _weave(t_s: float) -> float:
    return math.radians(10) * math.copysign(1, math.cos(t_s * math.tau / 16))


_SCENES: dict[str, Callable[[int], Errors]] = {
    "points": _points,
    "adsb": _adsb,
    "bearing_straight": lambda seed: _bearing(seed, lambda _: 0.0),
    "bearing_weave": lambda seed: _bearing(seed, _weave, hfov_deg=120),
    "bearing_turn_away": lambda seed: _bearing(seed, lambda t_s: math.radians(10) * (4 < t_s < 10)),
    "bearing_both_turn": lambda seed: _bearing(seed, _weave, hfov_deg=120, target_turns=True),
}
