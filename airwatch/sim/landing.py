"""`airwatch demo landing`: a straight flight past one smoke grenade after another."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
from msgspec import structs

from airwatch.core.arrays import Array
from airwatch.core.camera import Camera
from airwatch.core.clock import SECOND, now_ns
from airwatch.sim.approach import Approach, ApproachRenderer, Ins, misaligned
from airwatch.sim.devices import RingCamera, SerialDevice
from airwatch.sim.ellipse import encode_epoch
from airwatch.sim.landscape import START_M, drawn_pictures
from airwatch.sim.plume import COLOURS, Smoke

_FRAME_HZ, _INS_HZ = 2, 50
_HFOV_DEG, _PITCH_DEG, _MOUNT_SIGMA_DEG = 30.0, -8.0, 0.2
_SPEED_MPS, _HEIGHT_M, _ASIDE_M = 50.0, 130.0, 60.0
_LEG_S = START_M / _SPEED_MPS
_LEG = Approach(
    smoke=None,
    speed_mps=_SPEED_MPS,
    height_m=_HEIGHT_M,
    last_height_m=_HEIGHT_M,
    aside_m=_ASIDE_M,
    sway_s=_LEG_S / 10,  # so that one leg's swaying runs on into the next
)
SMOKES = (
    Smoke(colour_bgr=COLOURS["orange"], wind_mps=6, towards_rad=math.radians(100), length_m=50, density=2),
    Smoke(colour_bgr=COLOURS["purple"], wind_mps=0.3, length_m=25, spread=0.22, density=2),
    Smoke(colour_bgr=COLOURS["white"], wind_mps=4, towards_rad=math.radians(230), length_m=40, density=1.5),
)


WORLD = _LEG.world  # the first grenade lies at its origin


@contextmanager
def emulate_landing() -> Iterator[str]:
    """The devices, for as long as this lasts, and the TOML tables that read them."""
    rng = np.random.default_rng(0)
    camera = structs.replace(
        Camera.from_hfov(1920, 1080, _HFOV_DEG),
        mount_rad=(0.0, math.radians(_PITCH_DEG), 0.0),
        mount_sigma_rad=math.radians(_MOUNT_SIGMA_DEG),
    )
    renderer, ins = ApproachRenderer(_LEG, misaligned(camera, rng), drawn_pictures(rng), rng), Ins(WORLD, rng)

    def frame(index: int) -> Array:
        leg, t_s = divmod(index / _FRAME_HZ, _LEG_S)
        return renderer.frame(replace(_LEG, smoke=SMOKES[int(leg) % len(SMOKES)]), t_s)[0]

    frame(0)  # compiled before the clock starts
    start_ns = now_ns()
    with (
        RingCamera(frame, SECOND / _FRAME_HZ, start_ns, f"airwatch-sim-{os.getpid()}") as eye,
        SerialDevice(
            lambda index: encode_epoch(ins.state(index / _INS_HZ)), SECOND / _INS_HZ, start_ns
        ) as port,
    ):
        yield (
            f'[sensors.eye]\nkind = "smoke"\nsource = "{eye.source}"\nhfov_deg = {_HFOV_DEG}\nrate_hz = {_FRAME_HZ}\n'
            f"pitch_deg = {_PITCH_DEG}\nmount_sigma_deg = {_MOUNT_SIGMA_DEG}\n"
            f'[sensors.ins]\nkind = "ins"\nsource = "{port.source}"\nbaud = 460800\n'
            f"[landing]\nground_msl_m = {WORLD.origin[2] - WORLD.undulation_m}\n"
        )
