"""One plume over time, and whether it has earned the name of a site."""

import math
from collections import deque
from statistics import median

import numpy as np
import pymap3d

from airwatch.core.arrays import Floats
from airwatch.core.observations.smoke import Plume
from airwatch.core.terrain import Terrain
from airwatch.fusion.landing.ground import Fix, locate
from airwatch.fusion.landing.parallax import FURTHEST_M, drift, triangulate
from airwatch.fusion.landing.sightings import Look, Sighting, sight, stack, unit
from airwatch.fusion.landing.wind import Wind, estimate_wind

MAX_RAYS = 32
_FEWEST_RAYS, _SHORTEST_S = 5, 3.0
_RECENT_LOOKS, _LEAST_SEEN = 12, 0.7
# A roof stays put as well as any grenade, so only the detector can tell them apart.
_RECENT_SCORES, _LEAST_SCORE = 9, 0.85
_LOOSEST_RANGE = 0.2  # its sigma, as a share of it
_STILL_MPS, _STILL_SIGMA_MPS = 1.2, 0.9
_CREEP_MPS = 0.3  # even a grenade's smoke seems to move, as more of it comes into sight
_SHORTEST_M, _LONGEST_M = 7.0, 250.0
# It takes less doubt to hold a site back than to withdraw one.
_DOUBT_SIGMAS, _PROOF_SIGMAS = 2.7, 4.0
_NEAREST_UNKNOWN_M = 100.0
_LOOK_ERROR_S = 20.0  # after this long unseen, the errors of pose have nothing in common with those before


class Candidate:
    def __init__(self, number: int, plume: Plume, look: Look) -> None:
        self.id, self.home = number, look.place
        self.fix: Fix | None = None
        self.wind, self.confirmed, self.sightings = Wind(), False, 0
        self.obstacle: str | None = None  # what keeps it from being confirmed, where the user can help
        self.last = sight(plume, look, self.home)
        self.looks = deque[bool](
            maxlen=_RECENT_LOOKS
        )  # whether it was seen, of the times that it was in view
        self._scores = deque[float](maxlen=_RECENT_SCORES)
        self._rays: list[Sighting] = []
        self.unjudged = 0  # rays since it was last judged
        self.add(plume, look)

    @property
    def seen_s(self) -> float:
        return float(self.last.t_s)

    @property
    def position_ecef_m(self) -> Floats:
        assert self.fix
        return self.home.ecef_m + self.home.ecef_from_ned @ self.fix.position_m

    def misses(self, look: Look, middles_body: Floats, sizes_rad: Floats) -> Floats:
        """How far each plume is from where this one should appear. Up to 1 is a match."""
        last, attitude = self.last, self.home.ecef_from_ned.T @ look.ecef_from_body
        ranges_m = self._ranges_m()
        points_m = last.position_m + np.outer(ranges_m, unit(last.origin + last.tip))
        near, far = unit(points_m - self.home.offset_m(look.place)) @ attitude
        span, offsets = far - near, middles_body - near
        offsets -= np.outer(np.clip(offsets @ span / (span @ span + 1e-18), 0, 1), span)
        size_rad = max(math.dist(last.origin, last.tip), float(last.width_rad))
        forgotten = math.sqrt(min(abs(look.t_s - self.seen_s) / _LOOK_ERROR_S, 1))
        pose_rad = math.hypot(*look.attitude_sigma_rad, look.camera.mount_sigma_rad) * forgotten
        gates_rad = 0.6 * np.maximum(sizes_rad, size_rad) + 3 * math.hypot(look.jitter_rad, pose_rad)
        return np.asarray(np.linalg.norm(offsets, axis=1) / gates_rad)

    def miss(self, look: Look) -> None:
        point_m = self.last.position_m + math.sqrt(math.prod(self._ranges_m())) * self.last.origin
        offset_m = self.home.ecef_from_ned @ (point_m - self.home.offset_m(look.place))
        x, y = look.camera.pixels(offset_m @ look.ecef_from_body)[0]
        if 0 <= x <= look.camera.width and 0 <= y <= look.camera.height:
            self.looks.append(False)

    def add(self, plume: Plume, look: Look) -> None:
        self.last = sight(plume, look, self.home)
        self.sightings += 1
        self.looks.append(True)
        self._scores.append(plume.score)
        if plume.clipped:
            return
        self._rays.append(self.last)
        if len(self._rays) > MAX_RAYS:
            # The first rays give the baseline and the last the detail, so the middle is thinned.
            times_s = np.array([ray.t_s for ray in self._rays])
            del self._rays[1 + int(((times_s[2:] - times_s[:-2]) / (look.t_s + 10 - times_s[1:-1])).argmin())]
        self.unjudged += len(self._rays) >= 3

    def _ranges_m(self) -> tuple[float, float]:
        """The least and the most that its range may have been, when it was last seen."""
        if self.fix is None:
            return _NEAREST_UNKNOWN_M, 1e5
        range_m = math.dist(self.fix.position_m, self.last.position_m)
        factor = 1.05 + 3 * self.fix.range_sigma_m / range_m
        return range_m / factor, range_m * factor

    def judge(self, terrain: Terrain | None) -> None:
        def clearance(points_m: Floats) -> Floats:
            assert terrain
            ecef_m = self.home.ecef_m + points_m @ self.home.ecef_from_ned.T
            lat_deg, lon_deg, height_m = pymap3d.ecef2geodetic(*ecef_m.T)
            return np.asarray(height_m - terrain.heights_m(lat_deg, lon_deg))

        seen, was_confirmed, self.unjudged = stack(self._rays), self.confirmed, 0
        rays = triangulate(seen, self.fix.range_m if self.fix else FURTHEST_M / 4)
        self.fix = fix = locate(rays, clearance if terrain else None, terrain.sigma_m if terrain else 0.0)
        self.confirmed, self.obstacle = False, None
        steady = sum(self.looks) >= _LEAST_SEEN * len(self.looks)
        known = len(seen.t_s) >= _FEWEST_RAYS and np.ptp(seen.t_s) >= _SHORTEST_S and steady
        if fix is None or not (known or was_confirmed):
            return
        if fix.range_sigma_m > _LOOSEST_RANGE * fix.range_m * (2 if was_confirmed else 1):
            self.obstacle = "the range of the smoke is not yet known; fly on, or to one side of it"
            return
        limit = _PROOF_SIGMAS if was_confirmed else _DOUBT_SIGMAS
        velocity_mps, sigma_mps = drift(rays, fix.range_m, fix.on_ground)
        moving = np.abs(velocity_mps) > limit * np.hypot(sigma_mps, _CREEP_MPS)
        if moving[0]:
            return
        # Without the ground, drift along own track is the same as another range.
        if fix.on_ground and (moving[1] or fix.misfit_sigmas > limit):
            side = "above" if fix.clearance_m > 0 else "below"
            self.obstacle = (
                f"the smoke drifts, or lies {abs(fix.clearance_m):.0f} m {side} the configured ground"
            )
            return
        length_m = float(np.median(np.linalg.norm(seen.tip - seen.origin, axis=1)[-5:])) * fix.range_m
        self.confirmed = was_confirmed or bool(
            abs(velocity_mps[0]) < _STILL_MPS
            and sigma_mps[0] < _STILL_SIGMA_MPS
            and median(self._scores) >= _LEAST_SCORE
            and _SHORTEST_M < length_m < _LONGEST_M
            # With no ground to lie on, what stands level with the aircraft may be a cloud.
            and (fix.on_ground or (fix.position_m - rays.start_m)[2] > 2 * math.sqrt(fix.covariance_m2[2, 2]))
        )
        if self.confirmed:
            self.wind = estimate_wind(seen, fix.position_m)
