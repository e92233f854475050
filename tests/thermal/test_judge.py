import numpy as np
import pytest

from airwatch.engines.imaging.candidates import Candidate
from airwatch.engines.imaging.evidence import Trail
from airwatch.engines.thermal.judge import standing_logit


def still(width_px, salience, evidence):
    seen = Candidate(100, 100, width_px, width_px / 2, evidence, np.ones(4) / 4, (100, 100), salience)
    return standing_logit(Trail(seen, 100, 100, evidence, (100, 100), hits=10), raw=False)


@pytest.mark.parametrize(("width_px", "salience"), [(28, 6.5), (40, 4.0), (77, 2.5)])
def test_a_close_aircraft_that_holds_still_is_believed_though_it_is_its_own_clutter(width_px, salience):
    assert still(width_px, salience, evidence=3) > 0
    assert still(12, salience, evidence=3) < 0


def test_size_does_nothing_for_what_the_verifier_doubts():
    assert still(77, 4.0, evidence=-1) == still(12, 4.0, evidence=-1)
