"""Accuracy: against labelled lines, and as the change that a known turn of the camera should make."""

import math
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack, closing
from itertools import islice
from pathlib import Path

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from airwatch.core.arrays import Array
from airwatch.core.camera import Camera
from airwatch.core.errors import InputError
from airwatch.core.geometry import euler_from_rotation, rotation_from_euler
from airwatch.core.observations.camera import Horizon
from airwatch.drivers.images import read_frames
from airwatch.engines.horizon.finder import SkyFinder
from airwatch.lab.horizon.stills import holds_stills, read_stills
from airwatch.lab.horizon.turns import Turned, fits, largest_window, turn
from airwatch.lab.horizon.viewing import Method, camera_of, full_mask, look, open_finder
from airwatch.lab.offline import image_inputs
from airwatch.lab.progress import progress
from airwatch.lab.tables import read_table

_MAX_ROLL_RAD, _MAX_PITCH_RAD = math.radians(30), math.radians(2)
_FRAMES = (0, 181, 3)  # start, stop and step
_STILLS = slice(0, 41, 20)  # of those
_TURNS_PER_FRAME = 8
_LEAST_IN_VIEW = 0.6  # of a turned view's width; with less horizon than this, the turn is not scored
_VIDEO_TURNS = 2  # of each clip
_TURN_STARTS_S, _TURN_ENDS_S = 3.0, 4.0  # the frames after that are scored

Samples = dict[str, list[float]]


class _Scene(Struct):
    clip: str
    ground: str


def evaluate(
    folder: Path, methods: Sequence[Method], model: Path | None, flights: list[str] | None
) -> dict[str, float]:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder; give one of labelled pictures or of clips.")
    if flights and not holds_stills(folder):
        raise InputError(f"{folder} has no labels.csv beside images/, so no flights; leave --flights out.")
    with ExitStack() as held:
        finders = {method: held.enter_context(closing(open_finder(method, model))) for method in methods}
        samples = (
            _score_stills(folder, flights, finders) if holds_stills(folder) else _score_clips(folder, finders)
        )
    return {name: _summary(name, values) for name, values in sorted(samples.items())}


def _summary(name: str, values: list[float]) -> float:
    if name.endswith(("pictures", "turns")):
        return len(values)
    if "_rms_" in name:
        return round(math.sqrt(np.mean(np.square(values))), 4)
    return round(float(np.median(np.abs(values)) if "_median_" in name else np.mean(values)), 4)


def _score_stills(folder: Path, flights: list[str] | None, finders: dict[Method, SkyFinder]) -> Samples:
    samples: Samples = defaultdict(list)
    for still in progress(read_stills(folder, flights), "Scoring"):
        image = still.picture(folder)
        samples["pictures"].append(1)
        for method, finder in finders.items():
            sky = look(finder, image)
            samples[f"{method}_found"].append(sky.horizon is not None)
            if line := sky.horizon:
                error_px = (line.slope - still.slope) * image.shape[1] / 2 + line.intercept - still.intercept
                samples[f"{method}_mean_error_px"].append(abs(error_px))
                error_rad = math.atan(line.slope) - math.atan(still.slope)
                samples[f"{method}_mean_error_deg"].append(abs(math.degrees(error_rad)))
        if still.mask_path(folder).exists():
            truth = still.sky(folder)
            marked = full_mask(sky, truth.shape)
            samples["sky_iou"].append(((marked & truth).sum() + 1) / ((marked | truth).sum() + 1))
    return samples


def _score_clips(folder: Path, finders: dict[Method, SkyFinder]) -> Samples:
    table = next(
        (p for p in (folder / "scenes.csv", folder.resolve().parent / "scenes.csv") if p.exists()), None
    )
    grounds = {Path(row.clip).stem: row.ground for row in read_table(table, _Scene)} if table else {}
    samples: Samples = defaultdict(list)
    rng = np.random.default_rng(0)
    for path in progress(image_inputs([folder]), "Scoring"):
        ground = grounds.get(path.stem, "level")
        # A clip's scene is known for its first frame, and a camera may pan away from it.
        clip = list(islice(read_frames(path, 1), *_FRAMES if ground == "level" else (1,)))
        for index, (_, image) in enumerate(clip[_STILLS]):
            limits = np.array([_MAX_ROLL_RAD, _MAX_PITCH_RAD])
            angles = rng.uniform(-limits, limits, (_TURNS_PER_FRAME if ground == "level" else 0, 2))
            views = [turn(image, camera_of(image), roll, pitch) for roll, pitch in angles]
            for method, finder in finders.items():
                if index == 0:
                    sky = look(finder, image)
                    samples[f"{method}_found_where_{ground}"].append(sky.horizon is not None)
                    if ground == "level" and sky.horizon:
                        _score_video(finder, clip, sky.horizon, views, method, samples)
                _score_turns(finder, image, views, method, samples)
            if index == 0 and ground == "none":
                samples["sky_share_where_none"].append(sky.mask.mean())
    return samples


def _score_turns(finder: SkyFinder, image: Array, views: list[Turned], method: str, samples: Samples) -> None:
    """Against two unturned estimates: from the whole frame, and from the stretch of skyline that stays in view."""
    whole, camera = look(finder, image).horizon, camera_of(image)
    if whole is None:
        return
    for view in views:
        columns = view.columns_in_view(whole, camera)
        if len(columns) < _LEAST_IN_VIEW * view.camera.width:
            continue
        seen = look(finder, view.image, view.camera).horizon
        part = replace(camera, width=len(columns), cx=camera.cx - columns.start)
        stretch = look(finder, image[:, columns.start : columns.stop], part)
        samples[f"{method}_turns"].append(1)
        samples[f"{method}_turns_found"].append(seen is not None)
        for name, unturned in (("whole", whole), ("stretch", stretch.horizon)):
            if seen and unturned:
                errors = _note_errors(seen, view.attitude(unturned), f"{method}_{name}", samples)
                if name == "whole":
                    sigma_deg = math.degrees(seen.sigma_rad)
                    samples[f"{method}_sigma_median_deg"].append(sigma_deg)
                    samples[f"{method}_beyond_3_sigma"].append(np.abs(errors).max() > 3 * sigma_deg)


def _score_video(
    finder: SkyFinder,
    clip: list[tuple[float, Array]],
    whole: Horizon,
    views: list[Turned],
    method: str,
    samples: Samples,
) -> None:
    """One window turns to a view's angles while the clip plays, against the same window left unturned."""
    if clip[-1][0] < _TURN_ENDS_S:
        return
    camera, times_s = camera_of(clip[0][1]), [t_s for t_s, _ in clip]
    shares = np.interp(times_s, (_TURN_STARTS_S, _TURN_ENDS_S), (0, 1))[:, None]
    scored = [v for v in views if len(v.columns_in_view(whole, camera)) >= _LEAST_IN_VIEW * v.camera.width]
    for view in scored[:_VIDEO_TURNS]:
        # Unturned, a central window would miss a low horizon, so it rests as near to that as it fits.
        pitches = np.linspace(-whole.pitch_rad, 0, 20).tolist()
        rest = np.array([0, next((p for p in pitches if fits(camera, view.camera, 0, p)), 0)])
        path = rest + shares * (euler_from_rotation(view.old_from_new)[:2] - rest)
        window = largest_window(camera, np.unique(path, axis=0).tolist())
        unturned, turned = (
            _watch(finder, clip, window, angles) for angles in (np.tile(rest, (len(clip), 1)), path)
        )
        change = view._replace(old_from_new=rotation_from_euler(0, rest[1], 0).T @ view.old_from_new)
        for (name, before), (_, after) in zip(unturned, turned, strict=True):
            if name == "video":
                samples[f"{method}_video_turns"].append(1)
                samples[f"{method}_video_found"].append(bool(before and after))
            if before and after:
                _note_errors(after, change.attitude(before), f"{method}_{name}", samples)


def _watch(
    finder: SkyFinder, clip: list[tuple[float, Array]], window: Camera, angles: Array
) -> list[tuple[str, Horizon | None]]:
    """The lines after the turn, as part of the video, and some of them from their frame alone."""
    lines = []
    for index, ((t_s, image), (roll, pitch)) in enumerate(zip(clip, angles.tolist(), strict=True)):
        seen = turn(image, camera_of(image), roll, pitch, window).image
        line = look(finder, seen, window, t_s).horizon
        if t_s >= _TURN_ENDS_S:
            lines.append(("video", line))
            if index % 4 == 0:
                lines.append(("video_alone", look(finder, seen, window).horizon))
    return lines


def _note_errors(seen: Horizon, expected: tuple[float, float], name: str, samples: Samples) -> Array:
    errors = np.degrees(np.subtract((seen.roll_rad, seen.pitch_rad), expected))
    samples[f"{name}_roll_rms_deg"].append(errors[0])
    samples[f"{name}_pitch_rms_deg"].append(errors[1])
    samples[f"{name}_roll_median_deg"].append(errors[0])
    return np.asarray(errors)
