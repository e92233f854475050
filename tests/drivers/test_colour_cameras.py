"""Colour cameras: RTSP against a server on loopback, UVC against a stand-in for V4L2, rings and files."""

import os

import cv2
import numpy as np
import pytest
from rtsp_server import rtsp_camera

from airwatch.core.clock import MS, now_ns
from airwatch.core.errors import DeviceError, InputError
from airwatch.core.passwords import with_password
from airwatch.core.ring import RingWriter
from airwatch.core.settings.thermal import ThermalSettings
from airwatch.core.settings.visible import VisibleSettings
from airwatch.daemon.config import load_config
from airwatch.drivers.camera import open_camera
from driver_rig import reading, until

ORANGE = (30, 120, 220)


def camera(source, **keys):
    return open_camera(VisibleSettings(source=str(source), hfov_deg=60, **keys))


def numbered(frame):
    """Orange, with the frame's number in binary along the top."""
    image = np.full((96, 160, 3), ORANGE, np.uint8)
    image[:16] = 255 * (frame >> np.arange(160) // 16 & 1)[:, None]
    return image


def number_of(image):
    return sum(int(image[8, 16 * bit + 8, 1] > 128) << bit for bit in range(10))


def test_rtsp_frames_come_in_colour_with_their_times_of_capture():
    with rtsp_camera(numbered, b"me:p@ss/w#rd") as server:
        with reading(camera(f"rtsp://me:p@ss/w#rd@{server.address}/live")) as link:
            until(lambda: len(link.samples) >= 20 or link.error)
        assert link.error is None
    times_ns, images = zip(*link.samples[:20], strict=True)
    assert np.abs(images[0][40:].astype(int) - ORANGE).max() <= 6
    late_ms = [
        (t_ns - server.captured_ns[number_of(i)]) / MS for t_ns, i in zip(times_ns, images, strict=True)
    ]
    assert min(late_ms) > -2
    assert np.median(late_ms) < 50


def test_an_rtsp_camera_that_hangs_up_is_a_fault():
    with rtsp_camera(numbered, b"me:secret", frames=50) as server:
        with reading(camera(f"rtsp://me:secret@{server.address}/live")) as link:
            until(lambda: link.error)
        assert isinstance(link.error, DeviceError)
    assert "stopped sending" in str(link.error)
    assert "secret" not in str(link.error)


def test_a_wrong_password_is_reported_and_not_shown(capfd):
    with rtsp_camera(numbered, b"me:right") as server:
        with reading(camera(f"rtsp://me:hunter2@{server.address}/live")) as link:
            until(lambda: link.error)
        assert f"rtsp://me:***@{server.address}/live gives no video" in str(link.error)
    assert "hunter2" not in "".join(capfd.readouterr())


@pytest.mark.parametrize(
    ("typed", "opened"),
    [
        ("rtsp://me:hunter2@127.0.0.1:554/a", None),
        ("rtsp://me@home:hunter2@127.0.0.1/b", None),
        ("rtsp://me:hunter2%40@127.0.0.1/c", None),
        (" RTSP://me:h@/hunter2?@127.0.0.1/d ", "RTSP://me:h%40%2Fhunter2%3F@127.0.0.1/d"),
        ("rtsp://127.0.0.1:554/user=me&password=hunter2&channel=1", None),
        ("rtsp://127.0.0.1:554/f?pwd=a@hunter2", None),
        ("rtsp://127.0.0.1/e?Token=hunter2", None),
    ],
)
def test_settings_never_hold_a_password(tmp_path, typed, opened):
    path = tmp_path / "config.toml"
    path.write_text(f'[sensors.eye]\nkind = "visible"\nsource = "{typed}"\nhfov_deg = 60\n')
    config = load_config(path)
    assert "hunter2" not in repr(config)
    assert with_password(config.sensors["eye"].source) == (opened or typed)


@pytest.mark.parametrize("kind", [VisibleSettings, ThermalSettings])
def test_a_url_that_cannot_be_read_is_refused_without_its_password(kind):
    with pytest.raises(InputError, match=r"cannot read http://me:\*\*\*@127.0.0.1/x;"):
        open_camera(kind(source="http://me:hunter2@127.0.0.1/x", hfov_deg=60))


class Webcam:
    """Keeps its format when asked for one that it lacks. Its second frame is cut short."""

    def __init__(self, formats):
        self._formats, self._frames = formats, 0
        self.values = {cv2.CAP_PROP_FRAME_WIDTH: 160, cv2.CAP_PROP_FRAME_HEIGHT: 96, cv2.CAP_PROP_POS_MSEC: 0}
        self.values[cv2.CAP_PROP_FOURCC] = cv2.VideoWriter.fourcc(*formats[0])
        self.get = self.values.get

    @property
    def format(self):
        return self.values[cv2.CAP_PROP_FOURCC].to_bytes(4, "little").decode()

    def isOpened(self):
        return True

    def set(self, key, value):
        if key != cv2.CAP_PROP_FOURCC or value.to_bytes(4, "little").decode() in self._formats:
            self.values[key] = value

    def read(self):
        self._frames += 1
        image = numbered(self._frames)
        if self.format == "MJPG":
            raw = cv2.imencode(".jpg", image)[1]
        else:
            raw = cv2.cvtColor(image, getattr(cv2, f"COLOR_BGR2YUV_{self.format}"))
        return self._frames <= 3, raw.reshape(1, -1)[:, : raw.size * 4 // 5 if self._frames == 2 else None]

    def release(self):
        pass


@pytest.fixture
def read_webcam(monkeypatch):
    near, far = os.openpty()  # any character device will do

    def read(webcam, **keys):
        monkeypatch.setattr(cv2, "VideoCapture", lambda *_: webcam)
        with reading(camera(os.ttyname(far), **keys)) as link:
            until(lambda: link.error)
        return link

    yield read
    os.close(near)
    os.close(far)


@pytest.mark.parametrize(
    ("formats", "encoding", "chosen"),
    [
        (["YUYV", "MJPG"], "auto", "MJPG"),
        (["MJPG", "YUYV"], "yuyv", "YUYV"),
        (["YUYV"], "auto", "YUYV"),
        (["UYVY"], "auto", "UYVY"),
    ],
)
def test_uvc_frames_come_in_colour_and_torn_ones_are_dropped(read_webcam, formats, encoding, chosen):
    link = read_webcam(webcam := Webcam(formats), encoding=encoding)
    assert (webcam.format, webcam.values[cv2.CAP_PROP_FPS]) == (chosen, 30)
    assert ([number_of(image) for _, image in link.samples], link.lost) == ([1, 3], 1)
    assert np.abs(link.samples[0][1][40:].astype(int) - ORANGE).max() <= 3


def test_a_missing_encoding_is_named(read_webcam):
    assert "does not offer MJPG; check `encoding`" in str(
        read_webcam(Webcam(["YUYV"]), encoding="mjpeg").error
    )


def test_a_ring_keeps_its_colour_and_names_the_size_that_it_needs():
    name = f"colour-{os.getpid()}"
    with RingWriter(name, slot_bytes=160 * 96 * 3) as ring:
        with reading(camera(f"ring:{name}")) as link:
            until(lambda: (ring.write(now_ns(), numbered(5)), link.samples)[1])
        assert np.array_equal(link.samples[0][1], numbered(5))
        with reading(camera(f"ring:{name}", size=(64, 48))) as link:
            until(lambda: (ring.write(now_ns(), numbered(5)), link.error)[1])
    assert "set `size = [160, 96]`" in str(link.error)


@pytest.mark.parametrize(
    "saved",
    [numbered(5).astype(np.uint16) * 257, cv2.cvtColor(numbered(5), cv2.COLOR_BGR2BGRA), numbered(5)[..., 1]],
    ids=["16-bit", "alpha", "grey"],
)
def test_pictures_of_any_depth_become_8_bit_colour(tmp_path, saved):
    cv2.imwrite(str(tmp_path / "a.png"), saved)
    [sample] = camera(tmp_path / "a.png").samples()
    assert (sample.data.shape, sample.data.dtype) == ((96, 160, 3), np.uint8)
    assert np.array_equal(sample.data[..., 1], numbered(5)[..., 1])
