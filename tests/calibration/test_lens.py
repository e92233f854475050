import subprocess
import sys
import tomllib

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from airwatch.core.camera import Calibration, Lens
from airwatch.core.settings.camera import CameraSettings
from airwatch.lab.calibration.boards import Board
from airwatch.lab.calibration.lens import calibrate_lens
from support import airwatch, assert_refused, json_lines

CHESS, CIRCLES, STAGGERED = (
    Board("chessboard", 7, 5),
    Board("circles", 6, 5),
    Board("staggered-circles", 4, 7),
)


def lens(width, height, focal, *distortion):
    centre = {"cx": 0.52 * width, "cy": 0.48 * height}
    terms = (*distortion, 0, 0, 0, 0, 0)[:5]
    return Calibration(format=1, width=width, height=height, fx=focal, fy=focal, distortion=terms, **centre)


LEPTON, BOSON, WIDE = lens(160, 120, 150, -0.2), lens(320, 256, 480, -0.3), lens(640, 480, 430, -0.3, 0.09)


def views(board, truth, count=12, tilt=0.55, spread=1.0, size=0.55, seed=0):
    """Shades from 0 to 1, of a board held about the picture."""
    rng, points = np.random.default_rng(seed), board.points()[:, :2]
    y, x = np.indices(((points.max(axis=0)[::-1] + 4) * 40).astype(int)) / 40 - 2
    if board.pattern == "chessboard":
        inside = (x >= -1) & (y >= -1) & (x < board.columns) & (y < board.rows)
        marks = inside & ((np.floor(x) + np.floor(y)) % 2 == 0)
    else:
        radius = 0.28 if board.pattern == "circles" else 0.42
        marks = np.any([np.hypot(x + 1 / 80 - u, y + 1 / 80 - v) < radius for u, v in points], axis=0)
    texture = cv2.GaussianBlur(1 - marks.astype(np.float32), (0, 0), 1.5)
    camera = truth.camera()
    pixels = np.indices((truth.height, truth.width))[::-1].reshape(2, -1).T + 0.5
    rays = camera.directions_body(pixels)[:, [1, 2, 0]].astype(np.float32).reshape(truth.height, -1, 3)
    for index in range(count):
        aim = 0.5 + spread * 0.19 * (np.array([index % 3, index // 3 % 3]) - 1)
        place = camera.directions_body(aim * (truth.width, truth.height))[0, [1, 2, 0]]
        place *= ((points + 1) * (1, 1.45)).max() * truth.fx / (size * truth.width)
        turn = Rotation.from_rotvec(
            [tilt * np.cos(index * 2.4), tilt * np.sin(index * 2.4), rng.normal(0, 0.1)]
        )
        axes = turn.as_matrix()[:, :2]
        to_board = np.linalg.inv(np.column_stack([axes, place - axes @ points.mean(axis=0)]))
        on_board = cv2.transform(rays, to_board)
        texels = (on_board[..., :2] / on_board[..., 2:] + 2) * 40 - 0.5
        yield cv2.GaussianBlur(
            cv2.remap(texture, texels, None, cv2.INTER_LINEAR, borderValue=0.6), (0, 0), 0.6
        )


def thermal(shades, contrast):
    """Counts with noise, stripes, shading, dead pixels and a hot hand."""
    rng = np.random.default_rng(1)
    for shade in shades:
        height, width = shade.shape
        counts = 22_000 + contrast * shade + np.linspace(0, 40, width) + rng.normal(0, 2, shade.shape)
        counts += rng.normal(0, 1, width)
        counts[-height // 12 :, : width // 3] += 900
        counts.flat[::997] = 0
        yield counts.astype(np.uint16)


def visible(shades):
    return ((30 + 190 * shade).astype(np.uint8) for shade in shades)


def bearing_error_deg(found, truth):
    """The worst over the picture, once a calibration of the mounting has taken out any common turn."""
    pixels = np.indices((7, 7)).reshape(2, -1).T / 6 * (truth.width, truth.height)
    seen, true = (calibration.camera().directions_body(pixels) for calibration in (found, truth))
    return np.degrees(np.linalg.norm(Rotation.align_vectors(true, seen)[0].apply(seen) - true, axis=1)).max()


def check(board, truth, contrast, **options):
    shades = views(board, truth, **options)
    report = calibrate_lens(thermal(shades, contrast) if contrast else visible(shades), board)
    assert report.verdict == "good", report
    error_px = np.radians(bearing_error_deg(report.calibration, truth)) * truth.fx
    print(board.pattern, truth.width, contrast, report.calibration.fx / truth.fx - 1, error_px, report)
    assert report.calibration.fx == pytest.approx(truth.fx, rel=0.005)
    assert error_px < 0.005 * truth.width


@pytest.mark.parametrize(("board", "truth", "contrast"), [(CHESS, LEPTON, -40), (STAGGERED, BOSON, 40)])
def test_a_faint_thermal_board_gives_the_lens(board, truth, contrast):
    check(board, truth, contrast, count=10)


@pytest.mark.soak
@pytest.mark.parametrize("board", [CHESS, CIRCLES, STAGGERED], ids=lambda board: board.pattern)
@pytest.mark.parametrize(("truth", "contrast"), [(LEPTON, 40), (BOSON, -40), (WIDE, None)])
def test_every_board_gives_every_lens(board, truth, contrast):
    check(board, truth, contrast, count=20, seed=1)


@pytest.mark.parametrize(
    ("options", "words"),
    [({"tilt": 0.02}, "tilt"), ({"spread": 0.2, "size": 0.45}, "corner"), ({"count": 4}, "8 or more")],
)
def test_poor_views_fail_and_say_what_to_do(options, words):
    report = calibrate_lens(visible(views(CIRCLES, LEPTON, **options)), CIRCLES)
    assert (report.verdict, report.calibration) == ("failed", None)
    assert words in " ".join(report.advice)


def test_the_command_writes_a_file_that_a_camera_takes_and_keeps_it(tmp_path):
    video = cv2.VideoWriter(str(tmp_path / "a.avi"), cv2.VideoWriter.fourcc(*"FFV1"), 6, (340, 256), False)
    for picture in visible(views(CIRCLES, BOSON)):
        for _ in range(2):
            video.write(np.pad(picture, ((0, 0), (20, 0))))
    video.release()
    command = "calibrate", "lens", "a.avi", "--pattern", "circles", "--crop", 20, 0, 320, 256, "--board"
    (report,) = json_lines(airwatch(*command, "6x5", "--json", cwd=tmp_path))
    assert (report["verdict"], report["pictures"], report["file"]) == ("good", 12, "lens.toml")
    saved = (tmp_path / "lens.toml").read_text()
    assert tomllib.loads(saved) == report["calibration"]
    camera = Lens(CameraSettings(source="a", calibration=tmp_path / "lens.toml")).camera(320, 256)
    assert (camera.fx, camera.cx, camera.cy) == pytest.approx((480, 166.9, 123.4), abs=2)

    assert_refused(airwatch(*command, "6x5", cwd=tmp_path), "lens.toml exists already")
    assert_refused(airwatch(*command, "9x9", "--replace", cwd=tmp_path), "whole 9x9 board", status=1)
    assert_refused(airwatch(*command, "six", cwd=tmp_path), "such as 9x6")
    assert (tmp_path / "lens.toml").read_text() == saved


def test_a_wide_lens_is_undone_out_to_its_corners():
    camera = lens(640, 512, 420, -0.33, 0.12, 0, 0, -0.012).camera()
    corners = np.array([(0, 0), (640, 0), (0, 512), (640, 512)])
    assert camera.pixels(camera.directions_body(corners)) == pytest.approx(corners, abs=0.01)


def test_a_kill_while_saving_leaves_the_old_calibration_whole(tmp_path):
    (out := tmp_path / "lens.toml").write_text("the old one")
    script = (
        "import os, pathlib, sys; from airwatch.cli.calibrate import _save\n"
        "from airwatch.core.settings.camera import MountFile\n"
        "os.fsync = lambda _: os.kill(os.getpid(), 9)\n"
        "_save(MountFile(format=1, roll_deg=2.0), pathlib.Path(sys.argv[1]), replace=True)"
    )
    assert subprocess.run([sys.executable, "-c", script, out], check=False).returncode == -9
    assert out.read_text() == "the old one"
