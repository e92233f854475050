"""Depth cameras: which source a configuration names, and files of depth maps."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from airwatch.core.arrays import Array, Floats32, kernel
from airwatch.core.clock import SECOND
from airwatch.core.errors import InputError
from airwatch.core.ranging import DepthLens, depth_sample_bytes, new_depth_sample
from airwatch.core.samples import Sample
from airwatch.core.settings.ranging import DepthSourceSettings
from airwatch.drivers.base import PeekedFile, Source, is_device
from airwatch.drivers.images import (
    IMAGE_SUFFIXES,
    MAX_PIXELS,
    check_size,
    list_files,
    read_array,
    read_frames,
    read_pages,
    to_grey,
)
from airwatch.drivers.ring_source import RingSource
from airwatch.drivers.stereo import StereoCamera, StereoDepth
from airwatch.drivers.stereo_calibration import eye_size
from airwatch.drivers.zed import SvoFile, ZedCamera

DEPTH_SUFFIXES = IMAGE_SUFFIXES | {".npy", ".pfm"}

_NO_MEASUREMENT = 65535
_PLAUSIBLE_M = (0.1, 150.0)  # where the bulk of a depth camera's measurements can lie


def open_depth(settings: DepthSourceSettings) -> Source:
    path, period_ns = settings.path, round(SECOND / settings.rate_hz)
    if settings.source.partition(":")[0] == "zed":
        return ZedCamera(settings)
    if path and path.suffix.lower() in (".svo", ".svo2"):
        return SvoFile(path, settings)
    if path is None and not settings.source.startswith("ring:"):
        raise InputError(
            f"A depth sensor cannot read {settings.source}; give zed, a /dev path, files or ring:NAME."
        )
    if path and not is_device(path):
        return DepthFile(partial(_matched if settings.calibration else _measured, path, settings), period_ns)
    if settings.calibration:
        return StereoCamera(settings, settings.calibration)
    if path:
        raise InputError(f"The stereo camera {path} needs `calibration`; give its SN<serial>.conf.")
    slot_bytes, converter = depth_sample_bytes(*eye_size(settings.resolution)), DepthConverter(settings)

    def prepare(raw: Array) -> Array:
        if (data := converter.convert(raw)).nbytes > slot_bytes:
            size = f"{raw.shape[1]}x{raw.shape[0]}"
            raise InputError(
                f'{settings.source} gives maps larger than expected; set `resolution = "{size}"`.'
            )
        return data

    return RingSource(settings.source, slot_bytes, period_ns, prepare)


class DepthConverter:
    """Depth maps in the user's unit, made into samples."""

    def __init__(self, settings: DepthSourceSettings) -> None:
        if settings.intrinsics is None:
            raise InputError(
                f"The depth maps of {settings.source} need intrinsics; give fx, fy, cx, cy in pixels."
            )
        self._lens = DepthLens(*settings.intrinsics, settings.baseline_m)
        self._source, self._scale = settings.source, settings.depth_scale
        self._shape: tuple[int, ...] | None = None
        self._unit_checked = False

    def convert(self, raw: Array) -> Floats32:
        raw = raw[..., 0] if raw.shape[2:] == (1,) else raw
        if raw.ndim != 2 or raw.dtype.kind not in "uif" or raw.itemsize == 1:
            raise InputError(
                f"{self._source} holds {raw.dtype} of shape {raw.shape}; give 16-bit or float depth maps."
            )
        if self._shape is None:
            check_size(raw, self._source)
            self._lens.check_fits(raw.shape[1], raw.shape[0], self._source)
            self._shape = raw.shape
        elif raw.shape != self._shape:  # the intrinsics cannot be right for both
            raise InputError(f"The depth maps of {self._source} differ in size; give maps of one camera.")
        data, depth_m = new_depth_sample(raw.shape[0], raw.shape[1], self._lens)
        scale = self._scale or (1.0 if raw.dtype.kind == "f" else 0.001)
        with np.errstate(over="ignore"):
            depth_m[...] = raw
        _to_metres(depth_m, np.float32(scale))
        if not self._unit_checked:
            self._check_unit(depth_m, scale)
        return data

    def _check_unit(self, depth_m: Floats32, scale: float) -> None:
        measured_m = depth_m[::4, ::4][np.isfinite(depth_m[::4, ::4])]
        if len(measured_m):
            near_m, far_m = np.percentile(measured_m, (5, 95))
            if far_m < _PLAUSIBLE_M[0] or near_m > _PLAUSIBLE_M[1]:
                raise InputError(
                    f"At {scale:g} m a unit, {self._source} lies {near_m:.3g} to {far_m:.3g} m away, so the unit is "
                    "wrong; set the depth scale to 0.001 for millimetres or 1 for metres."
                )
            self._unit_checked = True


@kernel
def _to_metres(depth: Floats32, scale: np.float32) -> None:
    for y in range(depth.shape[0]):
        for x in range(depth.shape[1]):
            value = depth[y, x]
            depth[y, x] = value * scale if 0 < value < np.inf and value != _NO_MEASUREMENT else np.nan


def _measured(path: Path, settings: DepthSourceSettings) -> Iterator[tuple[float, Array]]:
    converter = DepthConverter(settings)
    if not path.is_dir() and path.suffix.lower() not in DEPTH_SUFFIXES:  # a 16-bit video
        return ((t_s, converter.convert(raw)) for t_s, raw in read_frames(path, settings.rate_hz))
    paths = list_files(path, DEPTH_SUFFIXES) if path.is_dir() else [path]
    maps = (raw for file in paths for raw in _read_maps(file))
    return ((index / settings.rate_hz, converter.convert(raw)) for index, raw in enumerate(maps))


def _read_maps(path: Path) -> Iterable[Array]:
    return [read_array(path, MAX_PIXELS)] if path.suffix.lower() == ".npy" else read_pages(path)


def _matched(path: Path, settings: DepthSourceSettings) -> Iterator[tuple[float, Array]]:
    assert settings.calibration
    stereo = None
    for t_s, pair in read_frames(path, settings.rate_hz):
        stereo = stereo or StereoDepth(settings.calibration, (pair.shape[1] // 2, pair.shape[0]))
        yield t_s, stereo.sample(to_grey(pair))


class DepthFile(PeekedFile):
    def __init__(self, maps: Callable[[], Iterator[tuple[float, Array]]], period_ns: int) -> None:
        self._maps, self.period_ns = maps, period_ns
        self.slot_bytes = self._peek(1)[0].data.nbytes

    def _read(self) -> Iterator[Sample]:
        return (Sample(round(t_s * SECOND), data, seq) for seq, (t_s, data) in enumerate(self._maps()))
