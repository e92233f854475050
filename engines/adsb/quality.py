"""Broadcast accuracy and integrity categories, as standard deviations and bounds."""

import math

from airwatch.core.mode_s import NAC_P_RADII_M, SIGMAS_IN_95, Decoded

_NAC_P_RADIUS_M = dict(enumerate(NAC_P_RADII_M, start=1))
_NAC_V_RADIUS_MPS = {1: 10.0, 2: 3.0, 3: 1.0, 4: 0.3}
# By type code, and the wider bound where a supplement that has not been heard would narrow it.
_CONTAINMENT_M = {5: 7.5, 6: 25, 7: 185.2, 9: 7.5, 10: 25, 11: 185.2, 12: 370.4, 13: 1111.2, 14: 1852}
_CONTAINMENT_M |= {15: 3704, 16: 18520, 17: 37040, 20: 7.5, 21: 25}
_SUPPLEMENTED_M = {7: 75, 11: 75, 16: 7408}
_ENCODING_SIGMA_M = 1.5  # positions come in steps of 5 m
_UNSTATED_SIGMA_M = 76.0  # SBS carries no categories; this is NACp 7, one below what airspace rules demand
_UNKNOWN_SIGMA_M = 1000.0  # the aircraft itself says that it does not know


def containment_m(message: Decoded, nic_a: int | None) -> float | None:
    typecode = message.typecode or 0
    return (_SUPPLEMENTED_M.get(typecode) if nic_a else None) or _CONTAINMENT_M.get(typecode)


def position_sigma_m(message: Decoded, nac_p: int | None, bound_m: float | None) -> float:
    if message.typecode is None:
        return _UNSTATED_SIGMA_M
    # Without NACp, version 0's rule holds: the 95% radius is half the containment radius.
    radius_m = _NAC_P_RADIUS_M.get(nac_p or 0) or (bound_m and bound_m / 2)
    return math.hypot(radius_m / SIGMAS_IN_95, _ENCODING_SIGMA_M) if radius_m else _UNKNOWN_SIGMA_M


def velocity_sigma_mps(nac_v: int | None) -> float:
    return math.hypot(_NAC_V_RADIUS_MPS.get(nac_v or 0, 15.0) / SIGMAS_IN_95, 0.15)  # in whole knots
