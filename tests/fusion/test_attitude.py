import math

import numpy as np
import pytest

from airwatch.core.camera import Camera
from airwatch.core.clock import SECOND
from airwatch.core.messages import OwnshipState
from airwatch.core.observations.base import PoseObservation
from airwatch.core.observations.camera import CameraObservation, Horizon, View
from airwatch.core.settings.alerts import AlertSettings
from airwatch.core.settings.tracking import TrackingSettings
from airwatch.fusion.picture import Picture

CAMERA = Camera(width=640, height=512, fx=700, fy=700, cx=320, cy=256, mount_sigma_rad=math.radians(0.5))


class Flight:
    """Rocks its wings. Errors are (roll, pitch) in degrees, and None is a sensor that gives nothing."""

    def __init__(self, ins=True):
        kinds = {"nose": "thermal"} | ({"ins": "ins"} if ins else {})
        self.picture = Picture(kinds, TrackingSettings(), AlertSettings())
        self.rng, self.frame = np.random.default_rng(0), 0

    def fly(self, seconds, ins=(0, 0), seen=(0, 0), ins_sigma_deg=0.1, yaw_deg=0):
        for _ in range(round(30 * seconds)):
            self.frame += 1
            t_ns = self.t_ns = self.frame * SECOND // 30
            self.truth = np.array([20 * math.sin(self.frame / 40), 4 * math.cos(self.frame / 50)])
            if ins is not None:
                roll, pitch = np.radians(self.truth + ins).tolist()
                angles = {"yaw_rad": math.radians(yaw_deg), "tilt_sigma_rad": math.radians(ins_sigma_deg)}
                pose = OwnshipState(t_ns=t_ns, roll_rad=roll, pitch_rad=pitch, **angles)
                self.picture.add("ins", PoseObservation(t_ns=t_ns, pose=pose))
            horizon = None
            if seen is not None:
                roll, pitch = np.radians(self.truth + seen + self.rng.normal(0, 0.1, 2)).tolist()
                horizon = Horizon(
                    slope=0, intercept=0, confidence=1, roll_rad=roll, pitch_rad=pitch, sigma_rad=0.006
                )
            view = View(camera=CAMERA, searched=["1"], range_m=1000)
            self.picture.add(
                "nose", CameraObservation(t_ns=t_ns, frame=self.frame, view=view, horizon=horizon)
            )
        return self

    @property
    def own(self):
        return self.picture.snapshot(self.t_ns, [])[0].ownship

    @property
    def error_deg(self):
        return math.dist(np.degrees([self.own.roll_rad, self.own.pitch_rad]), self.truth)

    @property
    def sigma_deg(self):
        return math.degrees(self.own.tilt_sigma_rad)

    @property
    def warnings(self):
        return " ".join(self.picture.warnings(self.t_ns))


def test_a_good_ins_is_left_alone():
    flight = Flight().fly(5, seen=(1, -2))
    assert flight.error_deg < 1e-9
    assert not flight.own.tilt_from_horizon
    assert not flight.warnings


def test_the_aligned_horizon_takes_over_without_a_heading_and_hands_back():
    flight = Flight().fly(5, seen=(1, -2)).fly(3, ins=None, seen=(1, -2))
    assert flight.error_deg < 0.3 < flight.sigma_deg < 0.6
    assert flight.own.tilt_from_horizon
    assert flight.own.yaw_rad is None
    assert "heading is unknown" in flight.warnings
    assert flight.fly(30, ins=None, seen=(1, -2)).sigma_deg > 1, "an old alignment is worth less"
    assert flight.fly(1, ins=None, seen=None).own is None
    assert not flight.fly(0.1, seen=(1, -2)).warnings


def test_a_horizon_that_was_never_checked_says_so():
    flight = Flight(ins=False).fly(1, ins=None, seen=(0, -2))
    assert flight.sigma_deg > 2
    assert not flight.warnings


def test_one_false_line_changes_nothing():
    flight = Flight().fly(3).fly(2, ins=None).fly(1 / 30, ins=None, seen=(9, 5))
    assert flight.error_deg < 0.5
    assert flight.picture.counters["horizons_unconfirmed"] == 3  # with the two that started the filter


def test_the_horizon_corrects_an_ins_that_admits_to_drifting():
    flight = Flight().fly(5, seen=(1, -1)).fly(40, ins=(2, 0), seen=(1, -1), ins_sigma_deg=4)
    assert flight.error_deg < 0.5
    assert flight.own.yaw_rad == 0


@pytest.mark.parametrize("error", [(6, 0), (-6, 0), (0, 5), (0, -5)])
def test_a_lasting_disagreement_is_reported_and_withdrawn(error):
    flight = Flight().fly(5).fly(1, ins=error)
    assert not flight.warnings
    assert "the horizon in nose disagrees with the INS by" in flight.fly(2, ins=error).warnings
    assert flight.fly(40, ins=error).warnings, "the alignment must not learn the fault"
    assert not flight.own.tilt_from_horizon
    assert not flight.fly(3).warnings
    assert flight.picture.counters["horizon_disputes"] == 1


def test_a_slow_drift_is_not_learned_away():
    flight = Flight().fly(2)
    for step in range(40):
        flight.fly(3, ins=(0.2 * step, 0))
    assert "disagrees" in flight.warnings


def test_a_ridge_does_not_blame_the_ins_and_is_not_trusted_after_it():
    flight = Flight().fly(5).fly(10, seen=(4, -6), yaw_deg=60)
    assert not flight.warnings
    flight.fly(2, ins=None, seen=(4, -6))
    assert flight.sigma_deg > 0.9 * flight.error_deg > 6


def test_an_alignment_with_high_land_is_dropped_over_flat_land():
    flight = Flight().fly(35, seen=(0, -4.3)).fly(5, yaw_deg=90)
    assert not flight.warnings
    assert flight.fly(1, ins=None).error_deg < 0.3


def test_a_lapsed_dispute_does_not_return_with_the_horizon():
    flight = Flight().fly(5).fly(3, ins=(6, 0)).fly(15, seen=None)
    assert not flight.fly(0.5).warnings
