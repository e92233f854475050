"""The server, through its port."""

import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from urllib.parse import urlsplit

import aiohttp
import cv2
import numpy as np
import pytest

from airwatch.cli.web import web as web_command
from airwatch.client import Client
from airwatch.core.errors import AirwatchError, InputError
from airwatch.core.messages import Coverage, Detections, Tracks
from airwatch.core.messages.detections import Point
from airwatch.core.ranging import DepthLens, new_depth_sample
from airwatch.core.settings.web import WebSettings
from airwatch.lab.web import track_at, usage, web_server
from airwatch.outputs.web.access import Gate, listen
from airwatch.outputs.web.feed import Look
from airwatch.outputs.web.frames import marks, to_jpeg
from airwatch.outputs.web.server import FULL, MAX_STRANGERS, MAX_VIEWERS, NO_CAMERA, WRONG_TOKEN
from support import running_daemon
from web_rig import Web, eventually, scripted_daemon


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with (
        scripted_daemon(tmp_path_factory.mktemp("web")) as script,
        web_server(script.endpoint) as (script.server, script.url),
    ):
        yield script


@pytest.fixture
def script(served):
    served.reset()
    return served


@pytest.fixture
def web(script):
    with closing(Web(script.url)) as web:
        yield web


def connect(url):
    return socket.create_connection(("127.0.0.1", urlsplit(url).port), timeout=60)


def child_of(process):
    tasks = Path(f"/proc/{process.pid}/task").glob("*/children")
    return int("".join(task.read_text() for task in tasks).strip() or 0)


def test_it_only_reads_and_only_its_own_files(web):
    status, headers = web.request()
    policy = headers["Content-Security-Policy"]
    assert status == 200 and "default-src 'none'" in policy and "unsafe" not in policy
    assert web.request("main.js")[1]["Content-Type"].startswith("text/javascript")
    assert [web.request("", method)[0] for method in ("POST", "PUT", "DELETE")] == [405] * 3
    assert [web.request(path)[0] for path in ("server.py", "..%2Fserver.py", "page/main.js")] == [404] * 3


def test_another_site_gets_nothing(web):
    assert web.request(Host="localhost:9")[0] == 200  # through a tunnel
    assert web.request(Host="elsewhere.example")[0] == 403
    for origin in ("http://elsewhere.example", "http://127.0.0.1:1", "null"):
        with pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
            web.viewer(Origin=origin)
    assert web.viewer(Origin=web.url.removesuffix("/")).snapshot()


def test_which_names_it_answers_to(tmp_path):
    local = Gate(WebSettings())
    wide = Gate(WebSettings(bind="0.0.0.0:1", token_file=tmp_path / "token", hosts=("Payload.example",)))
    for host, expected in {
        "127.0.0.1:8556": (True, True),
        "[::1]:8556": (True, True),
        "LOCALHOST.": (True, True),
        "192.0.2.7:8556": (False, True),
        "payload.example:8556": (False, True),
        "localhost.elsewhere.example": (False, False),
        "127.0.0.1.elsewhere.example": (False, False),
        "elsewhere.example@localhost": (False, False),
        "": (False, False),
    }.items():
        assert (local.knows_host(host), wide.knows_host(host)) == expected, host


def test_settings_that_would_leak_or_mean_nothing_are_refused():
    assert WebSettings().address == WebSettings(bind="http://localhost:8556/").address == ("127.0.0.1", 8556)
    assert WebSettings(bind="[::1]:80").address == ("::1", 80)
    for wrong in ({"bind": "0.0.0.0:80"}, {"bind": "[::]:80"}, {"hosts": ("proxy.example",)}):
        with pytest.raises(ValueError, match="needs a token"):
            WebSettings(**wrong)
    for bind in ("8556", "127.0.0.1", ":8556", "127.0.0.1:99999", "tcp://127.0.0.1:1"):
        with pytest.raises(ValueError, match="an IP address and a port"):
            WebSettings(bind=bind)
    with pytest.raises(InputError, match=r"--bind .* 127\.0\.0\.1:8556"):
        web_command(bind="8556")


def test_a_taken_port_is_named(script):
    with pytest.raises(AirwatchError, match="in use"):
        listen(WebSettings(bind=script.url))


def test_token_files_as_people_save_them(tmp_path):
    settings = WebSettings(token_file=tmp_path / "token")
    settings.token_file.write_bytes(b"\xef\xbb\xbf correct-horse-battery \r\n")
    assert Gate(settings).knows_token("correct-horse-battery")
    assert not any(map(Gate(settings).knows_token, ("", "correct-horse-batter", "ü" * 21)))
    for text in ("", "\n", "short"):
        settings.token_file.write_text(text)
        with pytest.raises(InputError):
            Gate(settings)


def test_a_viewer_gets_the_picture_and_a_frame_with_its_own_marks(web):
    viewer = web.viewer()
    (track,) = viewer.snapshot()["tracks"]
    assert (track["callsign"], track["position_ned_m"]) == ("TEST1", [0, 1500, -300])
    assert web.viewer("feed/radio").ask()[0] == NO_CAMERA
    camera = web.viewer("feed/nose")
    head, jpeg = eventually(lambda: (answer := camera.ask())[1] and answer[0]["marks"] and answer)
    picture = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_GRAYSCALE)
    assert picture.shape == (48, 64) and picture[:, :8].mean() < 40 and picture[:, -8:].mean() > 215
    assert head["marks"] == [{"box": [0.25, 0.25, 0.125, 0.125], "label": "bird", "cued": False}]


def test_frames_go_on_without_marks_when_their_engine_hangs(script, web):
    viewer = web.viewer()
    viewer.snapshot()
    camera = web.viewer("feed/nose")
    eventually(lambda: camera.ask()[0].get("marks"))
    script.unexamined = True
    eventually(lambda: (answer := camera.ask())[1] and answer[0]["marks"] is None)
    script.unexamined = False
    eventually(lambda: camera.ask()[0].get("marks"))


def test_a_ring_is_open_only_while_someone_looks(script, web):
    def attached():
        return script.ring.path.name in Path(f"/proc/{script.server.pid}/maps").read_text()

    viewer = web.viewer()
    viewer.snapshot()
    eventually(lambda: not attached())
    camera = web.viewer("feed/nose")
    eventually(lambda: camera.ask()[1])
    assert attached()
    camera.close()
    eventually(lambda: not attached())


def test_another_daemons_ring_of_the_same_name_is_not_shown(script, web):
    script.skew_ns, script.daemon.run_id = 1000, "elsewhere"
    viewer = web.viewer()
    eventually(lambda: viewer.snapshot()["run_id"] == "elsewhere")
    camera = web.viewer("feed/nose")
    assert [camera.ask()[1] for _ in range(2)] == [b""] * 2
    script.ring_name = str(script.ring.path)
    eventually(lambda: "no pictures" in (camera.ask()[0]["problem"] or ""))


def test_a_depth_map_is_shown_with_its_drones_in_place():
    data, depth_m = new_depth_sample(100, 200, DepthLens(100, 100, 99.5, 49.5, 0.12))
    depth_m[...], depth_m[:, 100:150], depth_m[:, 150:] = np.nan, 30, 2
    picture = cv2.imdecode(np.frombuffer(to_jpeg(data, "depth"), np.uint8), cv2.IMREAD_GRAYSCALE)
    assert picture.shape == (100, 200) and picture[50, 50] + 30 < picture[50, 125] < picture[50, 175] - 100
    drone = Point(position_body_m=(-5, 10, 0), covariance_m2=((1, 0, 0),) * 3, label="drone")
    look = Look(
        Detections(t_ns=0, sensor="side", state="ok", frame=0, detections=[], points=[drone]),
        Coverage(sensor="side", kind="depth", state="ok", mount_rad=(0, 0, np.pi / 2)),
    )
    (((x, y, width, height), label, _),) = marks(data, "depth", look)
    assert (x + width / 2, y + height / 2, label) == (pytest.approx(0.75), pytest.approx(0.5), "drone 11.2 m")


def test_viewers_and_idle_connections_are_bounded(script, web):
    def admitted():
        viewer = web.viewer()
        return viewer.ask()[0] != FULL and viewer

    viewers = [eventually(admitted) for _ in range(MAX_VIEWERS)]
    assert web.viewer().ask()[0] == FULL
    with ExitStack() as held:
        idle = [held.enter_context(connect(script.url)) for _ in range(MAX_STRANGERS)]
        assert web.request()[0] == 200  # by now the server has taken them all in
        assert web.request()[0] == 200 and idle[0].recv(1) == b""
    assert all(viewer.snapshot() for viewer in viewers[:2])
    viewers[0].close()
    eventually(admitted)


def test_the_token_guards_every_socket_and_is_never_shown(script, tmp_path):
    with (
        web_server(script.endpoint, "--token-file", tmp_path / "token") as (server, url),
        closing(Web(url)) as web,
    ):
        token = (tmp_path / "token").read_text().strip()
        assert (tmp_path / "token").stat().st_mode & 0o777 == 0o600
        assert web.viewer(token=token).snapshot()
        for path in ("feed", "feed/nose", "feed/radio"):
            assert [web.viewer(path, wrong).ask()[0] for wrong in ("", token[:-1])] == [WRONG_TOKEN] * 2
        with connect(url) as line:
            line.sendall(f"{token} is no request\r\n\r\n".encode())
            assert b"400" in line.recv(100)
        seen = b"".join(Path(f"/proc/{server.pid}/{name}").read_bytes() for name in ("cmdline", "environ"))
        assert token.encode() not in seen
        server.terminate()
        assert (server.wait(), server.stderr.read()) == (0, "")


def test_a_child_server_is_humble_comes_back_and_dies_with_its_parent(script, monkeypatch):
    monkeypatch.setenv("AIRWATCH_KEY", "aircraft.key")  # for some other daemon
    program = (
        "import sys; from airwatch.outputs.web.process import *\n"
        "with serve_in_child(WebSettings(bind='127.0.0.1:0'), sys.argv[1]) as url:\n"
        "    print(url, {'aiohttp', 'cv2'} & set(sys.modules), flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", program, script.endpoint], **pipes) as parent:
        url, loaded = parent.stdout.readline().split(maxsplit=1)
        assert loaded.strip() == "set()"
        os.kill(first := eventually(lambda: child_of(parent)), signal.SIGKILL)
        with closing(Web(url)) as web:
            assert web.viewer().snapshot() and child_of(parent) != first
        assert os.getpriority(os.PRIO_PROCESS, child_of(parent)) == max(os.nice(0), 10)
        assert b"aircraft.key" not in Path(f"/proc/{child_of(parent)}/environ").read_bytes()
        parent.kill()
        assert parent.stdout.read() == ""  # the child holds this pipe too


def flood_and_stall(url):
    """A viewer that asks and asks, and never reads."""
    line = connect(url)
    line.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    line.sendall(
        b"GET /feed HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
        b"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"
    )
    assert b" 101 " in line.recv(200)
    line.sendall(b"\x81\x80\0\0\0\0" * 2000)
    return line


@pytest.mark.parametrize("snapshots", [12, pytest.param(600, marks=pytest.mark.soak)])
def test_a_stalled_browser_delays_no_one_and_skips_to_the_newest(tmp_path, snapshots):
    tables = (
        '[sensors.pose]\nkind = "ins"\nsource = "fixed"\nlat_deg = 47\nlon_deg = 8\nalt_ellipsoid_m = 500\n'
    )
    with running_daemon(tmp_path, f'{tables}[web]\nbind = "127.0.0.1:0"\n') as daemon, ExitStack() as held:
        daemon.wait_for(Tracks)
        url, server = re.search(r"http://\S+/", daemon.log)[0], eventually(lambda: child_of(daemon.process))
        web = held.enter_context(closing(Web(url)))
        stalled, lively = web.viewer(), web.viewer()
        before, memory_mb = stalled.snapshot()["seq"], usage(server)[1]
        with flood_and_stall(url), Client(daemon.endpoint, ["tracks"], stale_after_s=60) as subscriber:
            numbers, deadline = [lively.snapshot()["seq"]], before + snapshots
            while numbers[-1] < deadline:
                numbers.append(lively.snapshot()["seq"])
                assert subscriber.receive().missed == 0
            assert usage(server)[1] < memory_mb + 5
        if snapshots > 200:  # it has been dropped, as a browser finds when it wakes
            assert stalled.ask()[1] is None
            stalled = web.viewer()
        assert stalled.snapshot()["seq"] >= numbers[-1]


@pytest.mark.soak
def test_a_viewer_that_never_reads_a_full_sky_is_dropped(script, web):
    script.tracks = [track_at(n, (n, 1000, 0)) for n in range(1000)]
    lively = web.viewer()
    for _ in range(30):
        lively.snapshot()
    memory_mb = usage(script.server.pid)[1]
    with flood_and_stall(script.url) as line:
        for _ in range(250):
            lively.snapshot()
            assert usage(script.server.pid)[1] < memory_mb + 10
        with pytest.raises(ConnectionError):
            for _ in range(100):
                line.sendall(b"\x81\x80\0\0\0\0")
                lively.snapshot()
