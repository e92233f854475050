import os

import numpy as np
import pytest
from shard_makers import drawn, refused

from airwatch.core.errors import InputError
from airwatch.lab.shards import in_shards


@pytest.mark.parametrize("cores", [1, 4])
def test_shards_come_in_order_whatever_the_cores(monkeypatch, cores):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(cores)))
    numbers, shares = in_shards(drawn, 0.9)
    assert numbers.tolist() == [x for seed in range(4) for x in np.random.default_rng(seed).random(3)]
    assert shares.tolist() == [0.225] * 12


def test_an_error_in_any_shard_comes_back():
    with pytest.raises(InputError, match="no such clip"):
        in_shards(refused, 0.5)
