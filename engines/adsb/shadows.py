"""Own-ship's transponder, and the copy of own-ship that TIS-B sends back under another address.

Hiding a real aircraft is far worse than showing a ghost. So an emitter is hidden only while it matches
own-ship in place, height and velocity, only if it has never been clearly apart, and only if no other
emitter of its kind matches better.
"""

from typing import NamedTuple

from airwatch.core.clock import SECOND
from airwatch.core.messages import OwnshipState
from airwatch.engines.adsb.aircraft import Aircraft, Emitter
from airwatch.engines.adsb.cpr import offset_m

_VERDICT_LIFE_NS = 15 * SECOND  # outlasts one turn of a long-range radar
_TIMES_APART = 3
_NAMESAKE_M = 2000.0  # beyond this, one that has our address is somebody else


class _Tolerance(NamedTuple):
    across_m: float
    late_s: float
    height_m: float
    mixed_height_m: float  # where pressure altitude must be compared with GNSS height
    velocity_mps: float


_TRANSPONDER = _Tolerance(across_m=8, late_s=0.6, height_m=20, mixed_height_m=250, velocity_mps=4)
_RADAR = _Tolerance(across_m=150, late_s=4, height_m=60, mixed_height_m=250, velocity_mps=12)


class Shadows:
    def __init__(self, own_address: str) -> None:
        self._own_address = own_address.upper()  # or AUTO, or NONE
        self._best: dict[_Tolerance, Emitter] = {}

    @property
    def guessing(self) -> bool:
        """Own-ship's address is not known, so one without a position may yet prove to be it."""
        return self._own_address == "AUTO"

    def compare(self, aircraft: Aircraft, emitter: Emitter, own: OwnshipState | None) -> None:
        """Weigh an emitter's newest position against own-ship's."""
        position, tolerance = emitter.position, self._tolerance(aircraft)
        if position is None or position.t_ns == emitter.compared_t_ns:
            return
        if own is None or own.lat_deg is None or own.lon_deg is None:
            return
        apart_m = offset_m((own.lat_deg, own.lon_deg), (position.lat_deg, position.lon_deg))
        if aircraft.address == self._own_address:
            emitter.times_apart = emitter.times_apart + 1 if abs(apart_m) > _NAMESAKE_M else 0
        elif tolerance and emitter.times_apart < _TIMES_APART:
            unlikeness = self._unlikeness(
                emitter, apart_m, (position.t_ns - own.t_ns) / SECOND, own, tolerance
            )
            emitter.times_apart = emitter.times_apart + 1 if unlikeness > 2 else 0
            # Noise is smoothed over, but one that is plainly elsewhere shows at once.
            steady = max(unlikeness, emitter.unlikeness) <= 3
            emitter.unlikeness = 0.7 * emitter.unlikeness + 0.3 * unlikeness if steady else unlikeness
            emitter.compared_t_ns, best = position.t_ns, self._best.get(tolerance)
            # Radar renumbers its tracks, so one that began after the best fell silent may be its successor.
            heard_ns = best.compared_t_ns if best else aircraft.first_t_ns
            succeeds = aircraft.first_t_ns - heard_ns > SECOND or position.t_ns - heard_ns > _VERDICT_LIFE_NS
            if emitter.unlikeness <= 1 and (best is None or succeeds or emitter.unlikeness < best.unlikeness):
                self._best[tolerance] = emitter

    def hides(self, aircraft: Aircraft, emitter: Emitter) -> bool:
        if emitter.times_apart >= _TIMES_APART:
            return False
        if aircraft.address == self._own_address:
            return True
        return (
            emitter.unlikeness <= 1
            and aircraft.t_ns - emitter.compared_t_ns <= _VERDICT_LIFE_NS
            and any(emitter is best for best in self._best.values())
        )

    def _tolerance(self, aircraft: Aircraft) -> _Tolerance | None:
        """None if it cannot be us."""
        if aircraft.link != "tisb":
            return _TRANSPONDER if self.guessing else None
        anonymous = aircraft.address.startswith("~")
        return _RADAR if self.guessing or (anonymous and self._own_address != "NONE") else None

    @staticmethod
    def _unlikeness(
        emitter: Emitter, apart_m: complex, ahead_s: float, own: OwnshipState, tolerance: _Tolerance
    ) -> float:
        """The worst of its differences from own-ship, each as a share of its tolerance."""
        own_mps = complex(*own.velocity_ned_mps[:2]) if own.velocity_ned_mps else 0j
        apart_m -= own_mps * ahead_s
        if own_mps:  # a report may show where we were a moment ago
            apart_m += own_mps * min(max(-(apart_m / own_mps).real, 0), tolerance.late_s)
        shares = [abs(apart_m) / tolerance.across_m]
        if emitter.velocity and own.velocity_ned_mps:
            velocity_mps = complex(emitter.velocity.north_mps, emitter.velocity.east_mps)
            shares.append(abs(velocity_mps - own_mps) / tolerance.velocity_mps)
        elif own.velocity_ned_mps and (drift_mps := emitter.course.drift_mps()) is not None:
            shares.append(abs(drift_mps - own_mps) / (3 * tolerance.velocity_mps))
        for its_m, our_m, limit_m in (
            (emitter.alt_ellipsoid_m, own.alt_ellipsoid_m, tolerance.height_m),
            (emitter.alt_pressure_m, own.alt_pressure_m, tolerance.height_m),
            (emitter.alt_pressure_m, own.alt_ellipsoid_m, tolerance.mixed_height_m),
        ):
            if its_m is not None and our_m is not None:
                return max(*shares, abs(its_m - our_m) / limit_m)
        return max(shares)
