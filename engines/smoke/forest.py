"""A random forest over byte descriptors, stored as plain arrays."""

import io
from pathlib import Path
from typing import NamedTuple

import numpy as np

from airwatch.core.arrays import Array, Floats32, kernel
from airwatch.core.errors import InputError
from airwatch.core.files import read_numpy, write_atomically

_FORMAT = 1
_MAX_DEPTH, _FEATURES = 16, 64


class Forest(NamedTuple):
    """One row for each tree. Node n leads to 2n, or to 2n + 1 if its feature is over its limit; 1 is the root."""

    features: Array
    limits: Array
    leaves: Array  # the share of smoke, in 255ths, below the last row of nodes
    threshold: float  # the likelihood from which a patch counts

    def likelihood(self, descriptors: Array) -> Floats32:
        rows = descriptors.reshape(-1, _FEATURES)
        votes = np.zeros(len(rows), np.float32)
        _vote(rows, self.features, self.limits, self.leaves, votes)
        return votes.reshape(descriptors.shape[:-1]) / np.float32(255 * len(self.leaves))


def write_forest(forest: Forest, path: Path) -> None:
    buffer = io.BytesIO()
    np.savez_compressed(buffer, airwatch_kind="smoke-radhog", airwatch_format=_FORMAT, **forest._asdict())
    write_atomically(path, buffer.getvalue())


def read_forest(path: Path) -> Forest:
    wrong = InputError(
        f"{path} is not a whole RadHoG forest; make one with `airwatch train smoke --method radhog`."
    )
    if path.suffix == ".onnx":
        raise wrong
    stored = read_numpy(path)
    if not isinstance(stored, dict) or str(stored.get("airwatch_kind")) != "smoke-radhog":
        raise wrong
    if str(stored.get("airwatch_format")) != str(_FORMAT):
        raise InputError(f"{path} was made by a newer airwatch; upgrade this one.")
    features, limits, leaves, threshold = (np.asarray(stored.get(name)) for name in Forest._fields)
    # The kernel trusts these.
    if not (
        features.dtype == limits.dtype == leaves.dtype == np.uint8
        and features.shape == limits.shape == leaves.shape
        and features.shape[1:] in [(2**depth,) for depth in range(_MAX_DEPTH + 1)]
        and features.size
        and features.max() < _FEATURES
        and threshold.dtype.kind == "f"
        and not threshold.ndim
        and 0 <= threshold <= 1
    ):
        raise wrong
    return Forest(features, limits, leaves, float(threshold))


@kernel
def _vote(rows: Array, features: Array, limits: Array, leaves: Array, votes: Floats32) -> None:
    """A block of patches goes down a tree together, so that no step waits for the one before it."""
    nodes, width = np.empty(256, np.uint32), features.shape[1]
    for start in range(0, len(rows), len(nodes)):
        block = rows[start : start + len(nodes)]
        for tree in range(len(features)):
            for i in range(len(block)):
                nodes[i] = 1
            level = 1
            while level < width:
                level *= 2
                for i in range(len(block)):
                    node = nodes[i]
                    nodes[i] = 2 * node + (block[i, features[tree, node]] > limits[tree, node])
            for i in range(len(block)):
                votes[start + i] += leaves[tree, nodes[i] - width]
