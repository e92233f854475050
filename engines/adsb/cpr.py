"""Compact position reports. Each gives a place within a zone; the zone must come from somewhere else."""

import math
from dataclasses import dataclass

from pyModeS import position as cpr

from airwatch.core.geodesy import DEGREE_M, EARTH_RADIUS_M
from airwatch.core.mode_s import Decoded

Place = tuple[float, float]  # latitude and longitude in degrees

_ZONE_M = 650_000  # the narrowest airborne zone; surface zones are a quarter of it
_HORIZON_M = 4120  # radio horizon per root metre of height, with the usual refraction
_CEILING_M = 15_000
_AIRFIELD_M = 20_000


@dataclass(slots=True, eq=False)
class Sighting:
    """A message that holds a position, and what has been made of it."""

    t_s: float
    message: Decoded
    clean: bool = True  # it needed no correction
    timed: bool = True
    place: Place | None = None
    proven: bool = False  # no other zone is possible
    repeat: bool = False  # of an earlier position, so it is no new measurement
    spoken_for: bool = False  # it belongs to a proven course, so it is no evidence for another

    def near(self, reference: Place) -> Place | None:
        """Its place in the zone that is nearest to `reference`."""
        message = self.message
        if message.cpr_odd is None:
            return (
                None
                if message.lat_deg is None or message.lon_deg is None
                else (message.lat_deg, message.lon_deg)
            )
        decode = cpr.surface_position_with_ref if message.on_ground else cpr.airborne_position_with_ref
        lat_deg, lon_deg = decode(message.cpr_odd, message.cpr_lat, message.cpr_lon, *reference)
        return (lat_deg, math.remainder(lon_deg, 360)) if abs(lat_deg) <= 90 else None

    def paired(self, older: "Sighting", region: Place | None) -> Place | None:
        """Its place, given one of the other parity. On the surface, `region` picks among eight that fit."""
        mine, other = self.message, older.message
        if other.cpr_odd is None or other.cpr_odd == mine.cpr_odd or other.on_ground != mine.on_ground:
            return None
        even, odd = (other, mine) if mine.cpr_odd else (mine, other)
        codes = even.cpr_lat, even.cpr_lon, odd.cpr_lat, odd.cpr_lon
        if not mine.on_ground:
            return cpr.airborne_position_pair(*codes, even_is_newer=even is mine)
        if region is None:
            return None
        return cpr.surface_position_pair(
            *codes, lat_ref=region[0], lon_ref=region[1], even_is_newer=even is mine
        )

    def heard_from(self, receiver: Place, receiver_alt_m: float) -> Place | None:
        """Its place, if just one of the places that it could mean is above the receiver's horizon."""
        message, place = self.message, self.near(receiver)
        if place is None:
            return None
        alt_m = 10 if message.on_ground else message.alt_pressure_m or message.alt_ellipsoid_m or _CEILING_M
        horizon_m = _HORIZON_M * (math.sqrt(max(receiver_alt_m, 10)) + math.sqrt(max(alt_m, 10)))
        if message.on_ground:
            limit_m = min(_AIRFIELD_M, _ZONE_M / 4 - horizon_m)
        else:
            limit_m = min(horizon_m, _ZONE_M - horizon_m)
        return place if range_m(receiver, place) <= limit_m else None


def offset_m(start: Place, end: Place) -> complex:
    """North plus i times east. For places within a few tens of kilometres."""
    east_deg = math.remainder(end[1] - start[1], 360) * math.cos(math.radians(start[0] + end[0]) / 2)
    return complex(end[0] - start[0], east_deg) * DEGREE_M


def range_m(start: Place, end: Place) -> float:
    """Along the great circle, for any two places."""
    lat_a, lat_b = math.radians(start[0]), math.radians(end[0])
    across = math.cos(lat_a) * math.cos(lat_b) * math.sin(math.radians(end[1] - start[1]) / 2) ** 2
    return 2 * EARTH_RADIUS_M * math.asin(min(math.sqrt(math.sin((lat_b - lat_a) / 2) ** 2 + across), 1))
