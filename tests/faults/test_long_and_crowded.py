"""A day of traffic, and a flood of it, as a subscriber sees them."""

import gzip
import socket
import subprocess
import threading
import time
from contextlib import suppress

import numpy as np
import pytest

from airwatch.client import Client
from airwatch.core.clock import SECOND
from airwatch.core.messages import Health, Tracks
from support import AIRWATCH, PATIENCE_S, Daemon, running_daemon, sensor

STATION = (
    '[sensors.mast]\nkind = "ins"\nsource = "fixed"\nroll_deg = 0\npitch_deg = 0\nyaw_deg = 0\n'
    "lat_deg = 47\nlon_deg = 8\nalt_ellipsoid_m = 600\n"
)
METRES_PER_DEG = np.array([111_170, 76_056])
soak = pytest.mark.soak


def report(address, t_s, north_east_m, course_deg, speed_mps, height_ft=2000):
    """A position and a velocity, as dump1090 writes them."""
    lat_deg, lon_deg = (47, 8) + north_east_m / METRES_PER_DEG
    clock = f"{int(t_s // 3600 % 24):02}:{int(t_s // 60 % 60):02}:{t_s % 60:06.3f}"
    head = f"1,1,{address:06X},1,2026/01/01,{clock},2026/01/01,{clock},"
    return (
        f"MSG,3,{head},{height_ft}H,,,{lat_deg:.5f},{lon_deg:.5f},,,,,,0\n"
        f"MSG,4,{head},,{speed_mps * 1.944:.0f},{course_deg:.0f},,,0,,,,,0\n"
    )


def heading(course_deg):
    return np.array([np.cos(np.radians(course_deg)), np.sin(np.radians(course_deg))])


def write_day(path, hours):
    """A new aircraft each minute, heard for five. Every tenth passes overhead."""
    rng = np.random.default_rng(0)
    courses_deg, misses_m = rng.uniform(0, 360, 1500), rng.uniform(2000, 20_000, 1500)
    misses_m[::10] = 0
    with gzip.open(path, "wt", compresslevel=1) as log:
        for t_s in range(round(hours * 3600)):
            for n in range(max(t_s // 60 - 4, 0), t_s // 60 + 1):
                along_m = 60 * (t_s - 60 * n - 150)
                place_m = along_m * heading(courses_deg[n]) + misses_m[n] * heading(courses_deg[n] + 90)
                log.write(report(0x400000 + n, t_s + n % 5 / 10, place_m, courses_deg[n], 60))


@pytest.mark.parametrize("hours", [0.12, pytest.param(24, marks=soak)])
def test_memory_and_cycle_time_stay_flat(tmp_path, hours):
    write_day(tmp_path / "day.sbs.gz", hours)
    (tmp_path / "config.toml").write_text(
        f'{STATION}[sensors.radio]\nkind = "adsb"\nsource = "day.sbs.gz"\n[publish]\nbind = "ipc://{tmp_path}/pub"\n'
    )
    marks, threats, most_tracks = [], set(), 0
    with (
        Client(f"ipc://{tmp_path}/pub", ["tracks"], stale_after_s=1e6) as client,
        subprocess.Popen([AIRWATCH, "run", "--fast"], cwd=tmp_path) as process,
    ):
        daemon = Daemon(process, client, None)
        while (snapshot := client.receive(PATIENCE_S).message).coverage[0].state != "ended":
            threats |= {alert.icao for alert in snapshot.alerts}
            most_tracks = max(most_tracks, len(snapshot.tracks))
            if snapshot.t_ns > (len(marks) + 1) * hours * 3600 * SECOND / 12.5:
                marks.append((daemon.resident_mb, daemon.cpu_s))
    assert process.returncode == 0
    assert threats == {f"{0x400000 + n:06X}" for n in range(0, round(hours * 60) - 2, 10)}
    assert 5 <= most_tracks <= 7
    (resident_mb, cpu_s) = np.transpose(marks)
    print(f"resident {resident_mb.round(1)} MB, processor {np.diff(cpu_s).round(1)} s")
    assert resident_mb[-1] - resident_mb[2] < 3
    if hours > 1:
        assert np.median(np.diff(cpu_s)[-3:]) < 1.3 * np.median(np.diff(cpu_s)[:3])


@pytest.mark.parametrize("seconds", [3, pytest.param(60, marks=soak)])
def test_in_a_flood_of_10000_aircraft_the_least_threatening_go_first(tmp_path, seconds):
    rng, stop = np.random.default_rng(0), threading.Event()
    bearings_deg, ranges_m = rng.uniform(0, 360, 10_000), rng.uniform(3000, 80_000, 10_000)

    def serve(server):
        with server.accept()[0] as feed, suppress(OSError):
            began_s = time.monotonic()
            for turn in range(10**9):
                t_s, lines = time.monotonic() - began_s, ""
                for n in range(turn * 200 % 10_000, turn * 200 % 10_000 + 200):  # each leaves, every 5 s
                    place_m = (ranges_m[n] + 50 * t_s) * heading(bearings_deg[n])
                    lines += report(0x400000 + n, t_s, place_m, bearings_deg[n], 50)
                if turn >= 50 and turn % 5 == 0:  # it comes once every table is full, from behind 500 others
                    lines += report(0xABCDEF, t_s, np.array([9000 - 250 * (t_s - 5) % 8000, 0]), 180, 250)
                feed.sendall(lines.encode())
                if stop.wait(0.1):
                    return

    with socket.create_server(("127.0.0.1", 0)) as server:
        radio = f'[sensors.radio]\nkind = "adsb"\nsource = "sbs://127.0.0.1:{server.getsockname()[1]}"\n'
        threading.Thread(target=serve, args=(server,), daemon=True).start()
        with running_daemon(tmp_path, STATION + radio) as daemon:
            first = daemon.wait_for(Tracks, lambda snapshot: snapshot.alerts)
            assert [alert.icao for alert in first.alerts] == ["ABCDEF"]
            resident_mb = daemon.resident_mb
            last = daemon.wait_for(
                Tracks, lambda snapshot: snapshot.t_ns > first.t_ns + seconds * SECOND - 1e9
            )
            health = daemon.wait_for(Health)
            print(
                f"resident {resident_mb:.0f} then {daemon.resident_mb:.0f} MB", sensor(health, "radio").state
            )
            assert daemon.resident_mb - resident_mb < 25
            stop.set()
    assert len(last.tracks) == 500
    assert max(track.range_m for track in last.tracks) < 25_000
    assert health.counters["tracks_dropped"] and sensor(health, "radio").counters["aircraft_dropped"]
