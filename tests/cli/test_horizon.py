import math

import cv2
import numpy as np
import pytest

from support import airwatch, assert_refused, json_lines


def landscape(slope, intercept, size=(240, 320)):
    y, x = np.indices(size) + 0.5
    ground = np.clip(y - slope * x - intercept + 0.5, 0, 1)[..., None]
    texture = cv2.GaussianBlur(np.random.default_rng(0).normal(0, 60, size), (0, 0), 1.5)[..., None]
    return np.clip(
        (1 - ground) * (235, 200, 170) + ground * (texture + np.array([40, 100, 80])), 0, 255
    ).astype(np.uint8)


@pytest.fixture
def labelled(tmp_path):
    for name in ("images", "sky-masks"):
        (tmp_path / name).mkdir()
    cv2.imwrite(str(tmp_path / "images" / "a.png"), image := landscape(0.2, 90))
    cv2.imwrite(str(tmp_path / "sky-masks" / "a.png"), (image[..., 0] > 150).astype(np.uint8) * 255)
    (tmp_path / "labels.csv").write_text("image,flight,slope,intercept\na.png,one,0.2,100\n")
    return tmp_path


@pytest.mark.parametrize("method", ["line", "convnet"])
def test_detect_prints_a_line_or_null_and_draws_it(tmp_path, method):
    land, sky = tmp_path / "land.png", tmp_path / "sky.png"
    cv2.imwrite(str(land), landscape(-0.3, 170))
    cv2.imwrite(str(sky), landscape(0, 999))
    options = "--method", method, "--json", "--render", tmp_path / "out"
    first, second = json_lines(airwatch("detect", "horizon", land, sky, *options))
    assert (first["input"], first["frame"], second["horizon"]) == (str(land), 0, None)
    assert first["horizon"]["slope"] == pytest.approx(-0.3, abs=0.01)
    assert first["horizon"]["intercept"] == pytest.approx(170, abs=2)
    assert first["horizon"]["roll_deg"] == pytest.approx(math.degrees(math.atan(0.3)), abs=0.5)
    assert first["horizon"]["pitch_deg"] is None
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["land.png", "sky.png"]


def test_eval_measures_the_distance_from_the_labels(labelled):
    (scores,) = json_lines(airwatch("eval", "horizon", labelled, "--json"))
    assert scores["line_mean_error_px"] == pytest.approx(10, abs=1)  # the label is that far out
    assert scores["line_mean_error_deg"] < 0.2
    assert scores["sky_iou"] > 0.95
    assert_refused(airwatch("eval", "horizon", labelled, "--flights", "two"), "no flight 'two'")


def test_eval_turns_pictures_that_have_no_labels(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), landscape(0.05, 110))
    (scores,) = json_lines(airwatch("eval", "horizon", tmp_path, "--method", "line", "--json"))
    assert scores["line_turns"] == 8
    assert 0 < scores["line_whole_roll_rms_deg"] < 0.1
    assert 0 < scores["line_whole_pitch_rms_deg"] < 0.1


def test_train_writes_a_model_that_detect_loads(labelled):
    pytest.importorskip("torch")
    model = labelled / "mine.onnx"
    result = airwatch("train", "horizon", labelled, "--out", model, "--effort", 0.001)
    assert result.returncode == 0, result.stderr
    assert (
        len(json_lines(airwatch("detect", "horizon", labelled / "images", "--model", model, "--json"))) == 1
    )
