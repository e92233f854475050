"""Video files, pictures and folders of pictures."""

import re
from collections.abc import Iterator
from pathlib import Path

import cv2

from airwatch.core.arrays import Array
from airwatch.core.errors import InputError
from airwatch.core.files import check_readable

IMAGE_SUFFIXES = frozenset({".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".pgm", ".ppm", ".webp"})
VIDEO_SUFFIXES = frozenset({".mp4", ".mkv", ".avi", ".mov", ".m4v", ".webm", ".ts", ".mpg"})
MAX_PIXELS = 4096 * 3072
MIN_SIDE_PX = 16

_GREY16_FOURCC = int.from_bytes(b"Y1\x00\x10", "little")  # FFmpeg's tag for gray16le


def list_files(folder: Path, suffixes: frozenset[str]) -> list[Path]:
    """In natural order: 2.png comes before 10.png."""
    paths = [p for p in folder.iterdir() if p.suffix.lower() in suffixes and not p.name.startswith(".")]
    if not paths:
        raise InputError(
            f"{folder} holds no file ending in {', '.join(sorted(suffixes))}; give another folder."
        )
    return sorted(paths, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.name))


def read_picture(path: Path) -> Array:
    """Grey or BGR, at the file's own bit depth."""
    check_readable(path)
    image = cv2.imread(str(path), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)
    if image is None:
        raise InputError(f"{path} is not a picture that can be decoded; save it as PNG, TIFF or JPEG.")
    check_size(image, path)
    return image


def read_video(path: Path) -> Iterator[tuple[float, Array]]:
    """Seconds from the first frame, and the frame: 16-bit grey where the file holds that, else BGR."""
    check_readable(path)
    capture = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    try:
        if int(capture.get(cv2.CAP_PROP_CODEC_PIXEL_FORMAT)) == _GREY16_FOURCC:
            capture.set(cv2.CAP_PROP_CONVERT_RGB, 0)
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
            t_s = stamp_s if stamp_s > t_s else t_s + period_s
    finally:
        capture.release()


def read_frames(path: Path, rate_hz: float) -> Iterator[tuple[float, Array]]:
    """The frames of a video, a folder or one picture. Pictures have no times, so they take `rate_hz`."""
    if not path.is_dir() and path.suffix.lower() not in IMAGE_SUFFIXES:
        return read_video(path)
    paths = list_files(path, IMAGE_SUFFIXES) if path.is_dir() else [path]
    return ((index / rate_hz, read_picture(picture)) for index, picture in enumerate(paths))


def to_grey(image: Array) -> Array:
    return cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) if image.ndim == 3 else image


def check_size(image: Array, origin: object) -> None:
    height, width = image.shape[:2]
    if min(height, width) < MIN_SIDE_PX or height * width > MAX_PIXELS:
        raise InputError(
            f"{origin} is {width}x{height} pixels; resize it to between {MIN_SIDE_PX}x{MIN_SIDE_PX} and 4096x3072."
        )
