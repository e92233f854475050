"""Training examples, made on every core. How many cores there are does not change the result."""

import math
import os
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from numpy.random import Generator

from airwatch.core.arrays import Array
from airwatch.lab.progress import progress

_SHARD_EFFORT = 0.25


def in_shards(make: Callable[[float, Generator], tuple[Array, ...]], effort: float) -> list[Array]:
    """`make` is given a share of the effort. It goes to other processes, so it must pickle."""
    count = math.ceil(effort / _SHARD_EFFORT)
    share, (first, *others) = effort / count, map(np.random.default_rng, range(count))
    workers = max(len(os.sched_getaffinity(0)) - 1, 1)
    with ProcessPoolExecutor(workers, get_context("spawn"), _hush) as pool:
        try:
            jobs = [pool.submit(make, share, rng) for rng in others]
            shards = [make(share, first)]
            # This process takes over whatever has not begun, from the far end.
            for job, rng in progress(list(zip(jobs, others, strict=True))[::-1], "Gathering"):
                shards.insert(1, make(share, rng) if job.cancel() else job.result())
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
    jobs.clear()
    return _joined(shards)


def _hush() -> None:
    """One bar is enough. An error still comes back with its job."""
    sys.stderr = Path(os.devnull).open("w")  # noqa: SIM115


def _joined(shards: list[tuple[Array, ...]]) -> list[Array]:
    """Each shard is freed once it is copied, or gigabytes would be held twice."""
    end = sum(len(shard[0]) for shard in shards)
    wholes = [np.empty((end, *part.shape[1:]), part.dtype) for part in shards[0]]
    while shards:
        shard = shards.pop()
        for whole, part in zip(wholes, shard, strict=True):
            whole[end - len(part) : end] = part
        end -= len(shard[0])
    return wholes
