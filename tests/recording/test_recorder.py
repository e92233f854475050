"""What is recorded, and what happens when the disk or the daemon gives out."""

import fcntl
import os
import resource
import threading
import time
from contextlib import closing
from itertools import pairwise

import numpy as np
import pytest
from flights import MAST, record_table, replayed

from airwatch.client import send_command
from airwatch.core.clock import MS, SECOND
from airwatch.core.errors import AirwatchError, InputError
from airwatch.core.messages import Alert, Alerts, Health, OwnshipState, Tracks
from airwatch.core.messages.commands import Record
from airwatch.core.observations.base import PoseObservation
from airwatch.core.recording.entries import Commanded
from airwatch.core.recording.reader import Recording
from airwatch.core.ring import RingWriter, ring_path
from airwatch.core.samples import Sample
from airwatch.core.settings.record import RecordSettings
from airwatch.daemon.config import Config, load_config
from airwatch.daemon.recorded import describe_flight
from airwatch.outputs import flight_file
from airwatch.outputs import recorder as recorder_module
from airwatch.outputs.recorder import Recorder
from airwatch.outputs.sampler import RingTap, Sampler
from support import PATIENCE_S, running_daemon

NOISE = np.random.default_rng(0).integers(0, 256, (100, 100), np.uint8)  # 10 kB, however it is compressed
POSE = PoseObservation(t_ns=0, pose=OwnshipState())


def recorder_in(folder, in_real_time=False, **keys):
    settings = RecordSettings(dir=folder, **{"min_free_mb": 0} | keys)
    recorder = Recorder(settings, describe_flight(Config(record=settings)), {"nose": True})
    recorder.begin("test", "demo", in_real_time=in_real_time)
    return recorder


def fly(recorder, frames):
    for index in range(frames):
        noise = np.random.default_rng(index).permuted(NOISE)
        recorder.sampled("nose", Sample(index * 100 * MS, noise, index), index * 100 * MS)
        recorder.observed("nose", POSE, index * 100 * MS)
        recorder.checked([])


def until(condition):
    deadline_s = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline_s
        time.sleep(0.01)


def test_pixels_start_before_an_alert_and_keep_to_their_rate(flown):
    alert_ns = next(message.t_ns for message in flown.published.of(Alerts) if message.alerts)
    pictures = list(Recording(flown.plain).samples())
    assert {entry.sensor for entry in pictures} == {"nose"}
    assert 0 < alert_ns - 310 * MS <= pictures[0].now_ns < alert_ns
    assert all(len(a.stored.data) / 0.3e6 <= (b.now_ns - a.now_ns) / SECOND for a, b in pairwise(pictures))


def test_pixels_end_after_an_alert_or_a_minute_of_one_level():
    kept = []
    sampler = Sampler(
        RecordSettings(dir=""), {"nose": True, "ins": False}, lambda _, s: kept.append(s.seq), None
    )
    levels = dict.fromkeys(range(20, 23), 1) | dict.fromkeys(range(50, 150), 2) | {150: 3}
    for t_s in range(170):
        for sensor in ("nose", "ins"):
            sampler.offer(sensor, Sample(t_s * SECOND, NOISE, t_s), t_s * SECOND)
        sampler.watch([Alert(track_id=1, level=levels[t_s])] if t_s in levels else [], t_s * SECOND)
        sampler.settle(t_s * SECOND)
    assert kept == [*range(14, 28), *range(44, 115), *range(144, 156)]


def test_raw_samples_keep_to_their_rate_and_their_duration(tmp_path):
    with closing(recorder_in(tmp_path, raw_mb_per_s=0.05)) as recorder:
        with pytest.raises(InputError, match="the sensors are: nose"):
            recorder.obey(Record(True, ("tail",)), 0)
        assert recorder.obey(Record(True, duration_s=10), 0).endswith(": nose.")
        fly(recorder, 120)
        assert "`raw_mb_per_s`" in recorder.fault
    kept = list(Recording(tmp_path / "flight-00001.mcap").samples())
    assert 50 <= len(kept) <= 56 and kept[-1].now_ns < 10 * SECOND


def test_near_the_quota_pixels_go_first_and_then_all_stops(tmp_path):
    (tmp_path / "flight-00007.mcap").write_bytes(bytes(100_000))
    with closing(recorder_in(tmp_path, quota_mb=0.3, raw=("nose",))) as recorder:
        fly(recorder, 40)
        assert "shedding samples, because `quota_mb`" in recorder.fault
        for index in range(40, 5000):
            recorder.observed("nose", POSE, index * 100 * MS)
            recorder.checked([])
        assert "has stopped" in recorder.fault and "`quota_mb`" in recorder.fault
        with pytest.raises(AirwatchError, match="has stopped"):
            recorder.obey(Record(True), 0)
    recording = Recording(tmp_path / "flight-00008.mcap")
    assert 14 < len(list(recording.samples())) < 18 and 200 < len(list(recording.observations())) < 5000
    assert not (recording.cut or recording.missing)
    assert (tmp_path / "flight-00007.mcap").stat().st_size == 100_000


def test_only_a_user_who_chose_it_loses_the_oldest_closed_flights(tmp_path):
    for name in ("flight-9.mcap", "flight-10.mcap", "flight-11.mcap", "flight-12.mcap", "notes.mcap"):
        (tmp_path / name).write_bytes(bytes(100_000))
    for number, path in enumerate(sorted(tmp_path.iterdir())):
        os.utime(path, (number, number))  # the wall clock says otherwise
    with (tmp_path / "flight-9.mcap").open() as being_written:
        fcntl.flock(being_written, fcntl.LOCK_EX)
        with closing(recorder_in(tmp_path, quota_mb=0.39, delete_oldest=True)) as recorder:
            fly(recorder, 10)
            assert recorder.fault is None
    names = {path.stem for path in tmp_path.glob("*.mcap")}
    assert names == {"flight-9", "flight-11", "flight-12", "flight-00013", "notes"}


def test_no_flight_is_deleted_where_that_would_not_be_enough(tmp_path):
    (tmp_path / "flight-00001.mcap").write_bytes(bytes(1000))
    with closing(recorder_in(tmp_path, min_free_mb=1e9, delete_oldest=True)) as recorder:
        fly(recorder, 1)
        assert "`min_free_mb`" in recorder.fault
    assert (tmp_path / "flight-00001.mcap").exists()


def test_a_flight_that_was_moved_away_keeps_its_name_to_itself(tmp_path):
    for _ in range(3):
        with closing(recorder_in(tmp_path / "flights")) as recorder:
            fly(recorder, 1)
        for path in tmp_path.glob("flights/*.mcap"):
            path.replace(tmp_path / path.name)
    assert sorted(path.stem for path in tmp_path.glob("*.mcap")) == [f"flight-0000{n}" for n in (1, 2, 3)]


def test_a_floor_that_is_already_reached_leaves_no_file(tmp_path):
    with closing(recorder_in(tmp_path, min_free_mb=1e9)) as recorder:
        fly(recorder, 1)
        assert "`min_free_mb`" in recorder.fault
    assert not list(tmp_path.iterdir())


def test_a_folder_that_cannot_be_made_is_refused(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="Cannot record"):
        recorder_in(tmp_path / "file")


def test_a_stalled_disk_costs_samples_first_and_never_blocks(tmp_path, monkeypatch):
    stalled, freed, flush = threading.Event(), threading.Event(), flight_file.FlightFile.flush
    monkeypatch.setattr(recorder_module, "MAX_WAITING_BYTES", 100_000)
    monkeypatch.setattr(flight_file.FlightFile, "flush", lambda f: (stalled.set(), freed.wait(), flush(f)))
    recorder = recorder_in(tmp_path, True, raw=("nose",))
    recorder.observed("nose", POSE, 0)
    assert stalled.wait(PATIENCE_S)
    fly(recorder, 100)
    assert recorder.counters["recording_samples_shed"] > 0 == recorder.counters["recording_lost"]
    fly(recorder, 400)
    assert "losing entries, because its disk is too slow" in recorder.fault
    lost = recorder.counters["recording_lost"]
    freed.set()
    until(lambda: recorder.counters["recorded_samples"] and not recorder._waiting)
    recorder.observed("nose", POSE, 0)
    recorder.close()
    until(lambda: not Recording(tmp_path / "flight-00001.mcap").cut)
    recording = Recording(tmp_path / "flight-00001.mcap")
    assert list(recording.observations()) and recording.missing == lost > 0


def test_fusion_gets_an_observation_as_a_replay_will(tmp_path):
    with closing(recorder_in(tmp_path)) as recorder:
        seen = recorder.observed(
            "nose", PoseObservation(t_ns=0, pose=OwnshipState(roll_rad=np.float32(0.1))), 0
        )
        assert type(seen.pose.roll_rad) is float
        for broken in (PoseObservation(t_ns=0.5, pose=POSE.pose), PoseObservation(t_ns=0, pose=object())):
            assert recorder.observed("nose", broken, 0) is broken
        assert "cannot be encoded" in recorder.fault
        recorder.observed("nose", POSE, 1)
    recording = Recording(tmp_path / "flight-00001.mcap")
    assert [entry.now_ns for entry in recording.observations()] == [0, 1] and recording.missing == 2


def test_no_password_or_key_is_stored(tmp_path):
    (tmp_path / "c.toml").write_text(
        '[sensors.eye]\nkind = "visible"\nhfov_deg = 60\nsource = "rtsp://me:hunter2@127.0.0.1:9/a?token=sesame"\n'
        '[publish]\nbind = "ipc:///private"\n[web]\ntoken_file = "token"\n'
    )
    (tmp_path / "token").write_text("private")
    stored = repr(describe_flight(load_config(tmp_path / "c.toml")))
    assert "rtsp://me:" in stored and not any(word in stored for word in ("hunter2", "sesame", "private"))


def test_a_late_engine_has_its_own_frames_kept_and_a_dead_one_any():
    kept = []
    sampler = Sampler(RecordSettings(dir=""), {"nose": True}, lambda _, s: kept.append(s.seq), None)
    with (
        RingWriter(f"airwatch-test-{os.getpid()}", slot_bytes=NOISE.nbytes) as ring,
        closing(RingTap(sampler, None)) as tap,
    ):
        for seq in range(30):
            ring.write(t_ns := seq * 100 * MS, NOISE)
            if seq in (6, 12):  # by now, the ring has long since overwritten it
                tap.examined("nose", Sample(t_ns - 600 * MS, NOISE, seq - 6))
            sampler.watch([Alert(track_id=1, level=1)], t_ns)
            tap.poll({"nose": ring.path.name}, t_ns)
    assert kept == [0, 6, *range(24, 30)]


def test_a_full_disk_is_told_once_and_the_picture_goes_on(tmp_path):
    with running_daemon(tmp_path, MAST + record_table()) as daemon:
        daemon.wait_for(Health)
        assert send_command(Record(True), daemon.endpoint, PATIENCE_S).endswith(": mast.")
        daemon.wait_for(Health, lambda h: h.counters["recorded_samples"])
        size = daemon.wait_for(Health).counters["recorded_bytes"]
        size = daemon.wait_for(Health, lambda h: h.counters["recorded_bytes"] > size).counters[
            "recorded_bytes"
        ]
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (int(size) + 100,) * 2)
        health = daemon.wait_for(Health, lambda health: health.warnings)
        assert health.warnings == ["Recording has stopped: File too large."]
        daemon.wait_for(Tracks, lambda snapshot: snapshot.t_ns > health.t_ns + 300 * MS)
    assert daemon.process.returncode == 0 and daemon.log.count("Recording has stopped") == 1
    recording = Recording(tmp_path / "flights/flight-00001.mcap")
    assert [entry.command for entry in recording.entries() if isinstance(entry, Commanded)] == [Record(True)]
    assert recording.cut and next(recording.samples("mast")) and replayed(recording.path)[0].verdict.exact


@pytest.mark.parametrize("kills", [1, pytest.param(50, marks=pytest.mark.soak)])
def test_a_kill_loses_under_two_seconds_and_the_file_replays_as_it_is(tmp_path, kills):
    rng = np.random.default_rng(0)
    for number in range(1, kills + 1):
        with running_daemon(tmp_path, MAST + record_table('raw = ["mast"]')) as daemon:
            health = daemon.wait_for(Health, lambda health: health.counters["recorded_bytes"])
            due_ns = health.t_ns + rng.uniform(2.1, 3) * SECOND
            last = daemon.wait_for(Tracks, lambda snapshot, due_ns=due_ns: snapshot.t_ns > due_ns)
            daemon.process.kill()
        replay, kept = replayed(tmp_path / f"flights/flight-{number:05d}.mcap")
        assert replay.verdict.exact and last.t_ns - kept.of(Tracks)[-1].t_ns < 2 * SECOND
        assert kept.of(Health)[-1].sensors[0].state == "ended"
    for sensor in health.sensors:  # which the next daemon would replace
        ring_path(sensor.ring).unlink(missing_ok=True)
