"""Fit the paper's random forest on balanced patches. Needs the `train` extra."""

from typing import Any

import cv2
import numpy as np
from sklearn.ensemble import RandomForestClassifier

from airwatch.core.arrays import Array
from airwatch.core.errors import InputError
from airwatch.engines.smoke.forest import Forest
from airwatch.engines.smoke.radhog import descriptors, informative, on_grid
from airwatch.lab.smoke.examples import OPACITY, SMOKE_KNOWN, Examples

_TREES, _DEPTH = 40, 13
_PATCHES, _PER_TILE = 32_000, 6  # of each class
_MIN_RECALL = (
    0.35  # of smoke patches, at the threshold; with the paper's 15%, hardly a plume passes the filter
)


def fit_forest(examples: Examples) -> Forest:
    rng = np.random.default_rng(0)
    smoke, clear = _patches(examples, rng)
    count = min(len(smoke), len(clear), _PATCHES)
    if count < 20:
        raise InputError("There is too little smoke to learn from; raise --effort.")
    # Patches of one tile overlap, so the last tiles, and not a sample of all, are kept to set the threshold.
    kept = count // 10
    rows = [rng.permutation(patches[:-kept])[: count - kept] for patches in (smoke, clear)]
    fitted = RandomForestClassifier(_TREES, max_depth=_DEPTH, min_samples_leaf=5, random_state=0)
    fitted.fit(np.concatenate(rows), np.repeat([1, 0], count - kept))
    forest = flattened(fitted)
    return forest._replace(threshold=float(np.quantile(forest.likelihood(smoke[-kept:]), 1 - _MIN_RECALL)))


def flattened(fitted: Any) -> Forest:
    """Each tree filled out to the same depth, so that a node's number says where its children are."""
    width = 2**fitted.max_depth
    features, limits, leaves = np.zeros((3, len(fitted.estimators_), width), np.uint8)
    for row, tree in enumerate(estimator.tree_ for estimator in fitted.estimators_):
        nodes = np.zeros(1, int)
        while (level := len(nodes)) < width:
            ended = tree.children_left[nodes] < 0
            features[row, level : 2 * level] = np.where(ended, 0, tree.feature[nodes])
            limits[row, level : 2 * level] = np.where(ended, 255, tree.threshold[nodes])
            children = [
                np.where(ended, nodes, side[nodes]) for side in (tree.children_left, tree.children_right)
            ]
            nodes = np.column_stack(children).ravel()
        leaves[row] = np.round(255 * tree.value[nodes, 0, 1])
    return Forest(features, limits, leaves, 0.5)


def _patches(examples: Examples, rng: np.random.Generator) -> tuple[Array, Array]:
    """As in the paper, smoke is what is at least half opaque."""
    smoke, clear = [], []
    for tile, truth in zip(*examples, strict=True):
        grey = cv2.cvtColor(tile, cv2.COLOR_BGR2GRAY)
        opacity, known = (on_grid(cv2.resize(truth[plane], grey.shape)) for plane in (OPACITY, SMOKE_KNOWN))
        found, usable = descriptors(grey), informative(grey) & (known > 127)
        smoke.append(rng.permutation(found[usable & (opacity > 127)])[:_PER_TILE])
        clear.append(rng.permutation(found[usable & (opacity < 5)])[: _PER_TILE // 2])
    return np.concatenate(smoke), np.concatenate(clear)
