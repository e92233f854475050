"""For trying the web page: a real browser, and a publisher of made-up traffic."""

import math
import os
import secrets
import shutil
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from airwatch.core.clock import now_ns
from airwatch.core.errors import AirwatchError
from airwatch.core.geometry import angles_from_direction, as_vector
from airwatch.core.messages import Message, Mode, Track
from airwatch.outputs.publisher import Publisher

_OFFLINE = (
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
)


def missing_browser() -> str | None:
    """What to install, if anything."""
    if find_spec("playwright") is None:
        return "no browser driver: pip install playwright"
    return None if _chromium() else "no browser: apt install chromium"


def _chromium() -> str | None:
    return shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")


@contextmanager
def open_browser() -> Iterator[Any]:
    """The system's own Chromium, under Playwright, which then needs no download."""
    from playwright.sync_api import sync_playwright

    with (
        sync_playwright() as driver,
        closing(driver.chromium.launch(executable_path=_chromium(), args=_OFFLINE)) as browser,
    ):
        yield browser


@contextmanager
def web_server(endpoint: str, *options: object) -> Iterator[tuple[subprocess.Popen[str], str]]:
    """`airwatch web`, by default on a free port of loopback, and the page's address."""
    command = [sys.executable, "-P", "-m", "airwatch", "web", "--connect", endpoint, *map(str, options)]
    command += [] if "--bind" in options else ["--bind", "127.0.0.1:0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert server.stderr
            if "http://" not in (line := server.stderr.readline()):
                raise AirwatchError(f"The page's server did not start: {line}")
            yield server, line[line.index("http://") :].split()[0]
        finally:
            server.kill()


class StandIn:
    """Publishes, as a daemon would, whatever `compose` gives for each moment."""

    def __init__(self, endpoint: str, compose: Callable[[int], Iterable[Message]], rate_hz: float) -> None:
        self.compose, self.run_id = compose, secrets.token_hex(8)
        self.mode: Mode = "live"
        self.sequence = Counter[str]()
        self._publisher, self._period_s, self._stop = Publisher(endpoint), 1 / rate_hz, threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._stop.set()
        self._thread.join()
        self._publisher.close()

    def _run(self) -> None:
        while not self._stop.wait(self._period_s - time.monotonic() % self._period_s):
            for message in self.compose(now_ns()):
                message.run_id, message.mode = self.run_id, self.mode
                message.seq = self.sequence[message.topic]
                self._publisher.send(message)
                self.sequence[message.topic] += 1


def track_at(number: int, position_ned_m: Any, velocity_ned_mps: Any = (0, 0, 0)) -> Track:
    """An aircraft heard by ADS-B, with the fields that the tracker fills."""
    azimuth_rad, elevation_rad = angles_from_direction(np.asarray(position_ned_m, float))
    spread = ((101.3, 0.2, 0.1), (0.2, 99.1, 0.3), (0.1, 0.3, 230.7))
    return Track(
        id=number,
        sources=["adsb"],
        age_s=0.4,
        label="airplane",
        icao=f"{0x4B0000 + number:06X}",
        address=f"{0x4B0000 + number:06X}",
        callsign=f"TEST{number}",
        link="adsb",
        frame="ned",
        azimuth_rad=azimuth_rad,
        elevation_rad=elevation_rad,
        bearing_sigma_rad=0.003,
        range_m=math.hypot(*position_ned_m),
        range_sigma_m=10.0,
        position_ned_m=as_vector(position_ned_m),
        velocity_ned_mps=as_vector(velocity_ned_mps),
        position_covariance_m2=spread,
        velocity_covariance_m2ps2=spread,
        altitude_datum="ellipsoid",
        lat_deg=47.0,
        lon_deg=8.0,
    )


def usage(pid: int) -> tuple[float, float]:
    """A process's processor seconds so far, and its resident megabytes."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    ticks, pages = int(fields[11]) + int(fields[12]), int(fields[21])
    return ticks / os.sysconf("SC_CLK_TCK"), pages * os.sysconf("SC_PAGE_SIZE") / 1e6
