"""Whether the cameras bear out what an aircraft broadcasts."""

import math

import numpy as np

from airwatch.core.clock import MS, SECOND
from airwatch.core.messages.tracks import Visual
from airwatch.fusion.tracker.bearings import BearingTracker
from airwatch.fusion.tracker.parts import ACROSS, ADSB, FRESH_S, RANGE, UP, Part, Polar

_PLAIN = 0.6  # of the range at which a camera is expected to see a light aircraft
_MISSED_S = 3.0
_NEARBY_RAD = math.radians(10)
_LOOK_LASTS_NS = 500 * MS


class Visibility:
    def __init__(self) -> None:
        self.verdicts: dict[int, Visual] = {}  # by the ADS-B part's key, for those that are missed
        self._missed_s: dict[int, float] = {}
        self._t_ns = 0

    def review(
        self,
        t_ns: int,
        parts: list[Part],
        polar: Polar,
        groups: dict[int, list[int]],
        cameras: list[BearingTracker],
    ) -> None:
        dt_s, self._t_ns = min((t_ns - self._t_ns) / SECOND, 0.5), t_ns
        missed_s, self._missed_s, self.verdicts = self._missed_s, {}, {}
        alone = [
            rows[0] for rows in groups.values() if len(rows) == 1 and parts[rows[0]].track.frame == "ned"
        ]
        rows = [row for row in alone if parts[row].sensor == ADSB and _stands_out(parts[row])]
        if not rows or not cameras:
            return
        towards, variance = polar.axes[rows, 0], polar.variance[rows, ACROSS : UP + 1].max(1)
        watched, glimpsed = np.zeros(len(rows), bool), np.zeros(len(rows), bool)
        for camera in cameras:
            if camera.view and camera.looked_ns is not None and t_ns - camera.looked_ns < _LOOK_LASTS_NS:
                sigma_rad = np.sqrt(variance + camera.aim_variance)
                watched |= (polar.value[rows, RANGE] < _PLAIN * camera.view.range_m) & camera.watches(
                    towards, 2 * sigma_rad
                )
                glimpsed |= (towards @ camera.directions.T > np.cos(3 * sigma_rad)[:, None]).any(1)
        strangers = [row for row in alone if parts[row].reach_m and parts[row].unseen_s < FRESH_S]
        elsewhere = np.asarray((towards @ polar.axes[strangers, 0].T > math.cos(_NEARBY_RAD)).any(1))
        change_s = dt_s * np.where(watched & ~glimpsed, 1, -1)
        for row, step_s, near in zip(rows, change_s.tolist(), elsewhere.tolist(), strict=True):
            key = parts[row].key
            total_s = min(missed_s.get(key, 0.0) + step_s, 2 * _MISSED_S)
            if total_s > 0:
                self._missed_s[key] = total_s
            if total_s >= _MISSED_S:
                self.verdicts[key] = "elsewhere" if near else "not_seen"


def _stands_out(part: Part) -> bool:
    return not part.track.on_ground and part.track.label not in ("drone", "ground")
