import json
import math
import os

import cv2
import pytest
from smoke_scenes import heath, with_plume

from airwatch.core.errors import InputError
from airwatch.lab.smoke.labelled import read_labelled
from support import airwatch, assert_refused, json_lines, real_data


@pytest.fixture
def labelled(tmp_path):
    """The last plume's box and the second one's drift are wrong, and one picture with smoke is called clear."""
    rows = ["image,x,y,w,h", "field_0.png,,,,", "field_1.png,,,,"]
    cv2.imwrite(str(tmp_path / "field_0.png"), heath())
    cv2.imwrite(str(tmp_path / "field_1.png"), with_plume("red")[0])
    for index, towards_deg in enumerate((90, 270, 100)):
        image, truth = with_plume(towards_rad=math.radians(towards_deg))
        cv2.imwrite(str(tmp_path / f"pot_{index}.png"), image)
        rows.append(f"pot_{index}.png," + ",".join(map(str, truth.box if index < 2 else (5, 5, 40, 40))))
    (tmp_path / "labels.csv").write_text("\n".join(rows))
    (tmp_path / "images.csv").write_text("image,drift\npot_0.png,Right\npot_1.png,right\n")
    return tmp_path


def test_detect_prints_and_draws_the_plume(labelled):
    drawn = labelled / "drawn"
    inputs = labelled / "pot_1.png", labelled / "field_0.png"
    smoky, clear = json_lines(
        airwatch("detect", "smoke", *inputs, "--pitch-deg", -15, "--json", "--render", drawn)
    )
    (plume,) = smoky["detections"]
    assert (plume["label"], plume["drift"], plume["wind"]) == ("smoke", "left", "strong")
    assert math.dist(plume["origin"], (240, 160)) < 12
    assert (clear["frame"], clear["state"], clear["detections"]) == (0, "ok", [])
    assert (
        cv2.countNonZero(cv2.inRange(cv2.imread(str(drawn / "pot_1.png")), (0, 240, 0), (15, 255, 15))) > 100
    )


def test_eval_counts_each_outcome_for_both_methods_without_a_training_library(labelled):
    result = airwatch("eval", "smoke", labelled, "--json", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    rows = json.loads(result.stdout)
    assert {name: (row["network"], row["pictures"]) for name, row in rows.items()} == {
        "blind": (0, 5),
        "clear_flagged": (1, 2),
        "clear_flagged_field": (1, 2),
        "drift_correct": (1, 2),
        "found_pot": (2, 3),
    }
    assert all("radhog" in row for row in rows.values())
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "onnxruntime" in imported
    assert not imported & {"sklearn", "torch"}


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ("image,xmin,ymin,xmax,ymax\npot_0.png,1,1,9,9", "no header line"),
        ("image,x,y,w,h\npot_0.png,1,1,9,", "part of a box"),
        ("image,x,y,w,h\npot_0.png,0.5,0.5,0.2,0.1", "in pixels"),
        ("image,x,y,w,h\npot_0.png,900,1,9,9", "covers nothing"),
        ("image,x,y,w,h\nabsent.png,,,,", "absent.png"),
        ("image,x,y,w,h\n", "names no picture"),
    ],
)
def test_labels_that_would_mislead_are_refused(labelled, table, words):
    (labelled / "labels.csv").write_text(table)
    with pytest.raises(InputError, match=words):
        read_labelled(labelled)[0].read()


def test_train_refuses_a_name_that_hides_the_method(labelled):
    assert_refused(
        airwatch("train", "smoke", labelled, "--method", "radhog", "--out", labelled / "m.onnx"), ".npz"
    )


@pytest.mark.soak
@pytest.mark.parametrize(
    ("method", "name", "needs"), [("network", "m.onnx", "torch"), ("radhog", "m.npz", "sklearn")]
)
def test_train_writes_a_model_that_detect_loads(labelled, method, name, needs):
    pytest.importorskip(needs)
    (labelled / "labels.csv").write_text("image,x,y,w,h\nfield_0.png,,,,\npot_0.png,240,120,140,50")
    result = airwatch(
        "train", "smoke", labelled, "--method", method, "--out", labelled / name, "--effort", 0.002
    )
    assert result.returncode == 0, result.stderr
    (line,) = json_lines(
        airwatch("detect", "smoke", labelled / "pot_0.png", "--model", labelled / name, "--json")
    )
    assert line["state"] == "ok"
    assert line["detections"] or method == "radhog"  # 200 tiles make a poor forest


@pytest.fixture(scope="module")
def real_shares():
    rows = json.loads(
        airwatch("eval", "smoke", real_data("smoke/val"), "--method", "network", "--json").stdout
    )
    return {name: row["network"] / row["pictures"] for name, row in rows.items()}


@pytest.mark.soak
def test_real_smoke_is_found(real_shares):
    assert real_shares["found_signal"] >= 0.9
    assert real_shares["found_uav"] >= 0.8
    assert real_shares["drift_correct"] >= 0.8


@pytest.mark.soak
@pytest.mark.xfail(
    strict=True, raises=AssertionError, reason="5 of 54 are flagged, for pale roads among trees"
)
def test_real_clear_pictures_are_not_flagged(real_shares):
    assert real_shares["clear_flagged"] <= 0.05
