import csv
import itertools
import math
from collections import defaultdict

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import asdict, replace

from airwatch.core.clock import MS
from airwatch.core.errors import InputError
from airwatch.core.messages import OwnshipState
from airwatch.core.samples import unpack
from airwatch.drivers.sbg import PoseAssembler, SbgFile
from airwatch.drivers.sbg_ecom import LAYOUTS, Framer, crc, decode_log
from airwatch.sim.ellipse import encode_epoch, encode_log
from airwatch.sim.scenarios import SCENARIOS
from support import real_data

WORLD = SCENARIOS["traffic"]


def frames_in(data, chunk=1 << 20):
    framer = Framer()
    found = [frame for at in range(0, len(data), chunk) for frame in framer.feed(data[at : at + chunk])]
    return found + list(framer.finish())


def poses_in(data):
    return list(filter(None, map(PoseAssembler().add, frames_in(data))))


def vendor_logs():
    logs = defaultdict(dict)
    with real_data("ins/sbgecom_expected.csv").open() as file:
        for row in csv.DictReader(file):
            logs[int(row["frame"])] |= {"name": row["message"], row["field"]: float(row["value"])}
    return logs


def test_the_crc_has_its_published_check_value():
    assert crc(b"123456789") == 0x2189


@pytest.mark.parametrize("chunk", [1, 7, 1 << 20])
def test_the_vendors_frames_decode_to_the_vendors_values(chunk):
    frames, expected = frames_in(real_data("ins/sbgecom_clean.bin").read_bytes(), chunk), vendor_logs()
    assert len(frames) == 189
    used = {layout.name for layout in LAYOUTS.values()}
    for number, log in enumerate(map(decode_log, frames)):
        assert (log.name if log else None) == (
            expected[number]["name"] if expected[number]["name"] in used else None
        )
        for field, value in log.values.items() if log else ():
            assert value == pytest.approx(expected[number][field], rel=1e-6), (number, field)


@pytest.mark.parametrize("chunk", [1, 7, 1 << 20])
def test_exactly_the_undamaged_frames_survive(chunk):
    clean = frames_in(real_data("ins/sbgecom_clean.bin").read_bytes())
    survivors = [frame for number, frame in enumerate(clean) if number not in (0, 20, 41, 60, 188)]
    assert frames_in(real_data("ins/sbgecom_damaged.bin").read_bytes(), chunk) == survivors


def test_poses_hold_only_what_the_vendors_status_bits_call_valid():
    samples = list(SbgFile(real_data("ins/sbgecom_clean.bin")).samples())
    logs = vendor_logs().values()
    eulers, navs = ([log for log in logs if log["name"] == name] for name in ("EKF_EULER", "EKF_NAV"))
    assert len(samples) == len(eulers) == 40
    assert {b.t_ns - a.t_ns for a, b in itertools.pairwise(samples)} == {100 * MS}  # across the wrap
    # In this stream each epoch's position follows its attitude, so a pose carries the one before.
    for sample, euler, nav in zip(samples[1:], eulers[1:], navs, strict=False):
        pose, status = unpack(sample.data, OwnshipState), int(euler["status"])
        assert pose.roll_rad == (pytest.approx(euler["roll"], abs=1e-5) if status & 16 else None)
        assert pose.yaw_rad == (pytest.approx(euler["yaw"], abs=1e-5) if status & 32 else None)
        if not int(nav["status"]) & 128:
            assert pose.lat_deg is None
        else:
            assert (pose.lat_deg, pose.lon_deg) == pytest.approx((nav["lat_deg"], nav["lon_deg"]), abs=1e-4)
            assert pose.alt_ellipsoid_m - pose.alt_msl_m == pytest.approx(nav["undulation"], abs=0.01)
    assert pose.lat_deg is not None


def test_a_pose_survives_the_wire():
    truth = WORLD.ownship(1.25)
    (pose,) = poses_in(encode_epoch(truth))
    for name, value in asdict(replace(truth, t_ns=0)).items():
        assert getattr(pose, name) == pytest.approx(value, rel=1e-5, abs=1e-6), name


@pytest.mark.parametrize(
    "before_us", [2**32 - 5000, 600_000_000, 3_000_000_000], ids=["wrap", "reboot", "late reboot"]
)
def test_time_goes_forward_through_a_wrap_or_a_reboot(before_us):
    epochs = [encode_epoch(replace(WORLD.ownship(0), t_ns=us * 1000)) for us in (before_us, 5000, 15_000)]
    first, second, third = (pose.t_ns for pose in poses_in(b"".join(epochs)))
    assert 10 * MS <= second - first <= 500 * MS
    assert third - second == 10 * MS


def test_an_old_position_is_not_passed_off_as_current():
    later = encode_log(6, 3_000_000, 0.1, 0.2, 0.3, 0.01, 0.01, 0.01, 0xF4)
    pose = poses_in(encode_epoch(WORLD.ownship(0)) + later)[-1]
    assert (pose.lat_deg, pose.alt_pressure_m, pose.rate_body_radps) == (None, None, None)
    assert pose.yaw_rad == pytest.approx(0.3)


@given(st.binary(max_size=300), st.integers(0, 200), st.integers(1, 50))
def test_garbage_costs_only_the_frames_that_it_hits(garbage, cut, chunk):
    first, second = encode_epoch(WORLD.ownship(0)), encode_epoch(WORLD.ownship(1))
    assert frames_in(first[:cut] + b"\xff\x5a" + garbage + second, chunk)[-4:] == frames_in(second)


@given(st.sampled_from([7, 8]), st.data())
def test_any_values_in_a_sound_frame_give_a_finite_pose_or_none(log_id, data):
    count = len(LAYOUTS[log_id].fields) - 2
    values = data.draw(st.lists(st.floats(width=32), min_size=count, max_size=count))
    stream = encode_log(log_id, 0, *values, 0xF4) + encode_log(6, 10_000, 0, 0, 0, 0, 0, 0, 0xF4)
    poses = poses_in(stream)
    assert poses[-1].roll_rad == 0
    assert all(math.isfinite(pose.yaw_rad or 0) and math.isfinite(pose.lat_deg or 0) for pose in poses)


def test_a_file_of_something_else_is_refused(tmp_path):
    (tmp_path / "ins.bin").write_text("$GPGGA,123519,4807.038,N*47\n")
    with pytest.raises(InputError, match="no sbgECom attitude"):
        SbgFile(tmp_path / "ins.bin")
