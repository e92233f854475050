"""Plumes into candidates, and candidates into the `landing` message."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from airwatch.core import messages
from airwatch.core.clock import SECOND
from airwatch.core.geodesy import ecef_from_ned, geodetic_from_ecef
from airwatch.core.geometry import angles_from_direction, as_vector
from airwatch.core.messages import Landing, OwnshipState, SensorHealth, Site
from airwatch.core.messages.landing import Ground, LandingState
from airwatch.core.observations.smoke import Plume, SmokeObservation
from airwatch.core.settings.landing import Datum
from airwatch.core.terrain import Grid, Terrain
from airwatch.fusion.landing.candidate import Candidate
from airwatch.fusion.landing.sightings import Look, Place, unit

MAX_CANDIDATES, MAX_SITES = 16, 8
SITE_LIFE_S = 300.0  # a grenade burns out in a minute or two, and the place stays where it was
_CANDIDATE_LIFE_S, _MOST_MISSES = 30.0, 4
_SAME_SITE_M = 25.0
_SEARCH_LIFE_S = 3.0
_JUDGED_PER_FRAME = 2  # each takes a millisecond or two, of the thread that also raises alerts
_FRAME_PERIOD_S = 0.19  # faster frames add nothing but work


class SiteFinder:
    def __init__(self, cameras: Sequence[str], terrain: Terrain | None) -> None:
        self.counters = Counter[str]()
        self._cameras, self._terrain = list(cameras), terrain
        self._candidates: list[Candidate] = []
        self._datum: Datum = "msl"
        self._undulation_m: float | None = None  # the ellipsoid's heights less those above sea level
        self._searches: dict[str, tuple[float, float]] = {}  # each camera's last: when, and how long it holds
        self._unplaced: dict[str, str | None] = {}  # why its last frame was of no use
        self._last_id = 0

    def add(self, sensor: str, seen: SmokeObservation, own: OwnshipState | None) -> None:
        """`own` is the pose at the frame's capture."""
        if seen.camera is None:
            return
        place, t_s = self._place(own), seen.t_ns / SECOND
        self._unplaced[sensor] = _lack(own, place)
        if own is None or place is None or self._unplaced[sensor]:
            self.counters["smoke_frames_without_pose"] += 1
            return
        before_s, _ = self._searches.get(sensor, (t_s - 1, 0.0))
        if t_s - before_s < _FRAME_PERIOD_S:
            return
        self._searches[sensor] = t_s, _SEARCH_LIFE_S + min(t_s - before_s, 10.0)
        self._associate(seen.plumes, Look.of(t_s, self._cameras.index(sensor), seen.camera, place, own))
        for candidate in sorted(self._candidates, key=lambda c: -c.unjudged)[:_JUDGED_PER_FRAME]:
            if candidate.unjudged:
                was_confirmed = candidate.confirmed
                candidate.judge(self._ground())
                self.counters["sites_withdrawn"] += was_confirmed and not candidate.confirmed
        self._prune()

    def report(self, t_ns: int, own: OwnshipState | None, sensors: Sequence[SensorHealth]) -> Landing:
        t_s = t_ns / SECOND
        self._candidates = [
            c
            for c in self._candidates
            if t_s - c.seen_s < (SITE_LIFE_S if c.confirmed else _CANDIDATE_LIFE_S)
        ]
        place = self._place(own)
        cameras = [sensor for sensor in sensors if sensor.name in self._cameras]
        lack = _lack(own, place)
        faults = [fault for camera in cameras if (fault := self._fault(camera, t_s))]
        ranked = sorted(self._candidates, key=lambda c: (-sum(c.looks), -c.sightings))
        sites = [self._site(c, t_s, place) for c in ranked if c.confirmed]
        waiting = [c for c in ranked if not c.confirmed]
        state: LandingState = "confirmed" if sites else "confirming" if waiting else "searching"
        if lack or len(faults) == len(cameras):
            state, reasons = "unavailable", [*faults, *[lack] * (lack not in faults)]
        else:
            reasons = [
                *faults,
                *(f"{c.name} is degraded: {c.reason}" for c in cameras if c.state == "degraded"),
            ]
            if self._terrain and not self._ground():
                reasons.append(
                    f"own height above {_DATUMS[self._terrain.datum]} is unknown, so the ground is unused"
                )
            reasons += [c.obstacle for c in waiting if c.obstacle][:1]
        return Landing(
            t_ns=t_ns,
            state=state,
            reason="; ".join(dict.fromkeys(filter(None, reasons))) or None,
            sites=sites,
            candidates=[_describe(c) for c in waiting],
        )

    def _fault(self, camera: SensorHealth, t_s: float) -> str | None:
        if camera.state not in ("ok", "degraded"):
            return f"{camera.name} is {camera.state}" + (f": {camera.reason}" if camera.reason else "")
        searched_s, life_s = self._searches.get(camera.name, (-math.inf, 0.0))
        late = f"{camera.name} has searched no frame of late" if t_s - searched_s > life_s else None
        return self._unplaced.get(camera.name) or late

    def _place(self, own: OwnshipState | None) -> Place | None:
        """All candidates share one datum, so that a change of INS is no jump in height."""
        if own is None or own.lat_deg is None or own.lon_deg is None:
            return None
        if own.alt_msl_m is not None and own.alt_ellipsoid_m is not None:
            self._undulation_m = own.alt_ellipsoid_m - own.alt_msl_m
        heights_m: dict[Datum, float | None] = {"msl": own.alt_msl_m, "ellipsoid": own.alt_ellipsoid_m}
        if not self._candidates:
            wanted = self._terrain.datum if self._terrain else "msl"
            self._datum = min(heights_m, key=lambda datum: (heights_m[datum] is None, datum != wanted))
        for datum in (self._datum, *heights_m):
            if (height_m := self._converted(heights_m[datum], datum, self._datum)) is not None:
                return Place.at(own.lat_deg, own.lon_deg, height_m)
        return None

    def _converted(self, height_m: float | None, given: Datum, wanted: Datum) -> float | None:
        if height_m is None or given == wanted:
            return height_m
        if self._undulation_m is None:
            return None
        return height_m + (self._undulation_m if wanted == "ellipsoid" else -self._undulation_m)

    def _ground(self) -> Terrain | None:
        return self._terrain if self._terrain and self._terrain.datum == self._datum else None

    def _associate(self, plumes: Sequence[Plume], look: Look) -> None:
        if len(plumes) > MAX_CANDIDATES:
            self.counters["plumes_over_limit"] += len(plumes) - MAX_CANDIDATES
            plumes = plumes[:MAX_CANDIDATES]
        middles = unit(np.reshape([np.add(p.origin_body, p.tip_body) for p in plumes], (-1, 3)))
        sizes_rad = np.array([max(p.box[2:]) / look.camera.fx for p in plumes])
        free, new = np.ones(len(plumes), bool), np.ones(len(plumes), bool)
        for candidate in sorted(self._candidates, key=lambda c: (not c.confirmed, -c.sightings)):
            misses = np.where(free, candidate.misses(look, middles, sizes_rad), np.inf)
            if not len(plumes) or misses.min() > 1:
                candidate.miss(look)
                continue
            best = int(misses.argmin())
            candidate.add(plumes[best], look)
            free[best] = False
            new &= (
                np.linalg.norm(middles - middles[best], axis=1) > 0.6 * sizes_rad[best]
            )  # not a piece of it
        for index in np.flatnonzero(new & free).tolist():
            self._last_id += 1
            self._candidates.append(Candidate(self._last_id, plumes[index], look))

    def _prune(self) -> None:
        sites: list[Candidate] = []
        for site in sorted((c for c in self._candidates if c.confirmed), key=lambda c: -c.seen_s):
            if same := next((other for other in sites if _same_place(site, other)), None):
                same.id = min(same.id, site.id)
            else:
                sites.append(site)
        waiting = [
            c
            for c in self._candidates
            if not c.confirmed and list(c.looks)[-_MOST_MISSES:].count(False) < _MOST_MISSES
        ]
        waiting.sort(key=lambda c: (-sum(c.looks), -c.seen_s))
        if excess := len(sites[MAX_SITES:]) + len(waiting[MAX_CANDIDATES:]):
            self.counters["landing_candidates_dropped"] += excess
        self._candidates = sites[:MAX_SITES] + waiting[:MAX_CANDIDATES]

    def _site(self, candidate: Candidate, t_s: float, own: Place | None) -> Site:
        fix, wind, position_m = candidate.fix, candidate.wind, candidate.position_ecef_m
        assert fix
        lat_deg, lon_deg, height_m = geodetic_from_ecef(position_m)
        turn = ecef_from_ned(lat_deg, lon_deg).T @ candidate.home.ecef_from_ned
        covariance_m2 = turn @ fix.covariance_m2 @ turn.T
        (minor_m2, major_m2), axes = np.linalg.eigh(covariance_m2[:2, :2])
        from_rad = None
        if wind.from_rad is not None:
            from_rad = math.remainder(wind.from_rad + math.atan2(turn[1, 0], turn[0, 0]), math.tau)
        ground: Ground = "parallax"
        if fix.on_ground and self._terrain:
            ground = "terrain" if isinstance(self._terrain.heights, Grid) else "flat"
        return Site(
            id=candidate.id,
            lat_deg=lat_deg,
            lon_deg=lon_deg,
            alt_msl_m=self._converted(height_m, self._datum, "msl"),
            alt_ellipsoid_m=self._converted(height_m, self._datum, "ellipsoid"),
            sigma_m=as_vector(np.sqrt(covariance_m2.diagonal())),
            ellipse_m=(math.sqrt(major_m2), math.sqrt(max(minor_m2, 0))),
            ellipse_rad=math.atan2(axes[1, 1], axes[0, 1]) % math.pi,
            position_ned_m=as_vector((position_m - own.ecef_m) @ own.ecef_from_ned) if own else None,
            ground=ground,
            wind=wind.strength,
            wind_from_rad=from_rad,
            wind_sigma_rad=wind.sigma_rad,
            approach_heading_rad=from_rad,
            age_s=max(t_s - candidate.seen_s, 0.0),
            sightings=candidate.sightings,
        )


_DATUMS = {"msl": "sea level", "ellipsoid": "the ellipsoid"}


def _lack(own: OwnshipState | None, place: Place | None) -> str | None:
    own = own or OwnshipState()
    parts = {"attitude": own.roll_rad, "heading": own.yaw_rad, "position": own.lat_deg}
    missing = [name for name, value in parts.items() if value is None]
    if own.lat_deg is not None and place is None:
        missing.append("altitude")
    return f"no own {' or '.join(missing)} to place smoke with" if missing else None


def _same_place(one: Candidate, other: Candidate) -> bool:
    """Two that are in sight together are two, however unsure their ranges."""
    assert one.fix and other.fix
    apart_m = (one.position_ecef_m - other.position_ecef_m) @ one.home.ecef_from_ned
    covariance_m2 = np.eye(3) * (_SAME_SITE_M / 3) ** 2
    if abs(one.seen_s - other.seen_s) > _SEARCH_LIFE_S:
        covariance_m2 = covariance_m2 + one.fix.covariance_m2 + other.fix.covariance_m2
    return bool(apart_m @ np.linalg.solve(covariance_m2, apart_m) < 9)


def _describe(candidate: Candidate) -> messages.Candidate:
    azimuth_rad, elevation_rad = angles_from_direction(candidate.last.origin)
    return messages.Candidate(
        id=candidate.id, azimuth_rad=azimuth_rad, elevation_rad=elevation_rad, sightings=candidate.sightings
    )
