"""One flight with depth, LIDAR, smoke and a terrain file: recorded, replayed and exported."""

import base64
import json
import math
import shutil
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from flights import anonymous, record_offline, record_table, replayed
from mcap.reader import make_reader
from smoke_scenes import HFOV_DEG, with_plume

from airwatch.cli import export
from airwatch.core.messages import Landing, Tracks
from airwatch.sim.drones import make_drone
from airwatch.sim.lidar import LIDARS, measure
from airwatch.sim.solids import BOX, moved, upright
from airwatch.sim.stereo import StereoRig

rasterio = pytest.importorskip("rasterio")

FRAMES, RANGE_M, DEPRESSION_DEG, GROUND_M = 10, 120, 15, 412
ENGINES = ["zed", "lidar", "belly"]


def scene(position_m):
    drone = make_drone("octo", 0.6, np.random.default_rng(0))
    return np.vstack([upright(BOX, (0, 0, 4), (40, 40, 1), (0, 0, 1)), moved(drone, np.eye(3), position_m)])


def write_inputs(folder):
    rng, rig, lidar = np.random.default_rng(0), StereoRig.centred(320, 180, 350), LIDARS[32]
    depth_m, ranges_m = rig.depth_m(scene((4, 0.5, -0.5))), lidar.ranges_m(scene((2, 2, -1)))[0]
    for name in ("depth", "smoke"):
        (folder / name).mkdir()
    for index in range(FRAMES):
        np.save(folder / f"depth/{index}.npy", depth_m * rng.normal(1, 0.002, depth_m.shape))
        image, _ = with_plume(range_m=RANGE_M, depression_deg=DEPRESSION_DEG, t_s=index / 2.5, density=2)
        cv2.imwrite(str(folder / f"smoke/{index}.bmp"), image)
    scans = [measure(lidar.rays, ranges_m, 0.02, rng)[:, :3] for _ in range(FRAMES)]
    start = np.cumsum([0, *map(len, scans)])
    np.savez(folder / "scans.npz", xyz=np.vstack(scans), start=start, t=np.arange(FRAMES) / 5)
    transform = rasterio.Affine(1e-3, 0, 7.99, 0, -1e-3, 47.01)
    with rasterio.open(folder / "land.tif", "w", "GTiff", 20, 20, 1, "EPSG:4326", transform, "int16") as file:
        file.write(np.full((1, 20, 20), GROUND_M, np.int16))
    height_m = GROUND_M + RANGE_M * math.sin(math.radians(DEPRESSION_DEG))
    return (
        f'[sensors.zed]\nkind = "depth"\nsource = "{folder}/depth"\nrate_hz = 5\n'
        "intrinsics = [350, 350, 159.5, 89.5]\n"
        f'[sensors.lidar]\nkind = "lidar"\nsource = "{folder}/scans.npz"\n'
        f'[sensors.belly]\nkind = "smoke"\nsource = "{folder}/smoke"\nrate_hz = 2.5\nsearch_hz = 2.5\n'
        f"hfov_deg = {HFOV_DEG}\npitch_deg = {-DEPRESSION_DEG}\n"
        '[sensors.mast]\nkind = "ins"\nsource = "fixed"\nroll_deg = 0\npitch_deg = 0\nyaw_deg = 0\n'
        f"lat_deg = 47\nlon_deg = 8\nalt_ellipsoid_m = {height_m}\n"
        f'[landing]\nterrain = "{folder}/land.tif"\nterrain_datum = "ellipsoid"\n'
    )


@pytest.fixture(scope="module")
def flight(tmp_path_factory):
    inputs, folder = tmp_path_factory.mktemp("inputs"), tmp_path_factory.mktemp("flown")
    path, published = record_offline(folder, write_inputs(inputs) + record_table(f"raw = {ENGINES}"))
    shutil.rmtree(inputs)
    return SimpleNamespace(path=path, published=published)


@pytest.mark.parametrize("engines", [[], ENGINES])
def test_it_replays_to_the_bit_with_no_file_but_the_recording(flight, engines):
    replay, kept = replayed(flight.path, engines=engines)
    assert replay.verdict.exact and anonymous(kept.messages) == anonymous(flight.published.messages)
    assert replay.observed_again == dict.fromkeys(engines, FRAMES)
    assert {kind for s in kept.of(Tracks) for track in s.tracks for kind in track.sources} == {
        "depth",
        "lidar",
    }
    (site,) = next(landing.sites for landing in reversed(kept.of(Landing)) if landing.sites)
    assert site.ground == "terrain" and site.alt_ellipsoid_m == pytest.approx(GROUND_M, abs=2)


def test_viewers_get_the_site_and_a_depth_map_as_the_page_shows_it(flight, tmp_path):
    export.viewer(flight.path, tmp_path / "v.mcap")
    with (tmp_path / "v.mcap").open("rb") as file:
        messages = [
            (channel.topic, json.loads(m.data)) for _, channel, m in make_reader(file).iter_messages()
        ]
    assert any(message["sites"] for topic, message in messages if topic == "/landing")
    last = dict(messages)
    assert "/camera/lidar/image" not in last and last["/camera/belly/boxes"]["points"]
    picture = cv2.imdecode(np.frombuffer(base64.b64decode(last["/camera/zed/image"]["data"]), np.uint8), 0)
    assert picture.shape == (180, 320)
    sky, drone = picture[10, 10], picture[35:56, 180:225].max()
    assert sky + 100 < drone
