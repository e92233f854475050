"""The crops that the verifier learns from, found in scenes as they are in flight."""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.random import Generator

from airwatch.core.arrays import Array, Floats32
from airwatch.drivers.images import read_frames, to_grey
from airwatch.engines.imaging.candidates import CLASSES, OFFSET_UNIT_PX
from airwatch.engines.imaging.hotspots import Hotspots, build_pyramid, find_hotspots
from airwatch.engines.thermal.crops import CROP_SHAPE, crop_scale, cut_crops
from airwatch.engines.thermal.verifier import BATCH, SIZE_BONUS
from airwatch.lab.imaging.examples import CROP_UNIT, Frame, clip_shares
from airwatch.lab.labels import Clip, Label
from airwatch.lab.progress import progress
from airwatch.lab.thermal.scenes import Scenes
from airwatch.lab.thermal.sprites import cut_target, oncoming_target

_FRAME_STEP = 5  # neighbouring frames of a video teach the same thing
_MAX_FRAMES_PER_CLIP = 100
_DRAWN_SHARE = 0.5
_ONCOMING_VARIETY = 0.3
_SALIENT_NEGATIVES, _OTHER_NEGATIVES = 8, 4
_MAX_POSITIVES = 8
_LEAST_SALIENCE = 3.0
_PROPOSALS = 2 * BATCH  # in flight, points take turns, so the weaker ones are examined too


def make_examples(clips: list[Clip], scenes: int, variety: float, rng: Generator) -> tuple[Array, Floats32]:
    """Crops with their views last, and for each a row of: present, centre offset, log size, and class or -1."""
    footage = [_sample_frames(clip) for clip in progress(clips, "Reading")]
    shares = clip_shares(footage)
    cutouts = [
        sprite
        for index in rng.choice(len(footage), int(12000 * variety), p=shares)
        for image, labels in [footage[index][rng.integers(len(footage[index]))]]
        for label in labels
        if (sprite := cut_target(image, label, rng))
    ]
    maker = Scenes(cutouts, variety, rng)

    def mixed() -> Iterator[Frame]:
        for index in rng.choice(len(footage), scenes, p=shares).tolist():
            frame = footage[index][rng.integers(len(footage[index]))]
            yield maker.drawn() if rng.random() < _DRAWN_SHARE else maker.from_frame(*frame)

    return _cut_examples(mixed(), scenes, rng)


def make_oncoming_examples(scenes: int, variety: float, rng: Generator) -> tuple[Array, Floats32]:
    """The same for airplanes seen from ahead at about our own height, which footage from the ground never shows."""
    maker = Scenes([], _ONCOMING_VARIETY * variety, rng, oncoming_target)
    return _cut_examples((maker.oncoming() for _ in range(scenes)), scenes, rng)


def _cut_examples(frames: Iterator[Frame], scenes: int, rng: Generator) -> tuple[Array, Floats32]:
    most = scenes * (_SALIENT_NEGATIVES + _OTHER_NEGATIVES + _MAX_POSITIVES)
    crops, targets = (
        np.empty((most, *CROP_SHAPE[1:], CROP_SHAPE[0]), np.int8),
        np.empty((most, 6), np.float32),
    )
    batch, count = np.empty((BATCH, *CROP_SHAPE), np.float32), 0
    for _ in progress(range(scenes), "Making scenes"):
        image, labels = next(frames)
        pyramid = build_pyramid(image)
        spots = find_hotspots(pyramid, _PROPOSALS, size_bonus=SIZE_BONUS, past_edges=True)
        rows, target = _targets(spots, labels, rng)
        cut_crops(pyramid, Hotspots(*(column[rows] for column in spots)), image.dtype != np.uint8, batch)
        crops[count : count + len(rows)] = np.rint(batch[: len(rows)] * CROP_UNIT).transpose(0, 2, 3, 1)
        targets[count : count + len(rows)] = target[rows]
        count += len(rows)
    return crops[:count], targets[:count]


def _sample_frames(clip: Clip) -> list[Frame]:
    def frames() -> Iterator[Frame]:
        for index, (_, image) in enumerate(read_frames(clip.path, 1)):
            if index % step == 0:
                yield _as_8_bit(to_grey(image)), clip.labels.get(index, [])

    step = max(_FRAME_STEP, max(clip.labels, default=0) // _MAX_FRAMES_PER_CLIP)
    return list(frames())


def _as_8_bit(image: Array) -> Array:
    if image.dtype == np.uint8:
        return image
    return cv2.normalize(image, np.empty(0), 0, 255, cv2.NORM_MINMAX, cv2.CV_32F)


def _targets(spots: Hotspots, labels: list[Label], rng: Generator) -> tuple[Array, Floats32]:
    """Which hot points to learn from, and what each one is."""
    target, scales = np.zeros((len(spots.x), 6), np.float32), crop_scale(spots)
    target[:, 5] = -1
    background = np.ones(len(target), bool)
    for (x, y, w, h), name in labels:
        dx, dy = x + w / 2 - 0.5 - spots.x, y + h / 2 - 0.5 - spots.y
        background &= (abs(dx) > w / 2 + 3) | (abs(dy) > h / 2 + 3)
        # A point far coarser than the object is its surroundings, and one far finer shows too little of it.
        fits = (np.exp2(spots.level) <= 0.4 * max(w, h)) & (max(w, h) < 70 * scales)
        inside = (abs(dx) < w / 2 - 1) & (abs(dy) < h / 2 - 1) & fits
        # Boxes are loose: a faint ripple beside the target is neither target nor background.
        strong = spots.contrast >= 0.5 * spots.contrast[inside].max(initial=0)
        # Nor is a fine point lost in its clutter: such a wing tip looks like any shred of cloud.
        strong &= (spots.salience >= _LEAST_SALIENCE) | (np.exp2(spots.level) > 0.12 * max(w, h))
        for row in np.flatnonzero(inside & strong & (spots.salience >= _LEAST_SALIENCE / 2))[:2]:
            scale, kind = scales[row], CLASSES.index(name) if name in CLASSES else -1
            offset = np.array([dx[row], dy[row]]) / (scale * OFFSET_UNIT_PX)
            target[row] = 1, *offset, np.log(w / scale), np.log(h / scale), kind
    negatives = np.flatnonzero(background)
    others = rng.permutation(negatives[_SALIENT_NEGATIVES:])[:_OTHER_NEGATIVES]
    positives = np.flatnonzero(target[:, 0])[:_MAX_POSITIVES]
    return np.concatenate([positives, negatives[:_SALIENT_NEGATIVES], others]), target
