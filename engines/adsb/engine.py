"""The ADS-B engine: IQ in, frames and per-aircraft reports out."""

import math

import numpy as np
import pyModeS
from msgspec.structs import replace

from airwatch.core.clock import SECOND
from airwatch.core.geodesy import FOOT_M, KNOT_MPS
from airwatch.core.observations.adsb import AdsbObservation, AdsbReport, ModeSFrame, Position, Velocity
from airwatch.core.observations.base import Cue
from airwatch.core.samples import Sample
from airwatch.core.settings.adsb import AdsbSettings
from airwatch.engines.adsb.demodulator import Demodulator
from airwatch.engines.base import Engine


class AdsbEngine(Engine):
    def __init__(self, settings: AdsbSettings) -> None:
        self._rate_hz = settings.rate_hz
        self._demodulator = Demodulator(settings.rate_hz)
        self._demodulator.feed(np.zeros((512, 2), np.float32))
        self._decoder = pyModeS.PipeDecoder()
        self._reports: dict[str, AdsbReport] = {}

    def observe(self, sample: Sample, cue: Cue) -> AdsbObservation:
        frames = []
        for start, data, _ in self._demodulator.feed(sample.data):
            t_ns, text = sample.t_ns + round(start * SECOND / self._rate_hz), data.hex().upper()
            frames.append(ModeSFrame(t_ns=t_ns, hex=text, icao=text[2:8]))
            self._reports[text[2:8]] = self._updated(frames[-1])
        self._reports = {key: r for key, r in self._reports.items() if sample.t_ns - r.t_ns < 60 * SECOND}
        return AdsbObservation(
            t_ns=sample.t_ns, frames=frames, reports=[self._reports[f.icao] for f in frames]
        )

    def _updated(self, frame: ModeSFrame) -> AdsbReport:
        t_ns = frame.t_ns
        fields = dict(self._decoder.decode(frame.hex, timestamp=t_ns / SECOND))
        report = replace(
            self._reports.get(frame.icao) or AdsbReport(t_ns=t_ns, address=frame.icao), t_ns=t_ns
        )
        report = replace(report, callsign=fields.get("callsign") or report.callsign)
        if fields.get("latitude") is not None:
            position = Position(
                t_ns=t_ns, lat_deg=fields["latitude"], lon_deg=fields["longitude"], sigma_m=38.0
            )
            report = replace(report, position=position)
        if fields.get("altitude") is not None:
            report = replace(report, alt_pressure_m=fields["altitude"] * FOOT_M, alt_t_ns=t_ns)
        if fields.get("geo_minus_baro") is not None and report.alt_pressure_m is not None:
            report = replace(
                report, alt_ellipsoid_m=report.alt_pressure_m + fields["geo_minus_baro"] * FOOT_M
            )
        if fields.get("groundspeed") is not None and fields.get("track") is not None:
            speed_mps, track_rad = fields["groundspeed"] * KNOT_MPS, math.radians(fields["track"])
            climb = fields.get("vertical_rate")
            velocity = Velocity(
                t_ns=t_ns,
                north_mps=speed_mps * math.cos(track_rad),
                east_mps=speed_mps * math.sin(track_rad),
                down_mps=None if climb is None else -climb * FOOT_M / 60,
                sigma_mps=4.0,
            )
            report = replace(report, velocity=velocity)
        return report
