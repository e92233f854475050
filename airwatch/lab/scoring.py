"""The scoring rule for all image detectors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from airwatch.core.messages.base import Box

GROWTH_PX = 2

Scores = dict[str, float | None]


def match(detections: Sequence[Box], labels: Sequence[Box]) -> list[tuple[int, int]]:
    """Pairs of indices. A detection is right if its centre lies in a label grown by 2 px, one for each label."""
    found, truth = np.reshape(detections, (-1, 1, 4)), np.reshape(labels, (1, -1, 4))
    offset = np.abs(found[..., :2] + found[..., 2:] / 2 - truth[..., :2] - truth[..., 2:] / 2)
    inside = (offset <= truth[..., 2:] / 2 + GROWTH_PX).all(axis=2)
    pairs = zip(*linear_sum_assignment(inside, maximize=True), strict=True)
    return [(int(detection), int(label)) for detection, label in pairs if inside[detection, label]]


@dataclass
class Tally:
    frames: int = 0
    labels: int = 0
    detections: int = 0
    right: int = 0

    def add(self, detections: Sequence[Box], labels: Sequence[Box]) -> None:
        self.frames += 1
        self.labels += len(labels)
        self.detections += len(detections)
        self.right += len(match(detections, labels))

    def scores(self) -> Scores:
        return {
            "frames": self.frames,
            "f1": ratio(2 * self.right, self.labels + self.detections),
            "precision": ratio(self.right, self.detections),
            "recall": ratio(self.right, self.labels),
            "false_alarms_per_frame": ratio(self.detections - self.right, self.frames),
        }


def ratio(part: float, whole: float) -> float | None:
    return round(part / whole, 4) if whole else None
