"""The CPU that a second of signal costs the whole ADS-B engine, beside Debian's dump1090-mutability."""

import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from airwatch.core.errors import AirwatchError
from airwatch.core.settings.adsb import AdsbSettings
from airwatch.drivers.iq import IqFile
from airwatch.engines.adsb.engine import AdsbEngine
from airwatch.lab.adsb.evaluate import observe
from airwatch.lab.adsb.skies import RATE_HZ, Sky
from airwatch.lab.bench import Figure, figure

_PEER = "dump1090-mutability"
_RECORDINGS = "AIRWATCH_BENCH_IQ"  # u8 files at 2.4 MS/s, listed like PATH, to be looped as one more sky
_ROUNDS = 3


def measure(quick: bool) -> Iterator[Figure]:
    duration_s, peer = 3 if quick else 10, shutil.which(_PEER)
    if not peer:
        print(f"{_PEER} is not installed, so the ADS-B figures stand alone.", file=sys.stderr)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "sky.cu8"
        for name, signal in _skies(duration_s):
            path.write_bytes(signal)
            signal_s = len(signal) / 2 / RATE_HZ
            rounds = [(_ours(path), _theirs(peer, path) if peer else (0, 0)) for _ in range(_ROUNDS)]
            (cpu_s, frames), (peer_cpu_s, peer_frames) = map(min, zip(*rounds, strict=True))
            if peer and name != "crowded":
                yield figure(
                    f"adsb.{name}_cpu", cpu_s / signal_s, "cores", "<=", round(peer_cpu_s / signal_s, 4)
                )
            else:
                yield Figure(f"adsb.{name}_cpu", round(cpu_s / signal_s, 4), "cores")
            yield Figure(f"adsb.{name}_frames", round(frames / signal_s), "Hz")
            if peer:
                yield Figure(f"adsb.{name}_cpu_mutability", round(peer_cpu_s / signal_s, 4), "cores")
                yield Figure(f"adsb.{name}_frames_mutability", round(peer_frames / signal_s), "Hz")


def _skies(duration_s: int) -> Iterator[tuple[str, bytes]]:
    """`busy` decodes to somewhat more frames than real recordings of a busy US sky do. `crowded` has no target."""
    for name, aircraft, frames_per_s in (("quiet", 0, 0), ("busy", 30, 300), ("crowded", 100, 1500)):
        sky = Sky(aircraft, frames_per_s, (4, 26))
        yield name, np.concatenate(list(sky.blocks(duration_s))).tobytes()
    if paths := [Path(text) for text in os.environ.get(_RECORDINGS, "").split(os.pathsep) if text]:
        settings = AdsbSettings(source="-", format="u8")
        loop = np.concatenate([sample.data for path in paths for sample in IqFile(path, settings).samples()])
        yield "recorded", np.resize(loop, (duration_s * RATE_HZ, 2)).tobytes()


def _ours(path: Path) -> tuple[float, int]:
    """CPU seconds from the file to reports, and the frames decoded."""
    settings = AdsbSettings(source=str(path))
    engine, start_s = AdsbEngine(settings), time.process_time()
    blocks = (sample.data for sample in IqFile(path, settings).samples())
    frames = sum(len(heard.frames) for heard in observe(engine, blocks))
    return time.process_time() - start_s, frames


def _theirs(peer: str, path: Path) -> tuple[float, int]:
    """The same of the peer, less its start-up."""
    (cpu_s, frames), (idle_s, _) = _run(peer, path), _run(peer, Path(os.devnull))
    return cpu_s - idle_s, frames


def _run(peer: str, path: Path) -> tuple[float, int]:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    result = subprocess.run(
        [peer, "--ifile", path, "--raw", "--mlat", "--fix"], capture_output=True, check=False
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if result.returncode:
        raise AirwatchError(f"{peer} exited with status {result.returncode}; check that it runs on its own.")
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, result.stdout.count(b";")
