"""The page, in a real Chromium. One browser and one page serve all these tests."""

import base64
import math
import re
import signal
from contextlib import closing

import cv2
import numpy as np
import pytest
from msgspec.structs import replace

from airwatch.core.camera import Camera
from airwatch.core.geometry import angles_from_direction
from airwatch.core.messages import Advice, Alert, Landing, Leader, OwnshipState, Site, Track
from airwatch.lab.web import missing_browser, open_browser, track_at, web_server
from web_rig import LEVEL, eventually, scripted_daemon

pytestmark = pytest.mark.skipif(bool(missing_browser()), reason=missing_browser() or "")

LANDSCAPE, PORTRAIT = {"width": 1024, "height": 700}, {"width": 768, "height": 950}
RED, SEARCHED = [200, 0, 22], [201, 236, 255]


class Page:
    def __init__(self, browser, url):
        self.tab, self.complaints, self.requests = browser.new_page(viewport=LANDSCAPE), [], []
        self.tab.set_default_timeout(60_000)
        self.tab.on("pageerror", lambda error: self.complaints.append(error.stack))
        self.tab.on("console", lambda line: "WebSocket" in line.text or self.complaints.append(line.text))
        self.tab.on("request", lambda request: self.requests.append(request.url))
        self.tab.goto(url)

    def text(self, selector):
        """What can be seen of it."""
        script = (
            "s => [...document.querySelectorAll(s)].filter(e => e.checkVisibility()).map(e => e.innerText)"
        )
        return re.sub(r"\s+", " ", " ".join(self.tab.evaluate(script, selector)))

    def shows(self, selector, *words):
        def all_there():
            self.last = self.text(selector)
            return all(word in self.last for word in words)

        try:
            eventually(all_there)
        except AssertionError:
            pytest.fail(f"{selector} shows {self.last!r}, not {words}; {self.complaints}")

    def colour(self, azimuth_deg, share):
        """On the traffic display, at an angle from its top and a share of its radius."""
        script = """([angle, share]) => {
            const scope = document.getElementById("scope"), [x, y] = [scope.width / 2, scope.height / 2];
            const r = share * (Math.min(x, y) - 30);
            const at = [x + r * Math.sin(angle), y - r * Math.cos(angle)];
            return [...scope.getContext("2d").getImageData(...at, 1, 1).data];
        }"""
        return self.tab.evaluate(script, [math.radians(azimuth_deg), share])[:3]

    def run(self, module, body, argument=None):
        """JavaScript, with one of the page's modules as `m`."""
        return self.tab.evaluate(
            f"async (a) => {{ const m = await import('/{module}.js'); {body} }}", argument
        )

    def close(self):
        self.tab.close()


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    with (
        scripted_daemon(tmp_path_factory.mktemp("web")) as script,
        web_server(script.endpoint) as (script.server, script.url),
        open_browser() as script.browser,
    ):
        yield script, Page(script.browser, script.url)


@pytest.fixture
def script(rig):
    rig[0].reset()
    rig[0].daemon.mode = "live"
    return rig[0]


@pytest.fixture
def page(rig, script):
    page = rig[1]
    page.shows("#alerting, #conflicts", "LIVE · ALERTING FULL", "No conflict among 1 track")
    yield page
    complaints, page.complaints = [line for line in page.complaints if "willReadFrequently" not in line], []
    assert complaints == []
    assert all(url.startswith(script.url) for url in page.requests)


def warning(track_id=1, **fields):
    facts = {
        "azimuth_rad": math.pi / 2,
        "range_m": 2000.0,
        "time_to_closest_s": 12.0,
        "horizontal_miss_m": 40.0,
    }
    return Alert(track_id=track_id, level=3, **facts | fields)


def test_an_alert_is_in_its_place_with_its_advice_and_outlives_its_track(script, page):
    script.tracks, script.alerts = [track_at(1, (0, 2000, -30))], [warning(callsign="TEST1")]
    script.advice = Advice(
        action="manoeuvre", heading_rad=-0.7, turn_rad=-0.7, speed_mps=15.0, climb_mps=2.0, searched=False
    )
    page.shows("#conflicts", "WARNING TEST1 3 o\u2019clock, 2 km", "passes 40 m off in 12 s")
    page.shows(".advice", "Turn left to 320°, climb 2.0 m/s", "NOT SEARCHED")
    page.shows("#traffic", "TEST1 ADS-B 090° 2 km +30 m")
    eventually(lambda: page.colour(90, 0.5) == RED)
    script.own = OwnshipState(roll_rad=0.0, pitch_rad=0.0, yaw_rad=math.pi)
    script.tracks, script.alerts = [], [warning(stale=True)]
    page.shows("#conflicts", "9 o\u2019clock", "NOT SEEN NOW")
    eventually(lambda: page.colour(270, 0.5) == RED != page.colour(90, 0.5))


def test_a_bearing_is_a_wedge_and_what_has_no_place_is_counted(script, page):
    bearing = Track(id=2, sources=["thermal"], age_s=0, frame="ned", azimuth_rad=-1.0, elevation_rad=0.0)
    script.tracks = [bearing, Track(id=3, sources=["adsb"], age_s=0, address="4B0003")]
    script.alerts = [warning(2, basis="bearing", azimuth_rad=-1.0, range_m=None, horizontal_miss_m=None)]
    page.shows("#conflicts, #unplaced", "no range", "1 not placed")
    eventually(lambda: all(page.colour(-57.3, share)[1] < 60 for share in (0.3, 0.6, 0.75)))
    assert page.colour(-45, 0.3)[1] > 150


def test_only_searched_sky_looks_searched(script, page):
    script.tracks = []
    page.shows("#conflicts, #legend", "may not be empty", "Searched, to 3.9 km", "no ADS-B")
    eventually(lambda: page.colour(10, 0.7) == SEARCHED)
    assert SEARCHED not in [page.colour(azimuth, 0.7) for azimuth in (-10, 30, 170)]
    script.state, script.alerting, script.reasons = "blind", "unavailable", ["nose is blind: covered"]
    page.shows("#conflicts", "Conflicts cannot be judged", "nose is blind: covered")
    page.shows(".camera, #legend", "BLIND", "Nothing searched")
    assert page.colour(10, 0.7) != SEARCHED


def test_the_controls(script, page):
    def tap(*selectors):
        for selector in selectors:
            page.tab.dispatch_event(selector, "click")

    script.own, script.tracks = replace(LEVEL, yaw_rad=math.pi / 2), [track_at(1, (0, 1000, 0), (30, 0, 0))]
    script.alerts = [warning()]
    page.shows("#range, #conflicts", "4 km", "12 o\u2019clock")
    tap("#zoom-in", "#orientation", "#theme", "#sound", "#traffic [data-track]")
    page.shows("body", "North up", "Day", "Sound on", "30 m/s towards 000°")
    eventually(lambda: page.text("#range") == "2 km" and page.colour(90, 0.5) == RED)
    tap("#auto-range", "#orientation", "#theme", "#sound", "#traffic [data-track]")
    eventually(lambda: page.text("#range") == "4 km" and page.colour(0, 0.25) == RED)


def test_demos_and_replays_say_so(script, page):
    assert page.text("#mode") == ""
    for mode in ("demo", "replay"):
        script.daemon.mode = mode
        page.shows("#mode", mode.upper(), "not the sky outside")
        assert mode.upper() in page.tab.title() and "LIVE" not in page.text("header")


def test_outside_text_stays_text(script, page):
    markup = "<img src=x onerror=alert(1)><script>alert(1)</script>"
    script.tracks[0].callsign, script.alerts = markup, [warning(callsign="\u202e<b>A\n" + "W" * 999)]
    script.reasons = [markup]
    page.shows("#traffic", "<img src=x onerr…")
    page.shows("#conflicts", "WARNING ?<b>A?WWW", "3 o\u2019clock")
    page.shows("#health", markup)
    assert page.tab.locator("body img, body script, .name b").count() == 0


def test_a_silent_daemon_blanks_the_page_and_a_new_one_brings_it_back(script, page):
    script.alerts = [warning(callsign="TEST1")]
    page.shows("#conflicts", "WARNING")
    script.silent = True
    page.shows("#no-data", "NO DATA", "Traffic is unknown", script.endpoint)
    page.shows("#conflicts", "Last known: WARNING for TEST1")
    assert page.text("#traffic, #health, .flag") == "NO DATA Health NO DATA Traffic NO DATA"
    assert page.tab.title().startswith("NO DATA")
    script.daemon.run_id, script.silent = "the next run", False
    page.shows("header", "ALERTING FULL", "Daemon restarted")
    eventually(lambda: page.text("#no-data, .flag") == "")


def test_a_hung_server_is_told_from_a_silent_daemon(script, page):
    script.server.send_signal(signal.SIGSTOP)
    try:
        page.shows("#no-data", "The server does not answer")
    finally:
        script.server.send_signal(signal.SIGCONT)
    page.shows("header", "ALERTING FULL", "Gap of")


def test_one_frozen_camera_is_flagged_even_if_the_daemon_calls_it_well(script, page):
    eventually(lambda: page.text(".camera") and page.text(".flag") == "")
    script.frozen = True
    page.shows(".flag, #alerting", "FROZEN", "ALERTING FULL")


def test_a_hung_page_covers_itself_and_then_skips_to_the_newest(script, page):
    """The screen is watched from outside, since nothing in the page runs."""
    session, screens = page.tab.context.new_cdp_session(page.tab), []

    def keep(frame):
        screens.append(
            cv2.imdecode(np.frombuffer(base64.b64decode(frame["data"]), np.uint8), cv2.IMREAD_COLOR)
        )
        session.send("Page.screencastFrameAck", {"sessionId": frame["sessionId"]})

    session.on("Page.screencastFrame", keep)
    session.send("Page.startScreencast", {"maxWidth": 128})
    eventually(lambda: page.text("header") and screens)
    hang = """() => new Promise((done) => {
        const before = Number(document.body.dataset.seq), end = Date.now() + 3000;
        while (Date.now() < end);
        new MutationObserver((_, observer) => {
            if (document.body.dataset.feed !== "current") return;
            observer.disconnect();
            done([before, Number(document.body.dataset.seq)]);
        }).observe(document.body, { attributes: true });
    })"""
    before, after = page.tab.evaluate(hang)
    session.detach()
    assert after - before > 15  # what waited in its socket was never shown as current
    brightness = [screen[:, 90:].mean() for screen in screens]  # of the panels, which NO DATA leaves light
    assert min(brightness) < 80 < 120 < max(brightness)
    page.shows("header", "Gap of", "skipped")


def test_the_leader_and_the_landing_site_and_their_silence(script, page):
    leader = Leader(
        t_ns=0, state="coasting", following=True, reason="not seen", range_m=12.0, range_source="depth"
    )
    site = Site(
        id=1,
        lat_deg=47.001,
        lon_deg=8.0,
        sigma_m=(9, 3, 2),
        ellipse_m=(9, 3),
        position_ned_m=(300, 300, 100),
        ground="flat",
        wind_from_rad=-math.pi / 2,
        approach_heading_rad=-math.pi / 2,
        age_s=40,
        sightings=9,
    )
    script.extras = [leader, Landing(t_ns=0, state="unavailable", reason="belly is blind", sites=[site])]
    page.shows("#leader", "COASTING HOLD not seen", "12 m")
    page.shows("#landing", "UNAVAILABLE belly is blind", "045°, 424 m", "from 270°", "40 s ago")
    script.extras = []
    page.shows("#leader, #landing", "Leader NO DATA", "Landing site NO DATA")


@pytest.mark.parametrize("size", [PORTRAIT, LANDSCAPE])
def test_on_a_tablet_the_alert_and_the_display_are_whole_and_an_alert_uncovers_it(script, page, size):
    page.tab.set_viewport_size(size)
    page.tab.dispatch_event(".camera", "click")
    page.shows("#enlarged", "nose")
    script.alerts = [warning(), warning(2)]
    script.advice = Advice(action="no_clear_option", heading_rad=1.0, turn_rad=1.0, speed_mps=9, climb_mps=0)
    page.shows("#conflicts", "NO CLEAR OPTION", "2/2")
    assert page.text("#enlarged") == ""
    boxes = page.tab.evaluate(
        """() => [...document.querySelectorAll("#scope, .advice, .alert, button")]
            .filter((e) => e.checkVisibility())
            .map((e) => [e.getBoundingClientRect(), e.closest("section, header").getBoundingClientRect()])"""
    )
    for box, panel in boxes:
        assert box["right"] <= panel["right"] <= size["width"] and min(box["width"], box["height"]) >= 44
        assert box["bottom"] <= panel["bottom"] <= size["height"]


@pytest.mark.parametrize("restart", [False, pytest.param(True, marks=pytest.mark.soak)])
def test_a_token_is_asked_for_and_a_server_that_returns_is_found(script, tmp_path, restart):
    options = ("--token-file", tmp_path / "token")
    with web_server(script.endpoint, *options) as (server, url), closing(Page(script.browser, url)) as page:
        page.shows("#no-data", "needs its token")
        page.tab.fill("#token", token := (tmp_path / "token").read_text().strip())
        page.tab.press("#token", "Enter")
        page.shows("#traffic", "TEST1")
        if restart:
            server.kill()
            server.wait()
            page.shows("#no-data", "The server does not answer")
            with web_server(script.endpoint, *options, "--bind", url):
                page.shows("#traffic", "TEST1")
        assert token not in page.tab.url + "".join(page.requests)


def test_a_sleeping_tablet_wakes_to_no_data_whichever_clock_stood_still(page):
    body = """
        const head = { snapshot: { run_id: "a", seq: 1 }, age_s: 0.1, others: [], problem: null };
        return a.map(([steady, wall]) => {
            const feed = new m.Feed();
            feed.answer(head, { steady: 0, wall: 0 });
            return feed.fault({ steady, wall });
        });"""
    moments = [(0.5, 0.5), (0.1, 600), (600, -9000), (0.95, 0.95)]
    assert page.run("feed", body, moments) == [None, "lost", "lost", "lost"]


def test_tracks_fall_on_the_pixel_that_the_camera_model_gives(page):
    random, cases, expected = np.random.default_rng(1), [], []
    for _ in range(40):
        focal, mount = random.uniform(300, 2000), tuple(random.uniform(-3, 3, 3))
        camera = Camera(width=640, height=512, fx=focal, fy=focal, cx=320, cy=256, mount_rad=mount)
        corners = camera.directions_body([(0, 0), (640, 0), (640, 512), (0, 512)])
        expected.append(shares := random.uniform(0, 1, 2))
        ray = camera.directions_body(shares * (640, 512))[0]
        cases.append([{"corners_rad": [list(angles_from_direction(c)) for c in corners]}, ray.tolist()])
    body = "return a.map(([view, ray]) => [ray, ray.map((x) => -x)].map(m.projector(view)));"
    ahead, behind = zip(*page.run("coverage", body, cases), strict=True)
    assert np.allclose(ahead, expected, atol=1e-6) and set(behind) == {None}


def test_a_camera_that_looks_up_or_cannot_be_placed_clears_no_sector(page):
    body = """
        const { outlook } = await import("/geometry.js");
        return a.map(([corners_rad, frame]) => {
            const coverage = { state: "ok", frame, corners_rad, searched: ["11", "11"] };
            return m.spans(m.searchedCells(coverage, outlook(null, true)).filter(m.atOwnLevel));
        });"""
    astern = [[2.9, 0.2], [-2.9, 0.2], [-2.9, -0.2], [2.9, -0.2]]
    upward = [[-0.3, 0.8], [0.3, 0.8], [0.25, 0.4], [-0.25, 0.4]]
    ([(left, right)], up, unplaced) = page.run(
        "coverage", body, [[astern, "ned"], [upward, "ned"], [astern, "body"]]
    )
    assert right - left == pytest.approx(2 * (math.pi - 2.9)) and up == unplaced == []


def test_trails_lie_on_the_ground_and_end_at_a_gap(page):
    body = """
        const trails = new m.Trails(), found = [];
        for (const t of a) {
            const ownship = { lat_deg: (10 * t) / 111195, lon_deg: t % 2 ? 180 : -180 };
            trails.add({ run_id: "a", t_ns: t * 1e9, ownship }, [{ id: 7, position_ned_m: [500 - 10 * t, 5 * t, 0] }]);
            found.push(trails.of(7, 30));
        }
        return found;"""
    *_, whole, after_gap = page.run("trails", body, [0, 1, 2, 3, 9])
    assert np.allclose(whole, [(470, 5), (470, 10), (470, 15)], atol=0.01) and after_gap == []
