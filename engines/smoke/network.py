"""The default detector. One network searches the picture at several scales, then looks closely at what it found.

A glance sifts the candidates, and a close look gives the shape. Both frame a plume alike, whatever its range.
"""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from airwatch.core.arrays import Array, Floats32
from airwatch.core.messages.base import Box
from airwatch.core.settings.inference import InferenceSettings
from airwatch.engines.backends import load_model
from airwatch.engines.smoke.regions import Findings, Region, share_inside
from airwatch.engines.smoke.tiles import (
    BATCH,
    CELLS,
    LOOK_SHARE,
    SMOKE,
    SOURCE,
    TILE_PX,
    WORTH_A_LOOK,
    network_input,
)

_SEARCH_TILES = 22  # a picture is shrunk to this many, but by no more than:
_MAX_SHRINK = 2.4
_LEVEL_STEP = 2.5
_TILES_AT_1080P = 24
_GLANCES, _LOOKS = 8, 3  # a larger picture gets more
_MIN_WINDOW_PX, _THIN_SHARE = 80, 0.7
# Log odds:
_CANDIDATE, _LIKELY, _OUTLINE, _DOUBT = 0.3, 5.0, -0.3, 2.0
_SOURCE_SLACK = 0.7
_BEST_CELLS = 24
_EVEN_ODDS = 3.5  # what scores 0.5: smoke is far rarer in flight than in training


class _Candidate(NamedTuple):
    odds: float  # the log odds of its best cells
    box: Box


class NetworkDetector:
    def __init__(self, model: Path | None, inference: InferenceSettings, min_score: float) -> None:
        self._model, self._min_score = load_model("smoke", model, inference), min_score
        self.backend: str | None = self._model.backend

    def find(self, image: Array, expected: Sequence[Box] = ()) -> Findings:
        halves = [image]
        while min(halves[-1].shape[:2]) >= 2 * TILE_PX:
            halves.append(cv2.resize(halves[-1], None, fx=0.5, fy=0.5))
        maps = [self._search(halves, *grid) for grid in _grids(*image.shape[1::-1])]
        tiles = maps[0].size // CELLS**2
        more, least_score = max(tiles / _SEARCH_TILES, 1) ** 0.7, _least_score(self._min_score, tiles)
        candidates = sorted((c for odds in maps for c in _candidates(odds, image.shape)), reverse=True)
        chosen, unseen = _unlike(
            [_Candidate(0, box) for box in expected] + candidates, round(_GLANCES * more)
        )
        waiting, regions = self._glance(halves, chosen), list[Region]()
        looks = round(_LOOKS * more)
        while waiting and looks:
            first, looks = waiting.pop(0), looks - 1
            region = self._look(halves, first)
            if region and looks and _framed_badly(first.box, region.box):
                region, looks = self._look(halves, first._replace(box=region.box)), looks - 1
            if region and region.score >= least_score:
                regions.append(region)
                waiting = [c for c in waiting if share_inside(c.box, region.box) < 0.7]
        heat = np.maximum.reduce([cv2.resize(odds, maps[0].shape[::-1]) for odds in maps]) - _DOUBT
        dropped = sum(c.odds > _LIKELY for c in unseen + waiting)
        return Findings(_distinct(regions), _probability(heat), dropped)

    def close(self) -> None:
        self._model.close()

    def _run(self, tiles: list[Array]) -> Floats32:
        batch = network_input(tiles + tiles[:1] * (-len(tiles) % BATCH))
        return np.concatenate([self._model.run(batch[i : i + BATCH])[0] for i in range(0, len(batch), BATCH)])

    def _search(self, halves: list[Array], columns: int, rows: int) -> Floats32:
        whole = (0, 0, *halves[0].shape[1::-1])
        small = _resized(halves, whole, (columns * TILE_PX, rows * TILE_PX))
        tiles = [tile for strip in np.vsplit(small, rows) for tile in np.hsplit(strip, columns)]
        odds = self._run(tiles)[: len(tiles), WORTH_A_LOOK].reshape(rows, columns, CELLS, CELLS)
        return np.ascontiguousarray(odds.transpose(0, 2, 1, 3).reshape(rows * CELLS, columns * CELLS))

    def _glance(self, halves: list[Array], candidates: list[_Candidate]) -> list[_Candidate]:
        """Those that still resemble smoke from close by, best first."""
        if not candidates:
            return []
        windows = [_window(halves[0], candidate.box) for candidate in candidates]
        outputs = self._run([_resized(halves, window, (TILE_PX, TILE_PX)) for window in windows])
        regions = (_region(*seen) for seen in zip(outputs, windows, candidates, strict=False))
        passed = [_Candidate(r.score, r.box) for r in regions if r]
        least = _EVEN_ODDS + math.log(self._min_score / (1 - self._min_score)) - _DOUBT
        return sorted((candidate for candidate in passed if candidate.odds > least), reverse=True)

    def _look(self, halves: list[Array], candidate: _Candidate) -> Region | None:
        """Both plain and in a mirror. The glance is a third opinion."""
        window = _window(halves[0], candidate.box)
        tile = _resized(halves, window, (TILE_PX, TILE_PX))
        plain, mirrored = self._run([tile, cv2.flip(tile, 1)])
        region = _region((plain + mirrored[..., ::-1]) / 2, window, candidate)
        if region is None:
            return None
        odds = np.array((2 * region.score + candidate.odds) / 3 - _EVEN_ODDS)
        return region._replace(score=float(_probability(odds)))


def _least_score(min_score: float, tiles: int) -> float:
    """A larger picture holds more things that resemble smoke, and no more grenades."""
    odds = min_score / (1 - min_score) * math.pow(max(tiles / _TILES_AT_1080P, 1), 0.7)
    return odds / (1 + odds)


def _window_px(box: Box) -> float:
    """A thin plume spans more of its tile than a round one, or nothing of its texture would be left."""
    return max(math.sqrt(box[2] * box[3]) / LOOK_SHARE, max(box[2:]) / _THIN_SHARE, _MIN_WINDOW_PX)


def _window(image: Array, box: Box) -> tuple[int, ...]:
    """x, y, width and height, on multiples of 8 so that the smaller copies of the picture line up."""
    room, corner, extent = np.array(image.shape[1::-1]), np.array(box[:2]), np.array(box[2:])
    size = np.minimum(_window_px(box) // 8 * 8, room)
    start = np.clip((corner + (extent - size) / 2) // 8 * 8, 0, room - size)
    return tuple(int(value) for value in (*start, *size))


def _region(output: Floats32, window: tuple[int, ...], candidate: _Candidate) -> Region | None:
    """The plume that lies most in the candidate's box. Its score is still in log odds."""
    smoke, origin = output[SMOKE], output[SOURCE]
    start, cell_px = np.array(window[:2]), np.array(window[2:]) / CELLS
    labels, corner = (
        cv2.connectedComponents((smoke > _OUTLINE).astype(np.uint8))[1],
        candidate.box[:2] - start,
    )
    x0, y0 = np.maximum(corner / cell_px, 0).astype(int)
    x1, y1 = np.ceil((corner + candidate.box[2:]) / cell_px).astype(int)
    votes = np.bincount(labels[y0:y1, x0:x1].ravel(), (smoke - _OUTLINE)[y0:y1, x0:x1].ravel(), 1)
    if votes.max() <= 0:
        return None
    plume = labels == votes.argmax()
    # At its source a plume is thinner than a cell, and so falls out of the outline.
    beside = cv2.dilate(plume.astype(np.uint8), np.ones((5, 5))) > 0
    rows, columns = np.nonzero(plume | (beside & (origin > origin[beside].max() - _SOURCE_SLACK)))
    odds, belief = smoke[rows, columns], np.exp(origin[rows, columns] - origin.max(), dtype=float)
    centres_px = start + (np.column_stack([columns, rows]) + 0.5) * cell_px
    return Region(float(np.sort(odds)[-_BEST_CELLS:].mean()), centres_px, cell_px, belief / belief.sum())


def _unlike(candidates: list[_Candidate], count: int) -> tuple[list[_Candidate], list[_Candidate]]:
    """The first `count` that are not one thing met at two scales, and those that were not reached."""
    chosen: list[_Candidate] = []
    for index, candidate in enumerate(candidates):
        if len(chosen) == count:
            return chosen, candidates[index:]
        if not any(_alike(candidate.box, other.box) for other in chosen):
            chosen.append(candidate)
    return chosen, []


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
    np.maximum.at(peaks, labels[labels > 0].astype(int), odds[labels > 0])
    boxes = stats[:, :4] * np.tile((shape[1] / odds.shape[1], shape[0] / odds.shape[0]), 2)
    return [
        _Candidate(peak, tuple(box)) for peak, box in zip(peaks[1:].tolist(), boxes[1:].tolist(), strict=True)
    ]


def _alike(box: Box, other: Box) -> bool:
    return min(share_inside(box, other), share_inside(other, box)) > 0.3


def _framed_badly(expected: Box, found: Box) -> bool:
    """The search may have met only a piece of the plume, or have blurred it."""
    return not 0.7 < _window_px(found) / _window_px(expected) < 1.25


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
