"""Video files, pictures and folders of pictures."""

import logging
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

from airwatch.core.arrays import Array
from airwatch.core.clock import SECOND
from airwatch.core.errors import InputError
from airwatch.core.files import check_readable, read_numpy
from airwatch.drivers.base import LONGEST_GAP_NS

log = logging.getLogger(__name__)

IMAGE_SUFFIXES = frozenset({".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".pgm", ".ppm", ".webp"})
VIDEO_SUFFIXES = frozenset({".mp4", ".mkv", ".avi", ".mov", ".m4v", ".webm", ".ts", ".mpg"})
MAX_PIXELS = 4096 * 3072
MIN_SIDE_PX = 16

_SIZES = f"between {MIN_SIDE_PX}x{MIN_SIDE_PX} and 4096x3072"
_BATCH_BYTES = 64 << 20  # of a TIFF's pages
_ANY_DEPTH = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR
# FFmpeg's tags. OpenCV passes on gray16le whole, and cuts every other deep grey to its top 8 bits.
_GREY16 = b"Y1\x00\x10"
_DEEP_GREY = re.compile(rb"Y1\x00[\x09-\x20]|[\x09-\x20]\x001Y")


def list_files(folder: Path, suffixes: frozenset[str]) -> list[Path]:
    """In natural order: 2.png comes before 10.png."""
    try:
        paths = [p for p in folder.iterdir() if p.suffix.lower() in suffixes and not p.name.startswith(".")]
    except OSError as error:
        raise InputError(
            f"Cannot list {folder} ({error.strerror}); check the path and its permissions."
        ) from None
    paths = [path for path in paths if not path.is_dir()]
    if not paths:
        raise InputError(
            f"{folder} holds no file ending in {', '.join(sorted(suffixes))}; give another folder."
        )
    return sorted(
        paths, key=lambda p: (re.sub(r"\d+", lambda digits: digits[0].zfill(20), p.name.lower()), p)
    )


def read_picture(path: Path) -> Array:
    """Grey or BGR, at the file's own bit depth."""
    check_readable(path)
    # From memory, because `imread` pads a JPEG that is cut short with grey, which would pass for empty sky.
    try:
        image = cv2.imdecode(np.fromfile(path, np.uint8), _ANY_DEPTH)
    except cv2.error as error:
        if "CV_IO_MAX_IMAGE" in str(error):  # from its header, before anything is decoded
            raise InputError(f"{path} has too many pixels; resize it to {_SIZES}.") from None
        image = None
    if image is None:
        raise InputError(f"{path} is not a picture that can be decoded; save it whole as PNG, TIFF or JPEG.")
    check_size(image, path)
    return image


def read_pages(path: Path) -> Iterator[Array]:
    """Cameras' own programs save a sequence as one TIFF of many pages."""
    check_readable(path)
    pages = cv2.imcount(name := _for_opencv(path)) if path.suffix.lower() in (".tif", ".tiff") else 1
    if pages <= 1:
        yield read_picture(path)
        return
    page, batch = 0, 1
    while page < pages:
        images: Sequence[Array] = ()
        with suppress(cv2.error):
            _, images = cv2.imreadmulti(name, page, batch, flags=_ANY_DEPTH)
        if not images:
            raise InputError(
                f"Page {page + 1} of {path} cannot be decoded; check its size, and that it is whole."
            )
        check_size(images[0], path)
        yield from images
        # Many at a time, because each call walks through all the pages before them.
        page, batch = page + len(images), max(_BATCH_BYTES // images[0].nbytes, 1)


def read_array(path: Path, most_values: int) -> Array:
    """A .npy file. One that must hold more than `most_values` is refused unread."""
    check_readable(path)
    if (size := path.stat().st_size) > 8 * most_values + 4096:
        raise InputError(
            f"{path} has {size / 1e6:.0f} MB, too much for one sample; save each in its own file."
        )
    if not isinstance(array := read_numpy(path), np.ndarray):
        raise InputError(f"{path} holds several arrays; save one with numpy.save.")
    return array


def _for_opencv(path: Path) -> str:
    """OpenCV crashes on a name that is not UTF-8."""
    try:
        return os.fsencode(path.absolute()).decode()
    except UnicodeDecodeError:
        raise InputError(f"The name {str(path)!a} is not UTF-8; rename the file or its folder.") from None


def read_video(path: Path) -> Iterator[tuple[float, Array]]:
    """Seconds from the first frame, and the frame: 16-bit grey where the file holds that, else BGR."""
    check_readable(path)
    capture = cv2.VideoCapture(_for_opencv(path), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    try:
        pixel_format = (int(capture.get(cv2.CAP_PROP_CODEC_PIXEL_FORMAT)) % 2**32).to_bytes(4, "little")
        if pixel_format == _GREY16:
            capture.set(cv2.CAP_PROP_CONVERT_RGB, 0)
        elif _DEEP_GREY.fullmatch(pixel_format):
            raise InputError(
                f"{path} holds a deep grey that would be cut to 8 bits; "
                "convert it with `ffmpeg -i IN -c:v ffv1 -pix_fmt gray16le OUT.mkv`."
            )
        period_s = 1 / max(capture.get(cv2.CAP_PROP_FPS), 0.01)
        decoded, image = capture.read()
        if not decoded:
            raise InputError(f"{path} is not a video that can be decoded; check that it is whole.")
        check_size(image, path)
        start_s, t_s = capture.get(cv2.CAP_PROP_POS_MSEC) / 1e3, 0.0
        while decoded:
            yield t_s, image
            decoded, image = capture.read()
            stamp_s = capture.get(cv2.CAP_PROP_POS_MSEC) / 1e3 - start_s
            t_s = stamp_s if 0 < stamp_s - t_s < LONGEST_GAP_NS / SECOND else t_s + period_s
        # No error: a recording cut by a power loss is still good, and a sound track can outlast the picture.
        if t_s < 0.9 * (stated_s := capture.get(cv2.CAP_PROP_FRAME_COUNT) * period_s) - period_s:
            log.warning("%r ends after %.1f of its %.1f s; it may be cut short.", str(path), t_s, stated_s)
    finally:
        capture.release()


def read_frames(path: Path, rate_hz: float) -> Iterator[tuple[float, Array]]:
    """The frames of a video, a folder or one picture. Pictures have no times, so they take `rate_hz`."""
    if not path.is_dir() and path.suffix.lower() not in IMAGE_SUFFIXES:
        return read_video(path)
    paths = list_files(path, IMAGE_SUFFIXES) if path.is_dir() else [path]
    pages = (page for picture in paths for page in read_pages(picture))
    return ((index / rate_hz, page) for index, page in enumerate(pages))


def to_grey(image: Array) -> Array:
    return cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) if image.ndim == 3 else image


def to_colour(image: Array) -> Array:
    """8-bit BGR."""
    if image.dtype == np.uint16:
        image = cv2.convertScaleAbs(image, None, 1 / 257)
    return cv2.cvtColor(image, cv2.COLOR_GRAY2BGR) if image.ndim == 2 else image


def check_size(image: Array, origin: object) -> None:
    height, width = image.shape[:2]
    if min(height, width) < MIN_SIDE_PX or height * width > MAX_PIXELS:
        raise InputError(f"{origin} is {width}x{height} pixels; resize it to {_SIZES}.")
