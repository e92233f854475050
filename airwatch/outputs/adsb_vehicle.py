"""Tracks as MAVLink ADSB_VEHICLE reports that both ArduPilot and PX4 act on.

PX4 ignores a report unless position, altitude, course and speed are all valid. ArduPilot uses
all four as soon as any one is, and takes the altitude for MSL whatever its type says. So a
report is whole or is not sent.
"""

import math
import re
from collections.abc import Sequence

from airwatch.core.clock import MS
from airwatch.core.messages import OwnshipState
from airwatch.drivers.mavlink.codec import Packet, dialect
from airwatch.outputs.traffic import Target, clamp

MAX_VEHICLES = 20  # ArduPilot keeps 25
_MAX_BURST = 4
_ALERT_PERIOD_NS, _QUIET_PERIOD_NS = 450 * MS, 950 * MS
_SURE_HEIGHT_M = 50.0
_MAX_AGE_S = 2  # positions are carried forward to now, and ArduPilot drops a report whose age reaches 5
_WHOLE = (
    dialect.ADSB_FLAGS_VALID_COORDS
    | dialect.ADSB_FLAGS_VALID_ALTITUDE
    | dialect.ADSB_FLAGS_VALID_HEADING
    | dialect.ADSB_FLAGS_VALID_VELOCITY
    | dialect.ADSB_FLAGS_VERTICAL_VELOCITY_VALID
)


class VehicleReports:
    def __init__(self) -> None:
        self._sent: dict[int, tuple[int, int]] = {}  # time and alert level, by track
        self.well_reported: set[int] = set()  # the tracks that the autopilot can judge for itself
        self.left_out = 0

    def due(self, t_ns: int, targets: Sequence[Target], own: OwnshipState | None) -> list[Packet]:
        own_msl_m = own.alt_msl_m if own else None
        whole = [] if own_msl_m is None else list(filter(_is_whole, targets))
        chosen = whole[:MAX_VEHICLES]
        self.left_out += len(whole) > MAX_VEHICLES
        self._sent = {t.track.id: self._sent[t.track.id] for t in chosen if t.track.id in self._sent}
        self.well_reported = {target.track.id for target in chosen if _has_sure_height(target)}
        due = [target for target in chosen if self._is_due(target, t_ns)][:_MAX_BURST]
        self._sent |= {target.track.id: (t_ns, target.level) for target in due}
        return [_report(target, own_msl_m or 0.0) for target in due]

    def _is_due(self, target: Target, t_ns: int) -> bool:
        sent_ns, level = self._sent.get(target.track.id, (0, -1))
        return target.level > level or t_ns - sent_ns >= (_ALERT_PERIOD_NS if level else _QUIET_PERIOD_NS)


def _is_whole(target: Target) -> bool:
    track = target.track
    parked = target.is_grounded and not target.level  # an autopilot would swerve from it
    return not parked and None not in (track.lat_deg, track.lon_deg, target.above_m, track.velocity_ned_mps)


def _has_sure_height(target: Target) -> bool:
    covariance = target.track.position_covariance_m2
    return covariance is not None and covariance[2][2] <= _SURE_HEIGHT_M**2


def _report(target: Target, own_msl_m: float) -> Packet:
    track, above_m = target.track, target.above_m
    assert track.lat_deg is not None and track.lon_deg is not None
    assert track.velocity_ned_mps and above_m is not None
    north, east, down = track.velocity_ned_mps
    squawk = int(track.squawk) if track.squawk and re.fullmatch("[0-7]{4}", track.squawk) else None
    flags = _WHOLE | (dialect.ADSB_FLAGS_VALID_CALLSIGN if target.callsign else 0)
    return dialect.MAVLink_adsb_vehicle_message(
        ICAO_address=target.address,
        lat=round(track.lat_deg * 1e7),
        lon=round(math.remainder(track.lon_deg, 360) * 1e7),
        altitude_type=dialect.ADSB_ALTITUDE_TYPE_GEOMETRIC,
        # By way of own height, so that the difference is the one that the tracker found like with like.
        altitude=clamp((own_msl_m + above_m) * 1e3, -(2**31), 2**31 - 1),
        heading=round(math.degrees(math.atan2(east, north)) * 100) % 36_000,
        hor_velocity=clamp(math.hypot(north, east) * 100, 0, 65_534),
        ver_velocity=clamp(-down * 100, -32_766, 32_766),
        callsign=target.callsign.encode(),
        emitter_type=target.emitter,
        tslc=clamp(math.floor(track.age_s), 0, _MAX_AGE_S),
        flags=flags if squawk is None else flags | dialect.ADSB_FLAGS_VALID_SQUAWK,
        squawk=squawk or 0,
    )
