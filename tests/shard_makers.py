"""Apart from their test, since another process must import them."""

import numpy as np

from airwatch.core.errors import InputError


def drawn(effort, rng):
    return rng.random(3), np.full(3, effort)


def refused(effort, rng):
    if rng.random() != np.random.default_rng(0).random():
        raise InputError("no such clip")
    return drawn(effort, rng)
