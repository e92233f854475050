"""Recorded pictures, labelled by the ADS-B aircraft that fusion saw in them, as a folder to train on."""

import csv
import math
import re
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np
from msgspec.structs import replace

from airwatch.core.clock import SECOND
from airwatch.core.geometry import direction_from_angles
from airwatch.core.messages import Detection, Detections, Message, Track, Tracks
from airwatch.core.messages.base import Box
from airwatch.core.observations.camera import CameraObservation, View
from airwatch.core.recording.entries import Observed
from airwatch.core.recording.reader import Recording
from airwatch.core.recording.samples import StoredSample
from airwatch.core.settings.landing import LandingSettings
from airwatch.daemon.config import Config
from airwatch.daemon.replay import Replay
from airwatch.engines.imaging.motion import attitude_at
from airwatch.lab.progress import progress
from airwatch.outputs.base import Output

_GATE_SIGMAS = 3.0

Match = tuple[Detection, Track | None]


def export_frames(
    recording: Recording, config: Config, sensor: str, folder: Path, *, every_s: float, others: bool
) -> Counter[str]:
    """Counts the pictures that were `written`, and the rest by why they were not.

    Training takes all that has no box for empty sky. So a picture is left out if an aircraft that should show
    in it was not found, or, unless `others` are wanted, if anything else was.
    """
    counts, due_ns = Counter[str](), None
    boxes: list[tuple[str, Box, str | None, int | None, float]] = []
    classes: dict[str | None, str] = {}  # an aircraft may say what it is only after it was first seen
    # Named after the run, so that the pictures of many flights can share a folder.
    run = "".join(filter(str.isalnum, recording.flight.run_id))[:8]
    for stored, seen, view, snapshot in _pictures(recording, config, sensor):
        matches, missed = match_aircraft(seen, view, snapshot)
        classes |= {track.address: track.label for _, track in matches if track and track.label != "unknown"}
        if not any(track for _, track in matches):
            counts["with no ADS-B aircraft seen"] += 1
        elif missed:
            counts["with an aircraft that was not found"] += 1
        elif not others and not all(track for _, track in matches):
            counts["with objects that ADS-B does not explain (see --others)"] += 1
        elif due_ns is not None and stored.t_ns < due_ns:
            counts["too soon after another (see --every)"] += 1
        else:
            name, due_ns = (
                f"flight-{run}-{sensor}-{stored.seq:07d}.png",
                stored.t_ns + round(every_s * SECOND),
            )
            (folder / name).write_bytes(cv2.imencode(".png", stored.load().data)[1].tobytes())
            t_s = round((stored.t_ns - recording.start_ns) / SECOND, 3)
            for found, track in matches:
                range_m = round(track.range_m) if track and track.range_m else None
                boxes.append((name, found.box, track.address if track else None, range_m, t_s))
            counts["written"] += 1
    with (folder / "labels.csv").open("x", newline="") as file:
        table = csv.writer(file)
        table.writerow(["clip", "frame", "class", "x", "y", "w", "h", "address", "range_m", "t_s"])
        table.writerows(
            [
                name,
                0,
                classes.get(address, "unknown"),
                *(round(value, 2) for value in box),
                _plain(address),
                *rest,
            ]
            for name, box, address, *rest in boxes
        )
    return counts


def _plain(address: str | None) -> str:
    """A recording from elsewhere could hold a spreadsheet's formula here."""
    return re.sub(r"[^\w~]", "", address or "")


def match_aircraft(seen: Detections, view: View, snapshot: Tracks) -> tuple[list[Match], bool]:
    """Each detection with its aircraft, if that is beyond doubt, and whether one that should show has none."""
    attitude, camera = attitude_at(snapshot.ownship, seen.t_ns), view.camera
    if attitude is None:
        return [(found, None) for found in seen.detections], False
    ahead_s, missed = (seen.t_ns - snapshot.t_ns) / SECOND, False
    claims: list[list[Track]] = [[] for _ in seen.detections]
    for track in snapshot.tracks:
        if (
            not track.address
            or track.frame != "ned"
            or track.azimuth_rad is None
            or track.elevation_rad is None
        ):
            continue
        direction_body = attitude.T @ direction_from_angles(
            track.azimuth_rad + (track.azimuth_rate_radps or 0) * ahead_s,
            track.elevation_rad + (track.elevation_rate_radps or 0) * ahead_s,
        )
        near = [
            index
            for index, found in enumerate(seen.detections)
            if np.linalg.norm(direction_body - found.direction_body)
            < _GATE_SIGMAS * math.hypot(track.bearing_sigma_rad or 0, found.sigma_rad, camera.mount_sigma_rad)
        ]
        if track.visual == "seen" and len(near) == 1:
            claims[near[0]].append(track)
        else:
            x, y = camera.pixels(direction_body)[0]
            inside = 0 <= x < camera.width and 0 <= y < camera.height
            missed |= bool(inside and (track.visual == "seen" or (track.range_m or 0) < view.range_m))
    tracks = [claim[0] if len(claim) == 1 else None for claim in claims]
    return list(zip(seen.detections, tracks, strict=True)), missed


class _Heard(Output):
    def __init__(self) -> None:
        self.messages = deque[Message]()

    def send(self, message: Message) -> None:
        self.messages.append(message)

    def close(self) -> None:
        pass


def _pictures(
    recording: Recording, config: Config, sensor: str
) -> Iterator[tuple[StoredSample, Detections, View, Tracks]]:
    """Each with the first snapshot that used it. The file holds few of those, so fusion runs again."""
    heard, found = _Heard(), []
    fusing: tuple[StoredSample, View] | None = None
    replay = Replay(recording, replace(config, landing=LandingSettings()), [heard])  # no terrain is needed
    with closing(replay.run()) as entries:
        for entry in progress(entries, "Labelling", recording.share_read):
            while heard.messages:
                message = heard.messages.popleft()
                if isinstance(message, Detections) and fusing:
                    found.append((fusing[0], message, fusing[1]))
                elif isinstance(message, Tracks):
                    yield from ((*picture, message) for picture in found)
                    found = []
            fusing = None
            if isinstance(entry, Observed) and entry.sensor == sensor:
                seen, stored = entry.observation, replay.sample_of(entry)
                # A picture that only repeats an earlier one bears that one's time.
                if stored and isinstance(seen, CameraObservation) and seen.view and seen.t_ns == stored.t_ns:
                    fusing = stored, seen.view
