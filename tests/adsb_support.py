"""An ADS-B engine that is handed frames at chosen times, and aircraft that send them."""

import math
from dataclasses import dataclass

import numpy as np

from airwatch.core.clock import SECOND
from airwatch.core.geodesy import offset_geodetic
from airwatch.core.messages import OwnshipState
from airwatch.core.observations.base import Cue
from airwatch.core.samples import Sample
from airwatch.core.settings.adsb import AdsbSettings
from airwatch.engines.adsb.cpr import range_m
from airwatch.engines.adsb.demodulator import RawFrame, SignalStatus
from airwatch.engines.adsb.engine import AdsbEngine
from airwatch.sim import squitters


def ownship(lat_deg, lon_deg, alt_ellipsoid_m=100.0, **more):
    return OwnshipState(lat_deg=lat_deg, lon_deg=lon_deg, alt_ellipsoid_m=alt_ellipsoid_m, **more)


class Receiver:
    """It stands in for its engine's demodulator, so that a frame can arrive as a corrected one."""

    status = SignalStatus()

    def __init__(self, own=None, **settings):
        self.engine = AdsbEngine(AdsbSettings(source="ring:test", **settings), expect_iq=False)
        self.engine._demodulator = self
        self.own, self.reports, self.shown, self.last = own, [], {}, None
        self._seq = 0

    def feed(self, _):
        return self._waiting

    def hear(self, t_s, *frames, corrected=0):
        """The last report that these frames give, if any."""
        self._waiting = [
            RawFrame(0, bytes.fromhex(f) if isinstance(f, str) else f, corrected) for f in frames
        ]
        own = self.own(t_s) if callable(self.own) else self.own
        sample = Sample(round(t_s * SECOND), np.zeros((1, 2), np.uint8), self._seq)
        self.last, self._seq = self.engine.observe(sample, Cue(ownship=own)), self._seq + 1
        self.reports += self.last.reports
        self.shown |= {(report.address, report.emitter): report for report in self.last.reports}
        for key in self.last.withdrawn:
            del self.shown[key]
        return self.last.reports[-1] if self.last.reports else None

    def hear_all(self, *timed_frames):
        for t_s, frame in sorted(event for events in timed_frames for event in events):
            self.hear(t_s, frame)

    @property
    def counters(self):
        return self.last.counters


@dataclass
class Flight:
    icao: int
    start: tuple
    north_mps: float = 0.0
    east_mps: float = 0.0
    alt_m: float = 1000.0
    phase_s: float = 0.0

    def place(self, t_s):
        return offset_geodetic(*self.start, self.north_mps * t_s, self.east_mps * t_s)

    def position(self, t_s, odd):
        return squitters.airborne_position(self.icao, *self.place(t_s), self.alt_m, odd)

    def velocity(self):
        return squitters.airborne_velocity(self.icao, (self.north_mps, self.east_mps, 0), 0)

    def frames(self, start_s, end_s):
        """Two positions and two velocities a second, with their times."""
        for step in range(math.ceil(2 * start_s), math.ceil(2 * end_s)):
            t_s = step / 2 + self.phase_s
            yield t_s, self.position(t_s, step % 2)
            yield t_s + 0.2, self.velocity()

    def error_m(self, report):
        position = report.position
        return range_m(self.place(position.t_ns / SECOND), (position.lat_deg, position.lon_deg))


def place_of(report):
    return report and report.position and (report.position.lat_deg, report.position.lon_deg)


def beast(frame, count=0):
    body = count.to_bytes(6) + b"\x80" + frame
    return b"\x1a" + {2: b"1", 7: b"2", 14: b"3"}[len(frame)] + body.replace(b"\x1a", b"\x1a\x1a")
