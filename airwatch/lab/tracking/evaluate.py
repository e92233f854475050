"""All the track manager's scores."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from airwatch.core.errors import InputError
from airwatch.lab.progress import progress
from airwatch.lab.tracking import consistency, peers, trajectories
from airwatch.lab.tracking.crowd import CASES, Airwatch, Case, Contender, make_crowd, score


def evaluate(folder: Path | None, seeds: int, with_peers: bool) -> dict[str, object]:
    if folder is not None:
        return trajectories.measure(folder)
    contenders: dict[str, Callable[[Case], Contender]] = {"airwatch": lambda _: Airwatch()}
    if with_peers:
        if not (peers.installed("norfair") and peers.installed("stonesoup")):
            raise InputError(f"Norfair or Stone Soup is missing; {peers.MISSING}.")
        contenders |= {"norfair": peers.Norfair, "stonesoup": peers.StoneSoup}
    scores: dict[str, object] = {}
    for case_name, case in CASES.items():
        for name, make in contenders.items():
            runs = [
                score(make(case), make_crowd(case, seed))
                for seed in progress(range(seeds), f"{name}, {case_name}")
            ]
            gospa, switches = np.mean(runs, axis=0).round(2).tolist()
            scores |= {f"gospa_{case_name}_{name}": gospa, f"id_switches_{case_name}_{name}": switches}
    return scores | consistency.measure(2 * seeds)
