import json
import math
import subprocess
import time
from urllib.request import ProxyHandler, build_opener

import cv2
import numpy as np
import pytest
from msgspec.structs import replace

from airwatch.cli.landing_view import landing_lines
from airwatch.core.messages import Candidate, Landing, Site
from airwatch.sim.colour import land_tile
from airwatch.sim.landing import SMOKES, WORLD
from airwatch.sim.landscape import START_M
from support import AIRWATCH, PATIENCE_S, airwatch, assert_refused, json_lines, running_daemon


def test_the_demo_confirms_the_grenade_and_status_shows_it(tmp_path):
    endpoint = f"ipc://{tmp_path}/pub"
    command = [
        AIRWATCH,
        "demo",
        "landing",
        "--json",
        "--web",
        "--bind",
        endpoint,
        "--duration",
        str(PATIENCE_S),
    ]
    messages = []
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as demo:
        try:
            for line in demo.stdout:
                messages.append(json.loads(line))
                if messages[-1].get("sites") and any(m.get("detections") for m in messages):
                    break
            url = next(line for line in demo.stderr if line.startswith("The page is at")).split()[-1]
            with build_opener(ProxyHandler({})).open(url, timeout=PATIENCE_S) as page:
                assert b"airwatch" in page.read()
            shown = airwatch("status", "--connect", endpoint).stdout
        finally:
            demo.terminate()
            demo.communicate()
    (site,) = messages[-1]["sites"]
    north_m, east_m = (
        (site["lat_deg"] - WORLD.origin[0]) * 111_180,
        (site["lon_deg"] - WORLD.origin[1]) * 76_000,
    )
    leg = round(north_m / START_M)  # on a busy machine, the first grenade may have been passed
    north_m -= leg * START_M
    assert abs(north_m) < 4 * site["sigma_m"][0] and abs(east_m) < 4 * site["sigma_m"][1]
    assert leg or math.cos(site["approach_heading_rad"] - SMOKES[0].towards_rad) < -0.7
    assert f"site {site['id']}" in shown and "wind" in shown
    assert {d["label"] for m in messages for d in m.get("detections", ())} == {"smoke"}
    assert not any(m["tracks"] or m["coverage"] for m in messages if m["topic"] == "tracks")


def test_a_camera_that_sends_nothing_makes_the_topic_unavailable(tmp_path):
    tables = f'[sensors.eye]\nkind = "smoke"\nsource = "ring:absent-{time.time_ns()}"\nhfov_deg = 40\n'
    with running_daemon(tmp_path, tables) as daemon:
        landing = daemon.wait_for(Landing)
    assert landing.state == "unavailable" and "eye is lost" in landing.reason and "no own" in landing.reason


def test_the_view_tells_no_smoke_from_no_sight():
    def shown(**fields):
        return "\n".join(line.plain for line in landing_lines(Landing(t_ns=0, **fields)))

    assert shown(state="searching") == "landing  searching, no smoke seen"
    assert shown(state="unavailable", reason="eye is blind\x1b") == "landing  UNAVAILABLE  eye is blind?"
    candidate = Candidate(id=1, azimuth_rad=-math.pi / 2, elevation_rad=0, sightings=2)
    assert shown(state="confirming", candidates=[candidate]).endswith("smoke at 270°")
    site = Site(
        id=3, lat_deg=47, lon_deg=8, sigma_m=(9, 2, 3), ellipse_m=(9, 2), ground="flat", age_s=12, sightings=9
    )
    assert "±9 m  last seen 12 s ago" in shown(state="confirmed", sites=[site])
    windy = replace(site, wind="strong", wind_from_rad=-1.0, wind_sigma_rad=0.2, approach_heading_rad=-1.0)
    assert "wind strong, from 303° ±11°  approach heading 303°" in shown(state="confirmed", sites=[windy])


def test_eval_refuses_a_folder_with_no_land(tmp_path):
    assert_refused(airwatch("eval", "landing", tmp_path), "no file")


@pytest.mark.soak
def test_eval_flies_over_a_folder_of_pictures(tmp_path):
    cv2.imwrite(str(tmp_path / "land.png"), land_tile(np.random.default_rng(0)))
    (tmp_path / "out").mkdir()
    (scores,) = json_lines(
        airwatch("eval", "landing", tmp_path, "--count", 1, "--render", tmp_path / "out", "--json")
    )
    assert scores["recall_500_to_1000_m"] > 0.5 and scores["flat_sites_at_500_m"] == 1
    assert len(list((tmp_path / "out").iterdir())) >= 5
