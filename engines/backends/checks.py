"""What every backend checks."""

import numpy as np

from airwatch.core.arrays import Floats32
from airwatch.core.errors import AirwatchError


def checked_finite(outputs: list[Floats32]) -> list[Floats32]:
    """NaN scores compare below every threshold, and would pass for an empty sky."""
    if not all(np.isfinite(output).all() for output in outputs):
        raise AirwatchError(
            'The model gave values that are not finite; check it, or on a GPU set precision = "fp32".'
        )
    return outputs
