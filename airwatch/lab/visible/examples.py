"""The crops that the network learns from: those that a search would cut, and those that a lock would."""

import numpy as np
from numpy.random import Generator

from airwatch.core.arrays import Array, Floats, Floats32
from airwatch.drivers.images import read_frames, to_colour
from airwatch.engines.imaging.candidates import CLASSES, OFFSET_UNIT_PX
from airwatch.engines.imaging.hotspots import find_hotspots
from airwatch.engines.visible.contrast import SIZE_BONUS, ColourPyramid, colour_pyramid, contrast_pyramid
from airwatch.engines.visible.crops import CROP_SHAPE, FITTED_PX, MIN_SCALE, REACH_PX, cut_crops, probes_at
from airwatch.lab.imaging.examples import CROP_UNIT, Frame, clip_shares
from airwatch.lab.labels import Clip
from airwatch.lab.progress import progress
from airwatch.lab.visible.objects import Cutout, any_flyer, tighten
from airwatch.lab.visible.scenes import Scenes, Target

_FRAMES_PER_CLIP = 30
_SCENES, _FLYERS = 32_000, 14_000
_DRAWN_SHARE = 0.55
_PROPOSED = 32
_FOUND, _SALIENT_NEGATIVES, _OTHER_NEGATIVES, _BLIND_PROBES = 3, 8, 4, 1
_MAX_PER_SCENE = 30
_LEADER_PX = 16  # drones this large get more views, for their width must be read well
_LARGEST_PX, _PART_PX = 56, 90  # of a crop: an object this large is still found, and at this it is not


def make_examples(
    clips: list[Clip], photographs: list[Array], effort: float, rng: Generator
) -> tuple[Array, Floats32]:
    """Crops with their colours last, and for each a row of: present, centre offset, log size, class or -1,
    and log width or NaN."""
    cutouts: list[Cutout] = []
    footage = [sample_frames(clip, cutouts) for clip in progress(clips, "Reading")]
    flyers = [any_flyer(rng) for _ in range(max(int(_FLYERS * effort), 8))]
    maker, count = Scenes(cutouts, flyers, photographs, effort, rng), 0
    scenes = max(int(_SCENES * effort), 20)
    crops = np.empty((scenes * _MAX_PER_SCENE, *CROP_SHAPE[1:], CROP_SHAPE[0]), np.int8)
    rows, batch = np.empty((len(crops), 7), np.float32), np.empty((_MAX_PER_SCENE, *CROP_SHAPE), np.float32)
    for index in progress(rng.choice(len(footage), scenes, p=clip_shares(footage)).tolist(), "Making scenes"):
        frame = footage[index][rng.integers(len(footage[index]))]
        image, targets = maker.drawn() if rng.random() < _DRAWN_SHARE else maker.from_frame(*frame)
        pyramid = colour_pyramid(image)
        probes, answers = _choose(pyramid, targets, rng)
        cut_crops(pyramid, probes, batch)
        end = count + len(probes)
        crops[count:end] = np.rint(batch[: len(probes)] * CROP_UNIT).astype(np.int8).transpose(0, 2, 3, 1)
        rows[count:end], count = answers, end
    return crops[:count], rows[:count]


def sample_frames(clip: Clip, cutouts: list[Cutout]) -> list[Frame]:
    """With tight labels. Objects that come away cleanly join `cutouts`."""
    frames, step = list[Frame](), max(max(clip.labels, default=0) // _FRAMES_PER_CLIP, 1)
    for index, (_, image) in enumerate(read_frames(clip.path, 1)):
        if index % step == 0 and len(frames) < 2 * _FRAMES_PER_CLIP:
            image = to_colour(image)
            found = [tighten(image, label) for label in clip.labels.get(index, [])]
            cutouts += [cutout for _, cutout in found if cutout]
            frames.append((image, [label for label, _ in found]))
    return frames


def _choose(pyramid: ColourPyramid, targets: list[Target], rng: Generator) -> tuple[Floats, Floats]:
    size = np.array(pyramid[0].shape[1::-1])
    proposed = probes_at(find_hotspots(contrast_pyramid(pyramid), _PROPOSED, size_bonus=SIZE_BONUS))
    # A second look is cut to fit what the first one believed, which may have been background.
    again = rng.random(len(proposed)) < 0.4
    proposed[again] = _jittered(proposed[again], 2.0, 0.5, rng)
    known = np.array([t[:5] for t in targets]).reshape(-1, 5)
    widths_px = np.where(np.isnan(known[:, 4]), 1.15 * known[:, 2:4].max(axis=1, initial=0), known[:, 4])
    fitted = np.column_stack([known[:, :2], widths_px / FITTED_PX])
    leaders = fitted[np.array([t.name == "drone" and t.width_px > _LEADER_PX for t in targets], bool)]
    fitted = fitted[((known[:, :2] >= 0) & (known[:, :2] < size)).all(axis=1)]
    blind = np.column_stack(
        [rng.random((_BLIND_PROBES, 2)) * size, np.exp2(rng.uniform(-1, 2.5, _BLIND_PROBES))]
    )
    aimed = [
        _jittered(np.vstack([fitted, leaders, leaders]), 1.2, 0.33, rng),
        _jittered(fitted, 9.0, 0.35, rng)[:2],
        blind,
    ]
    probes = np.vstack([proposed, *aimed])
    answers = _answers(probes, known, targets)
    present = answers[: len(proposed), 0]
    negatives = np.flatnonzero(present == 0)
    rows = np.concatenate(
        [
            np.flatnonzero(present == 1)[:_FOUND],
            negatives[:_SALIENT_NEGATIVES],
            rng.permutation(negatives[_SALIENT_NEGATIVES:])[:_OTHER_NEGATIVES],
            len(proposed) + np.flatnonzero(answers[len(proposed) :, 0] >= 0),
        ]
    )[:_MAX_PER_SCENE]
    return probes[rows], answers[rows]


def _jittered(probes: Floats, shift_px: float, octaves: float, rng: Generator) -> Floats:
    scales = np.maximum(probes[:, 2] * np.exp2(rng.normal(0, octaves, len(probes))), MIN_SCALE)
    return np.column_stack(
        [probes[:, :2] + rng.normal(0, shift_px, (len(probes), 2)) * scales[:, None], scales]
    )


def _answers(probes: Floats, known: Floats, targets: list[Target]) -> Floats:
    """What the network should say of each probe. `present` is -1 where either answer would do."""
    answers = np.tile([0, 0, 0, 0, 0, -1, np.nan], (len(probes), 1))
    if not targets:
        return answers
    scales = probes[:, None, 2:]
    offsets, sizes = (known[:, :2] - probes[:, None, :2]) / scales, known[:, 2:4] / scales
    distance, size = np.abs(offsets).max(axis=2), sizes.max(axis=2)
    touching = (np.abs(offsets) < sizes / 2 + 2).all(axis=2)
    answers[((touching | (distance < REACH_PX + 4)) & (size < _PART_PX)).any(axis=1), 0] = -1
    fits = (size < _LARGEST_PX) & ((size > 7) | (scales[..., 0] < 0.8))
    misfit = np.where(fits & (distance < np.maximum(REACH_PX, 0.45 * size * touching)), distance, np.inf)
    for row in np.flatnonzero(np.isfinite(misfit.min(axis=1))):
        k = misfit[row].argmin()
        kind = CLASSES.index(targets[k].name) if targets[k].name in CLASSES else -1
        log_width = np.log(known[k, 4] / probes[row, 2] / FITTED_PX)
        answers[row] = (
            1,
            *offsets[row, k] / OFFSET_UNIT_PX,
            *np.log(sizes[row, k] / FITTED_PX),
            kind,
            log_width,
        )
    return answers
