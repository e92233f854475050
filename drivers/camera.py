"""Cameras: V4L2 devices, RTSP streams, rings, videos and folders of pictures."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from airwatch.core.arrays import Array
from airwatch.core.clock import SECOND
from airwatch.core.errors import InputError
from airwatch.core.passwords import hide_password
from airwatch.core.samples import Sample
from airwatch.core.settings.camera import CameraSettings
from airwatch.core.settings.thermal import ThermalSettings
from airwatch.core.settings.visible import VisibleSettings
from airwatch.drivers.base import DeviceSource, PeekedFile, Source, is_device
from airwatch.drivers.boson import ControlledBoson
from airwatch.drivers.images import check_size, read_frames, to_colour, to_grey
from airwatch.drivers.paced import SharedCamera
from airwatch.drivers.ring_source import RingSource
from airwatch.drivers.rtsp import SCHEMES, RtspCamera
from airwatch.drivers.v4l2 import V4l2Camera

# The largest pictures that need no `size`.
_GREY_SIZE, _COLOUR_SIZE = (1280, 1024), (1920, 1200)


def open_camera(settings: ThermalSettings | VisibleSettings) -> Source:
    colour, (scheme, _, _) = isinstance(settings, VisibleSettings), settings.source.partition(":")
    width, height = settings.size or (_COLOUR_SIZE if colour else _GREY_SIZE)
    slot_bytes, period_ns = width * height * (3 if colour else 2), round(SECOND / settings.rate_hz)

    def prepare(image: Array) -> Array:
        if (frame := prepare_frame(image, settings)).nbytes > slot_bytes:
            size = list(image.shape[1::-1])
            raise InputError(f"{settings.source} gives pictures larger than expected; set `size = {size}`.")
        return frame

    video: DeviceSource
    if scheme == "ring":
        video = RingSource(settings.source, slot_bytes, period_ns, prepare)
    elif colour and settings.camera_owner:
        video = SharedCamera(slot_bytes, period_ns)
    elif colour and settings.path is None and scheme.lower() in SCHEMES:
        video = RtspCamera(settings.source, slot_bytes, period_ns, prepare)
    elif settings.path is None:
        raise InputError(
            f"A {'colour' if colour else 'thermal'} camera cannot read {hide_password(settings.source)}; "
            f"give a /dev path, {'an rtsp:// URL, ' * colour}a video, a folder or ring:NAME."
        )
    elif is_device(settings.path):
        video = V4l2Camera(settings, slot_bytes, period_ns, prepare)
    else:  # a recording has no shutter, so `control` stays shut
        return CameraFile(settings.path, settings)
    if isinstance(settings, ThermalSettings) and settings.control:
        return ControlledBoson(video, settings.control, settings.ffc_delay_s)
    return video


def prepare_frame(image: Array, settings: CameraSettings) -> Array:
    """Grey or 8-bit BGR as the kind of camera wants, cropped, and reduced to one field of an interlaced picture."""
    if image.ndim != 2 and image.shape[2:] != (3,):
        raise InputError(f"{settings.source} gave an array of shape {image.shape}; send grey or BGR images.")
    if image.dtype not in (np.uint8, np.uint16):
        raise InputError(f"{settings.source} gave {image.dtype} pixels; give unsigned ones of 8 or 16 bits.")
    x, y, w, h = settings.crop or (0, 0, image.shape[1], image.shape[0])
    if x + w > image.shape[1] or y + h > image.shape[0]:
        raise InputError(
            f"`crop` reaches outside the {image.shape[1]}x{image.shape[0]} picture of {settings.source}; "
            "give it as [x, y, width, height]."
        )
    image = image[y : y + h, x : x + w]
    if settings.field != "both":
        image = image[(y + (settings.field == "bottom")) % 2 :: 2][: h // 2]
    check_size(image, settings.source)
    return to_colour(image) if isinstance(settings, VisibleSettings) else to_grey(image)


class CameraFile(PeekedFile):
    def __init__(self, path: Path, settings: CameraSettings) -> None:
        self._path, self._settings = path, settings
        first, *second = self._peek(2)
        self.slot_bytes = first.data.nbytes
        self.period_ns = second[0].t_ns if second else round(SECOND / settings.rate_hz)

    def _read(self) -> Iterator[Sample]:
        first = None
        for seq, (t_s, image) in enumerate(read_frames(self._path, self._settings.rate_hz)):
            frame = prepare_frame(image, self._settings)
            first = first or (frame.shape, frame.dtype)
            if (frame.shape, frame.dtype) != first:
                raise InputError(
                    f"Frame {seq} of {self._path} differs in size or depth from the first; remove it."
                )
            yield Sample(round(t_s * SECOND), frame, seq)
