"""Score the thermal detector on a labelled folder."""

from collections import defaultdict
from pathlib import Path

from airwatch.core.observations.camera import CameraObservation
from airwatch.core.settings.thermal import ThermalSettings
from airwatch.lab.labels import read_clips
from airwatch.lab.offline import NOMINAL_HFOV_DEG, observe_file, source_of
from airwatch.lab.progress import progress
from airwatch.lab.scoring import Tally


def evaluate(folder: Path, model: Path | None) -> dict[str, float | None]:
    total, bins = Tally(), defaultdict[str | None, Tally](Tally)
    for clip in progress(read_clips(folder), "Scoring"):
        settings = ThermalSettings(source=source_of(clip.path), hfov_deg=NOMINAL_HFOV_DEG, model=model)
        for _, seen in observe_file(settings, CameraObservation):
            for tally in (total, bins[clip.distance_bin]):
                tally.add(
                    [d.box for d in seen.detections], [label.box for label in clip.labels.get(seen.frame, [])]
                )
    return total.scores() | {
        f"recall_{name}": tally.scores()["recall"] for name, tally in bins.items() if name
    }
