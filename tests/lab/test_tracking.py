import math

import numpy as np
import pytest

from airwatch.lab.bench import tracking as bench
from airwatch.lab.tracking import consistency, crowd, peers, trajectories
from support import airwatch, assert_refused, json_lines, real_data


def test_gospa_counts_errors_misses_and_false_tracks():
    truth_m = np.array([[0.0, 0, 0], [500, 0, 0]])
    gospa, pairs = crowd.match(truth_m, np.array([[900.0, 0, 0], [3, 4, 0], [0, 900, 0]]))
    assert gospa == pytest.approx(math.sqrt(25 + 3 * 1250)) and pairs == {0: 1}
    assert crowd.match(truth_m, np.zeros((0, 3)))[0] == pytest.approx(50)


@pytest.mark.parametrize(("name", "limit"), [("easy", 33), ("hard", 41)])
def test_a_crowd_in_clutter_is_tracked_closely(name, limit):
    gospa, switches = crowd.score(crowd.Airwatch(), crowd.make_crowd(crowd.CASES[name], seed=1))
    assert 25 < gospa < limit and switches <= 1


@pytest.mark.parametrize("peer", [peers.Norfair, peers.StoneSoup])
def test_a_peer_tracks_too(peer):
    pytest.importorskip(peer.__name__.lower())
    case = crowd.Case(targets=3, detection_probability=0.9, clutter=3, scans=20)
    assert crowd.score(peer(case), crowd.make_crowd(case, seed=0))[0] < 35  # no tracks at all score 61


def test_covariances_are_near_the_truth():
    scores = consistency.measure(runs=3)
    assert scores["bearing_straight_runs_with_range"] == 0
    for name in ("points_position", "adsb_position", "bearing_straight_direction", "bearing_turn_away_rate"):
        assert scores[f"nees_{name}_test"] != "overconfident" and scores[f"nees_{name}"] > 0.1


def test_the_benchmark_keeps_all_its_targets_in_play():
    assert {figure.name for figure in bench._crowd(10, quick=True)} >= {"tracking.update.10"}
    case, ours = crowd.Case(200, 0.9, 200, 8), crowd.Airwatch()
    for scan, detections in enumerate(crowd.make_crowd(case, 0).detections):
        ours.prepare(scan, detections)()
    assert 195 <= len(ours.snapshot()) <= 203


def test_a_table_of_a_straight_pass_has_one_id_and_no_alert(tmp_path):
    rows = [f"{t},4b0001,{47 + t * 50 / 111_195:.6f},8,{9000 if t == 30 else 500},50,0" for t in range(60)]
    header = "T_s;icao24;lat_deg;lon_deg;alt_baro_m;speed_mps;track_deg\r\n"
    (tmp_path / "pass.CSV").write_text(header + "\r\n".join(rows).replace(",", ";"), encoding="utf-8-sig")
    (scores,) = json_lines(airwatch("eval", "tracking", tmp_path, "--json"))
    assert (scores["aircraft"], scores["with_one_id"], scores["alerted"], scores["faults"]) == (1, 1, 0, None)


def test_a_folder_with_no_flight_is_refused(tmp_path):
    assert_refused(airwatch("eval", "tracking", tmp_path), "no CSV table")


def test_a_real_landing_with_altitude_spikes_has_one_id_and_no_alert(tmp_path):
    (tmp_path / "landing.csv").symlink_to(real_data("trajectories/airliner_landing_noisy_1s.csv"))
    scores = trajectories.measure(tmp_path)
    assert (scores["with_one_id"], scores["alerted"], scores["faults"]) == (1, 0, None)
