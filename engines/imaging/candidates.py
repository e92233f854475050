"""What a network makes of one object in one frame."""

import math
from typing import NamedTuple

from airwatch.core.arrays import Floats

CLASSES = ("airplane", "helicopter", "drone", "bird")
OFFSET_UNIT_PX = 4.0


class Candidate(NamedTuple):
    """One object in one frame, as the verifier judged it."""

    x: float  # its centre, in pixel indices
    y: float
    w: float  # a loose box
    h: float
    logit: float  # log odds that it is something that flies
    class_shares: Floats
    peak_px: tuple[float, float]  # the hot point that it was found by
    salience: float = math.inf  # of the most striking hot point on it
    width_px: float = 0.0  # its greatest width, as if seen square on; only the colour network reads this
    width_sigma: float = 0.0  # as a share of that
    in_noise: bool = False  # nothing but the sensor's noise surrounds it
