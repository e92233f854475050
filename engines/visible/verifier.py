"""The network's two looks: one at every probe, and a second, cut to fit, at whatever the first found."""

import math

import numpy as np

from airwatch.core.arrays import Array, Floats
from airwatch.engines.backends import Model
from airwatch.engines.imaging.candidates import CLASSES, OFFSET_UNIT_PX, Candidate
from airwatch.engines.visible.contrast import ColourPyramid
from airwatch.engines.visible.crops import CROP_SHAPE, FITTED_PX, MIN_SCALE, cut_crops

BATCH = 8  # small, because a locked frame needs no more
MAX_CANDIDATES = 16
LOG_SIGMA_OFFSET = -2.0

_HOPELESS_LOGIT = -0.5
_SURE_LOGIT = 4.0
# Shifts and zooms of the second look. Several views of one object average out some of the network's error.
_VIEWS = np.array(
    [
        (0, 0, 1),
        (1, 1, 0.9),
        (-1, -1, 1.1),
        (1, -1, 1.05),
        (-1, 1, 0.95),
        (0, 1, 1.15),
        (0, -1, 0.85),
        (1, 0, 1),
    ]
)
_X, _Y, _W, _H, _WIDTH, _SIGMA, _LOGIT = range(7)  # and then each class's share


def verify(pyramid: ColourPyramid, probes: Floats, model: Model) -> list[Candidate]:
    """One candidate for each object that is not plainly background, best first."""
    first = _distinct(_look(pyramid, probes, model))[:MAX_CANDIDATES]
    scales = np.maximum(first[:, _WIDTH] / FITTED_PX, MIN_SCALE)
    found = _look_closely(pyramid, np.column_stack([first[:, :2], scales]), model)
    found[:, _LOGIT] += (first[:, _LOGIT] - found[:, _LOGIT]) / 3
    return _candidates(found)


def revisit(pyramid: ColourPyramid, probes: Floats, model: Model) -> list[Candidate]:
    """As `verify`, in half the time, for probes that already fit one object each."""
    return _candidates(_look_closely(pyramid, probes, model))


def _look_closely(pyramid: ColourPyramid, probes: Floats, model: Model) -> Floats:
    views = _VIEWS[: max(BATCH // max(len(probes), 1), 1)]
    scales = probes[:, 2:] * views[:, 2]
    places = probes[:, None, :2] + views[:, :2] * scales[..., None]
    found = _look(pyramid, np.dstack([places, scales]).reshape(-1, 3), model)
    return np.asarray(found.reshape(len(probes), len(views), found.shape[1]).mean(axis=1))


def _candidates(found: Floats) -> list[Candidate]:
    return [
        Candidate(x, y, w, h, logit, np.array(shares), (x, y), width_px=width_px, width_sigma=sigma)
        for x, y, w, h, width_px, sigma, logit, *shares in _distinct(found).tolist()
    ]


def _look(pyramid: ColourPyramid, probes: Floats, model: Model) -> Floats:
    crops = np.zeros((math.ceil(len(probes) / BATCH), BATCH, *CROP_SHAPE), np.float32)
    cut_crops(pyramid, probes, crops.reshape(-1, *CROP_SHAPE))
    named = 5 + len(CLASSES)
    batches: list[Array] = [np.empty((0, named + 2)), *(model.run(batch)[0] for batch in crops)]
    output, scales = np.concatenate(batches)[: len(probes)], probes[:, 2:]
    odds = np.exp(output[:, 5:named] - output[:, 5:named].max(axis=1, keepdims=True))
    return np.hstack(
        [
            probes[:, :2] + output[:, 1:3] * OFFSET_UNIT_PX * scales,
            np.exp(np.clip(output[:, [3, 4, named]], -2.5, 1.3)) * FITTED_PX * scales,
            np.exp(np.clip(output[:, -1:] + LOG_SIGMA_OFFSET, -4, 0)),
            output[:, :1],
            odds / odds.sum(axis=1, keepdims=True),
        ]
    )


def _distinct(found: Floats) -> Floats:
    """Without hopeless rows, or those that lie inside a better one. Of sure views, the one surest of the width wins."""
    found = found[found[:, _LOGIT] > _HOPELESS_LOGIT]
    if len(found) < 2:
        return found
    logits = found[:, _LOGIT]
    ranks = np.minimum(logits, _SURE_LOGIT) + (0.1 * logits - np.log(found[:, _SIGMA])) * (
        logits > _SURE_LOGIT
    )
    found = found[np.argsort(-ranks, kind="stable")]
    reach_px = np.maximum(found[:, None, _W : _H + 1], found[:, _W : _H + 1]) / 2 + 2
    same = np.asarray((np.abs(found[:, None, :2] - found[:, :2]) < reach_px).all(axis=2)).tolist()
    kept: list[int] = []
    for row in range(len(found)):
        if not any(same[row][better] for better in kept):
            kept.append(row)
    return found[kept]
