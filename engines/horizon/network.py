"""The ConvNet method: a network marks the sky, and the skyline is read from its answer.

It does not regress the angles, as the thesis does, so one model serves every lens and mounting.
"""

import cv2
import numpy as np

from airwatch.core.arrays import Array, Floats32
from airwatch.engines.backends import Model
from airwatch.engines.horizon.sky import Skyline, ramp, shrink

SIDE_PX = 96
INPUT_SHAPE = (1, 4, SIDE_PX, SIDE_PX)

# From BGR to brightness and two colour differences.
_OPPONENTS = np.array([[1 / 3, 1 / 3, 1 / 3], [1, -1, 0], [0, -1, 1]], np.float32)


def network_input(small: Floats32) -> Floats32:
    """Brightness, fine detail and colour, each free of the camera's gain and offset."""
    planes = np.zeros(INPUT_SHAPE[1:], np.float32)
    grey, *colours = cv2.split(cv2.transform(small, _OPPONENTS)) if small.ndim == 3 else (small,)
    mean, deviation = (float(value[0, 0]) for value in cv2.meanStdDev(grey))
    gain = 1 / (deviation or 1)
    planes[0] = np.clip((grey - mean) * gain, -4, 4)
    detail = planes[0] - cv2.blur(planes[0], (3, 3))
    size = np.abs(detail)
    planes[1] = 2 * detail / (size + (2 * cv2.mean(size)[0] + 1e-6))
    for plane, colour in zip(planes[2:], colours, strict=False):
        np.clip(colour * (2 * gain), -3, 3, out=plane)
    return planes


def sky_logits(small: Floats32, model: Model) -> Floats32:
    """The log odds of sky, for a working copy whose sky is within 72 degrees of the top."""
    logits = model.run(network_input(shrink(small, SIDE_PX, SIDE_PX))[None])[0][0, 0]
    logits += 4 * ramp(_graininess(small), 1.3, 1.9)
    return np.asarray(cv2.resize(logits, (SIDE_PX, SIDE_PX), interpolation=cv2.INTER_LINEAR), np.float32)


def _graininess(small: Floats32) -> float:
    """Fine over coarser detail: near 1 for land, and over 2 for the noise that gain control makes of clear sky."""
    grey = small[..., 1].copy() if small.ndim == 3 else small
    fine = cv2.blur(grey, (3, 3))
    return cv2.norm(grey, fine, cv2.NORM_L1) / (cv2.norm(fine, cv2.blur(fine, (7, 7)), cv2.NORM_L1) + 1e-9)


def sky_mask(logits: Floats32) -> Array:
    """Sky reaches the top, and ground the bottom or a side. An island is an aircraft, a cloud or a pond."""
    mean, deviation = (float(value[0, 0]) for value in cv2.meanStdDev(logits))
    if deviation < 1 and abs(mean) < 2:  # no skyline and no conviction: one answer, and doubt is not sky
        return np.full(logits.shape, mean > 0.3)
    framed = cv2.copyMakeBorder((logits > 0).view(np.uint8), 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=0)
    framed[0] = 1
    cv2.floodFill(framed, None, (0, 0), 3)
    framed[framed == 1] = 0
    cv2.floodFill(framed, None, (0, SIDE_PX + 1), 2)
    return np.asarray(framed[1:-1, 1:-1] != 2)


def read_skyline(logits: Floats32) -> Skyline:
    mask = sky_mask(logits)
    points = _longest_edge(mask, logits)
    doubt = np.count_nonzero(np.abs(logits) < 1.5) / (len(points) + 1)  # how thick the undecided band is
    return Skyline(mask, (points + 0.5) / SIDE_PX, ramp(doubt, 24, 6) if len(points) else 0.0)


def _longest_edge(mask: Array, logits: Floats32) -> Array:
    """Where the largest stretch of ground meets the sky, to a fraction of a pixel, with ground to the right."""
    outlines = cv2.findContours((~mask).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    if not outlines:
        return np.empty((0, 2))
    outline = max(outlines, key=cv2.contourArea)[::-1, 0]
    inner = ((outline > 0) & (outline < SIDE_PX - 1)).all(axis=1)
    start = int(np.argmax(outline[:, 1]))  # its lowest point is never part of a skyline
    x, y = np.roll(outline, -start, axis=0)[np.roll(inner, -start)].T
    slopes = np.column_stack([logits[y, x + 1] - logits[y, x - 1], logits[y + 1, x] - logits[y - 1, x]]) / 2
    shifts = slopes * (-logits[y, x] / ((slopes * slopes).sum(axis=1) + 1e-6))[:, None]
    return np.asarray(np.column_stack([x, y]) + np.clip(shifts, -1, 1))
