"""Three drones flying the encounters of Carrio's thesis round a multirotor with a ZED and an INS."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from airwatch.core.arrays import Floats, Floats32
from airwatch.core.clock import SECOND, now_ns
from airwatch.core.geometry import rotation_from_euler
from airwatch.drivers.stereo import StereoMatcher
from airwatch.sim.devices import RingCamera, SerialDevice
from airwatch.sim.drones import make_drone
from airwatch.sim.ellipse import encode_epoch
from airwatch.sim.payload import INS_RATE_HZ
from airwatch.sim.solids import moved, seen_from
from airwatch.sim.stereo import StereoRig, expose
from airwatch.sim.world import Flight, World

RIG = StereoRig.centred(1280, 720, 700)
RATE_HZ = 10

_SPEED_MPS = 1.0
_HEIGHT_M = 30.0
_DISPARITIES = 48
_SKY_GREY = 205


def _creeping_north(t_s: float) -> Flight:
    phase = math.tau * t_s / 7
    roll, pitch, yaw = map(math.radians, (3 * math.sin(phase), math.sin(2 * phase) - 2, 2 * math.cos(phase)))
    return Flight(
        np.array([_SPEED_MPS * t_s, 0, -_HEIGHT_M]), np.array([_SPEED_MPS, 0, 0]), (roll, pitch, yaw)
    )


WORLD = World(_creeping_north, lambda _: [])


def drones_from_ownship_m(t_s: float) -> Floats:
    """North, east and down. Each breaks off, and comes again."""
    chase = math.tau * t_s / 36
    return np.array(
        [
            (6.6 + 3.8 * math.cos(math.tau * (t_s - 3) / 12), 0.8, 0.3),  # head-on, closing at up to 2 m/s
            # Overtaken from behind for half of its round; it climbs and sinks for the other half.
            (6.3 + 2.7 * math.cos(chase), -1.6, 1.8 * min(math.sin(chase), 0) ** 2 * math.sin(5 * chase)),
            (7.0, 7.2 * math.sin(math.tau * (t_s - 7) / 52), -2.2),  # across the field of view, and out of it
        ]
    )


class SwarmRenderer:
    """Depth maps. Only the windows round the drones go through block matching, so as to keep up in real time."""

    def __init__(self) -> None:
        self._rng = np.random.default_rng(0)
        self._drones = [make_drone(shape, 0.55, self._rng) for shape in ("h_frame", "stacked", "octo")]
        self._matcher = StereoMatcher(RIG.lens, _DISPARITIES)
        self._noise_px = 0.1 * self._rng.standard_normal((RIG.height + 64, RIG.width), np.float32)

    def depth_m(self, t_s: float) -> Floats32:
        flight = WORLD.flight(t_s)
        depth_m = self._ground_m(flight)
        for index, (drone, offset_m) in enumerate(zip(self._drones, drones_from_ownship_m(t_s), strict=True)):
            posed = moved(
                drone, rotation_from_euler(0.1 * math.sin(t_s + index), -0.1, index + 0.2 * t_s), offset_m
            )
            self._match(seen_from(posed, np.zeros(3), flight.ned_from_body), depth_m)
        return depth_m

    def _ground_m(self, flight: Flight) -> Floats32:
        """A plane's disparity is linear in the picture."""
        fx, fy, cx, cy, baseline_m = RIG.lens
        ahead, right, down = flight.ned_from_body[2] * fx * baseline_m / _HEIGHT_M
        columns = (right * (np.arange(RIG.width) - cx) / fx).astype(np.float32)
        rows = (ahead + down * (np.arange(RIG.height) - cy) / fy).astype(np.float32)
        disparity = rows[:, None] + columns + self._noise_px[self._rng.integers(64) :][: RIG.height]
        disparity[disparity < 0.7] = np.nan
        return np.asarray(np.float32(fx * baseline_m) / disparity)

    def _match(self, drone: Floats, depth_m: Floats32) -> None:
        if not (window := RIG.window(drone)):
            return
        left, top = max(window[0] - _DISPARITIES - 8, 0), max(window[1] - 8, 0)
        right, bottom = min(window[2] + 8, RIG.width), min(window[3] + 8, RIG.height)
        if right - left < _DISPARITIES + 8:  # only one eye sees it
            return
        part, pair = RIG.part((left, top, right, bottom)), []
        for eye in (0, 1):
            grey = np.full((part.height, part.width), _SKY_GREY, np.float32)
            part.add_drone(grey, drone, eye)
            pair.append(expose(grey, 0.6, 1.0, self._rng))
        behind_m = depth_m[top:bottom, left:right]
        np.fmin(behind_m, self._matcher.depth_m(*pair), out=behind_m)


@contextmanager
def emulate_swarm() -> Iterator[str]:
    """The devices, for as long as this lasts, and the TOML tables that read them."""
    renderer = SwarmRenderer()
    renderer.depth_m(0)  # compiled before the clock starts
    start_ns, ring = now_ns(), f"airwatch-sim-{os.getpid()}"
    with (
        RingCamera(
            lambda index: renderer.depth_m(index / RATE_HZ), SECOND / RATE_HZ, start_ns, ring
        ) as camera,
        SerialDevice(
            lambda index: encode_epoch(WORLD.ownship(index / INS_RATE_HZ)), SECOND / INS_RATE_HZ, start_ns
        ) as ins,
    ):
        yield (
            f'[sensors.zed]\nkind = "depth"\nsource = "{camera.source}"\nintrinsics = {list(RIG.lens[:4])}\n'
            f'[sensors.ins]\nkind = "ins"\nsource = "{ins.source}"\nbaud = 460800\n'
        )
