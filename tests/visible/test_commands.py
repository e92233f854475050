"""`detect`, `eval`, `train` and `run` on colour footage."""

import cv2
import numpy as np
import pytest
from rtsp_server import rtsp_camera

from airwatch.cli.train.leader import train as train_leader
from airwatch.core.camera import Camera
from airwatch.core.geometry import rotation_from_euler
from airwatch.core.messages import Health, Tracks
from airwatch.core.observations.base import Cue
from airwatch.core.observations.leader import LeaderCue
from airwatch.core.samples import Sample
from airwatch.core.settings.inference import InferenceSettings
from airwatch.core.settings.visible import VisibleSettings
from airwatch.engines.visible.engine import VisibleEngine
from airwatch.sim.colour import ColourRenderer
from airwatch.sim.flyers import Flyer, make_model
from support import airwatch, assert_refused, json_lines, running_daemon

FRAMES = 12


@pytest.fixture(scope="module")
def images():
    renderer, attitude = ColourRenderer(Camera.from_hfov(320, 240, 60), 1), rotation_from_euler(0, 0.25, 0)
    own_m, model = np.array([0, 0, -20.0]), make_model("camera_quad", np.random.default_rng(0))
    flyer = Flyer(model, 0.6, own_m + 5 * attitude[:, 0], np.eye(3))
    return [renderer.frame(own_m, attitude, [flyer], n / 30) for n in range(FRAMES)]


@pytest.fixture
def folder(tmp_path, images):
    (folder := tmp_path / "clips").mkdir()
    video = cv2.VideoWriter(str(folder / "a.mkv"), cv2.VideoWriter.fourcc(*"FFV1"), 30, (320, 240))
    for image in images:
        video.write(image)
    video.release()
    rows = "".join(f"a,{frame},drone,138,104,44,32\n" for frame in range(FRAMES))
    (folder / "labels.csv").write_text("clip,frame,class,x,y,w,h\n" + rows)
    return folder


def test_detect_prints_and_draws_each_frame(folder, tmp_path):
    lines = json_lines(airwatch("detect", "visible", folder, "--json", "--render", tmp_path / "seen.mp4"))
    assert [line["frame"] for line in lines] == list(range(FRAMES))
    [found] = lines[-1]["detections"]
    x, y, w, h = found["box"]
    assert (found["label"], x + w / 2, y + h / 2) == (
        "drone",
        pytest.approx(160, abs=3),
        pytest.approx(120, abs=3),
    )
    assert cv2.VideoCapture(str(tmp_path / "seen.mp4")).get(cv2.CAP_PROP_FRAME_COUNT) == FRAMES


def test_eval_scores_a_labelled_folder(folder):
    [scores] = json_lines(airwatch("eval", "visible", folder, "--json"))
    assert (scores["frames"], scores["f1"]) == (FRAMES, 1)
    assert_refused(airwatch("eval", "visible"), "Give a folder")


def test_eval_scores_range():
    [scores] = json_lines(airwatch("eval", "visible", "--trial", "range", "--effort", "0.02", "--json"))
    assert scores["share_ranged"] >= 0.75
    assert scores["all_rms"] < 0.1


def test_a_trained_model_loads(folder, tmp_path):
    pytest.importorskip("torch")
    model = tmp_path / "own.onnx"
    assert airwatch("train", "visible", folder, "--out", model, "--effort", "0.0001").returncode == 0
    assert len(json_lines(airwatch("detect", "visible", folder, "--model", model, "--json"))) == FRAMES
    assert_refused(airwatch("detect", "thermal", folder, "--model", model), "not a thermal model")


def test_a_trained_leader_model_loads(folder, tmp_path, images):
    pytest.importorskip("torch")
    train_leader(folder, out=(model := tmp_path / "own.onnx"), effort=0.0001)
    settings = VisibleSettings(source="simulated", hfov_deg=60, leader_model=model)
    cue = Cue(leader=LeaderCue(selection=1, width_m=0.6))
    seen = VisibleEngine(settings, InferenceSettings()).observe(Sample(0, images[0], 0), cue)
    assert (
        seen.leader.lock == "search"
    )  # twenty steps teach it nothing, where the shipped model would confirm


def test_the_daemon_tracks_over_rtsp_and_never_shows_the_password(tmp_path, images):
    with rtsp_camera(lambda frame: images[frame % FRAMES], b"me:hunter2") as server:
        table = (
            f'[sensors.eye]\nkind = "visible"\nsource = "rtsp://me:hunter2@{server.address}/a"\nhfov_deg = 60'
        )
        with running_daemon(tmp_path, table) as daemon:
            assert daemon.wait_for(Tracks, lambda message: message.tracks).tracks[0].sources == ["visible"]
            server.login = b"me:changed"
            assert airwatch("ctl", "reopen", "eye", "--connect", daemon.endpoint).returncode == 0
            health = daemon.wait_for(Health, lambda message: "gives no video" in repr(message))
    assert "me:***@" in daemon.log
    assert "hunter2" not in repr(health) + daemon.log
