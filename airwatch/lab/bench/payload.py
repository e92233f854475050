"""The daemon with everything at once: thermal, ADS-B, INS, depth, a locked leader, smoke and the recorder."""

import json
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack

import numpy as np

from airwatch.client import Client, send_command
from airwatch.core.arrays import Array
from airwatch.core.camera import Camera
from airwatch.core.clock import SECOND, now_ns
from airwatch.core.errors import AirwatchError
from airwatch.core.geometry import rotation_from_euler
from airwatch.core.messages import Health, Leader
from airwatch.core.messages.commands import Select
from airwatch.core.ranging import split_depth_sample
from airwatch.lab.bench import Figure, figure
from airwatch.lab.bench.watching import LOOP_S, RATED_HZ, prerender, watch
from airwatch.lab.depth.score_maps import ZED_HD, held_out_flock, matched_sample, simulated_backdrops
from airwatch.lab.rig import start_daemon
from airwatch.sim.colour import ColourRenderer
from airwatch.sim.devices import RingCamera
from airwatch.sim.flyers import Flyer, make_model
from airwatch.sim.payload import emulate
from airwatch.sim.scenarios import swaying_north

_RATED_HZ = RATED_HZ | {"zed": 30, "eye": 30, "belly": 2}
_HFOV_DEG, _LEADER_WIDTH_M, _BELLY_PITCH_DEG = 60, 0.6, -30
_LOCKING_S = 20


def measure(quick: bool) -> Iterator[Figure]:
    duration_s = 8 if quick else 60
    lens = f"hfov_deg = {_HFOV_DEG}\n"
    rings = {
        "zed": (_depth_maps(), f'kind = "depth"\nintrinsics = {list(ZED_HD.lens[:4])}\n'),
        "eye": (_colour_frames("eye", (1280, 720), 0), f'kind = "visible"\n{lens}'),
        "belly": (
            _colour_frames("belly", (1920, 1080), _BELLY_PITCH_DEG),
            f'kind = "smoke"\n{lens}pitch_deg = {_BELLY_PITCH_DEG}\n',
        ),
    }
    with ExitStack() as held:
        payload = held.enter_context(emulate(prerender(duration_s)))
        tables = payload.sensor_tables
        for name, (frames, keys) in rings.items():
            camera = held.enter_context(_looping(name, frames, payload.start_ns))
            tables += f'[sensors.{name}]\nsource = "{camera.source}"\nrate_hz = {_RATED_HZ[name]}\n{keys}'
        flights = json.dumps(held.enter_context(tempfile.TemporaryDirectory()))
        tables += f"[leader]\nwidth_m = {_LEADER_WIDTH_M}\n[record]\ndir = {flights}\n"
        daemon, endpoint = held.enter_context(start_daemon(tables))
        client = held.enter_context(Client(endpoint, stale_after_s=5))
        _lock_on(client)
        yield from watch("payload", client, daemon.pid, duration_s, _RATED_HZ, latency_ms=20, resident_mb=800)
        yield figure("payload.leader_locked_at_end", _is_locked(client), "", ">=", 1)


def _looping(name: str, frames: Sequence[Array], start_ns: int) -> RingCamera:
    ring = f"airwatch-sim-{os.getpid()}-{name}"
    return RingCamera(lambda index: frames[index % len(frames)], SECOND / _RATED_HZ[name], start_ns, ring)


def _depth_maps() -> list[Array]:
    """One cluttered place with three drones in it, under changing noise."""
    rng = np.random.default_rng(2)
    (backdrop,) = simulated_backdrops(ZED_HD, 1, rng)
    depth_m, _ = split_depth_sample(matched_sample(backdrop, held_out_flock(3, 5, 10, rng), rng)[0].data)
    return [depth_m * rng.normal(1, 0.001, depth_m.shape).astype(np.float32) for _ in range(4)]


def _colour_frames(name: str, size: tuple[int, int], pitch_deg: float) -> list[Array]:
    """One loop of the flight, with the leader 6 m ahead and 1 m above."""
    renderer = ColourRenderer(Camera.from_hfov(*size, _HFOV_DEG), seed=2)
    leader, mount = (
        make_model("quad", np.random.default_rng(2)),
        rotation_from_euler(0, np.radians(pitch_deg), 0),
    )
    frames = []
    for t_s in np.arange(0, LOOP_S, 1 / _RATED_HZ[name]).tolist():
        own = swaying_north(t_s, LOOP_S)
        place_m = own.position_ned_m + np.array([6, 0, -1])
        flyer = Flyer(leader, _LEADER_WIDTH_M, place_m, rotation_from_euler(0, -0.2, 0))
        frames.append(renderer.frame(own.position_ned_m, own.ned_from_body @ mount, [flyer], t_s))
    return frames


def _lock_on(client: Client) -> None:
    send_command(Select(), client.endpoint)
    end_ns = now_ns() + _LOCKING_S * SECOND
    while not _is_locked(client):
        if now_ns() > end_ns:
            raise AirwatchError("The leader was never locked, so the load is not the rated one.")
    # The start and the search cost more than the rated load, and what they shed takes seconds to return.
    while not client.newest(Health).message.healthy and now_ns() < end_ns:
        pass


def _is_locked(client: Client) -> bool:
    return client.newest(Leader).message.state == "locked"
