"""One camera's tracks, in modified spherical coordinates written as vectors so that there is no pole.

The state is the relative position over range, the relative velocity over range, the inverse of range, and the
camera's mounting error. Inverse range enters the motion only as the factor on own-ship's acceleration, so
straight flight teaches nothing about it. The mounting error is a state because own-ship tilts to accelerate,
which moves a crooked camera's image just as parallax would.
"""

import math

import numpy as np

from airwatch.core.arrays import Array, Floats
from airwatch.core.clock import SECOND
from airwatch.core.observations.camera import CameraObservation, View
from airwatch.core.observations.points import was_searched
from airwatch.fusion.threats import SLOWEST_GROWTH_PS
from airwatch.fusion.tracker import labels
from airwatch.fusion.tracker.carriage import Carriage
from airwatch.fusion.tracker.imm import MODES, Imm
from airwatch.fusion.tracker.parts import FRESH_S, Geometry, Part, turning
from airwatch.fusion.tracker.scans import Confirming, Scan, ScanTracker, TrackTable

_SIZE, _INVERSE = 10, 6
_STEADY, _MANOEUVRE, _ERRATIC = range(MODES)
_DWELL_S = np.array([30.0, 5.0, 1.0])
_SHARE = np.array([0.85, 0.14, 0.01])
_SHARE_UNSEEN = np.array([0.97, 0.03, 0.0])  # nothing could show a jolt, or then end it
_SHARE_UNSTEADIED = np.array([0.3, 0.3, 0.4])
_FIRST_GUESS = np.array([0.8, 0.15, 0.05])
_ACCELERATION_NOISE = np.array([0.3, 15.0, 15.0])  # m2/s3
_RATE_NOISE = np.array([0.0, 1e-5, 1e-2])  # rad2/s3, whatever the range: a bird close by
_RATE_NOISE_UNSTEADIED = np.array([1e-5, 1e-2, 0.5])
_JOLT_NOISE = np.array([0.0, 0.0, 2e-4])  # rad2/s: a step in the attitude
_ATTITUDE_ERROR_LASTS_S = 100.0

_FIRST_INVERSE_PM, _FIRST_INVERSE_SIGMA_PM = 1 / 1500, 1 / 400
_FIRST_RATE_SIGMA_RADPS = np.array([0.06, 0.15, 0.6])
_FIRST_OPENING_SIGMA_PS = 0.05
_RANGE_GAINED, _RANGE_LOST = 0.2, 0.33  # standard deviation over value
_RANGE_DOUBT_PS = 0.3
_WIDEST_RAD = 0.15  # a direction less sure than this takes no detections
_PLAIN_MARGIN_RAD = 0.02
_DEPTH = 0.1  # a bearing is a position whose length is free: this is its standard deviation

_EYE = np.eye(3)
_OUTLINE = np.array([[0, 0], [1, 0], [-1, 0], [0, 1], [0, -1.0]])


class BearingTracker(ScanTracker):
    DETECTION_PROBABILITY = 0.6
    CONFIRMING = Confirming(score=7.0, hits=3, sure_s=0.2, doubtful_s=0.5)

    view: View | None = None  # of the newest frame
    directions: Floats = np.zeros((0, 3))  # of its detections, cued ones too
    _mount_variance = _reach_m = _pixel_rad = 0.0

    def add(self, observation: CameraObservation) -> None:
        if not self._begin(observation.t_ns):
            return
        self.view = view = None if observation.state == "blind" else observation.view
        if view is None:
            self._tracks.followed[:] = False
            return
        camera, axes_from_body = view.camera, self._carriage.axes_from_body
        self._mount_variance, self._reach_m = camera.mount_sigma_rad**2, view.range_m
        self._pixel_rad = 1 / camera.fx
        scan = self._usable(self._scan(observation))
        self.directions = scan.value
        if not len(scan.value) + len(self._tracks):
            self._scans += 1
            return
        mean, covariance = self._tracks.imm.combined()
        length = np.sqrt((mean[:, :3] ** 2).sum(1))
        direction = mean[:, :3] / length[:, None]
        matrix = np.zeros((len(mean), 3, _SIZE))
        matrix[:, :, :3], matrix[:, :, 7:] = _EYE, turning(direction) @ axes_from_body
        sigma_rad = np.sqrt(np.abs(((matrix @ covariance) * matrix).sum((1, 2))))
        # At a frame a second, every new track is wide by its second frame.
        just_seen = observation.t_ns - self._tracks.seen_ns <= (self._period_s + 1e-3) * SECOND
        open_ = (just_seen | (sigma_rad < _WIDEST_RAD)) & (np.abs(length - 1) < 0.01)
        # A wide track that misses its detection is as likely out of view as gone, unless it vanished in plain view.
        followed = self._tracks.followed
        margin_rad = np.minimum(1.5 * sigma_rad, np.where(followed, _PLAIN_MARGIN_RAD, np.inf))
        watched = (open_ | followed) & self.watches(direction, margin_rad)
        solid_angle_sr = (
            4 * math.atan(camera.width / camera.fx / 2) * math.atan(camera.height / camera.fy / 2)
        )
        self._update(scan, matrix, open_, watched, solid_angle_sr * math.sqrt(math.tau) * _DEPTH)
        self._judge_ranges()

    @property
    def looked_ns(self) -> int | None:
        """When the camera last searched known directions, unless it has been blind since."""
        return self._scanned_ns if self.view and self._carriage.in_world else None

    @property
    def aim_variance(self) -> float:
        """Of where it points, from the attitude and the mounting."""
        return self._mount_variance + max(self._carriage.tilt_variance, self._carriage.yaw_variance)

    def watches(self, directions: Floats, margin_rad: Floats) -> Array:
        """Whether the newest frame searched each direction, and that far around it."""
        assert self.view is not None
        camera = self.view.camera
        pixels = camera.pixels(directions @ self._carriage.axes_from_body)[:, None]
        margins_px = margin_rad[:, None, None] * (_OUTLINE * (camera.fx, camera.fy))
        places = (pixels + margins_px) / (camera.width, camera.height)
        return np.asarray(was_searched(self.view.searched, places[..., 0], places[..., 1]).all(1))

    def inherit(self, key: int, range_m: float, sigma_m: float) -> None:
        """Give a track the range that its forerunner had won."""
        row = np.flatnonzero(self._tracks.key == key)
        imm, matrix = self._tracks.imm, np.zeros((1, 3, _SIZE))
        matrix[0, 0, _INVERSE] = 1
        forecast = imm.forecast(matrix)
        noise = np.diag([(sigma_m / range_m**2) ** 2, 1, 1])[None]
        fit = imm.fit(forecast, row, np.array([[1 / range_m, 0, 0]]), noise)
        if fit.distance2.min() < 25:
            imm.correct(forecast, fit, np.ones(1), 1.0 * (self._tracks.key != key))
            self._tracks.ranged[row] = True

    def _scan(self, observation: CameraObservation) -> Scan:
        detections = observation.detections
        table = np.array(
            [(*d.direction_body, d.sigma_rad, d.score, d.size_rad, d.cued) for d in detections], float
        )
        table = table.reshape(-1, 7)
        value, variance = table[:, :3] @ self._carriage.axes_from_body.T, table[:, 3] ** 2
        noise = variance[:, None, None] * _EYE + _DEPTH**2 * value[:, None] * value[..., None]
        label = labels.indices(d.label for d in detections)
        return Scan(
            value, noise, 2 * variance, table[:, 4], table[:, 6] > 0, label, table[:, 5], self._pixel_rad
        )

    def _start(self, scan: Scan, rows: Array) -> Imm:
        direction = scan.value[rows]
        mean, covariance = np.zeros((len(rows), _SIZE)), np.zeros((len(rows), _SIZE, _SIZE))
        mean[:, :3], mean[:, _INVERSE] = direction, _FIRST_INVERSE_PM
        along = direction[:, None] * direction[..., None]
        across = _EYE - along
        # The true direction is the measured one less the mounting error, so the two start out correlated.
        covariance[:, :3, :3] = across * (scan.variance[rows] / 2 + self._mount_variance)[:, None, None]
        covariance[:, :3, 7:] = -self._mount_variance * turning(direction) @ self._carriage.axes_from_body
        covariance[:, 7:, :3] = covariance[:, :3, 7:].transpose(0, 2, 1)
        covariance[:, 7:, 7:] = self._mount_variance * _EYE
        covariance[:, 3:6, 3:6] = along * _FIRST_OPENING_SIGMA_PS**2
        covariance[:, _INVERSE, _INVERSE] = _FIRST_INVERSE_SIGMA_PM**2
        imm = Imm.start(mean, covariance, _FIRST_GUESS if self._carriage.steadied else _SHARE_UNSTEADIED)
        imm.covariance[:, :, 3:6, 3:6] += across[:, None] * _FIRST_RATE_SIGMA_RADPS[:, None, None] ** 2
        return imm

    def _predicted(self, tracks: TrackTable, carriage: Carriage) -> Imm:
        count, dt_s = len(tracks), carriage.dt_s
        steps_s = np.full(count, dt_s)
        in_sight = self._in_sight(tracks, carriage)[:, None]
        share = np.where(in_sight, _SHARE if carriage.steadied else _SHARE_UNSTEADIED, _SHARE_UNSEEN)
        imm = tracks.imm.mixed(steps_s, _DWELL_S, share)
        motion = np.eye(_SIZE)
        motion[:3, 3:6] = dt_s * _EYE
        motion[:3, _INVERSE], motion[3:6, _INVERSE] = carriage.gained_mps * (-dt_s / 2), -carriage.gained_mps
        centre = imm.centre() @ motion.T
        variance = (imm.probability[:, None] @ imm.covariance.diagonal(0, 2, 3))[:, 0]

        # Divide by the new range. Any scale describes the same motion, so a track too vague for this to be
        # near linear keeps its old one, and can coast right past own-ship.
        length2 = (centre[:, :3] ** 2).sum(1)
        rescaled = variance[:, :3].sum(1) < 4 * _WIDEST_RAD**2 * length2
        scale = np.where(rescaled, 1 / np.sqrt(length2 + 1e-12), 1.0)[:, None]
        shift, matrix = np.zeros((count, 1, _SIZE)), np.empty((count, 1, _SIZE, _SIZE))
        shift[:, 0, :7] = unit = centre[:, :7] * scale * rescaled[:, None]
        matrix[:, 0, :7] = scale[..., None] * (
            motion[:7] - unit[..., None] * (unit[:, :3] @ motion[:3])[:, None]
        )
        matrix[:, 0, 7:] = motion[7:]

        inverse2 = (centre[:, _INVERSE] * scale[:, 0]) ** 2 + np.minimum(variance[:, _INVERSE], 1e-6)
        rate_noise = in_sight * (_RATE_NOISE if carriage.steadied else _RATE_NOISE_UNSTEADIED)
        drift = np.array([carriage.yaw_variance, carriage.yaw_variance, 0]) + carriage.tilt_variance
        noise = np.zeros((count, MODES, _SIZE))
        noise[..., :3] = _JOLT_NOISE[:, None] + drift * (2 / _ATTITUDE_ERROR_LASTS_S)
        noise[..., 3:6] = (np.minimum(inverse2, 1e-2)[:, None] * _ACCELERATION_NOISE + rate_noise)[..., None]
        # A manoeuvre that shows may have begun unnoticed, and been taken for the parallax of own-ship's.
        noise[:, _MANOEUVRE, _INVERSE] = _RANGE_DOUBT_PS * inverse2 * in_sight[:, 0]
        imm.propagate(matrix, shift, noise, steps_s)
        if not carriage.has_velocity:  # own manoeuvres now go unrecorded, and would be taken for the target's
            tracks.ranged[:] = False
            imm.covariance[:, :, _INVERSE, _INVERSE] += dt_s * 0.05 * np.minimum(inverse2, 1e-4)[:, None]
        return imm

    def _judge_ranges(self) -> None:
        """Range is gained or lost only on a sighting. A coasting track keeps it, ever less surely."""
        tracks = self._tracks
        inverse, weight = tracks.imm.mean[:, :, _INVERSE], tracks.imm.probability
        mean = (weight * inverse).sum(1)
        variance = (
            weight * (tracks.imm.covariance[:, :, _INVERSE, _INVERSE] + (inverse - mean[:, None]) ** 2)
        ).sum(1)
        sure = np.sqrt(np.abs(variance)) < mean * np.where(tracks.ranged, _RANGE_LOST, _RANGE_GAINED)
        seen = tracks.seen_ns == self._carriage.t_ns
        tracks.ranged = np.where(seen, sure & self._carriage.has_velocity, tracks.ranged)

    def _described(self, tracks: TrackTable, carriage: Carriage) -> tuple[list[Part], Geometry]:
        mean, covariance = tracks.imm.combined()
        inverse, inverse_sigma = mean[:, _INVERSE], np.sqrt(np.abs(covariance[:, _INVERSE, _INVERSE]))
        ranged = tracks.ranged & (inverse > 1e-6)
        geometry = Geometry(mean[:, :6].copy(), covariance[:, :6, :6].copy())
        if ranged.any():
            range_m = 1 / inverse[ranged, None]
            geometry.state[ranged] = state = mean[ranged, :6] * range_m
            jacobian = np.zeros((len(state), 6, 7))
            jacobian[:, :, :6], jacobian[:, :, _INVERSE] = np.eye(6), -state
            # The inverse of a normal variable has a long far tail, which a linear error leaves out.
            tail = 1 + 2 * np.minimum(inverse_sigma[ranged, None] * range_m, _RANGE_LOST)
            jacobian *= (range_m * tail)[..., None]
            geometry.covariance[ranged] = jacobian @ covariance[ranged, :7, :7] @ jacobian.transpose(0, 2, 1)
        length = np.sqrt((mean[:, :3] ** 2).sum(1))
        bounded = (inverse_sigma < _FIRST_INVERSE_SIGMA_PM / 3) & carriage.has_velocity
        least_range_m = bounded * length / (np.maximum(inverse, 0) + 3 * inverse_sigma)
        parts, growth = self._bare_parts(tracks, carriage, ranged), tracks.growth
        sigmas_ps = np.sqrt(np.abs(growth.rate_variance))
        rows = np.array([least_range_m, np.exp(growth.log_size), growth.rate_ps, sigmas_ps]).T.tolist()
        for part, (least_m, size_rad, rate_ps, sigma_ps) in zip(parts, rows, strict=True):
            track, part.reach_m = part.track, self._reach_m
            if part.unseen_s < FRESH_S + 2 * self._period_s:
                track.range_at_least_m = None if part.ranged else least_m or None
                if size_rad > 0:
                    track.size_rad, part.least_size_rad = size_rad, size_rad - 8 * self._pixel_rad
                    part.least_growth_ps = rate_ps - 4 * sigma_ps
            if size_rad > 0:
                track.growth_rate_ps, track.growth_rate_sigma_ps = rate_ps, sigma_ps
                if rate_ps > max(3 * sigma_ps, SLOWEST_GROWTH_PS):
                    track.time_to_contact_s = 1 / rate_ps
        return parts, geometry
