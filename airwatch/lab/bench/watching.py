"""A daemon under load, as a subscriber sees it."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from airwatch.client import Client
from airwatch.core.clock import MS, SECOND, now_ns
from airwatch.core.errors import AirwatchError
from airwatch.core.messages import Detections, Health, Tracks
from airwatch.drivers.iq import BLOCK_SAMPLES
from airwatch.lab.bench import Figure, figure
from airwatch.sim.payload import INS_RATE_HZ, RADIO_RATE_HZ, Signals, render_signals
from airwatch.sim.scenarios import SCENARIOS, swaying_north

LOOP_S = 8  # the flight's rocking repeats, so a loop of frames keeps agreeing with the INS
SETTLING_S = 3
RATED_HZ = {"nose": 60, "radio": RADIO_RATE_HZ / BLOCK_SAMPLES, "ins": INS_RATE_HZ}

_START_S = 20  # input rendered to cover the daemon's start


def prerender(measured_s: int) -> Signals:
    """So that the emulated devices take little of the processor while it is measured."""
    duration_s, frame_hz = measured_s + SETTLING_S + _START_S, RATED_HZ["nose"]
    live = render_signals(
        replace(SCENARIOS["traffic"], flight=partial(swaying_north, period_s=LOOP_S)), frame_hz
    )
    frames = [live.frame(index) for index in range(round(LOOP_S * frame_hz))]
    blocks = [live.iq_block(index) for index in range(duration_s * RADIO_RATE_HZ // BLOCK_SAMPLES)]
    epochs = [live.ins_epoch(index) for index in range(duration_s * INS_RATE_HZ)]
    # A first start compiles for longer than is rendered here; the rest is then rendered as it is needed.
    return Signals(
        lambda index: frames[index % len(frames)],
        lambda index: blocks[index] if index < len(blocks) else live.iq_block(index),
        lambda index: epochs[index] if index < len(epochs) else live.ins_epoch(index),
        frame_hz,
    )


def watch(
    suite: str,
    client: Client,
    pid: int,
    duration_s: float,
    rated_hz: Mapping[str, float],
    *,
    latency_ms: float,
    resident_mb: float,
) -> Iterator[Figure]:
    listen(client, SETTLING_S)
    before, cpu_before_s = client.newest(Health).message, _cpu_s(pid)
    latencies_ms, missed = listen(client, duration_s)
    after, cpu_s = client.newest(Health).message, _cpu_s(pid) - cpu_before_s
    if not latencies_ms:
        raise AirwatchError(
            "No frame reached the subscriber, so there is nothing to time; try `airwatch demo`."
        )
    elapsed_s, lost = (after.t_ns - before.t_ns) / SECOND, 0.0
    for first, last in zip(before.sensors, after.sensors, strict=True):
        grown = {key: count - first.counters.get(key, 0) for key, count in last.counters.items()}
        lost += grown["dropped"] + grown.get("shed", 0)
        least_hz = round(0.99 * rated_hz[last.name] - 1 / elapsed_s, 1)  # a count is only good to one
        yield figure(f"{suite}.{last.kind}_rate", grown["processed"] / elapsed_s, "Hz", ">=", least_hz)
    yield figure(f"{suite}.samples_dropped", lost, "samples", "<=", 0)
    yield figure(f"{suite}.messages_missed", missed, "messages", "<=", 0)
    yield Figure(f"{suite}.latency_median", round(float(np.median(latencies_ms)), 2), "ms")
    yield figure(f"{suite}.latency_p99", float(np.percentile(latencies_ms, 99)), "ms", "<=", latency_ms)
    (peak_kb,) = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    yield figure(f"{suite}.peak_resident", int(peak_kb) * 1024 / 1e6, "MB", "<=", resident_mb)
    yield Figure(f"{suite}.cpu", round(cpu_s / elapsed_s, 3), "cores")


def listen(client: Client, duration_s: float) -> tuple[list[float], int]:
    """The time from each thermal frame's capture to the first snapshot that has used it, and messages missed."""
    end_ns, latencies_ms, missed = now_ns() + duration_s * SECOND, [], 0
    waiting_ns: list[int] = []
    heard = set[str]()
    for update in client:
        message, received_ns = update.message, now_ns()
        if received_ns > end_ns:
            break
        missed += update.missed if message.topic in heard else 0  # the first tells of what `newest` discarded
        heard.add(message.topic)
        if isinstance(message, Detections) and message.sensor == "nose":
            waiting_ns.append(message.t_ns)
        elif isinstance(message, Tracks):
            used_ns = next(entry.t_ns or 0 for entry in message.coverage if entry.sensor == "nose")
            latencies_ms += [(received_ns - t_ns) / MS for t_ns in waiting_ns if t_ns <= used_ns]
            waiting_ns = [t_ns for t_ns in waiting_ns if t_ns > used_ns]
    return latencies_ms, missed


def _cpu_s(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")
