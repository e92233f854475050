"""The daemon with a thermal camera, a radio and an INS."""

from collections.abc import Iterator

from airwatch.client import Client
from airwatch.lab.bench import Figure
from airwatch.lab.bench.watching import RATED_HZ, prerender, watch
from airwatch.lab.rig import start_rig


def measure(quick: bool) -> Iterator[Figure]:
    duration_s = 6 if quick else 60
    with start_rig(prerender(duration_s)) as rig, Client(rig.endpoint, stale_after_s=5) as client:
        yield from watch(
            "daemon", client, rig.daemon.pid, duration_s, RATED_HZ, latency_ms=25, resident_mb=500
        )
