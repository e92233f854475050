"""The scores of `airwatch eval leader`."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np

from airwatch.core.errors import InputError
from airwatch.core.geometry import direction_from_angles
from airwatch.fusion.leader.filters import FILTERS
from airwatch.lab.leader.flights import Recorded, leader_path, own_flight, read_motion, read_poses
from airwatch.lab.leader.log import Row
from airwatch.lab.leader.loop import Eye, Loop
from airwatch.lab.leader.plot import plot_flight
from airwatch.lab.progress import progress
from airwatch.sim.formation import Plan, circuit
from airwatch.sim.quadrotor import Target

Scores = dict[str, object]

MOTION_FILE, POSE_FILE = "multirotor_smooth_30hz.csv", "multirotor_pose_9hz.csv"
_NOISE_M, _NOISE_SEEDS, _WARM_UP_S = 0.1, 5, 3.0
_JOINING_S = 5.0  # the follower starts 2 m off its station
_LAP_S = 80.0
_HIDDEN_S, _REGAIN_S = 2.0, 3.0


def evaluate(folder: Path | None, parts: Sequence[str], seeds: int, plots: Path | None) -> Scores:
    """Without a folder of recorded flights, only the simulated cases are flown."""

    def recorded(name: str, read: Callable[[Path], Recorded]) -> Recorded:
        if folder is None:
            raise InputError(f"That part needs the folder that holds {name}; give it.")
        return read(folder / name)

    makers: dict[str, Callable[[], Callable[[], Scores]]] = {
        "velocity": lambda: partial(velocity, recorded(MOTION_FILE, read_motion)),
        "pointing": lambda: partial(pointing, recorded(POSE_FILE, read_poses)),
        "paper": lambda: partial(paper, seeds, plots),
        "flight": lambda: partial(real_flight, recorded(MOTION_FILE, read_motion), seeds, plots),
        "hidden": lambda: partial(hidden, 2 * seeds),
    }
    if plots and not plots.is_dir():
        raise InputError(f"{plots} is not a folder; make it first.")
    jobs = [(part, makers[part]()) for part in parts or (makers if folder else ("paper", "hidden"))]
    return {
        f"{part}_{name}": round(value, 3) if isinstance(value, float) else value
        for part, job in progress(jobs, "Formation")
        for name, value in job().items()
    }


def velocity(motion: Recorded, filters: Iterable[str] = FILTERS) -> Scores:
    """The filters alone, on positions with white noise: the median over the seeds."""
    scores: Scores = {}
    for name in filters:
        for rate_hz in (5, 30):
            every = max(round(1 / rate_hz / np.median(np.diff(motion.t_s))), 1)
            thinned = Recorded(motion.t_s[::every], motion.columns[::every])
            errors = np.median([_filter_errors(name, thinned, seed) for seed in range(_NOISE_SEEDS)], axis=0)
            scores[f"{name}_{rate_hz}hz_rmse_mps"], scores[f"{name}_{rate_hz}hz_rmse_mps2"] = errors.tolist()
    return scores


def _filter_errors(name: str, motion: Recorded, seed: int) -> tuple[float, float]:
    (t_s, truth), noise = motion, np.eye(3) * _NOISE_M**2
    seen = truth[:, :3] + np.random.default_rng(seed).normal(0, _NOISE_M, (len(t_s), 3))
    estimator, states = FILTERS[name](seen[0], noise), []
    for step_s, position_m in zip(np.diff(t_s).tolist(), seen[1:], strict=True):
        estimator.advance(step_s)
        estimator.correct(position_m, noise)
        states.append(estimator.estimate()[0])
    errors = (np.array(states) - truth[1:])[t_s[1:] >= _WARM_UP_S]
    return _rms(errors[:, 3:6]), _rms(errors[:, 6:])


def pointing(poses: Recorded, eye: Eye | None = None) -> Scores:
    """Own-ship moves as recorded. The leader keeps about 6 m ahead and 1 m up, on a smoother path, and weaves."""
    # The surveyed positions jitter by tens of g, which the recorded attitudes show not to be motion.
    poses = poses.steadied(0.4).moving(lead_in_s=0.0)
    flight, smooth, course_rad = own_flight(poses), own_flight(poses.steadied(0.8)), poses.columns[0, 5]

    def ahead(t_s: float) -> Target:
        mean = smooth(t_s)
        offset_m = 6 * direction_from_angles(
            course_rad + 0.4 * math.sin(0.5 * t_s), 0.17 + 0.1 * math.sin(0.3 * t_s)
        )
        return Target(mean.position_ned_m + offset_m, mean.velocity_ned_mps, yaw_rad=0.1 * t_s)

    loop = _flown(Plan(leader=ahead, exact=True, carried=flight), poses.t_s[-1], eye)
    errors_deg = [math.degrees(row.pointing_rad) for row in loop.log.rows] or [math.nan]
    return {"rms_deg": _rms(errors_deg), "worst_deg": max(errors_deg), "holds": _holds(loop)}


def paper(seeds: int, plots: Path | None = None, eye: Eye | None = None) -> Scores:
    """One lap at 2 m/s for each seed, which picks the leader's shape, the land and the gusts."""
    loops = [_flown(Plan(seed=seed), _LAP_S, eye) for seed in range(seeds)]
    if plots:
        plot_flight(loops[0].log.rows, plots / "paper.png")
    return _formation(loops)


def real_flight(motion: Recorded, seeds: int, plots: Path | None = None, eye: Eye | None = None) -> Scores:
    motion = motion.moving(lead_in_s=_JOINING_S)
    plans = [Plan(leader=leader_path(motion), exact=True, seed=seed) for seed in range(seeds)]
    loops = [_flown(plan, motion.t_s[-1], eye) for plan in plans]
    if plots:
        plot_flight(loops[0].log.rows, plots / "flight.png")
    return _formation(loops)


def hidden(trials: int, eye: Eye | None = None) -> Scores:
    """The leader vanishes, on the straight or going into a turn, while its double flies 3 m to one side."""
    delays_s = []
    for seed in range(trials):
        start_s, side_m = 6.0 + seed % 4 * 0.7, 3.0 if seed % 2 else -3.0
        path = partial(circuit, speed_mps=2.0 + seed % 3, leg_m=12.0 + 4 * (seed % 3))

        def twin(t_s: float, path: Callable[[float], Target] = path, side_m: float = side_m) -> Target:
            target = path(t_s)  # it joins once the leader has been chosen
            aside_m = (side_m * (1 + max(4 - t_s, 0))) * direction_from_angles(
                target.yaw_rad + math.pi / 2, 0
            )
            return target._replace(position_ned_m=target.position_ned_m + aside_m)

        end_s = start_s + _HIDDEN_S
        plan = Plan(leader=path, hidden_s=[(start_s, end_s)], others=[("twin", twin)], seed=seed)
        rows = list(_flown(plan, end_s + _REGAIN_S, eye).log.rows)
        held = any(row.message.command == "hold" for row in rows if start_s < row.t_s < start_s + 0.6)
        followed = [row for row in rows if row.t_s > start_s + 0.6 and row.message.command == "follow"]
        if held and followed and followed[-1] is rows[-1] and all(_on_leader(row) for row in followed):
            delays_s.append(followed[0].t_s - end_s)
    return {"trials": trials, "same_leader_regained": len(delays_s), "slowest_s": max(delays_s, default=None)}


def _on_leader(row: Row) -> bool:
    """The line of sight passes within a metre of it."""
    said_m, true_m = np.array(row.message.position_ned_m), row.leader_m - row.follower_m
    return bool(np.linalg.norm(np.cross(said_m, true_m)) < np.linalg.norm(said_m))


def _flown(plan: Plan, duration_s: float, eye: Eye | None) -> Loop:
    with closing(Loop(plan, eye=eye)) as loop:
        if loop.start():
            loop.fly(duration_s)
    return loop


def _holds(loop: Loop) -> int:
    commands = [row.message.command for row in loop.log.rows]
    return sum(pair == ("follow", "hold") for pair in pairwise(commands))


def _formation(loops: Sequence[Loop]) -> Scores:
    everything = [row for loop in loops for row in loop.log.rows]
    scores: Scores = {"runs": len(loops), "runs_never_locked": sum(not loop.log.rows for loop in loops)}
    if not (rows := [row for row in everything if row.t_s >= _JOINING_S]):
        return scores
    for seed, loop in enumerate(loops):
        if errors_m := [row.error_m for row in loop.log.rows if row.t_s >= _JOINING_S]:
            scores[f"seed_{seed}_error_rms_m"] = _rms(errors_m)
            scores[f"seed_{seed}_least_separation_m"] = min(row.separation_m for row in loop.log.rows)
    return scores | {
        "error_rms_m": _rms([row.error_m for row in rows]),
        "error_worst_m": max(math.hypot(*row.error_m) for row in rows),
        "leader_position_rms_m": _rms(
            [row.misplaced_m for row in rows if row.message.position_ned_m] or [math.nan]
        ),
        "pointing_rms_deg": math.degrees(_rms([row.pointing_rad for row in rows])),
        "follower_tilt_rms_deg": math.degrees(_rms([row.tilt_rad for row in rows])),
        "locked_share": sum(row.message.state == "locked" for row in everything) / len(everything),
        "holds": sum(map(_holds, loops)),
        "least_separation_m": min(row.separation_m for row in everything),
        "stand_off_m": loops[0].settings.stand_off_m,
        "alerted_share": sum(row.alerted for row in rows) / len(rows),
    }


def _rms(errors: object) -> float:
    values = np.asarray(errors, float)
    return math.sqrt((values**2).sum() / len(values))
