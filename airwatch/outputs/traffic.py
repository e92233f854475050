"""Which tracks an autopilot or a display may be told of, under what address, and in what order.

Neither protocol can say how unsure a position is, so an unsure one is not sent as a position.
"""

import math
import re
from typing import NamedTuple

from airwatch.core.geodesy import EARTH_RADIUS_M
from airwatch.core.messages import Track, Tracks

# No state has been given addresses in this block.
_MADE_UP_BLOCK, _MADE_UP_COUNT = 0xFE0000, 0x10000
_RANGE_FRACTION = 0.2
# Close by, where any error is a large fraction of the range, a position is trusted within these.
_SEEN_SIGMA_M, _BROADCAST_SIGMA_M = 10.0, 150.0
_HYSTERESIS = 1.5
_LOOK_AHEAD_S = 30.0

_EMITTERS = {"helicopter": 7, "drone": 14, "ground": 18}  # MAVLink and GDL 90 number these alike


class Target(NamedTuple):
    track: Track
    address: int
    level: int  # of its alert, or 0

    @property
    def is_broadcast(self) -> bool:
        """Whether `address` is the aircraft's own."""
        return self.address == _own_address(self.track)

    @property
    def callsign(self) -> str:
        return re.sub(r"[^A-Z0-9]", "", (self.track.callsign or "").upper())[:8]

    @property
    def emitter(self) -> int:
        return _EMITTERS.get(self.track.label, 0)

    @property
    def is_grounded(self) -> bool:
        return bool(self.track.on_ground) or self.track.label == "ground"

    @property
    def above_m(self) -> float | None:
        """Its altitude less ours. The Earth curves away under a distant aircraft."""
        track = self.track
        # The tracker puts a transponder that gives no height at ours, to be safe. That is no measurement.
        assumed = track.altitude_datum and track.alt_pressure_m is None and track.alt_ellipsoid_m is None
        if track.position_ned_m is None or (track.address and assumed):
            return None
        north, east, down = track.position_ned_m
        return (north**2 + east**2) / (2 * EARTH_RADIUS_M) - down


class TargetList:
    """It remembers only the tracks of the last snapshot."""

    def __init__(self) -> None:
        self._addresses: dict[int, int] = {}
        self._trusted: set[int] = set()

    def update(self, snapshot: Tracks) -> list[Target]:
        """The tracks with a trusted position, most threatening first."""
        alerts = {alert.track_id: (rank, alert.level) for rank, alert in enumerate(snapshot.alerts)}
        own_velocity = (snapshot.ownship and snapshot.ownship.velocity_ned_mps) or (0.0, 0.0, 0.0)
        tracks = [
            track
            for track in snapshot.tracks
            if (track.label != "bird" or track.id in alerts) and _is_trusted(track, track.id in self._trusted)
        ]
        self._trusted = {track.id for track in tracks}
        # An address that changed would show one aircraft twice, until the old report expired.
        addresses = {t.id: self._addresses[t.id] for t in snapshot.tracks if t.id in self._addresses}
        taken = set(addresses.values())
        for track in tracks:
            if track.id not in addresses:
                addresses[track.id] = _free_address(track, taken)
                taken.add(addresses[track.id])
        self._addresses = addresses
        quiet = (len(alerts), 0)
        tracks.sort(key=lambda track: (alerts.get(track.id, quiet)[0], _nearest_m(track, own_velocity)))
        return [Target(track, addresses[track.id], alerts.get(track.id, quiet)[1]) for track in tracks]


def clamp(value: float, lowest: int, highest: int) -> int:
    return round(min(max(value, lowest), highest))


def _is_trusted(track: Track, before: bool) -> bool:
    numbers = (
        track.lat_deg or 0,
        track.lon_deg or 0,
        *(track.position_ned_m or ()),
        *(track.velocity_ned_mps or ()),
    )
    if not all(map(math.isfinite, numbers)):
        return False
    if track.range_m is None or track.range_sigma_m is None:  # as all are, while own position is unknown
        return track.address is not None and track.lat_deg is not None
    allowed_m = max(_RANGE_FRACTION * track.range_m, _BROADCAST_SIGMA_M if track.address else _SEEN_SIGMA_M)
    return track.range_sigma_m <= allowed_m * (_HYSTERESIS if before else 1)


def _own_address(track: Track) -> int | None:
    return int(track.icao, 16) if track.icao and re.fullmatch("[0-9A-Fa-f]{6}", track.icao) else None


def _free_address(track: Track, taken: set[int]) -> int:
    address, number = _own_address(track), track.id
    while not address or address in taken:
        address, number = _MADE_UP_BLOCK + number % _MADE_UP_COUNT, number + 1
    return address


def _nearest_m(track: Track, own_velocity: tuple[float, ...]) -> float:
    """How close it comes within the look-ahead, if both fly straight."""
    if track.position_ned_m is None:
        return math.inf
    position = track.position_ned_m
    velocity = [
        its - ours for its, ours in zip(track.velocity_ned_mps or (0, 0, 0), own_velocity, strict=True)
    ]
    closing = -sum(p * v for p, v in zip(position, velocity, strict=True))
    t_s = min(max(closing / (math.hypot(*velocity) ** 2 or 1), 0), _LOOK_AHEAD_S)
    return math.hypot(*(p + v * t_s for p, v in zip(position, velocity, strict=True)))
