"""What recording costs the daemon under its rated load, and how fast that recording replays."""

import json
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import inf
from pathlib import Path
from statistics import median

from airwatch.client import Client
from airwatch.core.clock import SECOND
from airwatch.core.errors import AirwatchError
from airwatch.core.recording.entries import Stepped
from airwatch.core.recording.reader import Recording
from airwatch.daemon.recorded import flight_config
from airwatch.daemon.replay import Replay
from airwatch.lab.bench import Figure, figure
from airwatch.lab.bench.watching import RATED_HZ, prerender, watch
from airwatch.lab.rig import start_daemon
from airwatch.sim.payload import Signals, emulate, render_signals
from airwatch.sim.scenarios import SCENARIOS
from airwatch.sim.world import Aircraft

_TOO_CLOSE = Aircraft((-300, 0, -120), (15, 0, 0), icao=0x4B1234, callsign="CLOSE1")
_START_S = 15
_KEEPING_UP_MS = 1000 / RATED_HZ["nose"]
_RAW = 'raw = ["nose", "radio"]\n'


def measure(quick: bool) -> Iterator[Figure]:
    duration_s, rounds = (6, 1) if quick else (20, 3)
    signals = rated = _with_an_alert(duration_s)
    if _fly(rated, "", duration_s)[0] > _KEEPING_UP_MS:  # a queue's swings would then swamp the difference
        signals = replace(
            rated, frame=lambda index: rated.frame(2 * index), frame_rate_hz=rated.frame_rate_hz / 2
        )
    yield Figure("recording.camera_rate", signals.frame_rate_hz, "Hz")
    with tempfile.TemporaryDirectory(prefix="airwatch-") as folder:
        record = f"[record]\ndir = {json.dumps(folder)}\nmin_free_mb = 0\n"
        # In turns, so that the machine's noise falls on both alike.
        runs = [_fly(signals, table, duration_s) for _ in range(rounds) for table in ("", record)]
        (plain_ms, plain_cores), (recorded_ms, recorded_cores) = _medians(runs[::2]), _medians(runs[1::2])
        yield (baseline := figure("recording.latency_p99_without", plain_ms, "ms", "<=", 25))
        if not baseline.met:  # frames are then dropped, and every other figure would flatter
            return
        yield figure("recording.latency_p99_added", recorded_ms - plain_ms, "ms", "<=", 2)
        yield Figure("recording.cpu_added", round(recorded_cores - plain_cores, 3), "cores")

        recording = Recording(max(Path(folder).iterdir()))
        flight_s, taken_s, replay = _replay(recording)
        pictures = [(entry.now_ns, len(entry.stored.data)) for entry in recording.samples()]
        if len(pictures) < 2:
            raise AirwatchError("No alert was raised, so no pixels were timed; try `airwatch demo`.")
        pixel_bytes, pixel_s = sum(size for _, size in pictures), (pictures[-1][0] - pictures[0][0]) / SECOND
        other_mb = (recording.path.stat().st_size - pixel_bytes) / 1e6
        yield Figure("recording.size_without_pixels", round(other_mb * 3600 / flight_s), "MB/h")
        yield figure(
            "recording.alert_pixels", (pixel_bytes - pictures[-1][1]) / 1e6 / pixel_s, "MB/s", "<=", 3
        )
        yield Figure("recording.alert_pictures", round((len(pictures) - 1) / pixel_s, 1), "Hz")
        differing = replay.verdict.snapshots - replay.verdict.identical
        yield figure("recording.snapshots_replayed_otherwise", differing, "snapshots", "<=", 0)
        yield figure("recording.replay_speed", flight_s / taken_s, "x real time", ">=", 5)

        raw_ms, _ = _fly(signals, record + _RAW, duration_s)
        yield Figure("recording.raw_latency_p99_added", round(raw_ms - plain_ms, 2), "ms")
        recording = Recording(max(Path(folder).iterdir()))
        flight_s, taken_s, replay = _replay(recording, ["nose", "radio"])
        yield Figure("recording.raw_size", round(recording.path.stat().st_size / 1e6 / flight_s, 1), "MB/s")
        kept = replay.observed_again.total() / (replay.observations["nose"] + replay.observations["radio"])
        yield Figure("recording.raw_samples_kept", round(100 * kept, 1), "%")
        yield Figure("recording.replay_speed_with_engines", round(flight_s / taken_s, 2), "x real time")


def _with_an_alert(duration_s: int) -> Signals:
    """An aircraft keeps station just behind, so that pixels are written all along."""
    world = SCENARIOS["traffic"]
    radio = render_signals(replace(world, traffic=lambda t_s: [*world.traffic(t_s), _TOO_CLOSE])).iq_block
    blocks = [radio(index) for index in range(round((duration_s + _START_S) * RATED_HZ["radio"]))]
    return replace(prerender(duration_s), iq_block=lambda i: blocks[i] if i < len(blocks) else radio(i))


def _fly(signals: Signals, record_table: str, duration_s: int) -> tuple[float, float]:
    """The 99th percentile of latency, and the cores used."""
    with (
        emulate(signals) as payload,
        start_daemon(payload.sensor_tables + record_table) as (daemon, endpoint),
        Client(endpoint, stale_after_s=5) as client,
    ):
        figures = watch("run", client, daemon.pid, duration_s, RATED_HZ, latency_ms=inf, resident_mb=inf)
        values = {found.name: found.value for found in figures}
    return values["run.latency_p99"], values["run.cpu"]


def _medians(runs: list[tuple[float, float]]) -> list[float]:
    return [median(column) for column in zip(*runs, strict=True)]


def _replay(recording: Recording, engines: Sequence[str] = ()) -> tuple[float, float, Replay]:
    """The flight's seconds, and the processor's from the first entry on. A replay has one thread."""
    with flight_config(recording.flight, recording.path) as config:
        replay = Replay(recording, config, engines=engines)
        entries = replay.run()
        next(entries)
        start_s = time.process_time()
        end_ns = max(entry.now_ns for entry in entries if isinstance(entry, Stepped))
        return (end_ns - recording.start_ns) / SECOND, time.process_time() - start_s, replay
