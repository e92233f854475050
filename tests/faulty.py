"""Emulated devices that fail on request, around an intruder that is always an alert."""

import os
import socket
import struct
from contextlib import ExitStack, contextmanager
from functools import cache

import numpy as np
from msgspec.structs import replace

from airwatch.core.camera import Camera
from airwatch.core.clock import MS, SECOND, now_ns
from airwatch.drivers.iq import BLOCK_SAMPLES
from airwatch.drivers.sbg_ecom import LAYOUTS
from airwatch.sim.autopilot import Autopilot
from airwatch.sim.colour import ColourRenderer
from airwatch.sim.devices import RingCamera, RtlTcpServer, SerialDevice
from airwatch.sim.ellipse import encode_epoch, encode_log
from airwatch.sim.lidar import LIDARS, measure
from airwatch.sim.maestro import Board, MaestroPort, gimbal_keys
from airwatch.sim.payload import HFOV_DEG, RADIO_RATE_HZ, render_signals
from airwatch.sim.scenarios import swaying_north
from airwatch.sim.world import Aircraft, World

INTRUDER = Aircraft((200, 0, -140), (15, 0, 0), icao=0x4B1234, callsign="NEAR1")
WORLD = World(swaying_north, lambda _: [INTRUDER])
FRAME_NS = 100 * MS

rng = np.random.default_rng(0)


def alerted(snapshot):
    return any(alert.callsign == "NEAR1" and not alert.stale for alert in snapshot.alerts)


class Fallible:
    """A device that can be `unplugged`, `silent`, `hung` on one sample, `covered`, or sending `garbage`."""

    def __init__(self, keys, plug, make, covered, garbage):
        self.keys, self._plug = keys, plug
        self._makers = {None: make, "silent": make, "covered": covered, "garbage": garbage}
        self._fault = self._last = self._device = None

    def fail(self, fault):
        """None mends it."""
        self._fault = fault
        if fault == "unplugged":
            self._device.unplug()
            self._device = None
        else:
            self._device = self._device or self._plug(self._make).__enter__()
            self._device.silent = fault == "silent"

    def _make(self, index):
        if maker := self._makers.get(self._fault):
            self._last = maker(index)
        return self._last


class ScrambledAutopilot(Autopilot):
    def __init__(self, make, start_ns):
        self._scramble = make
        super().__init__(lambda t_ns: WORLD.ownship((t_ns - start_ns) / SECOND), "serial")

    def write(self, data):
        super().write(self._scramble(data))


@contextmanager
def payload(folder, names):
    """The named devices by name, and their TOML tables."""
    start_ns, signals = now_ns(), render_signals(WORLD, SECOND / FRAME_NS, (320, 256))
    ins_clock_ns = 0
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    def ring(name, kind, keys, make, covered, garbage):
        return Fallible(
            f'kind = "{kind}"\nsource = "ring:{folder / name}"\n{keys}',
            lambda maker: RingCamera(maker, FRAME_NS, start_ns, str(folder / name)),
            *(make, covered, garbage),
        )

    def linked(name, device):
        """As udev gives a port that returns its old name."""
        (folder / name).unlink(missing_ok=True)
        (folder / name).symlink_to(device.source)
        return device

    def noise(shape, low, high, dtype):
        return lambda _: rng.integers(low, high, shape).astype(dtype)

    def bits(shape):
        return lambda _: rng.integers(0, 2**32, shape, np.uint32).view(np.float32)

    def colour(index):
        flight = swaying_north(t_s := index * FRAME_NS / SECOND)
        return _colour_renderer().frame(flight.position_ned_m, flight.ned_from_body, [], t_s)

    def ground_m(_):
        rows = np.arange(-89.5, 90, dtype=np.float32)[:, None] + np.zeros(320, np.float32)
        return np.where(rows > 20, 600 / rows, np.inf) * rng.normal(1, 0.002, rows.shape).astype(np.float32)

    def scan(_):
        rays = LIDARS[32].rays
        return measure(rays, np.where(rays[..., 2] > 0.1, 5 / rays[..., 2], np.inf), 0.02, rng)

    def pose(index):
        state = WORLD.ownship(index / 100)
        return encode_epoch(replace(state, t_ns=state.t_ns + ins_clock_ns))

    def wrap_in(seconds):
        """Sets the INS's 32-bit count of microseconds forward, to that long before its end."""
        nonlocal ins_clock_ns
        ins_clock_ns = 2**32 * 1000 - round(seconds * SECOND) - (now_ns() - start_ns)

    def no_solution(index):
        fields = struct.unpack(LAYOUTS[6].format.format, bytes(LAYOUTS[6].format.size))
        return encode_log(6, index * 10_000, *fields[1:])

    def scrambled(data):
        return os.urandom(len(data))

    def maestro(maker):
        board = Board()
        return MaestroPort(lambda t_s, heard: board.advance(t_s) or maker(board.feed(heard)), now_ns())

    lens, iq = f"hfov_deg = {HFOV_DEG}\nrate_hz = 10\n", (BLOCK_SAMPLES, 2)
    block_ns = BLOCK_SAMPLES * SECOND / RADIO_RATE_HZ
    everything = {
        "nose": ring(
            *("nose", "thermal", lens, signals.frame),
            *(noise((256, 320), 21_998, 22_003, np.uint16), noise((256, 320), 0, 65_536, np.uint16)),
        ),
        "eye": ring(
            *("eye", "visible", lens, colour),
            *(noise((180, 320, 3), 2, 6, np.uint8), noise((180, 320, 3), 0, 256, np.uint8)),
        ),
        "zed": ring(
            *("zed", "depth", "intrinsics = [200, 200, 160, 90]\n", ground_m),
            *(lambda _: np.full((180, 320), np.nan, np.float32), bits((180, 320))),
        ),
        "lidar": ring("lidar", "lidar", "", scan, lambda _: scan(0)[:500] / 200, bits((10_000, 4))),
        "radio": Fallible(
            f'kind = "adsb"\nsource = "rtltcp://127.0.0.1:{port}"\n',
            lambda maker: RtlTcpServer(maker, block_ns, start_ns, port),
            *(
                signals.iq_block,
                lambda _: rng.normal(127.5, 0.2, iq).astype(np.uint8),
                noise(iq, 0, 256, np.uint8),
            ),
        ),
        "ins": Fallible(
            f'kind = "ins"\nsource = "{folder}/ins"\n',
            lambda maker: linked("ins", SerialDevice(maker, 10 * MS, start_ns)),
            *(pose, no_solution, lambda _: os.urandom(200)),
        ),
        "autopilot": Fallible(
            f'kind = "ins"\nprotocol = "mavlink"\nsource = "{folder}/autopilot"\n',
            lambda maker: linked("autopilot", ScrambledAutopilot(maker, start_ns)),
            *(bytes, None, scrambled),
        ),
        "gimbal": Fallible(
            gimbal_keys(f"{folder}/gimbal"),
            lambda maker: linked("gimbal", maestro(maker)),
            bytes,
            None,
            scrambled,
        ),
    }
    everything["ins"].wrap_in = wrap_in
    devices = {name: everything[name] for name in names}
    with ExitStack() as held:
        for device in devices.values():
            device.fail(None)
            held.callback(lambda device=device: device._device and device.fail("unplugged"))
        yield devices, "".join(f"[sensors.{name}]\n{device.keys}" for name, device in devices.items())


@cache
def _colour_renderer():
    return ColourRenderer(Camera.from_hfov(320, 180, HFOV_DEG))
