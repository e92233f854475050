import json
import math
from itertools import chain

import numpy as np
import pytest
from calibration_flights import Sortie

from airwatch.core.errors import InputError
from airwatch.core.messages import Health
from airwatch.core.recording.reader import Recording
from airwatch.daemon.config import load_config
from airwatch.lab.calibration.flight import gather
from airwatch.lab.calibration.mount import judge
from support import airwatch, assert_refused, json_lines

KEYS = ("roll_deg", "pitch_deg", "yaw_deg", "latency_s")
CAMERA = '[sensors.nose]\nkind = "thermal"\nsource = "ring:a"\nhfov_deg = 24\nmount = "m.toml"\n'


def calibrate(**conditions):
    """The report, once every figure that it gives has been checked against the truth."""
    sortie = Sortie(**{"seconds": 60, "circles": 0.6, "aircraft": 6} | conditions)
    report = judge(gather(sortie.observations(), "nose", ["ins"]), "nose", sortie.flown_latency_s)
    for key, truth in zip(KEYS, (*sortie.mount_deg, max(sortie.latency_s, 0)), strict=True):
        if (estimate := report.estimates[key]).value is not None:
            assert abs(math.remainder(estimate.value - truth, 360)) < 3 * estimate.sigma, key
    return report


def unmeasured(report):
    return [key for key, estimate in report.estimates.items() if estimate.value is None]


@pytest.mark.parametrize(
    "conditions",
    [
        {"specks": 8, "liars": 2, "seed": 1},
        {"flown_deg": (180, 3, 90), "mount_deg": (182, 1, 96), "flown_latency_s": 0.2},
        {"land": lambda *_: None, "latency_s": 0.15},
        pytest.param({"gnss_heights": False, "barometer": False}, marks=pytest.mark.soak),
        pytest.param(
            {"land": lambda heading, _: (1 + 2 * math.cos(3 * heading), 3), "land_sigma_deg": 1.5},
            marks=pytest.mark.soak,
        ),
    ],
    ids=["specks and liars", "another mounting", "no horizon", "no common datum", "hills"],
)
def test_all_four_are_measured_despite(conditions):
    report = calibrate(**conditions)
    assert report.verdict == "good"
    assert report.mount().mount_sigma_deg < 0.15


def test_aircraft_that_are_not_where_they_say_are_left_out():
    report = calibrate(liars=2, lie_deg=2.5, seed=1)
    assert (report.verdict, report.aircraft) == ("good", 4)


def test_a_straight_flight_cannot_tell_a_hillside_from_a_roll():
    report = calibrate(circles=0, rocking=0, aircraft=0, land=lambda *_: (0.5, 0.5))
    assert (report.verdict, unmeasured(report)) == ("failed", list(KEYS))
    assert "circles" in report.advice[0]


def test_a_steady_turn_cannot_tell_latency_from_yaw():
    report = calibrate(rocking=0)
    assert unmeasured(report) == ["yaw_deg", "latency_s"]
    assert (report.verdict, report.mount().yaw_deg, report.mount().mount_sigma_deg) == ("partial", None, None)
    assert "rock the wings" in report.advice[-1]


def test_specks_and_one_aircraft_give_no_pitch():
    report = calibrate(aircraft=1, specks=8, circles=1)
    assert report.aircraft == 0
    assert "pitch_deg" in unmeasured(report)
    assert report.estimates["latency_s"].value == pytest.approx(0.04, abs=0.005)


@pytest.mark.parametrize(
    ("conditions", "verdict", "words"),
    [
        pytest.param({"latency_s": -0.04}, "partial", "to the INS's `latency_s`", marks=pytest.mark.soak),
        pytest.param({"true_hfov_deg": 33}, "partial", "calibrate the lens", marks=pytest.mark.soak),
        ({"mount_deg": (20, 0, 0)}, "failed", "from what was configured"),
        ({"knock": (30, (0, 0, 1.5))}, "failed", "moved"),
        pytest.param({"knock": (30, (1.5, 0, 0))}, "failed", "moved", marks=pytest.mark.soak),
    ],
)
def test_another_fault_is_named(conditions, verdict, words):
    report = calibrate(**conditions)
    assert report.verdict == verdict
    assert words in report.advice[0]


def test_a_loose_mount_is_never_good():
    assert calibrate(vibration_rad=0.03).verdict != "good"


def test_a_flight_without_an_ins_or_a_picture_is_refused():
    rows = list(Sortie(seconds=2).observations())
    for missing, words in (("ins", "from an INS"), ("nose", "saw nothing")):
        with pytest.raises(InputError, match=words):
            gather((row for row in rows if row[0] != missing), "nose", ["ins"])


def test_frames_where_the_ins_was_out_are_not_used():
    sortie = Sortie(seconds=20, aircraft=0)
    rows = [
        (name, seen) for name, seen in sortie.observations() if name != "ins" or not 5e9 < seen.t_ns < 9e9
    ]
    t_s = gather(chain(rows, rows[-30:]), "nose", ["ins"]).horizons.t_s
    assert len(t_s) > 130
    assert not ((t_s > 4.6) & (t_s < 9.4)).any()


def test_the_file_fills_in_the_camera_and_never_overrules_it_silently(tmp_path):
    (tmp_path / "m.toml").write_text("format = 1\nroll_deg = 1.5\nlatency_s = 0.04\n")
    (config := tmp_path / "c.toml").write_text(CAMERA + "yaw_deg = 90\n")
    nose = load_config(config).sensors["nose"]
    assert (nose.roll_deg, nose.yaw_deg, nose.latency_s, nose.mount) == (1.5, 90, 0.04, None)
    config.write_text(CAMERA + "roll_deg = 180\n")
    with pytest.raises(InputError, match="also gives `roll_deg`"):
        load_config(config)
    (tmp_path / "m.toml").write_text("format = 2\n")
    with pytest.raises(InputError, match=r"m\.toml: `format`"):
        load_config(config)


def fly_and_calibrate(folder, sortie, size):
    """The errors in the configuration that takes the result, in degrees and seconds."""
    config = sortie.write(folder, size)
    assert airwatch("run", "--fast", "-c", config).returncode == 0
    (flight,) = (folder / "flights").glob("*.mcap")
    (report,) = json_lines(airwatch("calibrate", "mount", flight, "--out", folder / "m.toml", "--json"))
    assert (report["verdict"], report["file"]) == ("good", str(folder / "m.toml"))
    config.write_text(CAMERA)
    nose = load_config(config).sensors["nose"]
    errors = np.subtract([getattr(nose, key) for key in KEYS], (*sortie.mount_deg, sortie.latency_s))
    print(json.dumps({"errors": errors.round(4).tolist(), "report": report}))
    assert math.hypot(*errors[:3]) < 0.1
    assert abs(errors[3]) < 0.005
    return flight


def test_a_rendered_flight_through_the_daemon_gives_its_mounting(tmp_path):
    flight = fly_and_calibrate(tmp_path, Sortie(seconds=30, circles=0.3, aircraft=4), (320, 256))
    warnings = [words for health in Recording(flight).published(Health) for words in health.warnings]
    assert any("nose may have moved on its mount" in words for words in warnings)
    saved = (out := tmp_path / "m.toml").read_bytes()
    assert_refused(airwatch("calibrate", "mount", flight, "--out", out), "exists already", "--replace")
    assert_refused(airwatch("calibrate", "mount", flight, "--sensor", "ins", cwd=tmp_path), "it has: nose")
    assert out.read_bytes() == saved


@pytest.mark.soak
@pytest.mark.parametrize("seed", range(1, 7))
def test_two_degrees_and_40_ms_are_recovered(tmp_path, seed):
    rng = np.random.default_rng(seed)
    error, flown = rng.normal(size=3), (0, 3 * (seed % 2), 45 * (seed % 3))
    mount_deg = tuple((flown + 2 * error / np.linalg.norm(error)).tolist())
    late_s = 0.03 * (seed % 2)
    sortie = Sortie(seed, 180, mount_deg, late_s + 0.04, flown, late_s, circles=2, aircraft=10, liars=1)
    fly_and_calibrate(tmp_path, sortie, (320, 256))
