import cv2
import numpy as np
import pytest

from airwatch.core.display import displayable
from airwatch.core.errors import InputError
from airwatch.drivers.images import read_video
from airwatch.lab.render import Renderer


def paint(canvas, zoom):
    canvas[: 16 * zoom, : 16 * zoom] = (0, 0, 255)


def picture(path, level=50):
    path.parent.mkdir(exist_ok=True)
    cv2.imwrite(str(path), np.full((64, 80), level, np.uint8))
    return path


def render(out, paths):
    renderer = Renderer(out, paths)
    for path in paths:
        with renderer.open(path) as write:
            write(cv2.imread(str(path)), paint)


def test_inputs_of_one_name_overwrite_neither_each_other_nor_an_input(tmp_path):
    paths = [
        picture(tmp_path / name, level) for name, level in (("a.png", 10), ("a.bmp", 20), ("b/a.png", 30))
    ]
    render(tmp_path, paths)
    levels = {path.name: cv2.imread(str(path))[-1, -1, 0] for path in tmp_path.glob("*.png")}
    assert levels == {"a.png": 10, "a-2.png": 10, "a-3.png": 20, "a-4.png": 30}
    assert cv2.imread(str(paths[0])).max() == 10
    assert cv2.imread(str(tmp_path / "a-2.png"))[0, 0, 2] == 255


@pytest.mark.parametrize(
    ("out", "count", "words"),
    [("0.png", 1, "the input itself"), ("x.png", 2, "folder"), ("x.mp4", 1, r"\.png")],
)
def test_an_output_that_cannot_hold_the_inputs_is_refused(tmp_path, out, count, words):
    with pytest.raises(InputError, match=words):
        Renderer(tmp_path / out, [picture(tmp_path / f"{i}.png") for i in range(count)])


def test_a_video_keeps_its_length_and_rate(tmp_path):
    source = tmp_path / "in.avi"
    video = cv2.VideoWriter(str(source), cv2.VideoWriter.fourcc(*"MJPG"), 9, (80, 64))
    for _ in range(4):
        video.write(np.zeros((64, 80, 3), np.uint8))
    video.release()
    with Renderer(tmp_path / "out.mp4", [source]).open(source) as write:
        for _, image in read_video(source):
            write(image, paint)
    times_s, frames = zip(*read_video(tmp_path / "out.mp4"), strict=True)
    assert times_s == pytest.approx(np.arange(4) / 9, abs=1e-3)
    assert frames[-1][5, 5, 2] > 200


def test_a_deep_frame_shows_its_sky_beside_hot_ground():
    raw = np.repeat(np.r_[np.linspace(6000, 6050, 50), np.linspace(9000, 12000, 50)], 80).reshape(100, 80)
    assert np.ptp(displayable(raw.astype(np.uint16))[:50]) > 50
    assert displayable(np.full((20, 20), 7, np.uint16)).shape == (20, 20, 3)
