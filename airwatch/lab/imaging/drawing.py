"""What a camera's engine saw, drawn over its frame."""

import cv2
import numpy as np

from airwatch.core.arrays import Array
from airwatch.core.observations.camera import CameraObservation
from airwatch.lab.render import put_text

_FOUND, _BIRD, _FAULT = (0, 230, 255), (120, 255, 120), (80, 80, 255)
_UNSEARCHED_TINT = (1.0, 0.75, 0.6)


def draw_observation(seen: CameraObservation, canvas: Array, zoom: float) -> None:
    """Boxes with labels and scores. What was not searched is tinted blue."""
    cells = np.array([list(map(int, row)) for row in (seen.view.searched if seen.view else ["0"])], np.uint8)
    unsearched = cv2.resize(1 - cells, canvas.shape[1::-1], interpolation=cv2.INTER_NEAREST)
    cv2.copyTo(cv2.transform(canvas, np.diag(_UNSEARCHED_TINT)), unsearched, canvas)
    for detection in seen.detections:
        x, y, w, h = (zoom * value for value in detection.box)
        colour = _BIRD if detection.label == "bird" else _FOUND
        cv2.rectangle(canvas, (round(x), round(y)), (round(x + w), round(y + h)), colour)
        left, baseline = min(x, canvas.shape[1] - 120), y - 4 if y > 16 else y + h + 14
        put_text(canvas, f"{detection.label} {detection.score:.2f}", left, baseline, colour)
    if seen.state != "ok":
        put_text(canvas, f"{seen.state}: {seen.reason}", 6, canvas.shape[0] - 8, _FAULT)
