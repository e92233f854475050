"""Tracks as the geometry needs them: a relative motion, and volumes widened by what is not known."""

import math
from collections.abc import Iterable, Iterator
from typing import Literal

from msgspec import Struct

from airwatch.core.messages import Track
from airwatch.core.messages.base import Vector
from airwatch.fusion import wellclear
from airwatch.fusion.wellclear import Standard, Threshold, Volume

Size = Literal["aircraft", "drone", "bird"]

STALE_S = 3.0

# Pressure altitude is 300 m off at 980 hPa, and the geoid adds up to 100 m.
MIXED_DATUM_M = 400.0

# An image's size gives a range only for a supposed span. Alerts use the first, and advice all.
SPANS_M: dict[Size, tuple[float, ...]] = {
    "aircraft": (10.0, 6.0, 16.0),
    "drone": (0.4, 0.2, 1.0),
    "bird": (0.5, 0.2, 1.5),
}

# Glare and blur make an image too large, so that range must also suit a likely closing speed.
_CLOSING_MPS: dict[Size, tuple[float, float]] = {"aircraft": (25, 120), "drone": (0, 50), "bird": (0, 40)}
_GLARE_RAD = 0.015  # the most that they add: a much larger image is near, however slowly it grows
_LOOMING_RAD = 2 * _GLARE_RAD  # a crewed aircraft that looks this wide is within 670 m
SLOWEST_GROWTH_PS = 1 / 120
_SIGHTED_S = 0.5  # with no range, a track cannot follow what own manoeuvres do to a bearing that is not seen
_TAKE_OFF_MPS = 25.0  # faster than any taxiing
_UNKNOWN_SPEED_MPS = 50.0
_ANY_HEIGHT_M = 1e6


class Threat(Struct, kw_only=True):
    """One way in which a track may be moving, north-east-down from own-ship."""

    basis: Literal["position", "bearing", "growth"]
    size: Size
    offset_m: Vector
    velocity_mps: Vector  # over the ground; for `growth`, relative and in the body frame
    horizontal_margin_m: float
    vertical_margin_m: float
    standard: Standard  # with the margins added
    altitudes_alike: bool = True
    timed: bool = True  # the closing speed is measured, and not supposed

    @property
    def has_height(self) -> bool:
        return self.vertical_margin_m < _ANY_HEIGHT_M

    @property
    def collision(self) -> Volume:
        """The volume of a near collision, widened."""
        small = self.size != "aircraft"
        radius_m, half_height_m, _ = wellclear.SMALL_COLLISION if small else wellclear.NEAR_COLLISION
        return Volume(radius_m + self.horizontal_margin_m, half_height_m + self.vertical_margin_m)

    def relative_mps(self, own_mps: Vector) -> Vector:
        return self.velocity_mps if self.basis == "growth" else _less(self.velocity_mps, own_mps)

    def level(self, own_mps: Vector) -> int:
        level = wellclear.alert_level(self.standard, self.offset_m, self.relative_mps(own_mps))
        # Growth alone does not tell a collision from a wide pass.
        return min(level, 2) if self.basis == "growth" else level

    def is_marginal(self, own_mps: Vector) -> bool:
        """Clear, but for the margins."""
        plain = _widened(self.standard, -self.horizontal_margin_m, -self.vertical_margin_m)
        return self.altitudes_alike and not wellclear.alert_level(
            plain, self.offset_m, self.relative_mps(own_mps)
        )

    def closing(self, own_mps: Vector) -> bool:
        return wellclear.closest_approach(self.offset_m, self.relative_mps(own_mps)).time_s > 0

    def coast(self, own_mps: Vector, elapsed_s: float) -> None:
        (x, y, z), (vx, vy, vz) = self.offset_m, self.relative_mps(own_mps)
        self.offset_m = (x + vx * elapsed_s, y + vy * elapsed_s, z + vz * elapsed_s)


def within_reach(
    tracks: Iterable[Track],
    own_mps: Vector,
    ahead_s: float,
    volume: Volume,
    climb_m: float = 0,
    swerve_m: float = 0,
) -> Iterator[Track]:
    """Leaves out, cheaply, what no widening could bring into the volume. This runs on every track of every frame."""
    own_north, own_east, own_down = own_mps
    reach_m, height_m = 1.5 * volume.radius_m + swerve_m, 1.5 * volume.half_height_m + climb_m + MIXED_DATUM_M
    for track in tracks:
        offset_m = track.position_ned_m
        if track.time_to_contact_s is not None or (track.size_rad and _looms(track)):
            yield track
            continue
        if offset_m is None:
            continue
        x, y, z = offset_m
        vx, vy, vz = track.velocity_ned_mps or (0.0, 0.0, 0.0)
        vx -= own_north
        vy -= own_east
        if (closing := -x * vx - y * vy) > 0:
            time_s = closing / (vx * vx + vy * vy)
            time_s = time_s if time_s < ahead_s else ahead_s
            x += vx * time_s
            y += vy * time_s
        covariance = track.position_covariance_m2
        gap_m = math.hypot(x, y) - reach_m
        if gap_m > 0 and (covariance is None or gap_m * gap_m > covariance[0][0] + covariance[1][1]):
            continue
        gap_m = abs(z) - abs(vz - own_down) * ahead_s - height_m
        if gap_m <= 0 or _has_no_altitude(track) or (covariance and gap_m * gap_m <= covariance[2][2]):
            yield track


def _has_no_altitude(track: Track) -> bool:
    return track.alt_pressure_m is None and track.alt_ellipsoid_m is None


def _looms(track: Track) -> bool:
    """Near by its size alone, as a helicopter that hovers beside own-ship is."""
    return track.label in ("airplane", "helicopter") and (track.size_rad or 0.0) > _LOOMING_RAD


def contact_s_of(track: Track) -> float | None:
    """None if its image gives no scale. One that looms is taken to close as slowly as can go unnoticed."""
    return track.time_to_contact_s or (1 / SLOWEST_GROWTH_PS if _looms(track) else None)


def is_harmless(track: Track) -> bool:
    """For a track with no range: its image is known to grow too slowly for any conflict."""
    rate_ps, sigma_ps = track.growth_rate_ps, track.growth_rate_sigma_ps
    slow = rate_ps is not None and sigma_ps is not None and rate_ps + 2 * sigma_ps < SLOWEST_GROWTH_PS
    return slow and not _looms(track)


def is_grounded(track: Track) -> bool:
    """Parked or taxiing. One on its take-off run is about to be traffic."""
    return bool(track.on_ground) and math.hypot(*(track.velocity_ned_mps or (0.0,))) < _TAKE_OFF_MPS


def size_of(track: Track) -> Size:
    if not (track.icao or track.address):  # a drone with a transponder may be as large as any aircraft
        if track.label == "drone":
            return "drone"
        if track.label == "bird":
            return "bird"
    return "aircraft"


def threat_of(
    track: Track, own_mps: Vector, standard: Standard, span: int = 0, lag_s: float = 0.0
) -> Threat | None:
    """None if the track says too little.

    For a track with no range, `span` picks from `SPANS_M`, and `lag_s` is the age of the cameras' newest frames.
    """
    size = size_of(track)
    standard = {"aircraft": standard, "drone": wellclear.DRONE, "bird": wellclear.BIRD}[size]
    offset_m, seen = track.position_ned_m, None
    if (offset_m is None or _is_inferred(track)) and track.age_s <= _SIGHTED_S + lag_s:
        seen = _from_bearing(track, own_mps, size, standard, SPANS_M[size][span])
    if offset_m is None:
        return seen
    placed = _from_position(track, offset_m, own_mps, size, standard)
    return seen if seen and seen.level(own_mps) > placed.level(own_mps) else placed


def _is_inferred(track: Track) -> bool:
    """A growing image whose range comes from own manoeuvres alone. If it turned while we did, that range is wrong."""
    return contact_s_of(track) is not None and not (track.icao or track.address or track.size_m)


def _from_position(track: Track, offset_m: Vector, own_mps: Vector, size: Size, standard: Standard) -> Threat:
    velocity_mps = track.velocity_ned_mps or (0.0, 0.0, 0.0)
    vx, vy, _ = relative_mps = _less(velocity_mps, own_mps)
    time_s = wellclear.closest_approach(offset_m, relative_mps).time_s
    # Only an error across the relative path changes the miss. One along it, as in a camera's range, does not.
    north, east = (-vy, vx) if time_s else offset_m[:2]
    across_m, up_m = _sigmas(track.position_covariance_m2, north, east)
    across_mps, up_mps = _sigmas(track.velocity_covariance_m2ps2, north, east)
    if track.velocity_ned_mps is None:
        across_mps, up_mps, time_s = _UNKNOWN_SPEED_MPS, _UNKNOWN_SPEED_MPS, standard.preventive.within_s
    horizontal_m, vertical_m = _margins_m(standard, time_s, across_m, up_m, across_mps, up_mps)
    if track.age_s > STALE_S:  # a silent track's doubt grows without end, and would reach us from anywhere
        horizontal_m = min(horizontal_m, standard.well_clear.radius_m / 2)
        vertical_m = min(vertical_m, standard.well_clear.half_height_m / 2)
    # A camera or a depth sensor measures height from own-ship, which needs no datum.
    alike = track.altitude_datum != "mixed" and (
        track.altitude_datum is not None or track.sources != ["adsb"]
    )
    if not alike:
        vertical_m = _ANY_HEIGHT_M if _has_no_altitude(track) else max(vertical_m, MIXED_DATUM_M)
    return Threat(
        basis="position",
        size=size,
        offset_m=offset_m,
        velocity_mps=velocity_mps,
        horizontal_margin_m=horizontal_m,
        vertical_margin_m=vertical_m,
        standard=_widened(standard, horizontal_m, vertical_m),
        altitudes_alike=alike,
    )


def _from_bearing(
    track: Track, own_mps: Vector, size: Size, standard: Standard, span_m: float
) -> Threat | None:
    """Bearing rates and growth give the whole relative motion but for its scale, which the span supplies."""
    contact_s, azimuth_rad, elevation_rad = contact_s_of(track), track.azimuth_rad, track.elevation_rad
    if not contact_s or azimuth_rad is None or elevation_rad is None:
        return None
    nearest_m, farthest_m = (speed_mps * contact_s for speed_mps in _CLOSING_MPS[size])
    if track.size_rad and track.size_rad > _GLARE_RAD:
        nearest_m = min(nearest_m, span_m / (track.size_rad - _GLARE_RAD))
    range_m = min(span_m / track.size_rad, farthest_m) if track.size_rad else farthest_m / 2
    range_m = max(range_m, nearest_m, track.range_at_least_m or 0.0)
    sin_az, cos_az = math.sin(azimuth_rad), math.cos(azimuth_rad)
    level_m, up_m = range_m * math.cos(elevation_rad), range_m * math.sin(elevation_rad)
    x, y, z = level_m * cos_az, level_m * sin_az, -up_m
    vx, vy, vz = -x / contact_s, -y / contact_s, -z / contact_s
    horizontal_m = vertical_m = 0.0
    if steadied := track.frame == "ned":  # otherwise the rates are mostly own-ship's rocking
        turn, rise = track.azimuth_rate_radps or 0.0, track.elevation_rate_radps or 0.0
        vx += own_mps[0] - turn * y - rise * up_m * cos_az
        vy += own_mps[1] + turn * x - rise * up_m * sin_az
        vz += own_mps[2] - rise * level_m
        sigma_m = range_m * (track.bearing_sigma_rad or 0.0)
        sigma_mps = range_m * (track.bearing_rate_sigma_radps or 0.0)
        horizontal_m, vertical_m = _margins_m(standard, contact_s, sigma_m, sigma_m, sigma_mps, sigma_mps)
    return Threat(
        basis="bearing" if steadied else "growth",
        size=size,
        offset_m=(x, y, z),
        velocity_mps=(vx, vy, vz),
        timed=track.time_to_contact_s is not None,
        horizontal_margin_m=horizontal_m,
        vertical_margin_m=vertical_m,
        standard=_widened(standard, horizontal_m, vertical_m),
    )


def _sigmas(
    covariance: tuple[Vector, Vector, Vector] | None, north: float, east: float
) -> tuple[float, float]:
    """Standard deviations along that horizontal direction, and vertically."""
    if covariance is None:
        return 0.0, 0.0
    (nn, ne, _), (_, ee, _), (_, _, dd) = covariance
    length2 = north * north + east * east
    along = (nn * north * north + 2 * ne * north * east + ee * east * east) / length2 if length2 else nn
    return math.sqrt(max(along, 0.0)), math.sqrt(max(dd, 0.0))


def _margins_m(
    standard: Standard, time_s: float, across_m: float, up_m: float, across_mps: float, up_mps: float
) -> tuple[float, float]:
    """One standard deviation of the miss. A doubtful velocity adds at most half a volume, or all would alert."""
    radius_m, half_height_m, _ = standard.well_clear
    time_s = min(time_s, standard.preventive.within_s)
    return (
        math.hypot(across_m, min(across_mps * time_s, radius_m / 2)),
        math.hypot(up_m, min(up_mps * time_s, half_height_m / 2)),
    )


def _widened(standard: Standard, horizontal_m: float, vertical_m: float) -> Standard:
    return Standard._make(
        [
            Threshold(Volume(radius_m + horizontal_m, half_height_m + vertical_m, tau_s), within_s)
            for (radius_m, half_height_m, tau_s), within_s in standard
        ]
    )


def _less(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]
