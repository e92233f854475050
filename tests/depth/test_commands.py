"""`detect`, `eval`, `train` and `demo swarm`, as users run them."""

import json

import cv2
import numpy as np
import pytest

from airwatch.lab.depth.score_scans import average_precision
from airwatch.sim.drones import HELD_OUT_SHAPES, TRAINING_SHAPES, make_drone
from airwatch.sim.lidar import LIDARS, measure
from airwatch.sim.solids import BOX, moved, upright
from airwatch.sim.stereo import StereoRig
from support import airwatch, assert_refused, json_lines, real_data

RIG, INTRINSICS = StereoRig.centred(640, 360, 700), "700,700,319.5,179.5"
GROUND = upright(BOX, (0, 0, 4), (40, 40, 1), (0, 0, 1))


def scene(position_m):
    return np.vstack(
        [GROUND, moved(make_drone("octo", 0.6, np.random.default_rng(0)), np.eye(3), position_m)]
    )


def test_detect_depth_reads_each_way_of_saying_no_measurement_alike_and_draws(tmp_path):
    depth_m = RIG.depth_m(scene((6, 1, -0.5)))
    sky = np.isinf(depth_m)
    for name, nothing in (("0.png", 0), ("1.png", 65535)):
        cv2.imwrite(str(tmp_path / name), np.where(sky, nothing, depth_m * 1000).round().astype(np.uint16))
    for name, nothing in (("2.npy", np.nan), ("3.npy", np.inf), ("4.npy", -np.inf)):
        np.save(tmp_path / name, np.where(sky, nothing, depth_m))
    out = tmp_path / "drawn"
    lines = json_lines(
        airwatch("detect", "depth", tmp_path, "--intrinsics", INTRINSICS, "--json", "--render", out)
    )
    assert [(line["frame"], len(line["detections"])) for line in lines] == [(0, 1)] * 5
    for line in lines:
        (found,) = line["detections"]
        x, y, w, h = found["box"]
        assert (found["label"], found["position_m"]) == ("drone", pytest.approx([1, -0.5, 6], abs=0.15))
        assert (x + w / 2, y + h / 2, w) == pytest.approx((437, 122, 70), abs=10)
    assert [cv2.imread(str(out / f"{n}.png")).max() for n in range(5)] == [255] * 5


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--intrinsics", "700,700,320"), "four positive numbers"),
        (("--intrinsics", "1400,1400,960,540"), "do not fit"),
        (("--intrinsics", INTRINSICS, "--depth-scale", "1"), "unit"),
    ],
)
def test_detect_depth_names_the_cause(tmp_path, options, words):
    cv2.imwrite(str(tmp_path / "map.png"), np.full((360, 640), 5000, np.uint16))
    assert_refused(airwatch("detect", "depth", tmp_path / "map.png", *options), words)


def test_detect_lidar_follows_a_sequence_in_the_sensor_s_axes_and_draws_it(tmp_path):
    lidar, rng = LIDARS[32], np.random.default_rng(0)
    scans = [
        measure(lidar.rays, lidar.ranges_m(scene((2, 2 + n / 10, -1)))[0], 0.02, rng)[:, :3] for n in range(3)
    ]
    start = np.cumsum([0, *map(len, scans), 0])
    np.savez(tmp_path / "flight.npz", xyz=np.vstack(scans), start=start, t=np.arange(4) / 10)
    out = tmp_path / "flight.mp4"
    lines = json_lines(airwatch("detect", "lidar", tmp_path / "flight.npz", "--json", "--render", out))
    assert [line["state"] for line in lines] == ["ok", "ok", "ok", "blind"]
    for n, line in enumerate(lines[:3]):
        assert [d["position_m"] for d in line["detections"]] == [pytest.approx([2, -2 - n / 10, 1], abs=0.2)]
    assert cv2.VideoCapture(str(out)).get(cv2.CAP_PROP_FRAME_COUNT) == 4


def test_demo_swarm_tracks_three_drones_and_warns_of_one():
    snapshots = [
        m for m in json_lines(airwatch("demo", "swarm", "--json", "--duration", 5)) if m["topic"] == "tracks"
    ]
    assert any(
        len(s["tracks"]) == 3
        and all(
            t["sources"] == ["depth"] and t["label"] == "drone" and t["velocity_ned_mps"] for t in s["tracks"]
        )
        and s["alerts"]
        and s["coverage"][0]["sector_rad"]
        for s in snapshots
    )
    assert "full" not in {s["alerting"] for s in snapshots}  # it sees no aircraft in time


def test_eval_scores_real_and_simulated_maps(tmp_path):
    (tmp_path / "depth").mkdir()
    np.save(tmp_path / "depth" / "0.npy", RIG.depth_m(scene((6, 1, -0.5))) * 1000)
    (tmp_path / "camera.json").write_text(json.dumps(RIG.lens._asdict()))
    (real,) = json_lines(airwatch("eval", "depth", tmp_path, "--effort", 0.05, "--json"))
    assert (real["frames"], real["false_alarms_per_frame"]) == (1, 1)
    (simulated,) = json_lines(airwatch("eval", "depth", "--effort", 0.005, "--json"))
    assert simulated["to_10_m_recall"] > 0.5


def test_the_real_flight_is_one_track():
    (scores,) = json_lines(airwatch("eval", "lidar", real_data("lidar/mmaud"), "--json"))
    assert scores["mid360_recall"] >= 0.95
    assert (scores["mid360_tracks"], scores["mid360_false_tracks"]) == (1, 0)


def test_average_precision_counts_misses_and_false_alarms():
    assert average_precision(np.array([True, False, True]), 4) == pytest.approx((1 + 2 / 3) / 4, abs=1e-4)


def test_scored_shapes_are_not_trained_on():
    assert len(TRAINING_SHAPES) >= 6
    assert HELD_OUT_SHAPES
    assert not set(TRAINING_SHAPES) & set(HELD_OUT_SHAPES)


def test_a_trained_model_loads(tmp_path):
    pytest.importorskip("torch")
    model = tmp_path / "depth.onnx"
    assert airwatch("train", "depth", "--effort", 0.0005, "--out", model).returncode == 0
    (scores,) = json_lines(airwatch("eval", "lidar", "--effort", 0.008, "--model", model, "--json"))
    assert scores["64_beams_drones"] > 0
