"""`--render OUT`: each input again, with what was seen drawn in."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import count, islice
from pathlib import Path

import cv2

from airwatch.core.arrays import Array
from airwatch.core.display import displayable
from airwatch.core.errors import AirwatchError, InputError
from airwatch.drivers.images import IMAGE_SUFFIXES, VIDEO_SUFFIXES, read_video

Draw = Callable[[Array, float], None]  # given a BGR canvas, and its pixels per pixel of the input
Write = Callable[[Array, Draw], None]

_CODECS = {".mp4": "mp4v", ".mkv": "mp4v", ".mov": "mp4v", ".avi": "MJPG"}
_PICTURES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp")
_SINGLE_FRAMES = IMAGE_SUFFIXES | {".npy", ".pfm", ".bin"}
_LEGIBLE_WIDTH_PX = 640  # smaller frames are enlarged by a whole factor


class Renderer:
    """Settles where each input goes before any work is done. With no `out`, it draws nothing.

    renderer = Renderer(out, paths)
    for path in paths:
        with renderer.open(path) as write:
            for image, seen in ...:
                write(image, partial(draw, seen))
    """

    def __init__(self, out: Path | None, inputs: Sequence[Path]) -> None:
        self._targets = _targets(out, list(dict.fromkeys(inputs))) if out else {}

    @contextmanager
    def open(self, source: Path, rate_hz: float | None = None) -> Iterator[Write]:
        """A sequence that is not a video must give its `rate_hz`."""
        target = self._targets.get(source)
        video: cv2.VideoWriter | None = None

        def write(image: Array, draw: Draw) -> None:
            nonlocal video
            if target is None:
                return
            zoom = max(1, _LEGIBLE_WIDTH_PX // max(image.shape[:2]))
            canvas = cv2.resize(displayable(image), None, fx=zoom, fy=zoom, interpolation=cv2.INTER_NEAREST)
            draw(canvas, zoom)
            if _is_picture(target):
                if not cv2.imwrite(str(target), canvas):
                    raise _unwritable(target)
                return
            if video is None:
                video = _open_video(target, rate_hz or _rate_hz(source), canvas)
                opened.callback(video.release)
            video.write(canvas)

        with ExitStack() as opened:
            yield write


def put_text(canvas: Array, text: str, x: float, y: float, colour: tuple[int, int, int]) -> None:
    """Outlined, so that it reads on any background. (x, y) is the left end of its baseline."""
    for ink, shift in (((0, 0, 0), 1), ((0, 0, 0), -1), (colour, 0)):
        origin = (round(x) + shift, round(y) + shift)
        cv2.putText(canvas, text, origin, cv2.FONT_HERSHEY_SIMPLEX, 0.45, ink, 1, cv2.LINE_AA)


def _targets(out: Path, inputs: list[Path]) -> dict[Path, Path]:
    if out.is_dir() or out.suffix.lower() not in IMAGE_SUFFIXES | VIDEO_SUFFIXES:
        folder, targets = out, _names_in(out, inputs)
    else:
        _check_single(out, inputs)
        folder, targets = out.parent, {inputs[0]: out}
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot make the folder {folder} ({error.strerror}); give another --render."
        ) from None
    return targets


def _check_single(out: Path, inputs: list[Path]) -> None:
    if len(inputs) != 1:
        raise InputError(f"{len(inputs)} inputs do not fit in {out}; give --render a folder.")
    if out.exists() and inputs[0].exists() and out.samefile(inputs[0]):
        raise InputError(f"{out} is the input itself; give another --render.")
    suffixes = _PICTURES if _is_picture(inputs[0]) else tuple(_CODECS)
    if out.suffix.lower() not in suffixes:
        raise InputError(f"{inputs[0]} cannot be drawn into {out}; end --render in {', '.join(suffixes)}.")


def _names_in(folder: Path, inputs: list[Path]) -> dict[Path, Path]:
    """The inputs' own names, numbered where two meet. No file that is there already is replaced."""
    targets, taken = {}, set[str]()
    for source in inputs:
        suffix = ".png" if _is_picture(source) else ".mp4"
        names = (f"{source.stem}{f'-{n}' if n > 1 else ''}{suffix}" for n in count(1))
        name = next(n for n in names if n.casefold() not in taken and not (folder / n).exists())
        taken.add(name.casefold())
        targets[source] = folder / name
    return targets


def _is_picture(path: Path) -> bool:
    return path.suffix.lower() in _SINGLE_FRAMES


def _rate_hz(video: Path) -> float:
    times_s = [t_s for t_s, _ in islice(read_video(video), 10)]
    return round((len(times_s) - 1) / times_s[-1], 2) if times_s[-1] else 30.0


def _open_video(target: Path, rate_hz: float, frame: Array) -> cv2.VideoWriter:
    codec = cv2.VideoWriter.fourcc(*_CODECS[target.suffix.lower()])
    video = cv2.VideoWriter(str(target.absolute()), cv2.CAP_FFMPEG, codec, rate_hz, frame.shape[1::-1])
    if not video.isOpened():
        raise _unwritable(target)
    return video


def _unwritable(target: Path) -> AirwatchError:
    return AirwatchError(f"Cannot write {target}; check its folder's permissions and free space.")
