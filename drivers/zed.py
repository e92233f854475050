"""A ZED through Stereolabs' SDK, live or from an SVO file.

The SDK can hang while holding the GIL, or crash, so it runs in a child process (`zed_capture`).
For each line that the child reads, it writes one depth map to a ring and answers with a line:
`frame`, `end`, or what went wrong.
"""

import secrets
import select
import subprocess
import sys
import threading
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from airwatch.core.clock import SECOND, now_ns, utc_offset_ns
from airwatch.core.errors import DeviceError, InputError
from airwatch.core.files import check_readable
from airwatch.core.ranging import depth_sample_bytes
from airwatch.core.ring import RingReader, ring_path
from airwatch.core.samples import Sample
from airwatch.core.settings.ranging import DepthSourceSettings
from airwatch.drivers.base import BlockingSource, FileSource, Link
from airwatch.drivers.stereo_calibration import ZED_SIZES

_FRAME_PATIENCE_NS = 10 * SECOND


def _opening_ns(settings: DepthSourceSettings) -> int:
    """The first use of a neural mode optimises its network for the GPU."""
    return (1200 if settings.zed_depth_mode.startswith("NEURAL") else 30) * SECOND


class ZedCamera(BlockingSource):
    def __init__(self, settings: DepthSourceSettings) -> None:
        serial = settings.source.partition(":")[2]
        if settings.resolution not in ZED_SIZES or (serial and not serial.isdecimal()):
            raise InputError(
                f"A ZED needs source zed or zed:SERIAL, and one of {', '.join(ZED_SIZES)} as `resolution`."
            )
        width, height = ZED_SIZES[settings.resolution]
        self._settings, self.opening_ns = settings, _opening_ns(settings)
        self.slot_bytes, self.period_ns = depth_sample_bytes(width, height), round(SECOND / settings.rate_hz)

    def read_until_stopped(self, link: Link, stop: threading.Event) -> None:
        for sample in _capture(self._settings, stop):
            # The SDK stamps with the wall clock, which may just have stepped.
            t_ns = sample.t_ns - utc_offset_ns()
            link.put(t_ns if 0 <= now_ns() - t_ns < SECOND else now_ns(), sample.data)


class SvoFile(FileSource):
    def __init__(self, path: Path, settings: DepthSourceSettings) -> None:
        check_readable(path)
        self._settings, self.period_ns = settings, round(SECOND / settings.rate_hz)
        with closing(self.samples()) as samples:
            if (first := next(samples, None)) is None:
                raise InputError(f"{path} holds no frames; give another recording.")
        self.slot_bytes = first.data.nbytes

    def samples(self) -> Generator[Sample, None, None]:
        start_ns = None
        try:
            for sample in _capture(self._settings, threading.Event()):
                start_ns = sample.t_ns if start_ns is None else start_ns
                yield sample._replace(t_ns=sample.t_ns - start_ns)
        except DeviceError as error:
            raise InputError(f"{self._settings.source}: {error}") from None


def _capture(settings: DepthSourceSettings, stop: threading.Event) -> Iterator[Sample]:
    """Depth maps from a child, which is killed when this ends."""
    name = f"airwatch-zed-{secrets.token_hex(8)}"
    options = (name, settings.source, settings.resolution, settings.zed_depth_mode, str(settings.rate_hz))
    command = [sys.executable, "-m", "airwatch.drivers.zed_capture", *options]
    with ExitStack() as held:
        held.callback(ring_path(name).unlink, missing_ok=True)
        child = held.enter_context(
            subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        )
        held.callback(child.kill)
        if _answer(child, stop, _opening_ns(settings)) != "open":
            return
        ring = held.enter_context(RingReader(name))
        ring.path.unlink()  # both ends have it mapped, so now no death can leave it behind
        _ask(child)
        while _answer(child, stop, _FRAME_PATIENCE_NS) == "frame":
            sample = ring.read_next()
            _ask(child)
            if sample:
                yield sample


def _ask(child: subprocess.Popen[bytes]) -> None:
    assert child.stdin
    with suppress(BrokenPipeError):  # its answer will tell why
        child.stdin.write(b"\n")


def _answer(child: subprocess.Popen[bytes], stop: threading.Event, patience_ns: int) -> str:
    assert child.stdout
    deadline_ns = now_ns() + patience_ns
    while not stop.is_set():
        if select.select([child.stdout], [], [], 0.1)[0]:
            line = child.stdout.readline().decode(errors="replace").strip()
            if line in ("open", "frame", "end"):
                return line
            raise DeviceError(
                line or f"The ZED SDK crashed (status {child.wait()}); check the SDK and the camera's cable."
            )
        if now_ns() > deadline_ns:
            raise DeviceError("The ZED SDK has hung; check the SDK and the camera's cable.")
    return "end"
