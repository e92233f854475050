"""The whole daemon under its rated load, as a subscriber sees it."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from airwatch.client import Client
from airwatch.core.clock import MS, SECOND, now_ns
from airwatch.core.errors import AirwatchError
from airwatch.core.messages import Health, Tracks
from airwatch.drivers.iq import BLOCK_SAMPLES
from airwatch.lab.bench import Figure, figure
from airwatch.lab.rig import start_rig
from airwatch.sim.payload import INS_RATE_HZ, RADIO_RATE_HZ, Signals, render_signals
from airwatch.sim.scenarios import SCENARIOS, swaying_north

_FRAME_RATE_HZ = 60
_LOOP_S = 8  # the flight's rocking repeats, so a loop of frames keeps agreeing with the INS
_SETTLING_S = 3
_START_S = 12  # input rendered to cover the daemon's start


def measure(quick: bool) -> Iterator[Figure]:
    duration_s = 6 if quick else 60
    with (
        start_rig(_prerender(duration_s + _SETTLING_S + _START_S)) as rig,
        Client(rig.endpoint, stale_after_s=5) as client,
    ):
        _listen(client, _SETTLING_S)
        before, cpu_before_s = client.newest(Health).message, _cpu_s(rig.daemon.pid)
        latencies_ms, missed = _listen(client, duration_s)
        after, cpu_s = client.newest(Health).message, _cpu_s(rig.daemon.pid) - cpu_before_s
        status = Path(f"/proc/{rig.daemon.pid}/status").read_text()
    if not latencies_ms:
        raise AirwatchError(
            "No frame reached the subscriber, so there is nothing to time; try `airwatch demo`."
        )
    elapsed_s = (after.t_ns - before.t_ns) / SECOND
    rated_hz = {"nose": _FRAME_RATE_HZ, "radio": RADIO_RATE_HZ / BLOCK_SAMPLES, "ins": INS_RATE_HZ}
    dropped = 0.0
    for first, last in zip(before.sensors, after.sensors, strict=True):
        dropped += last.counters["dropped"] - first.counters["dropped"]
        rate_hz = (last.counters["processed"] - first.counters["processed"]) / elapsed_s
        yield figure(f"daemon.{last.kind}_rate", rate_hz, "Hz", ">=", round(0.99 * rated_hz[last.name], 1))
    yield figure("daemon.samples_dropped", dropped, "samples", "<=", 0)
    yield figure("daemon.messages_missed", missed, "messages", "<=", 0)
    yield Figure("daemon.latency_median", round(float(np.median(latencies_ms)), 2), "ms")
    yield figure("daemon.latency_p99", float(np.percentile(latencies_ms, 99)), "ms", "<=", 25)
    yield figure(
        "daemon.peak_resident", int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 / 1e6, "MB", "<=", 500
    )
    yield Figure("daemon.cpu", round(cpu_s / elapsed_s, 3), "cores")


def _prerender(duration_s: int) -> Signals:
    live = render_signals(
        replace(SCENARIOS["traffic"], flight=partial(swaying_north, period_s=_LOOP_S)), _FRAME_RATE_HZ
    )
    frames = [live.frame(index) for index in range(_LOOP_S * _FRAME_RATE_HZ)]
    blocks = [live.iq_block(index) for index in range(duration_s * RADIO_RATE_HZ // BLOCK_SAMPLES)]
    epochs = [live.ins_epoch(index) for index in range(duration_s * INS_RATE_HZ)]
    # A first start compiles for longer than is rendered here; the rest is then rendered as it is needed.
    return Signals(
        lambda index: frames[index % len(frames)],
        lambda index: blocks[index] if index < len(blocks) else live.iq_block(index),
        lambda index: epochs[index] if index < len(epochs) else live.ins_epoch(index),
        _FRAME_RATE_HZ,
    )


def _listen(client: Client, duration_s: float) -> tuple[list[float], int]:
    """The time from each frame's capture to the first snapshot that has used it, and messages missed."""
    end_ns, latencies_ms, missed = now_ns() + duration_s * SECOND, [], 0
    waiting_ns: list[int] = []
    for count, update in enumerate(client):
        message, received_ns = update.message, now_ns()
        if received_ns > end_ns:
            break
        missed += update.missed if count > 50 else 0  # the first ones tell of what `newest` discarded
        if message.topic == "detections":
            waiting_ns.append(message.t_ns)
        elif isinstance(message, Tracks):
            used_ns = next(entry.t_ns or 0 for entry in message.coverage if entry.kind == "thermal")
            latencies_ms += [(received_ns - t_ns) / MS for t_ns in waiting_ns if t_ns <= used_ns]
            waiting_ns = [t_ns for t_ns in waiting_ns if t_ns > used_ns]
    return latencies_ms, missed


def _cpu_s(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")
