"""The network that says which hot points are aircraft or birds."""

import numpy as np

from airwatch.engines.backends import Model
from airwatch.engines.imaging.candidates import OFFSET_UNIT_PX, Candidate
from airwatch.engines.imaging.hotspots import Hotspots, Pyramid
from airwatch.engines.thermal.crops import CROP_SHAPE, crop_scale, cut_crops

BATCH = 32  # hot points verified in each frame

_HOPELESS_LOGIT = -4.0
_SURE_LOGIT = 3.0


def verify(pyramid: Pyramid, spots: Hotspots, model: Model) -> list[Candidate]:
    """One candidate for each object that is not plainly background, best first. At most `BATCH` spots."""
    crops = np.zeros((BATCH, *CROP_SHAPE), np.float32)
    cut_crops(pyramid, spots, crops)
    output = model.run(crops)[0][: len(spots.x)].astype(np.float64)
    scale, peaks_px = crop_scale(spots)[:, None], np.column_stack([spots.x, spots.y])
    centres_px = peaks_px + output[:, 1:3] * OFFSET_UNIT_PX * scale
    boxes = np.hstack([centres_px, np.exp(np.clip(output[:, 3:5], 1, 5)) * scale]).tolist()
    odds = np.exp(output[:, 5:] - output[:, 5:].max(axis=1, keepdims=True))
    shares, logits = odds / odds.sum(axis=1, keepdims=True), output[:, 0]
    # Of several sure views of one object, the widest has seen the most of it.
    ranks = np.minimum(logits, _SURE_LOGIT) + 1e-3 * logits + 0.1 * spots.level * (logits > _SURE_LOGIT)
    candidates: list[Candidate] = []
    for row in np.argsort(-ranks, kind="stable")[: np.count_nonzero(logits > _HOPELESS_LOGIT)]:
        (x, y, w, h), (peak_x, peak_y) = boxes[row], peaks_px[row].tolist()
        salience = float(spots.salience[row])
        for n, other in enumerate(candidates):
            if abs(other.x - x) < _reach(other.w, w) and abs(other.y - y) < _reach(other.h, h):
                candidates[n] = other._replace(salience=max(other.salience, salience))
                break
        else:
            candidates.append(
                Candidate(x, y, w, h, float(logits[row]), shares[row], (peak_x, peak_y), salience)
            )
    return candidates


def _reach(first_px: float, second_px: float) -> float:
    return max(first_px, second_px) / 2
