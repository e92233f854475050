"""The default detector. One network searches the picture at several scales, then looks closely at what it found.

The close look frames each plume alike, whatever its range, and it alone gives the score and the shape.
"""

import math
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from airwatch.core.arrays import Array, Floats32
from airwatch.core.messages.base import Box
from airwatch.core.settings.inference import InferenceSettings
from airwatch.engines.backends import load_model
from airwatch.engines.smoke.regions import Findings, Region, share_inside
from airwatch.engines.smoke.tiles import BATCH, CELLS, LOOK_SHARE, TILE_PX, network_input

_SEARCH_TILES = 22  # a picture is shrunk to this many, but by no more than:
_MAX_SHRINK = 2.4
_LEVEL_STEP = 2.5
_LOOKS, _TILES_PER_LOOK = 7, 6  # a larger picture gets more
_MIN_WINDOW_PX = 80
# Log odds:
_CANDIDATE, _LIKELY, _OUTLINE = 0.0, 4.0, 0.0
_BEST_CELLS = 12
_EVEN_ODDS = 3.5  # what scores 0.5: smoke is far rarer in flight than in training


class _Candidate(NamedTuple):
    peak: float
    box: Box


class NetworkDetector:
    def __init__(self, model: Path | None, inference: InferenceSettings, min_score: float) -> None:
        self._model, self._min_score = load_model("smoke", model, inference), min_score
        self.backend: str | None = self._model.backend

    def find(self, image: Array) -> Findings:
        halves = [image]
        while min(halves[-1].shape[:2]) >= 2 * TILE_PX:
            halves.append(cv2.resize(halves[-1], None, fx=0.5, fy=0.5))
        maps = [self._search(halves, *grid) for grid in _grids(*image.shape[1::-1])]
        waiting = sorted((c for odds in maps for c in _candidates(odds, image.shape)), reverse=True)
        regions: list[Region] = []
        looks = max(_LOOKS, maps[0].size // CELLS**2 // _TILES_PER_LOOK)
        while waiting and looks:
            box = waiting[0].box
            region, looks = self._look(halves, box), looks - 1
            if region and looks and _framed_badly(box, region.box):
                region, looks = self._look(halves, region.box), looks - 1
            waiting = [c for c in waiting[1:] if not _alike(c.box, box)]
            if region and region.score >= self._min_score:
                regions.append(region)
                waiting = [c for c in waiting if share_inside(c.box, region.box) < 0.7]
        heat = np.maximum.reduce([cv2.resize(odds, maps[0].shape[::-1]) for odds in maps])
        return Findings(_distinct(regions), _probability(heat), sum(c.peak > _LIKELY for c in waiting))

    def close(self) -> None:
        self._model.close()

    def _run(self, tiles: list[Array]) -> Floats32:
        batch = network_input(tiles + tiles[:1] * (-len(tiles) % BATCH))
        return np.concatenate([self._model.run(batch[i : i + BATCH])[0] for i in range(0, len(batch), BATCH)])

    def _search(self, halves: list[Array], columns: int, rows: int) -> Floats32:
        whole = (0, 0, *halves[0].shape[1::-1])
        small = _resized(halves, whole, (columns * TILE_PX, rows * TILE_PX))
        tiles = [tile for strip in np.vsplit(small, rows) for tile in np.hsplit(strip, columns)]
        odds = self._run(tiles)[: len(tiles), 0].reshape(rows, columns, CELLS, CELLS)
        return np.ascontiguousarray(odds.transpose(0, 2, 1, 3).reshape(rows * CELLS, columns * CELLS))

    def _look(self, halves: list[Array], box: Box) -> Region | None:
        """The plume that lies most in `box`, as seen both plain and in a mirror."""
        room, corner, extent = np.array(halves[0].shape[1::-1]), np.array(box[:2]), np.array(box[2:])
        size = np.minimum(max(extent.max() / LOOK_SHARE, _MIN_WINDOW_PX) // 8 * 8, room).astype(int)
        start = np.clip((corner + (extent - size) / 2) // 8 * 8, 0, room - size).astype(int)
        tile = _resized(halves, (*start.tolist(), *size.tolist()), (TILE_PX, TILE_PX))
        plain, mirrored = self._run([tile, cv2.flip(tile, 1)])
        smoke, origin = (plain + mirrored[..., ::-1]) / 2
        labels, cell_px = cv2.connectedComponents((smoke > _OUTLINE).astype(np.uint8))[1], size / CELLS
        x0, y0 = np.maximum((corner - start) / cell_px, 0).astype(int)
        x1, y1 = np.ceil((corner + extent - start) / cell_px).astype(int)
        votes = np.bincount(labels[y0:y1, x0:x1].ravel(), (smoke - _OUTLINE)[y0:y1, x0:x1].ravel(), 1)
        if votes.max() <= 0:
            return None
        rows, columns = np.nonzero(labels == votes.argmax())
        odds, belief = smoke[rows, columns], np.exp(origin[rows, columns] - origin.max(), dtype=float)
        score = _probability(np.sort(odds)[-_BEST_CELLS:].mean() - _EVEN_ODDS)
        centres_px = start + (np.column_stack([columns, rows]) + 0.5) * cell_px
        return Region(float(score), centres_px, cell_px, _probability(odds), belief / belief.sum())


def _probability(log_odds: Array) -> Floats32:
    return np.asarray(0.5 + 0.5 * np.tanh(log_odds / 2), np.float32)


def _grids(width: int, height: int) -> list[tuple[int, int]]:
    """Columns and rows of tiles, from the finest search to one tile for the whole picture."""
    tile_px = TILE_PX * min(max(math.sqrt(width * height / _SEARCH_TILES) / TILE_PX, 1), _MAX_SHRINK)
    grids: list[tuple[int, int]] = []
    while (1, 1) not in grids:
        grids.append((max(round(width / tile_px), 1), max(round(height / tile_px), 1)))
        tile_px *= _LEVEL_STEP
    return list(dict.fromkeys(grids))


def _resized(halves: list[Array], window: tuple[int, ...], size: tuple[int, int]) -> Array:
    """From the smallest copy that still has the detail."""
    shrink = math.sqrt(window[2] * window[3] / size[0] / size[1])
    level = min(max(int(math.log2(shrink) + 0.2), 0), len(halves) - 1)
    x, y, w, h = (value >> level for value in window)
    return cv2.resize(halves[level][y : y + h, x : x + w], size)


def _candidates(odds: Floats32, shape: tuple[int, ...]) -> list[_Candidate]:
    count, labels, stats, _ = cv2.connectedComponentsWithStats((odds > _CANDIDATE).astype(np.uint8))
    peaks = np.full(count, -np.inf, np.float32)
    np.maximum.at(peaks, labels[labels > 0], odds[labels > 0])
    boxes = stats[:, :4] * np.tile((shape[1] / odds.shape[1], shape[0] / odds.shape[0]), 2)
    return [
        _Candidate(peak, tuple(box)) for peak, box in zip(peaks[1:].tolist(), boxes[1:].tolist(), strict=True)
    ]


def _alike(box: Box, other: Box) -> bool:
    return min(share_inside(box, other), share_inside(other, box)) > 0.3


def _framed_badly(expected: Box, found: Box) -> bool:
    """The search may have met only a piece of the plume, or have blurred it."""
    least_px = _MIN_WINDOW_PX * LOOK_SHARE
    return not 0.6 < max(*found[2:], least_px) / max(*expected[2:], least_px) < 1.3


def _distinct(regions: list[Region]) -> list[Region]:
    """A piece of a plume gives way to the whole, which takes the better of their scores."""
    kept: list[Region] = []
    for region in sorted(regions, key=lambda region: -region.box[2] * region.box[3]):
        whole = next((i for i, k in enumerate(kept) if share_inside(region.box, k.box) > 0.6), None)
        if whole is None:
            kept.append(region)
        elif region.score > kept[whole].score:
            kept[whole] = kept[whole]._replace(score=region.score)
    return sorted(kept, key=lambda region: -region.score)
