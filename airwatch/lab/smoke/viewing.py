"""The engine that flies, on pictures from files, and its answer drawn in."""

import math
from pathlib import Path

import cv2
import numpy as np

from airwatch.core.arrays import Array, Floats32
from airwatch.core.clock import SECOND
from airwatch.core.messages import OwnshipState
from airwatch.core.observations.base import Cue
from airwatch.core.observations.smoke import Plume, SmokeObservation
from airwatch.core.samples import Sample
from airwatch.core.settings.inference import InferenceSettings
from airwatch.core.settings.smoke import Method, SmokeSettings
from airwatch.engines.smoke.engine import SmokeEngine
from airwatch.lab.render import put_text

METHODS: tuple[Method, ...] = ("network", "radhog")
HFOV_DEG = 43.0  # the paper's lens

_INK = (255, 255, 255)
_ARROW = (0, 255, 0)


def method_of(model: Path | None) -> Method:
    return "radhog" if model and model.suffix == ".npz" else "network"


def open_engine(method: Method, model: Path | None = None, hfov_deg: float = HFOV_DEG) -> SmokeEngine:
    return SmokeEngine(
        SmokeSettings(source="files", hfov_deg=hfov_deg, method=method, model=model), InferenceSettings()
    )


def look(
    engine: SmokeEngine, image: Array, t_s: float = 0.0, frame: int = 0, pitch_deg: float | None = None
) -> SmokeObservation:
    own = (
        None
        if pitch_deg is None
        else OwnshipState(roll_rad=0.0, pitch_rad=math.radians(pitch_deg), yaw_rad=0.0)
    )
    return engine.observe(Sample(round(t_s * SECOND), image, frame), Cue(ownship=own))


def drift(plume: Plume) -> str:
    """The side to which it leans from its source."""
    return "right" if plume.tip_px[0] > plume.origin_px[0] else "left"


def draw_smoke(seen: SmokeObservation, heat: Floats32 | None, canvas: Array, zoom: float) -> None:
    """The arrow runs the plume's whole length in a strong wind, and half of it otherwise."""
    if heat is not None:
        whole = cv2.resize(heat, canvas.shape[1::-1])
        colours = cv2.applyColorMap(cv2.convertScaleAbs(whole, None, 255), cv2.COLORMAP_JET)
        cover = np.minimum(1.5 * whole, 0.4)
        canvas[:] = cv2.blendLinear(colours, canvas, cover, 1 - cover)
    thickness = 1 + max(canvas.shape) // 1200
    for plume in seen.plumes:
        x, y, w, h = (round(zoom * value) for value in plume.box)
        origin, tip = zoom * np.array([plume.origin_px, plume.tip_px])
        head = tip if plume.wind == "strong" else (origin + tip) / 2
        start, end = np.round([origin, head]).astype(int).tolist()
        cv2.rectangle(canvas, (x, y, w, h), _INK, thickness)
        cv2.circle(canvas, start, 4 * thickness, _ARROW, thickness, cv2.LINE_AA)
        cv2.arrowedLine(canvas, start, end, _ARROW, thickness + 1, cv2.LINE_AA, tipLength=0.15)
        put_text(canvas, f"{plume.score:.2f}, wind {plume.wind}", x, max(y - 5, 12), _INK)
    if seen.state != "ok":
        put_text(canvas, f"{seen.state}: {seen.reason}", 6, 16, _INK)
