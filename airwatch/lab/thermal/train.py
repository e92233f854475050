"""Train the thermal verifier from a labelled folder."""

from pathlib import Path

import cv2
import numpy as np
import torch
from torch import nn
from torch.nn import functional

from airwatch.core.arrays import Array, Floats32
from airwatch.drivers.images import read_frames, to_grey
from airwatch.engines.thermal.crops import CROP_SHAPE, cut_crops
from airwatch.engines.thermal.hotspots import Hotspots, build_pyramid, find_hotspots
from airwatch.engines.thermal.verifier import BATCH, CLASSES, OFFSET_UNIT_PX, OUTPUTS
from airwatch.lab.labels import Clip, Label, read_clips
from airwatch.lab.networks import conv_block, fit, save_model
from airwatch.lab.progress import progress
from airwatch.lab.thermal.scenes import vary

_SCENES = 70_000
_STEPS = 24_000
_BATCH = 256
_NEGATIVES_PER_SCENE = 9


def train(folder: Path, out: Path, effort: float = 1.0) -> None:
    rng = np.random.default_rng(0)
    torch.manual_seed(0)
    crops, targets = (
        torch.from_numpy(part) for part in _examples(read_clips(folder), int(_SCENES * effort), rng)
    )
    network = nn.Sequential(
        conv_block(CROP_SHAPE[0], 32, size=4, stride=2),
        conv_block(32, 32, stride=2),
        conv_block(32, 32),
        conv_block(32, 64, stride=2),
        nn.Flatten(),
        nn.Linear(64 * 16, 96),
        nn.ReLU(),
        nn.Linear(96, OUTPUTS),
    )

    def batch_loss() -> torch.Tensor:
        rows = torch.randint(len(crops), (_BATCH,))
        batch = (crops[rows] / 127).contiguous(memory_format=torch.channels_last)
        return _loss(network(batch).float(), targets[rows])

    fit(network, batch_loss, max(int(_STEPS * effort), 20))
    save_model(network, (BATCH, *CROP_SHAPE), "thermal", out)


def _loss(output: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
    present = target[:, 0]
    found = functional.binary_cross_entropy_with_logits(output[:, 0], present)
    box = functional.smooth_l1_loss(output[:, 1:5], target[:, 1:5], reduction="none", beta=0.2).sum(1)
    kind = functional.cross_entropy(output[:, 5:], target[:, 5].long(), ignore_index=-1, reduction="none")
    return found + ((0.2 * box + 0.1 * kind) * present).mean()


def _examples(clips: list[Clip], scenes: int, rng: np.random.Generator) -> tuple[Array, Floats32]:
    crops, targets = [], []
    batch = np.empty((BATCH, *CROP_SHAPE), np.float32)
    for clip in progress(clips, "Making scenes"):
        frames = [_as_8_bit(to_grey(image)) for _, image in read_frames(clip.path, 1)]
        for index in rng.integers(len(frames), size=-(-scenes // len(clips))):
            image, labels = _mirror(*vary(frames[index], clip.labels.get(int(index), []), rng), rng)
            pyramid = build_pyramid(image)
            spots = find_hotspots(pyramid, BATCH)
            cut_crops(pyramid, spots, batch)
            rows, target = _targets(spots, labels, rng)
            crops.append(np.rint(batch[rows] * 127).astype(np.int8))
            targets.append(target[rows])
    return np.concatenate(crops), np.concatenate(targets)


def _as_8_bit(image: Array) -> Array:
    return (
        image
        if image.dtype == np.uint8
        else cv2.normalize(image, np.empty(0), 0, 255, cv2.NORM_MINMAX, cv2.CV_32F)
    )


def _mirror(image: Array, labels: list[Label], rng: np.random.Generator) -> tuple[Array, list[Label]]:
    if rng.random() < 0.5:
        return image, labels
    return cv2.flip(image, 1), [
        Label((image.shape[1] - x - w, y, w, h), name) for (x, y, w, h), name in labels
    ]


def _targets(spots: Hotspots, labels: list[Label], rng: np.random.Generator) -> tuple[Array, Floats32]:
    """Which hot points to learn from, and for each: present, offset, log size and class."""
    target = np.zeros((len(spots.x), 6), np.float32)
    target[:, 5] = -1
    background = np.ones(len(target), bool)
    for (x, y, w, h), name in labels:
        dx, dy = x + w / 2 - 0.5 - spots.x, y + h / 2 - 0.5 - spots.y
        background &= (abs(dx) > w / 2 + 3) | (abs(dy) > h / 2 + 3)
        inside = (abs(dx) < w / 2) & (abs(dy) < h / 2)
        # Boxes are loose: a faint ripple beside the target is neither target nor background.
        for row in np.flatnonzero(inside & (spots.contrast >= 0.5 * spots.contrast[inside].max(initial=0))):
            scale = 2.0 ** spots.level[row]
            offset = np.array([dx[row], dy[row]]) / (scale * OFFSET_UNIT_PX)
            kind = CLASSES.index(name) if name in CLASSES else -1
            target[row] = 1, *offset, np.log(w / scale), np.log(h / scale), kind
    negatives = np.flatnonzero(background)
    salient = _NEGATIVES_PER_SCENE // 2
    others = rng.permutation(negatives[salient:])[: _NEGATIVES_PER_SCENE - salient]
    return np.concatenate([np.flatnonzero(target[:, 0]), negatives[:salient], others]), target
