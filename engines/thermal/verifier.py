"""The network that says which hot points are aircraft or birds."""

import cv2
import numpy as np

from airwatch.core.arrays import Floats32
from airwatch.engines.backends import Model
from airwatch.engines.imaging.candidates import OFFSET_UNIT_PX, Candidate
from airwatch.engines.imaging.hotspots import Hotspots, Pyramid
from airwatch.engines.thermal.crops import CROP_SHAPE, crop_scale, cut_crops

BATCH = 32  # hot points verified in each frame
SIZE_BONUS = 1.2  # a large object has more clutter in its surroundings, and would rank below twigs

_HOPELESS_LOGIT, _HOPELESS_STRIKING_LOGIT, _STRIKING_SALIENCE = -3.0, -7.0, 12.0
_SURE_LOGIT = 3.0
_GRAIN_GREYS = 0.25  # compression smooths a sky, and so flatters whatever grain it leaves
_NOISE_STRUCTURE = 0.8  # coarse detail over fine: 0.33 in white noise, more with stripes, and over 1 in cloud


def verify(pyramid: Pyramid, spots: Hotspots, raw: bool, model: Model) -> tuple[list[Candidate], Floats32]:
    """One candidate for each object, best first, and the points that are plainly background. At most `BATCH` spots."""
    crops = np.zeros((BATCH, *CROP_SHAPE), np.float32)
    cut_crops(pyramid, spots, raw, crops)
    output = model.run(crops)[0][: len(spots.x)].astype(np.float64)
    scale, peaks_px = crop_scale(spots)[:, None], np.column_stack([spots.x, spots.y])
    centres_px = peaks_px + output[:, 1:3] * OFFSET_UNIT_PX * scale
    boxes = np.hstack([centres_px, np.exp(np.clip(output[:, 3:5], 1, 5)) * scale]).tolist()
    odds = np.exp(output[:, 5:] - output[:, 5:].max(axis=1, keepdims=True))
    shares, logits = odds / odds.sum(axis=1, keepdims=True), output[:, 0]
    # Of several sure views of one object, the widest has seen the most of it.
    ranks = np.minimum(logits, _SURE_LOGIT) + 1e-3 * logits + 0.1 * spots.level * (logits > _SURE_LOGIT)
    saliences = 1 / (1 / spots.salience + (not raw) * _GRAIN_GREYS / spots.contrast)
    candidates: list[Candidate] = []
    hopeless = logits <= np.where(saliences > _STRIKING_SALIENCE, _HOPELESS_STRIKING_LOGIT, _HOPELESS_LOGIT)
    order = np.argsort(-ranks, kind="stable")
    for row in order[~hopeless[order]]:
        (x, y, w, h), (peak_x, peak_y) = boxes[row], peaks_px[row].tolist()
        salience = float(saliences[row])
        for n, other in enumerate(candidates):
            if abs(other.x - x) < _reach(other.w, w) and abs(other.y - y) < _reach(other.h, h):
                candidates[n] = other._replace(salience=max(other.salience, salience))
                break
        else:
            logit, peak_px = float(logits[row]), (peak_x, peak_y)
            in_noise = bool(logit > 0 and spots.level[row] < 2) and _is_noise_around(crops[row, 0])
            candidates.append(Candidate(x, y, w, h, logit, shares[row], peak_px, salience, in_noise=in_noise))
    return candidates, peaks_px[hopeless]


def _is_noise_around(view: Floats32) -> bool:
    """Medians, so that neither the point itself nor a horizon beside it counts."""
    smooth = cv2.blur(view, (3, 3))
    details = np.abs([smooth - cv2.blur(view, (9, 9)), view - smooth]).reshape(2, -1)
    coarse, fine = np.sort(details)[:, view.size // 2]
    return bool(coarse < _NOISE_STRUCTURE * fine)


def _reach(first_px: float, second_px: float) -> float:
    return max(first_px, second_px) / 2
