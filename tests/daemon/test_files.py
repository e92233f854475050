"""The daemon on recorded files."""

import csv
import itertools
import json
import math
import subprocess
import sys

import cv2
import msgspec
import pytest

from airwatch.core.messages import Detections, Health, Tracks
from airwatch.daemon.config import load_config
from airwatch.daemon.lockstep import run_lockstep
from airwatch.outputs.base import Output
from airwatch.sim.payload import HFOV_DEG, render_signals
from airwatch.sim.scenarios import SCENARIOS
from support import PATIENCE_S, airwatch, real_data, running_daemon

PLAIN_SUBSCRIBER = """
import json, sys, msgpack, zmq
socket = zmq.Context().socket(zmq.SUB)
socket.connect(sys.argv[1])
socket.subscribe("tracks")
while True:
    topic, payload = socket.recv_multipart()
    snapshot = msgpack.unpackb(payload)
    print(json.dumps(snapshot), flush=True)
    if all(sensor["state"] == "ended" for sensor in snapshot["coverage"]): break
"""


class Kept(Output):
    def __init__(self):
        self.messages = []

    def send(self, message):
        self.messages.append(message)

    def close(self):
        pass


@pytest.fixture(scope="module")
def flight(tmp_path_factory):
    """The sensor tables for four seconds of the demo's flight, as files."""
    folder, signals = tmp_path_factory.mktemp("flight"), render_signals(SCENARIOS["traffic"], 15)
    (folder / "frames").mkdir()
    for index in range(60):
        cv2.imwrite(str(folder / f"frames/{index}.pgm"), signals.frame(index))
    (folder / "iq.cu8").write_bytes(b"".join(signals.iq_block(index).tobytes() for index in range(150)))
    (folder / "ins.bin").write_bytes(b"".join(map(signals.ins_epoch, range(410))))
    return (
        f'[sensors.nose]\nkind = "thermal"\nsource = "{folder}/frames"\nhfov_deg = {HFOV_DEG}\nrate_hz = 15\n'
        f'[sensors.radio]\nkind = "adsb"\nsource = "{folder}/iq.cu8"\n'
        f'[sensors.ins]\nkind = "ins"\nsource = "{folder}/ins.bin"\n'
    )


def lockstep(folder, tables):
    (folder / "c.toml").write_text(tables)
    kept = Kept()
    for _ in run_lockstep(load_config(folder / "c.toml"), [kept]):
        pass
    return kept.messages


def test_the_example_configuration_tracks_a_real_clip_and_a_real_capture(tmp_path):
    clip, capture = real_data("thermal/val/IR_AIRPLANE_024.mp4"), real_data("adsb/iq/modes1_2400k.cu8")
    tables = (
        f'[sensors.nose]\nkind = "thermal"\nsource = "{clip}"\nhfov_deg = 24\n'
        f'[sensors.radio]\nkind = "adsb"\nsource = "{capture}"\nrate_hz = 2_400_000\n'
        '[record]\ndir = "flights"\n'
    )
    with running_daemon(tmp_path, tables) as daemon:
        printed = subprocess.check_output(
            [sys.executable, "-c", PLAIN_SUBSCRIBER, daemon.endpoint], timeout=PATIENCE_S
        )
        assert daemon.process.wait(PATIENCE_S) == 0
    snapshots = [json.loads(line) for line in printed.splitlines()]
    assert {(s["alerting"], s["mode"]) for s in snapshots} == {("unavailable", "replay")}
    tracks = [track for snapshot in snapshots for track in snapshot["tracks"]]
    assert len({track["id"] for track in tracks if track["icao"]}) == 1
    assert {(track["icao"], track["range_m"]) for track in tracks} == {("4D2023", None), (None, None)}
    with (clip.parent / "labels.csv").open() as file:
        label = [row for row in csv.DictReader(file) if row["clip"] == clip.stem][-1]
    azimuth_rad = math.atan(
        (float(label["x"]) + float(label["w"]) / 2 - 160) / 160 * math.tan(math.radians(12))
    )
    seen = [track for track in snapshots[-2]["tracks"] if track["sources"] == ["thermal"]]
    assert pytest.approx(azimuth_rad, abs=0.01) in [track["azimuth_rad"] for track in seen]


def test_offline_runs_are_identical_and_drop_nothing(flight, tmp_path):
    first, second = lockstep(tmp_path, flight), lockstep(tmp_path, flight)
    assert msgspec.msgpack.encode(first) == msgspec.msgpack.encode(second)
    assert [message.frame for message in first if isinstance(message, Detections)] == list(range(60))
    snapshots = [message for message in first if isinstance(message, Tracks)]
    assert [snapshot.seq for snapshot in snapshots] == list(range(len(snapshots)))
    assert max(b.t_ns - a.t_ns for a, b in itertools.pairwise(snapshots)) <= 100_000_000
    assert (snapshots[-1].alerting, {entry.state for entry in snapshots[-1].coverage}) == (
        "unavailable",
        {"ended"},
    )

    last, world = (
        [snapshot for snapshot in snapshots if snapshot.alerting == "full"][-1],
        SCENARIOS["traffic"],
    )
    (joined,) = [track for track in last.tracks if set(track.sources) == {"adsb", "thermal"}]
    t_s = last.t_ns / 1e9
    true_m = world.traffic(t_s)[0].position_ned_m(t_s) - world.flight(t_s).position_ned_m
    assert joined.callsign == "DEMO01"
    assert joined.position_ned_m == pytest.approx(tuple(true_m), abs=30)


def test_without_a_pose_nothing_is_joined_or_ranged(flight, tmp_path):
    messages = lockstep(tmp_path, flight.partition("[sensors.ins]")[0])
    tracks = [track for message in messages if isinstance(message, Tracks) for track in message.tracks]
    assert {(*track.sources, track.frame, track.range_m) for track in tracks} == {
        ("thermal", "body", None),
        ("adsb", None, None),
    }


def test_a_ground_station_ranges_traffic_and_ends_with_its_files(flight, tmp_path):
    radio = flight[flight.index("[sensors.radio]") : flight.index("[sensors.ins]")]
    mast = (
        '[sensors.mast]\nkind = "ins"\nsource = "fixed"\nlat_deg = 47\nlon_deg = 8\nalt_ellipsoid_m = 480\n'
    )
    with running_daemon(tmp_path, radio + mast) as daemon:
        snapshot = daemon.wait_for(
            Tracks, lambda s: any(t.callsign == "DEMO01" and t.range_m for t in s.tracks)
        )
        assert daemon.process.wait(PATIENCE_S) == 0
    assert next(t.range_m for t in snapshot.tracks if t.callsign == "DEMO01") == pytest.approx(3230, abs=100)
    assert airwatch("run", "--fast", "-c", tmp_path / "config.toml").returncode == 0


def test_a_capture_at_the_wrong_rate_does_not_end_in_silence(flight, tmp_path):
    radio = flight[flight.index("[sensors.radio]") : flight.index("[sensors.ins]")]
    (tmp_path / "c.toml").write_text(f'{radio}rate_hz = 2_000_000\n[publish]\nbind = "ipc://{tmp_path}/p"')
    assert "2400000 samples a second" in airwatch("run", "--fast", "-c", tmp_path / "c.toml").stderr


def test_offset_and_latency_move_a_files_times(flight, tmp_path):
    camera = flight.partition("[sensors.radio]")[0] + "offset_s = 2\nlatency_s = 0.05\n"
    messages = lockstep(tmp_path, camera)
    assert next(message for message in messages if isinstance(message, Detections)).t_ns == 1_950_000_000
    assert next(message for message in messages if isinstance(message, Health)).sensors[0].state == "lost"


def test_each_scan_of_a_range_sensor_is_published_at_once(tmp_path):
    messages = lockstep(
        tmp_path, f'[sensors.top]\nkind = "lidar"\nsource = "{real_data("lidar/mmaud/mid360.npz")}"'
    )
    scans = [(m, after) for m, after in itertools.pairwise(messages) if isinstance(m, Detections)]
    assert len(scans) == 88
    assert all(isinstance(after, Tracks) and after.t_ns == scan.t_ns for scan, after in scans)
    assert math.hypot(*scans[40][0].points[0].position_body_m) == pytest.approx(2.35, abs=0.3)
