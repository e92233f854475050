import numpy as np
import pytest

from airwatch.core.camera import Camera
from airwatch.engines.imaging.candidates import Candidate
from airwatch.engines.imaging.evidence import Evidence
from airwatch.engines.imaging.motion import Motion
from airwatch.engines.thermal.judge import moving_logit

CAMERA = Camera.from_hfov(320, 256, 24)
AHEAD = np.array([1.0, 0, 0])


def bonus(px_per_s, jitter_px=0.1, clutter_px_per_s=None, course=None, rate_hz=30):
    """For a point to the right of the picture's centre, after two seconds."""
    evidence = Evidence(lambda trail, trails: moving_logit(trail, trails, CAMERA, course))
    rng = np.random.default_rng(0)
    for t_s in np.arange(2 * rate_hz) / rate_hz:
        points = [(240 + 128j + px_per_s * t_s + complex(*rng.normal(0, jitter_px, 2)), 20)]
        if clutter_px_per_s is not None:
            points.append((240 + 170j + clutter_px_per_s * t_s, 3))
        evidence.predict(Motion(lambda points_px: points_px, True, np.inf), 1 / rate_hz)
        trails = evidence.update(
            [Candidate(p.real, p.imag, 10, 8, 1, np.zeros(4), (p.real, p.imag), s) for p, s in points]
        )
    return next(trail.logit for trail in trails if trail.candidate.salience == 20)


@pytest.mark.parametrize("rate_hz", [10, 30, 60])
def test_steady_motion_adds_and_stillness_or_jitter_changes_nothing(rate_hz):
    assert bonus(5, rate_hz=rate_hz) > 3
    assert bonus(0, rate_hz=rate_hz) == bonus(0, jitter_px=0.6, rate_hz=rate_hz) == 0


def test_drifting_with_the_clouds_around_is_not_motion():
    assert bonus(5, clutter_px_per_s=5) == 0
    assert bonus(5, clutter_px_per_s=-5) > 3
    assert bonus(0, clutter_px_per_s=5) == 0


def test_streaming_away_from_own_course_is_not_motion():
    assert bonus(5, course=AHEAD) == 0
    assert min(bonus(-5, course=AHEAD), bonus(5j, course=AHEAD)) > 3
