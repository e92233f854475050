"""A formation flight as a picture: both tracks from above, and the tracking error against time."""

import math
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from airwatch.core.arrays import Array, Floats
from airwatch.core.errors import InputError
from airwatch.core.files import write_atomically
from airwatch.lab.leader.log import Row

_LEADER, _FOLLOWER, _INK, _GRID, _HOLD = (
    (20, 110, 230),
    (170, 100, 20),
    (50, 50, 50),
    (228,) * 3,
    (215, 215, 250),
)
_SHIFT = 4  # bits of a pixel's fraction
_Colour = tuple[int, int, int]
_Span = tuple[float, float]


def plot_flight(rows: Sequence[Row], path: Path) -> None:
    if len(rows) < 2:
        raise InputError("The formation never got going, so there is nothing to plot; fly for longer.")
    image = np.full((720, 1440, 3), 255, np.uint8)
    t_s, errors_m = np.array([row.t_s for row in rows]), np.array([row.error_m for row in rows])
    tracks_m = np.array([(row.leader_m, row.follower_m) for row in rows])[..., 1::-1].swapaxes(0, 1)
    low, high = tracks_m.min((0, 1)), tracks_m.max((0, 1))
    (east_m, north_m), half_m = (low + high) / 2, 0.55 * (high - low).max() + 1
    spans = (east_m - half_m, east_m + half_m), (north_m - half_m, north_m + half_m)
    above = _Axes(image, (70, 50, 610, 610), *spans, "north against east (m)")
    for track_m, name, colour, x in zip(
        tracks_m, ("leader", "follower"), (_LEADER, _FOLLOWER), (500, 590), strict=True
    ):
        above.line(track_m, colour)
        _text(image, name, (x, 38), colour)
    holds_s = [row.t_s for row in rows if row.message.command == "hold"]
    reach_m = max(1.1 * np.abs(errors_m).max(), 0.5)
    for axis, name in enumerate(("ahead", "right", "down")):
        title = f"tracking error {name} (m) against time (s)" + ", red on hold" * bool(holds_s)
        box = 770, 50 + 222 * axis, 630, 166
        axes = _Axes(image, box, (t_s[0], t_s[-1] + 1e-9), (-reach_m, reach_m), title, holds_s)
        axes.line(np.column_stack([t_s, errors_m[:, axis]]), _FOLLOWER)
    try:
        write_atomically(path, cv2.imencode(".png", image)[1].tobytes())
    except OSError as error:
        raise InputError(f"Cannot write {path} ({error.strerror}); choose another place.") from None


class _Axes:
    def __init__(
        self,
        image: Array,
        box: tuple[int, int, int, int],
        x: _Span,
        y: _Span,
        title: str,
        shaded: Sequence[float] = (),
    ) -> None:
        left, top, width, height = box
        self._image, self._origin = image, (x[0], y[0])
        self._corner, self._scale = (
            (left, top + height),
            np.array([width / (x[1] - x[0]), -height / (y[1] - y[0])]),
        )
        for at in shaded:
            self.line(np.array([(at, y[0]), (at, y[1])]), _HOLD)
        for at in _ticks(x, width // 70):
            self.line(np.array([(at, y[0]), (at, y[1])]), _GRID)
            _text(image, f"{at:g}", (round(left + (at - x[0]) * self._scale[0]) - 10, top + height + 18))
        for at in _ticks(y, height // 30):
            self.line(np.array([(x[0], at), (x[1], at)]), _GRID)
            _text(image, f"{at:g}", (left - 42, round(top + height + (at - y[0]) * self._scale[1]) + 5))
        cv2.rectangle(image, box, _INK)
        _text(image, title, (left, top - 12))

    def line(self, points: Floats, colour: _Colour) -> None:
        pixels = np.rint(((points - self._origin) * self._scale + self._corner) * 2**_SHIFT).astype(np.int32)
        cv2.polylines(self._image, [pixels], False, colour, 1, cv2.LINE_AA, _SHIFT)


def _ticks(span: _Span, most: int) -> list[float]:
    least = (span[1] - span[0]) / most
    step = next(
        s for factor in (1, 2, 5, 10) if (s := factor * 10.0 ** math.floor(math.log10(least))) >= least
    )
    return [index * step for index in range(math.ceil(span[0] / step), math.floor(span[1] / step) + 1)]


def _text(image: Array, text: str, corner: tuple[int, int], colour: _Colour = _INK) -> None:
    cv2.putText(image, text, corner, cv2.FONT_HERSHEY_SIMPLEX, 0.5, colour, 1, cv2.LINE_AA)
