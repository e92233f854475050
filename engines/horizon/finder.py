"""The sky in one camera's frames: where it is, and the attitude that its edge implies."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from airwatch.core.arrays import Array, Floats32
from airwatch.core.camera import Camera
from airwatch.core.geometry import rotation_from_euler
from airwatch.core.observations.base import Cue
from airwatch.core.observations.camera import Horizon
from airwatch.core.settings.detector import DetectorSettings
from airwatch.core.settings.inference import InferenceSettings
from airwatch.engines.backends import load_model
from airwatch.engines.horizon.carry import Carrier
from airwatch.engines.horizon.columns import find_skyline
from airwatch.engines.horizon.line import fit_horizon
from airwatch.engines.horizon.network import SIDE_PX, read_skyline, sky_logits, sky_mask
from airwatch.engines.horizon.sky import Skyline, grey_only, ramp, working_copy

# Further than this from level, own attitude has a say. It allows for dip, mounting and a late cue.
_NEAR_LEVEL_RAD = math.radians(6)
_ABOVE_LEVEL_LOGITS = 2.5  # enough to settle a doubt, and too little to deny a tree or a mountain


class Sky(NamedTuple):
    mask: Array  # True for sky; it spans the whole image, at a lower resolution of its own
    horizon: Horizon | None


class SkyFinder:
    """Own attitude helps the mask, but never touches the line, which is there to check the INS."""

    def __init__(self, settings: DetectorSettings, inference: InferenceSettings) -> None:
        self._by_columns = settings.horizon == "line"
        self._model = load_model("horizon", settings.horizon_model, inference)
        self._rays: tuple[Camera, Floats32] | None = None
        self._carrier = Carrier()
        step = np.repeat(np.array([0, 200], np.uint8), 64 * 32).reshape(64, 64)
        self.find(step, Camera.from_hfov(64, 64, 24), Cue())

    def find(self, image: Array, camera: Camera, cue: Cue, t_ns: int | None = None) -> Sky:
        """`image` is grey or BGR, at any depth and gain. With its time, earlier frames steady the line."""
        quarters = round(-camera.mount_rad[0] / (math.pi / 2)) % 4  # for a camera on its side or its back
        unturned = working_copy(image)
        small = _turned(unturned, quarters)
        logits = sky_logits(small, self._model)
        if self._by_columns:
            skyline, logits = _weigh_together(find_skyline(small, logits), logits)
        else:
            skyline = read_skyline(logits)
        points = skyline.points
        for _ in range(quarters):
            points = np.column_stack([1 - points[:, 1], points[:, 0]])
        # A sliver at the picture's edge is as likely to be glow or a roof as a horizon.
        share = int(np.count_nonzero(logits > 0)) / logits.size
        certainty = skyline.certainty * ramp(min(share, 1 - share), 0.03, 0.09)
        # The sun shapes a daylight sky, so only a picture without colour has its glow read.
        horizon = fit_horizon(points * (camera.width, camera.height), certainty, camera, grey_only(unturned))
        if horizon and t_ns is not None:
            horizon = self._carrier.steady(t_ns, unturned, points, horizon, camera)

        own = cue.ownship
        if own is None or own.roll_rad is None or own.pitch_rad is None:
            return Sky(_turned(sky_mask(logits), -quarters), horizon)
        down = rotation_from_euler(own.roll_rad, own.pitch_rad, 0)[2].astype(np.float32)
        depths = _turned((down @ self._rays_body(camera)).reshape(logits.shape), quarters)
        limit = math.sin(min(_NEAR_LEVEL_RAD + 3 * (own.tilt_sigma_rad or 0), math.pi / 2))
        logits[depths < -limit] += _ABOVE_LEVEL_LOGITS
        return Sky(_turned(sky_mask(logits) & (depths < limit), -quarters), horizon)

    def close(self) -> None:
        self._model.close()

    def _rays_body(self, camera: Camera) -> Floats32:
        if self._rays is None or self._rays[0] != camera:
            cells = (np.indices((SIDE_PX, SIDE_PX))[::-1].reshape(2, -1).T + 0.5) / SIDE_PX
            rays = camera.directions_body(cells * (camera.width, camera.height))
            self._rays = camera, np.ascontiguousarray(rays.T, np.float32)
        return self._rays[1]


def _turned(picture: Array, quarters: int) -> Array:
    return np.ascontiguousarray(np.rot90(picture, quarters)) if quarters else picture


def _weigh_together(skyline: Skyline, logits: Floats32) -> tuple[Skyline, Floats32]:
    """An edge with no more sky above it than below is a cloud's or a field's. A true one firms up the mask."""
    sky = cv2.resize(skyline.mask.view(np.uint8), logits.shape, interpolation=cv2.INTER_NEAREST_EXACT)
    contrast = cv2.mean(logits, sky)[0] - cv2.mean(logits, 1 - sky)[0]
    certainty = skyline.certainty * ramp(contrast, 1.5, 4.5)
    firmer = logits + (sky - np.float32(0.5)) * np.float32(2 * certainty)
    return skyline._replace(certainty=certainty), np.asarray(firmer, np.float32)
