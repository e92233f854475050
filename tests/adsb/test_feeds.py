"""The daemon on other receivers' servers, over loopback."""

import socket
from contextlib import ExitStack
from pathlib import Path

import pytest
from adsb_support import Flight, beast

from airwatch.core.clock import SECOND
from airwatch.core.messages import Health, Tracks
from airwatch.core.mode_s import Batch, Record
from airwatch.core.observations.base import Cue
from airwatch.core.samples import Sample, pack
from airwatch.core.settings.adsb import AdsbSettings
from airwatch.drivers.adsb_feed import FeedClient
from airwatch.engines.adsb.engine import AdsbEngine
from airwatch.sim import squitters
from driver_rig import reading, until
from support import PATIENCE_S, running_daemon

MAST = '[sensors.mast]\nkind = "ins"\nsource = "fixed"\nlat_deg = 47\nlon_deg = 8\nalt_ellipsoid_m = 480\n'


def frames(icao):
    flight = Flight(icao, (47.01 + icao / 100, 8))
    return [squitters.identification(icao, f"FEED{icao}"), *(frame for _, frame in flight.frames(0, 3))]


STREAMS = {
    "beast": b"".join(map(beast, frames(1))),
    "avr": b"".join(b"*%s;\n" % frame.hex().encode() for frame in frames(2)),
    "sbs": b"MSG,1,,,000003,,,,,,FEED3,,,,,,,,,,,\r\nMSG,3,,,000003,,,,,,,3300,,,47.04,8.0,,,0,0,0,0\r\n",
}


def is_kept_alive(peer):
    """Whether the kernel runs a keep-alive timer on the daemon's end of this connection."""
    ends = [f"0100007F:{port:04X}" for _, port in (peer.getpeername(), peer.getsockname())]
    rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
    return any(row[1:3] == ends and row[5].startswith("02:") for row in rows)


def sensor(health, name):
    return next(sensor for sensor in health.sensors if sensor.name == name)


def test_feeds_are_judged_by_their_connections_and_give_tracks(tmp_path):
    with ExitStack() as held:
        servers = {name: held.enter_context(socket.create_server(("127.0.0.1", 0))) for name in STREAMS}
        tables = "".join(
            f'[sensors.{name}]\nkind = "adsb"\nsource = "{name}://127.0.0.1:{server.getsockname()[1]}"\n'
            for name, server in servers.items()
        )
        daemon = held.enter_context(running_daemon(tmp_path, tables + MAST))

        def accept(name):
            servers[name].settimeout(PATIENCE_S)
            return held.enter_context(servers[name].accept()[0])

        peers = {name: accept(name) for name in STREAMS}
        quiet = daemon.wait_for(Health, lambda h: h.healthy and sensor(h, "sbs").counters["samples"] > 8)
        assert [sensor(quiet, name).counters.get("reopens", 0) for name in STREAMS] == [0, 0, 0]

        assert all(is_kept_alive(peer) for peer in peers.values())

        def all_tracked(snapshot):
            for name, stream in STREAMS.items():
                peers[name].sendall(stream)
            return sum(bool(track.callsign and track.lat_deg) for track in snapshot.tracks) == 3

        tracks = daemon.wait_for(Tracks, all_tracked).tracks
        assert {track.callsign: track.lat_deg for track in tracks} == pytest.approx(
            {"FEED1": 47.02, "FEED2": 47.03, "FEED3": 47.04}, abs=1e-3
        )

        def blind_to_the_wrong_protocol(health):
            peers["beast"].sendall(STREAMS["avr"])
            return sensor(health, "beast").state == "blind"

        peers["avr"].close()
        daemon.wait_for(Health, lambda health: sensor(health, "avr").counters.get("reopens"))
        assert "has ended" in daemon.log
        accept("avr")
        assert "protocol" in sensor(daemon.wait_for(Health, blind_to_the_wrong_protocol), "beast").reason
        daemon.wait_for(Health, lambda health: sensor(health, "avr").state == "ok")


def test_a_log_plays_in_the_daemon_through_its_quiet_spells(tmp_path):
    flight = Flight(0xABCDEF, (47.05, 8), 50)
    events = [*flight.frames(0, 2), *flight.frames(3.5, 4)]
    (tmp_path / "log.bin").write_bytes(b"".join(beast(f, 1 + round(t * 12e6)) for t, f in events))
    with running_daemon(tmp_path, '[sensors.radio]\nkind = "adsb"\nsource = "log.bin"\n' + MAST) as daemon:
        daemon.wait_for(Tracks, lambda snapshot: any(track.icao == "ABCDEF" for track in snapshot.tracks))
        states = set()
        daemon.wait_for(Health, lambda health: states.add(sensor(health, "radio").state) or "ended" in states)
        assert daemon.process.wait(PATIENCE_S) == 0
    assert states <= {"ok", "ended"}


def test_a_trickle_that_cannot_be_read_is_blind_until_a_message_comes():
    """As one aircraft's Beast records are to a reader of lines."""
    engine = AdsbEngine(AdsbSettings(source="sbs://127.0.0.1"))
    batches = [Batch(unreadable=1)] * 10 + [Batch()] * 10 + [Batch([Record(frames(1)[0])])] + [Batch()] * 4
    states = [engine.observe(Sample(k * SECOND, pack(b), k), Cue()).state for k, b in enumerate(batches)]
    assert states == ["ok"] * 4 + ["blind"] * 16 + ["ok"] * 5


def test_a_feed_that_is_read_more_slowly_than_it_is_sent_says_so():
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        reading(FeedClient(f"avr://127.0.0.1:{server.getsockname()[1]}", "avr")) as link,
        server.accept()[0] as peer,
    ):
        assert "late" in until(lambda: peer.sendall(b"#" * 99_999 + b"\n") or link.degraded)
        until(lambda: link.degraded is None)
