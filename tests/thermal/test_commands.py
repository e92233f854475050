from functools import partial

import cv2
import numpy as np
import pytest

from airwatch.core.errors import InputError
from airwatch.lab.imaging.evaluate import score_empty, score_erased, score_labelled
from airwatch.lab.imaging.footage import Shaker
from airwatch.lab.imaging.watch import file_settings
from airwatch.lab.labels import Label, read_clips, warp_labels
from airwatch.lab.scoring import Tally, match
from airwatch.lab.thermal.faint import score_faint
from support import airwatch, assert_refused, json_lines

FRAMES = 40
SHIPPED = partial(file_settings, model=None)


def picture(n):
    """An aircraft that crosses a pixel a frame, above warm ground."""
    rng, (down, across) = np.random.default_rng(n), np.mgrid[:192, :256] + 0.5
    scene = 50 + 0.1 * down + 120 * np.exp(-((across - 100 - n) ** 2 + (down - 70) ** 2) / 1.6)
    scene[160:] = 200 + 10 * np.sin(across[160:] / 7)
    return (scene + rng.normal(0, 1.5, scene.shape)).astype(np.uint8)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("footage")
    video = cv2.VideoWriter(str(folder / "a.avi"), cv2.VideoWriter.fourcc(*"FFV1"), 30, (256, 192), False)
    for n in range(FRAMES):
        video.write(picture(n))
    video.release()
    rows = [f"a,{n},airplane,{94 + n},65,12,10" for n in range(FRAMES)]
    (folder / "labels.csv").write_text("\n".join(["clip,frame,class,x,y,w,h", *rows]))
    (folder / "clips.csv").write_text("clip,distance_bin\na,distant\n")
    return folder


def test_detect_reports_and_draws_each_input(folder, tmp_path):
    cv2.imwrite(str(tmp_path / "still.png"), picture(0).astype(np.uint16) * 40)
    inputs = (folder / "a.avi", tmp_path / "still.png")
    lines = json_lines(airwatch("detect", "thermal", *inputs, "--json", "--render", tmp_path / "out"))
    assert [line["frame"] for line in lines] == [*range(FRAMES), 0]
    for line in lines:
        [(x, y, w, h)] = [detection["box"] for detection in line["detections"]]
        assert (x + w / 2, y + h / 2) == pytest.approx((100 + line["frame"], 70), abs=1.5)
    drawn = cv2.imread(str(tmp_path / "out" / "still.png")).astype(int)
    assert (drawn[120:160, 180:220, 2] - drawn[120:160, 180:220, 0]).max() > 200  # a yellow box
    assert (tmp_path / "out" / "a.mp4").stat().st_size


def test_eval_scores_a_folder_and_needs_one(folder):
    [scores] = json_lines(airwatch("eval", "thermal", folder, "--json"))
    assert (scores["frames"], scores["f1"], scores["recall_distant"]) == (FRAMES, 1, 1)
    assert (scores["aircraft_tracks"], scores["aircraft_tracks_ever_called_bird"]) == (1, 0)
    assert_refused(airwatch("eval", "thermal"), "folder")


def test_the_other_trials_alter_the_footage_as_they_say(folder):
    assert score_labelled(folder, SHIPPED, shaken=True)["f1"] > 0.95
    assert score_erased(folder, SHIPPED)["false_tracks"] == 0
    assert score_empty(folder, SHIPPED)["false_tracks"] == 1


def test_the_faint_trial_needs_a_sequence(tmp_path):
    cv2.imwrite(str(tmp_path / "still.png"), picture(0))
    with pytest.raises(InputError, match="no sequence"):
        score_faint(tmp_path, None)


def test_training_makes_a_model_that_the_engine_loads(folder, tmp_path):
    pytest.importorskip("torch")
    from airwatch.lab.thermal.train import train

    train(folder, tmp_path / "own.onnx", effort=0.0005)
    assert score_labelled(folder, partial(file_settings, model=tmp_path / "own.onnx"))["frames"] == FRAMES


@pytest.mark.parametrize("seed", range(5))
def test_a_label_follows_its_object_through_a_shake(seed):
    image, labels = Shaker(np.random.default_rng(seed)).shake(
        seed, picture(0), [Label((94, 65, 12, 10), "x")]
    )
    [((x, y, w, h), _)] = labels
    patch = image[int(y) : int(y + h), int(x) : int(x + w)]
    row, column = np.unravel_index(patch.argmax(), patch.shape)
    assert (int(x) + column + 0.5, int(y) + row + 0.5) == pytest.approx((x + w / 2, y + h / 2), abs=1)


def test_a_mirrored_label_covers_the_mirrored_pixels():
    assert warp_labels([Label((0, 3, 2, 4), "x")], np.array([[-1, 0, 9], [0, 1, 0]]))[0].box == (8, 3, 2, 4)


def test_a_label_grown_by_two_pixels_takes_one_detection():
    label = (10, 10, 10, 10)
    assert match([(21, 14, 2, 2)], [label]) == [(0, 0)]
    assert match([(21.1, 14, 2, 2)], [label]) == []
    tally = Tally()
    tally.add([label, label], [label])
    assert (tally.scores()["precision"], tally.scores()["recall"]) == (0.5, 1)


def test_labels_for_a_missing_clip_are_refused(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), picture(0))
    (tmp_path / "labels.csv").write_text("clip,frame,class,x,y,w,h\nb,0,bird,1,1,2,2\n")
    with pytest.raises(InputError, match="'b'"):
        read_clips(tmp_path)
