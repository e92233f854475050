"""Live cameras, against a stand-in for OpenCV's V4L2 backend."""

import os
import time

import cv2
import numpy as np
import pytest

from airwatch.core.clock import MS, SECOND, now_ns
from airwatch.core.errors import DeviceError
from airwatch.core.settings.thermal import ThermalSettings
from airwatch.drivers.camera import open_camera
from driver_rig import reading, until

BOSON = {"YU12": [(640, 512)], "NV12": [(640, 512)], "Y16 ": [(640, 512), (640, 514)]}
LEPTON = {"UYVY": [(160, 120)], "Y16 ": [(160, 120), (160, 122)], "GREY": [(160, 120)]}


def scene(width, height, bits):
    return np.random.default_rng(0).integers(0, 2**bits, (height, width), np.uint16 if bits > 8 else np.uint8)


class Capture:
    """As cap_v4l.cpp behaves: it starts near 640x480, keeps its format when asked for one that the device lacks,
    takes the nearest size once both sides are set, and converts to 8-bit BGR until told not to.
    """

    def __init__(
        self, modes, flat=False, frames=3, opened=True, damage=lambda index, raw: raw, stamp_ns=None
    ):
        self._modes, self._flat, self._frames, self._opened, self._damage = (
            modes,
            flat,
            frames,
            opened,
            damage,
        )
        self._stamp_ns = stamp_ns or (lambda index: now_ns() - 20 * MS)
        self._fourcc, self._asked, self._sides, self._convert = next(iter(modes)), (640, 480), {}, True
        self.stamps, self.released = [], False

    @property
    def _size(self):
        return min(self._modes[self._fourcc], key=lambda size: np.abs(np.subtract(size, self._asked)).sum())

    def isOpened(self):
        return self._opened

    def set(self, key, value):
        if key == cv2.CAP_PROP_FOURCC:
            if (name := value.to_bytes(4, "little").decode()) not in self._modes:
                return False
            self._fourcc = name
        elif key == cv2.CAP_PROP_CONVERT_RGB:
            self._convert = bool(value)
        else:
            self._sides[key] = value
            if len(self._sides) == 2:
                self._asked = (
                    self._sides.pop(cv2.CAP_PROP_FRAME_WIDTH),
                    self._sides.pop(cv2.CAP_PROP_FRAME_HEIGHT),
                )
        return True

    def get(self, key):
        return float(
            {
                cv2.CAP_PROP_FOURCC: cv2.VideoWriter.fourcc(*self._fourcc),
                cv2.CAP_PROP_FRAME_WIDTH: self._size[0],
                cv2.CAP_PROP_FRAME_HEIGHT: self._size[1],
                cv2.CAP_PROP_POS_MSEC: self.stamps[-1] / 1e6 if self.stamps else 0,
            }[key]
        )

    def read(self):
        time.sleep(0.001)
        if (index := len(self.stamps)) >= self._frames:
            return False, None
        self.stamps.append(self._stamp_ns(index))
        grey = scene(*self._size, 14 if self._fourcc == "Y16 " else 8)
        if self._convert:
            return True, np.dstack([(grey >> 8 if self._fourcc == "Y16 " else grey).astype(np.uint8)] * 3)
        chroma = np.full_like(grey, 128)
        planar = np.vstack([grey, chroma[::2]])
        shaped = {
            "YU12": planar,
            "NV12": planar,
            "YUYV": np.dstack([grey, chroma]),
            "UYVY": np.dstack([chroma, grey]),
        }
        raw = shaped.get(self._fourcc, grey)
        return True, self._damage(index, raw.view(np.uint8).reshape(1, -1)) if self._flat else raw

    def release(self):
        self.released = True


@pytest.fixture
def run(monkeypatch):
    """Reads a capture until it fails, as it does when it runs out of frames."""
    near, far = os.openpty()  # any character device will do

    def run(capture, **keys):
        def construct(device, backend):
            assert (device, backend) == (os.ttyname(far), cv2.CAP_V4L2)
            return capture

        monkeypatch.setattr(cv2, "VideoCapture", construct)
        source = open_camera(ThermalSettings(source=os.ttyname(far), hfov_deg=24, **keys))
        with reading(source) as link:
            until(lambda: link.error)
        assert capture.released
        assert all(image.nbytes <= source.slot_bytes for _, image in link.samples)
        return link

    yield run
    os.close(near)
    os.close(far)


@pytest.mark.parametrize("flat", [False, True], ids=["shaped", "flat"])
@pytest.mark.parametrize(
    ("modes", "keys", "expected"),
    [
        (BOSON, {}, scene(640, 512, 14)),
        (BOSON, {"bit_depth": 8}, scene(640, 512, 8)),
        ({"NV12": [(640, 512)]}, {"bit_depth": 8}, scene(640, 512, 8)),
        (BOSON, {"size": (640, 514)}, scene(640, 514, 14)[:512]),
        (BOSON, {"size": (640, 514), "crop": (0, 2, 640, 512)}, scene(640, 514, 14)[2:]),
        ({"YU12": [(640, 512)], "Y16 ": [(320, 256)]}, {}, scene(320, 256, 14)),
        (LEPTON, {"device": "lepton"}, scene(160, 122, 14)[:120]),
        (LEPTON, {"device": "lepton", "bit_depth": 8}, scene(160, 120, 8)),
        ({"Y16 ": [(80, 60), (80, 63)]}, {"device": "lepton"}, scene(80, 63, 14)[:60]),
        ({"UYVY": [(720, 480)]}, {"device": "analog"}, scene(720, 480, 8)),
        (
            {"YUYV": [(640, 480), (720, 576)]},
            {"device": "analog", "size": (720, 576), "crop": (10, 3, 700, 570), "field": "top"},
            scene(720, 576, 8)[4:573:2, 10:710],
        ),
        ({"YUYV": [(720, 576)]}, {"device": "analog", "field": "bottom"}, scene(720, 576, 8)[1::2]),
    ],
    ids=lambda value: str(value) if isinstance(value, dict) else "",
)
def test_each_camera_gives_its_exact_pixels_until_it_is_unplugged(run, modes, keys, expected, flat):
    link = run(Capture(modes, flat), **keys)
    assert len(link.samples) == 3
    assert link.samples[0][1].dtype == expected.dtype
    assert np.array_equal(link.samples[0][1], expected)
    assert isinstance(link.error, DeviceError) and "stopped sending" in str(link.error)


@pytest.mark.parametrize(
    ("capture", "keys", "words"),
    [
        (Capture({"YUYV": [(640, 480)]}), {}, "does not offer Y16"),
        (Capture({"MJPG": [(640, 480)]}), {"device": "analog"}, "does not offer YUYV or UYVY"),
        (Capture(BOSON), {"size": (320, 256)}, "offers 640x512"),
        (Capture(BOSON, opened=False), {}, "is busy"),
        (Capture(BOSON), {"crop": (0, 0, 700, 512)}, "reaches outside"),
        (Capture(LEPTON, True, 50, damage=lambda _, raw: raw[:, :100]), {}, "cut short"),
    ],
)
def test_what_a_camera_cannot_do_is_named(run, capture, keys, words):
    link = run(capture, **keys)
    assert words in str(link.error) and not link.samples


def test_one_short_frame_costs_only_itself(run):
    link = run(Capture(LEPTON, True, damage=lambda index, raw: raw[:, :-900] if index == 1 else raw))
    assert (len(link.samples), link.lost) == (2, 1)


def test_a_frame_that_waited_in_the_driver_keeps_its_age(run):
    capture = Capture(LEPTON, stamp_ns=lambda index: now_ns() - (2 * SECOND if index == 2 else 0))
    assert [t_ns for t_ns, _ in run(capture).samples] == pytest.approx(capture.stamps, abs=1000)


@pytest.mark.parametrize("stamp_ns", [lambda _: 0, lambda _: time.time_ns(), lambda index: index * 33 * MS])
def test_stamps_from_another_clock_give_way_to_the_time_of_arrival(run, stamp_ns):
    before_ns = now_ns()
    times = [t_ns for t_ns, _ in run(Capture(LEPTON, stamp_ns=stamp_ns)).samples]
    assert before_ns < times[0] < times[1] < times[2] < now_ns()


def test_a_missing_camera_is_waited_for():
    with reading(open_camera(ThermalSettings(source="/dev/v4l/by-id/none", hfov_deg=24))) as link:
        assert "plug the camera in" in str(until(lambda: link.error))
