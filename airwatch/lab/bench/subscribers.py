"""How fast the client reads, and what a stalled subscriber costs the daemon. Times are those of one thread."""

import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import zmq

from airwatch.client import Client, StaleError
from airwatch.core.clock import now_ns
from airwatch.core.messages import Tracks
from airwatch.lab.bench import Figure, figure
from airwatch.lab.bench.links import _sky
from airwatch.outputs.publisher import Publisher

_BURST = 100  # well within the publisher's queue
_TRACKS = 20


def measure(quick: bool) -> Iterator[Figure]:
    bursts, snapshot = 30 if quick else 300, _sky(_TRACKS)
    snapshot.run_id, snapshot.t_ns = "bench", now_ns()
    with (
        tempfile.TemporaryDirectory(prefix="airwatch-") as folder,
        closing(Publisher(endpoint := f"ipc://{folder}/publish")) as publisher,
        Client(endpoint, [Tracks.topic], stale_after_s=60) as client,
        zmq.Context() as context,
        context.socket(zmq.SUB) as stalled,
    ):
        while True:
            publisher.send(snapshot)
            with suppress(StaleError):
                client.newest(Tracks, 0.2)
                break
        send_us, read_s = _exchange(publisher, client, snapshot, bursts)
        yield figure("subscribers.client_reads", bursts * _BURST / read_s, "snapshots/s", ">=", 20_000)
        yield Figure("subscribers.send_p99", round(float(np.percentile(send_us, 99)), 1), "us")
        stalled.rcvhwm, stalled.linger = 1, 0  # its own queue would count as the daemon's memory
        stalled.connect(endpoint)
        stalled.subscribe("")
        before_mb = _resident_mb()
        send_us, _ = _exchange(publisher, client, snapshot, bursts)
        yield Figure(
            "subscribers.send_p99_with_one_stalled", round(float(np.percentile(send_us, 99)), 1), "us"
        )
        yield figure("subscribers.memory_for_one_stalled", _resident_mb() - before_mb, "MB", "<=", 10)


def _exchange(
    publisher: Publisher, client: Client, snapshot: Tracks, bursts: int
) -> tuple[list[float], float]:
    send_us, read_s = [], 0.0
    for _ in range(bursts):
        for _ in range(_BURST):
            snapshot.seq, snapshot.t_ns, start_s = snapshot.seq + 1, now_ns(), time.thread_time()
            publisher.send(snapshot)
            send_us.append((time.thread_time() - start_s) * 1e6)
        start_s = time.thread_time()
        while client.receive().message.seq < snapshot.seq:
            pass
        read_s += time.thread_time() - start_s
    return send_us, read_s


def _resident_mb() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6
