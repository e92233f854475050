"""Train the thermal verifier from a labelled folder."""

from pathlib import Path

import numpy as np

from airwatch.engines.thermal.crops import CROP_SHAPE
from airwatch.engines.thermal.verifier import BATCH
from airwatch.lab.imaging.train import Verifier, fit_verifier
from airwatch.lab.labels import read_clips
from airwatch.lab.networks import save_model
from airwatch.lab.thermal.examples import make_examples

_SCENES = 72_000
_STEPS = 22_000


def _network() -> Verifier:
    return Verifier(1, CROP_SHAPE[0], (16, 32, 32, 48), 96, 64)


def train(folder: Path, out: Path, effort: float = 1.0) -> None:
    scenes = max(int(_SCENES * effort), 20)
    examples = make_examples(read_clips(folder), scenes, min(effort, 1), np.random.default_rng(0))
    save_model(
        fit_verifier(_network, *examples, max(int(_STEPS * effort), 20)), (BATCH, *CROP_SHAPE), "thermal", out
    )
