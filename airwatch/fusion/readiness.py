"""Whether conflicts can be judged at all, so that a blind sensor never looks like an empty sky."""

from collections.abc import Sequence

from airwatch.core.clock import SECOND
from airwatch.core.messages import Alert, OwnshipState, SensorHealth, Track
from airwatch.core.messages.base import Alerting
from airwatch.fusion.threats import MIXED_DATUM_M

AIDS = frozenset({"ins", "gimbal", "smoke"})  # the kinds of sensor that see no traffic
_SHORT_RANGE = frozenset({"depth", "lidar"})
_PLACING_NS = 10 * SECOND  # every emitter is heard a little before its position is decoded
_SLOWEST_HZ = 1.4  # at 1 Hz one miss ends a new track, and much below it none begins


def judge_readiness(
    own: OwnshipState | None, sensors: Sequence[SensorHealth], alerts: Sequence[Alert], unplaced: bool
) -> tuple[Alerting, list[str]]:
    reasons = [
        f"{s.name} is {s.state}" + (f": {s.reason}" if s.reason else "")
        for s in sensors
        if s.state != "ok" and s.kind != "smoke"  # its faults show on `landing`, and alerts do not need it
    ]
    seeing = {s.kind for s in sensors if s.kind not in AIDS and s.state in ("ok", "degraded")}
    has_position = own is not None and own.lat_deg is not None and own.velocity_ned_mps is not None
    has_attitude = own is not None and own.roll_rad is not None and own.yaw_rad is not None
    usable = {kind for kind in seeing if (has_position if kind == "adsb" else has_attitude)}
    if not seeing:
        reasons.append("no sensor is watching for traffic")
    if "adsb" in seeing - usable:
        reasons.append("no own position to compare ADS-B traffic with")
    if seeing - usable - {"adsb"}:
        reasons.append("no own attitude to steady camera bearings")
    if usable and usable <= _SHORT_RANGE:
        reasons.append("only short-range sensors watch, which see no aircraft in time")
    if usable & _SHORT_RANGE and own is not None and own.velocity_ned_mps is None:
        reasons.append("no own velocity, so short-range tracks alert only once they are close")
    reasons += [
        f"{s.name} is too slow to track with"
        for s in sensors
        if s.kind in usable - {"adsb"}
        and s.state == "ok"
        and s.rate_hz is not None
        and s.rate_hz < _SLOWEST_HZ
    ]
    if unplaced and has_position:
        reasons.append("an aircraft heard near our altitude gives no position")
    if not all(alert.altitudes_alike for alert in alerts):
        reasons.append("altitudes cannot be compared like with like, so the volume is taller")
    return ("unavailable" if not usable else "degraded" if reasons else "full"), reasons


class Unplaced:
    """Transponders that give an altitude and no position. One may be 100 km away, so it cannot alert."""

    def __init__(self, half_height_m: float) -> None:
        self._near_m = 2 * half_height_m
        self._since_ns: dict[int, int] = {}
        self._due_ns = 0
        self._any = False

    def any_near(self, t_ns: int, own: OwnshipState | None, tracks: Sequence[Track]) -> bool:
        if t_ns >= self._due_ns:
            near = [
                t.id for t in tracks if t.frame is None and own and not t.on_ground and self._is_near(t, own)
            ]
            self._since_ns = {number: self._since_ns.get(number, t_ns) for number in near}
            self._any = t_ns - min(self._since_ns.values(), default=t_ns) >= _PLACING_NS
            self._due_ns = t_ns + SECOND
        return self._any

    def _is_near(self, track: Track, own: OwnshipState) -> bool:
        theirs, ours = (
            (track.alt_pressure_m, track.alt_ellipsoid_m),
            (own.alt_pressure_m, own.alt_ellipsoid_m),
        )
        for their_m, our_m in zip(theirs, ours, strict=True):
            if their_m is not None and our_m is not None:
                return abs(their_m - our_m) <= self._near_m
        known = [our_m for our_m in (*ours, own.alt_msl_m) if our_m is not None]
        return any(
            their_m is not None and (not known or abs(their_m - known[0]) <= self._near_m + MIXED_DATUM_M)
            for their_m in theirs
        )
