import os
import threading

import msgpack
import pytest
from mcap.reader import make_reader
from mcap.records import Message
from mcap.stream_reader import StreamReader

from airwatch.core.errors import InputError
from airwatch.core.messages import Health, Ownship, Tracks
from airwatch.core.settings.record import RecordSettings
from airwatch.outputs import recorder
from support import running_daemon

FIXED = '[sensors.mast]\nkind = "ins"\nsource = "fixed"\nlat_deg = 47\nlon_deg = 8\nalt_ellipsoid_m = 480\n'
RECORD = '[record]\ndir = "flights"\nmin_free_mb = 0\n'


def messages_in(path):
    with path.open("rb") as file:
        return [
            (channel.topic, msgpack.unpackb(m.data)) for _, channel, m in make_reader(file).iter_messages()
        ]


def test_each_run_adds_a_file_with_all_that_it_published_and_a_killed_one_keeps_what_was_synced(tmp_path):
    with running_daemon(tmp_path, FIXED + RECORD) as daemon:
        seen = daemon.wait_for(Tracks)
    snapshots = [m for topic, m in messages_in(tmp_path / "flights/flight-00001.mcap") if topic == "tracks"]
    assert [snapshot["seq"] for snapshot in snapshots] == list(range(len(snapshots)))
    assert (snapshots[seen.seq]["t_ns"], snapshots[seen.seq]["run_id"]) == (seen.t_ns, seen.run_id)

    with running_daemon(tmp_path, FIXED + RECORD) as daemon:
        daemon.wait_for(Health, lambda health: health.counters["recorded_bytes"] and health.seq > 15)
        daemon.process.kill()
    saved = []
    with (tmp_path / "flights/flight-00002.mcap").open("rb") as file, pytest.raises(Exception):  # noqa: B017
        for record in StreamReader(file, validate_crcs=True).records:
            saved += [msgpack.unpackb(record.data)["seq"]] if isinstance(record, Message) else []
    assert saved[0] == 0 < max(saved)


@pytest.mark.parametrize("limit", ["quota_mb = 0.001", "min_free_mb = 1e9"])
def test_a_limit_stops_only_the_recording_and_deletes_nothing(tmp_path, limit):
    (tmp_path / "flights").mkdir()
    (tmp_path / "flights/flight-00007.mcap").write_bytes(bytes(2000))
    with running_daemon(tmp_path, f'{FIXED}[record]\ndir = "flights"\n{limit}') as daemon:
        (warning,) = daemon.wait_for(Health, lambda health: health.warnings).warnings
        assert limit.split()[0] in warning
        daemon.wait_for(Tracks)
    assert [path.stat().st_size for path in (tmp_path / "flights").iterdir()] == [2000]


def test_a_stalled_disk_costs_counted_messages_and_never_blocks(tmp_path, monkeypatch):
    freed = threading.Event()
    monkeypatch.setattr(recorder, "SECOND", 0)
    monkeypatch.setattr(os, "fsync", lambda _: freed.wait())
    output = recorder.Recorder(RecordSettings(dir=tmp_path, min_free_mb=0), in_real_time=True)
    for seq in range(1000):
        output.send(Ownship(t_ns=seq, seq=seq, state=None))
    assert "too slow" in output.fault
    assert output.counters["recording_lost"] in (487, 488)
    output.close()
    freed.set()


def test_offline_nothing_is_lost(tmp_path):
    output = recorder.Recorder(RecordSettings(dir=tmp_path, min_free_mb=0), in_real_time=False)
    for seq in range(3000):
        output.send(Ownship(t_ns=seq, seq=seq, state=None))
    output.close()
    assert [message["seq"] for _, message in messages_in(tmp_path / "flight-00001.mcap")] == list(range(3000))


def test_a_folder_that_cannot_be_made_is_refused(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="Cannot record"):
        recorder.Recorder(RecordSettings(dir=tmp_path / "file"), in_real_time=True)
