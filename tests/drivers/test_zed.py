import os
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

from airwatch.core.clock import MS, now_ns
from airwatch.core.errors import DeviceError, InputError
from airwatch.core.ranging import split_depth_sample
from airwatch.core.settings.ranging import DepthSourceSettings
from airwatch.drivers import zed
from airwatch.drivers.depth import open_depth
from driver_rig import KeptLink, read_until
from support import PATIENCE_S, ROOT

LIVE = DepthSourceSettings(source="zed:1267", resolution="VGA")


@pytest.fixture(autouse=True)
def sdk(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", f"{ROOT}:{ROOT}/tests/stand_ins")
    children, start = [], subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda *a, **k: children.append(start(*a, **k)) or children[-1])
    yield
    deadline_s = time.monotonic() + PATIENCE_S
    for child in children:
        while child.returncode is None or Path("/dev/shm", child.args[3]).exists():
            assert time.monotonic() < deadline_s, "a child or its ring was left behind"
            time.sleep(0.01)


def test_depth_arrives_in_metres_with_its_lens_on_the_monotonic_clock():
    start_ns = now_ns()
    samples = read_until(open_depth(LIVE), lambda link: len(link.samples) >= 3).samples[:3]
    for sample, metres in zip(samples, (1, 3, 4), strict=True):  # the second was corrupted
        depth_m, lens = split_depth_sample(sample.data)
        assert lens == pytest.approx((350, 351, 336, 188, 0.12))
        assert np.isnan(depth_m[0, :2]).all()
        assert 0 < depth_m[0, 2] < 0.1  # too near to measure, which is not open sky
        assert (depth_m[1:] == metres).all()
        assert start_ns < sample.t_ns < now_ns() - 30 * MS


@pytest.mark.parametrize(
    ("fault", "words", "frames"),
    [
        ("absent", "CAMERA_NOT_DETECTED", 0),
        ("unplug", "CAMERA_REBOOTING", 3),
        ("crash", "crashed", 3),
        ("hang", "hung", 3),
    ],
)
def test_a_failing_sdk_costs_only_its_own_process(monkeypatch, fault, words, frames):
    monkeypatch.setenv("ZED_FAULT", fault)
    link = KeptLink()

    def impatient_after_three(link):
        if len(link.samples) >= 2 and fault == "hang":
            monkeypatch.setattr(zed, "_FRAME_PATIENCE_NS", 1500 * MS)

    with pytest.raises(DeviceError, match=words):
        read_until(open_depth(LIVE), impatient_after_three, link)
    assert len(link.samples) == frames


def test_a_missing_sdk_is_named(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.fspath(ROOT))
    with pytest.raises(DeviceError, match="never from PyPI"):
        read_until(open_depth(LIVE), lambda _: False)


def test_an_svo_plays_every_frame_with_its_own_times(tmp_path, monkeypatch):
    (tmp_path / "flight.svo2").write_bytes(b"svo")
    settings = DepthSourceSettings(source=str(tmp_path / "flight.svo2"))
    assert [sample.t_ns // MS for sample in open_depth(settings).samples()] == [0, 200, 300, 400, 500]
    monkeypatch.setenv("ZED_FAULT", "absent")
    with pytest.raises(InputError, match="cannot open"):
        open_depth(settings)
