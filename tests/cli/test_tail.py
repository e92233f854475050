import json
import os
import select
import subprocess

from rich.console import Console

from airwatch.cli.view import render
from airwatch.core.messages import Health, Track, Tracks
from support import AIRWATCH, PATIENCE_S, running_daemon

FIXED = '[sensors.mast]\nkind = "ins"\nsource = "fixed"\nlat_deg = 47\nlon_deg = 8\nalt_ellipsoid_m = 480\n'


def read_until(terminal, words):
    shown = b""
    while words not in shown:
        assert select.select([terminal], [], [], PATIENCE_S)[0]
        shown += os.read(terminal, 65536)


def test_the_live_view_shows_a_dead_daemon_as_no_data_and_recovers(tmp_path):
    terminal, far = os.openpty()
    command = [AIRWATCH, "tail", "--connect", f"ipc://{tmp_path}/pub"]
    with subprocess.Popen(command, stdout=far, env=os.environ | {"TERM": "xterm"}) as tail:
        try:
            for _ in range(2):
                with running_daemon(tmp_path, FIXED) as daemon:
                    read_until(terminal, b"47.00000 8.00000")
                    daemon.process.terminate()
                read_until(terminal, b"NO DATA")
        finally:
            tail.terminate()


def test_json_lines_of_one_topic_end_quietly_when_the_reader_leaves(tmp_path):
    with running_daemon(tmp_path, FIXED) as daemon:
        daemon.wait_for(Health)
        command = [AIRWATCH, "tail", "ownship", "--json", "--connect", daemon.endpoint]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as tail:
            lines = [json.loads(tail.stdout.readline()) for _ in range(3)]
            tail.stdout.close()
            assert (tail.wait(PATIENCE_S), b"Traceback" in tail.stderr.read()) == (0, False)
    assert {(line["topic"], line["v"], line["mode"], line["state"]["lat_deg"]) for line in lines} == {
        ("ownship", 1, "live", 47)
    }


def test_a_callsign_stays_text():
    track = Track(id=1, sources=["adsb"], age_s=0, callsign="\x1b[2J[red]")
    fields = {"alerting_reasons": [], "alerts": [], "advice": None, "coverage": [], "ownship": None}
    snapshot = Tracks(t_ns=0, alerting="full", tracks=[track], **fields)
    console = Console(width=120)
    with console.capture() as shown:
        console.print(render(Health(t_ns=0, healthy=True, sensors=[], uptime_s=0), snapshot))
    assert "?[2J[red]" in shown.get()
