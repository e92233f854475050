"""The tracks of one sensor that measures positions: relative to own-ship, with velocity over the ground."""

import math
from itertools import chain

import numpy as np

from airwatch.core.arrays import Array, Floats
from airwatch.core.messages.detections import Point
from airwatch.core.observations.points import PointsObservation
from airwatch.fusion.tracker import labels, motion
from airwatch.fusion.tracker.carriage import Carriage
from airwatch.fusion.tracker.imm import Imm
from airwatch.fusion.tracker.parts import Geometry, Part, turning
from airwatch.fusion.tracker.scans import Confirming, Scan, ScanTracker, TrackTable

_SPEED_SIGMA_MPS, _CLIMB_SIGMA_MPS = 25.0, 4.0
_UNSTEADIED_NOISE = 0.3  # rad2/s3
_UNKNOWN_OWN_NOISE = 8.0  # m2/s3
_POSITION = np.eye(3, motion.SIZE)[None].copy()


class PointTracker(ScanTracker):
    DETECTION_PROBABILITY = 0.8
    CONFIRMING = Confirming(score=2.0, hits=2, sure_s=0.25, doubtful_s=0.25)

    _mount_variance = _speed_sigma_mps = 0.0
    _clutter_moments: Floats = np.zeros((4, 4))  # of (x, y, z, 1), over recent scans

    def add(self, observation: PointsObservation) -> None:
        volume = observation.volume
        if not self._begin(observation.t_ns) or volume is None or observation.state == "blind":
            return
        self._mount_variance = volume.mount_sigma_rad**2
        # What a short-sighted sensor can follow at all is slow. A wider guess would confuse neighbours.
        self._speed_sigma_mps = min(max(volume.range_m / 6, _CLIMB_SIGMA_MPS), _SPEED_SIGMA_MPS)
        scan, imm = self._usable(self._scan(observation.points)), self._tracks.imm
        watched = volume.holds(imm.centre()[:, :3] @ self._carriage.axes_from_body)
        # A track that has coasted until it could be anywhere would take any detection for its own.
        open_ = (imm.probability * imm.covariance[:, :, 0, 0]).sum(1) < (volume.range_m / 2) ** 2
        places = np.concatenate([scan.value, np.ones((len(scan.value), 1))], axis=1)
        space_m3 = min(volume.size_m3, self._cluttered_m3(places, scan.variance))
        unclaimed = self._update(scan, _POSITION, open_, watched, space_m3)
        self._clutter_moments = 0.9 * self._clutter_moments + (places.T * unclaimed) @ places

    def _cluttered_m3(self, places: Floats, variance_m2: Floats) -> float:
        """Clutter keeps to a part of the volume, such as the ground, and is denser there."""
        moments = self._clutter_moments
        if moments[3, 3] < 10 or not len(places):
            return math.inf
        moments = moments / moments[3, 3]
        spread = (
            moments[:3, :3] - np.outer(moments[3, :3], moments[3, :3]) + np.eye(3) * 10 * variance_m2.mean()
        )
        return math.sqrt(np.linalg.det(12 * spread))

    def _scan(self, points: list[Point]) -> Scan:
        count, axes = len(points), self._carriage.axes_from_body
        flat = chain.from_iterable
        value = np.fromiter(flat([p.position_body_m for p in points]), float, 3 * count).reshape(-1, 3)
        noise = np.fromiter(flat(flat([p.covariance_m2 for p in points])), float, 9 * count).reshape(-1, 9)
        both_sides = (axes[:, None, :, None] * axes[None, :, None, :]).reshape(9, 9)
        return Scan(
            value=value @ axes.T,
            noise=(noise @ both_sides.T).reshape(-1, 3, 3),
            variance=noise[:, 0] + noise[:, 4] + noise[:, 8],
            score=np.array([p.score for p in points], float),
            cued=np.array([p.cued for p in points], bool),
            label=labels.indices([p.label for p in points]),
            size=np.array([p.size_m or 0.0 for p in points], float),
            resolution=0.0,
        )

    def _start(self, scan: Scan, rows: Array) -> Imm:
        return motion.start(scan.value[rows], scan.noise[rows], self._speed_sigma_mps, _CLIMB_SIGMA_MPS)

    def _predicted(self, tracks: TrackTable, carriage: Carriage) -> Imm:
        jostle = None
        if not carriage.has_velocity:
            range2_m2 = (tracks.imm.centre()[:, :3] ** 2).sum(1) * self._in_sight(tracks, carriage)
            jostle = _UNKNOWN_OWN_NOISE + range2_m2 * (0 if carriage.steadied else _UNSTEADIED_NOISE)
        tracks.imm.mean[:, :, 3:6] += carriage.corrected_mps
        imm = motion.predicted(tracks.imm, np.full(len(tracks), carriage.dt_s), jostle)
        imm.mean[:, :, :3] -= carriage.moved_m
        tracks.growth.rate_ps[:] = 0  # a size in metres does not grow
        return imm

    def _described(self, tracks: TrackTable, carriage: Carriage) -> tuple[list[Part], Geometry]:
        mean, covariance = tracks.imm.combined()
        geometry = Geometry(mean[:, :6].copy(), covariance[:, :6, :6].copy())
        geometry.state[:, 3:] -= carriage.velocity_mps
        lever = turning(mean[:, :3])
        geometry.covariance[:, :3, :3] += self._mount_variance * lever @ lever.transpose(0, 2, 1)
        parts = self._bare_parts(tracks, carriage, ranged=np.ones(len(tracks), bool))
        for part, size_m in zip(parts, np.exp(tracks.growth.log_size).tolist(), strict=True):
            part.track.size_m = size_m if size_m > 0 else None
        return parts, geometry
