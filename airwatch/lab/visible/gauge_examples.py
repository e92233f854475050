"""The views that the leader's network learns from: near flyers, a little off centre and size, and clutter."""

import math

import numpy as np
from numpy.random import Generator

from airwatch.core.arrays import Array, Floats32
from airwatch.engines.imaging.hotspots import find_hotspots
from airwatch.engines.visible.contrast import SIZE_BONUS, ColourPyramid, colour_pyramid, contrast_pyramid
from airwatch.engines.visible.crops import FITTED_PX, probes_at
from airwatch.engines.visible.gauge import SHIFT_UNIT_PX, SPAN_PX, VIEW_SHAPE, cut_view
from airwatch.lab.imaging.examples import CROP_UNIT, clip_shares
from airwatch.lab.labels import Clip
from airwatch.lab.progress import progress
from airwatch.lab.visible.examples import sample_frames
from airwatch.lab.visible.objects import Cutout, any_leader
from airwatch.lab.visible.scenes import Scenes, Target

_VIEWS, _LEADERS = 400_000, 30_000
_REAL_CUTOUTS = 0.08  # a real object has no known width, and only shows what a drone looks like
_DRAWN_SHARE = 0.8
_FAINTEST = 0.55  # a lock must last where a search would find nothing
_LEAST_PX = 11
_VIEWS_EACH, _EMPTY_VIEWS = 2, 2

_View = tuple[complex, float, tuple[float, ...]]  # its centre and expected width, and the answer


def make_views(
    clips: list[Clip], photographs: list[Array], effort: float, rng: Generator
) -> tuple[Array, Floats32]:
    """Views, and for each a row of: present, centre offset, log box size, and log width or NaN."""
    cutouts: list[Cutout] = []
    footage = [sample_frames(clip, cutouts) for clip in progress(clips, "Reading")]
    leaders = [any_leader(rng) for _ in progress(range(max(int(_LEADERS * effort), 8)), "Rendering")]
    real = [c for c in cutouts if c.name == "drone" and c.size_px[0] > 2 * _LEAST_PX]
    leaders += [real[n] for n in rng.permutation(len(real))[: int(_REAL_CUTOUTS * len(leaders))]]
    maker, shares = Scenes([], leaders, photographs, effort, rng, _FAINTEST), clip_shares(footage)
    count = max(int(_VIEWS * effort), 100)
    views, rows = np.empty((count, *VIEW_SHAPE[1:], VIEW_SHAPE[0]), np.int8), np.empty((count, 6), np.float32)
    waiting: list[_View] = []
    for n in progress(range(count), "Making views"):
        while not waiting:
            frames = footage[rng.choice(len(footage), p=shares)]
            drawn, frame = rng.random() < _DRAWN_SHARE, frames[rng.integers(len(frames))]
            image, targets = maker.drawn() if drawn else maker.from_frame(*frame)
            pyramid = colour_pyramid(image)
            waiting = _aimed(targets, image.shape, rng) + _empty(pyramid, targets, rng)
        centre, width_px, rows[n] = waiting.pop()
        views[n] = np.rint(cut_view(pyramid, centre, width_px) * CROP_UNIT)
    return views, rows


def _aimed(targets: list[Target], shape: tuple[int, ...], rng: Generator) -> list[_View]:
    """Mostly as close as a lock's prediction is, and sometimes as far out as a first sighting."""
    views: list[_View] = []
    for target in targets * _VIEWS_EACH:
        x, y, w, h, width_px, name = target
        if max(w, h) < _LEAST_PX or name == "bird" or not (0 < x < shape[1] and 0 < y < shape[0]):
            continue
        shift, zoom = (0.04, 0.12) if rng.random() < 0.7 else (0.13, 0.26)
        guess_px = (1.15 * max(w, h) if math.isnan(width_px) else width_px) * math.exp(rng.normal(0, zoom))
        offset = rng.normal(0, shift, 2)
        answer = 1, *offset * SPAN_PX / SHIFT_UNIT_PX, *np.log(np.array([w, h, width_px]) / guess_px)
        views.append((complex(x, y) - complex(*offset) * guess_px, guess_px, answer))
    return views


def _empty(pyramid: ColourPyramid, targets: list[Target], rng: Generator) -> list[_View]:
    """Whatever stands out and does not fly."""
    probes = probes_at(find_hotspots(contrast_pyramid(pyramid), 20, size_bonus=SIZE_BONUS))
    views: list[_View] = []
    for x, y, scale in rng.permutation(probes).tolist():
        width_px = max(scale * FITTED_PX, 20) * math.exp(rng.normal(0.3, 0.4))
        if all(
            abs(t.x - x) > 0.4 * (t.w + width_px) or abs(t.y - y) > 0.4 * (t.h + width_px) for t in targets
        ):
            views.append((complex(x, y), width_px, (0, 0, 0, 0, 0, math.nan)))
    return views[:_EMPTY_VIEWS]
