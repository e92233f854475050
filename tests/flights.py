"""A short simulated flight with an alert, as files, and ways to look into its recording."""

from contextlib import ExitStack
from dataclasses import replace
from functools import cache

import cv2
from msgspec import structs

from airwatch.core.camera import Camera
from airwatch.core.recording.reader import Recording
from airwatch.daemon.config import load_config
from airwatch.daemon.lockstep import run_lockstep
from airwatch.daemon.outputs import open_outputs
from airwatch.daemon.recorded import amend, flight_config
from airwatch.daemon.replay import Replay
from airwatch.outputs.base import Output
from airwatch.sim.payload import HFOV_DEG, render_signals
from airwatch.sim.scenarios import swaying_north
from airwatch.sim.world import Aircraft, World

INTRUDER = Aircraft((1300, 60, -190), (-40, 0, 0), 16, 0x4B1234, "CLOSE1")
WORLD = World(swaying_north, lambda t_s: [INTRUDER if t_s > 1 else replace(INTRUDER, icao=None)])
RATE_HZ = 10
MAST = '[sensors.mast]\nkind = "ins"\nsource = "fixed"\nlat_deg = 47\nlon_deg = 8\nalt_ellipsoid_m = 480\n'


class Kept(Output):
    def __init__(self):
        self.messages = []

    def send(self, message):
        self.messages.append(message)

    def close(self):
        pass

    def of(self, kind):
        return [message for message in self.messages if isinstance(message, kind)]


def anonymous(messages):
    return [structs.replace(message, run_id="", mode="live") for message in messages]


@cache
def signals(size=(320, 256)):
    return render_signals(WORLD, RATE_HZ, size)


def write_flight(folder, duration_s=4, size=(320, 256)):
    """Returns the sensors' tables."""
    made, camera = signals(size), Camera.from_hfov(*size, HFOV_DEG)
    (folder / "frames").mkdir()
    for index in range(duration_s * RATE_HZ):
        cv2.imwrite(str(folder / f"frames/{index}.pgm"), made.frame(index))
    (folder / "iq.cu8").write_bytes(b"".join(made.iq_block(i).tobytes() for i in range(37 * duration_s)))
    (folder / "ins.bin").write_bytes(b"".join(map(made.ins_epoch, range(100 * duration_s + 10))))
    (folder / "lens.toml").write_text(
        f"format = 1\nwidth = {size[0]}\nheight = {size[1]}\nfx = {camera.fx}\nfy = {camera.fy}\n"
        f"cx = {camera.cx - 0.5}\ncy = {camera.cy - 0.5}\n"
    )
    return (
        f'[sensors.nose]\nkind = "thermal"\nsource = "{folder}/frames"\nrate_hz = {RATE_HZ}\n'
        f'calibration = "{folder}/lens.toml"\n'
        f'[sensors.radio]\nkind = "adsb"\nsource = "{folder}/iq.cu8"\n'
        f'[sensors.ins]\nkind = "ins"\nsource = "{folder}/ins.bin"\n'
    )


def record_table(keys=""):
    return f'[record]\ndir = "flights"\nmin_free_mb = 0\n{keys}\n'


def record_offline(folder, tables):
    """Returns the recording's path, and what the run published."""
    (folder / "config.toml").write_text(f'{tables}\n[publish]\nbind = "ipc://{folder}/pub"\n')
    config, kept = load_config(folder / "config.toml"), Kept()
    with ExitStack() as held:
        for _ in run_lockstep(config, [*open_outputs(config, held, flying=False), kept]):
            pass
    return max((folder / "flights").glob("*.mcap")), kept


def replayed(path, *assignments, engines=()):
    recording, kept = Recording(path), Kept()
    with flight_config(recording.flight, path) as config:
        replay = Replay(recording, amend(config, None, assignments), [kept], engines)
        for _ in replay.run():
            pass
    return replay, kept
