"""A whole emulated payload, and the configuration that reads it."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from airwatch.core.arrays import Array
from airwatch.core.camera import Camera
from airwatch.core.clock import SECOND, now_ns
from airwatch.drivers.iq import BLOCK_SAMPLES
from airwatch.sim.devices import RingCamera, RtlTcpServer, SerialDevice
from airwatch.sim.ellipse import encode_epoch
from airwatch.sim.radio import RadioRenderer
from airwatch.sim.thermal import ThermalRenderer
from airwatch.sim.world import World

HFOV_DEG = 32.0
RADIO_RATE_HZ = 2_400_000
INS_RATE_HZ = 100


@dataclass(frozen=True)
class Signals:
    """What each device sends, by the number of its frame, block or epoch."""

    frame: Callable[[int], Array]
    iq_block: Callable[[int], Array]
    ins_epoch: Callable[[int], bytes]
    frame_rate_hz: float


def render_signals(world: World, frame_rate_hz: float = 30, size: tuple[int, int] = (640, 512)) -> Signals:
    thermal, radio = ThermalRenderer(Camera.from_hfov(*size, HFOV_DEG)), RadioRenderer(world, RADIO_RATE_HZ)

    def frame(index: int) -> Array:
        t_s = index / frame_rate_hz
        return thermal.frame(world.flight(t_s), world.traffic(t_s), t_s)

    return Signals(
        frame,
        lambda index: radio.block(index * BLOCK_SAMPLES, BLOCK_SAMPLES),
        lambda index: encode_epoch(world.ownship(index / INS_RATE_HZ)),
        frame_rate_hz,
    )


@dataclass(frozen=True)
class Payload:
    camera: RingCamera
    radio: RtlTcpServer
    ins: SerialDevice
    start_ns: int  # the world's time 0
    sensor_tables: str  # TOML


@contextmanager
def emulate(signals: Signals) -> Iterator[Payload]:
    start_ns = now_ns()
    with (
        RingCamera(
            signals.frame, SECOND / signals.frame_rate_hz, start_ns, f"airwatch-sim-{os.getpid()}"
        ) as camera,
        RtlTcpServer(signals.iq_block, BLOCK_SAMPLES * SECOND / RADIO_RATE_HZ, start_ns) as radio,
        SerialDevice(signals.ins_epoch, SECOND / INS_RATE_HZ, start_ns) as ins,
    ):
        tables = (
            f'[sensors.nose]\nkind = "thermal"\nsource = "{camera.source}"\nhfov_deg = {HFOV_DEG}\n'
            f'[sensors.radio]\nkind = "adsb"\nsource = "{radio.source}"\nrate_hz = {RADIO_RATE_HZ}\n'
            f'[sensors.ins]\nkind = "ins"\nsource = "{ins.source}"\nbaud = 460800\n'
        )
        yield Payload(camera, radio, ins, start_ns, tables)
