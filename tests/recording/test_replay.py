import os
import pty
import select
import socket
import subprocess
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import pytest
from flights import MAST, Kept, anonymous, record_table, replayed, signals
from formation import PlainEye
from msgspec.structs import replace

from airwatch.client import Client
from airwatch.core.clock import MS
from airwatch.core.errors import InputError
from airwatch.core.messages import Alerts, Detections, Health, Leader, Tracks
from airwatch.core.messages.commands import Follow, Record, Select
from airwatch.core.recording.entries import Commanded
from airwatch.core.recording.reader import Recording
from airwatch.core.ring import RingReader
from airwatch.core.settings.record import RecordSettings
from airwatch.daemon.pace import Pace
from airwatch.daemon.pipeline import Pipeline
from airwatch.daemon.recorded import amend, changed_sensors, check_stored, describe_flight, flight_config
from airwatch.engines.backends import SHIPPED_MODELS
from airwatch.lab.leader import loop as loop_module
from airwatch.outputs.recorder import Recorder
from airwatch.sim.formation import Plan
from airwatch.sim.payload import emulate
from support import AIRWATCH, PATIENCE_S, Daemon, airwatch, assert_refused, json_lines, running_daemon


def test_a_replay_publishes_all_that_its_flight_did(flown):
    replay, kept = replayed(flown.plain)
    assert anonymous(kept.messages) == anonymous(flown.published.messages)
    assert {message.mode for message in kept.messages} == {"replay"}
    assert (
        replay.verdict.exact and replay.verdict.snapshots == len(kept.of(Tracks)) > replay.verdict.stored > 15
    )


def test_the_engines_give_the_same_again_from_raw_samples(flown):
    replay, _ = replayed(flown.raw, engines=["nose", "radio"])
    assert replay.verdict.exact and replay.observed_again == {"nose": 40, "radio": 149}


def test_other_settings_of_fusion_and_of_an_engine_take_effect(flown):
    replay, kept = replayed(flown.plain, "alerts.max_turn_degps=2")
    assert not replay.verdict.exact and replay.verdict.same_tracks == replay.verdict.stored
    assert anonymous(kept.of(Alerts)) != anonymous(flown.published.of(Alerts))

    replay, kept = replayed(flown.plain, "sensors.nose.ignore=[[0, 0, 320, 256]]", engines=["nose"])
    first_ns = next(Recording(flown.plain).samples()).now_ns
    assert {bool(seen.detections) for seen in kept.of(Detections) if seen.t_ns >= first_ns} == {False}
    assert any(seen.detections for seen in kept.of(Detections))
    assert 5 < replay.observed_again["nose"] < 30


def test_settings_are_compared_by_what_their_files_hold(flown, tmp_path):
    (tmp_path / "same.toml").write_text(flown.lens)
    (tmp_path / "other.toml").write_text(flown.lens + "distortion = [0.1, 0, 0, 0, 0]\n")
    with flight_config(Recording(flown.plain).flight, flown.plain) as config:

        def changed(text, *assignments):
            (tmp_path / "c.toml").write_text(text)
            return changed_sensors(config, amend(config, tmp_path / "c.toml", assignments))

        nose = '[sensors.nose]\nsource = "/dev/video9"\nrate_hz = 10\ncalibration = "{}.toml"\n'
        assert changed(nose.format("same")) == [] and changed(nose.format("other")) == ["nose"]
        assert changed("#", "sensors.nose.hfov_deg=30") == ["nose"]
        for text, assignment, words in [
            ("[sensors.tail]", "alerts.reaction_s=1", "no sensor 'tail'"),
            ('[sensors.nose]\nkind = "adsb"', "alerts.reaction_s=1", "of kind 'thermal'"),
            ("#", "alerts.reaction=1", "write `reaction_s`"),
            ("#", "gdl90.host=127.0.0.1", "no setting that a replay can change"),
            ("#", "sensors.nose.source=x", "no setting that a replay can change"),
        ]:
            with pytest.raises(InputError, match=words):
                changed(text, assignment)


def test_a_recording_from_elsewhere_names_no_file_of_this_machine(flown, tmp_path):
    (mine := tmp_path / "mine.toml").write_text("format = 1\nyaw_deg = 9\n")
    flight = Recording(flown.plain).flight
    flight.config["landing"] |= {"terrain": str(mine), "terrain_datum": "msl"}
    flight.config["sensors"]["nose"] |= dict.fromkeys(("model", "control"), str(mine))
    with flight_config(flight, flown.plain) as config:
        assert str(mine) not in repr(config)
        with pytest.raises(InputError, match=r"--set landing\.terrain="):
            check_stored(config, [], flown.plain)
        check_stored(amend(config, None, ["landing.ground_msl_m=400"]), [], flown.plain)
        config = amend(config, None, [f"landing.terrain={mine}"])
        check_stored(config, [], flown.plain)
        with pytest.raises(InputError, match=r"--set sensors\.nose\.model="):
            check_stored(config, ["nose"], flown.plain)
    nose = flight.config["sensors"]["nose"]
    for sensors in (None, {"nose": 1}, {"../nose": nose}, {"nose": nose | {"mount": str(mine)}}):
        forged = replace(flight, config={"sensors": sensors}, files={"sensors.../nose.model": b"?"})
        with pytest.raises(InputError), flight_config(forged, flown.plain):
            pass


def test_a_mount_file_takes_the_place_of_what_it_measured(flown, tmp_path):
    (tmp_path / "mount.toml").write_text("format = 1\nyaw_deg = 2\n")
    with flight_config(Recording(flown.plain).flight, flown.plain) as config:
        config = amend(config, None, ["sensors.nose.yaw_deg=1", "sensors.nose.pitch_deg=3"])
        nose = amend(config, None, [f"sensors.nose.mount={tmp_path}/mount.toml"]).sensors["nose"]
    assert (nose.yaw_deg, nose.pitch_deg) == (2, 3)


def test_the_command_takes_another_model_and_says_what_it_cannot_try(flown):
    model = f"sensors.nose.model={SHIPPED_MODELS / 'visible.onnx'}"
    with pytest.raises(InputError, match="is not a thermal model"):
        replayed(flown.plain, model, engines=["nose"])
    refused = airwatch("replay", flown.plain, "--fast", "--set", "sensors.radio.own_address=none")
    assert_refused(refused, "no samples of radio")
    result = airwatch("replay", flown.plain, "--fast", "--check", "--set", "alerts.max_turn_degps=2")
    assert result.returncode == 1 and "Not exact" in result.stdout and "on track" in result.stdout


def test_a_replay_makes_up_a_small_delay_and_goes_on_from_a_large_one():
    pace, steps_ms = Pace(), [(0, 5000), (100, 5030), (200, 5500), (600, 5550), (700, 7000), (800, 7010)]
    assert [pace.wait_ns(flight * MS, clock * MS) // MS for flight, clock in steps_ms] == [
        0,
        70,
        0,
        50,
        0,
        90,
    ]


def test_a_formation_replays_with_its_commands_and_its_gimbal(tmp_path, monkeypatch):
    flown = Kept()
    with ExitStack() as held:

        def recorded(config, outputs, *more):
            settings, imaging = (
                RecordSettings(dir=tmp_path, min_free_mb=0),
                dict.fromkeys(config.sensors, False),
            )
            recorder = held.enter_context(closing(Recorder(settings, describe_flight(config), imaging)))
            return Pipeline(config, [*outputs, recorder, flown], *more, in_real_time=False)

        monkeypatch.setattr(loop_module, "Pipeline", recorded)
        loop = held.enter_context(closing(loop_module.Loop(Plan(), eye=PlainEye())))
        with pytest.raises(InputError):
            loop.pipeline.obey(Follow(True), loop.t_ns)
        assert loop.start()
        loop.fly(0.5)
        loop.pipeline.finish(loop.t_ns)
    replay, kept = replayed(path := tmp_path / "flight-00001.mcap")
    assert replay.verdict.exact and anonymous(kept.messages) == anonymous(flown.messages)
    assert any(leader.set_point for leader in kept.of(Leader))
    assert {type(e.command) for e in Recording(path).entries() if isinstance(e, Commanded)} == {
        Select,
        Follow,
    }


def test_a_live_run_with_a_failing_sensor_replays_to_the_bit(tmp_path):
    heard = []

    def note(condition):
        return lambda snapshot: (heard.append(snapshot), condition(snapshot))[1]

    with (
        emulate(signals()) as payload,
        running_daemon(tmp_path, payload.sensor_tables + record_table()) as daemon,
    ):
        daemon.wait_for(Tracks, note(lambda snapshot: snapshot.tracks))
        result = airwatch("ctl", "record", "on", "nose", "radio", "--connect", daemon.endpoint)
        assert result.stdout == "Raw samples are recorded of: nose, radio.\n"
        daemon.wait_for(Health, lambda health: health.counters["recorded_samples"] > 50)
        payload.ins.silent = True
        daemon.wait_for(Tracks, note(lambda snapshot: "ins is lost" in "".join(snapshot.alerting_reasons)))
    path = tmp_path / "flights/flight-00001.mcap"
    result = airwatch("replay", path, "--fast", "--json", "--check")
    assert "Exact" in result.stderr and Record(True, ("nose", "radio")).__repr__() in result.stderr
    assert {line["mode"] for line in json_lines(result)} == {"replay"}
    snapshots = replayed(path)[1].of(Tracks)
    assert anonymous(heard) == anonymous(snapshots[snapshot.seq] for snapshot in heard)
    picture = list(Recording(path).samples("nose"))[-1].stored.load()
    truth = signals().frame(round((picture.t_ns - payload.start_ns) / 1e8))
    assert np.corrcoef(picture.data.ravel(), truth.ravel())[0, 1] > 0.99


def test_a_replay_with_a_flight_config_shows_its_pictures_and_touches_nothing(flown, tmp_path):
    with ExitStack() as held:
        display = held.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        display.bind(("127.0.0.1", 0))
        (autopilot, port), (camera, control) = pty.openpty(), pty.openpty()
        for descriptor in (autopilot, port, camera, control):
            held.callback(os.close, descriptor)
        daemon = held.enter_context(running_daemon(tmp_path, MAST + record_table()))
        before = daemon.wait_for(Health, lambda health: health.counters["recorded_bytes"])
        (tmp_path / "lens.toml").write_text(flown.lens)
        (tmp_path / "flight.toml").write_text(
            (tmp_path / "config.toml").read_text().replace(MAST, "")
            + f'[sensors.ins]\nkind = "ins"\nsource = "{os.ttyname(port)}"\n'
            '[sensors.nose]\nkind = "thermal"\nsource = "ring:none"\nrate_hz = 10\ncalibration = "lens.toml"\n'
            f'control = "{os.ttyname(control)}"\n'
            f'[mavlink]\nsend = ["traffic", "text"]\nendpoint = "{os.ttyname(port)}"\n'
            f'[gdl90]\nhost = "127.0.0.1"\nport = {display.getsockname()[1]}\n'
        )
        arguments = ["replay", flown.raw, "-c", tmp_path / "flight.toml", "--check", "--bind"]
        assert_refused(airwatch(*arguments, daemon.endpoint), "is in use", status=1)

        client = held.enter_context(Client(f"ipc://{tmp_path}/replay", stale_after_s=10))
        process = held.enter_context(subprocess.Popen([AIRWATCH, *arguments, client.endpoint]))
        replay = Daemon(process, client, tmp_path / "log")
        name = replay.wait_for(Health, lambda health: health.sensors[0].ring).sensors[0].ring
        with RingReader(name) as ring:
            shown = []
            replay.wait_for(Tracks, lambda _: shown.append(ring.read_newest()) or shown[-1])
        stored = next(e.stored for e in Recording(flown.raw).samples("nose") if e.stored.seq == shown[-1].seq)
        assert shown[-1].t_ns == stored.t_ns and np.array_equal(shown[-1].data, stored.load().data)
        assert process.wait(PATIENCE_S) == 0 and not Path("/dev/shm", name).exists()

        assert select.select([display, autopilot, camera], [], [], 0)[0] == []
        after = daemon.wait_for(Health, lambda health: health.t_ns > before.t_ns)
        assert (after.run_id, after.mode, after.warnings) == (before.run_id, "live", [])
        assert [path.name for path in tmp_path.glob("flights/*.mcap")] == ["flight-00001.mcap"]
