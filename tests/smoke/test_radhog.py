import math

import cv2
import numpy as np
import pytest
from smoke_scenes import heath

from airwatch.core.errors import InputError
from airwatch.engines.backends import SHIPPED_MODELS
from airwatch.engines.smoke.forest import read_forest
from airwatch.engines.smoke.radhog import descriptors, heat_map


def test_the_descriptor_is_the_one_that_the_paper_describes():
    grey = cv2.cvtColor(heath(), cv2.COLOR_BGR2GRAY)[:75, :102]
    found = descriptors(grey)
    assert found.shape == (5, 8, 64)
    dx, dy = (cv2.Sobel(grey, cv2.CV_64F, *order)[20:52, 30:62] for order in ((1, 0), (0, 1)))
    y, x = np.mgrid[:32, :32] - 15.5
    weights = np.exp(-(x * x + y * y) / 200) * (np.hypot(x, y) <= 16)
    exact = (dx * dy * (abs(dx) - abs(dy))) == 0  # on the edge between two bins, where either will do
    segment, direction = (
        (np.arctan2(b, a) % math.tau // (math.tau / 8)).astype(int) for a, b in ((x, y), (dx, dy))
    )
    votes = 8 * np.hypot(dx, dy) * weights / weights.sum()
    least = np.bincount((8 * segment + direction)[~exact], votes[~exact], 64)
    sums = ((found[2, 3] + 0.5) / 20) ** 2
    assert (sums > least - 0.2).all()
    assert sums.reshape(8, 8).sum(axis=1) == pytest.approx(
        np.bincount(segment.ravel(), votes.ravel()), rel=0.03
    )


def test_the_filter_keeps_a_patch_of_likely_cells_and_neither_a_lone_one_nor_a_doubtful_field():
    likelihood = np.full((12, 12), 0.6, np.float32)
    likelihood[1, 1], likelihood[6:9, 6:9] = 1.0, 0.9
    heat = heat_map(likelihood, 0.8, 0.5)
    assert np.argwhere(heat).tolist() == [[6, 7], [7, 6], [7, 7], [7, 8], [8, 7]]
    assert heat[7, 7] == pytest.approx(0.9)


def test_the_stored_forest_votes_as_the_fitted_one():
    ensemble = pytest.importorskip("sklearn.ensemble")
    from airwatch.lab.smoke.forest import flattened

    rng = np.random.default_rng(0)
    rows, unseen = rng.integers(256, size=(2, 600, 64), dtype=np.uint8)
    fitted = ensemble.RandomForestClassifier(5, max_depth=7, random_state=0).fit(
        rows, rows[:, 3] > rows[:, 40]
    )
    assert flattened(fitted).likelihood(unseen) == pytest.approx(
        fitted.predict_proba(unseen)[:, 1], abs=0.003
    )


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"airwatch_format": 2}, "newer"),
        ({"airwatch_kind": "other"}, "not a whole RadHoG forest"),
        ({"features": np.full((2, 4), 64, np.uint8)}, "not a whole RadHoG forest"),
        ({"leaves": np.zeros((2, 2), np.uint8)}, "not a whole RadHoG forest"),
        ({"threshold": math.nan}, "not a whole RadHoG forest"),
        ({"limits": np.array([{}], object)}, "NumPy file of numbers"),
    ],
)
def test_a_damaged_pickled_or_newer_forest_is_refused(tmp_path, change, words):
    with np.load(SHIPPED_MODELS / "smoke-radhog.npz") as shipped:
        small = {name: value[:2, :4] if value.ndim else value for name, value in shipped.items()}
    np.savez(tmp_path / "whole.npz", **small)
    assert read_forest(tmp_path / "whole.npz").leaves.shape == (2, 4)
    np.savez(tmp_path / "forest.npz", **small | change)
    with pytest.raises(InputError, match=words):
        read_forest(tmp_path / "forest.npz")
