"""The smoke engine: one colour frame in; its plumes, with their origins and the wind, out."""

from collections import Counter

import cv2
import numpy as np

from airwatch.core.arrays import Array, Floats, Floats32
from airwatch.core.camera import Camera, Lens
from airwatch.core.clock import SECOND
from airwatch.core.geometry import as_vector
from airwatch.core.messages.base import Box
from airwatch.core.observations.base import Cue
from airwatch.core.observations.smoke import Plume, SmokeObservation
from airwatch.core.samples import Sample
from airwatch.core.settings.inference import InferenceSettings
from airwatch.core.settings.smoke import SmokeSettings
from airwatch.engines.base import Engine
from airwatch.engines.imaging.blindness import NO_SCENE, pixel_noise
from airwatch.engines.imaging.motion import attitude_at
from airwatch.engines.smoke.regions import Detector, Region
from airwatch.engines.smoke.shape import measure_shape
from airwatch.engines.smoke.wind import judge_wind
from airwatch.engines.visible.blindness import no_light
from airwatch.engines.visible.contrast import colour_pyramid

MAX_PLUMES = 8

_MIN_SIDE_PX = 48
_GLANCE_PX = 512
_EDGE_GREYS = 3.0
_STATIC_SHARE = (
    1.0  # of a pixel's noise. Once shrunk, static has edges of half that, and real scenes of twice
)
_FROZEN_NS = SECOND // 5
_MEMORY_NS, _PARALLAX_RAD = 3 * SECOND, 0.005


class SmokeEngine(Engine):
    def __init__(self, settings: SmokeSettings, inference: InferenceSettings) -> None:
        self._lens, self._on_gimbal = Lens(settings), settings.gimbal is not None
        self._detector = _open_detector(settings, inference)
        self._detector.find(np.zeros((64, 64, 3), np.uint8))
        self.backend = self._detector.backend
        self.heat: Floats32 | None = None  # of the last frame, for drawing
        self._counters = Counter[str](blind_frames=0, candidates_dropped=0)
        self._glance: Array = np.empty(0)
        self._changed_ns = 0
        self._last: tuple[int, Floats, tuple[float, float]] | None = (
            None  # the best plume's direction and size
        )

    def observe(self, sample: Sample, cue: Cue) -> SmokeObservation:
        self.heat = None
        if reason := self._blindness(sample):
            self._counters["blind_frames"] += 1
            return SmokeObservation(
                t_ns=sample.t_ns,
                frame=sample.seq,
                state="blind",
                reason=reason,
                counters=dict(self._counters),
            )
        camera = self._lens.camera(*sample.data.shape[1::-1])
        # A gimbal's angles are known only to fusion.
        attitude = None if self._on_gimbal else attitude_at(cue.ownship, sample.t_ns)
        expected = self._expected(sample.t_ns, camera, attitude)
        regions, self.heat, dropped = self._detector.find(sample.data, expected)
        dropped += len(regions[MAX_PLUMES:])
        self._counters["candidates_dropped"] += dropped
        if regions and attitude is not None:
            x, y, w, h = regions[0].box
            self._last = sample.t_ns, attitude @ camera.directions_body((x + w / 2, y + h / 2))[0], (w, h)
        crowded = dropped and not regions
        return SmokeObservation(
            t_ns=sample.t_ns,
            frame=sample.seq,
            state="degraded" if crowded else "ok",
            reason="more places resemble smoke than can be examined" if crowded else None,
            counters=dict(self._counters),
            camera=camera,
            plumes=[describe(region, camera, attitude) for region in regions[:MAX_PLUMES]],
        )

    def close(self) -> None:
        self._detector.close()

    def _expected(self, t_ns: int, camera: Camera, attitude: Floats | None) -> list[Box]:
        """The search is coarser than the close look, and often loses a faint plume that the look would keep."""
        if self._last is None or attitude is None or not 0 < t_ns - self._last[0] <= _MEMORY_NS:
            return []
        _, direction_ned, (w, h) = self._last
        x, y = camera.pixels(direction_ned @ attitude)[0].tolist()
        w, h = (side + _PARALLAX_RAD * camera.fx for side in (w, h))
        return [(x - w / 2, y - h / 2, w, h)] if 0 < x < camera.width and 0 < y < camera.height else []

    def _blindness(self, sample: Sample) -> str | None:
        image = sample.data
        if min(image.shape[:2]) < _MIN_SIDE_PX:
            return f"the picture is under {_MIN_SIDE_PX} pixels on a side"
        size = (min(image.shape[1], _GLANCE_PX), min(image.shape[0], _GLANCE_PX))
        before, self._glance = self._glance, cv2.resize(image, size, interpolation=cv2.INTER_NEAREST)
        if not np.array_equal(before, self._glance):
            self._changed_ns = sample.t_ns
        pyramid = colour_pyramid(self._glance)
        if reason := no_light(pyramid):
            return reason
        least_greys = max(_EDGE_GREYS, _STATIC_SHARE * pixel_noise(image))
        if cv2.norm(pyramid[3], cv2.blur(pyramid[3], (3, 3)), cv2.NORM_INF) <= least_greys:
            return NO_SCENE
        return "the picture is frozen" if sample.t_ns - self._changed_ns > _FROZEN_NS else None


def _open_detector(settings: SmokeSettings, inference: InferenceSettings) -> Detector:
    if settings.method == "radhog":
        from airwatch.engines.smoke.radhog import RadHogDetector

        return RadHogDetector(settings.model, settings.min_score)
    from airwatch.engines.smoke.network import NetworkDetector

    return NetworkDetector(settings.model, inference, settings.min_score)


def describe(region: Region, camera: Camera, ned_from_body: Floats | None) -> Plume:
    shape, (x, y, w, h) = measure_shape(region), region.box
    rays = camera.directions_body([shape.origin, shape.tip, *shape.sides])
    origin, tip, left, right = map(as_vector, rays)
    (origin_x, origin_y), (tip_x, tip_y) = np.round([shape.origin, shape.tip], 1).tolist()
    return Plume(
        box=(x, y, w, h),
        score=round(region.score, 4),
        origin_px=(origin_x, origin_y),
        tip_px=(tip_x, tip_y),
        origin_body=origin,
        tip_body=tip,
        sides_body=(left, right),
        sigma_rad=shape.origin_sigma / camera.fx,
        axis_sigma_rad=shape.axis_sigma_rad,
        origin_confidence=shape.origin_confidence,
        elongation=shape.elongation,
        wind=judge_wind(shape, None if ned_from_body is None else rays[:2] @ ned_from_body.T),
        clipped=bool(min(x, y, camera.width - x - w, camera.height - y - h) < 1.5 * region.cell_px.max()),
    )
