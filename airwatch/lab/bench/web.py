"""The web page: from a snapshot's sending to its drawing in Chromium, and what the server costs."""

import logging
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from typing import Any

import numpy as np

from airwatch.core.clock import SECOND, now_ns
from airwatch.core.messages import Coverage, Detections, Health, Message, SensorHealth, Tracks
from airwatch.core.ring import RingWriter
from airwatch.lab.bench import Figure, figure
from airwatch.lab.web import StandIn, missing_browser, open_browser, track_at, usage, web_server
from airwatch.sim.scenarios import SCENARIOS

log = logging.getLogger(__name__)

_RATE_HZ = 30
_SETTLING_S = 2
# The observer runs once the page has drawn the snapshot, and before the screen next refreshes.
_NOTE_DRAWN = """() => {
    window.drawn = {};
    new MutationObserver(() => { drawn[document.body.dataset.seq] ??= Date.now() + 0.5; })
        .observe(document.body, { attributeFilter: ["data-seq"] });
}"""


class _Payload:
    """One 640x512 thermal camera, and a sky of ADS-B traffic."""

    def __init__(self, ring: RingWriter, count: int) -> None:
        random = np.random.default_rng(0)
        places_m, speeds_mps = random.normal(0, [[(3000, 3000, 300)], [(50, 50, 2)]], (2, count, 3))
        self._tracks = list(map(track_at, range(count), places_m, speeds_mps))
        shade = np.linspace(7000, 8000, 512)[:, None]
        self._frame = (shade + random.normal(0, 4, (512, 640))).astype(np.uint16)
        self._ring, self._own = ring, SCENARIOS["traffic"].ownship(0)
        self.sent_ms: list[float] = []

    def compose(self, t_ns: int) -> Iterator[Message]:
        self._ring.write(t_ns, self._frame)
        if len(self.sent_ms) % 6 == 0:
            camera = SensorHealth(name="nose", kind="thermal", state="ok", ring=self._ring.path.name)
            yield Health(t_ns=t_ns, healthy=True, sensors=[camera], uptime_s=0)
        yield Detections(t_ns=t_ns, sensor="nose", state="ok", frame=len(self.sent_ms), detections=[])
        view = Coverage(
            sensor="nose",
            kind="thermal",
            state="ok",
            frame="ned",
            corners_rad=[(-0.3, 0.2), (0.3, 0.2), (0.3, -0.2), (-0.3, -0.2)],
            searched=["1" * 20] * 9 + ["0" * 20] * 7,
            range_m=3000.0,
        )
        self.sent_ms.append(time.time() * 1e3)
        yield Tracks(
            t_ns=t_ns,
            alerting="full",
            alerting_reasons=[],
            alerts=[],
            advice=None,
            tracks=self._tracks,
            coverage=[view],
            ownship=self._own,
        )


def measure(quick: bool) -> Iterator[Figure]:
    if missing := missing_browser():
        log.warning("The web page is not timed, as there is %s.", missing)
        return
    with open_browser() as browser:
        for count in (10, 1000):
            yield from _measure(browser, count, 3 if quick else 15)


def _measure(browser: Any, count: int, duration_s: float) -> Iterator[Figure]:
    with ExitStack() as held:
        endpoint = f"ipc://{held.enter_context(tempfile.TemporaryDirectory())}/publish"
        ring = held.enter_context(
            RingWriter(f"airwatch-web-{os.getpid()}", slot_bytes=640 * 512 * 2, slots=4)
        )
        payload = _Payload(ring, count)
        held.enter_context(closing(StandIn(endpoint, payload.compose, _RATE_HZ)))
        server, url = held.enter_context(web_server(endpoint))
        idle = _cores(server.pid, _SETTLING_S)
        page = held.enter_context(closing(browser.new_page(viewport={"width": 1180, "height": 820})))
        page.goto(url)
        time.sleep(_SETTLING_S)
        page.evaluate(_NOTE_DRAWN)
        session = page.context.new_cdp_session(page)
        session.send("Performance.enable", {"timeDomain": "threadTicks"})
        cores = _cores(server.pid, duration_s)
        metrics = {each["name"]: each["value"] for each in session.send("Performance.getMetrics")["metrics"]}
        drawn_ms = [*page.evaluate("drawn").items()][1:]  # the first may be an old one, drawn again
        memory_mb = usage(server.pid)[1]
    delays_ms = [at_ms - payload.sent_ms[int(seq)] for seq, at_ms in drawn_ms]
    median_ms, worst_ms = np.percentile(delays_ms, (50, 99)).tolist()
    name = f"web: {count} tracks"
    yield Figure(f"{name}, delay: median", round(median_ms, 1), "ms")
    yield figure(f"{name}, delay: 99th percentile", worst_ms, "ms", "<=", 100)
    yield Figure(f"{name}, pictures drawn", round(len(delays_ms) / duration_s, 1), "Hz")
    yield Figure(
        f"{name}, page's thread for each", round(1e3 * metrics["TaskDuration"] / len(delays_ms), 1), "ms"
    )
    yield Figure(f"{name}, server with one viewer", round(cores, 3), "cores")
    yield Figure(f"{name}, server with none", round(idle, 3), "cores")
    yield Figure(f"{name}, server's memory", round(memory_mb), "MB")


def _cores(pid: int, duration_s: float) -> float:
    before_s, start_ns = usage(pid)[0], now_ns()
    time.sleep(duration_s)
    return (usage(pid)[0] - before_s) / ((now_ns() - start_ns) / SECOND)
