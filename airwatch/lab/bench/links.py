"""What the MAVLink and GDL 90 links cost, in processor time."""

from collections.abc import Callable, Iterator

import numpy as np
from msgspec.structs import replace
from pymavlink.dialects.v20 import ardupilotmega

from airwatch.core.clock import MS, SECOND
from airwatch.core.geometry import as_vector
from airwatch.core.messages import Coverage, Track, Tracks
from airwatch.drivers.mavlink.codec import Encoder, Framer
from airwatch.drivers.mavlink.pose import PoseAssembler
from airwatch.lab.bench import Figure
from airwatch.lab.bench.timing import in_ms, spent_ms
from airwatch.outputs import gdl90, mavlink
from airwatch.sim.autopilot import describe
from airwatch.sim.scenarios import SCENARIOS

_OWN = SCENARIOS["traffic"].ownship(0)


def measure(quick: bool) -> Iterator[Figure]:
    repeats = 100 if quick else 1000
    yield from _reading(repeats)
    for count in (5, 200):
        yield from _writing(count, repeats)


def _reading(repeats: int) -> Iterator[Figure]:
    epochs = [
        b"".join(Encoder(1).encode(p, 1) for p in describe(_OWN, 20 * n).values()) for n in range(repeats)
    ]
    framer, poses, peer = Framer(), PoseAssembler(), ardupilotmega.MAVLink(None)
    ours_ms = _mean_ms(lambda n: [poses.add(frame, 20 * n * MS) for frame in framer.feed(epochs[n])], repeats)
    yield in_ms("links: six messages into a pose", ours_ms)
    theirs_ms = _mean_ms(lambda n: peer.parse_buffer(epochs[n]), repeats)
    yield in_ms("links: pymavlink parsing them only", theirs_ms)


def _writing(count: int, repeats: int) -> Iterator[Figure]:
    snapshot = _sky(count)
    autopilot, display = mavlink.Composer(("traffic", "obstacles", "text")), gdl90.Composer()
    mavlink_ms = _mean_ms(lambda n: autopilot.compose(replace(snapshot, t_ns=n * 100 * MS)), repeats)
    yield in_ms(f"links: MAVLink outputs, {count} tracks", mavlink_ms)
    gdl90_ms = _mean_ms(lambda n: display.compose(replace(snapshot, t_ns=n * SECOND), 0), repeats)
    yield in_ms(f"links: GDL 90 output, {count} tracks", gdl90_ms)


def _sky(count: int) -> Tracks:
    random = np.random.default_rng(0)
    tracks = [
        Track(
            id=number,
            sources=["adsb"],
            age_s=0.5,
            icao=f"{number + 1:06X}",
            address=f"{number + 1:06X}",
            range_m=float(np.linalg.norm(position_m)),
            range_sigma_m=10.0,
            position_ned_m=as_vector(position_m),
            velocity_ned_mps=as_vector(random.normal(0, (50, 50, 2))),
            position_covariance_m2=((100, 0, 0), (0, 100, 0), (0, 0, 100)),
            lat_deg=47.0,
            lon_deg=8.0,
        )
        for number, position_m in enumerate(random.normal(0, (3000, 3000, 300), (count, 3)))
    ]
    view = Coverage(
        sensor="nose",
        kind="thermal",
        state="ok",
        t_ns=2**62,  # always current
        frame="ned",
        corners_rad=[(-0.3, 0.2), (0.3, 0.2), (0.3, -0.2), (-0.3, -0.2)],
        searched=["1" * 16] * 12,
        range_m=3000.0,
    )
    return Tracks(
        t_ns=0,
        alerting="full",
        alerting_reasons=[],
        alerts=[],
        advice=None,
        tracks=tracks,
        coverage=[view],
        ownship=_OWN,
    )


def _mean_ms(step: Callable[[int], object], repeats: int) -> float:
    return sum(spent_ms(step, index) for index in range(repeats)) / repeats
