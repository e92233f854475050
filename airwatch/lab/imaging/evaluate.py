"""Score a camera's detector on footage."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from airwatch.core.camera import Camera
from airwatch.core.clock import SECOND
from airwatch.core.geometry import direction_from_angles
from airwatch.core.messages import Track
from airwatch.core.observations.camera import CameraObservation
from airwatch.core.samples import Sample
from airwatch.core.settings.detector import DetectorSettings
from airwatch.drivers.images import IMAGE_SUFFIXES, VIDEO_SUFFIXES
from airwatch.lab.imaging.footage import Shaker, erase
from airwatch.lab.imaging.watch import file_samples, watch
from airwatch.lab.labels import Clip, Label, read_clips
from airwatch.lab.offline import image_inputs
from airwatch.lab.progress import progress
from airwatch.lab.scoring import Scores, Tally, match, ratio

_MIN_TRACK_FRAMES = 30  # a track that follows an object for less is no test of its label

Setup = Callable[[Path], DetectorSettings]  # the camera that a file stands for


def score_labelled(folder: Path, setup: Setup, shaken: bool = False) -> Scores:
    total, bins, birds = Tally(), defaultdict[str | None, Tally](Tally), Counter[str]()
    for number, clip in enumerate(progress(read_clips(folder), "Scoring")):
        names = _TrackNames()
        for seen, tracks, labels in _watch_clip(
            clip, setup, Shaker(np.random.default_rng(number)) if shaken else None
        ):
            for tally in (total, bins[clip.distance_bin]):
                tally.add([d.box for d in seen.detections], [label.box for label in labels])
            if seen.view:
                names.add(tracks, labels, seen.view.camera)
        birds.update(names.outcomes(clip.distance_bin != "distant"))
    return {
        **total.scores(),
        **{f"recall_{name}": tally.scores()["recall"] for name, tally in bins.items() if name},
        "aircraft_tracks": birds["aircraft"],
        "aircraft_tracks_ever_called_bird": ratio(birds["aircraft called bird"], birds["aircraft"]),
        "near_bird_tracks": birds["bird"],
        "near_bird_tracks_called_bird": ratio(birds["bird called bird"], birds["bird"]),
    }


def score_erased(folder: Path, setup: Setup) -> Scores:
    """False alarms once the labelled objects are painted out."""
    return _score_empty([(clip.path, clip.labels) for clip in read_clips(folder)], setup)


def score_empty(folder: Path, setup: Setup) -> Scores:
    """False alarms on footage that shows nothing flying."""
    return _score_empty([(path, {}) for path in sequences(folder)], setup)


def sequences(folder: Path) -> list[Path]:
    """The videos and pictures in a folder, and each folder of pictures in it as one sequence."""
    if not folder.is_dir():
        return [folder]
    suffixes, inside = IMAGE_SUFFIXES | VIDEO_SUFFIXES, sorted(folder.iterdir())
    nested = [
        p for p in inside if p.is_dir() and any(q.suffix.lower() in IMAGE_SUFFIXES for q in p.iterdir())
    ]
    return nested + (
        image_inputs([folder]) if not nested or any(p.suffix.lower() in suffixes for p in inside) else []
    )


def _score_empty(clips: list[tuple[Path, dict[int, list[Label]]]], setup: Setup) -> Scores:
    frames = blind = alarms = false_tracks = 0
    minutes, by_clip = 0.0, Counter[str]()
    for path, labels in progress(clips, "Scoring"):
        settings, confirmed, end_ns = setup(path), set[int](), 0
        samples = (s._replace(data=erase(s.data, labels.get(s.seq, []))) for s in file_samples(settings))
        for seen, tracks in watch(settings, samples):
            frames, blind, alarms = frames + 1, blind + (seen.state == "blind"), alarms + len(seen.detections)
            confirmed |= {track.id for track in tracks}
            end_ns = seen.t_ns
        false_tracks, minutes = false_tracks + len(confirmed), minutes + end_ns / SECOND / 60
        by_clip[path.name] = len(confirmed)
    return {
        "frames": frames,
        "blind_frames": blind,
        "false_alarms_per_frame": ratio(alarms, frames),
        "minutes": round(minutes, 2),
        "false_tracks": false_tracks,
        "false_tracks_per_10_minutes": ratio(10 * false_tracks, minutes),
        "clips": len(clips),
        "clips_with_false_tracks": len(+by_clip),
    }


def _watch_clip(
    clip: Clip, setup: Setup, shaker: Shaker | None
) -> Iterator[tuple[CameraObservation, list[Track], list[Label]]]:
    settings, labels = setup(clip.path), dict(clip.labels)

    def samples() -> Iterator[Sample]:
        for sample in file_samples(settings):
            if shaker:
                image, labels[sample.seq] = shaker.shake(
                    sample.t_ns / SECOND, sample.data, labels.get(sample.seq, [])
                )
                sample = sample._replace(data=image)
            yield sample

    for seen, tracks in watch(settings, samples()):
        yield seen, tracks, labels.get(seen.frame, [])


class _TrackNames:
    """What each confirmed track of one clip followed, and whether it was ever called a bird."""

    def __init__(self) -> None:
        self._followed = defaultdict[int, Counter[str]](Counter)
        self._called_bird = set[int]()

    def add(self, tracks: list[Track], labels: list[Label], camera: Camera) -> None:
        self._called_bird |= {track.id for track in tracks if track.label == "bird"}
        directions = [direction_from_angles(t.azimuth_rad or 0.0, t.elevation_rad or 0.0) for t in tracks]
        points = [(x, y, 0.0, 0.0) for x, y in camera.pixels(directions).tolist()]
        for track, label in match(points, [label.box for label in labels]):
            self._followed[tracks[track].id]["bird" if labels[label].name == "bird" else "aircraft"] += 1

    def outcomes(self, near: bool) -> Iterator[str]:
        for number, followed in self._followed.items():
            kind, frames = followed.most_common(1)[0]
            called = number in self._called_bird
            # However brief it was, an aircraft's track that was called a bird counts against us.
            if (frames >= _MIN_TRACK_FRAMES and (near or kind == "aircraft")) or (
                called and kind == "aircraft"
            ):
                yield kind
                if called:
                    yield f"{kind} called bird"


def score_footage(trial: str, folder: Path, setup: Setup) -> Scores:
    if trial in ("labelled", "shaken"):
        return score_labelled(folder, setup, shaken=trial == "shaken")
    return {"erased": score_erased, "empty": score_empty}[trial](folder, setup)
