"""The network that says which hot points are aircraft or birds."""

from typing import NamedTuple

import numpy as np

from airwatch.core.arrays import Array
from airwatch.engines.backends import Model
from airwatch.engines.thermal.crops import CROP_SHAPE, cut_crops
from airwatch.engines.thermal.hotspots import build_pyramid, find_hotspots

BATCH = 32  # hot points verified in each frame
CLASSES = ("airplane", "helicopter", "drone", "bird")
OUTPUTS = 5 + len(CLASSES)  # logit, centre offset x and y, log width and height, class logits
OFFSET_UNIT_PX = 4.0


class Sighting(NamedTuple):
    box: tuple[float, float, float, float]
    score: float
    class_logits: Array


def find_sightings(image: Array, model: Model, min_score: float) -> list[Sighting]:
    """One box for each object in a grey image, best first."""
    pyramid = build_pyramid(image)
    spots = find_hotspots(pyramid, BATCH)
    crops = np.zeros((BATCH, *CROP_SHAPE), np.float32)
    cut_crops(pyramid, spots, crops)
    output = model.run(crops)[0][: len(spots.x)].astype(np.float64)
    scores = 0.5 + 0.5 * np.tanh(output[:, 0] / 2)
    sightings: list[Sighting] = []
    for row in np.argsort(-scores, kind="stable")[: np.count_nonzero(scores >= min_score)]:
        scale = 2.0 ** spots.level[row]
        cx, cy = (output[row, 1:3] * OFFSET_UNIT_PX * scale + (spots.x[row], spots.y[row]) + 0.5).tolist()
        w, h = (np.exp(output[row, 3:5]) * scale).tolist()
        if not any(_same_object(sighting.box, cx, cy, w, h) for sighting in sightings):
            sightings.append(Sighting((cx - w / 2, cy - h / 2, w, h), float(scores[row]), output[row, 5:]))
    return sightings


def _same_object(box: tuple[float, float, float, float], cx: float, cy: float, w: float, h: float) -> bool:
    x, y, width, height = box
    return abs(x + width / 2 - cx) < max(width, w) / 2 and abs(y + height / 2 - cy) < max(height, h) / 2
