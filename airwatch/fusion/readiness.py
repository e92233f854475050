"""Whether conflicts can be judged at all, so that a blind sensor never looks like an empty sky."""

from collections.abc import Sequence

from airwatch.core.messages import OwnshipState, SensorHealth
from airwatch.core.messages.base import Alerting


def judge_readiness(own: OwnshipState | None, sensors: Sequence[SensorHealth]) -> tuple[Alerting, list[str]]:
    reasons = [
        f"{s.name} is {s.state}" + (f": {s.reason}" if s.reason else "") for s in sensors if s.state != "ok"
    ]
    seeing = {s.kind for s in sensors if s.kind != "ins" and s.state in ("ok", "degraded")}
    has_position = own is not None and own.lat_deg is not None and own.velocity_ned_mps is not None
    has_attitude = own is not None and own.roll_rad is not None and own.yaw_rad is not None
    usable = {kind for kind in seeing if (has_position if kind == "adsb" else has_attitude)}
    if not seeing:
        reasons.append("no sensor is watching for traffic")
    if "adsb" in seeing - usable:
        reasons.append("no own position to compare ADS-B traffic with")
    if seeing - usable - {"adsb"}:
        reasons.append("no own attitude to steady camera bearings")
    return ("unavailable" if not usable else "degraded" if reasons else "full"), reasons
