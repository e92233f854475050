"""The faintest target that is found: specks of one or two pixels, added to real sky."""

from itertools import islice
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from airwatch.core.arrays import Array, Floats
from airwatch.core.errors import InputError
from airwatch.core.samples import Sample
from airwatch.core.settings.detector import DetectorSettings
from airwatch.lab.imaging.evaluate import sequences
from airwatch.lab.imaging.watch import file_samples, file_settings, watch
from airwatch.lab.progress import progress
from airwatch.lab.scoring import Scores, ratio
from airwatch.lab.thermal.sprites import speck

_CONTRAST_SIGMA = 6.0  # of the brightest pixel, on average over the frames
_FRAMES = 10
_TARGETS = 300
_TARGETS_AT_ONCE = 4
_BLUR_PX = 0.4
_FOUND_PX = 3.0
_MIN_NOISE_COUNTS = (
    1.0  # compression can leave less, but a target cannot be drawn in steps finer than a count
)


def score_faint(folder: Path, model: Path | None) -> Scores:
    rng, found = np.random.default_rng(0), list[bool]()
    clips = [
        (settings, samples, places)
        for path in sequences(folder)
        for settings in [file_settings(path, model)]
        if len(samples := list(islice(file_samples(settings), _FRAMES))) > 1
        and len(places := _open_sky(settings, samples))
    ]
    if not clips:
        raise InputError(f"{folder} holds no sequence that shows sky; give videos, or folders of pictures.")
    for run in progress(range(max(_TARGETS // _TARGETS_AT_ONCE, len(clips))), "Scoring"):
        settings, samples, places = clips[run % len(clips)]
        paths = [_path(start, len(samples), rng) for start in rng.permutation(places)[:_TARGETS_AT_ONCE]]
        frames = np.array([sample.data for sample in samples], np.float32)
        for path_px in paths:
            _add_speck(frames, path_px, rng)
        kind = samples[0].data.dtype
        frames = np.clip(np.rint(frames), 0, np.iinfo(kind).max) if kind.kind == "u" else frames
        altered = [
            sample._replace(data=frame.astype(kind)) for sample, frame in zip(samples, frames, strict=True)
        ]
        hits = np.zeros(len(paths), bool)
        for seen, _ in watch(settings, altered):
            for x, y, w, h in (detection.box for detection in seen.detections):
                hits |= (
                    np.hypot(*(np.array(paths)[:, seen.frame] + 0.5 - (x + w / 2, y + h / 2)).T) <= _FOUND_PX
                )
        found += hits.tolist()
    return {"sequences": len(clips), "targets": len(found), "found": ratio(sum(found), len(found))}


def _open_sky(settings: DetectorSettings, samples: list[Sample]) -> Floats:
    """Centres of empty cells that are reported as searched in every frame, as are their neighbours."""
    cells: Array | None = None
    size = np.array(samples[0].data.shape[::-1])
    for seen, _ in watch(settings, samples):
        if seen.view is None:
            return np.empty((0, 2))
        searched = np.array([list(map(int, row)) for row in seen.view.searched], np.uint8)
        for x, y, w, h in (detection.box for detection in seen.detections):
            column, row = np.clip((x + w / 2, y + h / 2) / size, 0, 0.999) * searched.shape[::-1]
            searched[int(row), int(column)] = 0
        cells = searched if cells is None else cells & searched
    assert cells is not None
    centres = (
        (np.argwhere(cv2.erode(cells, np.ones((3, 3), np.uint8)))[:, ::-1] + 0.5) * size / cells.shape[::-1]
    )
    return np.asarray(centres[((centres > 15) & (centres < size - 16)).all(axis=1)])


def _path(start_px: Floats, frames: int, rng: Generator) -> Floats:
    """Half of the targets hold still, as on a collision course."""
    step_px = rng.uniform(-0.6, 0.6, 2) * (rng.random() < 0.5)
    return np.asarray(start_px + rng.uniform(-4, 4, 2) + np.arange(frames)[:, None] * step_px)


def _add_speck(frames: Array, path_px: Floats, rng: Generator) -> None:
    width_px, seed, corners = rng.uniform(1, 2), rng.integers(2**31), np.rint(path_px).astype(int)
    shapes = np.array(
        [speck(np.random.default_rng(seed), width_px, _BLUR_PX, at) for at in path_px - corners]
    )
    shapes /= shapes.sum(axis=(1, 2), keepdims=True)
    x, y = corners[0]
    around = frames[0, y - 10 : y + 11, x - 10 : x + 11]
    noise = max(float((around - cv2.blur(around, (9, 9))).std()), _MIN_NOISE_COUNTS)
    shapes *= _CONTRAST_SIGMA * noise / shapes.max(axis=(1, 2)).mean()
    for frame, shape, (x, y) in zip(frames, shapes, corners, strict=True):
        frame[y - 4 : y + 5, x - 4 : x + 5] += shape
