"""`airwatch detect` as users call it, on a small input, a usual one and ten times that, start-up included."""

import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from airwatch.core.arrays import Array
from airwatch.core.errors import AirwatchError
from airwatch.drivers.images import to_colour
from airwatch.lab.bench import Figure, figure
from airwatch.lab.bench.payload import colour_frames, depth_maps
from airwatch.lab.depth.score_maps import ZED_HD
from airwatch.lab.depth.score_scans import simulated_scans
from airwatch.sim.lidar import LIDARS
from airwatch.sim.payload import render_signals
from airwatch.sim.scenarios import SCENARIOS

_TIMES = 10


class _Case(NamedTuple):
    name: str
    arguments: Sequence[str]
    write: Callable[[Path, int], Path]  # so many items into an empty folder
    usual: int


def measure(quick: bool) -> Iterator[Figure]:
    for case in _cases():
        usual = max(case.usual // 4, 2) if quick else case.usual
        _, (small_s, _), (usual_s, usual_mb), (large_s, large_mb) = (  # the first may compile
            _run(case, count) for count in (1, 1, usual, _TIMES * usual)
        )
        name, each_ms = f"detect.{case.name}", 1e3 * (large_s - usual_s) / ((_TIMES - 1) * usual)
        yield Figure(f"{name}.first", round(small_s, 2), "s")
        yield Figure(f"{name}.each_further", round(each_ms, 2), "ms")
        yield Figure(f"{name}.peak_resident", round(large_mb), "MB")
        yield figure(f"{name}.time_growth", large_s / usual_s, "x", "<=", _TIMES)
        yield figure(f"{name}.memory_growth", large_mb / usual_mb, "x", "<=", _TIMES)


def _cases() -> Iterator[_Case]:
    signals = render_signals(SCENARIOS["traffic"])
    counts = [signals.frame(index) for index in range(60)]
    thermal = [
        to_colour(cv2.normalize(frame, np.empty(0), 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)) for frame in counts
    ]
    yield _Case("thermal_video", ["thermal"], partial(_video, thermal), 100)
    for size in ((160, 120), (2048, 1536)):
        resized = [cv2.resize(frame, size) for frame in thermal[:20]]
        yield _Case(f"thermal_video_{size[0]}", ["thermal"], partial(_video, resized), 20)
    yield _Case("thermal_stills", ["thermal"], partial(_files, counts[:4], ".png"), 20)
    yield _Case("horizon_video", ["horizon"], partial(_video, thermal), 100)
    yield _Case("visible_video", ["visible"], partial(_video, colour_frames("eye", (1280, 720), 0)), 40)
    yield _Case("smoke_video", ["smoke"], partial(_video, colour_frames("belly", (1920, 1080), -30)), 10)
    lens = ",".join(map(str, ZED_HD.lens[:4]))
    yield _Case("depth_maps", ["depth", "--intrinsics", lens], partial(_files, depth_maps(), ".npy"), 20)
    scans = [scan for scan, _ in simulated_scans(LIDARS[128], 4, np.random.default_rng(3))]
    yield _Case("lidar_scans", ["lidar"], partial(_files, scans, ".npy"), 20)
    blocks = [signals.iq_block(index) for index in range(37)]
    yield _Case("adsb_seconds", ["adsb"], partial(_capture, np.concatenate(blocks)), 8)


def _video(frames: list[Array], folder: Path, count: int) -> Path:
    """To and fro, so that it has no cut."""
    path = folder / "clip.mp4"
    video = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), 30, frames[0].shape[1::-1])
    for frame in islice(cycle(frames + frames[-2:0:-1]), count):
        video.write(frame)
    video.release()
    return path


def _files(arrays: list[Array], suffix: str, folder: Path, count: int) -> Path:
    paths = [folder / f"{index:05}{suffix}" for index in range(count)]
    for index, path in enumerate(paths):
        if index >= len(arrays):
            path.hardlink_to(paths[index % len(arrays)])
        elif suffix == ".npy":
            np.save(path, arrays[index])
        else:
            cv2.imwrite(str(path), arrays[index])
    return folder


def _capture(second: Array, folder: Path, count: int) -> Path:
    path = folder / "capture.cu8"
    with path.open("wb") as file:
        file.writelines([second.tobytes()] * count)
    return path


def _run(case: _Case, count: int) -> tuple[float, float]:
    """Seconds, and peak megabytes. The kernel's own account of a child would count this process's memory too."""
    with tempfile.TemporaryDirectory(prefix="airwatch-") as folder:
        command = [sys.executable, "-P", "-m", "airwatch", "detect", *case.arguments, "--json"]
        command.append(str(case.write(Path(folder), count)))
        start_s, peaks_kb = time.monotonic(), [0]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
            while child.poll() is None:
                with suppress(OSError):
                    status = Path(f"/proc/{child.pid}/status").read_text()
                    peaks_kb += map(int, re.findall(r"VmHWM:\s*(\d+)", status))
                time.sleep(0.005)
        if child.returncode:
            raise AirwatchError(f"`airwatch detect {case.arguments[0]}` failed; run it by hand to see why.")
        return time.monotonic() - start_s, peaks_kb[-1] * 1024 / 1e6
