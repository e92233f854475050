"""The engine of depth cameras and LIDARs: a sample in, located drones and the searched volume out."""

from abc import abstractmethod
from typing import Literal

import numpy as np

from airwatch.core.arrays import Array, Floats, Floats32
from airwatch.core.geometry import as_vector, ned_from_body, rotation_from_euler
from airwatch.core.messages.base import Box
from airwatch.core.messages.detections import Point
from airwatch.core.observations.base import Cue
from airwatch.core.observations.points import Volume
from airwatch.core.observations.ranging import RangeObservation, Sighting
from airwatch.core.ranging import FLIP, NEAREST_MATCH_M, DepthLens, new_depth_sample, split_depth_sample
from airwatch.core.samples import Sample
from airwatch.core.settings.depth import DepthSettings, LidarSettings
from airwatch.core.settings.inference import InferenceSettings
from airwatch.engines.backends import load_model
from airwatch.engines.base import Engine
from airwatch.engines.depth.finder import Drone, find_drones
from airwatch.engines.depth.image import NO_MEASUREMENT, OUT_OF_VIEW, RangeImage
from airwatch.engines.depth.locate import covariance_m2
from airwatch.engines.depth.maps import DepthImage, from_depth_map
from airwatch.engines.depth.scans import ScanImage, from_scan
from airwatch.engines.depth.volumes import ScanField, Sector, map_sector

_State = Literal["ok", "degraded", "blind"]

_EVIDENCE = 0.002  # the share of cells with a measurement that shows a sensor to be working
_IMPLAUSIBLE_M = np.float32(300)  # for the nearest thing that a sensor measures
_MOST_WILD = 0.1  # random bits give 0.4


class RangeEngine[T: RangeImage](Engine):
    def __init__(
        self, settings: DepthSettings | LidarSettings, inference: InferenceSettings, example: Array
    ) -> None:
        self._settings, self._nearest_m = settings, settings.airframe_m
        self._model = load_model("depth", settings.model, inference)
        self.backend = self._model.backend
        self._mount_rad = as_vector(np.radians([settings.roll_deg, settings.pitch_deg, settings.yaw_deg]))
        self._body_from_sensor = rotation_from_euler(*self._mount_rad)
        self._previous: Array | None = None
        self._counters = dict.fromkeys(("islands_unverified", "seeds_skipped"), 0.0)
        find_drones(self._image(example, Cue()), self._model, 0.0)

    @abstractmethod
    def _image(self, data: Floats32, cue: Cue) -> T: ...

    @abstractmethod
    def _sector(self, data: Floats32, image: T) -> Sector: ...

    @abstractmethod
    def _as_sensed(self, image: T, drone: Drone) -> Sighting: ...

    def observe(self, sample: Sample, cue: Cue) -> RangeObservation:
        image = self._image(sample.data, cue)
        state, reason = self._judge(sample.data, image)
        if state == "blind":
            return RangeObservation(
                t_ns=sample.t_ns, frame=sample.seq, state=state, reason=reason, counters=dict(self._counters)
            )
        found = find_drones(image, self._model, self._settings.min_score, self._settings.locate)
        self._counters["islands_unverified"] += found.unverified
        self._counters["seeds_skipped"] += found.seeds_skipped
        if found.drones:  # nothing shows better that it works
            state, reason = "ok", None
        if not found.complete or _is_noise(image):
            state, reason = "degraded", "too much clutter to examine it all, so a drone may be missed"
        sector = self._sector(sample.data, image)
        return RangeObservation(
            t_ns=sample.t_ns,
            frame=sample.seq,
            state=state,
            reason=reason,
            counters=dict(self._counters),
            volume=Volume(
                range_m=image.useful_m,
                min_range_m=self._nearest_m,
                mount_rad=self._mount_rad,
                **sector._asdict(),
            ),
            points=[self._point(image, drone) for drone in found.drones],
            sightings=[self._as_sensed(image, drone) for drone in found.drones],
        )

    def close(self) -> None:
        self._model.close()

    def _judge(self, data: Floats32, image: T) -> tuple[_State, str | None]:
        """Open sky and a covered sensor both give no measurement. Only measurements tell them apart."""
        previous, self._previous = self._previous, data.view(np.uint32)  # as bits, in which NaN equals NaN
        some = image.metres[::2, ::3]
        share = np.count_nonzero(_measured(some, NO_MEASUREMENT)) / max(some.size, 1)
        self._counters["measured_share"] = round(float(share), 4)
        if _wild_share(data) > _MOST_WILD:
            return "blind", "its values are not distances: damaged, or not 32-bit floats"
        if not _measured(some, _IMPLAUSIBLE_M).any() and not _measured(image.metres, _IMPLAUSIBLE_M).any():
            if _measured(image.metres, NO_MEASUREMENT).any():
                return "blind", f"everything is over {_IMPLAUSIBLE_M:.0f} m away: the unit must be metres"
            if (image.metres == OUT_OF_VIEW).any():
                return "blind", "everything is within `airframe_m`: covered, or in too small a unit"
            return "blind", "no measurement at all: covered, failed, or facing only open sky"
        if previous is not None and _same_bits(previous, self._previous):
            return "blind", "frozen: the same sample again"
        if share < _EVIDENCE:
            return "degraded", "almost no measurement: covered, or facing open sky"
        return "ok", None

    def _point(self, image: T, drone: Drone) -> Point:
        turn = self._body_from_sensor
        forward, right, down = map(
            as_vector, turn @ covariance_m2(image, drone.position_m, drone.width_m) @ turn.T
        )
        return Point(
            position_body_m=as_vector(turn @ drone.position_m),
            covariance_m2=(forward, right, down),
            score=drone.score,
            size_m=drone.width_m,
            label="drone",
        )


class DepthEngine(RangeEngine[DepthImage]):
    def __init__(self, settings: DepthSettings, inference: InferenceSettings) -> None:
        example, depth_m = new_depth_sample(48, 64, DepthLens(100, 100, 32, 24, 0.5))
        depth_m[...] = np.nan
        depth_m[20:24, 28:38] = 5
        super().__init__(settings, inference, example)
        if settings.calibration:
            self._nearest_m = max(self._nearest_m, NEAREST_MATCH_M)

    def _image(self, data: Floats32, cue: Cue) -> DepthImage:
        return from_depth_map(*split_depth_sample(data), self._settings.airframe_m)

    def _sector(self, data: Floats32, image: DepthImage) -> Sector:
        return map_sector(image)

    def _as_sensed(self, image: DepthImage, drone: Drone) -> Sighting:
        return Sighting(
            box=_box(drone.edges * image.stride), position_m=as_vector(drone.position_m[[1, 2, 0]])
        )


class LidarEngine(RangeEngine[ScanImage]):
    def __init__(self, settings: LidarSettings, inference: InferenceSettings) -> None:
        self._field = ScanField(settings.airframe_m)
        example = np.array([(15, 0.05 * y, 0.1 * z, 0) for y in range(9) for z in range(2)], np.float32)
        super().__init__(settings, inference, example)

    def _image(self, data: Floats32, cue: Cue) -> ScanImage:
        motion_body = np.zeros((2, 3))
        if own := cue.ownship:
            motion_body[0] = own.rate_body_radps or 0
            if own.velocity_ned_mps and (attitude := ned_from_body(own)) is not None:
                motion_body[1] = own.velocity_ned_mps @ attitude
        return from_scan(data, self._settings.airframe_m, motion_body @ self._body_from_sensor * FLIP)

    def _sector(self, data: Floats32, image: ScanImage) -> Sector:
        return self._field.sector(data, image)

    def _as_sensed(self, image: ScanImage, drone: Drone) -> Sighting:
        return Sighting(box=_box(drone.edges), position_m=as_vector(drone.position_m * FLIP))


def _measured(metres: Floats32, within_m: np.float32) -> Array:
    return (metres > OUT_OF_VIEW) & (metres < within_m)


def _is_noise(image: RangeImage) -> bool:
    """Most neighbours lie at unrelated ranges, so that no drone could stand apart from them."""
    left, right = image.metres[::8, :-1:3], image.metres[::8, 1::3]
    pairs = _measured(left, NO_MEASUREMENT) & _measured(right, NO_MEASUREMENT)
    unrelated = np.count_nonzero(pairs & (abs(left - right) > 0.25 * left))
    return bool(unrelated > max(np.count_nonzero(pairs) / 2, 50))


def _wild_share(data: Floats32) -> float:
    """Of values that are beyond any range, yet short of the largest floats, which may mark no measurement."""
    some = np.abs(data.ravel()[:: data.size // 1000 | 1])
    return np.count_nonzero((some > 1e7) & (some < 1e37)) / max(some.size, 1)


def _same_bits(a: Array, b: Array) -> bool:
    return a.shape == b.shape and np.array_equal(a[::16], b[::16]) and np.array_equal(a, b)


def _box(edges: Floats) -> Box:
    left, top, right, bottom = edges.tolist()
    return round(left, 1), round(top, 1), round(right - left, 1), round(bottom - top, 1)
