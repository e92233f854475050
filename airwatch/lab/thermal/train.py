"""Train the thermal verifier from a labelled folder."""

from pathlib import Path

import numpy as np

from airwatch.engines.thermal.crops import CROP_SHAPE, MEASURES, NEAR_VIEWS
from airwatch.engines.thermal.verifier import BATCH
from airwatch.lab.imaging.train import BATCH_CROPS, Verifier, fit_verifier
from airwatch.lab.labels import read_clips
from airwatch.lab.networks import save_model
from airwatch.lab.thermal.examples import make_examples, make_oncoming_examples

_SCENES, _ONCOMING_SCENES = 56_000, 12_000
_STEPS = 20_000


def _network() -> Verifier:
    return Verifier(NEAR_VIEWS, CROP_SHAPE[0], (16, 32, 32, 48), 96, 96, measures=MEASURES)


def train(folder: Path, out: Path, effort: float = 1.0) -> None:
    scenes, oncoming, steps = (max(int(full * effort), 20) for full in (_SCENES, _ONCOMING_SCENES, _STEPS))
    crops, targets = map(
        np.concatenate,
        zip(
            make_examples(read_clips(folder), scenes, min(effort, 1), np.random.default_rng(0)),
            make_oncoming_examples(oncoming, min(effort, 1), np.random.default_rng(1)),
            strict=True,
        ),
    )
    save_model(
        fit_verifier(_network, crops, targets, steps, BATCH_CROPS), (BATCH, *CROP_SHAPE), "thermal", out
    )
