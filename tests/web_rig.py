"""A scripted daemon for the web page, and a viewer that speaks its socket without a browser."""

import asyncio
import json
import time
from contextlib import closing, contextmanager, suppress

import aiohttp
import numpy as np

from airwatch.core.messages import Coverage, Detection, Detections, Health, OwnshipState, SensorHealth, Tracks
from airwatch.core.ring import RingWriter
from airwatch.lab.web import StandIn, track_at
from support import PATIENCE_S

LEVEL = OwnshipState(
    roll_rad=0.0, pitch_rad=0.0, yaw_rad=0.0, lat_deg=47.0, lon_deg=8.0, velocity_ned_mps=(0.0, 0.0, 0.0)
)
AHEAD = [(-0.4, 0.2), (0.4, 0.2), (0.4, -0.2), (-0.4, -0.2)]


class Script:
    """What the daemon says. Tests change its fields while it runs."""

    def __init__(self, ring):
        self.ring = ring
        self.reset()

    def reset(self):
        self.tracks, self.alerts, self.advice, self.own = [track_at(1, (0, 1500, -300))], [], None, LEVEL
        self.alerting, self.reasons, self.state, self.extras = "full", [], "ok", []
        self.silent = self.frozen = self.unexamined = False
        self.ring_name, self.skew_ns = self.ring.path.name, 0
        self.image = np.tile(np.arange(64, dtype=np.uint16) * 10 + 7000, (48, 1))

    def compose(self, t_ns):
        if self.silent:
            return
        camera = SensorHealth(name="nose", kind="thermal", state=self.state, ring=self.ring_name)
        yield Health(t_ns=t_ns, healthy=True, sensors=[camera], uptime_s=1)
        if not self.frozen:
            self.ring.write(t_ns + self.skew_ns, self.image)
        if not self.frozen and not self.unexamined:
            seen = Detection(
                box=(16, 12, 8, 6), label="bird", score=1, direction_body=(1, 0, 0), sigma_rad=0, size_rad=0
            )
            yield Detections(t_ns=t_ns, sensor="nose", state=self.state, frame=0, detections=[seen])
        for extra in self.extras:
            extra.t_ns = t_ns
            yield extra
        view = Coverage(
            sensor="nose",
            kind="thermal",
            state=self.state,
            frame="ned",
            corners_rad=AHEAD,
            searched=["0011", "0011"],  # the sun is on the left
            range_m=3900.0,
        )
        yield Tracks(
            t_ns=t_ns,
            alerting=self.alerting,
            alerting_reasons=self.reasons,
            alerts=self.alerts,
            advice=self.advice,
            tracks=self.tracks,
            coverage=[view],
            ownship=self.own,
        )


@contextmanager
def scripted_daemon(folder):
    with RingWriter(f"airwatch-test-{time.monotonic_ns()}", slot_bytes=64 * 48 * 2) as ring:
        script, endpoint = Script(ring), f"ipc://{folder}/pub"
        with closing(StandIn(endpoint, script.compose, 15)) as script.daemon:
            script.endpoint = endpoint
            yield script


def eventually(look):
    """What `look` gives, once that is true."""
    deadline_s = time.monotonic() + PATIENCE_S / 2
    while not (found := look()):
        assert time.monotonic() < deadline_s, f"never true; the last was {found}"
        time.sleep(0.03)
    return found


class Web:
    """A blocking client of one server."""

    def __init__(self, url):
        self.url, self._runner = url, asyncio.Runner()
        self._session = self.run(self._open())

    async def _open(self):
        return aiohttp.ClientSession(connector=aiohttp.TCPConnector(force_close=True))

    def run(self, job):
        return self._runner.get_loop().run_until_complete(asyncio.wait_for(job, PATIENCE_S))

    def request(self, path="", method="GET", **headers):
        async def fetch():
            async with self._session.request(method, self.url + path, headers=headers) as response:
                return response.status, response.headers

        return self.run(fetch())

    def viewer(self, path="feed", token="", **headers):
        return Viewer(self, self.run(self._session.ws_connect(self.url + path, headers=headers)), token)

    def close(self):
        self.run(self._session.close())
        self._runner.close()


class Viewer:
    def __init__(self, web, socket, token):
        self._web, self.socket, self._next = web, socket, token

    def ask(self):
        """The answer's head and body; or the code that the server closed the socket with, and None."""
        with suppress(ConnectionError):
            self._web.run(self.socket.send_str(self._next))
        self._next, answer = "", self._web.run(self.socket.receive())
        if answer.type != aiohttp.WSMsgType.BINARY:
            return self.socket.close_code, None
        head, _, body = answer.data.partition(b"\n")
        return json.loads(head), body

    def snapshot(self):
        return eventually(lambda: self.ask()[0]["snapshot"])

    def close(self):
        self._web.run(self.socket.close())
