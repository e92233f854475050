"""How far above own-ship an aircraft is, from heights that may not share a datum."""

import math
from collections.abc import Iterable
from typing import Literal, NamedTuple

from airwatch.core.messages import OwnshipState

Datum = Literal["ellipsoid", "pressure", "mixed"]

_REPORTED_SIGMA_M = 12.0  # of a broadcast height, which no filtering removes
_OWN_SIGMA_M = 8.0  # a barometer in the propellers' wash, or GNSS that states no accuracy
_AIR_SCALE = 0.04  # pressure altitude stretches this much for 10 K off standard
_GEOID_SIGMA_M = 40.0
_WEATHER_SIGMA_M = 150.0  # 980 hPa moves pressure altitude by 280 m
_UNKNOWN_SIGMA_M = 1000.0


class Offset(NamedTuple):
    """Ellipsoid height less pressure altitude, here and at own height."""

    value_m: float
    sigma_m: float


def learn_offset(own_height_m: float, traffic: Iterable[tuple[float, float, float]]) -> Offset | None:
    """From the offset, height and distance of aircraft that give both heights: the nearest five's median."""
    offsets = [
        Offset(offset_m, math.hypot(25.0, _AIR_SCALE * (height_m - own_height_m), 3e-4 * distance_m))
        for offset_m, height_m, distance_m in traffic
    ]
    best = sorted((o for o in offsets if o.sigma_m < _WEATHER_SIGMA_M / 2), key=lambda o: o.sigma_m)[:5]
    if len(best) < 2:  # one aircraft's word could hide another
        return None
    best.sort()
    low, high = best[(len(best) - 1) // 2], best[len(best) // 2]
    scatter_m = (best[-1].value_m - best[0].value_m) / 2
    return Offset((low.value_m + high.value_m) / 2, math.hypot(max(low.sigma_m, high.sigma_m), scatter_m))


def geometric_height_m(own: OwnshipState) -> float | None:
    """Own height above the ellipsoid, or failing that what is nearest to it."""
    heights_m = own.alt_ellipsoid_m, own.alt_msl_m, own.alt_pressure_m
    return next((height_m for height_m in heights_m if height_m is not None), None)


def height_above(
    own: OwnshipState, pressure_m: float | None, ellipsoid_m: float | None, offset: Offset | None
) -> tuple[float, float, Datum]:
    """The difference, the standard deviation that the comparison adds, and how it was made."""
    own_sigma_m = own.position_sigma_m[2] if own.position_sigma_m else _OWN_SIGMA_M
    by_pressure_m = (
        None if pressure_m is None or own.alt_pressure_m is None else pressure_m - own.alt_pressure_m
    )
    if ellipsoid_m is not None and own.alt_ellipsoid_m is not None:
        above_m = ellipsoid_m - own.alt_ellipsoid_m
        # Some transponders give height above sea level as if above the ellipsoid. Pressure then disagrees.
        # Either may be the right one, and alerts allow for one deviation, so that must reach the other.
        doubt_m = (
            0.0 if by_pressure_m is None else abs(above_m - by_pressure_m) - 2 * _AIR_SCALE * abs(above_m)
        )
        return above_m, math.hypot(_REPORTED_SIGMA_M, own_sigma_m, max(doubt_m, 0)), "ellipsoid"
    if by_pressure_m is not None:
        return (
            by_pressure_m,
            math.hypot(_REPORTED_SIGMA_M, _OWN_SIGMA_M, _AIR_SCALE * by_pressure_m),
            "pressure",
        )
    own_m, other_m = geometric_height_m(own), pressure_m if ellipsoid_m is None else ellipsoid_m
    if own_m is None or other_m is None:
        return 0.0, _UNKNOWN_SIGMA_M, "mixed"  # level with us is the cautious guess
    by_sea = own.alt_ellipsoid_m is None and own.alt_msl_m is not None
    above_m, sigma_m = other_m - own_m, math.hypot(_REPORTED_SIGMA_M, own_sigma_m, by_sea * _GEOID_SIGMA_M)
    if by_sea and ellipsoid_m is not None:
        return above_m, sigma_m, "mixed"
    if offset is None:
        return above_m, math.hypot(sigma_m, _WEATHER_SIGMA_M, _AIR_SCALE * above_m), "mixed"
    above_m += offset.value_m if ellipsoid_m is None else -offset.value_m
    return (
        above_m,
        math.hypot(sigma_m, offset.sigma_m, _AIR_SCALE * above_m),
        "mixed" if by_sea else "ellipsoid",
    )
